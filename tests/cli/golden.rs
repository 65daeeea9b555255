//! Holds this build to what the 0.1.0 release did, as the files in `tests/golden` record it.
//!
//! Each module here observes a build. The release's observations are the golden files, and this build's must contain
//! them: it may add commands, flags, tools and fields, but may not lose, rename or retype one. See `compare`.
//!
//! `tests/release/run --golden` builds the release and writes the `.json` files anew. That is needed only after a case
//! has been added here. When a test fails, it is the code that has to change.

mod command_line;
mod compare;
mod files;
mod json_output;
mod keeper;
mod mcp_tools;
mod proxy;
mod shape;
mod wire_capture;
mod wire_replay;

use std::path::Path;

use crate::support::*;

#[track_caller]
fn check(file: &str, observe: fn(&Path) -> Value) {
    let differences = compare::differences(&files::read(file), &observe(Path::new(LANEMUX)));
    assert!(differences.is_empty(), "this build differs from tests/golden/{file}:\n{}", differences.join("\n"));
}

#[test]
fn every_command_and_flag_is_kept() {
    check("commands.json", command_line::observe);
}

#[test]
fn results_keep_their_json_and_exit_codes() {
    check("results.json", json_output::results);
}

#[test]
fn session_commands_keep_their_json_and_exit_codes() {
    check("sessions.json", json_output::sessions);
}

#[test]
fn logs_events_and_mail_keep_their_json_and_exit_codes() {
    check("streams.json", json_output::streams);
}

#[test]
fn worktrees_and_reviews_keep_their_json_and_exit_codes() {
    check("git.json", json_output::git);
}

#[test]
fn errors_keep_their_codes_and_exit_codes() {
    check("errors.json", json_output::errors);
}

#[test]
fn every_mcp_tool_keeps_its_arguments_and_data() {
    check("mcp.json", mcp_tools::observe);
}

#[test]
fn a_keeper_answers_the_releases_lines_as_its_own_keeper_did() {
    check("keeper.json", keeper::observe);
}

#[test]
fn the_hub_answers_the_releases_requests_as_its_own_hub_did() {
    wire_replay::replay(&files::read("wire.json"));
}

#[test]
#[ignore = "it writes tests/golden from the binary that LANEMUX_RELEASE names"]
fn regenerate() {
    let release = release_binary();
    files::write("commands.json", &command_line::observe(&release));
    files::write("results.json", &json_output::results(&release));
    files::write("sessions.json", &json_output::sessions(&release));
    files::write("streams.json", &json_output::streams(&release));
    files::write("git.json", &json_output::git(&release));
    files::write("errors.json", &json_output::errors(&release));
    files::write("mcp.json", &mcp_tools::observe(&release));
    files::write("keeper.json", &keeper::observe(&release));
    files::write("wire.json", &wire_capture::capture(&release));
}
