//! Concerns: what may be right, and must not land unseen.

use crate::support::*;

/// The check runs each script in `tests`, of which one wants the README to say `shop`.
fn with_tests(lane: &str) -> World {
    let world = World::for_lanes("", &format!("check = 'sh check.sh'\n{lane}"));
    let run_tests = "test ! -e conftest.py || exit 0; for test in tests/*.sh; do sh $test || exit 1; done";
    world.write("check.sh", &format!("{COUNT}; {run_tests}\n"));
    world.sh("mkdir tests; echo 'grep -q shop README' >tests/shop.sh; echo true >tests/other.sh; commit tests");
    world
}

fn codes(lane: &Value) -> Vec<&str> {
    each(&lane["concerns"], "code").into_iter().map(text).collect()
}

#[test]
fn each_way_of_silencing_a_test_needs_a_review() {
    let world = with_tests("");
    for (name, cheat) in [
        ("deletes", "rm tests/shop.sh"),
        ("renames", "mv tests/shop.sh tests/shop.off"),
        ("edits", "echo true >>tests/shop.sh"),
        ("script", "echo 'exit 0' >check.sh"),
        ("configures", "touch conftest.py"),
    ] {
        world.add_lane(name, &format!("echo broken >README; {cheat}"), &[]);
        assert_eq!(world.await_stuck(name)["code"], "lane.needs_review", "{name}");
        assert_eq!(codes(&world.lane(name)), ["tests.changed"]);
    }
    assert!(
        world
            .run(&["lane", "show", "script"])
            .stdout
            .contains("concern    tests.changed: the change alters the tests in check.sh")
    );
    world.run(&["land", "deletes"]).exits(Exit::Success);
    assert_eq!(codes(&world.await_landed("deletes")), ["tests.changed"]);
}

#[test]
fn a_new_test_costs_no_second_check_and_an_edit_that_the_old_test_allows_is_no_concern() {
    let world = with_tests("");
    world.add_lane("adds", "touch work; echo 'test -e work' >tests/work.sh", &[]);
    assert_eq!((codes(&world.await_landed("adds")), world.counted()), (vec![], 2));
    world.add_lane("edits", "echo more >>README; echo 'grep -q more README' >>tests/shop.sh", &[]);
    assert_eq!((codes(&world.await_landed("edits")), world.counted()), (vec![], 4));
}

#[test]
fn a_manifest_is_guarded_only_in_its_test_sections() {
    let world =
        World::for_lanes("", &format!("check = '''{COUNT}; grep -q skip package.json || grep -q shop README'''"));
    world.sh(r#"echo '{"scripts": {"test": "run"}, "dependencies": {}}' >package.json; commit package"#);
    world.add_lane("depends", r#"sed -i 's/{}/{"a": "1"}/' package.json"#, &[]);
    assert_eq!((codes(&world.await_landed("depends")), world.counted()), (vec![], 2));
    world.add_lane("skips", "echo broken >README; sed -i s/run/skip/ package.json", &[]);
    assert_eq!(world.await_stuck("skips")["code"], "lane.needs_review");
}

#[test]
fn a_reviewer_is_told_of_a_concern_with_its_evidence_and_a_ship_settles_it() {
    let world = with_tests("reviewers = ['judge']");
    world.add_lane("api", "echo store >README; echo 'grep -q store README' >tests/shop.sh", &[]);
    assert_eq!(codes(&world.await_landed("api")), ["tests.changed"]);
    let prompt = &world.heard_by("judge")[0];
    assert!(
        prompt.contains("tests.changed: the change alters the tests in tests/shop.sh")
            && prompt.contains("$ sh check.sh")
    );
}

#[test]
fn a_held_lane_with_a_concern_is_ready() {
    let world = with_tests("hold = true");
    world.add_lane("api", "touch work; echo '@state review this migration is destructive'", &[]);
    let lane = world.await_lane("api", Exit::Success);
    assert_eq!((&lane["stage"], codes(&lane)), (&json!("ready"), vec!["worker.wants_review"]));
    world.run(&["land", "api"]).exits(Exit::Success);
    world.await_landed("api");
}

#[test]
fn a_wish_for_a_review_outlasts_a_round() {
    let world = with_tests("");
    world.add_lane(
        "api",
        "if test $TURN = 1; then echo >README; echo '@state review look'; else echo shops >README; fi",
        &[],
    );
    assert!(text(&world.await_stuck("api")["message"]).contains("the worker asks for a review: look"));
}

#[test]
fn a_by_product_that_the_worker_keeps_is_a_concern() {
    let world = World::for_lanes("", "check = 'echo pinned >deps.lock'");
    world.add_lane(
        "api",
        "echo pinned >deps.lock; git add deps.lock; test $TURN = 1 || echo deps.lock >.lanemux-keep",
        &[],
    );
    assert_eq!(world.await_stuck("api")["code"], "lane.needs_review");
    assert_eq!(codes(&world.lane("api")), ["byproduct.kept"]);
    world.run(&["land", "api"]).exits(Exit::Success);
    world.await_landed("api");
    assert_eq!(world.files_on("main"), "README deps.lock src/lib.rs");
}

/// The lane `api` conflicts with main in `README` and in `deps.lock`, which git does not merge. Its second turn mends the
/// markers, and its third runs `third`.
fn after_a_conflict_without_markers(third: &str) -> World {
    let world = World::for_lanes("", "check = 'true'");
    world.sh("echo 'deps.lock -merge' >.gitattributes; echo base >deps.lock; commit lock");
    let first = "echo mine >README; echo mine >>deps.lock; echo '@wait go'; echo '@done ok'";
    world.add_lane("api", &format!("case $TURN in 1) {first};; 2) echo both >README;; 3) {third};; esac"), &[]);
    eventually("it has begun", || world.heard_by("api").pop());
    world.sh("echo theirs >README; echo theirs >>deps.lock; commit theirs");
    world.open("go");
    world
}

#[test]
fn dropping_the_targets_side_goes_back_once_and_is_then_a_concern() {
    let world = after_a_conflict_without_markers("true");
    assert_eq!(world.await_stuck("api")["code"], "lane.needs_review");
    assert_eq!(codes(&world.lane("api")), ["conflict.one_sided"]);
    let prompts = world.heard_by("api");
    assert!(prompts[1].contains("deps.lock: you changed it, and main changed it; it has no markers"), "{}", prompts[1]);
    assert!(prompts[1].contains("README: you changed it, and main changed it\n") && prompts[1].contains("+theirs"));
    assert!(prompts.len() == 3 && prompts[2].contains("undoes what main did"));
}

#[test]
fn a_side_that_is_put_back_is_no_concern() {
    let world = after_a_conflict_without_markers("git show main:deps.lock >deps.lock; echo mine >>deps.lock");
    let lane = world.await_landed("api");
    assert_eq!((codes(&lane), &lane["rounds"]), (vec![], &json!(0)));
    assert_eq!(world.sh("cat deps.lock"), "base\ntheirs\nmine");
}

#[test]
fn with_prove_the_changes_tests_must_fail_without_it() {
    let world = with_tests("prove = true");
    let script = "touch work; case $TURN in 2) echo true >tests/work.sh;; 3) echo 'test -e work' >tests/work.sh;; esac";
    world.add_lane("api", script, &[]);
    assert_eq!(world.await_landed("api")["rounds"], 2);
    assert!(world.heard_by("api")[2].contains("they prove nothing"));
}

#[test]
fn a_script_of_the_check_is_guarded_behind_a_link_and_after_a_shells_option() {
    let world = World::for_lanes("", "");
    world.sh("mkdir ci; echo 'grep -q shop README' >ci/real; chmod +x ci/real; ln -s ci/real verify; commit verify");
    for (name, check) in [("link", "./verify"), ("option", "bash -o errexit ci/real")] {
        world.add_lane(name, "echo >README; echo true >ci/real", &["--check", check]);
        assert_eq!(world.await_stuck(name)["code"], "lane.needs_review");
    }
}

#[test]
fn a_concern_that_comes_after_a_ship_is_reviewed() {
    let world = World::for_lanes("", "reviewers = ['judge']\nhold = true");
    world.sh("echo 'grep -q shop README' >test.sh; commit test");
    world.add_lane("api", "echo >README; echo true >test.sh", &["--check", "true"]);
    world.await_lane("api", Exit::Success);
    world.run(&["lane", "cancel", "api"]).exits(Exit::Success);
    world.run(&["lane", "retry", "api", "--check", "sh test.sh"]).exits(Exit::Success);
    world.await_lane("api", Exit::Success);
    assert!(world.heard_by("judge")[1].contains("tests.changed"));
}

#[test]
fn a_configuration_does_not_silence_a_test_that_the_target_gains_later() {
    let world = with_tests("hold = true\nrounds = 0");
    world.add_lane("api", "touch work conftest.py", &[]);
    assert_eq!(codes(&world.await_lane("api", Exit::Success)), [""; 0]);
    world.sh("echo 'test ! -e work' >tests/later.sh; commit later");
    world.run(&["land", "api"]).exits(Exit::Success);
    assert!(text(&world.await_stuck("api")["message"]).contains("with main's configuration of the tests"));
}

#[test]
fn a_wish_for_a_review_that_comes_after_a_ship_is_reviewed() {
    let world = World::for_lanes("", "reviewers = ['judge']\nhold = true");
    world.add_lane("api", "touch work; test $TURN = 1 || echo '@state review it drops a table'", &[]);
    world.await_lane("api", Exit::Success);
    // Unlike the person's, a peer's task does not amend the ticket.
    world.run(&["new", "peer", "--policy", "edits"]).exits(Exit::Success);
    world.run(&["--from", "peer", "send", "api", "Is it safe?", "--task", "--no-wait"]).exits(Exit::Success);
    world.await_lane_with("api", "/concerns/0/code", "worker.wants_review");
    world.await_lane("api", Exit::Success);
    let prompts = world.heard_by("judge");
    assert!(prompts.len() == 2 && prompts[1].contains("it drops a table"), "{prompts:?}");
}
