//! Looking for the profiles' signs in a frame.

use serde_json::Value;

use super::ToolCallStore;
use crate::agent::acp::Connection;
use crate::base::error::Result;
use crate::config::{Meaning, Signs};
use crate::core::session::protocol::{Exchange, Report};

impl Connection {
    pub fn signs(&self) -> Signs<'_> {
        Signs(&self.setup.signs)
    }

    /// The sum of the numbers that the frame has in the fields with this meaning.
    pub fn count(&self, meaning: Meaning, method: &str, body: &Value) -> Option<u64> {
        self.signs().values(meaning, method, body).into_iter().filter_map(Value::as_u64).reduce(u64::saturating_add)
    }

    /// Acts on what a request or notification says about the agent's work. Signs about words are read in `words.rs`.
    pub fn follow_signs(
        &mut self,
        method: &str,
        params: &Value,
        calls: &dyn ToolCallStore,
        out: &mut Exchange,
    ) -> Result<()> {
        if self.stream.replaying || !self.is_own_session(params["sessionId"].as_str()) {
            return Ok(());
        }
        if let Some(tokens) = self.count(Meaning::Tokens, method, params) {
            self.count_tokens(tokens, out);
        }
        self.follow_limit(method, params, out);
        if self.signs().has(Meaning::Timer, method, params, "") {
            out.report(Report::Timer(true));
        }
        let about_work = [Meaning::Busy, Meaning::Idle, Meaning::PromptAnswered, Meaning::WakeEnded];
        if let Some(meaning) = self.signs().first_meaning(&about_work, method, params, "") {
            self.flush_calls(calls, out)?;
            self.follow_work(meaning, out);
        }
        Ok(())
    }
}
