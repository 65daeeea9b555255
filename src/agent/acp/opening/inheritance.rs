//! Opening a session on a conversation that was begun elsewhere: by copying it, or by adopting it.

use serde_json::{Value, json};

use super::{Opening, Resumption};
use crate::agent::acp::{Awaited, Connection};
use crate::base::error::{Code, Error};
use crate::base::text::{clip, one_line};
use crate::core::session::protocol::{Exchange, Report};

/// An error names this many of the agent's conversations.
const LISTED: usize = 20;

impl Connection {
    /// Some agents only copy the conversation, and wait to be asked to open the copy. Asking does the others no harm.
    pub fn forked(&mut self, result: &Value, out: &mut Exchange) {
        let copy = result["sessionId"].as_str().filter(|copy| Some(*copy) != self.setup.resume.as_deref());
        self.setup.resume = copy.map(String::from);
        self.setup.resume_as = Resumption::Own;
        self.open_session(Opening::Resume, out);
    }

    /// The agent could not open the conversation to adopt. It is asked which it has, for the error to list.
    pub fn give_up_adoption(&mut self, out: &mut Exchange) {
        if !self.can.list {
            return self.refuse_adoption(None, out);
        }
        self.await_step("session/list", json!({ "cwd": self.setup.cwd.to_string_lossy() }), Awaited::List, out);
    }

    pub fn refuse_adoption(&self, listing: Option<&Value>, out: &mut Exchange) {
        let wanted = clip(self.setup.resume.as_deref().unwrap_or_default(), 200);
        let mut why = format!("the agent knows no conversation `{wanted}` in {}", self.setup.cwd.display());
        match listing.and_then(|listing| listing["sessions"].as_array()) {
            _ if !self.can.resume && !self.can.load => why = "the agent cannot take up an earlier conversation".into(),
            None => why += ", and gives no list of those that it has",
            Some(known) if known.is_empty() => why += ", nor any other",
            Some(known) => {
                why += "; it has:";
                for conversation in known.iter().take(LISTED) {
                    let field = |key: &str| one_line(&clip(conversation[key].as_str().unwrap_or_default(), 100));
                    why += format!("\n  {}  {}", field("sessionId"), field("title")).trim_end();
                }
            }
        }
        out.report(Report::Refused(Error::new(Code::ConversationNotFound, why)));
    }
}
