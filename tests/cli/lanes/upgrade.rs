//! A home of format 2, whose lanes 0.2.0 left unfinished. `tests/formats/2.db` and `2.bundle` must never be regenerated.

use std::fs;

use rusqlite::Connection;

use crate::support::*;

const FORMATS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");

/// Where the home and its repository were.
const STORED_AT: &str = "/tmp/format-2";

/// The machine went down after the branch had moved for `moved`, and before the files followed.
fn stored_world() -> World {
    let world = World::new();
    fs::write(world.home().join("config.toml"), "default_harness = 'demo'").unwrap();
    world.sh(&format!(
        "git init -qb main; git config user.name Person; git config user.email person@example.com
         git fetch -q --update-head-ok {FORMATS}/2.bundle 'refs/heads/*:refs/heads/*'; git read-tree --reset -u main^
         for lane in asks checking moved queued ready; do git worktree add -q ../home/state/worktrees/$lane lanemux/$lane; done
         git worktree add -q --detach ../home/state/landings/landing-8; echo draft >../home/state/worktrees/asks/draft.txt"
    ));
    let database = world.home().join("state/lanemux.db");
    fs::copy(format!("{FORMATS}/2.db"), &database).unwrap();
    let (database, here) = (Connection::open(database).unwrap(), world.path(""));
    for table in ["sessions", "rules", "runs", "lanes", "landing_queues", "operations"] {
        let update = format!("UPDATE {table} SET body = replace(body, '{STORED_AT}/', ?)");
        database.execute(&update, [here.to_str().unwrap()]).unwrap();
    }
    world
}

#[test]
fn the_lanes_of_format_2_open_whole_and_land() {
    let world = stored_world();
    assert_eq!(world.await_landed("moved")["commit"], world.sh("git rev-parse main"));
    assert_eq!(world.sh("git status --porcelain; cat moved.bin"), "five");
    assert!(world.run(&["lane", "show", "landed", "--diff"]).exits(Exit::Success).stdout.contains("+one"));
    let ready = world.lane("ready");
    assert_eq!([&ready["stage"], &ready["verdicts"][0]["commit"]], ["ready", &world.sh("git rev-parse lanemux/ready")]);
    assert!(each(&ready["history"], "summary").contains(&&json!("demo says SHIP")));
    assert_eq!(world.await_stuck("asks")["code"], "worker.question");

    world.run(&["land", "ready"]).exits(Exit::Success);
    world.run(&["lane", "retry", "checking", "--env", "SLOW="]).exits(Exit::Success);
    world.run(&["lane", "retry", "--all"]).exits(Exit::Success);
    world.run(&["lane", "wait"]).exits(Exit::Success);
    let files = ".gitattributes README checking.txt draft.txt landed.txt moved.bin queued.txt ready.txt waiting.txt";
    assert_eq!(world.files_on("main"), files);
    assert_eq!(world.lane("ready")["verdicts"].as_array().unwrap().len(), 1, "its SHIP still stands");
    assert_eq!(world.branches(), "main");
    world.await_no_worktrees();
}
