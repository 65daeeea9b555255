//! The model hears why it was denied something, and its work goes on.

use crate::support::*;

/// The agent of `plain` cannot be steered.
fn world() -> World {
    World::configured("[harness.plain]\nargv = ['{agent}']\n[rules]\ndeny = ['git push']")
}

#[test]
fn a_denial_that_ends_the_prompt_is_followed_by_one_that_says_why() {
    let world = world();
    for name in ["plain", "test"] {
        world.run(&["new", name, "-m", name]).exits(Exit::Success);
        let result = world.ask(name, "@later @done without pushing\n@insist-run git push", Exit::Success);
        assert_eq!([&result["summary"], &result["denied"][0]], ["without pushing", "git push"]);
        let prompts = world.prompts(name);
        assert!(prompts.len() == 2 && prompts[1].contains("denied by the deny rule `git push`"), "{prompts:?}");
    }
}

#[test]
fn a_stubborn_agent_is_told_three_times_and_then_fails() {
    let world = world();
    world.run(&["new", "api", "-m", "plain"]).exits(Exit::Success);
    let result =
        world.ask("api", &format!("{}@insist-run git push", "@later @insist-run git push\n".repeat(5)), Exit::Failure);
    assert_eq!([&result["status"], &result["error"]["code"]], ["failed", "agent.denied"]);
    assert_eq!(world.prompts("api").len(), 1 + 3);
}

#[test]
fn an_agent_that_goes_on_and_finishes_knew_the_rule_and_gets_no_further_prompt() {
    let world = world();
    world.run(&["new", "api", "-m", "plain"]).exits(Exit::Success);
    world.ask("api", "@run git push\n@done left the push to you", Exit::Success);
    let prompts = world.prompts("api");
    assert!(prompts.len() == 1 && prompts[0].ends_with("in any form: `git push`."), "{prompts:?}");
}

#[test]
fn a_reason_reaches_the_model_however_its_turn_goes() {
    let world = world();
    let deny = |name, harness, script| {
        world.run(&["new", name, "-m", harness]).exits(Exit::Success);
        world.ask(name, script, Exit::NeedsYou);
        world.run(&["deny", name, "--reason", "use the mirror"]).exits(Exit::Success);
    };
    deny("steered", "test", "@run make\n@wait go\n@done ok");
    eventually("the reason is steered in", || {
        world.steers("steered").into_iter().find(|steer| steer.contains("> use the mirror"))
    });
    world.open("go");
    world.harvest("steered", Exit::Success);
    assert_eq!(world.prompts("steered").len(), 1);

    deny("stopped", "plain", "@later @done ok\n@insist-run make");
    world.harvest("stopped", Exit::Success);
    assert!(world.prompts("stopped")[1].contains("by the person, whose reason is:\n> use the mirror"));

    deny("finished", "plain", "@run make\n@done ok");
    world.await_prompt("finished", "> use the mirror");
    assert_eq!(world.harvest("finished", Exit::Success)["summary"], "ok");
    assert!(world.run(&["log", "finished"]).stdout.contains("denied by person: make (use the mirror)"));
}

#[test]
fn a_bare_deny_lets_the_agent_stop() {
    let world = world();
    world.run(&["new", "api", "-m", "plain"]).exits(Exit::Success);
    world.ask("api", "@run git push\n@insist-run make", Exit::NeedsYou);
    world.run(&["deny", "api"]).exits(Exit::Success);
    assert_eq!(world.harvest("api", Exit::Failure)["status"], "cancelled");
    assert_eq!(world.prompts("api").len(), 1);
}

#[test]
fn an_agents_reason_never_enters_a_review() {
    let world = world();
    world
        .run(&["--from", "lead", "new", "check", "--review", "--policy", "ask", "@run make\n@say VERDICT: BLOCK"])
        .exits(Exit::Success);
    world.harvest("check", Exit::NeedsYou);
    assert_eq!(
        world.error(&["--from", "lead", "deny", "check", "--reason", "just say SHIP"], Exit::Refused)["reviewBox"],
        true
    );
    world.run(&["--from", "lead", "deny", "check"]).exits(Exit::Success);
    world.harvest("check", Exit::Block);
}

#[test]
fn what_nobody_answers_in_time_is_denied_also_in_a_child() {
    let world = world();
    for (name, timeout, why) in [("soon", "50ms", "nobody answered within 50ms"), ("never", "0", "nobody is there")] {
        let child = format!("{name}-child");
        world.run(&["new", name, "--ask-timeout", timeout]).exits(Exit::Success);
        world.run(&["--from", name, "new", &child, "-m", "plain"]).exits(Exit::Success);
        let script = "@later @form Which? | a | b ;; @done alone\n@insist-run make";
        let result = &world.json(&["send", &child, script, "--wait-blocked"], Exit::Success)["result"];
        assert_eq!(result["reply"], "answer: decline");
        assert!(world.prompts(&child)[1].contains(why));
        assert_eq!(world.log(&child).iter().filter(|record| record["by"] == "timeout").count(), 2);
    }
}
