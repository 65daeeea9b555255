//! The agent behind the `demo` harness: it speaks ACP, follows a few fixed rules, and says that it is scripted.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harvest::footer::MARK;
use crate::text::{clip, one_line};

/// How long it pretends to work when a prompt says "slowly".
const SLOW: Duration = Duration::from_secs(2);

struct DemoAgent {
    frames: Receiver<Value>,
    calls: u64,
}

/// The client has cancelled the turn, or gone.
struct Cancelled;

pub fn run() -> io::Result<()> {
    let (sender, frames) = channel();
    std::thread::Builder::new().spawn(move || {
        let mut frames = io::stdin().lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok());
        frames.try_for_each(|frame| sender.send(frame))
    })?;
    let mut agent = DemoAgent { frames, calls: 0 };
    while let Ok(frame) = agent.frames.recv() {
        let result = match frame["method"].as_str().filter(|_| frame.get("id").is_some()) {
            None => continue,
            Some("initialize") => json!({
                "protocolVersion": 1,
                "agentInfo": { "name": "lanemux-demo", "version": env!("CARGO_PKG_VERSION") },
                "agentCapabilities": { "sessionCapabilities": { "resume": {} } },
                "_meta": { "steering": { "supported": true } },
            }),
            Some("session/new") => json!({ "sessionId": "demo" }),
            Some("session/prompt") => {
                json!({ "stopReason": agent.turn(words(&frame)).map_or("cancelled", |()| "end_turn") })
            }
            Some("_session/steering") => json!({ "outcome": "promptRequired" }),
            Some(_) => json!({}),
        };
        write(json!({ "id": frame["id"], "result": result }));
    }
    Ok(())
}

fn words(frame: &Value) -> &str {
    frame["params"]["prompt"][0]["text"].as_str().unwrap_or_default()
}

fn write(mut frame: Value) {
    frame["jsonrpc"] = json!("2.0");
    // A client that has gone is noticed on stdin.
    let _ = writeln!(io::stdout(), "{frame}");
}

fn update(update: Value) {
    write(json!({ "method": "session/update", "params": { "sessionId": "demo", "update": update } }));
}

fn say(line: &str) {
    update(
        json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": format!("{line}\n") } }),
    );
}

impl DemoAgent {
    fn turn(&mut self, prompt: &str) -> Result<(), Cancelled> {
        let (text, footer) = prompt.rsplit_once(MARK).unwrap_or((prompt, ""));
        let task = text.lines().find(|line| !line.starts_with('[') && !line.trim().is_empty()).unwrap_or_default();
        let task = clip(&one_line(task), 60).into_owned();
        say("(scripted demo agent)");
        if task.contains("slowly") {
            self.listen(Some(Instant::now() + SLOW))?;
        }
        let nonce = footer.split_once("turn nonce ").and_then(|(_, rest)| rest.get(..8));
        let (status, summary) = match task.strip_prefix("run `").and_then(|rest| rest.split_once('`')) {
            _ if footer.contains("VERDICT") => {
                let unfinished = text.lines().any(|line| line.contains("TODO") && !line.starts_with('-'));
                say(if unfinished {
                    "I block whatever has a TODO in it.\nVERDICT: BLOCK"
                } else {
                    "I see no TODO.\nVERDICT: SHIP"
                });
                return Ok(());
            }
            _ if text.starts_with("[inbox]") || text.starts_with("[message") => ("done", "read the mail".into()),
            Some((command, _)) if self.pretend_to_run(command)? => ("done", format!("pretended to run {command}")),
            Some((command, _)) => ("failed", format!("was not allowed to run {command}")),
            None if task.ends_with('?') => ("question", task),
            None => ("done", format!("pretended to {task}")),
        };
        say(&nonce.map_or_else(
            || "Noted.".into(),
            |nonce| json!({ "mc_signal": status, "nonce": nonce, "summary": summary }).to_string(),
        ));
        Ok(())
    }

    /// Asks for permission, and says whether it was given. Nothing is run either way.
    fn pretend_to_run(&mut self, command: &str) -> Result<bool, Cancelled> {
        self.calls += 1;
        let id = format!("call-{}", self.calls);
        let call = json!({ "toolCallId": id, "title": command, "kind": "execute", "rawInput": { "command": command } });
        let options = ["allow_once", "reject_once"].map(|kind| json!({ "optionId": kind, "name": kind, "kind": kind }));
        let params = json!({ "sessionId": "demo", "toolCall": call, "options": options });
        write(json!({ "id": id, "method": "session/request_permission", "params": params }));
        let allowed = self.listen(None)?["result"]["outcome"]["optionId"] == "allow_once";
        let (status, output) = if allowed {
            ("completed", json!({ "output": "(not really run)\n", "exitCode": 0 }))
        } else {
            ("failed", Value::Null)
        };
        update(json!({ "sessionUpdate": "tool_call_update", "toolCallId": id, "status": status, "rawOutput": output }));
        Ok(allowed)
    }

    /// Takes steers until `until`, or without one until a response comes.
    fn listen(&self, until: Option<Instant>) -> Result<Value, Cancelled> {
        loop {
            let frame = match until {
                Some(until) => self.frames.recv_timeout(until.saturating_duration_since(Instant::now())).ok(),
                None => Some(self.frames.recv().map_err(|_| Cancelled)?),
            };
            let Some(frame) = frame else { return Ok(Value::Null) };
            match frame["method"].as_str() {
                Some("session/cancel") => return Err(Cancelled),
                Some("_session/steering") => {
                    write(json!({ "id": frame["id"], "result": { "outcome": "injected" } }));
                    say(&format!("Steered: {}", clip(&one_line(words(&frame)), 60)));
                }
                None if until.is_none() && frame["id"] == format!("call-{}", self.calls) => return Ok(frame),
                _ => {}
            }
        }
    }
}
