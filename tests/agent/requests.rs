//! The script lines that ask the client something. `script.rs` lists them.

use serde_json::{Map, Value, json};

use crate::script::{Ended, stop};
use crate::{Agent, write, write_raw};

const YES_OR_NO: [(&str, &str); 3] = [("reject_once", "no"), ("allow_always", "always"), ("allow_once", "yes")];

impl Agent {
    /// `exact` is the rest of the line as it was written, and `text` the same with its newlines.
    pub fn request(&mut self, verb: &str, exact: &str, text: &str, nonce: &str) -> Result<(), Ended> {
        let (first, rest) = exact.split_once(' ').unwrap_or((exact, ""));
        let answer = match verb {
            "@ask" | "@insist" | "@quit-if-denied" | "@request" => {
                let call = serde_json::from_str(exact).unwrap_or_else(|_| json!({ "kind": first, "title": rest }));
                self.ask(call, &YES_OR_NO, nonce)?
            }
            "@run" | "@insist-run" => self.ask(shell_call(text), &YES_OR_NO, nonce)?,
            "@runs" => {
                let mut allowed = 0;
                for _ in 0..first.parse().unwrap() {
                    allowed += u64::from(self.ask(shell_call(rest), &YES_OR_NO, nonce)? == "yes");
                }
                format!("{allowed} of {first} allowed")
            }
            "@edit" => {
                let diff = json!([{ "type": "diff", "path": text, "oldText": "old\n", "newText": "new\n" }]);
                let input = json!({ "file_path": text });
                let call =
                    json!({ "kind": "edit", "title": format!("Edit {text}"), "rawInput": input, "content": diff });
                self.ask(call, &YES_OR_NO, nonce)?
            }
            "@tool" => {
                let name = format!("mcp__{}", first.replacen('/', "__", 1));
                let input: Value = serde_json::from_str(rest).unwrap_or_default();
                self.ask(json!({ "kind": "other", "name": name, "title": name, "rawInput": input }), &YES_OR_NO, nonce)?
            }
            "@fetch" => {
                let call = json!({ "kind": "fetch", "title": format!("Fetch {text}"), "rawInput": { "url": text } });
                self.ask(call, &YES_OR_NO, nonce)?
            }
            "@choose" => self.choose(text, nonce)?,
            "@form" => self.show_form(text, nonce)?,
            "@plan" => self.propose_plan(text, nonce)?,
            _ => panic!("unknown script line: {verb} {exact}"),
        };
        match verb {
            "@insist" | "@insist-run" if answer == "no" => return Err(stop("cancelled")),
            "@quit-if-denied" if answer == "no" => return Err(stop("end_turn")),
            _ => self.say(&format!("answer: {answer}\n")),
        }
        Ok(())
    }

    pub fn change_mode(&mut self, mode: &str) {
        self.mode = mode.into();
        write_raw(self.update(json!({ "sessionUpdate": "current_mode_update", "currentModeId": mode })).as_bytes());
    }

    fn choose(&mut self, line: &str, nonce: &str) -> Result<String, Ended> {
        let mut parts = line.split('|').map(str::trim);
        let content = json!([{ "type": "content", "content": { "type": "text", "text": parts.next() } }]);
        let options: Vec<_> = parts.map(|label| ("allow_once", label)).chain([("reject_once", "Skip")]).collect();
        self.ask(json!({ "title": "AskUserQuestion", "content": content }), &options, nonce)
    }

    fn show_form(&mut self, line: &str, nonce: &str) -> Result<String, Ended> {
        if !self.may_show_forms {
            return Ok("no forms".into());
        }
        let questions: Vec<_> = line.split("&&").collect();
        let mut message = "Please answer these.";
        let mut properties = Map::new();
        for (number, question) in questions.iter().enumerate() {
            let mut parts = question.split('|').map(str::trim);
            let text = parts.next().unwrap();
            let (marks, labels): (Vec<_>, Vec<_>) = parts.partition(|part| matches!(*part, "+" | "*"));
            let choices: Vec<_> = labels.iter().map(|label| json!({ "const": label, "title": label })).collect();
            let mut property = if choices.is_empty() {
                json!({ "type": "string" })
            } else if marks.contains(&"+") {
                json!({ "type": "array", "items": { "anyOf": choices } })
            } else {
                json!({ "type": "string", "oneOf": choices })
            };
            if questions.len() == 1 {
                message = text;
            } else {
                property["description"] = json!(text);
            }
            properties.insert(format!("q{}", number + 1), property);
            if marks.contains(&"*") {
                properties.insert(format!("q{}_other", number + 1), json!({ "type": "string", "title": "Other" }));
            }
        }
        let schema = json!({ "type": "object", "properties": properties });
        let params = json!({ "mode": "form", "message": message, "requestedSchema": schema });
        let result = self.call_client("elicitation/create", params, nonce)?;
        Ok(match result["action"].as_str().unwrap_or("error") {
            "accept" => result["content"].to_string(),
            action => action.into(),
        })
    }

    fn propose_plan(&mut self, plan: &str, nonce: &str) -> Result<String, Ended> {
        let call = json!({ "kind": "switch_mode", "title": "Ready to code?", "rawInput": { "plan": plan } });
        let answer = self.ask(call, &YES_OR_NO, nonce)?;
        match &*answer {
            "yes" => self.change_mode("default"),
            "always" => self.change_mode("auto"),
            _ => {}
        }
        Ok(answer)
    }

    /// Each option is a kind and a label. Gives the label that was chosen.
    fn ask(&mut self, mut call: Value, options: &[(&str, &str)], nonce: &str) -> Result<String, Ended> {
        call["toolCallId"] = json!(format!("call-{}", self.ids + 1));
        let options: Vec<_> =
            options.iter().map(|(kind, id)| json!({ "kind": kind, "optionId": id, "name": id })).collect();
        let params = json!({ "toolCall": call, "options": options });
        let result = self.call_client("session/request_permission", params, nonce)?;
        Ok(result["outcome"]["optionId"].as_str().unwrap_or("cancelled").into())
    }

    fn call_client(&mut self, method: &str, mut params: Value, nonce: &str) -> Result<Value, Ended> {
        self.ids += 1;
        let id = self.ids;
        params["sessionId"] = json!(self.session);
        write(json!({ "id": id, "method": method, "params": params }));
        Ok(self.listen(|frame| frame["id"] == id, nonce)?["result"].take())
    }
}

/// Its title says nothing of the command, as a model's might not.
fn shell_call(command: &str) -> Value {
    json!({ "kind": "execute", "title": "Run a command", "rawInput": { "command": command } })
}
