//! Agents that run in a terminal.

mod attach;
mod rules;
pub mod sessions;
