//! `top`, by its keys and what its screen shows.

use crate::support::*;

pub fn top(world: &World) -> Outer {
    let mut outer = Outer::run(&mut world.command(&["top"]), 24, 80);
    outer.shows(" session").lacks("waiting for the hub");
    outer
}

/// The names in the list, each with its marks and its place in the tree.
fn names(outer: &Outer) -> Vec<String> {
    let text = outer.text();
    let end = text.lines().nth(1).and_then(|headings| headings.find("HARNESS").or(headings.find("STATE"))).unwrap_or(0);
    let rows = text.lines().skip(2).take_while(|row| !row.starts_with('━'));
    rows.map(|row| row.chars().take(end).collect::<String>().trim_end().into()).collect()
}

#[test]
fn a_new_user_starts_a_session_from_bare_lanemux() {
    let world = World::new();
    let mut outer = Outer::run(&mut world.command(&[]), 24, 80);
    outer.shows("No sessions. Press c").types("?").shows("Send now").types(" ").lacks("Send now");
    outer.types("c").shows("[test]").types("bad name\r").shows("cannot be a name").types("\x15api\r").shows("› Agent");
    outer.types("\r\r\r\r@done paging added\r").shows("= done: paging added");
    assert!(!outer.text().contains("mc_signal"));
    outer.types("q").exits(Exit::Success);
    assert_eq!(world.listed("api")["cwd"], json!(world.project()));
}

#[test]
fn without_a_terminal_there_is_help_or_an_error_and_no_hub() {
    let world = World::new();
    assert!(world.run(&[]).exits(Exit::Success).stdout.contains("Usage: lanemux"));
    assert!(world.run(&["top"]).exits(Exit::Usage).stderr.contains("lanemux ls"));
    assert!(world.processes().is_empty());
}

#[test]
fn the_family_that_needs_someone_comes_first_and_the_selection_stays_put() {
    let world = World::new();
    world.session("solo");
    for child in ["one", "two"] {
        world.run(&["--from", "lead", "new", child]).exits(Exit::Success);
    }
    let mut outer = top(&world);
    outer.until("the tree is drawn", |outer| names(outer) == ["›  solo", "   lead", "   ├ one", "   └ two"]);
    world.post("two", "@ask execute make");
    outer.until("it is reordered", |outer| names(outer) == ["   lead", " ! ├ two", "   └ one", "›  solo"]);
    outer.shows("1 needs you").types("\t").shows("two asks: execute");
}

#[test]
fn permission_requests_are_allowed_and_denied_one_key_each() {
    let world = World::new();
    world.session("api");
    world.post("api", "@ask execute cargo test\n@ask execute rm -r target\n@done asked twice");
    world.await_listed("api", "state", "blocked");
    let mut outer = top(&world);
    outer.shows("│ cargo test").types("y").shows("│ rm -r target").types("n").shows("= done: asked twice");
    outer.shows("allowed by person: cargo test").shows("denied by person: rm -r target").lacks("asks:");
    outer.types("y").shows("api is asking nothing");
}

#[test]
fn a_key_that_is_held_answers_one_request() {
    let world = World::new();
    world.session("api");
    world.post("api", "@ask execute ls\n@ask execute git push --force");
    world.await_listed("api", "state", "blocked");
    let mut outer = top(&world);
    outer.shows("│ ls");
    eventually("the held key is turned down", || {
        outer.types("y").until("the screen is read", |_| true).text().contains("one press answers one").then_some(())
    });
    outer.shows("│ git push --force");
    assert_eq!(each(&world.json(&["pending"], Exit::Success), "title"), ["git push --force"]);
    outer.types("n").shows("denied by person: git push --force");
}

#[test]
fn messages_are_queued_steered_and_sent_now_and_a_turn_is_cancelled() {
    let world = World::new();
    world.session("api");
    let task = world.occupy("api", "never", "");
    let mut outer = top(&world);
    outer.types("mlater on\r").shows("queued m2: later on");
    outer.types("sturn left\r").shows("m3 was steered");
    outer.types("!").shows("m2 was steered").lacks("queued m2");
    assert_eq!(world.steers("api"), ["turn left", "later on"]);

    outer.types("x").shows("Cancel the turn of api?").types("j").lacks("Cancel the turn");
    assert_eq!(world.listed("api")["state"], "running");
    outer.types("x\r").shows("= cancelled");
    assert_eq!(world.result_of(&task, Exit::Failure)["status"], "cancelled");
}

#[test]
fn unread_mail_is_counted_and_delivered_as_a_digest() {
    let world = World::new();
    world.session("api");
    world.ask("api", "@done first", Exit::Success);
    let mut outer = top(&world);
    for news in ["the pager is in", "the index is in"] {
        world.run(&["--from", "ui", "send", "api", "--class", "fyi", news]).exits(Exit::Success);
    }
    outer.shows("2 unread messages").types("d").shows("a digest of 2 messages").lacks("MAIL");
    assert!(world.await_prompt("api", "the pager is in").contains("the index is in"));
}

#[test]
fn a_verdict_and_what_it_cost_are_in_the_list() {
    let world = World::new();
    let cost = json!({ "sessionUpdate": "usage_update", "cost": { "amount": 0.25, "currency": "USD" } });
    world.run(&["new", "check", "--review", &format!("@update {cost}\n@say VERDICT: BLOCK")]).exits(Exit::Success);
    let is_it = |row: &str| ["! check [review]", "BLOCK", "$0.25"].iter().all(|part| row.contains(part));
    world.harvest("check", Exit::Block);
    top(&world).shows("[1 needs you]").types("h").until("its row has both", |outer| outer.text().lines().any(is_it));
}

#[test]
fn mail_that_its_owner_reads_leaves_the_list() {
    let world = World::new();
    world.run(&["--from", "lead", "inbox"]).exits(Exit::Success);
    world.run(&["--from", "ui", "send", "lead", "hello"]).exits(Exit::Success);
    let mut outer = top(&world);
    outer.shows("MAIL");
    world.run(&["--from", "lead", "inbox"]).exits(Exit::Success);
    outer.lacks("MAIL");
}

#[test]
fn the_pane_moves_beside_the_list_on_a_wide_terminal_and_any_size_is_survived() {
    let world = World::new();
    world.session("api");
    world.post("api", "@say 日本語 wide\n@ask execute make");
    world.await_listed("api", "state", "blocked");
    let mut outer = top(&world);
    let is_beside = |outer: &Outer| outer.text().lines().any(|row| row.contains("NAME") && row.contains("━━ api"));
    assert!(!is_beside(outer.shows("━━ api")));
    outer.resize(40, 160).until("the pane is beside the list", is_beside);
    outer.resize(3, 12).shows("too small");
    outer
        .resize(8, 20)
        .shows("Enter attach")
        .types("c")
        .shows("Name")
        .types("\x03mhi")
        .shows("› hi")
        .types("\x03?")
        .shows("Keys")
        .types(" ");
    outer.resize(24, 80).shows("日本語 wide").shows("└ y allow").types("q").exits(Exit::Success);
}

#[test]
fn it_rides_out_a_hub_restart_and_a_frozen_hub_and_ends_with_a_stopped_one() {
    let world = World::new();
    world.session("api");
    world.post("api", "@say before.\n@wait one\n@say between.\n@wait two\n@say after.\n@done whole");
    let mut outer = top(&world);
    outer.shows("\nbefore.");
    world.run(&["hub", "restart"]).exits(Exit::Success);
    world.open("one");
    outer.shows("\nbetween.");

    let hub = world.hub();
    kill(hub, "STOP");
    outer.types("m@done sent while frozen\r").shows("asking the hub").types("?").shows("Keys").types(" ");
    kill(hub, "KILL");
    outer.shows("queued m2");
    world.open("two");
    outer.shows("= done: sent while frozen");
    let said: Vec<_> = outer
        .text()
        .lines()
        .map(|row| row.trim_end().to_owned())
        .filter(|row| !row.starts_with('>') && row.ends_with('.'))
        .collect();
    assert_eq!(said, ["before.", "between.", "after."]);

    world.run(&["hub", "stop"]).exits(Exit::Success);
    outer.exits(Exit::Failure).shows("the hub was stopped");
    assert_eq!(world.json(&["hub", "status"], Exit::Success)["running"], false);
}

#[test]
fn a_signal_leaves_the_terminal_as_it_was() {
    let world = World::new();
    for (signal, code) in [("TERM", Exit::Terminated), ("INT", Exit::Interrupted), ("HUP", Exit::HungUp)] {
        let mut outer = top(&world);
        kill(outer.child.id().into(), signal);
        outer.exits(code);
    }
}

#[test]
fn an_agents_escape_sequences_never_reach_the_terminal() {
    let world = World::new();
    world.session("api");
    let trick = "\x1b]0;owned\x07\u{202e}";
    world.post("api", &format!("@say {trick}\n@think {trick}\n@ask execute {trick}\n@done {trick}"));
    world.post("api", &format!("@state failed {trick}"));
    let mut outer = top(&world);
    outer.shows("│ ]0;owned").shows("queued m2").types("y").shows("allowed p1").shows("= failed: ]0;owned");
    assert!(!outer.received.contains("\x1b]") && !outer.received.contains(['\x07', '\u{202e}']));
}

#[test]
fn five_hundred_sessions_scroll_and_filter_and_leave_no_feed_behind() {
    let world = World::new();
    for number in 0..500 {
        world.run(&["--from", &format!("w{number:03}"), "inbox"]).exits(Exit::Success);
    }
    let mut outer = top(&world);
    outer.shows("500 sessions").types("G").shows("›  w499");
    for number in (480..499).rev() {
        outer.types("k").shows(&format!("━━ w{number}"));
    }
    outer.types("/w25\r").shows("10 sessions").types("g").shows("━━ w250");
    if cfg!(target_os = "linux") {
        let threads = || std::fs::read_dir(format!("/proc/{}/task", outer.child.id())).unwrap().count();
        eventually("the earlier selections' threads have ended", || (threads() < 10).then_some(()));
    }
}

#[test]
fn a_terminal_session_shows_its_screen_and_lends_the_terminal() {
    let world = crate::terminal::sessions::started(&[], "");
    let mut outer = top(&world);
    outer.shows("conversation").types("\r").shows("Ctrl-] detaches");
    outer.types("say typed by hand\r").shows("  typed by hand").types("\x1d");
    outer.shows("Enter attach").shows("[1 session]").shows("  typed by hand");
    outer.types("msay from the list\r").shows("  from the list").types("q").exits(Exit::Success);
    assert_eq!(crate::terminal::sessions::submitted(&world), ["say typed by hand", "say from the list"]);
}

#[test]
fn no_color_leaves_the_dashboard_without_colour() {
    let world = World::new();
    world.session("api");
    world.ask("api", "@done fine", Exit::Success);
    for (value, has_colour) in [("", true), ("1", false)] {
        let mut outer = Outer::run(world.command(&["top"]).env("NO_COLOR", value), 24, 80);
        assert_eq!(outer.shows("= done: fine").received.contains("38;5;"), has_colour);
    }
}
