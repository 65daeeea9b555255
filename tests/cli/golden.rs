//! Holds this build to the interface that the files in `tests/golden` record.
//!
//! Each module here observes the build. What it sees must contain the golden file: a build may add commands, flags, tools
//! and fields, but may not lose, rename or retype one. See `compare`.
//!
//! `LANEMUX_REGENERATE=1 cargo test --test cli golden::` records what has been added, and still fails for a loss.

mod command_line;
mod compare;
mod files;
mod json_output;
mod keeper;
mod mcp_tools;
mod recorder;
mod shape;

use std::fs;
use std::path::Path;

use crate::support::*;

#[track_caller]
fn check(file: &str, observed: Value) {
    let differences = compare::differences(&files::read(file), &observed);
    assert!(differences.is_empty(), "this build differs from tests/golden/{file}:\n{}", differences.join("\n"));
    if std::env::var_os("LANEMUX_REGENERATE").is_some() {
        files::write(file, &observed);
    }
}

#[test]
fn every_command_keeps_its_flags() {
    check("commands.json", command_line::observe());
}

#[test]
fn results_keep_their_json() {
    check("results.json", json_output::results());
}

#[test]
fn session_commands_keep_their_json() {
    check("sessions.json", json_output::sessions());
}

#[test]
fn streams_keep_their_json() {
    check("streams.json", json_output::streams());
}

#[test]
fn git_commands_keep_their_json() {
    check("git.json", json_output::git());
}

#[test]
fn lane_commands_keep_their_json() {
    check("lanes.json", json_output::lanes());
}

#[test]
fn commands_on_a_sessions_work_keep_their_json() {
    check("work.json", json_output::work());
}

#[test]
fn commands_on_hosts_keep_their_json() {
    check("hosts.json", json_output::hosts());
}

#[test]
fn errors_keep_their_codes() {
    check("errors.json", json_output::errors());
}

#[test]
fn every_mcp_tool_keeps_its_interface() {
    check("mcp.json", mcp_tools::observe());
}

#[test]
fn a_keeper_answers_as_released_keepers_do() {
    check("keeper.json", keeper::observe(Path::new(LANEMUX)));
}

#[test]
fn every_key_of_the_configuration_is_read() {
    let world = World::with_repository("");
    fs::write(world.home().join("config.toml"), world.fill_in_paths(&files::read_text("every-key.toml"))).unwrap();
    fs::write(world.project().join(".lanemux.toml"), files::read_text("every-project-key.toml")).unwrap();
    world.run(&["trust"]).exits(Exit::Success);
    world.run(&["new", "api"]).exits(Exit::Success);
    assert_eq!(world.json(&["show", "api"], Exit::Success)["rules"]["deny"], json!(["git push", "curl"]));
}
