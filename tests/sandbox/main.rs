//! Checks and agents under a real bubblewrap. Run it with `tests/sandbox/run`, which provides that and a network of its own.

mod escapes;
mod lanes;
mod mocks;
mod network;
mod requests;
mod sessions;
mod settings;
mod stage;
#[allow(dead_code, unused_imports, reason = "these tests need only a part of what tests/cli does")]
#[path = "../cli/support/mod.rs"]
mod support;
mod workers;
