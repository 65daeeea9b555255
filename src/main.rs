//! lanemux runs coding agents as named sessions. `docs/architecture.md` is the map of this crate.

mod acp;
mod cli;
mod client;
mod dashboard;
mod demo_agent;
mod display;
mod editor;
mod env_holder;
mod error;
mod gates;
mod git;
mod harness;
mod harvest;
mod home;
mod hub;
mod job;
mod keeper;
mod keys;
mod lane;
mod launcher;
mod logging;
mod mcp;
mod operation;
mod panics;
mod path_names;
mod platform;
mod policy;
mod provider_limit;
mod remote;
mod review;
mod review_box;
mod runner;
mod session;
mod store;
mod terminal;
mod text;
mod time;
mod window_size;
mod wire;

fn main() -> std::process::ExitCode {
    panics::make_fatal();
    cli::main().into()
}
