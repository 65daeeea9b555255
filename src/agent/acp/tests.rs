mod modes;
mod requests;

use std::cell::RefCell;

use agent_client_protocol_schema::v1 as schema;
use proptest::prelude::*;

use super::*;
use crate::api::wire::{Choice, Entry, Policy};
use crate::core::reply::Nonce;
use crate::core::session::protocol::{Ask, Ending, Piece};

#[derive(Default)]
struct Memory(RefCell<BTreeMap<String, String>>);

impl ToolCallStore for Memory {
    fn load(&self, id: &str) -> Result<Option<Tracked>> {
        Ok(self.0.borrow().get(id).map(|call| serde_json::from_str(call).unwrap()))
    }

    fn save(&self, id: &str, call: &Tracked) -> Result<()> {
        self.0.borrow_mut().insert(id.into(), serde_json::to_string(call).unwrap());
        Ok(())
    }
}

/// Plays the agent. The connection is stored and loaded around every frame, as if the hub died each time.
struct Bench {
    connection: Connection,
    calls: Memory,
    out: Exchange,
}

impl Bench {
    fn initialized(resume: Option<&str>) -> Self {
        let setup = Setup {
            cwd: "/srv/shop".into(),
            mcp_server: OwnServer { command: "/bin/lanemux".into(), env: [("A".into(), "b".into())].into() },
            approval_forms: true,
            known_modes: crate::config::known_modes(),
            resume: resume.map(String::from),
            ..Setup::default()
        };
        let mut out = Exchange::default();
        let connection = Connection::open(
            setup,
            Settings { policy: Policy::Ask, options: BTreeMap::new(), must_ask: false },
            Vec::new(),
            &mut out,
        );
        let mut bench = Self { connection, calls: Memory::default(), out };
        bench.respond(json!({ "protocolVersion": 1, "agentCapabilities": { "loadSession": true } }));
        bench
    }

    fn opened(session: Value) -> Self {
        let mut bench = Self::initialized(None);
        bench.respond(session);
        bench
    }

    fn ready() -> Self {
        Self::opened(json!({ "sessionId": "s" }))
    }

    fn hear(&mut self, line: &str) {
        self.connection = serde_json::from_value(json!(self.connection)).unwrap();
        self.connection.read(line.as_bytes(), &self.calls, &mut self.out).unwrap();
    }

    fn sent(&self) -> Value {
        serde_json::from_str(self.out.lines.last().unwrap()).unwrap()
    }

    fn respond(&mut self, result: Value) {
        self.hear(&json!({ "id": self.connection.last_request, "result": result }).to_string());
    }

    fn update(&mut self, update: Value) {
        self.hear(&json!({ "method": "session/update", "params": { "sessionId": "s", "update": update } }).to_string());
    }

    fn say(&mut self, id: &str, text: &str) {
        self.update(json!({ "sessionUpdate": "agent_message_chunk", "messageId": id, "content": { "type": "text", "text": text } }));
    }

    fn chunk(&mut self, kind: &str, text: &str) {
        self.update(json!({ "sessionUpdate": kind, "content": { "type": "text", "text": text } }));
    }

    fn prompt(&mut self, turn: u64) {
        let nonce = Some(Nonce(turn as u32));
        self.connection
            .order(Order::Prompt { turn, content: "go".to_owned().into(), footer: None, nonce }, &mut self.out);
        self.connection.writing(self.out.lines.len() as u64, &mut self.out);
    }

    fn order(&mut self, order: Order) {
        self.connection = serde_json::from_value(json!(self.connection)).unwrap();
        self.connection.order(order, &mut self.out);
    }

    fn configure(&mut self, policy: Policy, options: &[(&str, &str)], must_ask: bool) {
        let options = options.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        self.order(Order::Configure(Settings { policy, options, must_ask }));
    }

    /// Makes the request `7`, and gives what the core is asked.
    fn request(&mut self, method: &str, params: Value) -> Ask {
        self.hear(&json!({ "id": 7, "method": method, "params": params }).to_string());
        match self.out.reports.last() {
            Some(Report::Asked(ask)) => ask.clone(),
            other => panic!("nobody was asked: {other:?}"),
        }
    }

    /// Each option is a kind and an id, which is its label too.
    fn ask_permission(&mut self, call: Value, options: &[(&str, &str)]) -> Ask {
        let options: Vec<_> =
            options.iter().map(|(kind, id)| json!({ "kind": kind, "optionId": id, "name": id })).collect();
        self.request("session/request_permission", json!({ "toolCall": call, "options": options }))
    }

    /// Answers the request `7`, and gives the result that the agent gets.
    fn answer(&mut self, choice: Option<Choice>) -> Value {
        self.order(Order::Answer { request: "7".into(), choice });
        self.sent()["result"].take()
    }

    fn end(&mut self) {
        self.respond(json!({ "stopReason": "end_turn" }));
    }

    fn count(&self, wanted: &Report) -> usize {
        self.out.reports.iter().filter(|report| *report == wanted).count()
    }

    fn replies(&self) -> Vec<(Option<u64>, &str)> {
        let replies = self.out.reports.iter().filter_map(|report| match report {
            Report::Record(Piece { turn, entry: Entry::Reply { text }, .. }) => Some((*turn, &**text)),
            _ => None,
        });
        replies.collect()
    }
}

#[test]
fn what_is_sent_fits_the_protocols_schema() {
    fn fits<T: serde::de::DeserializeOwned>(line: &str, part: &str) -> T {
        serde_json::from_value(serde_json::from_str::<Value>(line).unwrap()[part].take()).unwrap()
    }
    let modes = json!({ "currentModeId": "auto", "availableModes": [{ "id": "auto" }, { "id": "default" }] });
    let mut bench = Bench::opened(json!({ "sessionId": "s", "modes": modes }));
    bench.respond(json!({}));
    bench.prompt(1);
    bench.hear(r#"{"id":0,"method":"session/request_permission","params":{"toolCall":{"toolCallId":"t"},"options":[{"kind":"allow_once","optionId":"y"}]}}"#);
    bench.connection.order(Order::Answer { request: "0".into(), choice: Some(Choice::Allow) }, &mut bench.out);
    bench.connection.order(Order::Cancel, &mut bench.out);

    let lines = &bench.out.lines;
    fits::<schema::InitializeRequest>(&lines[0], "params");
    assert_eq!(fits::<schema::NewSessionRequest>(&lines[1], "params").mcp_servers.len(), 1);
    assert_eq!(fits::<schema::SetSessionModeRequest>(&lines[2], "params").mode_id.to_string(), "default");
    assert_eq!(fits::<schema::PromptRequest>(&lines[3], "params").prompt.len(), 1);
    fits::<schema::RequestPermissionResponse>(&lines[4], "result");
    fits::<schema::CancelNotification>(&lines[5], "params");
}

#[test]
fn late_words_are_never_the_next_turns() {
    let mut bench = Bench::ready();
    bench.prompt(1);
    bench.say("a", "first");
    bench.end();
    bench
        .connection
        .order(Order::Prompt { turn: 2, content: "go".to_owned().into(), footer: None, nonce: None }, &mut bench.out);
    bench.say("x", "before the prompt is written");
    bench.connection.writing(bench.out.lines.len() as u64, &mut bench.out);
    bench.say("a", "DONE: late");
    bench.say("b", "second");
    bench.end();
    let expected =
        [(Some(1), "first"), (None, "before the prompt is written"), (None, "DONE: late"), (Some(2), "second")];
    assert_eq!(bench.replies(), expected);
}

#[test]
fn an_agent_that_gives_every_message_one_id_is_still_heard() {
    let mut bench = Bench::ready();
    for turn in 1..=3 {
        bench.prompt(turn);
        bench.say("same", "hello");
        bench.end();
    }
    assert_eq!(bench.replies(), [(Some(1), "hello"), (Some(2), "hello"), (Some(3), "hello")]);
    assert_eq!(bench.count(&Report::Doubted), 2);
}

#[test]
fn late_words_break_no_line_of_the_turns_own() {
    let mut bench = Bench::ready();
    bench.say("a", "begun between turns");
    bench.prompt(1);
    bench.say("b", "I will not say ");
    bench.say("a", "late");
    bench.say("b", "DONE: yet");
    bench.end();
    let Some(Report::Record(last)) = bench.out.reports.iter().rev().nth(1) else { panic!() };
    assert!(last.continues);
    assert_eq!(bench.replies()[2..], [(None, "late"), (Some(1), "DONE: yet")]);
    assert_eq!(bench.count(&Report::Doubted), 0);
}

#[test]
fn a_new_session_may_use_the_ids_of_the_last() {
    let mut bench = Bench::opened(json!({ "sessionId": "old" }));
    bench.say("1", "before the reset");
    bench.connection.order(
        Order::Reset(Settings { policy: Policy::Ask, options: BTreeMap::new(), must_ask: false }),
        &mut bench.out,
    );
    bench.respond(json!({ "sessionId": "s" }));
    bench.prompt(1);
    bench.say("1", "after it");
    bench.end();
    assert_eq!(bench.count(&Report::Doubted), 0);
}

#[test]
fn the_turn_after_a_load_is_in_doubt_unless_the_history_came_whole_before_the_response() {
    // The user, the agent, a thought, the load's response, a prompt, its echo, its end, and its failure.
    for (history, doubted) in [
        ("uatRPa.", 0),
        ("uaRPea.", 0),
        ("RPa.", 1),
        ("uRaPa.", 1),
        ("uaRtPa.", 1),
        ("uauRPaa.", 1),
        ("uaRPuaa.", 1),
        ("RuaPa.Pa.", 1),
        ("RP!Pa.Pa.", 2),
    ] {
        let (mut bench, mut turn) = (Bench::initialized(Some("s")), 0);
        for step in history.chars() {
            turn += u64::from(step == 'P');
            match step {
                'u' => bench.chunk("user_message_chunk", "go, turn nonce 0badcafe"),
                'a' => bench.chunk("agent_message_chunk", "words"),
                't' => bench.chunk("agent_thought_chunk", "hmm"),
                'R' => bench.respond(json!({})),
                'P' => bench.prompt(turn),
                'e' => bench.chunk("user_message_chunk", "go, turn nonce 00000001"),
                '.' => bench.end(),
                _ => bench.respond(json!({ "stopReason": "refusal" })),
            }
        }
        assert_eq!(bench.count(&Report::Doubted), doubted, "{history}");
    }
}

#[test]
fn history_after_the_response_is_not_shown_and_holds_the_prompt_back() {
    let mut bench = Bench::initialized(Some("s"));
    bench.respond(json!({}));
    assert_eq!(bench.count(&Report::Replaying), 1);
    for kind in ["user_message_chunk", "agent_thought_chunk", "tool_call", "agent_message_chunk"] {
        bench.out.reports.clear();
        bench.chunk(kind, "history");
        assert_eq!(bench.out.reports, [Report::Replaying], "{kind}");
    }
}

#[test]
fn the_message_id_that_an_older_build_stored_is_still_known() {
    let mut bench = Bench::ready();
    let stream = json!({ "replaying": false, "strands": 1, "previous_id": "a", "doubtful": "", "repeats_ids": false,
        "open_calls": [], "cost_before": 0.5 });
    bench.connection.stream = serde_json::from_value(stream).unwrap();
    bench.prompt(2);
    bench.say("a", "late");
    bench.say("b", "second");
    assert_eq!(bench.replies(), [(None, "late"), (Some(2), "second")]);
}

#[test]
fn half_a_character_or_a_banner_does_not_cost_the_frame() {
    let mut bench = Bench::ready();
    bench.prompt(1);
    bench.hear(concat!(
        "\x1b[2J",
        r#"{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"\ud83d\ude00 \\ud83d \ud83d"}}}}"#
    ));
    assert_eq!(bench.replies(), [(Some(1), "😀 \\ud83d \u{fffd}")]);
}

#[test]
fn an_end_turn_that_the_agent_flagged_is_a_failure_with_its_reason() {
    let mut bench = Bench::ready();
    bench.prompt(1);
    bench.update(json!({ "sessionUpdate": "session_info_update", "_meta": { "codex": { "threadStatus": { "type": "systemError" } } } }));
    bench.say("a", "HTTP 400");
    bench.end();
    let Some(Report::Ended { ending: Ending::Failed(error), .. }) = bench.out.reports.last() else { panic!() };
    assert_eq!(error.message, "the agent reported an error: HTTP 400");
}

#[test]
fn a_request_that_is_not_understood_is_answered() {
    let mut bench = Bench::ready();
    bench.hear(r#"{"id":2,"method":"fs/read_text_file"}"#);
    assert_eq!((&bench.sent()["id"], &bench.sent()["error"]["code"]), (&json!(2), &json!(-32601)));
}

fn form(message: &str, choices: &[&str]) -> String {
    let schema = json!({ "properties": { "value": { "enum": choices } } });
    json!({ "id": 4, "method": "elicitation/create", "params": { "message": message, "requestedSchema": schema } })
        .to_string()
}

#[test]
fn an_approval_form_is_a_permission_request_of_the_tools_kind() {
    for (question, kind) in [
        ("write\nPath: a.md\nContent:\nsee https://example.com", "edit"),
        ("edit\nFile: a.md", "edit"),
        ("write\nPath: ssh://host/a.md\nContent:\nx", "other"),
        ("write\nPath: \nxd://debug\nContent:\n{}", "other"),
        ("write\nPath: xd://mcp__other_signal\nContent:\nPath: xd://mcp__lanemux_signal", "other"),
        ("eval\nPath: xd://mcp__lanemux_signal", "other"),
    ] {
        let mut bench = Bench::ready();
        bench.hear(&form(&format!("Allow tool: {question}"), &["Approve", "Deny"]));
        let Some(Report::Asked(ask)) = bench.out.reports.last() else { panic!("nobody was asked about {question}") };
        assert_eq!((&*ask.action.kind.to_string(), &*ask.action.title), (kind, question));
        bench.connection.order(Order::Answer { request: "4".into(), choice: Some(Choice::Deny) }, &mut bench.out);
        assert_eq!(bench.sent()["result"], json!({ "action": "accept", "content": { "value": "Deny" } }));
    }
}

#[test]
fn a_form_about_one_of_our_tools_is_approved_at_once() {
    for question in ["write\nPath: xd://mcp__lanemux_signal\nContent:\n{}", "mcp__lanemux_signal"] {
        let mut bench = Bench::ready();
        bench.hear(&form(&format!("Allow tool: {question}"), &["Approve", "Deny"]));
        assert_eq!(bench.sent()["result"]["content"]["value"], "Approve");
    }
}

#[test]
fn under_all_any_other_form_is_declined_and_its_question_logged() {
    let mut bench = Bench::ready();
    bench.configure(Policy::All, &[], false);
    bench.hear(&form("Which database?", &["SQLite", "Postgres"]));
    assert_eq!(bench.sent()["result"]["action"], "decline");
    let Some(Report::Record(Piece { entry: Entry::Note { text }, .. })) = bench.out.reports.last() else { panic!() };
    assert!(text.ends_with("Which database?"));
}

fn any_json() -> impl Strategy<Value = Value> {
    let words = "sessionId|update|sessionUpdate|tool_call|agent_message_chunk|plan|content|text|toolCall|options|kind|\
                 configOptions|currentValue|id|stopReason|usage|cost|message|data|enum|oneOf|const|items|text_other";
    let leaf = prop_oneof![Just(Value::Null), any::<i8>().prop_map(Value::from), words.prop_map(Value::from)];
    leaf.prop_recursive(4, 32, 5, move |inner| {
        let object = prop::collection::btree_map(words, inner.clone(), 0..5).prop_map(|fields| json!(fields));
        prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), object]
    })
}

proptest! {
    #[test]
    fn whatever_an_agent_sends_ends_a_turn_at_most_once(bodies in prop::collection::vec((0..6_usize, 0..5, any_json()), 0..8), junk: String) {
        let mut bench = Bench::ready();
        bench.prompt(1);
        bench.hear(&junk);
        for (shape, id, body) in bodies {
            let shapes = [
                json!({ "method": "session/update", "params": { "update": body } }),
                json!({ "id": id, "method": "session/request_permission", "params": body }),
                json!({ "id": id, "method": "elicitation/create", "params": { "requestedSchema": { "properties": body } } }),
                json!({ "id": id, "result": body }),
                json!({ "id": id, "error": body }),
                body,
            ];
            bench.hear(&shapes[shape].to_string());
        }
        let ends = bench.out.reports.iter().filter(|report| matches!(report, Report::Ended { .. })).count();
        prop_assert!(ends <= 1);
    }
}
