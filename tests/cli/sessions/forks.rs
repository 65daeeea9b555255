//! `fork` and `new --adopt`.

use std::fs;

use crate::support::*;

const CONFIG: &str = "[harness.forking]\nargv = ['{agent}', '--resume', '--options', '--fork', '--list']";

fn recall(world: &World, name: &str) -> String {
    text(&world.ask(name, "@recall", Exit::Success)["reply"]).into()
}

#[test]
fn a_fork_remembers_its_original_and_the_two_then_part() {
    let world = World::configured(CONFIG);
    world
        .run(&["new", "api", "-m", "forking", "--model", "large", "--policy", "edits", "--deny", "git push"])
        .exits(Exit::Success);
    world.ask("api", "shared", Exit::Success);
    world.run(&["fork", "api", "copy"]).exits(Exit::Success);
    world.ask("api", "apples", Exit::Success);
    world.ask("copy", "pears", Exit::Success);

    let (original, copy) = (recall(&world, "api"), recall(&world, "copy"));
    assert!(original.contains("shared") && original.contains("apples") && !original.contains("pears"), "{original}");
    assert!(copy.contains("shared") && copy.contains("pears") && !copy.contains("apples"), "{copy}");
    assert!(!world.prompts("copy")[0].contains("shared"), "the agent's own fork needs no record");
    assert_eq!(
        world.ask("copy", "@settings\n@run git push\n@done ok", Exit::Success)["reply"],
        "default large\nanswer: no"
    );
}

#[test]
fn an_agent_that_cannot_fork_is_given_the_record() {
    let world = World::new();
    world.session("api");
    world.ask("api", "use a cursor", Exit::Success);
    world.run(&["fork", "api", "copy", "@done ok"]).exits(Exit::Success);
    world.harvest("copy", Exit::Success);
    assert!(world.prompts("copy")[0].contains("> The person said: use a cursor"), "{:?}", world.prompts("copy"));
    assert!(world.requests("copy", "session/resume").is_empty());
}

#[test]
fn a_fork_with_a_worktree_has_the_uncommitted_work_and_leaves_the_original_alone() {
    let world = World::with_repository("");
    world.run(&["new", "api", "--worktree"]).exits(Exit::Success);
    let cwd = |name: &str| std::path::PathBuf::from(text(&world.listed(name)["cwd"]));
    world.sh_in(&cwd("api"), "echo a >a; commit a; echo b >b; git add b; echo c >c; rm README");
    let before = world.sh_in(&cwd("api"), "git status --short");
    world.run(&["fork", "api", "copy", "--worktree"]).exits(Exit::Success);

    assert_eq!(world.sh_in(&cwd("copy"), "cat a b c; ls; git log -1 --format=%s"), "a\nb\nc\na\nb\nc\nsrc\na");
    assert_eq!(world.sh_in(&cwd("api"), "git status --short"), before);
    assert_eq!(
        world.run(&["diff", "copy"]).exits(Exit::Success).stdout,
        world.run(&["diff", "api"]).exits(Exit::Success).stdout
    );
}

#[test]
fn a_fork_is_refused_with_nothing_made() {
    let world = World::new();
    world.session("api");
    world.session("ui");
    assert_eq!(world.error(&["fork", "apo", "copy"], Exit::NotFound)["code"], "session.not_found");
    assert_eq!(world.error(&["fork", "api", "ui"], Exit::Failure)["hint"], "pick another name, or: lanemux rm ui");
    assert_eq!(world.error(&["--from", "ui", "fork", "api", "copy"], Exit::Refused)["code"], "not_permitted");
    world.run(&["fork", "api", "copy", "--worktree"]).exits(Exit::Usage);
    assert_eq!(world.listed("copy"), Value::Null);
}

fn world_with_an_outside_conversation() -> World {
    let world = World::configured(CONFIG);
    fs::write(world.path("agent/context-outside"), "talked of paging\n").unwrap();
    world
}

#[test]
fn adopting_an_unknown_conversation_lists_the_known_ones() {
    let world = world_with_an_outside_conversation();
    let refused = world.error(&["new", "api", "-m", "forking", "--adopt", "context-typo", "go on"], Exit::NotFound);
    assert!(text(&refused["message"]).contains("context-outside  an old talk"), "{refused}");
    assert!(world.listed("api").is_null() && world.prompts("api").is_empty());
}

#[test]
fn a_conversation_from_outside_is_adopted_only_once() {
    let world = world_with_an_outside_conversation();
    world.run(&["new", "api", "-m", "forking", "--adopt", "context-outside"]).exits(Exit::Success);
    assert!(recall(&world, "api").contains("talked of paging"));
    assert_eq!(
        world.error(&["new", "twin", "-m", "forking", "--adopt", "context-outside"], Exit::Failure)["code"],
        "session.exists"
    );
}
