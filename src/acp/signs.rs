//! Looking for the profiles' signs in a frame.

use serde_json::Value;

use super::{Connection, ToolCallStore};
use crate::error::Result;
use crate::harness::{self, Meaning, Sign};
use crate::session::protocol::Exchange;

impl Connection {
    fn signs(&self) -> impl Iterator<Item = &Sign> {
        self.setup.signs.iter().chain(harness::known_signs())
    }

    /// The meaning of the first sign that the frame has, among the signs with these meanings.
    pub(super) fn first_meaning(&self, among: &[Meaning], method: &str, body: &Value, words: &str) -> Option<Meaning> {
        let found = self.signs().find(|sign| among.contains(&sign.means) && sign.is_in(method, body, words));
        found.map(|sign| sign.means)
    }

    /// The list that the frame has in the field of the first sign with this meaning.
    pub(super) fn marked_list<'a>(&self, meaning: Meaning, method: &str, body: &'a Value) -> Option<&'a [Value]> {
        let signs = self.signs().filter(|sign| sign.means == meaning && sign.is_in(method, body, ""));
        signs.flat_map(|sign| sign.values(body)).find_map(Value::as_array).map(Vec::as_slice)
    }

    /// The sum of the numbers that the frame has in the fields with this meaning.
    pub(super) fn count(&self, meaning: Meaning, method: &str, body: &Value) -> Option<u64> {
        let signs = self.signs().filter(|sign| sign.means == meaning && sign.is_in(method, body, ""));
        signs.flat_map(|sign| sign.values(body)).filter_map(Value::as_u64).reduce(u64::saturating_add)
    }

    /// Acts on what a request or notification says about the agent's work. Signs about words are read in `words.rs`.
    pub(super) fn follow_signs(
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
        let about_work = [Meaning::Busy, Meaning::Idle, Meaning::PromptAnswered, Meaning::WakeEnded];
        if let Some(meaning) = self.first_meaning(&about_work, method, params, "") {
            self.flush_calls(calls, out)?;
            self.follow_work(meaning, out);
        }
        Ok(())
    }
}
