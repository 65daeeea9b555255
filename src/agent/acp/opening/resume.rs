//! What to do when an agent fails to open a session. An earlier context is given up only if the agent does not know it.

use regex::regex;
use serde_json::Value;

use super::Opening;
use super::handshake::during;
use crate::agent::acp::Connection;
use crate::base::error::{Code, Error};
use crate::config::Meaning;
use crate::core::session::protocol::{Exchange, Report};

/// How often resuming is tried again after a failure that may be temporary.
const MAX_RETRIES: u32 = 3;

const RESOURCE_NOT_FOUND: i64 = -32002;
const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;

impl Connection {
    pub fn failed_to_open(&mut self, opening: Opening, code: Option<i64>, error: Error, out: &mut Exchange) {
        let method = opening.method();
        if error.code == Code::AgentAuthRequired {
            return self.authenticate_or_refuse(opening, during(method, error), out);
        }
        let next = match opening {
            Opening::Resume => Opening::Load,
            Opening::Fork | Opening::Load => Opening::New,
            Opening::New => return out.report(Report::Refused(during(method, error))),
        };
        out.note(None, format!("the agent would not take up its earlier context: {error}"));

        let is_definite = matches!(code, Some(RESOURCE_NOT_FOUND | METHOD_NOT_FOUND | INVALID_PARAMS));
        // A fork is not tried again, since a new context that is told of the work so far serves as well.
        if is_definite || opening == Opening::Fork || says_unknown(&error.message) {
            return self.open_session(next, out);
        }
        if self.failed_resumes < MAX_RETRIES {
            self.failed_resumes += 1;
            return out.report(Report::ResumeFailed);
        }
        // Some agents use the same words for a passing failure, so a sign counts only after the retries.
        let is_unknown = self.signs().has(Meaning::UnknownSession, method, &Value::Null, &error.message);
        if is_unknown || (opening == Opening::Resume && self.can.load) {
            return self.open_session(next, out);
        }
        let hint = "its context is kept: send again to try again, or run `lanemux reset` on it to begin afresh";
        out.report(Report::Refused(during(method, error).hint(hint)));
    }
}

fn says_unknown(message: &str) -> bool {
    regex!("(?i-u)(no such|unknown|invalid) (session|conversation|thread)").is_match(message)
        || regex!("(?i-u)(session|conversation|thread)[ -~]{0,60}(not found|does not exist)").is_match(message)
}
