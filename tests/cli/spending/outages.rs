//! A provider that is down for a while.

use crate::support::*;

fn overloaded() -> Value {
    json!({ "code": -32603, "message": "Internal error: API Error: 529 Overloaded" })
}

#[test]
fn an_outage_pauses_the_account_and_the_turn_goes_on_after_it() {
    let world = World::configured("on_limit = 'wait'\nlimit_retry = '1h'");
    ["api", "ui"].iter().for_each(|name| world.session(name));
    let first = world.post("api", &format!("@limited up {}\n@done paging", overloaded()));
    world.await_listed("api", "waiting", "the provider of `test` has an outage");
    let second = world.post("ui", "@done menu");
    world.await_listed("ui", "waiting", "the provider of `test` has an outage");
    assert!(world.prompts("ui").is_empty());
    world.open("up");
    world.run(&["resume", "api"]).exits(Exit::Success);
    assert_eq!(world.result_of(&first, Exit::Success)["turn"], 1);
    assert_eq!(world.result_of(&second, Exit::Success)["summary"], "menu");
}

#[test]
fn the_sixth_in_a_row_fails_the_turn_also_where_it_comes_as_a_reply() {
    let world = World::configured(
        "on_limit = 'wait'\nlimit_retry = '1ms'\n[harness.wordy]\nargv = ['{agent}']\nerror = '^API Error'",
    );
    world.session("api");
    world.run(&["new", "ui", "-m", "wordy"]).exits(Exit::Success);
    let messages = [("api", format!("@error {}", overloaded())), ("ui", "@say API Error: 503".into())];
    for (name, message) in messages.map(|(name, script)| (name, world.post(name, &script))) {
        let result = world.result_of(&message, Exit::Failure);
        assert!(text(&result["error"]["message"]).starts_with("the provider has failed 6 times in a row"), "{result}");
        assert_eq!(world.prompts(name).len(), 6);
    }
}

#[test]
fn a_session_that_does_not_wait_fails_at_once_and_pauses_nobody() {
    let world = World::new();
    world.session("api");
    assert!(world.ask("api", &format!("@error {}", overloaded()), Exit::Failure)["error"]["usageLimit"].is_null());
    assert!(world.listed("api")["limitedUntil"].is_null());
}
