//! JSON-RPC 2.0 frames, one to a line. ACP uses them with agents and with editors.

use serde::Serialize;
use serde_json::{Map, Value, json};

pub const METHOD_NOT_FOUND: i32 = -32601;

#[derive(Debug, PartialEq)]
pub enum Frame {
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: Value, result: Result<Value, Value> },
}

impl Frame {
    /// Gives `None` if the object is no frame. It need not name the protocol's version, since some agents do not.
    pub fn from_object(mut fields: Map<String, Value>) -> Option<Self> {
        let mut take = |key| fields.get_mut(key).map(Value::take);
        let params = take("params").unwrap_or_default();
        match (take("id"), take("method")) {
            (Some(id), Some(Value::String(method))) => Some(Self::Request { id, method, params }),
            (None, Some(Value::String(method))) => Some(Self::Notification { method, params }),
            (Some(id), None) => match take("error").filter(|error| !error.is_null()) {
                Some(error) => Some(Self::Response { id, result: Err(error) }),
                None => Some(Self::Response { id, result: Ok(take("result")?) }),
            },
            _ => None,
        }
    }
}

pub fn request(id: impl Serialize, method: &str, params: Value) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string()
}

pub fn notification(method: &str, params: Value) -> String {
    json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string()
}

pub fn response(id: &Value, result: Value) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string()
}

pub fn error_response(id: &Value, error: Value) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "error": error }).to_string()
}
