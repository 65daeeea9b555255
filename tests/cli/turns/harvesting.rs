//! How a turn's end becomes a result, and how `harvest` waits for results.

use crate::support::*;

const SENTINEL: &str = r#"{"mc_signal":"done","nonce":"{nonce}","summary":"by sentinel"}"#;

#[test]
fn each_channel_completes_a_task_and_the_first_wins() {
    let world = World::new();
    world.session("api");
    let signal = "@sh lanemux signal review --nonce {nonce} --summary 'by signal'";
    for (script, channel, summary) in [
        (format!("@say {SENTINEL}"), "sentinel", "by sentinel"),
        ("@say **DONE:** by prefix".into(), "prefix", "by prefix"),
        ("@part words\n@new\n@part DONE: after a new message".into(), "prefix", "after a new message"),
        (format!("@say DONE: by prefix\n@say {SENTINEL}"), "sentinel", "by sentinel"),
        (format!("@say DONE: by prefix\n@say ```\n@say {SENTINEL}\n@say more"), "prefix", "by prefix\n```"),
        (format!("{signal}\n@say DONE: by prefix\n@say {SENTINEL}"), "signal", "by signal"),
    ] {
        let result = world.ask("api", &script, Exit::Success);
        assert_eq!((text(&result["channel"]), text(&result["summary"])), (channel, summary), "{script}");
    }
}

#[test]
fn what_is_fenced_stale_or_only_thought_completes_nothing() {
    let world = World::new();
    world.session("api");
    for script in [
        format!("@say ```\n@say {SENTINEL}\n@say ```"),
        format!("@say ```\n@say code\n@say {SENTINEL}"),
        format!("@say {}", SENTINEL.replace("{nonce}", "{previous}")),
        "@think DONE: maybe\n@say thinking".into(),
        "@sh lanemux signal done --nonce {previous}".into(),
    ] {
        let result = world.ask("api", &script, Exit::Success);
        assert_eq!((&result["status"], &result["channel"]), (&json!("replied"), &Value::Null), "{script}");
        world.harvest("api", Exit::Unstated);
    }
    world.ask("api", "@done ok", Exit::Success);
    let refused = world.ask("api", "@sh lanemux signal done --nonce {previous}", Exit::Success);
    assert!(text(&refused["reply"]).contains("no running turn has the nonce"));
}

#[test]
fn raw_text_goes_without_a_footer() {
    let world = World::new();
    world.session("api");
    world.run(&["send", "api", "--raw", "just this"]).exits(Exit::Success);
    assert_eq!(world.prompts("api"), ["just this"]);
}

#[test]
fn a_slash_command_goes_without_a_footer_but_a_path_gets_one() {
    let world = World::new();
    world.session("api");
    world.ask("api", "/compact now", Exit::Success);
    world.harvest("api", Exit::Success);
    world.ask("api", "/etc/hosts is wrong", Exit::Success);
    let prompts = world.prompts("api");
    assert_eq!(prompts[0], "/compact now");
    assert!(prompts[1].contains("turn nonce"));
}

#[test]
fn every_kind_of_failure_exits_1_with_its_reason() {
    let world = World::configured("[harness.picky]\nargv = ['{agent}']\nerror = '(?m)^API error'");
    world.run(&["new", "api", "-m", "picky"]).exits(Exit::Success);
    for (script, code, reason) in [
        (
            r#"@error {"code":-32603,"message":"Internal error","data":{"details":"HTTP 400"}}"#,
            "agent.error",
            "HTTP 400",
        ),
        (r#"@error {"code":-32000,"message":"Authentication required"}"#, "agent.auth_required", "not logged in"),
        (r#"@error {"code":-32603,"message":"no such file pages/login.tsx"}"#, "agent.error", "login.tsx"),
        ("@think hmm", "agent.empty_turn", "said and done nothing"),
        ("@done ok\n@stop max_tokens", "agent.cut_off", "max_tokens"),
        ("@say no\n@stop refusal", "agent.refused", "refusal"),
        ("@say API error 529\n@done ok", "agent.error", "API error 529"),
        ("@state failed tests are red", "agent.failed", "tests are red"),
        ("@done ok\n@stderr out of memory\n@exit 3", "agent.exited", "status 3: out of memory"),
    ] {
        let result = world.ask("api", script, Exit::Failure);
        assert_eq!((text(&result["status"]), text(&result["error"]["code"])), ("failed", code), "{script}");
        assert!(text(&result["error"]["message"]).contains(reason), "{result}");
    }
}

#[test]
fn a_signal_stands_when_the_agent_then_dies() {
    let world = World::new();
    world.session("api");
    let result = world.ask("api", "@sh lanemux signal done --nonce {nonce} --summary saved\n@exit 1", Exit::Success);
    assert_eq!((text(&result["channel"]), text(&result["summary"])), ("signal", "saved"));
}

#[test]
fn tasks_behind_a_death_are_held_until_resume_while_a_new_one_runs() {
    let world = World::new();
    world.session("api");
    let first = world.occupy("api", "die", "@exit 1");
    let second = world.start(&["--json", "send", "api", "@done second"]);
    world.await_listed("api", "queued", 1);
    world.open("die");
    assert_eq!(world.result_of(&first, Exit::Failure)["error"]["code"], "agent.exited");
    let held = second.wait().exits(Exit::NeedsYou).json();
    assert_eq!(held["result"]["status"], "held");

    world.ask("api", "@done third", Exit::Success);
    assert_eq!(each(&world.json(&["queue", "api"], Exit::Success), "id"), [&held["message"]]);
    world.run(&["resume", "api"]).exits(Exit::Success);
    assert_eq!(world.result_of(text(&held["message"]), Exit::Success)["summary"], "second");
    assert_eq!(world.prompts("api").len(), 3);
}

#[test]
fn a_silent_turn_shows_its_silence_and_ends_as_stalled() {
    let world = World::configured("[harness.brief]\nargv = ['{agent}']\nstall_timeout = '1s'");
    world.session("patient");
    world.occupy("patient", "never", "");
    world.run(&["new", "api", "-m", "brief"]).exits(Exit::Success);
    let result = world.ask("api", "@say one chunk\n@wait never", Exit::Failure);
    assert_eq!((text(&result["status"]), text(&result["error"]["code"])), ("stalled", "turn.stalled"));
    eventually("ls shows the silence", || world.run(&["ls"]).stdout.contains("silent for").then_some(()));
}

#[test]
fn the_stall_clock_stops_while_a_turn_is_blocked_or_waits_on_lanemux() {
    let world = World::configured("[harness.brief]\nargv = ['{agent}']\nstall_timeout = '3s'");
    for (name, script) in [
        ("blocked", "@ask execute make\n@done ok"),
        ("waiting", "@sh lanemux inbox --wait\n@done ok"),
        ("silent", "@wait never"),
    ] {
        world.run(&["new", name, "-m", "brief", script]).exits(Exit::Success);
    }
    assert_eq!(world.harvest("silent", Exit::Failure)["status"], "stalled");
    world.run(&["allow", "blocked"]).exits(Exit::Success);
    world.run(&["--from", "peer", "send", "waiting", "here you are"]).exits(Exit::Success);
    world.run(&["harvest", "blocked", "waiting", "--wait"]).exits(Exit::Success);
}

#[test]
fn noise_and_untimely_words_are_kept_but_credited_to_no_turn() {
    let world = World::new();
    world.session_with("api", &["--early"]);
    world.occupy("api", "go", "@raw Welcome!\n@raw \x1b[2J\n@raw 42\n@invalid\n@say first\n@after DONE: too late");
    world.post("api", "@say second");
    world.open("go");
    let result = world.harvest("api", Exit::Unstated);
    assert_eq!((text(&result["status"]), text(&result["reply"])), ("replied", "second"));

    let log = world.log("api");
    let untimely: Vec<_> = log
        .iter()
        .filter(|record| record["kind"] == "reply" && record["turn"].is_null())
        .map(|record| &record["text"])
        .collect();
    assert_eq!(untimely, ["DONE: early words", "DONE: too late"]);
    assert_eq!(log.iter().filter(|record| record["kind"] == "note").count(), 4);
}

/// A script line that says this in the message with this id.
fn say_in(id: &str, words: &str) -> String {
    let content = json!({ "type": "text", "text": format!("{words}\n") });
    format!("@update {}\n", json!({ "sessionUpdate": "agent_message_chunk", "messageId": id, "content": content }))
}

#[test]
fn words_that_cross_the_next_prompt_are_not_its_outcome() {
    let world = World::new();
    world.session("api");
    let call = r#"@update {"sessionUpdate":"tool_call","toolCallId":"t","status":"completed"}"#;
    world.ask("api", &format!("@say working\n{call}\n@late DONE: first task"), Exit::Success);
    let result = world.ask("api", "@say I could not do it\n@late DONE: second task", Exit::Success);
    assert_eq!((text(&result["status"]), text(&result["reply"])), ("replied", "I could not do it"));

    let alone = world.ask("api", "@think nothing to say", Exit::Success);
    assert_eq!((text(&alone["status"]), text(&alone["reply"])), ("replied", "DONE: second task"));
    assert!(world.run(&["log", "api"]).stdout.contains("may be an earlier turn's"));

    world.ask("api", &say_in("a", "working"), Exit::Success);
    world.ask("api", &say_in("b", "something else"), Exit::Success);
    let result = world.ask("api", &(say_in("c", "DONE: its own") + &say_in("a", "DONE: long ago")), Exit::Success);
    assert_eq!((text(&result["summary"]), text(&result["reply"])), ("its own", "DONE: its own"));
}

#[test]
fn an_agent_with_one_message_id_states_outcomes_with_the_nonce() {
    let world = World::new();
    world.session("api");
    world.ask("api", &say_in("same", "hello"), Exit::Success);
    for (script, status) in [
        (say_in("same", "DONE: whose?"), "replied"),
        (say_in("same", SENTINEL), "done"),
        (say_in("same", "DONE: whose?") + &say_in("fresh", "I could not do it"), "replied"),
    ] {
        assert_eq!(world.ask("api", &script, Exit::Success)["status"], status, "{script}");
    }
}

#[test]
fn words_that_may_be_late_can_block_but_ship_only_with_the_nonce() {
    let world = World::new();
    world.run(&["new", "check", "--review"]).exits(Exit::Success);
    world.ask("check", &say_in("same", "VERDICT: SHIP"), Exit::Success);
    let sentinel = SENTINEL.replace(r#""summary":"by sentinel""#, r#""verdict":"SHIP""#);
    for (words, code) in [
        ("VERDICT: SHIP".into(), Exit::Failure),
        (format!("VERDICT: SHIP\n{SENTINEL}"), Exit::Failure),
        (format!("VERDICT: SHIP\n{SENTINEL}\n```\n{sentinel}"), Exit::Failure),
        ("VERDICT: BLOCK".into(), Exit::Block),
        (sentinel, Exit::Success),
    ] {
        world.ask("check", &say_in("same", &words), code);
    }
}

#[test]
fn harvest_exits_by_the_gravest_result() {
    let world = World::new();
    assert_eq!(world.error(&["harvest"], Exit::NotFound)["code"], "harvest.nothing");
    world.session("none");
    assert_eq!(world.harvest("none", Exit::Unfinished)["status"], "none");
    for (name, script, alone, together) in [
        ("done", "@done ok", Exit::Success, Exit::Success),
        ("replied", "hi", Exit::Unstated, Exit::Unstated),
        ("asks", "@state question eh?", Exit::NeedsYou, Exit::NeedsYou),
        ("failed", "@exit 1", Exit::Failure, Exit::Failure),
    ] {
        world.run(&["new", name, script]).exits(Exit::Success);
        world.harvest(name, alone);
        assert!(!each(&world.json(&["harvest"], together), "session").contains(&&json!("none")));
    }
}

#[test]
fn a_waiting_harvest_keeps_to_the_task_that_it_began_with() {
    let world = World::new();
    world.session("api");
    world.occupy("api", "go", "@done first");
    assert_eq!(
        world.json(&["harvest", "api", "--wait", "--timeout", "50ms"], Exit::Unfinished)[0]["status"],
        "running"
    );
    world.run(&["new", "lead", "@sh until lanemux harvest api --wait; do :; done"]).exits(Exit::Success);
    // Whichever of two opposite waits comes second is a deadlock, so this shows when lead's is there.
    let reverse = ["--json", "--from", "api", "harvest", "lead", "--wait", "--timeout", "10ms"];
    eventually("lead waits", || (world.run(&reverse).code == Exit::Refused.code()).then_some(()));
    world.post("api", "@wait never");
    world.open("go");
    assert!(text(&world.harvest("lead", Exit::Unstated)["reply"]).contains("done: first"));
}

#[test]
fn a_loop_over_any_gives_each_result_once_and_then_ends() {
    let world = World::new();
    for name in ["a", "b"] {
        world.run(&["new", name, &format!("@wait {name}\n@done ok")]).exits(Exit::Success);
    }
    let mut since = "0".to_owned();
    for name in ["b", "a"] {
        let harvest = world.start(&["--json", "harvest", "--any", "--since", &since]);
        world.open(name);
        let results = harvest.wait().exits(Exit::Success).json();
        assert_eq!(each(&results, "session"), [name]);
        since = results[0]["seq"].to_string();
    }
    world.error(&["harvest", "--any", "--since", &since], Exit::NotFound);
}
