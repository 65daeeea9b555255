//! Tokens, cost, budgets and usage limits.

mod budgets;
pub mod usage;
pub mod usage_limits;
