//! Lanes in the dashboard.

use crate::front::dashboard::top;
use crate::support::*;

#[test]
fn it_opens_on_a_stuck_lane_with_its_findings_and_advice_moves_it_on() {
    let world = World::for_lanes("", "reviewers = ['judge']\nrounds = 0");
    world.script("judge", r"test $TURN = 1 && printf '@say The limit is unchecked.\n@say VERDICT: BLOCK\n'");
    world.add_lane("paging", "echo $TURN >paging.rs", &[]);
    world.add_lane("docs", "echo docs >docs.md", &["--after", "paging"]);
    world.await_lane("paging", Exit::NeedsYou);

    let mut outer = top(&world);
    outer.shows("[1 needs you]").shows("lane stuck").shows("│ The limit is unchecked.");
    outer.types("l").shows("[2 lanes]").shows("BLOCK").shows("it is after `paging`").shows("84 tokens");
    outer.types("D").shows("+++ b/paging.rs").lacks("STAGE").types("q").shows("STAGE");
    outer.types("L").shows("Overrule what paging is stuck on").types("j").lacks("Overrule what");
    outer.types("R").shows("Advice for the worker of paging").types("check the limit\r");
    outer
        .shows("━━ paging · landed")
        .until("both have landed", |outer| outer.text().matches("  landed  ").count() == 2);
    assert!(world.heard_by("paging")[1].contains("check the limit"));
    outer.types("h").shows("Nothing needs you.");
}

#[test]
fn a_held_lane_shows_its_diff_in_colour_and_lands_once_that_is_confirmed() {
    let world = World::for_lanes("", "check = 'echo 12 tests ran; grep -qx -e shop -e pages README'");
    world.add_lane("paging", "echo page >README; test $TURN = 1 || echo pages >README", &["--hold"]);
    world.await_lane("paging", Exit::Success);

    let mut outer = top(&world);
    outer.shows("lane ready").shows("-shop").shows("+pages");
    assert_ne!(outer.colour_of("-shop"), outer.colour_of("+pages"));
    outer.types("\r").lacks("WHAT").shows("│ 12 tests ran");
    outer.types("L").shows("Land paging on main?").types("j").lacks("Land paging");
    assert_eq!(world.lane("paging")["stage"], "ready");
    outer.types("L\r").shows("━━ paging · landed");
    assert_eq!(world.sh("git show main:README"), "pages");
}

#[test]
fn a_lane_is_cancelled_and_is_removed_with_its_work_only_if_the_person_insists() {
    let world = World::for_lanes("", "check = 'true'");
    world.add_lane("paging", "echo work >unsaved; echo '@say thinking it over'; echo '@wait never'", &[]);
    let mut outer = top(&world);
    outer
        .shows("[1 lane]")
        .shows("━━ paging · working")
        .shows("worker starts")
        .types("w")
        .shows("thinking it over")
        .types("\x1d");
    outer.types("x").shows("Cancel the lane paging?").types("\r").shows("━━ paging · cancelled");
    outer.types("X\r").shows("F remove it anyway").types("X").lacks("anyway");
    assert_eq!(world.lane("paging")["stage"], "cancelled");
    outer.types("X\r").shows("F remove it anyway").types("F").shows("No lanes.");
    world.await_no_worktrees();
}

#[test]
fn a_lane_over_its_budget_goes_on_with_a_new_one() {
    let world = World::for_lanes("", "check = 'test -e second -o ! -e first'");
    world.add_lane("paging", "touch first; test $TURN = 1 || touch second", &["--budget-tokens", "10"]);
    world.await_lane("paging", Exit::NeedsYou);
    let mut outer = top(&world);
    outer.shows("lane stuck").types("Blots\r").shows("› lots").types("\x152k tokens\r").shows("━━ paging · landed");
}

#[test]
fn a_workers_request_is_settled_from_the_list_of_needs_even_on_a_host() {
    let (there, here) = (World::for_lanes("", "check = 'true'"), World::new());
    here.add_host("big", &there);
    there.add_lane("paging", "touch file; echo '@run cargo test'; echo '@done ok'", &[]);
    let mut outer = top(&here);
    outer.shows("1 needs you").types("\t").shows("│ cargo test").types("y");
    there.await_lane("paging", Exit::Success);
    outer.shows("0 need you").shows("1 lane").types("q").exits(Exit::Success);
    top(&here).shows("1 lane").types("h").shows("━━ big/paging · landed").types("D").shows("diff --git a/file");
}

#[test]
fn a_lane_that_has_no_worker_yet_takes_a_new_budget() {
    let world = World::for_lanes("", "check = 'true'");
    world.add_lane("paging", "echo '@wait never'", &[]);
    world.add_lane("docs", "echo docs >docs.md", &["--after", "paging"]);
    let mut outer = top(&world);
    outer.shows("[2 lanes]").types("/docs\r").shows("━━ docs · waiting").types("B2k tokens\r").shows("retried docs");
    assert_eq!(world.lane("docs")["stage"], "waiting");
}

#[test]
fn a_lane_with_a_concern_shows_its_evidence_and_is_overruled() {
    let world = World::for_lanes("", "check = 'sh test.sh >log'");
    world.sh("echo 'grep -q shop README' >test.sh; commit test");
    world.add_lane("paging", "echo >README; echo true >test.sh; touch log", &[]);
    world.await_stuck("paging");
    let mut outer = top(&world);
    outer
        .shows("lane stuck")
        .types("\r")
        .shows("concern    tests.changed")
        .shows("left out   log")
        .shows("+++ b/README");
    outer.types("L").shows("Overrule what paging is stuck on").types("\r").shows("━━ paging · landed");
}

#[test]
fn a_lane_is_added_paused_raised_and_reverted() {
    let world = World::for_lanes("", "");
    world.script("paging", "touch paging");
    let mut outer = top(&world);
    outer.types("P").shows("Pause the lanes").types("\r").shows("the lanes are paused");
    outer.types("C").shows("New lane").shows("judge").types("paging\r\r\rtest -e README\r\r\r\rAdd paging\r");
    outer.shows("added the lane paging").shows("━━ paging · waiting").types("+").shows("paging has the priority 1");
    assert_eq!(world.lane("paging")["checks"], json!(["test -e README"]));
    outer.types("P").shows("Pause the lanes").types("\r").shows("━━ paging · landed");
    outer.types("U").shows("Undo paging on main").types("\r").shows("by revert-paging");
    assert_eq!(world.files_on("main"), "README src/lib.rs");
}
