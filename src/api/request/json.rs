//! A request as JSON. Hubs and relays of other releases read it, so its form never changes.
//!
//! | Word | JSON |
//! | --- | --- |
//! | `cancel` | `{"cancel": FIELDS}` |
//! | `identify`, which has no fields | `"identify"` |
//! | `lane.show` | `{"lane": {"show": FIELDS}}` |
//! | `ls` and `ls.lines` | `{"ls": FIELDS}`, where the field `as_lines` says which it is |

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;

use super::parts::Parts;
use super::row::Ask;
use super::table::{Request, with_request};
use crate::api::wire::RunId;
use crate::api::wire::Visitor;

/// A request as it reaches a hub.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Routed {
    /// A relay passes it on for a command on another machine. There is no visitor if that command is the person's.
    Relayed { visitor: Option<Visitor>, request: Request },
    /// The process that holds the sandbox of this run passes it on from inside.
    Confined { run: RunId, request: Request },
    #[serde(untagged)]
    Direct(Request),
}

impl Request {
    pub fn parts(&mut self) -> Parts<'_> {
        with_request!(self, request => request.parts())
    }

    fn from_json(json: Value) -> serde_json::Result<Self> {
        match untag(json)? {
            (word, inner) if word == "lane" => {
                untag(inner).and_then(|(word, body)| Self::read(&format!("lane.{word}"), body))
            }
            (word, body) if word == "ls" && body["as_lines"] == true => Self::read("ls.lines", body),
            (word, body) => Self::read(&word, body),
        }
    }
}

fn tag(word: &str, body: Value) -> Value {
    if body.is_null() { word.into() } else { Value::from_iter([(word, body)]) }
}

fn untag(json: Value) -> serde_json::Result<(String, Value)> {
    let tagged = match json {
        Value::String(word) => Some((word, Value::Null)),
        Value::Object(fields) if fields.len() == 1 => fields.into_iter().next(),
        _ => None,
    };
    tagged.ok_or_else(|| de::Error::custom("a request is a word, or an object with one key"))
}

impl Serialize for Request {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut body = with_request!(self, request => serde_json::to_value(request)).map_err(ser::Error::custom)?;
        let word = self.row().word;
        let json = if let Some(word) = word.strip_prefix("lane.") {
            tag("lane", tag(word, body))
        } else if word == "ls" || word == "ls.lines" {
            body["as_lines"] = (word != "ls").into();
            tag("ls", body)
        } else {
            tag(word, body)
        };
        json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Request {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Routed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut json = Value::deserialize(deserializer)?;
        if let Some(request) = json.pointer_mut("/confined/request").map(Value::take) {
            let run = serde_json::from_value(json["confined"]["run"].take());
            return run
                .and_then(|run| Ok(Self::Confined { run, request: Request::from_json(request)? }))
                .map_err(de::Error::custom);
        }
        let routed = match json.pointer_mut("/relayed/request").map(Value::take) {
            Some(request) => serde_json::from_value(json["relayed"]["visitor"].take())
                .and_then(|visitor| Ok(Self::Relayed { visitor, request: Request::from_json(request)? })),
            None => Request::from_json(json).map(Self::Direct),
        };
        routed.map_err(de::Error::custom)
    }
}
