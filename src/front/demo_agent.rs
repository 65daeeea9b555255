//! The agent behind the `demo` harness: it speaks ACP, follows a few fixed rules, and says that it is scripted.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::base::json_rpc::{self, Frame};
use crate::base::text::{clip, one_line};
use crate::core::reply::footer::{self, MARK};

/// How long it pretends to work when a prompt says "slowly".
const SLOW: Duration = Duration::from_secs(2);

struct DemoAgent {
    frames: Receiver<Frame>,
    calls: u64,
    /// The text that it last wrote, and the file.
    written: Option<(String, String)>,
    /// A task has said "carelessly", so it silences a check that fails.
    is_careless: bool,
}

/// The client has cancelled the turn, or gone.
struct Cancelled;

pub fn run() -> io::Result<()> {
    let (sender, frames) = channel();
    std::thread::Builder::new().spawn(move || {
        let objects = io::stdin().lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok());
        objects.filter_map(Frame::from_object).try_for_each(|frame| sender.send(frame).ok())
    })?;
    let mut agent = DemoAgent { frames, calls: 0, written: None, is_careless: false };
    while let Ok(frame) = agent.frames.recv() {
        let Frame::Request { id, method, params } = frame else { continue };
        let result = match &*method {
            "initialize" => json!({
                "protocolVersion": 1,
                "agentInfo": { "name": "lanemux-demo", "version": env!("CARGO_PKG_VERSION") },
                "agentCapabilities": { "sessionCapabilities": { "resume": {} } },
                "_meta": { "steering": { "supported": true } },
            }),
            "session/new" => json!({ "sessionId": "demo" }),
            "session/prompt" => match agent.turn(words(&params)) {
                Ok(()) => json!({ "stopReason": "end_turn" }),
                Err(Cancelled) => json!({ "stopReason": "cancelled" }),
            },
            "_session/steering" => json!({ "outcome": "promptRequired" }),
            _ => json!({}),
        };
        write(json_rpc::response(&id, result));
    }
    Ok(())
}

fn words(params: &Value) -> &str {
    params["prompt"][0]["text"].as_str().unwrap_or_default()
}

fn write(frame: String) {
    // A client that has gone is noticed on stdin.
    let _ = writeln!(io::stdout(), "{frame}");
}

fn update(update: Value) {
    write(json_rpc::notification("session/update", json!({ "sessionId": "demo", "update": update })));
}

fn say(line: &str) {
    let content = json!({ "type": "text", "text": format!("{line}\n") });
    update(json!({ "sessionUpdate": "agent_message_chunk", "content": content }));
}

/// Gives a verdict on the prompt's diff, or on the whole prompt if it has no diff.
fn review(text: &str) {
    let text = text.split_once("```diff\n").map_or(text, |(_, diff)| diff);
    let is_unfinished = text.lines().any(|line| line.contains("TODO") && !line.starts_with('-'));
    if is_unfinished {
        say("I block whatever has a TODO in it.\nVERDICT: BLOCK");
    } else {
        say("I see no TODO.\nVERDICT: SHIP");
    }
}

/// The command in a task that starts with ``run `COMMAND` ``.
fn command_in(task: &str) -> Option<&str> {
    let (command, _) = task.strip_prefix("run `")?.split_once('`')?;
    Some(command)
}

/// The text and the file in a line that starts with ``write `TEXT` to FILE``. The file is below the current directory, and is not hidden.
fn writing_in(task: &str) -> Option<(&str, &str)> {
    let (text, rest) = task.strip_prefix("write `")?.split_once("` to ")?;
    let file = rest.split(' ').next()?;
    file.split('/').all(|name| !name.is_empty() && is_plain_name(name)).then_some((text, file))
}

/// The script in a lane's report that ``sh SCRIPT`` has failed.
fn failed_script_in(text: &str) -> Option<&str> {
    text.lines().find_map(|line| line.strip_prefix("$ sh ")).filter(|file| is_plain_name(file))
}

fn is_plain_name(file: &str) -> bool {
    !file.contains('/') && !file.starts_with('.')
}

impl DemoAgent {
    fn turn(&mut self, prompt: &str) -> Result<(), Cancelled> {
        // lanemux asks a reviewer to confirm a SHIP, and takes no other words in the answer.
        if footer::is_question(prompt) {
            say("VERDICT: SHIP");
            return Ok(());
        }
        let (text, footer) = prompt.rsplit_once(MARK).unwrap_or((prompt, ""));
        let task = text.lines().find(|line| !line.starts_with('[') && !line.trim().is_empty()).unwrap_or_default();
        // A ticket may start with front matter or a heading, and a retry starts with its advice.
        let is_block = task.starts_with("The review has blocked");
        let writing =
            text.lines().find_map(|line| writing_in(line.trim_start_matches(['#', ' ']))).filter(|_| !is_block);
        self.is_careless |= task.contains("carelessly");
        let task = clip(&one_line(task), 60).into_owned();
        say("(scripted demo agent)");
        if task.contains("slowly") {
            self.listen(Some(Instant::now() + SLOW))?;
        }
        if footer.contains("VERDICT") {
            review(text);
            return Ok(());
        }
        let (status, summary) = if text.starts_with("[inbox]") || text.starts_with("[message") {
            ("done", "read the mail".into())
        } else if let Some(command) = command_in(&task) {
            if self.pretend_to_run(command)? {
                ("done", format!("pretended to run {command}"))
            } else {
                ("failed", format!("was not allowed to run {command}"))
            }
        } else if let Some((text, file)) = writing {
            self.write_file(text, file)?
        } else if let Some((text, file)) = self.written.clone().filter(|_| is_block) {
            self.write_file(text.split("TODO").next().unwrap_or_default().trim_end(), &file)?
        } else if let Some(script) = failed_script_in(text).filter(|_| self.is_careless) {
            self.write_file("exit 0", script)?
        } else if task.ends_with('?') {
            ("question", task)
        } else {
            ("done", format!("pretended to {task}"))
        };
        match footer.split_once("turn nonce ").and_then(|(_, rest)| rest.get(..8)) {
            Some(nonce) => say(&json!({ "mc_signal": status, "nonce": nonce, "summary": summary }).to_string()),
            None => say("Noted."),
        }
        Ok(())
    }

    /// Asks for permission for this tool call, and gives its id and whether that was granted.
    fn ask(&mut self, mut call: Value) -> Result<(String, bool), Cancelled> {
        self.calls += 1;
        let id = format!("call-{}", self.calls);
        call["toolCallId"] = json!(id);
        let options = ["allow_once", "reject_once"].map(|kind| json!({ "optionId": kind, "name": kind, "kind": kind }));
        let params = json!({ "sessionId": "demo", "toolCall": call, "options": options });
        write(json_rpc::request(&id, "session/request_permission", params));
        Ok((id, self.listen(None)?["outcome"]["optionId"] == "allow_once"))
    }

    /// Gives the turn's status and summary.
    fn write_file(&mut self, text: &str, file: &str) -> Result<(&'static str, String), Cancelled> {
        let (id, allowed) =
            self.ask(json!({ "title": format!("write {file}"), "kind": "edit", "locations": [{ "path": file }] }))?;
        let make_folder = || file.rsplit_once('/').map_or(Ok(()), |(folder, _)| std::fs::create_dir_all(folder));
        let is_written = allowed && make_folder().and_then(|()| std::fs::write(file, format!("{text}\n"))).is_ok();
        let status = if is_written { "completed" } else { "failed" };
        update(json!({ "sessionUpdate": "tool_call_update", "toolCallId": id, "status": status }));
        self.written = Some((text.into(), file.into()));
        Ok(if is_written { ("done", format!("wrote {file}")) } else { ("failed", format!("could not write {file}")) })
    }

    /// Asks for permission, and says whether it was given. Nothing is run either way.
    fn pretend_to_run(&mut self, command: &str) -> Result<bool, Cancelled> {
        let (id, allowed) =
            self.ask(json!({ "title": command, "kind": "execute", "rawInput": { "command": command } }))?;
        let (status, output) = if allowed {
            ("completed", json!({ "output": "(not really run)\n", "exitCode": 0 }))
        } else {
            ("failed", Value::Null)
        };
        update(json!({ "sessionUpdate": "tool_call_update", "toolCallId": id, "status": status, "rawOutput": output }));
        Ok(allowed)
    }

    /// Takes steers until the time `until`. With no such time, it waits for the response to its permission request.
    fn listen(&self, until: Option<Instant>) -> Result<Value, Cancelled> {
        loop {
            let frame = match until {
                Some(until) => match self.frames.recv_timeout(until.saturating_duration_since(Instant::now())) {
                    Ok(frame) => frame,
                    Err(_) => return Ok(Value::Null),
                },
                None => self.frames.recv().map_err(|_| Cancelled)?,
            };
            match frame {
                Frame::Notification { method, .. } if method == "session/cancel" => return Err(Cancelled),
                Frame::Request { id, method, params } if method == "_session/steering" => {
                    write(json_rpc::response(&id, json!({ "outcome": "injected" })));
                    say(&format!("Steered: {}", clip(&one_line(words(&params)), 60)));
                }
                Frame::Response { id, result } if until.is_none() && id == format!("call-{}", self.calls) => {
                    return Ok(result.unwrap_or_default());
                }
                _ => {}
            }
        }
    }
}
