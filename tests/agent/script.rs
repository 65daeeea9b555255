//! One turn of the test agent. In an argument, `\n` is a newline, and `{nonce}` and `{previous}` are this turn's nonce
//! and the last one's. A line that asks something says `answer: ` and what it got: `yes`, `no`, `always` or `cancelled`.
//!
//! | Line | Effect |
//! | --- | --- |
//! | `@say TEXT`, `@part TEXT`, `@think TEXT` | A line of reply; a chunk with no newline; a thought |
//! | `@recite FILE` | The file as the reply, in chunks of 64 lines |
//! | `@new` | Starts a new message |
//! | `@done SUMMARY`, `@state STATUS SUMMARY` | A sentinel |
//! | `@wait GATE` | Waits for the file `GATE.gate`, taking steers and a cancel |
//! | `@hang` | Never goes on, even if cancelled |
//! | `@ask KIND TITLE`, `@insist KIND TITLE` | Asks permission and says the answer; gives up the turn if denied |
//! | `@quit-if-denied KIND TITLE` | Asks permission; if denied, ends the turn as if all were well |
//! | `@request JSON` | Asks permission for that tool call |
//! | `@run COMMAND`, `@insist-run COMMAND` | Asks to run it, and runs nothing; ends the turn as cancelled if denied |
//! | `@runs N COMMAND` | Asks to run it N times, and says `answer: M of N allowed` |
//! | `@edit PATH`, `@fetch URL`, `@tool SERVER/TOOL [JSON]` | Asks to edit a file; to fetch; to call an MCP tool |
//! | `@choose QUESTION \| A \| B` | Asks with a permission request, and says the label, or `Skip` if it is declined |
//! | `@form QUESTION \| A \| B && QUESTION…` | Asks with a form, and says its content (`{"q1":"A"}`), `decline`, `cancel` or `no forms`. A question without labels takes any text. The label `+` allows several, and `*` adds the text field `q1_other` |
//! | `@plan TEXT` | Asks for the plan's approval, and then goes into the mode `default` |
//! | `@mode MODE`, `@quiet-mode MODE` | Changes its mode and says so; does not say so |
//! | `@await-mode MODE` | Goes on once it has been put in that mode |
//! | `@sh COMMAND` | Runs it, and says its output and `[exit N]` |
//! | `@mcp TOOL JSON` | Calls lanemux's MCP server, and says what it gave |
//! | `@update JSON`, `@raw TEXT`, `@invalid`, `@stderr TEXT` | Writes just that; `@invalid` is not UTF-8 |
//! | `@flood N`, `@messages N`, `@padded BYTES` | N chunks; N messages; one whose line is that long |
//! | `@build N` | A shell call that prints 4,000 lines at once, and then N a second for ever |
//! | `@recall`, `@settings` | Says this context's earlier prompts; its mode and model |
//! | `@later SCRIPT` | The script for the next prompt that has none; `;;` separates lines |
//! | `@after TEXT`, `@late TEXT` | Says it right after the turn's response; once the next prompt has come |
//! | `@respond` | Ends the turn, and goes on with the rest of the script |
//! | `@limited GATE JSON` | Fails with that error unless the gate is open |
//! | `@await-cancel` | Goes on once it is cancelled |
//! | `@stop REASON`, `@result JSON`, `@error JSON`, `@exit N` | How the turn ends |

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{Agent, append, file, flag, frame, is_open, write, write_raw};

/// After a script that says nothing after this line, the agent confirms its verdict when asked, unless `@later` has given another answer.
const SHIP: &str = "@say VERDICT: SHIP";

/// The response to the prompt, when it is not a plain `end_turn`.
pub type Ended = Value;

pub fn stop(reason: &str) -> Ended {
    json!({ "result": { "stopReason": reason, "usage": { "totalTokens": 42 } } })
}

fn text_of(request: &Value) -> &str {
    request["params"]["prompt"][0]["text"].as_str().unwrap()
}

/// A prompt that asks it to go on after a limit, an outage or a reboot has it run the quoted script again. Any other stays as it is.
fn resumed_task(prompt: &str) -> String {
    match prompt.split_once(" cut your work short.") {
        Some((_, rest)) => rest.replace("\n> ", "\n"),
        None => prompt.into(),
    }
}

impl Agent {
    fn build(&self, lines_per_second: u32) {
        let send = |update: Value| {
            write(json!({ "method": "session/update", "params": { "sessionId": self.session, "update": update } }));
        };
        send(json!({ "sessionUpdate": "tool_call", "toolCallId": "build", "kind": "execute", "title": "make" }));
        let began = Instant::now();
        for number in 0_u32.. {
            let due = Duration::from_secs(number.saturating_sub(4000).into()) / lines_per_second;
            std::thread::sleep(due.saturating_sub(began.elapsed()));
            let meta = json!({ "terminal_output": { "data": format!("compiling {number:070}\n") } });
            send(json!({ "sessionUpdate": "tool_call_update", "toolCallId": "build", "_meta": meta }));
        }
    }

    fn earlier_prompts(&self) -> String {
        file(&self.session).and_then(|context| std::fs::read_to_string(context).ok()).unwrap_or_default()
    }

    fn was_told_to_ship(&self) -> bool {
        let earlier = self.earlier_prompts();
        let last_prompt = earlier.trim_end().lines().last().unwrap_or_default();
        let is_step = |word: &str| ["@say", "@state", "@sh"].contains(&word);
        last_prompt.rsplit_once(SHIP).is_some_and(|(_, rest)| !rest.split(' ').any(is_step))
    }

    pub fn turn(&mut self, request: &Value) {
        let prompt = resumed_task(text_of(request));
        let (text, footer) = prompt.split_once("[lanemux]").unwrap_or((&prompt, ""));
        let nonce = footer.split_once("turn nonce ").map_or("", |(_, rest)| &rest[..8]);
        let is_step = |line: &&str| line.starts_with('@') && !line.starts_with("@@ ");
        let printed = flag("sh").map(|command| {
            let ran = Command::new("/bin/sh").args(["-c", &command]).env("PROMPT", text).stdin(Stdio::null()).output();
            String::from_utf8(ran.unwrap().stdout).unwrap()
        });
        let mut script: Vec<_> = printed.as_deref().unwrap_or(text).lines().filter(is_step).map(String::from).collect();
        if script.is_empty() && !self.later.is_empty() {
            script = self.later.remove(0).split(";;").map(|line| line.trim().into()).collect();
        }
        if script.is_empty() && footer.contains("Must anything be done") && self.was_told_to_ship() {
            script.push(SHIP.into());
        }
        let plain = text.split_whitespace().collect::<Vec<_>>().join(" ");
        write_raw(std::mem::take(&mut self.late).as_bytes());
        self.ids += 1;
        if script.is_empty() {
            self.say(&format!("re: {plain}"));
        }
        let after_response =
            script.split_off(script.iter().position(|line| line == "@respond").unwrap_or(script.len()));
        let mut ended = self.perform(&script, nonce).err().unwrap_or_else(|| stop("end_turn"));
        append(&self.session, &plain);
        ended["id"] = request["id"].clone();
        let late = script.iter().filter_map(|line| line.strip_prefix("@after "));
        write_raw(late.fold(frame(ended), |all, text| all + &self.chunk("agent_message_chunk", text)).as_bytes());
        let _ = self.perform(&after_response, nonce);
        self.previous_nonce = nonce.into();
    }

    fn perform(&mut self, script: &[String], nonce: &str) -> Result<(), Ended> {
        for line in script {
            let (verb, written) = line.split_once(' ').unwrap_or((line, ""));
            let exact = written.replace("{nonce}", nonce).replace("{previous}", &self.previous_nonce);
            let text = exact.replace("\\n", "\n");
            let (first, rest) = exact.split_once(' ').unwrap_or((&exact, ""));
            let sentinel =
                |status, summary| format!("{}\n", json!({ "mc_signal": status, "nonce": nonce, "summary": summary }));
            match verb {
                "@say" => self.say(&format!("{text}\n")),
                "@part" => self.say(&text),
                "@think" => write_raw(self.chunk("agent_thought_chunk", &text).as_bytes()),
                "@recite" => {
                    let reply = std::fs::read_to_string(first).unwrap();
                    for lines in Vec::from_iter(reply.split_inclusive('\n')).chunks(64) {
                        self.say(&lines.concat());
                    }
                }
                "@new" => self.ids += 1,
                "@done" => self.say(&sentinel("done", &*text)),
                "@state" => self.say(&sentinel(first, rest)),
                "@wait" => self.listen(|_| is_open(first), nonce).map(drop)?,
                "@hang" => loop {
                    std::thread::park();
                },
                "@mode" => self.change_mode(first),
                "@quiet-mode" => self.mode = first.into(),
                "@await-mode" => {
                    while self.mode != first {
                        self.listen(|_| true, nonce)?;
                    }
                }
                "@sh" => {
                    let ran = Command::new("/bin/sh")
                        .args(["-c", &format!("exec 2>&1; {exact}")])
                        .stdin(Stdio::null())
                        .output()
                        .unwrap();
                    self.say(&format!(
                        "{}[exit {}]\n",
                        String::from_utf8_lossy(&ran.stdout),
                        ran.status.code().unwrap_or(-1)
                    ));
                }
                "@mcp" => self.say(&format!("{}\n", self.call_tool(first, rest))),
                "@update" => write_raw(self.update(serde_json::from_str(&exact).unwrap()).as_bytes()),
                "@raw" => write_raw(format!("{text}\n").as_bytes()),
                "@invalid" => write_raw(b"\xff\xfe\n"),
                "@stderr" => eprintln!("{text}"),
                "@flood" => (0..first.parse().unwrap()).for_each(|number: u64| self.say(&format!("chunk {number}\n"))),
                "@build" => self.build(first.parse().unwrap()),
                "@messages" => (0..first.parse().unwrap()).for_each(|_: u64| {
                    self.ids += 1;
                    self.say("a message\n");
                }),
                "@padded" => {
                    let mut line = self.chunk("agent_message_chunk", "padded\n").trim_end().to_owned();
                    line += &" ".repeat(first.parse::<usize>().unwrap() - line.len());
                    write_raw((line + "\n").as_bytes());
                }
                "@recall" => self.say(&format!("recall: {}\n", self.earlier_prompts().replace('\n', "; "))),
                "@settings" => self.say(&format!("{} {}\n", self.mode, self.model)),
                "@later" => self.later.push(written.into()),
                "@after" | "@respond" => {}
                "@await-cancel" => drop(self.listen(|_| false, nonce)),
                "@result" => return Err(json!({ "result": serde_json::from_str::<Value>(&exact).unwrap() })),
                "@late" => self.late += &self.chunk("agent_message_chunk", &text),
                "@stop" => return Err(stop(first)),
                "@error" => return Err(json!({ "error": serde_json::from_str::<Value>(&exact).unwrap() })),
                "@limited" if is_open(first) => {}
                "@limited" => return Err(json!({ "error": serde_json::from_str::<Value>(rest).unwrap() })),
                "@exit" => std::process::exit(first.parse().unwrap()),
                _ => self.request(verb, &exact, &text, nonce)?,
            }
        }
        Ok(())
    }

    /// Serves what arrives in mid-turn, until `done` accepts a frame or the lack of one.
    pub fn listen(&mut self, done: impl Fn(&Value) -> bool, nonce: &str) -> Result<Value, Ended> {
        loop {
            let frame = self.frames.recv_timeout(Duration::from_millis(2)).unwrap_or_default();
            match frame["method"].as_str() {
                Some("session/cancel") => return Err(stop("cancelled")),
                Some("session/prompt") => panic!("a second prompt came while one was in flight"),
                Some("_session/steering") => self.steered(&frame, nonce)?,
                Some(_) => self.answer(&frame),
                None if done(&frame) => return Ok(frame),
                None => {}
            }
        }
    }

    fn steered(&mut self, request: &Value, nonce: &str) -> Result<(), Ended> {
        let outcome = flag("steer").filter(|outcome| !outcome.is_empty()).unwrap_or("injected".into());
        if outcome != "silent" {
            write(json!({ "id": request["id"], "result": { "outcome": outcome } }));
        }
        if outcome != "injected" {
            return Ok(());
        }
        self.ids += 1;
        let script: Vec<_> = text_of(request).lines().filter(|line| line.starts_with('@')).map(String::from).collect();
        self.say(&format!("steered: {}\n", text_of(request).split_whitespace().collect::<Vec<_>>().join(" ")));
        self.perform(&script, nonce)
    }

    /// Starts the server as the strictest agents do: with only the listed variables, and in another directory.
    fn call_tool(&self, tool: &str, arguments: &str) -> String {
        let word = |value: &Value| value.as_str().unwrap().to_owned();
        let spec = &self.mcp_server;
        let mut server = Command::new(word(&spec["command"]))
            .args(spec["args"].as_array().unwrap().iter().map(word))
            .env_clear()
            .envs(spec["env"].as_array().unwrap().iter().map(|pair| (word(&pair["name"]), word(&pair["value"]))))
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut input, mut output) =
            (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
        let mut send = |value| input.write_all(frame(value).as_bytes()).unwrap();
        let greeting = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "0" } });
        send(json!({ "id": 1, "method": "initialize", "params": greeting }));
        output.next();
        send(json!({ "method": "notifications/initialized" }));
        send(
            json!({ "id": 2, "method": "tools/call", "params": { "name": tool, "arguments": serde_json::from_str::<Value>(arguments).unwrap() } }),
        );
        let response: Value = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        drop(input);
        server.wait().unwrap();
        let texts = response["result"]["content"]
            .as_array()
            .map(|blocks| blocks.iter().map(|block| word(&block["text"])).collect::<Vec<_>>());
        texts.map_or_else(|| response.to_string(), |texts| texts.join("\n"))
    }
}
