//! Tokens, cost, budgets and usage limits.

mod budgets;
pub mod outages;
mod usage;
pub mod usage_limits;
