//! The test's side of `model.mjs`. An agent waits on a [`Request`] until the test answers it, so
//! holding a turn open takes no more than holding the value.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use regex::Regex;
use serde_json::{Value, json};

use super::PATIENCE;
use super::agents::{Agent, ToolCall, Tools};
use super::command::Running;
use super::install::Install;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/model.mjs");

/// What every answer of the model is said to have used.
pub const TOKENS_PER_REQUEST: u64 = 1010;

/// In the words of each API that the agents speak.
fn usage(total: u64) -> Value {
    let input = total - 10;
    json!({
        "input_tokens": input, "output_tokens": 10, "prompt_tokens": input, "completion_tokens": 10,
        "total_tokens": total,
        "promptTokenCount": input, "candidatesTokenCount": 10, "totalTokenCount": total,
    })
}

/// The model server of one agent.
pub struct Model {
    pub agent: Agent,
    pub url: String,
    server: Child,
    lines: Receiver<String>,
}

impl Model {
    pub fn start(install: &Install, agent: Agent) -> Self {
        let mut server = Command::new(install.node())
            .arg(SERVER)
            .arg(install.root())
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("cannot start the model server");
        let stdout = BufReader::new(server.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let url = lines.recv_timeout(PATIENCE).expect("the model server did not come up");
        Self { agent, url, server, lines }
    }

    /// Waits for the agent's next request.
    #[track_caller]
    pub fn request(&self) -> Request<'_> {
        let line = match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => line,
            Err(error) => panic!("no model request from {}: {error}", self.agent.harness),
        };
        self.parse(&line)
    }

    /// Sees a turn to its end after a refusal, which some agents tell the model of and others end the turn on.
    #[track_caller]
    pub fn give_up_until_over(&self, send: Running) {
        self.answer_until_over(send, |request, _| request.say("I was not allowed to."));
    }

    /// Answers each request, which comes with its number, until the command ends, and gives how many there were.
    #[track_caller]
    pub fn answer_until_over(&self, send: Running, answer: impl Fn(Request, u64)) -> u64 {
        let mut requests = 0;
        let deadline = Instant::now() + PATIENCE;
        while !send.ends_within(Duration::from_millis(20)) {
            assert!(Instant::now() < deadline, "{}'s turn did not end", self.agent.harness);
            if let Ok(line) = self.lines.try_recv() {
                answer(self.parse(&line), requests);
                requests += 1;
            }
        }
        requests
    }

    /// Waits for the agent's next request, which has to contain `text`.
    #[track_caller]
    pub fn request_with(&self, text: &str) -> Request<'_> {
        let request = self.request();
        assert!(request.contains(text), "the model was not sent {text:?}, only: {}", request.body);
        request
    }

    /// Like [`Self::request_with`], past any request that a cancelled turn still made.
    #[track_caller]
    pub fn request_eventually_with(&self, text: &str) -> Request<'_> {
        loop {
            let request = self.request();
            if request.contains(text) {
                return request;
            }
            request.say("Stopping.");
        }
    }

    fn parse(&self, line: &str) -> Request<'_> {
        let request: Value = serde_json::from_str(line).unwrap();
        Request {
            model: self,
            id: request["id"].clone(),
            body: request["body"].to_string(),
            tokens: TOKENS_PER_REQUEST,
        }
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

#[must_use = "the agent waits until this is answered"]
pub struct Request<'a> {
    model: &'a Model,
    id: Value,
    body: String,
    tokens: u64,
}

impl Request<'_> {
    /// Whether `text` is anywhere in the request, earlier turns and tool results included.
    pub fn contains(&self, text: &str) -> bool {
        let quoted = json!(text).to_string();
        self.body.contains(&quoted[1..quoted.len() - 1])
    }

    /// How often `text` is in the request.
    pub fn count(&self, text: &str) -> usize {
        self.body.matches(text).count()
    }

    /// All the text that has come since the model last spoke, such as a tool's output.
    pub fn news(&self) -> String {
        fn texts(value: &Value) -> Vec<&str> {
            match value {
                Value::String(text) => vec![text],
                Value::Array(items) => items.iter().flat_map(texts).collect(),
                Value::Object(fields) => fields.values().flat_map(texts).collect(),
                _ => Vec::new(),
            }
        }
        let body: Value = serde_json::from_str(&self.body).unwrap();
        let history = ["messages", "input", "contents"].iter().find_map(|list| body[list].as_array()).unwrap();
        let is_models = |entry: &Value| {
            entry["role"] == "assistant" || entry["role"] == "model" || entry["type"] == "function_call"
        };
        history.rsplit(is_models).next().unwrap().iter().flat_map(texts).collect::<Vec<_>>().join("\n")
    }

    /// The nonce in the latest footer.
    pub fn nonce(&self) -> String {
        let footer = Regex::new("turn nonce ([0-9a-f]{8})").unwrap();
        let latest = footer.captures_iter(&self.body).last();
        latest.expect("the model was sent no footer")[1].to_owned()
    }

    pub fn say(self, text: &str) {
        self.answer(json!({ "content": text }));
    }

    /// Says `text`, then states with a sentinel that the task is done.
    pub fn finish(self, text: &str, summary: &str) {
        let (nonce, summary) = (self.nonce(), json!(summary));
        let sentinel = format!(r#"{{"mc_signal":"done","nonce":"{nonce}","summary":{summary}}}"#);
        self.say(&format!("{text}\n{sentinel}"));
    }

    pub fn run(self, command: &str) {
        self.call(|tools| (tools.shell)(command));
    }

    /// An agent with a sandbox asks for permission only to leave it.
    pub fn run_unsandboxed(self, command: &str) {
        self.call(|tools| tools.unsandboxed_shell.unwrap_or(tools.shell)(command));
    }

    pub fn write(self, path: &Path, content: &str) {
        self.call(|tools| (tools.write)(path.to_str().unwrap(), content));
    }

    /// Calls one of lanemux's MCP tools.
    pub fn call_lanemux(self, tool: &str, arguments: Value) {
        self.call(|tools| (tools.lanemux)(tool, arguments));
    }

    /// Answers this request, and every later one, with HTTP 400.
    pub fn refuse(self, reason: &str) {
        let error = json!({ "message": reason, "type": "invalid_request_error" });
        self.answer(json!({ "status": 400, "error": error }));
    }

    /// Answers this request as a provider that is down does: with this status, or with none by hanging up.
    pub fn fail(self, status: Option<u16>) {
        let kind = if status == Some(529) { "overloaded_error" } else { "api_error" };
        let failure = json!({ "type": "error", "error": { "type": kind, "code": status, "message": "Try again" } });
        self.answer(json!({ "hangUp": status.is_none(), "status": status, "failure": failure }));
    }

    /// Answers this request with HTTP 429, as a provider does when the plan is spent. Only Codex reads `resets_at`.
    pub fn limit(self, resets_at: Option<i64>) {
        let kind =
            if self.model.agent.harness.starts_with("codex") { "usage_limit_reached" } else { "rate_limit_error" };
        let error = json!({ "type": kind, "message": "The usage limit has been reached", "resets_at": resets_at });
        self.answer(json!({ "status": 429, "failure": { "type": "error", "error": error } }));
    }

    pub fn call(self, choose: impl FnOnce(Tools) -> ToolCall) {
        let (name, arguments) = choose(self.model.agent.tools);
        let call = json!({ "name": name, "arguments": arguments.to_string() });
        self.answer(json!({ "toolCalls": [call] }));
    }

    /// Calls several of the agent's own tools in one reply, each by its name.
    pub fn call_all(self, calls: &[(&str, Value)]) {
        let calls = calls.iter().map(|(name, arguments)| json!({ "name": name, "arguments": arguments.to_string() }));
        self.answer(json!({ "toolCalls": calls.collect::<Vec<_>>() }));
    }

    /// The answer will say that it has used this many more tokens than usual.
    pub fn grown_by(self, tokens: u64) -> Self {
        Self { tokens: self.tokens + tokens, ..self }
    }

    fn answer(self, mut reply: Value) {
        if reply.get("error").is_none() {
            reply["usage"] = usage(self.tokens);
        }
        let mut stdin = self.model.server.stdin.as_ref().unwrap();
        let line = json!({ "id": self.id, "reply": reply });
        writeln!(stdin, "{line}").expect("the model server is gone");
    }
}
