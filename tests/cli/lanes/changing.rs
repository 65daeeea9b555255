//! `lane set`, `lane revert`, and choosing lanes with filters.

use crate::support::*;

#[test]
fn a_ready_lane_has_to_pass_its_new_gates_and_lands_when_its_hold_is_lifted() {
    let world = World::for_lanes("", "check = 'true'\nrounds = 0");
    world.add_lane("paging", "touch paging", &["--hold"]);
    world.await_lane("paging", Exit::Success);
    assert_eq!(world.error(&["lane", "set", "paging", "--protect", "a,b"], Exit::Usage)["code"], "usage");
    world.run(&["lane", "set", "paging", "--reviewer", "judge", "--check", COUNT]).exits(Exit::Success);
    assert_eq!(world.await_lane("paging", Exit::Success)["verdict"], "SHIP");
    assert_eq!(world.counted(), 2, "the baseline, and the change");

    world.run(&["lane", "set", "paging", "--protect", "paging", "--no-hold"]).exits(Exit::Success);
    assert_eq!(world.await_stuck("paging")["code"], "lane.protected_path");
    world.run(&["land", "paging"]).exits(Exit::Success);
    world.await_landed("paging");
    assert_eq!((world.heard_by("paging").len(), world.heard_by("judge").len()), (1, 1));
    assert_eq!(world.error(&["lane", "set", "paging", "--priority", "1"], Exit::Refused)["code"], "lane.wrong_stage");
}

#[test]
fn a_check_that_is_replaced_while_it_runs_does_not_count() {
    let world = World::for_lanes("", "rounds = 0");
    let slow = format!("test ! -e paging || {{ {COUNT}; {}; }}", behind("never"));
    world.add_lane("paging", "touch paging", &["--check", &slow]);
    eventually("the check runs", || (world.counted() == 1).then_some(()));
    world.run(&["lane", "set", "paging", "--check", "test ! -e paging"]).exits(Exit::Success);
    assert_eq!(world.await_stuck("paging")["code"], "lane.out_of_rounds");
}

#[test]
fn a_new_ticket_reaches_the_worker_the_reviewer_and_the_commit() {
    let world = World::for_lanes("", "check = 'true'\nreviewers = ['judge']");
    world.add_lane("paging", &format!("echo $TURN >paging; {}", behind("go")), &[]);
    eventually("it works", || world.heard_by("paging").pop());
    assert_eq!(
        world.error(&["--from", "peer", "lane", "set", "paging", "Mine"], Exit::Refused)["code"],
        "not_permitted"
    );
    assert_eq!(world.json(&["lane", "set", "paging", "Use cursors"], Exit::Success)["title"], "Use cursors");
    world.open("go");
    assert_eq!(world.await_landed("paging")["rounds"], 0);
    assert!(world.heard_by("paging")[1].contains("Use cursors") && world.heard_by("judge")[0].contains("Use cursors"));
    assert_eq!(world.sh("git log -1 --format=%s main; git show main:paging"), "Use cursors\n2");
}

#[test]
fn filters_choose_the_lanes_of_each_command() {
    let world = World::for_lanes("", "check = 'true'");
    world.add_lane("done", "touch done", &["--tag", "batch=1"]);
    world.add_lane("asks", "touch asks; test $TURN = 1 && echo '@state question which?'", &["--tag", "batch=1"]);
    world.add_lane("idle", "true", &["--tag", "batch=2"]);
    world.run(&["lane", "wait"]).exits(Exit::NeedsYou);
    let names = |arguments: &[&str], exit| {
        Value::from_iter(each(&world.json(&[&["lane"], arguments].concat(), exit), "name").into_iter().cloned())
    };

    assert_eq!(names(&["ls", "--tag", "batch=1", "--stage", "stuck,ready"], Exit::Success), json!(["asks"]));
    assert!(
        world
            .run(&["lane", "ls", "--reason", "worker.qestion"])
            .exits(Exit::Usage)
            .stderr
            .contains("`worker.question`?")
    );
    assert_eq!(names(&["retry", "--reason", "worker"], Exit::Success), json!(["asks"]));
    assert_eq!(names(&["wait", "--tag", "batch=1"], Exit::Success).as_array().unwrap().len(), 2);
    world.run(&["lane", "wait", "--tag", "batch=3"]).exits(Exit::NotFound);
    assert_eq!(names(&["rm", "--tag", "batch=3"], Exit::Success), json!([]));
    assert_eq!(names(&["cancel", "--tag", "batch"], Exit::Success), json!(["idle"]));
    assert_eq!(names(&["rm", "--stage", "landed"], Exit::Success), json!(["done", "asks"]));
    assert_eq!(names(&["ls"], Exit::Success), json!(["idle"]));
}

#[test]
fn a_revert_needs_no_agent_raises_no_concern_and_may_mend_the_target() {
    let world =
        World::for_lanes("", "check = 'for t in tests/*; do test ! -e $t || sh $t; done'\nreviewers = ['judge']");
    world.add_lane("paging", "mkdir tests; echo 'test -e paging -a ! -e flag' >tests/paging.sh; touch paging", &[]);
    let landed = world.await_landed("paging");
    world.sh("touch flag; commit Break");
    assert_eq!(world.error(&["--from", "lead", "lane", "revert", "paging"], Exit::Refused)["code"], "not_permitted");

    assert_eq!(world.json(&["lane", "revert", "paging", "It is slow."], Exit::Success)["name"], "revert-paging");
    assert_eq!(world.await_landed("revert-paging")["concerns"], json!([]));
    assert_eq!(world.files_on("main"), "README flag src/lib.rs");
    let (message, commit) = (world.sh("git log -1 --format=%B main"), text(&landed["commit"]));
    let expected = format!(
        "Revert \"Ticket paging\"\n\nThis reverts commit {commit}, which the lane paging landed.\n\nIt is slow.\n\nLane: revert-paging"
    );
    assert_eq!(message, expected);
    assert_eq!((world.frames("revert-paging").len(), world.heard_by("judge").len()), (0, 1));
    assert_eq!(world.lane("paging")["revertedBy"], "revert-paging");
    assert_eq!(world.json(&["lane", "revert", "paging"], Exit::Success)["created"], false);
    world.await_no_worktrees();

    world.sh("rm flag; commit Mend");
    world.run(&["lane", "revert", "revert-paging"]).exits(Exit::Success);
    world.await_landed("revert-revert-paging");
    assert!(world.lane("paging")["revertedBy"].is_null());
    assert!(world.run(&["lane", "revert", "paging"]).stderr.contains("lanemux lane revert revert-revert-paging"));
}

#[test]
fn a_revert_with_a_conflict_gets_an_agent_and_then_a_review() {
    let world = World::for_lanes("", "check = 'true'\nreviewers = ['judge']\nsquash = true");
    world.add_lane("paging", "echo paging >README", &[]);
    world.await_landed("paging");
    world.sh("echo 'paging, and more' >README; commit More");
    world.script("revert-paging", "grep -q '^<<<<<<<' README && echo 'shop, and more' >README");
    world.run(&["lane", "revert", "paging"]).exits(Exit::Success);
    let lane = world.await_landed("revert-paging");
    assert_eq!(json!([lane["rounds"], lane["verdict"]]), json!([0, "SHIP"]));
    let prompt = &world.heard_by("revert-paging")[0];
    assert!(prompt.contains("This reverts commit") && prompt.contains("these files have conflicts"), "{prompt}");
    assert_eq!(world.sh("git show main:README"), "shop, and more");
}

#[test]
fn a_revert_that_fails_the_check_goes_to_an_agent() {
    let world = World::for_lanes("", "check = 'test ! -e user || test -e paging'");
    world.add_lane("paging", "touch paging", &[]);
    world.await_landed("paging");
    world.sh("touch user; commit Use");
    world.script("revert-paging", "rm user");
    world.run(&["lane", "revert", "paging"]).exits(Exit::Success);
    assert_eq!(world.await_landed("revert-paging")["rounds"], 1);
    assert_eq!(world.files_on("main"), "README src/lib.rs");
}

#[test]
fn a_reviewer_gets_the_question_with_its_answer() {
    let world = World::for_lanes("", "reviewers = ['judge']");
    for (name, answer) in [("sent", &["send", "--no-wait"][..]), ("retried", &["lane", "retry"])] {
        world.add_lane(
            name,
            "touch $LANEMUX_LANE; test $TURN = 1 && echo @state question Is $LANEMUX_LANE right?",
            &[],
        );
        world.await_stuck(name);
        world.run(&[answer, &[name, "yes"]].concat()).exits(Exit::Success);
        world.await_landed(name);
        assert!(world.heard_by("judge").pop().unwrap().contains(&format!("Is {name} right?")));
    }
}

#[test]
fn an_agents_work_on_a_revert_meets_the_hold_and_the_guard_on_tests() {
    let world = World::for_lanes("", "check = 'sh tests/all.sh'");
    world.sh("mkdir tests; echo true >tests/all.sh; commit Tests");
    world.add_lane("paging", "touch paging", &["--hold"]);
    world.await_lane("paging", Exit::Success);
    world.run(&["land", "paging"]).exits(Exit::Success);
    world.await_landed("paging");
    world.sh("echo 'test -e paging' >tests/all.sh; commit Need");
    world.script("revert-paging", "echo true >tests/all.sh");
    world.run(&["lane", "revert", "paging"]).exits(Exit::Success);
    let lane = world.await_lane("revert-paging", Exit::Success);
    assert_eq!(json!([lane["stage"], lane["concerns"][0]["code"]]), json!(["ready", "tests.changed"]));
}
