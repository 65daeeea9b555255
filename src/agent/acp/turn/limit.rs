//! Following what an agent says about its provider's usage limit.

use serde_json::Value;

use crate::agent::acp::Connection;
use crate::agent::provider_limit::{LimitReader, Reset};
use crate::base::error::Error;
use crate::base::time::Time;
use crate::config::Meaning;
use crate::core::session::protocol::{Ending, Exchange, Report};

impl Connection {
    fn limit_reader(&self, now: Time) -> LimitReader<'_> {
        LimitReader { signs: self.signs(), zone: self.setup.zone.as_deref(), now }
    }

    /// Takes a reading of the plan's window from a request or notification, if it has one.
    pub fn follow_limit(&mut self, method: &str, params: &Value, out: &mut Exchange) {
        let reset = self.limit_reader(out.now).announced_reset(method, params);
        if reset.is_some() {
            // While the window has room, its reset time does not say when a temporary error such as a 429 will end.
            let is_spent = self.signs().has(Meaning::UsageLimit, method, params, "");
            self.announced_reset = if is_spent { reset } else { None };
        }
        let used = self.signs().values(Meaning::WindowUsed, method, params);
        if let Some(fraction_used) = used.into_iter().find_map(Value::as_f64) {
            out.report(Report::Window { fraction_used, resets: Reset::resets(reset) });
        }
    }

    /// `body` is the JSON-RPC error of the prompt, or null if the agent has only flagged a failure.
    pub fn failed_or_limited(&mut self, error: Error, body: &Value, now: Time) -> Ending {
        let announced = self.announced_reset.take();
        self.limit_reader(now).ending(error, "session/prompt", body, announced)
    }
}
