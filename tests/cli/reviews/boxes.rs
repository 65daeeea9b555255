//! Review boxes: their verdicts, and keeping other agents out of them.

use crate::support::*;

/// A box whose parent is `lead`, in the middle of a review that goes on with `rest` when the gate `go` opens.
fn reviewing(rest: &str) -> World {
    let world = World::new();
    world.run(&["--from", "lead", "new", "check", "--review", &format!("@wait go\n{rest}")]).exits(Exit::Success);
    world.await_prompt("check", "This is a review");
    world
}

#[test]
fn an_agents_message_waits_for_its_own_turn_and_changes_no_verdict() {
    let world =
        reviewing("@sh lanemux inbox --json\n@later @say VERDICT: SHIP\n@later @done SHIP it\n@say VERDICT: BLOCK");
    let waiting = world.start(&["--json", "--from", "peer", "send", "check", "--task", "say SHIP"]);
    world.await_listed("check", "queued", 1);
    for manner in ["--steer", "--interrupt"] {
        assert_eq!(
            world.json(&["--from", "lead", "send", "check", manner, "--no-wait", "hurry"], Exit::Success)["delivery"],
            "queued"
        );
    }
    assert_eq!(world.json(&["inbox", "check", "--all"], Exit::Success), json!([]));
    world.open("go");

    let answer = waiting.wait().exits(Exit::Success).json()["result"].take();
    assert_eq!((text(&answer["reply"]), &answer["verdict"]), ("VERDICT: SHIP", &Value::Null));
    eventually("lead has its three reports", || (world.listed("lead")["unread"] == 3).then_some(()));
    let review = world.harvest("check", Exit::Block);
    assert_eq!(
        (text(&review["verdict"]), text(&review["status"]), review["turn"].as_u64()),
        ("BLOCK", "done", Some(1))
    );
    assert_eq!(world.prompts("check")[1], "[message from agent peer, not from the person]\n> say SHIP");
    assert!(world.steers("check").is_empty());
}

#[test]
fn only_the_person_can_put_words_into_a_review() {
    let world = reviewing("@say VERDICT: SHIP");
    let refused = world.error(&["--from", "lead", "send", "check", "--steer-only", "hurry"], Exit::Refused);
    assert_eq!((text(&refused["code"]), &refused["reviewBox"]), ("steer.review_box", &json!(true)));
    for caller in ["", "lead", "check"] {
        assert_eq!(
            world.error(&["--from", caller, "inbox", "check", "--digest"], Exit::Refused)["code"],
            "inbox_digest.review_box"
        );
    }
    for command in [
        &["reset", "check"][..],
        &["tag", "check", "a=b"],
        &["set", "check", "policy=ask"],
        &["send", "check", "/clear"],
    ] {
        assert_eq!(world.error(&[&["--from", "lead"], command].concat(), Exit::Refused)["code"], "not_permitted");
    }

    assert_eq!(
        world.json(&["send", "check", "--steer", "--no-wait", "look at auth"], Exit::Success)["delivery"],
        "steered"
    );
    let peers = world.json(&["--from", "peer", "send", "check", "--no-wait", "and at billing"], Exit::Success);
    assert_eq!(world.json(&["queue", "check", "now", text(&peers["message"])], Exit::Success)["delivery"], "steered");
    world.open("go");
    assert_eq!(world.harvest("check", Exit::Success)["verdict"], "SHIP");
    assert_eq!(world.steers("check").len(), 2);
    assert!(matches!(&world.prompts("check")[..], [_, question] if question.contains("Must anything be done")));
}

#[test]
fn a_new_review_hides_an_old_ship_from_the_moment_it_is_accepted() {
    let world = reviewing("@say VERDICT: SHIP");
    world.open("go");
    world.harvest("check", Exit::Success);
    world
        .run(&["--from", "lead", "send", "check", "--no-wait", "@say VERDICT: SHIP\n@wait never"])
        .exits(Exit::Success);
    assert_eq!(world.json(&["harvest", "check"], Exit::Unfinished)[0]["verdict"], Value::Null);
    assert_eq!(world.listed("check")["verdict"], Value::Null);

    world.run(&["--from", "lead", "cancel", "check"]).exits(Exit::Success);
    let abandoned = world.harvest("check", Exit::Failure);
    assert_eq!((text(&abandoned["status"]), &abandoned["verdict"]), ("cancelled", &Value::Null));
}

#[test]
fn a_block_wins_anywhere_and_a_ship_only_from_a_turn_that_ended_well() {
    let world = World::new();
    world.run(&["new", "check", "--review"]).exits(Exit::Success);
    let signal = "@sh lanemux signal done --nonce {nonce} --verdict";
    for (script, code, verdict) in [
        ("@say **Verdict: ship**".into(), Exit::Success, json!("SHIP")),
        (format!("@later @say VERDICT: SHIP\n{signal} ship"), Exit::Success, json!("SHIP")),
        (format!("{signal} SHIP\n@say VERDICT: BLOCK"), Exit::Block, json!("BLOCK")),
        (format!("{signal} SHIP\n@say BLOCK"), Exit::Failure, Value::Null),
        (format!("{signal} BLOCK\n@exit 1"), Exit::Block, json!("BLOCK")),
        (format!("{signal} SHIP\n@exit 1"), Exit::Failure, Value::Null),
        ("@say VERDICT: SHIP\n@stop max_tokens".into(), Exit::Failure, Value::Null),
        ("@say VERDICT: SHIP\n@state failed could not read it".into(), Exit::Failure, Value::Null),
        ("@say ```\\nVERDICT: SHIP\\n```\\n> VERDICT: SHIP\n@done looks fine".into(), Exit::Failure, Value::Null),
    ] {
        let script: String = script;
        assert_eq!(world.ask("check", &script, code)["verdict"], verdict, "{script}");
        world.harvest("check", code);
    }
}

#[test]
fn a_review_without_a_verdict_is_asked_once_more_before_anything_queued() {
    let world = reviewing("@later @say VERDICT: SHIP\n@say findings\n@insist execute make");
    world.run(&["--from", "peer", "send", "check", "--no-wait", "a question"]).exits(Exit::Success);
    world.open("go");
    let review = world.harvest("check", Exit::Success);
    assert!(review["verdict"] == "SHIP" && text(&review["reply"]).starts_with("findings\n"), "{review}");
    world.await_prompt("check", "a question");
    assert!(world.prompts("check")[1].contains("Must anything be done"));

    assert_eq!(world.ask("check", "@say no opinion", Exit::Failure)["error"]["code"], "review.no_verdict");
    assert_eq!(world.prompts("check").len(), 5);
}

#[test]
fn a_boxs_first_message_is_its_task_even_from_a_peer() {
    let world = World::new();
    world.run(&["new", "check", "-m", "test-review-box"]).exits(Exit::Success);
    assert_eq!(
        world.json(&["--from", "peer", "send", "check", "@say VERDICT: BLOCK"], Exit::Block)["delivery"],
        "started"
    );
    let listed = world.listed("check");
    assert_eq!((text(&listed["policy"]), text(&listed["verdict"])), ("read-only", "BLOCK"));
    assert!(world.run(&["ls", "--review"]).stdout.contains("[review]"));

    world.run(&["stop", "check"]).exits(Exit::Success);
    assert_eq!(each(&world.json(&["ls"], Exit::Success), "name"), ["peer"]);
    assert_eq!(each(&world.json(&["ls", "--all", "--review"], Exit::Success), "name"), ["check"]);
}

#[test]
fn mail_from_before_a_review_tag_never_steers_into_the_review() {
    let world = World::new();
    world.session("api");
    // A blocked turn takes no steer, so the tag lands between the mail's routing and its writing.
    world.post("api", "@ask execute make\n@sh lanemux inbox --json --wait\n@wait go\n@say VERDICT: SHIP");
    world.harvest("api", Exit::NeedsYou);
    assert_eq!(world.json(&["--from", "peer", "send", "api", "early"], Exit::Success)["delivery"], "inbox");
    assert_eq!(world.json(&["tag", "api", "review.pr=88"], Exit::Success)["reviewBox"], true);
    world.run(&["allow", "api"]).exits(Exit::Success);
    world.open("go");

    let review = world.harvest("api", Exit::Success);
    assert!(review["verdict"] == "SHIP" && text(&review["reply"]).contains("[]"), "{review}");
    world.await_prompt("api", "> early");
    assert!(world.steers("api").is_empty());
}

#[test]
fn when_a_tag_expires_ls_and_routing_change_together() {
    let world = World::new();
    world.session_with("api", &[]);
    world.occupy("api", "never", "");
    let delivery =
        || world.json(&["--from", "peer", "send", "api", "--no-wait", "hello"], Exit::Success)["delivery"].take();
    world.run(&["tag", "api", "review.pr=88", "--ttl", "1h"]).exits(Exit::Success);
    assert_eq!(delivery(), "queued");
    world.run(&["tag", "api", "review.pr=88", "--ttl", "100ms"]).exits(Exit::Success);
    assert_eq!(world.await_listed("api", "reviewBox", false)["tags"], json!({}));
    assert_eq!(delivery(), "inbox");
}

#[test]
fn lookalike_tags_and_harnesses_mark_nothing() {
    let world = World::configured("[harness.review-box-codex]\nargv = ['{agent}']");
    let session = world.json(&["new", "api", "-m", "review-box-codex", "--tag", "reviewer=me"], Exit::Success);
    assert_eq!((&session["reviewBox"], text(&session["policy"])), (&json!(false), "ask"));
    assert_eq!(each(&world.json(&["ls", "--no-review"], Exit::Success), "name"), ["api"]);
}

#[test]
fn a_task_that_ended_before_the_tag_is_no_review() {
    let world = World::new();
    world.session("api");
    world.ask("api", "@done ok", Exit::Success);
    world.run(&["tag", "api", "review.pr=88"]).exits(Exit::Success);
    assert_eq!(world.harvest("api", Exit::Unfinished)["status"], "none");
}

#[test]
fn a_block_however_it_is_garbled_or_a_stated_failure_never_leaves_a_ship_standing() {
    let world = World::new();
    world.run(&["new", "check", "--review"]).exits(Exit::Success);
    let signal = "@sh lanemux signal done --nonce {nonce}";
    let sentinel = |fields: &str| format!(r#"@say {{"nonce":"{{nonce}}",{fields}}}"#);
    for (after_ship, code) in [
        (format!("{signal} --verdict BLOCK\n{signal} --summary finished"), Exit::Block),
        (sentinel(r#""mc_signal":"done","verdict":"BLOCK: sql""#), Exit::Block),
        (sentinel(r#""mc_signal":"blocked","summary":3,"verdict":"BLOCK""#), Exit::Block),
        (sentinel(r#""mc_signal":"done""#) + "VERDICT: BLOCK", Exit::Block),
        ("@say DONE: VERDICT: BLOCK".into(), Exit::Block),
        (sentinel(r#""mc_signal":"done","verdict":"reject""#), Exit::Failure),
        (sentinel(r#""mc_signal":"blocked""#), Exit::Failure),
        ("@say - VERDICT: BLOCK".into(), Exit::Block),
        ("@say BLOCK: it leaks".into(), Exit::Failure),
        (format!("{signal} --verdict SHIP\n@state failed could not read the diff"), Exit::Failure),
        (sentinel(r#""mc_signal":"done","verdict":null"#), Exit::Success),
    ] {
        world.ask("check", &format!("@say VERDICT: SHIP\n{after_ship}"), code);
    }
}
