//! What an agent may do: policies, rules, and requests that wait for an answer.

mod bounded;
mod denials;
mod permissions;
mod questions;
mod rules;
mod settings;
mod vendors;
