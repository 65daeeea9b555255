//! Budgets, and the report of what has been used. Each turn of the test agent uses 42 tokens.

use crate::spending::usage::total;
use crate::support::*;

#[test]
fn past_its_budget_a_turn_is_cancelled_and_the_queue_is_held_until_it_is_raised() {
    let world = World::new();
    world.run(&["new", "api", "--budget", "1"]).exits(Exit::Success);
    let first = world.occupy("api", "start", &(total(1.5) + "@wait never"));
    let second = world.post("api", "@done two");
    world.open("start");
    assert_eq!(world.result_of(&first, Exit::Failure)["error"]["code"], "budget.exceeded");
    assert_eq!(world.result_of(&second, Exit::NeedsYou)["error"]["code"], "budget.exceeded");
    assert_eq!(world.error(&["resume", "api"], Exit::Failure)["code"], "budget.exceeded");
    assert_eq!(world.prompts("api").len(), 1);

    world.run(&["set", "api", "--budget", "5"]).exits(Exit::Success);
    assert_eq!(world.result_of(&second, Exit::Success)["summary"], "two");
}

#[test]
fn a_token_budget_stops_a_turn_before_its_end() {
    let world = World::new();
    world.run(&["new", "api", "--budget-tokens", "1.5k"]).exits(Exit::Success);
    let request = r#"@update {"sessionUpdate":"usage_update","used":1000}
@update {"sessionUpdate":"tool_call","toolCallId":"a","status":"completed"}
"#;
    assert_eq!(
        world.ask("api", &(request.repeat(2) + "@wait never"), Exit::Failure)["error"]["code"],
        "budget.exceeded"
    );
}

#[test]
fn a_budget_covers_descendants_and_an_agent_cannot_raise_its_own() {
    let world = World::new();
    world.run(&["new", "lead", "--budget-tokens", "100"]).exits(Exit::Success);
    let raised =
        world.ask("lead", "@sh lanemux new child; lanemux set lead --budget-tokens none\n@done ok", Exit::Success);
    assert!(!text(&raised["reply"]).contains(&Exit::Success.in_reply()), "{raised}");
    world.ask("child", "@done one", Exit::Success);
    world.ask("child", "@done two", Exit::Success);
    world.run(&["rm", "child"]).exits(Exit::Success);
    assert_eq!(world.ask("lead", "@done three", Exit::NeedsYou)["error"]["code"], "budget.exceeded");
}

#[test]
fn a_currency_budget_for_an_agent_without_costs_is_a_warning_at_its_first_turn() {
    let world = World::new();
    world.run(&["new", "api", "--budget", "5"]).exits(Exit::Success);
    let warns = || world.run(&["send", "api", "@done ok"]).exits(Exit::Success).stderr.contains("reports no cost");
    assert_eq!([warns(), warns()], [true, false]);
}

#[test]
fn usage_adds_up_by_session_harness_and_day_and_remembers_removed_sessions() {
    let world = World::new();
    assert_eq!(world.json(&["usage"], Exit::Success), json!([]));
    world.run(&["new", "api", "--tag", "batch=7"]).exits(Exit::Success);
    world.session("ui");
    world.ask("api", &(total(0.25) + "@done ok"), Exit::Success);
    world.ask("api", &(total(0.75) + "@done ok"), Exit::Success);
    world.ask("ui", "@done ok", Exit::Success);
    world.run(&["rm", "api"]).exits(Exit::Success);

    let api = json!({ "session": "api", "tokens": 84, "cost": 0.75, "currency": "USD" });
    let ui = json!({ "session": "ui", "tokens": 42, "cost": null, "currency": null });
    for since in ["1h", "3d", "400d"] {
        assert_eq!(world.json(&["usage", "--since", since], Exit::Success), json!([api, ui]));
    }
    assert_eq!(world.json(&["usage", "--tag", "batch=7"], Exit::Success), json!([api]));
    assert_eq!(world.json(&["usage", "--since", "0"], Exit::Success), json!([]));
    let by_harness = world.json(&["usage", "--by", "harness"], Exit::Success);
    assert_eq!(by_harness, json!([{ "harness": "test", "tokens": 126, "cost": 0.75, "currency": "USD" }]));
    let by_day = world.json(&["usage", "--by", "day"], Exit::Success);
    assert_eq!(each(&by_day, "tokens").iter().filter_map(|tokens| tokens.as_u64()).sum::<u64>(), 126);
    let table = "SESSION  TOKENS  COST\napi      84      $0.75\nui       42      -\ntotal    126     $0.75\n";
    assert_eq!(world.run(&["usage"]).exits(Exit::Success).stdout, table);
}
