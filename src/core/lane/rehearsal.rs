//! What a rehearsal says of its baseline.

use super::Settings;
use super::baseline::warnings_of;
use crate::api::wire::RehearsedStep;
use crate::api::wire::StepStatus::{self, Failed, Passed, Warning};
use crate::core::job::{CheckFailure, Checked, Stage};

fn name_of(stage: Stage) -> &'static str {
    match stage {
        Stage::SetUp => "set-up",
        Stage::Hook | Stage::Message => "hook",
        Stage::Check => "check",
        Stage::Teardown => "teardown",
    }
}

/// A step for each command that has run on this branch, and one for each warning.
pub fn steps_of_baseline(checked: &Checked, settings: &Settings, branch: &str) -> Vec<RehearsedStep> {
    let mut checks = settings.checks().into_iter();
    let mut steps = Vec::new();
    for (stage, took) in &checked.timings {
        let command = match stage {
            Stage::SetUp => settings.setup.clone(),
            Stage::Hook | Stage::Message => Some("pre-commit".into()),
            Stage::Check => checks.next(),
            Stage::Teardown => settings.teardown.clone(),
        };
        let command = command.unwrap_or_default();
        let is_its = |failure: &&CheckFailure| failure.stage == *stage && failure.command == command;
        let harmless = [&checked.hook_failure, &checked.teardown_failure].into_iter().flatten().find(is_its);
        let step = match (checked.failure.as_ref().filter(is_its), harmless) {
            (Some(failure), _) => {
                RehearsedStep { hint: Some(cure(failure, settings, branch)), ..of_failure(failure, Failed) }
            }
            (None, Some(failure)) => of_failure(failure, Warning),
            (None, None) => RehearsedStep::new(name_of(*stage), Passed, command),
        };
        steps.push(step.taking(*took));
    }
    if let Some(flake) = &checked.flake {
        let step = of_failure(&flake.failure, Warning);
        steps.push(RehearsedStep { message: format!("it is flaky: {}, and then passed twice", step.message), ..step });
    }
    let warnings = warnings_of(&Checked { hook_failure: None, ..checked.clone() }, settings, branch);
    steps.extend(
        warnings.iter().map(|warning| RehearsedStep::new("cache", Warning, warning.trim_start_matches("warning: "))),
    );
    steps
}

fn of_failure(failure: &CheckFailure, status: StepStatus) -> RehearsedStep {
    let step = RehearsedStep::new(name_of(failure.stage), status, format!("`{}` {}", failure.command, failure.ending));
    RehearsedStep { output: Some(failure.output.clone()), ..step }
}

fn cure(failure: &CheckFailure, settings: &Settings, branch: &str) -> String {
    if let Some(refusal) = failure.refusal() {
        return refusal;
    }
    let mut cure = if failure.has_timed_out {
        "raise check_timeout, or have the command end by itself".to_owned()
    } else if failure.could_not_start {
        "install the program that it lacks, or have the set-up do that".into()
    } else {
        format!(
            "it has to pass in a fresh clone of {branch}: commit what it needs, or list ignored files in .worktreeinclude"
        )
    };
    if settings.is_confined() {
        cure += ". If it passes with --no-sandbox, list what it lacks under [sandbox]: \
                 a variable such as PIP_INDEX_URL in `env`, a file in `read`, or a local port in `ports`";
    }
    cure
}
