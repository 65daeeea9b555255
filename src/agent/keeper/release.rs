//! Ending all of a home's keepers without the database, for a `hub stop` that cannot use it.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use super::protocol::ToKeeper;
use crate::api::wire::RunId;
use crate::base::home::Home;
use crate::base::platform;
use crate::work::runner::Tree;

/// A keeper that was told to stop and takes longer than this is frozen, and what it holds is killed without it.
pub const STOP_TIME: Duration = Duration::from_secs(12);

/// Every process of an agent has its run's marker in this variable.
pub const AGENT_MARKER: &str = "LANEMUX_RUN";

/// Every process of a job has its run's marker in this variable.
pub const JOB_MARKER: &str = "LANEMUX_JOB";

/// Returns when every agent and job has ended. Their spools are left for the next hub to read.
pub fn release_all(home: &Home) {
    let files = std::fs::read_dir(home.runs()).into_iter().flatten().flatten();
    let runs: BTreeSet<RunId> = files.filter_map(|file| file.path().file_stem()?.to_str()?.parse().ok()).collect();
    // All are told before any is waited for. Only one connection is open at a time, since files may be scarce.
    for run in &runs {
        if let Ok(mut keeper) = platform::connect(&home.keeper_socket(*run)) {
            let _ = writeln!(keeper, "{}", serde_json::json!(ToKeeper::Release));
        }
    }
    let deadline = Instant::now() + STOP_TIME;
    for run in runs {
        if let Ok(mut keeper) = platform::connect(&home.keeper_socket(run))
            && keeper.set_read_timeout(Some(deadline.saturating_duration_since(Instant::now()))).is_ok()
        {
            // The connection closes when the keeper exits.
            let _ = io::copy(&mut keeper, &mut io::sink());
        }
        kill_orphans(home, AGENT_MARKER, run);
        kill_orphans(home, JOB_MARKER, run);
    }
}

/// Kills what a dead keeper held. Each such process has the run's marker in `variable`.
pub fn kill_orphans(home: &Home, variable: &'static str, run: RunId) {
    Tree::marked(variable, home.run_marker(run)).tend();
}
