//! The landing queue: order, speculation, conflicts, and crashes.

use crate::support::*;

/// Adds lanes that are held, and lands them in one step, so that they wait together.
fn land_together(world: &World, lanes: &[(String, String)], check: &str) {
    for (name, script) in lanes {
        world.add_lane(name, script, &["--check", check, "--hold", "--rounds", "0"]);
    }
    world.run(&["lane", "wait"]).exits(Exit::Success);
    let names: Vec<_> = lanes.iter().map(|(name, _)| name.as_str()).collect();
    world.run(&[&["land"], &names[..]].concat()).exits(Exit::Success);
}

fn pair(name: &str, script: &str) -> (String, String) {
    (name.into(), script.into())
}

#[test]
fn a_lane_starts_from_the_tip_once_those_that_it_is_after_have_landed() {
    let world = World::for_lanes("max_lanes = 1", "check = 'true'\ninto = 'night'");
    world.add_lane("first", "touch first; echo '@wait go'; echo '@done ok'", &[]);
    world.add_lane("second", "cp first second", &["--after", "first"]);
    world.add_lane("third", "touch third", &[]);
    assert_eq!(world.lane("second")["reason"]["code"], "lane.after");
    assert_eq!(world.lane("third")["reason"]["code"], "lane.no_room");
    world.open("go");
    world.run(&["lane", "wait"]).exits(Exit::Success);
    assert_eq!(world.files_on("night"), "README first second src/lib.rs third");
    assert_eq!(world.files_on("main"), "README src/lib.rs");
}

#[test]
fn two_changes_that_pass_alone_and_fail_together_never_both_land() {
    let world = World::for_lanes("", "");
    land_together(&world, &[pair("left", "touch left"), pair("right", "touch right")], "! test -e left -a -e right");
    let lanes = world.json(&["lane", "wait"], Exit::NeedsYou);
    assert_eq!(json!([each(&lanes, "name"), each(&lanes, "stage")]), json!([["right", "left"], ["stuck", "landed"]]));
    assert!(text(&lanes[0]["reason"]["message"]).contains("after the merge, the check failed"));
    assert_eq!(world.files_on("main"), "README left src/lib.rs");

    world.script("right", "test -e left && mv right beside");
    world.run(&["lane", "retry", "right"]).exits(Exit::Success);
    assert_eq!(world.await_lane("right", Exit::NeedsYou)["stage"], "ready");
    world.run(&["land", "right"]).exits(Exit::Success);
    world.await_landed("right");
    assert_eq!(world.files_on("main"), "README beside left src/lib.rs");
}

#[test]
fn waiting_lanes_are_checked_side_by_side_and_each_lands_as_a_commit_of_its_own() {
    let world = World::for_lanes("max_checks = 3", "");
    let lanes: Vec<_> = ["a", "b", "c", "d"].map(|name| pair(name, &format!("touch {name}"))).into();
    // The first needs no second check, since the target has not moved.
    let check = format!(r#"test "$(ls | wc -l)" -le 3 || {{ {COUNT}; {}; }}"#, behind("go"));
    land_together(&world, &lanes, &check);
    eventually("three merges are being checked", || (world.counted() == 3).then_some(()));
    world.open("go");
    let lanes = world.json(&["lane", "wait"], Exit::Success);
    assert_eq!(world.counted(), 3);
    for lane in lanes.as_array().unwrap() {
        assert_eq!(world.sh(&format!("git diff --name-only {0}^ {0}", text(&lane["commit"]))), lane["name"]);
    }
}

#[test]
fn a_lane_that_fails_for_the_sake_of_one_ahead_is_checked_again_at_no_cost() {
    let world = World::for_lanes("max_checks = 4", "");
    let lanes =
        [pair("a", "touch a"), pair("b", "touch b; echo b >README"), pair("c", "touch c"), pair("d", "echo d >README")];
    land_together(&world, &lanes, "test ! -e a -o ! -e b");
    let lanes = world.json(&["lane", "wait"], Exit::NeedsYou);
    assert_eq!(
        json!([each(&lanes, "name"), each(&lanes, "stage")]),
        json!([["b", "a", "c", "d"], ["stuck", "landed", "landed", "landed"]])
    );
    assert_eq!([world.heard_by("c").len(), world.heard_by("d").len()], [1, 1]);
}

#[test]
fn a_conflict_goes_back_with_the_target_merged_in_and_markers_are_never_committed() {
    let world = World::for_lanes("", "");
    let script = "case $TURN in 1) echo mine >README;; 3) echo both >README;; esac; true";
    world.script("judge", "echo '@wait go'; echo '@say VERDICT: SHIP'");
    world.add_lane("api", script, &["--check", "true", "--reviewer", "judge"]);
    world.await_lane_with("api", "/stage", "reviewing");
    world.sh("echo theirs >README; commit theirs");
    world.open("go");

    assert_eq!(world.await_lane("api", Exit::Success)["rounds"], 1, "the conflict is free, and the markers are not");
    let prompts = world.heard_by("api");
    assert!(prompts[1].contains("have conflicts") && prompts[2].contains("README has a conflict marker in line 1"));
    assert_eq!(world.sh("cat README; git log -p main | grep -c '<<<<<<<' || true"), "both\n0");
    assert_eq!(world.heard_by("judge").len(), 2);
}

#[test]
fn a_target_that_fails_alone_makes_the_lane_stuck_and_says_so() {
    let world = World::for_lanes("", "check = '! test -e broken'");
    world.add_lane("api", "touch work", &["--check", "true", "--hold"]);
    world.await_lane("api", Exit::Success);
    world.sh("touch broken; commit broken");
    world.run(&["land", "api"]).exits(Exit::Success);
    assert_eq!(world.await_lane("api", Exit::NeedsYou)["reason"]["code"], "target.broken");

    world.sh("git rm -q broken; commit mended");
    world.run(&["lane", "retry", "--all"]).exits(Exit::Success);
    assert_eq!(world.await_lane("api", Exit::Success)["stage"], "landed");
    assert_eq!(world.heard_by("api").len(), 1);
}

#[test]
fn a_commit_on_the_target_during_the_check_has_the_merge_made_and_checked_again() {
    let world = World::for_lanes("", "");
    let check = format!(r#"test -e work; git rev-parse HEAD^{{tree}} >>"$TEST_AGENT_DIR/checked"; {}"#, behind("go"));
    world.add_lane("api", "touch work", &["--check", &check]);
    eventually("the merge is being checked", || world.path("agent/checked").exists().then_some(()));
    world.sh("touch outside; commit outside");
    world.open("go");
    world.await_landed("api");
    assert_eq!(world.sh("sed 1d $TEST_AGENT_DIR/checked"), world.sh("git rev-parse main^{tree}"));
    assert_eq!(world.files_on("main"), "README outside src/lib.rs work");
}

#[test]
fn a_commit_that_the_target_has_dropped_does_not_come_back() {
    let world = World::for_lanes("", "check = 'true'");
    world.sh("echo regret >dropped; commit dropped");
    world.add_lane("plain", "touch work", &["--hold"]);
    world.add_lane("conflicts", "if test $TURN = 1; then echo mine; else echo both; fi >README", &["--hold"]);
    world.run(&["lane", "wait"]).exits(Exit::Success);
    world.sh("git reset -q --hard HEAD~; echo theirs >README; commit theirs");
    world.run(&["land", "plain", "conflicts"]).exits(Exit::Success);
    assert_eq!(world.await_lane("conflicts", Exit::NeedsYou)["reason"]["code"], "lane.changed");
    world.run(&["land", "conflicts"]).exits(Exit::Success);
    world.run(&["lane", "wait"]).exits(Exit::Success);
    assert_eq!(world.sh("cat README; git log main -- dropped; git log main --grep dropped"), "both");
}

#[test]
fn a_file_committed_with_crlf_before_it_was_called_text_is_no_obstacle_and_no_change() {
    let world = World::for_lanes("", "check = 'true'\nprotect = ['old.txt']");
    world.sh(r"printf 'a\r\n' >old.txt; commit crlf; echo '*.txt text' >.gitattributes; git add .gitattributes; git commit -qm text");
    world.add_lane("api", "touch work old.txt; echo '@wait go'; echo '@done ok'", &[]);
    eventually("it has begun", || world.heard_by("api").pop());
    world.sh("touch other; git add other; git commit -qm other");
    world.open("go");
    assert_eq!(world.await_landed("api")["rounds"], 0);
    assert_eq!(world.sh("git diff --name-only main^ main"), "work");
}

#[test]
fn after_a_reboot_or_a_hub_stop_lanes_are_stuck_until_a_retry() {
    let world = World::for_lanes("max_lanes = 2", "");
    world.add_lane("working", "touch working; echo '@wait go'; echo '@done ok'", &["--check", "true"]);
    world.add_lane("checking", "touch checking", &["--check", &behind("go")]);
    world.add_lane("waiting", "touch waiting", &["--check", "true"]);
    for lose in [World::reboot, |world: &World| drop(world.run(&["hub", "stop"]).exits(Exit::Success))] {
        world.await_listed("working", "state", "running");
        world.await_lane_with("checking", "/stage", "checking");
        lose(&world);
        let lanes = world.json(&["lane", "wait"], Exit::NeedsYou);
        assert!(each(&lanes, "reason").iter().all(|reason| reason["code"] == "env.lost"), "{lanes}");
        world.run(&["lane", "retry", "--all"]).exits(Exit::Success);
    }
    world.open("go");
    world.run(&["lane", "wait"]).exits(Exit::Success);
    assert_eq!(world.files_on("main"), "README checking src/lib.rs waiting working");
}

#[test]
fn fifty_lanes_land_while_the_hub_is_killed_a_hundred_times_and_the_person_commits() {
    const LANES: usize = 50;
    // A lane's first try is broken, if its number ends in 3.
    let check = "! grep -rq broken --include='f*' --exclude-dir=.git .";
    let world = World::for_lanes("max_lanes = 8\nmax_checks = 4", &format!("check = \"{check}\""));
    let mut kills = 0;
    let mut notes = 0;
    let mut kill_hub = || {
        // The person's commit fails if it meets lanemux's lock, or if main moves under it.
        let commit = format!("echo {kills} >>notes; if git add notes && git commit -qm note; then echo made; fi");
        notes += world.sh(&commit).lines().count();
        // This starts the next hub, and lets it work for a moment that differs each time.
        world.run(&["lane", "wait", "--timeout", &format!("{}ms", kills * 37 % 150)]);
        kill(world.hub(), "KILL");
        kills += 1;
    };
    for number in 0..LANES {
        let script = format!("case $TURN-{number} in 1-*3) echo broken;; *) echo fine;; esac >f{number}");
        let before = format!("l{}", number.saturating_sub(4));
        let flags = match number % 5 {
            0 => vec!["--reviewer", "judge"],
            4 => vec!["--after", &before],
            _ => Vec::new(),
        };
        world.add_lane(&format!("l{number}"), &script, &flags);
        kill_hub();
    }
    (LANES..100).for_each(|_| kill_hub());

    let lanes = world.json(&["lane", "wait"], Exit::Success);
    world.sh("git add notes; git commit -qm note --allow-empty");
    assert_eq!(
        world.sh("git log --format=%s main | grep -c note; wc -l <notes; ls f* | wc -l"),
        format!("{}\n100\n50", notes + 1)
    );
    assert_eq!(
        world.sh("git log --format= --name-only --grep '^note' main | sort -u"),
        "notes",
        "a note has undone a landing"
    );
    assert!(each(&lanes, "stage").iter().all(|stage| *stage == "landed"));
    assert_eq!(world.sh("git log --format='%(trailers:key=Lane,valueonly)' main | grep . | sort | awk '!seen[$0]++ { once++ } END { print NR, once }'"), "50 50");
    assert_eq!(world.sh("for commit in $(git reflog --format=%H main); do git grep -l broken $commit || true; done; git status --porcelain"), "");
    assert_eq!(world.heard_by("judge").len(), 10);
    for number in 0..LANES {
        assert_eq!(world.heard_by(&format!("l{number}")).len(), if number % 10 == 3 { 2 } else { 1 });
    }
    assert_eq!(world.branches(), "main");
    world.await_no_worktrees();
    let is_own = |(_, name): &(i64, String)| name == "lanemux-hub" || name == "lanemux-env";
    eventually("only the hub and its holder are left", || world.processes().iter().all(is_own).then_some(()));
}
