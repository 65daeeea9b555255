//! An agent asks a question, or asks for its plan to be approved.

use serde_json::{Value, json};

use crate::support::agents::{ToolCall, codex};
use crate::support::{Agent, Exit, World, text};

const QUESTION: &str = "Which database should hold the orders?";

fn question(agent: Agent) -> ToolCall {
    let options =
        json!([{ "label": "SQLite", "description": "A file" }, { "label": "Postgres", "description": "A server" }]);
    let mut question = json!({ "question": QUESTION, "header": "Database", "options": options });
    let (tool, key, value) = match agent.harness {
        "codex" => ("request_user_input", "id", json!("db")),
        "omp" => ("ask", "id", json!("db")),
        "kimi" => ("AskUserQuestion", "multi_select", json!(false)),
        "qwen" => ("ask_user_question", "multiSelect", json!(false)),
        _ => ("AskUserQuestion", "multiSelect", json!(false)),
    };
    question[key] = value;
    (tool.into(), json!({ "questions": [question] }))
}

/// Has the model ask, answers with `choice`, and checks that the model hears `answer`. Gives the request that waited.
fn ask_and_answer(world: &World, agent: Agent, choice: &str, answer: &str) -> Value {
    let model = world.model(agent);
    let task = format!("store the orders, choice {}", choice.len());
    world.send("api", &task);
    let request = model.request_with(&task);
    let mentions = request.count(answer);
    let call = question(agent);
    let mentions_in_call = call.1.to_string().matches(answer).count();
    request.call(|_| call);
    let asked = world.harvest("api", Exit::NeedsYou)["request"].take();

    world.run(&["answer", "api", choice]).exits(Exit::Success);
    let request = model.request();
    assert_eq!(request.count(answer), mentions + mentions_in_call + 1);
    request.finish("Then that.", "chosen");
    world.harvest("api", Exit::Success);
    asked
}

test_with!(claude, codex => the_model_receives_the_answer_to_its_question);
pub fn the_model_receives_the_answer_to_its_question(agent: Agent) {
    let world = World::new(&[agent]);
    world.new_session("api", agent, "edits");
    if agent.harness == "codex" {
        world.run(&["set", "api", "collaboration_mode=plan"]).exits(Exit::Success);
    }

    let asked = ask_and_answer(&world, agent, "2", "Postgres");
    assert_eq!([&asked["kind"], &asked["title"]], ["question", QUESTION]);
    assert_eq!([&asked["options"][0], &asked["options"][1]], ["SQLite", "Postgres"]);
    assert_eq!(asked["questions"].as_array().unwrap().len(), 1, "{asked}");
    // Kimi takes nothing but its labels.
    if agent.harness != "kimi" {
        ask_and_answer(&world, agent, "Use a ledger", "Use a ledger");
    }
}

pub fn a_question_is_not_answered_by_the_policy_all(agent: Agent) {
    let world = World::new(&[agent]);
    world.new_session("api", agent, "all");
    assert_eq!(ask_and_answer(&world, agent, "Postgres", "Postgres")["kind"], "question");
}

test_with!(claude => an_approved_plan_stays_approved_after_a_stop);
pub fn an_approved_plan_stays_approved_after_a_stop(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    world.run(&["new", "api", "-m", agent.harness, "--policy", "edits", "--mode", "plan"]).exits(Exit::Success);
    world.send("api", "plan the paging");
    let tool = if agent.harness == "qwen" { "exit_plan_mode" } else { "ExitPlanMode" };
    model.request_with("plan the paging").call(|_| (tool.into(), json!({ "plan": "1. Add a cursor" })));
    let asked = world.harvest("api", Exit::NeedsYou)["request"].take();
    assert!(text(&asked["text"]).contains("1. Add a cursor"), "{asked}");
    world.run(&["allow", "api", "--always"]).exits(Exit::Success);
    model.request().finish("Approved.", "planned");
    world.harvest("api", Exit::Success);
    assert_eq!(world.json(&["ls"])[0]["mode"], "default");

    world.run(&["stop", "api"]).exits(Exit::Success);
    world.run(&["resume", "api"]).exits(Exit::Success);
    assert_eq!(world.json(&["ls"])[0]["mode"], "default");
    let file = world.project().join("cursor.txt");
    world.send("api", "carry it out");
    model.request_with("carry it out").write(&file, "cursor\n");
    model.request().finish("Done.", "built");
    world.harvest("api", Exit::Success);
    assert!(file.exists());
}

#[test]
fn codex_leaves_plan_mode_for_good_once_its_plan_is_approved() {
    let world = World::new(&[codex()]);
    let model = world.model(codex());
    world.new_session("api", codex(), "edits");
    world.run(&["set", "api", "collaboration_mode=plan"]).exits(Exit::Success);
    world.send("api", "plan the paging");
    model.request_with("plan the paging").say("<proposed_plan>\n1. Add a cursor\n</proposed_plan>");
    let asked = world.harvest("api", Exit::NeedsYou)["request"].take();
    assert!(text(&asked["text"]).contains("1. Add a cursor"), "{asked}");
    world.run(&["allow", "api"]).exits(Exit::Success);
    model.request().finish("Built.", "built");
    world.harvest("api", Exit::Success);

    // Only in plan mode can it ask a question, and that would block the turn.
    world.run(&["stop", "api"]).exits(Exit::Success);
    world.send("api", "store the orders");
    model.request_with("store the orders").call(|_| question(codex()));
    model.request_with("unavailable in Default mode").finish("I chose.", "chosen");
    world.harvest("api", Exit::Success);
}
