//! A session's policy, model and other options, and what its harness says about it.

pub mod changes;
pub mod harness;
