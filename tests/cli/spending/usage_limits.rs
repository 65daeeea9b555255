//! Usage limits: pauses, `retry`, and the reserve. No pause here ends by itself unless the test is about that.

use crate::support::*;

const RATE_LIMIT: &str = r#"{"code":-32603,"message":"slow down","data":{"errorKind":"rate_limit"}}"#;

/// A task that meets a limit until the gate `plan` is open.
pub fn limited_task(summary: &str) -> String {
    format!("@limited plan {RATE_LIMIT}\n@done {summary}")
}

fn in_hours(hours: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + hours * 3600).unwrap()
}

fn time_of(value: &Value) -> jiff::Timestamp {
    text(value).parse().unwrap()
}

fn window(status: &str, used: f64, resets: jiff::Timestamp) -> String {
    let reading = json!({ "status": status, "utilization": used, "resetsAt": resets.as_second() });
    format!("@update {}\n", json!({ "sessionUpdate": "usage_update", "_meta": { "_claude/rateLimit": reading } }))
}

#[track_caller]
pub fn await_pause(world: &World, name: &str) -> Value {
    eventually("the session waits", || {
        Some(world.listed(name)).filter(|session| !session["limitedUntil"].is_null() && session["state"] == "idle")
    })
}

#[test]
fn by_default_a_limit_fails_one_turn_and_holds_the_tasks_behind_it() {
    let world = World::new();
    world.session("api");
    let first = world.occupy("api", "start", &limited_task("one"));
    let second = world.post("api", &limited_task("two"));
    world.open("start");

    let failed = world.result_of(&first, Exit::Failure);
    assert_eq!(failed["error"]["usageLimit"]["until"], world.listed("api")["limitedUntil"]);
    assert!(time_of(&failed["error"]["usageLimit"]["until"]) > jiff::Timestamp::now());
    assert_eq!(world.result_of(&second, Exit::NeedsYou)["status"], "held");
    assert_eq!(world.prompts("api").len(), 1);

    world.open("plan");
    let again = world.json(&["retry", "api", "--message", &first], Exit::Success);
    assert_eq!(again["result"]["summary"], "one");
    assert!(world.listed("api")["limitedUntil"].is_null(), "a success ends the pause");
    assert_eq!(world.error(&["retry", "api", "--message", &first], Exit::Refused)["code"], "retry.not_failed");
    world.run(&["resume", "api"]).exits(Exit::Success);
    assert_eq!(world.result_of(&second, Exit::Success)["summary"], "two");
}

#[test]
fn under_wait_the_turn_goes_on_after_the_pause_and_a_killed_hub_changes_nothing() {
    let notify = notify_with(r#"echo $LANEMUX_EVENT >>"$TEST_AGENT_DIR/notified""#);
    let world = World::configured(&format!("on_limit = 'wait'\n{notify}"));
    world.session("api");
    world.session("ui");
    let send = world.start(&["send", "api", &limited_task("one")]);
    send.await_output("api waits until");
    let second = world.post("api", "@done two");
    let other = world.post("ui", "@done three");
    let harvest = world.start(&["harvest", "ui", "--wait"]);
    harvest.await_output("ui waits until");

    let paused = await_pause(&world, "api");
    assert_eq!(paused["waiting"], "`test` is at its usage limit");
    assert!(world.run(&["ls"]).stdout.contains("until "));
    let events = world.start(&["events", "--since", "0", "--json"]);
    events.await_output(&format!(r#""limitedUntil":{}"#, paused["limitedUntil"]));
    eventually("the person is told", || {
        std::fs::read_to_string(world.path("agent/notified")).ok().filter(|told| told == "limited\n")
    });
    kill(world.hub(), "KILL");
    assert_eq!(world.listed("ui")["limitedUntil"], paused["limitedUntil"]);
    assert!(world.prompts("ui").is_empty());

    world.open("plan");
    world.run(&["resume", "api"]).exits(Exit::Success);
    assert!(send.wait().exits(Exit::Success).stderr.contains("done: one"));
    harvest.wait().exits(Exit::Success);
    assert_eq!(world.result_of(&second, Exit::Success)["turn"], 2);
    assert_eq!(world.result_of(&other, Exit::Success)["summary"], "three");
    let prompts = world.prompts("api");
    assert!(prompts[1].starts_with("[lanemux] A usage limit cut") && prompts[1].contains("> @done one"));
    assert_eq!(prompts.len(), 3);
}

#[test]
fn a_pause_ends_by_itself_and_the_task_is_tried_until_the_limit_lifts() {
    let world = World::configured("limit_retry = '50ms'");
    world.run(&["new", "api", "--on-limit", "wait", &limited_task("one")]).exits(Exit::Success);
    eventually("it has been tried again", || (world.prompts("api").len() > 2).then_some(()));
    world.open("plan");
    assert_eq!(world.harvest("api", Exit::Success)["turn"], 1);
}

#[test]
fn a_turn_that_waits_out_a_pause_can_be_cancelled() {
    let world = World::new();
    world.run(&["new", "api", "--on-limit", "wait", &limited_task("one")]).exits(Exit::Success);
    await_pause(&world, "api");
    world.run(&["cancel", "api"]).exits(Exit::Success);
    assert_eq!(world.harvest("api", Exit::Failure)["status"], "cancelled");
}

#[test]
fn the_pause_lasts_until_the_reset_that_the_agent_gives_or_else_for_limit_retry() {
    let world = World::configured("limit_margin = '1m'\nlimit_retry = '1h'");
    let pause_after = |name: &str, script: &str| {
        let command = &["new", name, "--", AGENT.to_str().unwrap(), name];
        Running::spawn(world.command(command).env("TZ", "Asia/Tokyo"), b"").wait().exits(Exit::Success);
        time_of(&world.ask(name, script, Exit::Failure)["error"]["usageLimit"]["until"]).as_second()
    };
    let reset = in_hours(5);
    let limit = format!("@error {RATE_LIMIT}");
    assert_eq!(pause_after("spent", &(window("rejected", 1.0, reset) + &limit)), reset.as_second() + 60);

    let in_tokyo = reset.in_tz("Asia/Tokyo").unwrap().strftime("%-I:%M %p");
    let data = json!({ "codexErrorInfo": "usageLimitExceeded", "message": format!("try again at {in_tokyo}.") });
    let in_words = format!("@error {}", json!({ "code": -32603, "message": "Internal error", "data": data }));
    assert_eq!(pause_after("words", &in_words), reset.as_second() / 60 * 60 + 60);

    for (name, script) in [
        ("room", window("allowed", 0.5, reset) + &limit),
        ("past", window("rejected", 1.0, in_hours(-1)) + &limit),
        ("far", window("rejected", 1.0, in_hours(9 * 24)) + &limit),
        ("unreadable", r#"@error {"code":429,"message":"resets whenever"}"#.into()),
    ] {
        let earliest = in_hours(1).as_second();
        assert!((earliest..=in_hours(1).as_second() + 60).contains(&pause_after(name, &script)), "{name}");
    }
}

#[test]
fn a_limit_that_never_resets_fails_the_turn_even_under_wait() {
    let world = World::configured("on_limit = 'wait'");
    world.session("api");
    let billing = r#"@error {"code":-32603,"message":"no credit","data":{"errorKind":"billing_error"}}"#;
    let first = world.occupy("api", "start", billing);
    let second = world.post("api", "@done two");
    world.open("start");
    let error = &world.result_of(&first, Exit::Failure)["error"];
    assert!(text(&error["message"]).contains("does not reset by itself"));
    assert_eq!(error["usageLimit"], json!({ "until": null }));
    assert_eq!(world.result_of(&second, Exit::NeedsYou)["status"], "held");
}

#[test]
fn words_about_limits_pause_nothing() {
    let world = World::configured("on_limit = 'wait'");
    world.session("api");
    world.ask(
        "api",
        "@say 429 rate_limit: exceeded retry limit, last status: 429. It resets 8pm\n@done ok",
        Exit::Success,
    );
    let error = r#"@error {"code":-32603,"message":"the rate limit test failed"}"#;
    assert!(world.ask("api", error, Exit::Failure)["error"]["usageLimit"].is_null());
    assert!(world.listed("api")["limitedUntil"].is_null());
}

#[test]
fn a_user_describes_the_limit_of_a_new_agent_and_its_account() {
    let world = World::configured(
        "[harness.own]\nargv = ['{agent}']\naccount = 'test'\nlimit_margin = 0\nsigns = [\
         { means = 'usage-limit', text = '^out of juice' }, { means = 'reset-time', field = 'data.back' }]",
    );
    world.run(&["new", "api", "-m", "own"]).exits(Exit::Success);
    world.session("ui");
    let back = in_hours(3);
    let error = json!({ "code": 1, "message": "out of juice", "data": { "back": back } });
    world.ask("api", &format!("@error {error}"), Exit::Failure);
    assert_eq!(time_of(&world.listed("ui")["limitedUntil"]), back);
}

#[test]
fn the_reserve_holds_back_agents_and_not_the_person() {
    let world = World::configured("[harness.kept]\nargv = ['{agent}']\nreserve = 20");
    world.run(&["--from", "lead", "new", "api", "-m", "kept"]).exits(Exit::Success);
    world.ask("api", &(window("allowed_warning", 0.9, in_hours(1)) + "@done low"), Exit::Success);
    let task = world.json(&["--from", "lead", "send", "api", "--task", "--no-wait", "@done later"], Exit::Success);
    assert!(text(&await_pause(&world, "api")["waiting"]).contains("20% is in reserve"));
    assert_eq!(world.prompts("api").len(), 1);

    world.ask("api", &(window("allowed", 0.8, in_hours(1)) + "@done room"), Exit::Success);
    assert_eq!(world.result_of(text(&task["message"]), Exit::Success)["summary"], "later");
}

#[test]
fn mistakes_in_the_settings_for_limits_name_their_cause() {
    let world = World::new();
    for (config, cause) in [
        ("[harness.a]\nargv = ['x']\nfallback = 'b'\n[harness.b]\nargv = ['x']\nfallback = 'a'", "circle: a to b to a"),
        ("[harness.claude]\nfallback = 'claude'", "circle: claude to claude"),
        ("[harness.claude]\nfallback = 'codx'", "did you mean `codex`"),
        ("[harness.claude]\nreserve = 0.2", "write 20 for 20 percent"),
        ("on_limit = 'pause'", "wait"),
        ("park_after = 'off'", "or as never"),
    ] {
        world.configure(config);
        let error = world.error(&["new", "api"], Exit::Usage);
        assert!(text(&error["message"]).contains(cause), "{error}");
    }
}

#[test]
fn codex_out_of_credits_never_resets_but_an_offer_to_upgrade_beside_a_reset_does() {
    let world = World::new();
    for (name, words, resets) in [
        ("credits", "Your workspace is out of credits. Add credits to continue.", false),
        ("cap", "You hit your spend cap set in your workspace. Increase your spend cap to continue.", false),
        ("plan", "To use Codex with your ChatGPT plan, upgrade to Plus.", false),
        ("window", "You’ve hit your usage limit. Upgrade to Pro, or try again later.", true),
    ] {
        world.session(name);
        let data = json!({ "codexErrorInfo": "usageLimitExceeded", "message": words });
        let error = json!({ "code": -32603, "message": "Internal error", "data": data });
        let limit = world.ask(name, &format!("@error {error}"), Exit::Failure)["error"]["usageLimit"].take();
        assert!(limit.is_object() && limit["until"].is_string() == resets, "{words}: {limit}");
    }
}

#[test]
fn a_limit_of_one_model_pauses_only_the_sessions_that_use_it() {
    let world = World::configured("on_limit = 'wait'\n[harness.rich]\nargv = ['{agent}', '--options']");
    for (name, model) in [("api", "large"), ("ui", "large"), ("docs", "small")] {
        world.run(&["new", name, "-m", "rich", "--model", model]).exits(Exit::Success);
    }
    let reading =
        window("rejected", 1.0, in_hours(144)).replace(r#""status""#, r#""rateLimitType":"seven_day_opus","status""#);
    world.post("api", &format!("{reading}{}", limited_task("one")));
    assert_eq!(await_pause(&world, "api")["waiting"], "`rich:large` is at its usage limit");

    assert_eq!(world.ask("docs", "@done two", Exit::Success)["summary"], "two");
    world.post("ui", "@done three");
    await_pause(&world, "ui");
    world.run(&["set", "ui", "model=small"]).exits(Exit::Success);
    assert_eq!(world.harvest("ui", Exit::Success)["summary"], "three");
    assert!(time_of(&world.listed("api")["limitedUntil"]) > in_hours(143));
}
