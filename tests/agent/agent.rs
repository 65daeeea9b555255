//! A scriptable ACP agent. Lines of a prompt that start with `@` are its script (see `script.rs`); any other prompt is
//! answered with `re: ` and its text.
//!
//! With `TEST_AGENT_DIR` set, it appends every frame that it receives to `SESSION.jsonl` there, and finds its gates
//! there. Flags choose what it offers and how it misbehaves:
//!
//! | Flag | Effect |
//! | --- | --- |
//! | `--steer[=OUTCOME]` | Offers steering, and answers a steer in a turn with OUTCOME (`injected`), or never (`silent`) |
//! | `--resume`, `--load`, `--forget` | Offers `session/resume`, `session/load`; rejects both |
//! | `--unavailable=N` | Fails its first N attempts to resume or load, with an error that may pass |
//! | `--replay=N` | Replays only N updates of its history before it answers a load, and the rest once prompted |
//! | `--options` | Offers modes and models |
//! | `--effort` | With `--options`, also offers the option `reasoning`, of the category `thought_level` |
//! | `--commands` | Lists its slash commands before it answers a request that opens a session |
//! | `--files`, `--http` | Takes images and embedded files; takes MCP servers over HTTP |
//! | `--fork`, `--list` | Offers `session/fork`; offers `session/list`, and takes up only the contexts that it lists |
//! | `--modes=A,B` | With `--options`, the modes to offer. It opens in `auto`, and refuses `broken` |
//! | `--gate=METHOD` | Answers METHOD only once the gate `start` is open |
//! | `--refuse=METHOD` | Answers METHOD with the error for a missing login |
//! | `--login=METHOD` | Offers a browser and METHOD to `authenticate`, and opens no session until it has had `saved` |
//! | `--sh=COMMAND` | Takes each turn's script from what COMMAND prints, which has the prompt in `$PROMPT` |
//! | `--one-session` | Rejects a second `session/new` |
//! | `--early` | Speaks before it answers `session/new` |
//! | `--stubborn` | Ignores SIGTERM and the end of its input |

mod requests;
mod script;

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};
use serde_json::{Value, json};

pub struct Agent {
    frames: Receiver<Value>,
    session: String,
    sessions: u32,
    mode: String,
    model: String,
    effort: String,
    mcp_server: Value,
    /// Scripts for the next prompts that have none.
    later: Vec<String>,
    /// Frames kept back until the next prompt has come.
    late: String,
    previous_nonce: String,
    ids: u64,
    failed_resumes: u32,
    may_show_forms: bool,
    is_logged_in: bool,
}

fn flag(name: &str) -> Option<String> {
    std::env::args().find_map(|argument| match argument.strip_prefix("--")?.split_once('=') {
        Some((key, value)) => (key == name).then(|| value.into()),
        None => (argument[2..] == *name).then(String::new),
    })
}

fn file(name: &str) -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("TEST_AGENT_DIR")?).join(name))
}

fn append(name: &str, line: &str) {
    if let Some(Ok(mut file)) = file(name).map(|path| File::options().create(true).append(true).open(path)) {
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }
}

/// The contexts that have had a prompt.
fn contexts() -> Vec<String> {
    let files = std::fs::read_dir(file("").unwrap()).unwrap();
    let names = files.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with("context-")).collect()
}

fn is_open(gate: &str) -> bool {
    file(&format!("{gate}.gate")).is_some_and(|gate| gate.exists())
}

fn write_raw(bytes: &[u8]) {
    if io::stdout().write_all(bytes).is_err() && flag("stubborn").is_none() {
        std::process::exit(0);
    }
}

fn frame(mut frame: Value) -> String {
    frame["jsonrpc"] = json!("2.0");
    format!("{frame}\n")
}

fn write(value: Value) {
    write_raw(frame(value).as_bytes());
}

fn main() {
    if flag("stubborn").is_some() {
        SigSet::from(Signal::SIGTERM).thread_block().unwrap();
    }
    let (sender, frames) = channel();
    std::thread::spawn(move || {
        let record = format!("{}.jsonl", std::env::var("LANEMUX_SESSION").unwrap_or_default());
        for line in io::stdin().lines().map_while(Result::ok) {
            append(&record, &line);
            sender.send(serde_json::from_str(&line).unwrap()).unwrap();
        }
        while flag("stubborn").is_some() {
            std::thread::park();
        }
        std::process::exit(0);
    });
    let (session, mode, model) = (String::new(), "auto".into(), "small".into());
    let mut agent = Agent {
        frames,
        session,
        sessions: 0,
        mode,
        model,
        effort: "low".into(),
        mcp_server: Value::Null,
        later: Vec::new(),
        late: String::new(),
        previous_nonce: String::new(),
        ids: 0,
        failed_resumes: 0,
        may_show_forms: false,
        is_logged_in: flag("login").is_none(),
    };
    while let Ok(request) = agent.frames.recv() {
        match request["method"].as_str() {
            Some("session/prompt") if flag("refuse").as_deref() != Some("session/prompt") => agent.turn(&request),
            _ => agent.answer(&request),
        }
    }
}

impl Agent {
    /// Answers any request but a prompt.
    fn answer(&mut self, request: &Value) {
        let (Some(method), Some(id)) = (request["method"].as_str(), request.get("id")) else { return };
        while flag("gate").as_deref() == Some(method) && !is_open("start") {
            std::thread::sleep(Duration::from_millis(2));
        }
        write(match self.respond(method, &request["params"]) {
            Ok(result) => json!({ "id": id, "result": result }),
            Err((code, message)) => json!({ "id": id, "error": { "code": code, "message": message } }),
        });
    }

    fn respond(&mut self, method: &str, params: &Value) -> Result<Value, (i32, &'static str)> {
        let has = |name| flag(name).is_some();
        self.may_show_forms |= params["clientCapabilities"]["elicitation"]["form"].is_object();
        match method {
            _ if flag("refuse").as_deref() == Some(method) => Err((-32000, "Authentication required")),
            "initialize" => Ok(json!({
                "protocolVersion": 1,
                "agentCapabilities": {
                    "loadSession": has("load"),
                    "promptCapabilities": { "image": has("files"), "embeddedContext": has("files") },
                    "mcpCapabilities": { "http": has("http") },
                    "sessionCapabilities": {
                        "resume": has("resume").then(|| json!({})),
                        "fork": has("fork").then(|| json!({})),
                        "list": has("list").then(|| json!({})),
                        "close": {},
                        "additionalDirectories": {},
                    },
                },
                "authMethods": flag("login").map(|id| json!([{ "id": "browser", "name": "Log in" }, { "id": id, "name": id }])),
                "_meta": { "steering": { "supported": has("steer") } },
            })),
            "authenticate" => {
                self.is_logged_in = params["methodId"] == "saved";
                Ok(json!({}))
            }
            "session/new" | "session/resume" | "session/load" if !self.is_logged_in => {
                Err((-32000, "Authentication required"))
            }
            "session/new" if self.sessions > 0 && has("one-session") => Err((-32603, "only one session")),
            "session/resume" | "session/load" if has("forget") => Err((-32002, "no such session")),
            "session/resume" | "session/load"
                if has("list") && !contexts().iter().any(|id| params["sessionId"] == *id) =>
            {
                Err((-32002, "no such session"))
            }
            "session/list" => {
                let about = |id| json!({ "sessionId": id, "cwd": params["cwd"], "title": "an old talk" });
                Ok(json!({ "sessions": Value::from_iter(contexts().iter().map(about)) }))
            }
            "session/fork" => {
                let copy = format!("context-{}-copy", std::process::id());
                std::fs::copy(file(params["sessionId"].as_str().unwrap()).unwrap(), file(&copy).unwrap()).unwrap();
                Ok(json!({ "sessionId": copy }))
            }
            "session/resume" | "session/load"
                if flag("unavailable").is_some_and(|times| self.failed_resumes < times.parse().unwrap()) =>
            {
                self.failed_resumes += 1;
                Err((-32603, "503 Service Unavailable"))
            }
            "session/new" | "session/resume" | "session/load" => {
                self.sessions += 1;
                let fresh = || format!("context-{}-{}", std::process::id(), self.sessions);
                self.session = params["sessionId"].as_str().map_or_else(fresh, String::from);
                (self.mcp_server, self.mode, self.model) =
                    (params["mcpServers"][0].clone(), "auto".into(), "small".into());
                if method == "session/load" {
                    self.replay();
                }
                if has("commands") {
                    let commands = json!([
                        { "name": "compact", "description": "Shorten the context", "input": { "hint": "what to keep" } },
                        { "name": "init", "description": "Describe the project", "input": null },
                    ]);
                    let update = json!({ "sessionUpdate": "available_commands_update", "availableCommands": commands });
                    write_raw(self.update(update).as_bytes());
                }
                if has("early") {
                    self.say("DONE: early words");
                }
                Ok(json!({ "sessionId": self.session, "configOptions": self.options() }))
            }
            "session/set_config_option" if params["value"] == "broken" => Err((-32603, "that model is down")),
            "session/set_config_option" => {
                let option = match params["configId"].as_str().unwrap() {
                    "mode" => &mut self.mode,
                    "reasoning" => &mut self.effort,
                    _ => &mut self.model,
                };
                *option = params["value"].as_str().unwrap().into();
                Ok(json!({ "configOptions": self.options() }))
            }
            "session/close" => Ok(json!({})),
            "_session/steering" => Ok(json!({ "outcome": "promptRequired" })),
            _ => Err((-32601, "Method not found")),
        }
    }

    fn replay(&mut self) {
        let exchange =
            [("user_message_chunk", "a task"), ("agent_message_chunk", "DONE: replayed history\nVERDICT: SHIP\n")];
        let history = exchange.repeat(2).into_iter().map(|(kind, text)| {
            self.update(json!({ "sessionUpdate": kind, "content": { "type": "text", "text": text } }))
        });
        let history: Vec<_> = history.collect();
        let (timely, late) = history.split_at(flag("replay").map_or(history.len(), |count| count.parse().unwrap()));
        write_raw(timely.concat().as_bytes());
        self.late = late.concat();
    }

    fn options(&self) -> Value {
        let option = |id, current: &str, values: &[&str]| {
            let values: Vec<_> = values.iter().map(|value| json!({ "value": value, "name": value })).collect();
            json!({ "id": id, "name": id, "category": id, "type": "select", "currentValue": current, "options": values })
        };
        let modes = flag("modes").unwrap_or("default,acceptEdits,plan,auto".into());
        let modes: Vec<_> = modes.split(',').collect();
        let mut options =
            vec![option("mode", &self.mode, &modes), option("model", &self.model, &["small", "large", "broken"])];
        if flag("effort").is_some() {
            let mut effort = option("reasoning", &self.effort, &["low", "high"]);
            effort["category"] = json!("thought_level");
            options.push(effort);
        }
        json!(flag("options").map(|_| options))
    }

    fn update(&self, update: Value) -> String {
        frame(json!({ "method": "session/update", "params": { "sessionId": self.session, "update": update } }))
    }

    fn chunk(&self, kind: &str, text: &str) -> String {
        let id = format!("{}-{}", self.session, self.ids);
        self.update(json!({ "sessionUpdate": kind, "messageId": id, "content": { "type": "text", "text": text } }))
    }

    fn say(&self, text: &str) {
        write_raw(self.chunk("agent_message_chunk", text).as_bytes());
    }
}
