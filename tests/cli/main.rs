//! The real binary, driven as a user would, against the scriptable agent of `tests/agent`.

mod access;
mod front;
mod git;
mod golden;
mod help;
mod hosts;
mod lanes;
mod mail;
mod processes;
mod reviews;
mod sessions;
mod setup;
mod spending;
mod storage;
mod support;
mod terminal;
mod turns;
