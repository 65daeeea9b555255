//! What the dashboard does with a session.

use crate::front::dashboard::top;
use crate::support::*;

const RICH: &str = "[harness.rich]\nargv = ['{agent}', '--resume', '--options']";

#[test]
fn it_opens_on_what_needs_the_person_and_a_settled_row_stays_until_it_is_left() {
    let world = World::new();
    for name in ["fine", "failed", "asks", "wonders"] {
        world.session(name);
    }
    world.ask("failed", "@state failed no disk", Exit::Failure);
    world.ask("wonders", "@state question which index?", Exit::NeedsYou);
    world.ask("asks", "@ask execute cargo test\n@done tested", Exit::NeedsYou);

    let mut outer = top(&world);
    let has_row =
        |outer: &Outer, parts: [&str; 3]| outer.text().lines().any(|row| parts.iter().all(|part| row.contains(part)));
    outer.shows("[3 need you]").lacks("fine").until("each says why", |outer| {
        has_row(outer, ["›! asks", "request", "cargo test"])
            && has_row(outer, ["wonders", "question", "which index?"])
            && has_row(outer, ["failed", "failed", "no disk"])
    });
    outer
        .shows("│ cargo test")
        .types("y")
        .until("it is settled", |outer| has_row(outer, ["›  asks", "settled", "tested"]));
    outer.types("j").lacks("settled").shows("━━ wonders").types("m@done by date\r").shows("[1 needs you]");
}

#[test]
fn a_plan_that_is_too_long_for_its_box_is_read_whole_and_approved_there() {
    let world = World::new();
    world.session("api");
    let plan: String = (1..=60).map(|step| format!("step {step} of the plan\\n")).collect();
    world.ask("api", &format!("@later @plan {plan};;@done approved\n@say noted"), Exit::Success);
    world.ask("api", "plan it", Exit::NeedsYou);
    let mut outer = top(&world);
    outer.shows("v shows them").types("v").shows("step 18 of").types("G").shows("step 60 of");
    outer.types("y").shows("= done: approved").shows("WHAT");
}

#[test]
fn a_session_is_retried_stopped_and_removed() {
    let world = World::new();
    world.session("api");
    let error = json!({ "code": 1, "message": "it broke" });
    world.ask("api", &format!("@limited fixed {error}\n@say working.\n@wait never"), Exit::Failure);
    world.open("fixed");
    let mut outer = top(&world);
    outer.shows("R retry").types("R").shows("\nworking.").shows("running");
    outer.types("S").shows("Stop api?").types("\r").shows("stopped api");
    assert_eq!(world.listed("api")["state"], "stopped");
    outer.types("X").shows("Remove api, with its transcript?").types("\r").shows("0 sessions");
}

#[test]
fn a_paused_session_is_handed_off_or_tried_at_once() {
    let world = World::configured(&format!("on_limit = 'wait'\n{RICH}"));
    world.session("api");
    let error = json!({ "code": 429, "message": "slow down" });
    world.post("api", &format!("@limited reset {error}\n@done at last"));
    eventually("it is paused", || world.listed("api")["limitedUntil"].as_str().map(drop));
    world.open("reset");
    let mut outer = top(&world);
    outer.shows("paused").shows("until ").types("r").shows("= done: at last");
    outer.types("H").shows("The agent that takes api over").shows(" rich").types("r").shows("[rich]");
    outer.types("\r").shows("api runs rich now");
    assert_eq!(world.listed("api")["harness"], "rich");
}

#[test]
fn a_sessions_work_is_shown_and_reviewed() {
    let world = World::for_lanes("", "");
    world.script("judge", r"printf '@say **Nothing** tests it.\n@say VERDICT: BLOCK\n'");
    world.run(&["new", "api", "--worktree"]).exits(Exit::Success);
    world.ask("api", "@sh seq 100 >pages.txt", Exit::Success);
    let mut outer = top(&world);
    outer.shows("━━ api").types("D").shows("+++ b/pages.txt").types("/+77").shows("+78").types("\x03q").shows("NAME");
    outer.types("V").shows(" judge").types("j\r").shows("Nothing tests it.").shows("= BLOCK");
    outer.types("q").shows("1 needs you").shows("REVIEW");
    assert_eq!(world.listed("api")["lastReview"], "BLOCK");
}

#[test]
fn the_form_has_choices_and_keeps_what_was_typed_if_the_start_fails() {
    let world = World::with_repository(RICH);
    world.run(&["new", "first", "-m", "rich"]).exits(Exit::Success);
    let mut outer = top(&world);
    outer.types("c").shows("[test]").types("first\r").shows("there is already a session").types("\x15api\r");
    outer.types("r").shows("[rich]").shows(" large").types("\rhuge\re\ry\r@settings\n@done two lines\r");
    outer.shows("huge").shows("small, large").shows("@done two lines");
    outer.types("\x1b[Z\x1b[Z\x1b[Z\x15\x1b[C\x1b[C").shows("[large]").types("\x13").shows("= done: two lines");
    let api = world.listed("api");
    assert_eq!([&api["model"], &api["policy"], &api["branch"]], ["large", "edits", "lanemux/api"]);
}

#[test]
fn names_and_summaries_have_their_room_on_a_small_terminal() {
    let world = World::with_repository("");
    world.run(&["new", "orders-paging-api", "--worktree"]).exits(Exit::Success);
    world.ask("orders-paging-api", "@done added a cursor to /orders", Exit::Success);
    let is_whole = |row: &str| row.contains("orders-paging-api") && row.contains("added a cursor to /orders");
    top(&world).shows("42 tokens").until("its row has both", |outer| outer.text().lines().any(is_whole));
}

#[test]
fn a_key_that_is_held_down_removes_nothing_and_forcing_says_what_is_lost() {
    let world = World::new();
    world.session("api");
    world.occupy("api", "never", "");
    let mut outer = top(&world);
    outer.shows("━━ api").types("XXXXmstill here").shows("› still here").lacks("anyway");
    outer.types("\x03X\r").shows("loses any changes that are not committed").shows("`api` is in the middle");
    outer.types("F").shows("0 sessions");
}

#[test]
fn a_request_is_not_answered_while_the_terminal_has_no_room_for_its_title() {
    let world = World::new();
    world.session("api");
    world.ask("api", &format!("@ask execute {}", "make ".repeat(40)), Exit::NeedsYou);
    let mut outer = top(&world);
    outer.shows("│ make").resize(9, 80).lacks("│ make").shows("more rows");
    outer.types("y").shows("the request of api is not in view");
    outer.resize(3, 80).shows("too small").types("x\ry\x03").exits(Exit::Success);
    assert_eq!(world.listed("api")["state"], "blocked");
}

#[test]
fn a_message_that_is_refused_comes_back_even_if_another_has_been_begun() {
    let world = World::configured("max_children = 1");
    world.run(&["--from", "lead", "new", "api"]).exits(Exit::Success);
    world.run(&["stop", "api"]).exits(Exit::Success);
    world.run(&["--from", "lead", "new", "other"]).exits(Exit::Success);
    let mut outer = top(&world);
    outer.types("/api\r").shows("━━ api");
    let hub = world.hub();
    kill(hub, "STOP");
    outer.types("mthe first\rmthe second").shows("› the second");
    kill(hub, "CONT");
    outer.shows("max_children").types("\x15").shows("› the first");
}
