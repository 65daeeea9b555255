//! Tokens and cost, however an agent counts them.

use crate::support::*;

pub fn total(amount: f64) -> String {
    let cost = json!({ "amount": amount, "currency": "USD" });
    format!("@update {}\n", json!({ "sessionUpdate": "usage_update", "cost": cost }))
}

#[track_caller]
fn cost_of_turn(world: &World, running_total: f64) -> Value {
    world.ask("api", &(total(running_total) + "@done ok"), Exit::Success)["usage"]["cost"].take()
}

#[test]
fn equal_turns_cost_the_same_across_stop_and_reset() {
    let world = World::new();
    world.session("api");
    assert_eq!([cost_of_turn(&world, 0.25), cost_of_turn(&world, 0.5)], [0.25, 0.25]);
    world.run(&["stop", "api"]).exits(Exit::Success);
    assert_eq!(cost_of_turn(&world, 0.75), 0.25);
    for _ in 0..2 {
        world.run(&["reset", "api"]).exits(Exit::Success);
        assert_eq!(cost_of_turn(&world, 0.25), 0.25);
    }
    assert_eq!(world.listed("api")["usage"]["cost"], 1.25);
}

#[test]
fn a_turn_that_the_agent_dies_in_is_charged_and_its_lost_total_is_not_missed() {
    let world = World::configured("[harness.forgets]\nargv = ['{agent}', '--resume']\nsaves_cost_at_exit = true");
    world.run(&["new", "api", "-m", "forgets"]).exits(Exit::Success);
    cost_of_turn(&world, 0.25);
    world.run(&["stop", "api"]).exits(Exit::Success);
    assert_eq!(world.ask("api", &(total(0.5) + "@exit 1"), Exit::Failure)["usage"]["cost"], 0.25);
    assert_eq!(cost_of_turn(&world, 0.5), 0.25);
}

#[test]
fn tokens_are_the_whole_turns_or_null() {
    let world = World::configured("[harness.last]\nargv = ['{agent}']\ncounts_last_request_only = true");
    world.run(&["new", "api", "-m", "last"]).exits(Exit::Success);
    let call = r#"@update {"sessionUpdate":"tool_call","toolCallId":"t","status":"completed"}"#;
    assert_eq!(world.ask("api", "@done in one request", Exit::Success)["usage"]["tokens"], 42);
    assert_eq!(world.ask("api", &format!("{call}\n@done in two"), Exit::Success)["usage"], Value::Null);

    world.session("ui");
    let count = r#"@update {"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":""},"_meta":{"usage":{"totalTokens":100}}}"#;
    let script = format!("{count}\n@done ok\n{count}\n@result {}", json!({ "stopReason": "end_turn" }));
    assert_eq!(world.ask("ui", &script, Exit::Success)["usage"]["tokens"], 200);
}
