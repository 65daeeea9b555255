//! Tokens and cost. Agents count them in different ways, and the core is told only what is new.

use serde_json::Value;

use super::Flight;
use crate::agent::acp::Connection;
use crate::config::Meaning;
use crate::core::session::protocol::{Exchange, Report, Used};

impl Connection {
    /// A `usage_update` gives the context's running total.
    pub fn report_cost(&mut self, cost: &Value, out: &mut Exchange) {
        let Some(total) = cost["amount"].as_f64() else { return };
        let Some(currency) = cost["currency"].as_str() else { return };
        if total < 0.0 || self.stream.replaying {
            return;
        }
        let before = std::mem::replace(&mut self.stream.cost_before, total);
        // A total that has gone down has been counted from zero again.
        let amount = if total >= before { total - before } else { total };
        self.report_wake(out);
        out.report(Report::Spent(Used::Cost { amount, currency: currency.into(), total }));
    }

    /// Takes the tokens of one model request. During a turn they are only added up, since the prompt's response may
    /// give a total too.
    pub fn count_tokens(&mut self, tokens: u64, out: &mut Exchange) {
        match &mut self.prompt {
            Some(flight) => {
                flight.tokens = Some(flight.tokens.unwrap_or(0).saturating_add(tokens));
                flight.has_uncounted_words = false;
                flight.report_tokens_so_far(out);
            }
            None => {
                self.report_wake(out);
                out.report(Report::Spent(Used::Tokens(tokens)));
            }
        }
    }

    /// A `usage_update` gives the size of the context, all of which a model request has just used.
    pub fn count_context(&mut self, used: &Value, out: &mut Exchange) {
        if let (Some(flight), Some(used)) = (self.written_prompt(), used.as_u64()) {
            flight.latest_context = used;
            flight.report_tokens_so_far(out);
        }
    }

    /// Reports the tokens of the prompt that is ending. `result` is its response, or null if it has none.
    pub fn report_tokens(&self, result: &Value, out: &mut Exchange) {
        let Some(flight) = &self.prompt else { return };
        if self.setup.counts_last_request_only && flight.has_called_tools {
            return out.report(Report::Spent(Used::UncountedTokens));
        }
        let total = result["usage"]["totalTokens"].as_u64().max(self.count(Meaning::TurnTokens, "", result));
        if let Some(tokens) = total.or(flight.tokens) {
            out.report(Report::Spent(Used::Tokens(tokens)));
        }
    }
}

impl Flight {
    /// Most agents count a turn's tokens only at its end, which would be too late for a budget.
    fn report_tokens_so_far(&self, out: &mut Exchange) {
        let tokens = self.tokens.unwrap_or(self.earlier_contexts.saturating_add(self.latest_context));
        out.report(Report::Spent(Used::TokensSoFar(tokens)));
    }
}
