//! Reset, resume, and the settings that must outlast both.

use crate::support::*;

fn pid(world: &World, name: &str) -> i64 {
    world.listed(name)["pid"].as_i64().unwrap()
}

#[test]
fn after_an_unharvested_turn_a_reset_lets_the_next_prompt_reach_a_new_context() {
    let world = World::new();
    for (name, flags, restarts) in
        [("same", &["--resume"][..], false), ("restarted", &["--resume", "--one-session"], true)]
    {
        world.session_with(name, flags);
        let before = pid(&world, name);
        world.post(name, "remember the cake");
        world.await_listed(name, "status", "replied");
        assert_eq!(world.json(&["reset", name], Exit::Success)["state"], "idle");

        let sent = world.json(&["send", name, "@recall"], Exit::Success);
        assert_eq!((text(&sent["delivery"]), text(&sent["result"]["reply"])), ("started", "recall:"));
        assert_eq!(sent["result"]["contextLost"], false);
        assert_eq!(pid(&world, name) != before, restarts);
        assert_eq!(world.frames(name).iter().any(|frame| frame["method"] == "session/close"), !restarts);
    }
}

#[test]
fn a_reset_in_mid_turn_ends_that_turn_and_its_requests_and_keeps_the_queue() {
    let world = World::new();
    world.session("api");
    let old = world.post("api", "@sh lanemux signal done --nonce {nonce}\n@ask execute make\n@after DONE: late");
    world.harvest("api", Exit::NeedsYou);
    world.post("api", "@sh lanemux signal done --nonce {previous} >/dev/null 2>&1\n@recall");
    world.run(&["reset", "api"]).exits(Exit::Success);

    assert_eq!(world.result_of(&old, Exit::Failure)["status"], "cancelled");
    assert_eq!(world.harvest("api", Exit::Unstated)["reply"], Exit::Failure.in_reply() + "\nrecall:");
    assert_eq!(world.json(&["pending"], Exit::Success), json!([]));
}

#[test]
fn an_agent_that_ignores_cancel_and_sigterm_is_killed_and_its_session_goes_on() {
    let world = World::new();
    let ending = ["cancel", "reset"].map(|command| {
        world.session_with(command, &["--stubborn", "--resume"]);
        world.ask(command, "remember the cake", Exit::Success);
        world.post(command, "@hang");
        world.await_prompt(command, "@hang");
        (command, pid(&world, command), world.start(&[command, command]))
    });
    for (name, before, command) in ending {
        command.wait().exits(Exit::Success);
        assert!(!is_alive(before));
        assert_eq!(world.harvest(name, Exit::Failure)["status"], "cancelled");
        assert_eq!(text(&world.ask(name, "@recall", Exit::Success)["reply"]).contains("cake"), name == "cancel");
    }
}

#[test]
fn a_resume_shows_no_replay_keeps_the_settings_and_tells_of_a_lost_context() {
    let world = World::new();
    for (name, flags, lost) in [
        ("resumes", "--resume", false),
        ("loads", "--load", false),
        ("rejects", "--resume --load --forget", true),
        ("cannot", "", true),
    ] {
        let new = ["new", name, "--policy", "edits", "--model", "large", "--", AGENT.to_str().unwrap(), "--options"];
        world.run(&new.into_iter().chain(flags.split_whitespace()).collect::<Vec<_>>()).exits(Exit::Success);
        world.ask(name, "remember the cake", Exit::Success);
        world.run(&["stop", name]).exits(Exit::Success);

        let result = world.ask(name, "@settings\n@recall\n@say DONE: anew", Exit::Success);
        assert_eq!(result["summary"], "anew", "{name}");
        assert!(text(&result["reply"]).starts_with("default large\n"), "{result}");
        assert_eq!((text(&result["reply"]).contains("cake"), &result["contextLost"]), (!lost, &json!(lost)), "{name}");
        let log = world.run(&["log", name]).stdout;
        assert!(!log.contains("replayed") && log.contains("context lost") == lost, "{log}");
        assert_eq!(world.ask(name, "again", Exit::Success)["contextLost"], false);
    }
}

#[test]
fn a_passing_failure_to_resume_never_costs_the_context() {
    let world = World::configured("[harness.flaky]\nargv = ['{agent}', '--load', '--unavailable=1']");
    world.run(&["new", "api", "-m", "flaky"]).exits(Exit::Success);
    let recall_after_stop = |code| {
        world.run(&["stop", "api"]).exits(Exit::Success);
        world.ask("api", "@recall", code)
    };
    world.ask("api", "remember the cake", Exit::Success);
    assert!(text(&recall_after_stop(Exit::Success)["reply"]).contains("cake"));

    world.configure("[harness.flaky]\nargv = ['{agent}', '--load', '--unavailable=99']");
    let error = recall_after_stop(Exit::Failure)["error"].take();
    assert!(text(&error["message"]).contains("503") && text(&error["hint"]).contains("reset"), "{error}");
    world.configure("[harness.flaky]\nargv = ['{agent}', '--load']");
    assert!(text(&recall_after_stop(Exit::Success)["reply"]).contains("cake"));
}

#[test]
fn history_that_is_replayed_after_the_next_prompt_gives_it_no_outcome() {
    let world = World::new();
    for timely in 0..4 {
        let name = &format!("after{timely}");
        world.session_with(name, &["--load", &format!("--replay={timely}")]);
        world.ask(name, "@say DONE: the old task", Exit::Success);
        for (script, summary) in [("@say I cannot do that", Value::Null), ("@done by sentinel", json!("by sentinel"))] {
            world.run(&["stop", name]).exits(Exit::Success);
            assert_eq!(world.ask(name, script, Exit::Success)["summary"], summary, "{name}");
        }
        assert_eq!(world.ask(name, "@say DONE: by prefix", Exit::Success)["summary"], "by prefix");
    }
}

#[test]
fn a_replayed_ship_is_not_the_next_reviews() {
    let world = World::new();
    world
        .run(&["new", "check", "--review", "--", AGENT.to_str().unwrap(), "--load", "--replay=0"])
        .exits(Exit::Success);
    world.ask("check", "@say VERDICT: SHIP", Exit::Success);
    world.run(&["stop", "check"]).exits(Exit::Success);
    assert_eq!(world.ask("check", "@say I cannot tell", Exit::Failure)["error"]["code"], "review.no_verdict");
    world.run(&["stop", "check"]).exits(Exit::Success);
    assert_eq!(world.ask("check", "@later @say VERDICT: SHIP\n@say VERDICT: SHIP", Exit::Success)["verdict"], "SHIP");
}

#[test]
fn a_context_that_was_never_prompted_or_was_reset_is_not_resumed() {
    let world = World::new();
    world.session("api");
    world.run(&["stop", "api"]).exits(Exit::Success);
    assert_eq!(world.ask("api", "remember the cake", Exit::Success)["contextLost"], false);
    world.run(&["stop", "api"]).exits(Exit::Success);
    world.run(&["reset", "api"]).exits(Exit::Success);
    assert_eq!(world.ask("api", "@recall", Exit::Success)["reply"], "recall:");
    assert!(world.frames("api").iter().all(|frame| frame["method"] != "session/resume"));
}

fn world_with_options() -> World {
    World::configured("[harness.rich]\nargv = ['{agent}', '--options']")
}

#[test]
fn a_setting_that_is_refused_changes_nothing() {
    let world = world_with_options();
    assert!(
        text(&world.error(&["new", "api", "-m", "rich", "--model", "huge"], Exit::Usage)["message"])
            .contains("small, large")
    );
    assert_eq!(world.json(&["new", "api", "-m", "rich"], Exit::Success)["mode"], "default");
    for (setting, code, said) in [
        ("mode=wild", Exit::Usage, "default, acceptEdits"),
        ("speed=9", Exit::Usage, "mode, model, policy"),
        ("policy=any", Exit::Usage, "read-only"),
        ("model=broken", Exit::Failure, "is down"),
    ] {
        assert!(text(&world.error(&["set", "api", setting], code)["message"]).contains(said), "{setting}");
    }
    world.run(&["reset", "api"]).exits(Exit::Success);
    assert_eq!(world.ask("api", "@settings", Exit::Success)["reply"], "default small");
}

#[test]
fn settings_outlast_a_reset() {
    let world = world_with_options();
    world.run(&["new", "api", "-m", "rich"]).exits(Exit::Success);
    assert_eq!(world.json(&["set", "api", "model=large", "mode=plan"], Exit::Success)["model"], "large");
    world.run(&["reset", "api"]).exits(Exit::Success);
    assert_eq!(world.ask("api", "@settings", Exit::Success)["reply"], "plan large");
    assert_eq!(world.json(&["set", "api", "policy=all"], Exit::Success)["mode"], "acceptEdits");
}
