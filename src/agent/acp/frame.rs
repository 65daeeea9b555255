//! Reading JSON-RPC frames as agents really write them.

use regex::{Captures, regex};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::base::error::{Code, Error};
use crate::base::json_rpc::Frame;
use crate::base::text;

/// `None` for a line that is no frame. A banner or escape sequence with no newline after it may precede one.
pub fn parse(line: &str) -> Option<Frame> {
    let json = &line[line.find('{')?..];
    let parsed = serde_json::from_str(json).or_else(|_| serde_json::from_str(&without_lone_surrogates(json)));
    let Value::Object(mut fields) = parsed.ok()? else { return None };
    // Some agents give a notification a null id.
    if fields.get("id").is_some_and(Value::is_null) {
        fields.remove("id");
    }
    Frame::from_object(fields)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Chunk<'a> {
    pub session_id: &'a str,
    pub update: ChunkUpdate<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChunkUpdate<'a> {
    session_update: &'a str,
    pub message_id: Option<&'a str>,
    pub content: Words,
    #[serde(rename = "_meta")]
    meta: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Words {
    pub text: String,
}

/// Nearly every frame is a well-formed chunk with no `_meta`, and this reads one several times as fast as [`parse`].
pub fn reply_chunk(line: &str) -> Option<Chunk<'_>> {
    #[derive(Deserialize)]
    struct Notification<'a> {
        id: Option<IgnoredAny>,
        method: &'a str,
        params: Chunk<'a>,
    }
    let Notification { id, method, params } = serde_json::from_str(line).ok()?;
    let is_chunk = id.is_none() && method == "session/update" && params.update.session_update == "agent_message_chunk";
    if is_chunk && params.update.meta.is_none() { Some(params) } else { None }
}

/// JavaScript writes half of a character that it has cut in two as an escape, which is not valid in JSON text.
fn without_lone_surrogates(json: &str) -> String {
    let escape = regex!(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})");
    let mend = |found: &Captures| if found.get(1).is_some() { "\u{fffd}".into() } else { found[0].to_owned() };
    escape.replace_all(json, mend).into()
}

/// A JSON-RPC error in words. The reason is sometimes only in its `data`.
pub fn failure(error: &Value, login: Option<&str>) -> Error {
    let mut message = as_text(error.get("message").unwrap_or(error));
    if let Some(data) = error.get("data").filter(|data| !data.is_null()) {
        let detail = ["details", "message", "reason"].iter().find_map(|key| data.get(key));
        let detail = as_text(detail.unwrap_or(data));
        if !message.contains(&detail) {
            message = format!("{message}: {detail}");
        }
    }
    let lower = message.to_lowercase();
    let login_phrases = ["authentication required", "not logged in", "run /login", "no api key"];
    let asks_for_login = login_phrases.iter().any(|phrase| lower.contains(phrase));
    let message = text::clip(message.trim(), 4096);
    if error["code"] == -32000 || asks_for_login {
        let hint = login.map(|login| format!("log in with `{login}`"));
        return Error { hint, ..Error::new(Code::AgentAuthRequired, format!("the agent is not logged in: {message}")) };
    }
    Error::new(Code::AgentError, message)
}

/// A string as it is, and any other value as JSON.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
