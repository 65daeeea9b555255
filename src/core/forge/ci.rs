//! What the runs of CI on one commit add up to.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::base::text::{inert, tail};
use crate::base::time::brief;

/// A required workflow that a path filter skips stays pending for ever.
const DEADLINE: Duration = Duration::from_secs(2 * 3600);

/// CI takes a moment to notice a push, and one service may be quicker than another. So unless the forge names the runs that
/// it requires, those that there are count as all only after this many polls.
const POLLS_FOR_STARTING: u32 = 4;

const LOG_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub name: String,
    pub state: RunState,
    pub description: String,
    pub url: String,
    /// The number of its job, if the forge has run it itself.
    pub job: Option<u64>,
    /// The end of its log, if it has failed and the forge has one.
    pub log: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RunState {
    Running,
    Passed,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ci {
    /// With the names that are waited for. There are none while runs may yet begin.
    Pending(Vec<String>),
    Failed(Vec<Run>),
    /// It will not pass without a person, for this reason.
    Stalled(String),
    /// Every run has passed, or the repository has no CI.
    Passed,
}

impl Ci {
    /// `age` is the time since the push. A failure counts once nothing runs any more, so that one round gets all of them.
    pub fn of(runs: &[Run], required: &[String], age: Duration, poll: Duration) -> Self {
        let those = |state| runs.iter().filter(move |run| run.state == state);
        let names = |state| Vec::from_iter(those(state).map(|run| run.name.clone()));
        let (running, cancelled) = (names(RunState::Running), names(RunState::Cancelled));
        let missing = required.iter().filter(|pattern| !runs.iter().any(|run| is_named_by(pattern, &run.name)));
        let awaited = Vec::from_iter(running.iter().chain(missing).cloned());
        let failed = Vec::from_iter(those(RunState::Failed).cloned());
        let is_overdue = age > DEADLINE;
        if !failed.is_empty() && (running.is_empty() || is_overdue) {
            Self::Failed(failed)
        } else if !awaited.is_empty() && is_overdue {
            Self::Stalled(format!("CI has not ended within {}: {}", brief(DEADLINE), awaited.join(", ")))
        } else if !cancelled.is_empty() && running.is_empty() {
            Self::Stalled(format!("CI was cancelled: {}", cancelled.join(", ")))
        } else if !awaited.is_empty() || (required.is_empty() && age < poll.saturating_mul(POLLS_FOR_STARTING)) {
            Self::Pending(awaited)
        } else {
            Self::Passed
        }
    }
}

/// In Gitea's rules a name may have wildcards.
fn is_named_by(pattern: &str, name: &str) -> bool {
    let expression = || regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    pattern == name || Regex::new(&format!("^{}$", expression())).is_ok_and(|pattern| pattern.is_match(name))
}

/// What a worker needs of a job's log: the lines up to its last error, without their times. The clean-up follows those.
pub fn end_of_log(log: &str) -> String {
    static TIME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^[0-9-]{10}T[0-9:.]+Z ").expect("the pattern is a constant"));
    let end = log.rfind("##[error]").and_then(|at| Some(at + log[at..].find('\n')?)).unwrap_or(log.len());
    tail(&inert(&TIME.replace_all(&log[..end], "")), LOG_BYTES).into()
}

#[cfg(test)]
mod tests {
    use RunState::*;

    use super::*;

    fn ci(runs: &[(&str, RunState)], required: &[&str], minutes: u64) -> Ci {
        let run = |(name, state): &(&str, RunState)| Run {
            name: name.to_string(),
            state: *state,
            description: String::new(),
            url: String::new(),
            job: None,
            log: None,
        };
        let required = Vec::from_iter(required.iter().map(|name| name.to_string()));
        Ci::of(
            &Vec::from_iter(runs.iter().map(run)),
            &required,
            Duration::from_secs(minutes * 60),
            Duration::from_secs(30),
        )
    }

    #[test]
    fn no_runs_count_as_no_ci_only_after_a_while_and_only_if_none_is_required() {
        assert_eq!(ci(&[], &[], 1), Ci::Pending(Vec::new()));
        assert_eq!(ci(&[], &[], 3), Ci::Passed);
        assert_eq!(ci(&[("licence", Passed)], &[], 1), Ci::Pending(Vec::new()));
        assert_eq!(ci(&[("lint", Passed)], &["test"], 3), Ci::Pending(vec!["test".into()]));
        assert_eq!(ci(&[("ci / test (push)", Passed)], &["ci / *"], 0), Ci::Passed);
        assert!(matches!(ci(&[], &["test"], 121), Ci::Stalled(_)));
    }

    #[test]
    fn a_failure_waits_for_the_other_runs_and_a_cancelled_run_is_no_pass() {
        assert!(matches!(ci(&[("lint", Failed), ("test", Running)], &[], 1), Ci::Pending(_)));
        assert!(matches!(ci(&[("lint", Failed), ("test", Running)], &[], 121), Ci::Failed(_)));
        assert!(
            matches!(ci(&[("lint", Failed), ("test", Cancelled)], &["deploy"], 1), Ci::Failed(runs) if runs.len() == 1)
        );
        assert!(matches!(ci(&[("lint", Passed), ("test", Cancelled)], &[], 1), Ci::Stalled(_)));
    }

    #[test]
    fn a_log_ends_at_its_last_error() {
        let log =
            "2027-01-03T01:00:00.1234567Z \x1b[31mboom\x1b[0m\n2027-01-03T01:00:01.0Z ##[error]exit 1\nCleaning up\n";
        assert_eq!(end_of_log(log), "boom\n##[error]exit 1");
    }
}
