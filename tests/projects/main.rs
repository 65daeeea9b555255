//! Lanes on small Python, npm and Cargo projects, with their real tools. The workers are shell scripts.
//!
//! Run it with `tests/projects/run`, which provides the tools and names their folder in `LANEMUX_PROJECT_TOOLS`.

mod cargo;
mod cases;
mod confined;
mod npm;
mod project;
mod python;
#[allow(dead_code, unused_imports, reason = "these tests need only a part of what tests/cli does")]
#[path = "../cli/support/mod.rs"]
mod support;
