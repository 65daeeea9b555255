//! A hub that lives on gives back the space of what is removed, and forgets what has expired.

use std::fs;

use rusqlite::Connection;

use crate::support::*;

fn state_bytes(world: &World) -> u64 {
    let files = fs::read_dir(world.home().join("state")).unwrap().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

fn space_comes_back_after_rm(world: &World) {
    world.run(&["new", "kept", "@done ok"]).exits(Exit::Success);
    // The second round finds the database in the form that the first has left it in.
    for _ in 0..2 {
        world.session("big");
        let thought = format!("@think {}\n", "x".repeat(1 << 20)).repeat(3);
        fs::write(world.project().join("task"), thought + "@done ok").unwrap();
        for _ in 0..2 {
            world.run(&["send", "big", "-f", "task"]).exits(Exit::Success);
        }
        assert!(state_bytes(world) > 12 << 20);
        let hub = world.hub();
        world.run(&["rm", "big"]).exits(Exit::Success);
        eventually("the space has come back", || (state_bytes(world) < 2 << 20).then_some(()));
        assert_eq!(world.hub(), hub);
    }
    assert_eq!(world.harvest("kept", Exit::Success)["summary"], "ok");
}

#[test]
fn the_space_of_a_removed_session_comes_back() {
    space_comes_back_after_rm(&World::new());
}

#[test]
fn it_also_comes_back_in_a_database_of_format_1() {
    let world = World::new();
    fs::create_dir(world.home().join("state")).unwrap();
    fs::write(world.home().join("state/lanemux.db"), include_bytes!("../../formats/1.db")).unwrap();
    space_comes_back_after_rm(&world);
}

#[test]
fn a_live_hub_forgets_the_old_events_of_removed_sessions_and_no_others() {
    let world = World::new();
    for name in ["kept", "gone"] {
        world.run(&["new", name, "@done ok"]).exits(Exit::Success);
        world.harvest(name, Exit::Success);
    }
    world.run(&["rm", "gone"]).exits(Exit::Success);
    world.run(&["hub", "stop"]).exits(Exit::Success);
    let database = world.home().join("state/lanemux.db");
    Connection::open(&database).unwrap().execute("UPDATE events SET at = at - 8 * 24 * 3600 * 1000", []).unwrap();

    eventually("a hub has forgotten them without leaving", || {
        assert_eq!(world.harvest("kept", Exit::Success)["summary"], "ok");
        kill_at_once(&[world.hub()]);
        let count = "SELECT count(DISTINCT session) FROM events";
        let sessions: i64 = Connection::open(&database).unwrap().query_row(count, [], |row| row.get(0)).unwrap();
        (sessions == 1).then_some(())
    });
    assert_eq!(world.harvest("kept", Exit::Success)["summary"], "ok");
}

fn files_with(world: &World, word: &str) -> String {
    world.sh(&format!(r#"grep -rl -D skip {word} "$LANEMUX_HOME/state" || true"#))
}

#[test]
fn when_rm_returns_no_file_has_a_word_of_the_session_but_its_summaries() {
    let world = World::new();
    world.session("kept");
    world.session("gone");
    // The two sessions' rows share pages, and are moved between them as those fill.
    for round in 1..60 {
        for (name, word) in [("gone", "marmalade"), ("kept", "porridge")] {
            let words = format!("{word}{round} ").repeat(round * round % 211 + 1);
            world.ask(name, &format!("@think {words}\n@say {words}\n@done summed up"), Exit::Success);
        }
    }
    let error = json!({ "code": 1, "message": "no marmalade" });
    world.ask("gone", &format!("@ask execute eat marmalade\n@error {error}"), Exit::NeedsYou);
    world.run(&["deny", "gone"]).exits(Exit::Success);
    world.harvest("gone", Exit::Failure);
    world.run(&["--from", "peer", "send", "gone", "--no-wait", "mail about marmalade"]).exits(Exit::Success);
    world.run(&["inbox", "gone", "--digest"]).exits(Exit::Success);
    world.await_listed("gone", "state", "idle");
    assert!(!world.json(&["search", "marmalade7"], Exit::Success)[0].is_null());
    let before = state_bytes(&world);

    world.run(&["rm", "gone"]).exits(Exit::Success);
    assert_eq!(files_with(&world, "armalade"), "");
    assert!(state_bytes(&world) < before);
    assert_eq!(world.json(&["search", "porridge7"], Exit::Success)[0]["session"], "kept");
    let events = world.start(&["events", "--since", "0", "--json"]);
    events.await_output(r#""status":"done","channel":"sentinel","summary":"summed up","reply":null"#);
}

#[test]
fn a_reply_stays_after_rm_only_until_its_report_has_been_read() {
    let world = World::new();
    world.run(&["--from", "lead", "new", "child", "@say marmalade"]).exits(Exit::Success);
    world.await_listed("lead", "unread", 1);
    world.run(&["rm", "child"]).exits(Exit::Success);
    assert_eq!(world.json(&["--from", "lead", "inbox"], Exit::Success)[0]["result"]["reply"], "marmalade");
    eventually("the reply is gone", || files_with(&world, "marmalade").is_empty().then_some(()));
}

#[test]
fn lane_rm_leaves_no_word_of_the_ticket_but_its_title() {
    let world = World::for_lanes("", "");
    world.script("a", "touch work");
    let ticket = format!("Add paging\n\n{}", "Use marmalade.\n".repeat(300));
    world.run(&["lane", "add", "a", &ticket, "--check", "true", "--reviewer", "judge"]).exits(Exit::Success);
    world.await_lane("a", Exit::Success);
    world.run(&["lane", "rm", "a"]).exits(Exit::Success);
    assert_eq!(files_with(&world, "marmalade"), "");
}
