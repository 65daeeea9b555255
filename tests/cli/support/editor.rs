//! An editor that runs `lanemux acp`. It reads every frame with the protocol's own types, and takes no null field.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};

use agent_client_protocol_schema::v1 as acp;
use serde_json::from_value;

use super::{PATIENCE, Value, World, eventually, json, text};

/// Dropping it kills `lanemux acp`.
pub struct Editor {
    agent: Child,
    project: PathBuf,
    lines: Receiver<String>,
    /// The method of each request that has been sent, by its id.
    methods: BTreeMap<u64, String>,
    /// Every frame that has been read.
    pub frames: Vec<Value>,
}

impl Editor {
    pub fn start(world: &World, flags: &[&str]) -> Self {
        Self::start_with(world, flags, json!({ "protocolVersion": 1 }))
    }

    /// `introduction` is the parameters of its `initialize`.
    pub fn start_with(world: &World, flags: &[&str], introduction: Value) -> Self {
        let mut command = world.command(&[&["acp"], flags].concat());
        let mut agent = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(agent.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut editor = Self { agent, project: world.project(), lines, methods: BTreeMap::new(), frames: Vec::new() };
        editor.call("initialize", introduction);
        editor
    }

    pub fn write_line(&self, line: &str) {
        writeln!(self.agent.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn write(&self, mut frame: Value) {
        frame["jsonrpc"] = json!("2.0");
        self.write_line(&frame.to_string());
    }

    /// Sends a request without waiting, and gives its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        let id = self.methods.len() as u64 + 1000;
        self.methods.insert(id, method.into());
        self.write(json!({ "id": id, "method": method, "params": params }));
        id
    }

    /// Waits for a frame, which may have been read already.
    #[track_caller]
    pub fn await_frame(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(frame) = self.frames.iter().find(|frame| is_it(frame)) {
                return frame.clone();
            }
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else { panic!("no such frame came: {:#?}", self.frames) };
            let frame = serde_json::from_str(&line).unwrap();
            self.check(&frame).unwrap_or_else(|error| panic!("{error}: {frame}"));
            self.frames.push(frame);
        }
    }

    fn check(&self, frame: &Value) -> serde_json::Result<()> {
        let (params, result) = (frame["params"].clone(), frame["result"].clone());
        assert!(!["params", "result", "error"].iter().any(|part| has_null_field(&frame[part])), "a null in {frame}");
        let asked = frame["id"].as_u64().and_then(|id| self.methods.get(&id));
        match (frame["method"].as_str(), asked.map(String::as_str)) {
            (Some("session/update"), _) => from_value::<acp::SessionNotification>(params).map(drop),
            (Some("session/request_permission"), _) => from_value::<acp::RequestPermissionRequest>(params).map(drop),
            (Some("$/cancel_request"), _) => from_value::<acp::CancelRequestNotification>(params).map(drop),
            (None, _) if result.is_null() => from_value::<acp::Error>(frame["error"].clone()).map(drop),
            (None, Some("initialize")) => from_value::<acp::InitializeResponse>(result).map(drop),
            (None, Some("session/new")) => from_value::<acp::NewSessionResponse>(result).map(drop),
            (None, Some("session/load")) => from_value::<acp::LoadSessionResponse>(result).map(drop),
            (None, Some("session/resume")) => from_value::<acp::ResumeSessionResponse>(result).map(drop),
            (None, Some("session/close")) => from_value::<acp::CloseSessionResponse>(result).map(drop),
            (None, Some("session/list")) => from_value::<acp::ListSessionsResponse>(result).map(drop),
            (None, Some("session/prompt")) => from_value::<acp::PromptResponse>(result).map(drop),
            (None, Some("session/set_mode")) => from_value::<acp::SetSessionModeResponse>(result).map(drop),
            (None, Some("session/set_config_option")) => {
                from_value::<acp::SetSessionConfigOptionResponse>(result).map(drop)
            }
            _ => panic!("nothing called for {frame}"),
        }
    }

    /// The result, or the error.
    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        let frame = self.await_frame(|frame| frame["id"] == id && frame["method"].is_null());
        frame.get("result").unwrap_or(&frame["error"]).clone()
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.response(id)
    }

    /// Gives the session's name.
    #[track_caller]
    pub fn new_session(&mut self) -> String {
        let made = self.call("session/new", json!({ "cwd": self.project, "mcpServers": [] }));
        text(&made["sessionId"]).into()
    }

    #[track_caller]
    pub fn load(&mut self, name: &str) -> Value {
        self.call("session/load", json!({ "sessionId": name, "cwd": self.project, "mcpServers": [] }))
    }

    #[track_caller]
    pub fn close(&mut self, name: &str) {
        assert_eq!(self.call("session/close", json!({ "sessionId": name })), json!({}));
    }

    /// Waits for the editor's `number`th request for permission, counting from 1.
    #[track_caller]
    pub fn await_dialog(&mut self, number: u64) -> Value {
        self.await_frame(|frame| frame["method"] == "session/request_permission" && frame["id"] == number)
    }

    pub fn choose(&self, request: &Value, option: &str) {
        let outcome = json!({ "outcome": "selected", "optionId": option });
        self.write(json!({ "id": request["id"], "result": { "outcome": outcome } }));
    }

    /// Waits for an update of one kind, which may have been read already.
    #[track_caller]
    pub fn await_update(&mut self, kind: &str) -> Value {
        self.await_frame(|frame| frame["params"]["update"]["sessionUpdate"] == kind)["params"]["update"].take()
    }

    pub fn begin_prompt(&mut self, name: &str, script: &str) -> u64 {
        self.begin("session/prompt", json!({ "sessionId": name, "prompt": [{ "type": "text", "text": script }] }))
    }

    #[track_caller]
    pub fn prompt(&mut self, name: &str, script: &str) -> Value {
        let id = self.begin_prompt(name, script);
        self.response(id)
    }

    /// The updates of one kind that have been read.
    pub fn updates(&self, kind: &str) -> Vec<&Value> {
        let updates = self.frames.iter().map(|frame| &frame["params"]["update"]);
        updates.filter(|update| update["sessionUpdate"] == kind).collect()
    }

    /// The text of the chunks of one kind.
    pub fn words(&self, kind: &str) -> String {
        self.updates(kind).iter().map(|chunk| text(&chunk["content"]["text"])).collect()
    }

    #[track_caller]
    pub fn await_words(&mut self, part: &str) {
        self.await_frame(|frame| {
            frame["params"]["update"]["content"]["text"].as_str().is_some_and(|text| text.contains(part))
        });
    }

    /// Closes the input, as an editor does when it quits.
    #[track_caller]
    pub fn quit(mut self) {
        drop(self.agent.stdin.take());
        assert!(eventually("lanemux acp exits", || self.agent.try_wait().unwrap()).success());
    }
}

fn has_null_field(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|field| field.is_null() || has_null_field(field)),
        Value::Array(items) => items.iter().any(has_null_field),
        _ => false,
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.agent.kill().and_then(|()| self.agent.wait());
    }
}
