//! lanemux runs coding agents as named sessions. `docs/architecture.md` is the map of this crate.
//!
//! Each folder imports only from those above it in this list.

mod base;

mod api;

mod config;

mod core;

mod work;

mod agent;

mod client;

mod hub;

mod front;

fn main() -> std::process::ExitCode {
    base::panics::make_fatal();
    base::platform::use_built_in_lookups();
    front::cli::main().into()
}
