//! An agent that will not take up its earlier context. The context is given up only if the agent does not know it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Opening;
use super::handshake::during;
use crate::agent::acp::Connection;
use crate::api::wire::Entry;
use crate::base::error::{Code, Error};
use crate::config::Meaning;
use crate::core::session::protocol::{Exchange, Piece, Report};

/// How often a failure that may pass is met with another try.
const MAX_RETRIES: u32 = 3;

const RESOURCE_NOT_FOUND: i64 = -32002;
const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;

impl Connection {
    pub fn failed_to_open(&mut self, opening: Opening, code: Option<i64>, error: Error, out: &mut Exchange) {
        let (method, next) = match opening {
            Opening::Fork => ("session/fork", Some(Opening::New)),
            Opening::Resume => ("session/resume", Some(Opening::Load)),
            Opening::Load => ("session/load", Some(Opening::New)),
            Opening::New => ("session/new", None),
        };
        if error.code == Code::AgentAuthRequired {
            return self.authenticate_or_refuse(opening, during(method, error), out);
        }
        let Some(next) = next else { return out.report(Report::Refused(during(method, error))) };
        let text = format!("the agent would not take up its earlier context: {error}");
        out.report(Report::Record(Piece::whole(None, Entry::Note { text })));

        let is_definite = matches!(code, Some(RESOURCE_NOT_FOUND | METHOD_NOT_FOUND | INVALID_PARAMS));
        // A fork can do with the record of the work so far, so it is not tried again.
        if is_definite || opening == Opening::Fork || says_unknown(&error.message) {
            return self.open_session(next, out);
        }
        if self.failed_resumes < MAX_RETRIES {
            self.failed_resumes += 1;
            return out.report(Report::ResumeFailed);
        }
        // Some agents use the same words for a passing failure, so a sign counts only after the retries.
        let is_unknown =
            self.signs().first_meaning(&[Meaning::UnknownSession], method, &Value::Null, &error.message).is_some();
        if is_unknown || (opening == Opening::Resume && self.can.load) {
            return self.open_session(next, out);
        }
        let hint = "its context is kept: send again to try again, or run `lanemux reset` on it to begin afresh";
        out.report(Report::Refused(during(method, error).hint(hint)));
    }
}

fn says_unknown(message: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let subject = "(session|conversation|thread)";
        let pattern =
            format!("(?i-u)(no such|unknown|invalid) {subject}|{subject}[ -~]{{0,60}}(not found|does not exist)");
        Regex::new(&pattern).expect("a test uses it")
    });
    WORDS.is_match(message)
}
