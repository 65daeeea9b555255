//! The database: old formats open, and trouble with it is reported without making it worse.

use std::fs;
use std::path::PathBuf;

use rusqlite::Connection;

use crate::support::*;

fn database(world: &World) -> PathBuf {
    world.home().join("state/lanemux.db")
}

#[test]
fn a_database_from_a_newer_build_or_a_damaged_one_is_refused_untouched() {
    let world = World::new();
    world.run(&["new", "api", "@done ok"]).exits(Exit::Success);
    world.run(&["hub", "stop"]).exits(Exit::Success);
    let sound = fs::read(database(&world)).unwrap();
    Connection::open(database(&world)).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let newer = fs::read(database(&world)).unwrap();
    let gutted = [&sound[..4096], &vec![0x55; sound.len() - 4096]].concat();

    for (bytes, code) in [
        (newer, "store.newer"),
        (b"not a database".repeat(100), "store.damaged"),
        (gutted, "store.damaged"),
        (sound[..6000].into(), "store.damaged"),
    ] {
        fs::write(database(&world), &bytes).unwrap();
        let error = world.error(&["send", "api", "hello"], Exit::Failure);
        assert!(error["code"] == code && text(&error["message"]).contains("lanemux.db"), "{error}");
        assert!(fs::read(database(&world)).unwrap() == bytes, "{code}: the database was changed");
        eventually("that hub is gone", || world.processes().is_empty().then_some(()));
    }
    fs::write(database(&world), sound).unwrap();
    assert_eq!(world.listed("api")["state"], "stopped");
}

#[test]
fn a_database_that_names_a_later_build_as_its_oldest_writer_is_refused() {
    let world = World::new();
    world.session("api");
    world.run(&["hub", "stop"]).exits(Exit::Success);
    let raise = "UPDATE meta SET value = '0.10.0' WHERE name = 'oldest_writer'";
    Connection::open(database(&world)).unwrap().execute(raise, []).unwrap();
    let error = world.error(&["ls"], Exit::Failure);
    assert!(error["code"] == "store.newer" && text(&error["message"]).contains("0.10.0 or later"), "{error}");
}

#[test]
fn a_damaged_record_of_one_agent_fails_its_turn_and_no_other() {
    let world = World::new();
    for name in ["api", "ui"] {
        world.session(name);
        world.occupy(name, "go", "@done ok");
    }
    let keepers = world.processes_named("lanemux-keeper");
    keepers.iter().for_each(|keeper| kill(*keeper, "STOP"));
    kill_at_once(&[world.hub()]);
    Connection::open(database(&world)).unwrap().execute("UPDATE runs SET body = '{}' WHERE id = 1", []).unwrap();
    keepers.iter().for_each(|keeper| kill(*keeper, "CONT"));

    assert_eq!(world.harvest("api", Exit::Failure)["error"]["code"], "store.damaged");
    world.open("go");
    assert_eq!(world.harvest("ui", Exit::Success)["status"], "done");
}

/// A limit on the size of the hub's files stands in for the full disk, since anyone can set and lift one.
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs prlimit")]
fn a_full_disk_acknowledges_only_what_was_stored_and_loses_no_output() {
    let world = World::new();
    world.session("api");
    world.session("ui");
    world.occupy("api", "never", "");
    let waiting = world.start(&["send", "ui", "@say begun\n@wait go\n@flood 20000\n@done ok"]);
    waiting.await_output("begun");
    let (hub, used) = (world.hub(), database(&world).with_extension("db-wal").metadata().unwrap().len());
    let limit = |bytes: &str| {
        assert!(
            world
                .program("prlimit")
                .args([format!("--pid={hub}"), format!("--fsize={bytes}:")])
                .status()
                .unwrap()
                .success()
        )
    };
    limit(&(used + 200_000).to_string());

    let mut accepted = Vec::new();
    let refused = loop {
        let sent = world.run(&["--json", "send", "api", "--no-wait", &"x".repeat(10_000)]);
        if sent.code != Exit::Success.code() {
            break sent.exits(Exit::Failure).error();
        }
        accepted.push(sent.json()["message"].take());
    };
    assert!(text(&refused["code"]).starts_with("store.") && text(&refused["hint"]).contains("space"), "{refused}");
    assert_eq!(world.listed("api")["queued"], accepted.len());
    world.open("go");
    assert!(waiting.wait().exits(Exit::Failure).stderr.contains("lanemux.db"));

    limit("unlimited");
    assert_eq!(text(&world.harvest("ui", Exit::Success)["reply"]).lines().count(), 20_001);
    assert_eq!(each(&world.json(&["queue", "api"], Exit::Success), "id"), accepted.iter().collect::<Vec<_>>());
    assert_eq!(world.hub(), hub);
}

/// The file was left by a machine that went down with `api` blocked in mid-turn. It must never be regenerated.
#[test]
fn a_database_of_format_1_opens_whole() {
    let world = World::new();
    fs::create_dir(world.home().join("state")).unwrap();
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1.db"), database(&world)).unwrap();

    let api = world.await_listed("api", "state", "stopped");
    assert_eq!([&api["parent"], &api["policy"], &api["tags"]["ticket"]], ["lead", "edits", "4711"]);
    assert_eq!(world.result_of("m1", Exit::Success)["summary"], "pretended to add paging");
    assert_eq!(world.harvest("check", Exit::Block)["verdict"], "BLOCK");
    assert_eq!(world.json(&["send", "check", "--id", "first", "a TODO"], Exit::Block)["result"]["turn"], 1);
    let mail = world.json(&["inbox", "lead"], Exit::Success);
    assert_eq!(each(&mail, "text"), ["done: pretended to add paging", "the pager needs a total"]);
    assert_eq!(mail[0]["result"]["status"], "done");

    let log = world.log("api");
    let record = |kind: &str| log.iter().rfind(|record| record["kind"] == kind).unwrap();
    assert_eq!([&record("shell")["command"], &record("shell")["status"]], ["make", "cancelled"]);
    assert_eq!(record("result")["error"]["code"], "agent.exited");
    assert_eq!(world.harvest("api", Exit::NeedsYou)["status"], "held");
    world.run(&["resume", "api"]).exits(Exit::Success);
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "pretended to document it");
}
