//! The editor's frames on stdio. They are read strictly, since an editor expects an error for a bad one.

use std::io::{self, BufRead, Read, Write};

use serde_json::{Value, json};

use crate::api::display::with_hint;
use crate::base::error::{Code, Error};
use crate::base::json_rpc::{self, Frame, METHOD_NOT_FOUND};

const MAX_FRAME_BYTES: u64 = 64 << 20;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
const AUTH_REQUIRED: i32 = -32000;
const RESOURCE_NOT_FOUND: i32 = -32002;

/// Why a line is no frame, and the id under which to say so.
pub type Malformed = (Value, Failure);

#[derive(Clone)]
pub struct Failure {
    code: i32,
    message: String,
    /// lanemux's own error, as `--json` gives it.
    cause: Option<Box<Error>>,
}

impl Failure {
    fn new(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), cause: None }
    }

    pub fn unknown_method(method: &str) -> Self {
        Self::new(METHOD_NOT_FOUND, format!("Method not found: {}", crate::base::text::clip(method, 200)))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error.exit_code() {
            _ if error.code == Code::AgentAuthRequired => AUTH_REQUIRED,
            2 => INVALID_PARAMS,
            4 => RESOURCE_NOT_FOUND,
            _ => INTERNAL_ERROR,
        };
        Self { code, message: with_hint(&error), cause: Some(Box::new(error)) }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::new(INVALID_PARAMS, format!("Invalid params: {}", crate::base::text::clip(&error.to_string(), 500)))
    }
}

/// Returns when the input ends.
pub fn read_frames(mut take: impl FnMut(Result<Frame, Malformed>)) {
    let mut input = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        match input.by_ref().take(MAX_FRAME_BYTES + 1).read_until(b'\n', &mut line) {
            Ok(0) | Err(_) => return,
            Ok(length) if length as u64 > MAX_FRAME_BYTES && !line.ends_with(b"\n") => {
                take(malformed(Value::Null, INVALID_REQUEST, "a frame holds at most 64 MiB"));
                let _ = input.skip_until(b'\n');
            }
            Ok(_) if line.trim_ascii().is_empty() => {}
            Ok(_) => take(parse(&line)),
        }
    }
}

fn malformed(id: Value, code: i32, why: impl Into<String>) -> Result<Frame, Malformed> {
    Err((id, Failure::new(code, why)))
}

fn parse(line: &[u8]) -> Result<Frame, Malformed> {
    let mut fields = match serde_json::from_slice(line) {
        Ok(Value::Object(fields)) => fields,
        Ok(_) => return malformed(Value::Null, INVALID_REQUEST, "Invalid request: a frame is a JSON object"),
        Err(error) => return malformed(Value::Null, PARSE_ERROR, format!("Parse error: {error}")),
    };
    let id = fields.get("id").cloned().unwrap_or_default();
    if !id.is_string() && !id.is_number() && !id.is_null() {
        return malformed(Value::Null, INVALID_REQUEST, "Invalid request: an id is a string or a number");
    }
    fields.entry("params").or_insert_with(|| json!({}));
    let has_version = fields.get("jsonrpc").is_some_and(|version| version == "2.0");
    match Frame::from_object(fields) {
        Some(frame) if has_version || matches!(frame, Frame::Response { .. }) => Ok(frame),
        _ => malformed(id, INVALID_REQUEST, "Invalid request: it is not JSON-RPC 2.0"),
    }
}

/// The frames that have yet to be written.
#[derive(Default)]
pub struct Output {
    lines: String,
    /// How many of the editor's requests have had no response.
    pub unanswered: usize,
    last_request: u64,
}

impl Output {
    fn write(&mut self, frame: String) {
        self.lines.extend([&frame, "\n"]);
    }

    pub fn respond(&mut self, id: &Value, answer: Result<Value, Failure>) {
        self.unanswered = self.unanswered.saturating_sub(1);
        match answer {
            Ok(result) => self.write(json_rpc::response(id, without_nulls(result))),
            Err(failure) => self.refuse(id, failure),
        }
    }

    pub fn refuse(&mut self, id: &Value, Failure { code, message, cause }: Failure) {
        let error = json!({ "code": code, "message": message, "data": cause });
        self.write(json_rpc::error_response(id, without_nulls(error)));
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(json_rpc::notification(method, without_nulls(params)));
    }

    pub fn update(&mut self, session: &str, update: Value) {
        self.notify("session/update", json!({ "sessionId": session, "update": update }));
    }

    /// Gives the request's id.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_request += 1;
        self.write(json_rpc::request(self.last_request, method, without_nulls(params)));
        self.last_request.into()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(std::mem::take(&mut self.lines).as_bytes()).and_then(|()| stdout.flush())
    }
}

/// The protocol allows null for an absent field, but an editor may take that for a value: in Lua it is not `nil`.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let present = fields.into_iter().filter(|(_, field)| !field.is_null());
            present.map(|(name, field)| (name, without_nulls(field))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
