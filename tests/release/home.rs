//! A home that the release made, and whose hub it stopped, opens whole.

use std::path::PathBuf;

use super::{released_world, upgrade};
use crate::support::*;

/// Everything in `before` is still there and equal. Objects may have gained fields.
#[track_caller]
fn assert_kept(before: &Value, after: &Value) {
    match (before, after) {
        (Value::Object(fields), Value::Object(_)) => {
            for (name, field) in fields {
                assert_kept(field, after.get(name).unwrap_or_else(|| panic!("{name} is missing from {after}")));
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            assert_eq!(old.len(), new.len(), "{before} became {after}");
            for (old, new) in old.iter().zip(new) {
                assert_kept(old, new);
            }
        }
        _ => assert_eq!(before, after),
    }
}

#[test]
fn sessions_queues_mail_and_transcripts_are_kept_and_held_tasks_run() {
    let mut world = released_world();
    world
        .run(&["--from", "lead", "new", "api", "--policy", "edits", "--model", "large", "--tag", "batch=7"])
        .exits(Exit::Success);
    let first = world.ask("api", "@think hm\n@say remember the plums\n@done noted", Exit::Success);
    world
        .run(&["--from", "api", "send", "lead", "--class", "question", "--thread", "plan", "why?"])
        .exits(Exit::Success);
    world.run(&["new", "term", "-m", "tui"]).exits(Exit::Success);
    world.ask("term", "say hello; sentinel", Exit::Success);
    world.occupy("api", "never", "");
    let held = [world.post("api", "@recall\n@done first"), world.post("api", "@settings\n@done second")];
    world.run(&["hub", "stop"]).exits(Exit::Success);

    let look = |world: &World| {
        json!({
            "sessions": world.json(&["ls", "--all"], Exit::Success),
            "queue": world.json(&["queue", "api"], Exit::Success),
            "mail": world.json(&["--from", "lead", "inbox", "--peek"], Exit::Success),
            "result": world.result_of(text(&first["message"]), Exit::Success),
            "transcripts": [world.log("api"), world.log("term")],
        })
    };
    let before = look(&world);
    assert_eq!(each(&before["queue"], "held"), [true, true]);
    assert!(each(&before["mail"], "text").contains(&&json!("why?")));
    world.run(&["hub", "stop"]).exits(Exit::Success);

    upgrade(&mut world);
    assert_kept(&before, &look(&world));
    world.run(&["resume", "api"]).exits(Exit::Success);
    assert!(text(&world.result_of(&held[0], Exit::Success)["reply"]).contains("remember the plums"));
    assert_eq!(world.result_of(&held[1], Exit::Success)["reply"], "acceptEdits large");
    let resumed = world.ask("term", "arguments; sentinel", Exit::Success);
    assert!(text(&resumed["reply"]).contains("--resume"), "{resumed}");
}

#[test]
fn a_worktree_session_can_be_harvested_and_removed() {
    let mut world = released_world();
    world.run(&["new", "api", "--worktree"]).exits(Exit::Success);
    let worktree = PathBuf::from(text(&world.listed("api")["cwd"]));
    world.sh_in(&worktree, "echo paging >a; commit paging");
    world.ask("api", "@done built", Exit::Success);
    let before = world.harvest("api", Exit::Success);
    assert_eq!(before["branch"], "lanemux/api");
    world.run(&["hub", "stop"]).exits(Exit::Success);

    upgrade(&mut world);
    assert_kept(&before, &world.harvest("api", Exit::Success));
    assert_eq!(world.ask("api", "@sh cat a\n@done read", Exit::Success)["reply"], "paging\n[exit 0]");
    assert_eq!(world.error(&["rm", "api"], Exit::Refused)["code"], "rm.needs_force");
    world.sh("git merge -q lanemux/api");
    world.run(&["rm", "api"]).exits(Exit::Success);
    world.await_no_worktrees();
    assert!(!worktree.exists());
    assert_eq!(world.branches(), "main");
}

/// The release's reviewers could be instructed by the change that they reviewed, so their SHIP no longer counts.
#[test]
fn stored_verdicts_of_0_1_stay_readable_and_a_stored_ship_is_not_reused() {
    let mut world = released_world();
    world.sh("git checkout -qb work; echo paging >a; commit paging");
    let review = |world: &World, verdict: &str, code| {
        world.json(&["review", "--focus", &format!("@say VERDICT: {verdict}")], code)["reviews"][0].take()
    };
    let ship = review(&world, "SHIP", Exit::Success);
    let block = review(&world, "BLOCK", Exit::Block);
    assert_eq!(review(&world, "SHIP", Exit::Success)["reused"], true);
    world.run(&["hub", "stop"]).exits(Exit::Success);

    upgrade(&mut world);
    assert_eq!(world.harvest(text(&ship["session"]), Exit::Success)["verdict"], "SHIP");
    assert_eq!(world.harvest(text(&block["session"]), Exit::Block)["verdict"], "BLOCK");
    let again = review(&world, "SHIP", Exit::Success);
    assert_eq!(again["reused"], false);
    assert_ne!(again["session"], ship["session"]);
    assert_eq!(review(&world, "SHIP", Exit::Success)["reused"], true);
}
