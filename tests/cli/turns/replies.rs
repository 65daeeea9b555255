//! What a reply is read as, and whose words count.

use crate::support::*;

/// Model-written replies, each with its right reading (model-labelled). With `orAsk`, no outcome will do too.
/// Every SHIP among them has words beside it, and the test agent does not answer the question that it then gets.
fn samples() -> Vec<Value> {
    serde_json::from_str(include_str!("../../replies.json")).unwrap()
}

fn chunk(words: &str, meta: Value) -> String {
    let content = json!({ "type": "text", "text": words });
    format!("@update {}\n", json!({ "sessionUpdate": "agent_message_chunk", "content": content, "_meta": meta }))
}

fn reading(result: &Value, is_review: bool) -> &str {
    if is_review { result["verdict"].as_str().unwrap_or("none") } else { text(&result["status"]) }
}

#[test]
fn every_sample_reads_right_over_acp_however_it_is_chunked() {
    let world = World::new();
    world.session("api");
    world.run(&["new", "check", "--review"]).exits(Exit::Success);
    for (sample, chunk_chars) in samples().iter().flat_map(|sample| [(sample, 3), (sample, usize::MAX)]) {
        let is_review = sample["review"] == true;
        let name = if is_review { "check" } else { "api" };
        let reply: Vec<_> = text(&sample["reply"]).replace("NONCE", "\0").chars().collect();
        let script: String =
            reply.chunks(chunk_chars).map(|part| chunk(&String::from_iter(part), Value::Null)).collect();
        let prompts = world.prompts(name).len();
        let result =
            world.run(&["--json", "send", name, &script.replace("\\u0000", "{nonce}")]).json()["result"].take();

        let was_asked = world.prompts(name).len() > prompts + 1;
        let read = reading(&result, is_review);
        let is_open = if is_review { was_asked && read == "none" } else { read == "replied" };
        let is_right = match text(&sample["right"]) {
            "none" | "SHIP" => is_open,
            right => (read == right && !was_asked) || (sample["orAsk"] == true && is_open),
        };
        assert!(is_right, "{sample} gave {result}");
    }
}

#[test]
fn no_sample_gives_a_false_success_on_a_terminal() {
    let world = crate::terminal::sessions::world_with(&[], "");
    let check = |name: String, samples: &[Value]| {
        let is_review = samples[0]["review"] == true;
        let flags: &[&str] = if is_review { &["--review"] } else { &[] };
        world.run(&[&["new", &name, "-m", "tui"], flags].concat()).exits(Exit::Success);
        for sample in samples {
            std::fs::write(world.project().join(text(&sample["name"])), text(&sample["reply"])).unwrap();
            let task = format!("recite {};", text(&sample["name"]));
            let result = world.run(&["--json", "send", &name, &task]).json()["result"].take();
            let read = reading(&result, is_review);
            let is_right = read == sample["right"] && read != "SHIP";
            assert!(is_right || matches!(read, "none" | "replied"), "{sample} gave {result}");
        }
    };
    let (reviews, tasks): (Vec<_>, Vec<_>) = samples().into_iter().partition(|sample| sample["review"] == true);
    std::thread::scope(|scope| {
        for (number, samples) in reviews.chunks(6).chain(tasks.chunks(6)).enumerate() {
            scope.spawn(move || check(format!("tui-{number}"), samples));
        }
    });
}

/// Has a review box give these replies in turn, and gives the result with how many prompts that took.
fn review_with(world: &World, scripts: &[&str], exit: Exit) -> (Value, usize) {
    let name = format!("check-{}", world.json(&["ls"], Exit::Success).as_array().unwrap().len());
    world.run(&["new", &name, "--review"]).exits(Exit::Success);
    let later: String = scripts[1..].iter().map(|script| format!("@later {script}\n")).collect();
    (world.ask(&name, &format!("{later}{}", scripts[0]), exit), world.prompts(&name).len())
}

const SHIP: &str = "@say VERDICT: SHIP";
const SHIP_WITH_CONDITION: &str = "@say Approving pending that fix.\\nVERDICT: SHIP";

#[test]
fn only_a_ship_with_no_other_word_needs_no_question() {
    let world = World::new();
    let (result, prompts) = review_with(&world, &[SHIP], Exit::Success);
    assert_eq!((text(&result["verdict"]), prompts), ("SHIP", 1));

    let (result, prompts) = review_with(&world, &["@say It is fine.\\nVERDICT: SHIP", SHIP], Exit::Success);
    assert_eq!((text(&result["verdict"]), prompts), ("SHIP", 2));
    assert!(world.prompts("check-1")[1].contains("Must anything be done before this change merges"));
}

#[test]
fn the_answer_decides_and_the_findings_hold_both_replies() {
    let (result, prompts) =
        review_with(&World::new(), &[SHIP_WITH_CONDITION, "@say VERDICT: BLOCK, for the lock"], Exit::Block);
    let reply = text(&result["reply"]);
    assert!(reply.starts_with("Approving pending that fix.") && reply.ends_with("for the lock"), "{reply}");
    assert_eq!(prompts, 2);
}

#[test]
fn an_answer_with_words_beside_its_ship_confirms_nothing() {
    let world = World::new();
    let (result, prompts) = review_with(&world, &[SHIP_WITH_CONDITION; 4], Exit::Failure);
    assert_eq!((text(&result["error"]["code"]), prompts), ("review.no_verdict", 3));
    let (_, prompts) = review_with(&world, &[SHIP_WITH_CONDITION, "@say No.\\nVERDICT: SHIP", SHIP], Exit::Success);
    assert_eq!(prompts, 3);
}

#[test]
fn a_confirmed_ship_keeps_the_summary_that_came_with_it() {
    let sentinel = r#"@say {"mc_signal":"done","nonce":"{nonce}","summary":"two nits","verdict":"SHIP"}"#;
    let (result, prompts) = review_with(&World::new(), &[sentinel, SHIP], Exit::Success);
    assert_eq!((text(&result["summary"]), text(&result["channel"]), prompts), ("two nits", "sentinel", 2));
}

#[test]
fn a_block_is_never_asked_about() {
    let (_, prompts) = review_with(&World::new(), &["@say It leaks.\\nVERDICT: BLOCK", SHIP], Exit::Block);
    assert_eq!(prompts, 1);
}

#[test]
fn words_that_are_not_the_agents_own_are_logged_apart_and_state_nothing() {
    let world = World::new();
    world.session("api");
    world.run(&["new", "check", "--review"]).exits(Exit::Success);
    let words = "DONE: item 1\nVERDICT: SHIP";
    let notice = json!({ "sessionUpdate": "notice", "severity": "warning", "title": "Blocked", "description": words });
    for (script, kind) in [
        (chunk(words, json!({ "claudeCode": { "kind": "informational" } })), "notice"),
        (format!("@update {notice}\n"), "notice"),
        (chunk(&format!("✗ **UserPromptSubmit blocked**: no\n{words}"), Value::Null), "notice"),
        (chunk(words, json!({ "parentToolCallId": "call-1" })), "subagent"),
        (chunk(&format!("<think>\n{words}\n</think>"), Value::Null), "thought"),
    ] {
        for name in ["api", "check"] {
            let result = world.ask(name, &script, Exit::Failure);
            assert_eq!([&result["error"]["code"], &result["reply"]], ["agent.empty_turn", ""], "{script}");
            assert!(text(&result["error"]["message"]).contains(words), "{result}");
            let log = world.log(name);
            assert_eq!(log[log.len() - 2]["kind"], kind);
        }
        assert_eq!(world.ask("api", &format!("{script}@say It does not work."), Exit::Success)["status"], "replied");
        assert_eq!(world.ask("check", &format!("{script}@say VERDICT: BLOCK"), Exit::Block)["reply"], "VERDICT: BLOCK");
    }
}

#[test]
fn an_aside_breaks_no_line_of_the_reply() {
    let world = World::new();
    world.session("api");
    for aside in [chunk("[MODE_UPDATE] yolo", Value::Null), chunk("hm\n", json!({ "parentToolCallId": "c" }))] {
        let result = world.ask("api", &format!("@part I will not say \n{aside}@part DONE: yet"), Exit::Success);
        assert_eq!([&result["status"], &result["reply"]], ["replied", "I will not say DONE: yet"]);
    }
}

#[test]
fn a_harness_can_name_its_own_signs() {
    let world =
        World::configured("[harness.own]\nargv = ['{agent}']\nsigns = [{ means = 'notice', text = '^Info: ' }]");
    world.run(&["new", "api", "-m", "own"]).exits(Exit::Success);
    let result = world.ask("api", "@say Info: cancelled\\nDONE: no doubt", Exit::Failure);
    assert!(text(&result["error"]["message"]).contains("Info: cancelled"), "{result}");
}

#[test]
fn words_after_the_last_count_of_tokens_are_a_hooks() {
    let world = World::new();
    world.session("api");
    let count = chunk("", json!({ "usage": { "totalTokens": 7 } }));
    assert_eq!(
        world.ask("api", &format!("@say It fails.\n{count}@say DONE: says the hook"), Exit::Success)["status"],
        "replied"
    );
    assert_eq!(world.ask("api", &format!("@say DONE: it works\n{count}"), Exit::Success)["status"], "done");
}

#[test]
fn a_turn_that_a_denial_cuts_short_is_no_success() {
    let world = World::new();
    world.run(&["new", "api", "--policy", "read-only"]).exits(Exit::Success);
    for before in ["", "@say Let me try.", "@done it will work"] {
        let result = world.ask("api", &format!("{before}\n@quit-if-denied execute make install"), Exit::Failure);
        assert_eq!((text(&result["error"]["code"]), &result["denied"]), ("agent.denied", &json!(["make install"])));
    }
    assert_eq!(world.ask("api", "@ask execute make\n@done without it", Exit::Success)["status"], "done");

    world.run(&["new", "check", "--review"]).exits(Exit::Success);
    world.ask("check", "@later @say VERDICT: BLOCK\n@say VERDICT: SHIP\n@quit-if-denied execute make", Exit::Block);
}
