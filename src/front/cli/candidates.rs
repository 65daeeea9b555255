//! The names that a shell offers for an argument. An argument asks for them with `#[arg(add = candidates::sessions())]`.
//!
//! They are read from files, so completion starts no hub.

use std::path::PathBuf;

use clap_complete::{ArgValueCandidates, CompletionCandidate};

use crate::base::home::Home;
use crate::config::Config;

pub fn sessions() -> ArgValueCandidates {
    ArgValueCandidates::new(|| lines_of(Home::names))
}

pub fn lanes() -> ArgValueCandidates {
    ArgValueCandidates::new(|| lines_of(Home::lane_names))
}

pub fn harnesses() -> ArgValueCandidates {
    ArgValueCandidates::new(|| config().names().map(CompletionCandidate::new).collect())
}

pub fn hosts() -> ArgValueCandidates {
    ArgValueCandidates::new(|| config().hosts().into_iter().map(|host| CompletionCandidate::new(host.name)).collect())
}

fn lines_of(file: fn(&Home) -> PathBuf) -> Vec<CompletionCandidate> {
    let text = Home::find().ok().and_then(|home| std::fs::read_to_string(file(&home)).ok());
    text.unwrap_or_default().lines().map(CompletionCandidate::new).collect()
}

/// If the configuration has a mistake, the built-ins are still offered.
fn config() -> Config {
    Home::find().and_then(|home| Config::load(&home.config)).unwrap_or_default()
}
