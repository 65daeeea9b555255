//! `attach`, in a real terminal.

use crate::support::*;
use crate::terminal::sessions::{await_screen, started, submitted};

impl Outer {
    pub fn attach(world: &World, flags: &[&str], rows: u16, columns: u16) -> Self {
        let mut outer = Self::run(&mut world.command(&[&["attach", "api"], flags].concat()), rows, columns);
        outer.shows("detaches");
        outer
    }
}

#[track_caller]
fn await_size(world: &World, rows: u16, columns: u16) {
    let size = json!({ "rows": rows, "columns": columns });
    eventually(&format!("the screen is {size}"), || {
        (world.json(&["peek", "api"], Exit::Success)["size"] == size).then_some(())
    });
}

#[test]
fn modes_and_size_follow_each_attach_and_the_terminal_is_left_clean() {
    let world = started(&["--kitty"], "");
    for (rows, columns, detach) in [(24, 80, "\x1b[93;5u"), (50, 132, "\x1d")] {
        let mut outer = Outer::attach(&world, &[], rows, columns);
        assert!(outer.screen.screen().bracketed_paste() && outer.has_kitty_keys());
        outer.types("size\r").shows(&format!("size {rows} {columns}"));
        outer.types(detach);
        outer.ends_clean("detached from api");
        await_size(&world, 40, 120);
    }
    assert_eq!(submitted(&world), ["size", "size"]);
}

#[test]
fn the_program_follows_a_resize() {
    let world = started(&[], "");
    let mut outer = Outer::attach(&world, &[], 24, 80);
    outer.resize(20, 70);
    await_size(&world, 20, 70);
    outer.types("size\r").shows("size 20 70");
}

#[test]
fn a_read_only_viewer_sees_everything_and_changes_nothing() {
    let world = started(&[], "");
    let mut watcher = Outer::attach(&world, &["--read-only"], 10, 40);
    let mut typists = [Outer::attach(&world, &[], 30, 80), Outer::attach(&world, &[], 24, 100)];
    await_size(&world, 24, 80);

    watcher.types("say no\r");
    typists[0].types("say hello\r");
    typists[1].shows("  hello");
    watcher.shows("  hello");
    watcher.types("q");
    watcher.ends_clean("detached from api");
    assert_eq!(submitted(&world), ["say hello"]);
}

#[test]
fn what_scrolled_off_is_in_the_terminals_own_scrollback() {
    let world = started(&[], "");
    let lines: Vec<_> = (1..=60).map(|number| format!("say line {number}.")).collect();
    world.ask("api", &lines.join(";"), Exit::Success);
    assert!(!await_screen(&world, "api", "line 60.").contains("  line 1."));
    assert!(world.run(&["peek", "api", "--history"]).stdout.contains("  line 1.\n  line 2.\n"));

    let mut outer = Outer::attach(&world, &[], 24, 80);
    outer.screen.screen_mut().set_scrollback(38);
    assert!(
        outer.screen.screen().contents().contains("  line 1.\n  line 2.\n"),
        "{}",
        outer.screen.screen().contents()
    );
}

#[test]
fn a_turn_typed_while_the_hub_is_frozen_is_harvested_afterwards() {
    let world = started(&["--hook"], "hook = true");
    let mut outer = Outer::attach(&world, &[], 24, 80);
    let hub = world.hub();
    kill(hub, "STOP");
    outer.types("say DONE: unseen\r").shows("  DONE: unseen");
    let spool = std::fs::read_dir(world.home().join("state/runs")).unwrap().flatten().map(|file| file.path());
    let spool = spool.into_iter().find(|path| path.extension().is_some_and(|kind| kind == "spool")).unwrap();
    eventually("the turn ends", || {
        String::from_utf8_lossy(&std::fs::read(&spool).unwrap()).contains("ended").then_some(())
    });
    kill(hub, "KILL");

    world.await_listed("api", "summary", "unseen");
    outer.types("say still here\r").shows("  still here");
}

#[test]
fn attach_returns_when_the_program_ends_and_resumes_it_next_time() {
    let world = started(&[], "");
    let outer = Outer::attach(&world, &[], 24, 80);
    world.run(&["stop", "api"]).exits(Exit::Success);
    outer.ends_clean("the program in api has ended");
    Outer::attach(&world, &[], 24, 80).shows("conversation");
}

#[test]
fn a_killed_attach_has_its_modes_switched_off_by_the_keeper() {
    let world = started(&["--kitty"], "");
    let mut outer = Outer::attach(&world, &[], 24, 80);
    outer.child.kill().unwrap();
    outer.until("the modes are off", |outer| !outer.has_kitty_keys() && !outer.screen.screen().bracketed_paste());
    await_size(&world, 40, 120);
    assert_eq!(world.error(&["attach", "api"], Exit::Usage)["hint"], "lanemux peek api");
}
