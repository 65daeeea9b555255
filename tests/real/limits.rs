//! A provider's usage limit pauses the work and loses none of it, and an idle agent is parked.

use serde_json::{Value, json};

use crate::support::agents::{claude, claude_tui, codex};
use crate::support::{Agent, Exit, World, text};

const SESSIONS: [&str; 2] = ["api", "ui"];
const TASKS_EACH: usize = 4;

fn is_paused(session: &Value) -> bool {
    !session["limitedUntil"].is_null() && !session["waiting"].is_null()
}

test_with!(claude, codex => eight_tasks_wait_out_a_limit_and_a_killed_hub);
pub fn eight_tasks_wait_out_a_limit_and_a_killed_hub(agent: Agent) {
    let world = World::new(&[agent]);
    world.configure("on_limit = 'wait'\nlimit_retry = '3s'");
    let model = world.model(agent);
    let mut messages = Vec::new();
    for name in SESSIONS {
        world.new_session(name, agent, "ask");
        for number in 1..=TASKS_EACH {
            let sent = world.json(&["send", name, "--no-wait", &format!("ticket {name}-{number}")]);
            messages.push((text(&sent["message"]).to_owned(), name, number));
        }
    }
    for request in [model.request(), model.request()] {
        request.limit(None);
    }
    for name in SESSIONS {
        world.await_listed(name, is_paused);
    }
    world.kill_hub();
    assert_eq!(world.json(&["ls", "--state", "idle"]).as_array().unwrap().len(), 2);

    // The limit still holds at the first reset, and has lifted at the second.
    let lone_try = || {
        let request = model.request_with("A usage limit cut your work short");
        assert_eq!(world.json(&["ls", "--state", "running"]).as_array().unwrap().len(), 1);
        request
    };
    lone_try().limit(None);
    let mut first = Some(lone_try());
    for _ in &messages {
        let request = first.take().unwrap_or_else(|| model.request());
        let mut tickets = messages.iter().map(|(_, name, number)| format!("ticket {name}-{number}"));
        let latest = tickets.rfind(|ticket| request.contains(ticket)).unwrap();
        request.finish("It is built.", &latest);
    }

    for (message, name, number) in &messages {
        let result = &world.json(&["harvest", "--message", message, "--wait"])[0];
        let expected = json!(["done", format!("ticket {name}-{number}"), number]);
        assert_eq!(json!([result["status"], result["summary"], result["turn"]]), expected);
    }
}

#[test]
fn the_pause_ends_at_the_reset_that_codex_gives_in_its_own_zone() {
    let world = World::new(&[codex()]);
    world.configure("limit_margin = 0\n[harness.codex]\nenv.TZ = 'Asia/Kolkata'");
    for (name, hours) in [("today", 2), ("later", 50)] {
        let reset = (jiff::Timestamp::now().as_second() / 60 + hours * 60) * 60;
        world.new_session(name, codex(), "ask");
        world.send(name, "add paging");
        world.model(codex()).request().limit(Some(reset));
        let result = world.harvest(name, Exit::Failure);
        let until: jiff::Timestamp = text(&result["error"]["usageLimit"]["until"]).parse().unwrap();
        assert_eq!(until.as_second(), reset, "{result}");
    }
}

#[test]
fn claude_in_a_terminal_tells_of_a_limit_through_its_hook() {
    let world = World::new(&[claude_tui()]);
    let model = world.model(claude_tui());
    let _terminal = world.new_terminal("api", claude_tui(), &["--on-limit", "wait"]);
    world.send("api", "add paging");
    model.request_with("add paging").limit(None);
    world.await_listed("api", is_paused);

    world.run(&["resume", "api"]).exits(Exit::Success);
    model.request_with("A usage limit cut your work short").finish("Paged.", "paging added");
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "paging added");
}

#[test]
fn codex_finishes_what_claude_began() {
    let world = World::new(&[claude(), codex()]);
    world.configure("[harness.claude]\nfallback = 'codex'");
    std::fs::write(world.project().join("README"), "shop\n").unwrap();
    world.commit_start();
    world.new_session("api", claude(), "edits");
    world.send("api", "add paging");
    world.model(claude()).request_with("add paging").write(&world.project().join("cursor.rs"), "half done\n");
    world.model(claude()).request().limit(None);

    let request = world.model(codex()).request_with("You are taking over from another agent (claude)");
    assert!(
        request.contains("add paging") && request.contains("It used a tool") && request.contains("cursor.rs | 1 +")
    );
    request.finish("The cursor is whole.", "paging added");
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "paging added");
    let session = &world.json(&["ls"])[0];
    assert_eq!([&session["harness"], &session["policy"]], ["codex", "edits"]);
}

test_with!(claude, codex => a_parked_agent_has_no_process_and_resumes_with_its_context);
pub fn a_parked_agent_has_no_process_and_resumes_with_its_context(agent: Agent) {
    let world = World::new(&[agent]);
    world.configure("park_after = '2s'");
    let model = world.model(agent);
    world
        .run(&["new", "api", "-m", agent.harness, "--policy", "all", "the code word is marmalade"])
        .exits(Exit::Success);
    model.request_with("marmalade").run("echo noted-$((6 * 7))");
    model.request_with("noted-42").finish("I shall think of oranges.", "remembered");
    world.await_listed("api", |session| session["parked"] == true);
    // Its keeper goes a moment after it.
    world.await_listed("api", |_| world.agent_processes().is_empty());

    world.send("api", "what was the word?");
    let request = model.request_with("what was the word?");
    assert!(request.contains("marmalade") && request.contains("I shall think of oranges."));
    request.finish("Marmalade.", "recalled");
    assert_eq!(world.harvest("api", Exit::Success)["contextLost"], false);
}

test_with!(claude, codex => a_token_budget_stops_a_turn_that_keeps_calling_tools);
pub fn a_token_budget_stops_a_turn_that_keeps_calling_tools(agent: Agent) {
    let world = World::new(&[agent]);
    world.run(&["new", "api", "-m", agent.harness, "--policy", "all", "--budget-tokens", "2500"]).exits(Exit::Success);
    let send = world.start(&["send", "api", "loop for ever"]);
    // A real context grows with each request, and Claude tells of its size only when that has changed.
    let requests = world.model(agent).answer_until_over(send, |request, number| request.grown_by(number).run("true"));
    assert!((3..=5).contains(&requests), "the model was asked {requests} times");
    assert_eq!(world.harvest("api", Exit::Failure)["error"]["code"], "budget.exceeded");
}

test_with!(claude, codex => a_task_waits_out_an_overloaded_provider);
pub fn a_task_waits_out_an_overloaded_provider(agent: Agent) {
    waits_out_an_outage(agent, Some(if agent.harness == "claude" { 529 } else { 503 }));
}

test_with!(claude, codex => a_task_waits_out_a_server_error);
pub fn a_task_waits_out_a_server_error(agent: Agent) {
    waits_out_an_outage(agent, Some(500));
}

test_with!(claude, codex => a_task_waits_out_a_lost_network);
pub fn a_task_waits_out_a_lost_network(agent: Agent) {
    waits_out_an_outage(agent, None);
}

fn waits_out_an_outage(agent: Agent, status: Option<u16>) {
    let world = World::new(&[agent]);
    // Claude would otherwise try for minutes by itself.
    world.configure("on_limit = 'wait'\nlimit_retry = '100ms'\n[harness.claude]\nenv.CLAUDE_CODE_MAX_RETRIES = '1'");
    world.new_session("api", agent, "ask");
    world.model(agent).answer_until_over(world.start(&["send", "api", "add paging"]), |request, _| {
        if request.contains("An outage of your provider cut your work short") {
            request.finish("It is built.", "paging")
        } else {
            request.fail(status)
        }
    });
    let result = &world.run(&["harvest", "api"]).json()[0];
    assert_eq!(json!([result["status"], result["turn"]]), json!(["done", 1]), "{result}");
}
