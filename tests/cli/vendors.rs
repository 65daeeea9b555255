//! What lanemux tells an agent, and hears from it, so that policies and rules hold.

use serde_json::json;

use crate::support::*;

#[test]
fn forms_are_offered_unless_nobody_may_be_there_to_answer() {
    let world = World::configured("[harness.curious]\nargv = ['{agent}']\nquestions = true");
    for (name, flags, is_offered) in [
        ("asks", &["--policy", "edits"][..], true),
        ("unattended", &["--policy", "all"], false),
        ("curious", &["--policy", "all", "-m", "curious"], true),
    ] {
        world.run(&[&["new", name], flags].concat()).exits(0);
        let capabilities = &world.frames(name)[0]["params"]["clientCapabilities"];
        assert_eq!(capabilities["elicitation"]["form"].is_object(), is_offered, "{name}");
    }
}

#[test]
fn a_pending_request_has_what_its_input_names() {
    let world = World::new();
    for (name, script, field, expected) in [
        ("run", "@run git push", "command", json!("git push")),
        ("edit", "@edit /etc/hosts", "paths", json!(["/etc/hosts"])),
        ("fetch", "@fetch https://docs.rs/a", "urls", json!(["https://docs.rs/a"])),
        ("tool", "@tool db/drop", "mcp", json!({ "server": "db", "tool": "drop" })),
        ("plan", "@plan 1. Page", "text", json!("1. Page")),
        ("choose", "@choose Drop it? | Drop | Keep", "options", json!(["Drop", "Keep"])),
        ("form", "@form Which? | A | B | * && Why?", "title", json!("Which? Why?")),
    ] {
        world.run(&["new", name, script]).exits(0);
        assert_eq!(world.harvest(name, 5)["request"][field], expected);
    }
}

#[test]
fn a_new_policy_resets_a_mode_that_the_agent_changed_in_silence() {
    let world = World::configured("[harness.rich]\nargv = ['{agent}', '--options']");
    world.run(&["new", "api", "-m", "rich"]).exits(0);
    assert_eq!(world.ask("api", "@quiet-mode auto\n@settings", 0)["reply"], "auto small");
    world.run(&["set", "api", "policy=read-only"]).exits(0);
    assert_eq!(world.ask("api", "@settings", 0)["reply"], "default small");
}
