//! What an answer means that is no success. None is ever read as a state of a pull request or an issue.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use serde_json::Value;

use crate::base::error::{Code, Error};
use crate::base::text::{clip, one_line};
use crate::base::time::Time;

/// The pause for a limit that names no time. It doubles for each such limit in a row.
const FIRST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// What the forge has said, if its answer is JSON. A proxy's or a login's page says nothing useful.
fn message_in(body: &Value) -> String {
    let details = body["errors"].as_array().into_iter().flatten().map(|error| &error["message"]);
    let parts = [&body["message"]].into_iter().chain(details).filter_map(Value::as_str).filter(|part| !part.is_empty());
    clip(&one_line(&Vec::from_iter(parts).join(": ")), 500).into()
}

/// When the next call may be made, if this answer is a rate limit. `in_a_row` counts the limits just before it.
pub fn limit_in(status: StatusCode, headers: &HeaderMap, body: &Value, now: Time, in_a_row: u32) -> Option<Time> {
    let text = |name| headers.get(name)?.to_str().ok();
    let seconds = |name| Some(Duration::from_secs(text(name)?.parse().ok()?));
    let is_spent = text("x-ratelimit-remaining") == Some("0");
    let is_limit = match status.as_u16() {
        429 => true,
        403 => is_spent || text("retry-after").is_some() || message_in(body).to_lowercase().contains("rate limit"),
        // GraphQL says so in an answer that has otherwise succeeded.
        _ => body["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|error| error["type"].as_str().is_some_and(|kind| kind.starts_with("RATE_LIMIT"))),
    };
    let until_reset = seconds("x-ratelimit-reset").filter(|_| is_spent).map(|reset| (Time(0) + reset).since(now));
    let named = seconds("retry-after").or(until_reset.filter(|wait| !wait.is_zero()));
    is_limit.then(|| now + named.unwrap_or(FIRST_PAUSE * (1 << in_a_row.min(6))).min(LONGEST_PAUSE))
}

pub fn limited(host: &str, until: Time) -> Error {
    Error::new(Code::ForgeLimited, format!("{host} has reached its rate limit, until {until}"))
}

pub fn unreachable(host: &str, why: &str) -> Error {
    Error::new(Code::ForgeUnreachable, format!("{host} {why}"))
}

/// `body` is null if the answer is not JSON. Only the forge's own refusal is final, and anything else may pass.
pub fn refusal(host: &str, status: StatusCode, body: &Value) -> Error {
    let said =
        Some(message_in(body)).filter(|said| !said.is_empty()).map(|said| format!(": {said}")).unwrap_or_default();
    let number = status.as_u16();
    match number {
        401 => Error::new(Code::ForgeDenied, format!("{host} does not accept the token{said}"))
            .hint("renew the token; if it is in a variable, give lanes the new one with `lanemux lane retry NAME`"),
        404 | 410 if body.is_object() => Error::new(Code::ForgeNotFound, format!("{host} has no such thing{said}")),
        400..500 if body.is_object() && number != 408 => {
            Error::new(Code::ForgeRefused, format!("{host} refuses ({number}){said}"))
        }
        _ if body.is_null() => unreachable(host, &format!("does not answer in JSON ({number})")),
        _ => unreachable(host, &format!("has failed ({number}){said}")),
    }
}

/// Whether [`refusal`] has made this error from that status.
pub fn has_status(error: &Error, status: u16) -> bool {
    error.message.split(": ").next().is_some_and(|start| start.ends_with(&format!(" ({status})")))
}

/// Whether the forge has answered for itself, so that asking again would not help.
pub fn is_final(error: &Error) -> bool {
    matches!(error.code, Code::ForgeRefused | Code::ForgeNotFound)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pause(status: u16, headers: &[(&'static str, &str)], body: Value, in_a_row: u32) -> Option<u64> {
        let headers = headers.iter().map(|(name, value)| (http::HeaderName::from_static(name), value.parse().unwrap()));
        let now = Time(1_000_000);
        Some(limit_in(status.try_into().unwrap(), &headers.collect(), &body, now, in_a_row)?.since(now).as_secs())
    }

    #[test]
    fn a_limit_lasts_as_long_as_the_forge_says_or_else_ever_longer() {
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1300")];
        assert_eq!(pause(403, &spent, json!({}), 0), Some(300));
        assert_eq!(pause(403, &[spent[0], spent[1], ("retry-after", "7")], json!({}), 0), Some(7));
        assert_eq!(pause(200, &spent, json!({ "errors": [{ "type": "RATE_LIMITED" }] }), 0), Some(300));
        assert_eq!(pause(403, &[], json!({ "message": "You have exceeded a secondary rate limit" }), 2), Some(240));
        assert_eq!(pause(429, &[("retry-after", "99999999999")], Value::Null, 0), Some(3600));
        assert_eq!(pause(403, &[], json!({ "message": "Resource not accessible" }), 0), None);
        assert_eq!(pause(200, &spent, json!([]), 0), None);
    }

    #[test]
    fn a_page_that_is_not_the_forges_own_answer_is_never_final() {
        for status in [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND, StatusCode::BAD_GATEWAY] {
            assert!(!is_final(&refusal("forge", status, &Value::Null)));
        }
        assert!(is_final(&refusal("forge", StatusCode::NOT_FOUND, &json!({ "message": "gone" }))));
    }
}
