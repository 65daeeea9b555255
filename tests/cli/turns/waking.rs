//! Work that an agent does after its turn has ended.

use crate::support::*;

const BUSY: &str = r#"@raw {"method":"_claude/sdkMessage","params":{"message":{"state":"running"}}}"#;
const WAKE_ENDED: &str = r#"@update {"sessionUpdate":"usage_update","cost":{"amount":0.5,"currency":"USD"},"_meta":{"_claude/origin":{"kind":"task-notification"}}}"#;

/// Starts a task that ends with no outcome. Once the gate `wake` opens, the agent goes on with `work`.
fn waiting_for(work: &str) -> (World, String) {
    let world = World::new();
    world.session("api");
    let task = world.post("api", &format!("@say It runs in the background.\n@respond\n@wait wake\n@new\n{work}"));
    assert_eq!(world.harvest("api", Exit::Unstated)["status"], "replied");
    (world, task)
}

#[test]
fn an_agent_that_wakes_is_running_and_its_sentinel_settles_its_own_task() {
    let (world, first) = waiting_for(&format!("{BUSY}\n@wait end\n@say DONE: the first\n@done built\n{WAKE_ENDED}"));
    world.open("wake");
    world.await_listed("api", "state", "running");
    let second = world.json(&["send", "api", "--no-wait", "@say I cannot do this one."], Exit::Success);
    assert_eq!(second["delivery"], "queued");
    world.run(&["hub", "restart"]).exits(Exit::Success);
    world.open("end");

    assert_eq!(world.result_of(text(&second["message"]), Exit::Unstated)["reply"], "I cannot do this one.");
    let settled = world.result_of(&first, Exit::Success);
    assert_eq!([&settled["summary"], &settled["reply"]], ["built", "It runs in the background.\nDONE: the first"]);
    assert_eq!(settled["usage"], json!({ "tokens": 42, "cost": 0.5, "currency": "USD" }));
}

#[test]
fn a_task_that_takes_two_wakes_is_charged_for_both() {
    let second_ended = WAKE_ENDED.replace("0.5", "0.75");
    let (world, task) =
        waiting_for(&format!("@say Half.\n{WAKE_ENDED}\n@wait again\n@new\n@done built\n{second_ended}"));
    world.open("wake");
    eventually("the first wake has ended", || (world.listed("api")["usage"]["cost"] == 0.5).then_some(()));
    world.open("again");
    assert_eq!(world.json(&["harvest", "api", "--stated"], Exit::Success)[0]["message"], task);
    assert_eq!(world.result_of(&task, Exit::Success)["usage"]["cost"], 0.75);
}

#[test]
fn a_task_that_is_signalled_in_a_wake_is_charged_for_that_wake() {
    let signal = "@sh lanemux signal done --nonce {nonce} --summary built";
    let (world, _) = waiting_for(&format!("{BUSY}\n@wait signal\n{signal}\n{WAKE_ENDED}"));
    world.open("wake");
    world.await_listed("api", "state", "running");
    world.open("signal");
    let settled = &world.json(&["harvest", "api", "--stated"], Exit::Success)[0];
    assert_eq!([&settled["summary"], &settled["usage"]["cost"]], [&json!("built"), &json!(0.5)]);
}

#[test]
fn a_prefix_or_a_sentinel_that_is_taken_back_settles_nothing() {
    for work in ["@say DONE: built", "@done built\n@say NOT DONE: the tests"] {
        let (world, task) = waiting_for(&format!("{work}\n{WAKE_ENDED}"));
        world.open("wake");
        eventually("the wake has ended", || (world.listed("api")["usage"]["cost"] == 0.5).then_some(()));
        assert_eq!(world.listed("api")["state"], "idle");
        world.result_of(&task, Exit::Unstated);
    }
}

#[test]
fn a_wake_whose_end_nothing_marks_ends_with_a_silence() {
    let (world, _) = waiting_for("@state failed the build broke");
    world.open("wake");
    assert_eq!(world.json(&["harvest", "api", "--stated"], Exit::Failure)[0]["error"]["message"], "the build broke");
    assert_eq!(world.listed("api")["state"], "idle");
}

#[test]
fn a_sentinel_that_trails_the_response_settles_its_task() {
    let world = World::new();
    world.session("api");
    world.post("api", "@say Nearly there.\n@respond\n@done late");
    assert_eq!(world.json(&["harvest", "api", "--stated"], Exit::Success)[0]["summary"], "late");
}

#[test]
fn words_of_a_wake_that_crosses_a_prompt_are_not_that_prompts() {
    let world = World::new();
    world.session("api");
    let first = world.post("api", "@say It runs in the background.");
    let old = r#"@say {"mc_signal":"done","nonce":"{previous}","summary":"built"}"#;
    let crossed = world.ask("api", &format!("{old}\n@say DONE: built\n{WAKE_ENDED}\n@say I cannot."), Exit::Success);
    assert_eq!([&crossed["status"], &crossed["reply"]], ["replied", "I cannot."]);
    assert_eq!(world.result_of(&first, Exit::Success)["summary"], "built");

    assert_eq!(world.ask("api", &format!("@say DONE: whose?\n{WAKE_ENDED}"), Exit::Success)["status"], "replied");
    let own = world.ask("api", &format!("@say DONE: old\n{WAKE_ENDED}\n@say DONE: new"), Exit::Success);
    assert_eq!(own["summary"], "new");
}

#[test]
fn a_signal_settles_a_replied_task_once_even_while_no_hub_runs() {
    let world = World::new();
    let nonce_of = |name| world.prompts(name)[0].split_once("turn nonce ").unwrap().1[..8].to_owned();
    for name in ["api", "ui", "docs"] {
        world.session(name);
        world.ask(name, "@say It runs in the background.", Exit::Success);
    }
    world.run(&["signal", "done", "--nonce", &nonce_of("api"), "--summary", "built"]).exits(Exit::Success);
    assert_eq!(world.json(&["harvest", "api"], Exit::Success)[0]["channel"], "signal");
    assert_eq!(
        world.error(&["signal", "failed", "--nonce", &nonce_of("api")], Exit::Failure)["code"],
        "signal.wrong_nonce"
    );

    world.run(&["reset", "docs"]).exits(Exit::Success);
    world.error(&["signal", "done", "--nonce", &nonce_of("docs")], Exit::Failure);

    world.run(&["hub", "stop"]).exits(Exit::Success);
    world.run(&["signal", "question", "--nonce", &nonce_of("ui")]).exits(Exit::Success);
    assert_eq!(world.json(&["harvest", "ui"], Exit::NeedsYou)[0]["status"], "question");
}

#[test]
fn a_cancel_ends_a_wake_and_its_words_settle_nothing() {
    let (world, task) = waiting_for(&format!("{BUSY}\n@done too soon\n@await-cancel\n{WAKE_ENDED}"));
    world.open("wake");
    world.await_listed("api", "state", "running");
    assert_eq!(world.error(&["rm", "api"], Exit::Refused)["code"], "rm.needs_force");
    world.run(&["cancel", "api"]).exits(Exit::Success);
    assert_eq!(world.listed("api")["state"], "idle");
    world.result_of(&task, Exit::Unstated);
}

#[test]
fn a_wake_that_ends_before_a_reviewer_has_spoken_puts_no_verdict_in_doubt() {
    let world = World::new();
    world.run(&["new", "check", "--review", &format!("{WAKE_ENDED}\n@say VERDICT: SHIP")]).exits(Exit::Success);
    assert_eq!(world.harvest("check", Exit::Success)["verdict"], "SHIP");
    assert_eq!(world.prompts("check").len(), 1);
}
