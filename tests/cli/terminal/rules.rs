//! Rules for sessions in a terminal.

use crate::support::*;
use crate::terminal::sessions::{dialog_keys, world_with};

const HOOKED: &str = "hook_gives_requests = true";

#[test]
fn rules_answer_dialogs_by_the_input_of_the_hook() {
    let world = world_with(&["--request-hook"], HOOKED);
    world.run(&["new", "api", "-m", "tui", "--allow", "make test", "--deny", "git push"]).exits(Exit::Success);
    world.ask("api", "ask make test; ask git -C a push; say DONE: asked", Exit::Success);
    assert_eq!(dialog_keys(&world), "yn");

    world.ask("api", "ask make deploy; ask make test; ask make deploy; say DONE: asked", Exit::NeedsYou);
    assert_eq!(world.json(&["pending"], Exit::Success)[0]["command"], "make deploy");
    world.run(&["allow", "api", "--always"]).exits(Exit::Success);
    world.harvest("api", Exit::Success);
    assert_eq!(dialog_keys(&world), "ynyyy");
}

#[test]
fn with_deny_rules_the_program_asks_and_a_dialog_without_input_waits_even_under_all() {
    let world = world_with(&[], HOOKED);
    world
        .run(&["new", "api", "-m", "tui", "--policy", "all", "--allow", "make", "--deny", "git push"])
        .exits(Exit::Success);
    world.ask("api", "arguments; ask make; say DONE: asked", Exit::NeedsYou);
    assert!(world.json(&["pending"], Exit::Success)[0]["command"].is_null());
    world.run(&["allow", "api"]).exits(Exit::Success);
    assert_eq!(world.harvest("api", Exit::Success)["reply"], "arguments:\nanswered y\nDONE: asked");
}
