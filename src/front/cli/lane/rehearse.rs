use std::time::{Duration, Instant};

use super::add::Description;
use crate::api::display::Ink;
use crate::api::request;
use crate::api::wire::{AnswerWhen, LaneRehearse, NewSession, Rehearsal, RehearsedStep, State, StepStatus};
use crate::base::error::Result;
use crate::base::text::{inert, one_line};
use crate::base::time::brief;
use crate::client::Client;
use crate::front::cli::{Invocation, candidates, output};

/// This many of the last lines of a failed command are shown.
const OUTPUT_LINES: usize = 30;

/// Run the set-up and the check, and start each agent, as a lane would; ask no model
///
/// It gives the time of each step and what to mend, and says whether a lane would go on after a reboot. It exits 0 only if a
/// lane could land.
#[derive(clap::Args)]
#[command(mut_arg("reviewers", |flag| flag.add(candidates::harnesses())))]
#[command(
    after_help = "Examples:\n  lanemux lane rehearse\n  lanemux lane rehearse --check 'cargo test' --cache target --reviewer codex"
)]
pub struct Args {
    #[command(flatten)]
    description: Description,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let lane = self.description.into_lane(String::new(), String::new())?;
        let steps = rehearse(cx, LaneRehearse { lane, project_file: None })?;
        let could_land = could_land(&steps);
        let said = if could_land { "a lane could land" } else { "a lane could not land" };
        cx.show(&serde_json::json!({ "ok": could_land, "steps": steps }), |_| said.into())?;
        Ok(u8::from(!could_land))
    }
}

pub fn could_land(steps: &[RehearsedStep]) -> bool {
    steps.iter().all(|step| matches!(step.status, StepStatus::Passed | StepStatus::Warning))
}

/// Gives the steps, and prints them unless `--json` is given.
pub fn rehearse(cx: &Invocation, request: LaneRehearse) -> Result<Vec<RehearsedStep>> {
    let print = |step: &RehearsedStep| if cx.json { Ok(()) } else { print(step) };
    let Rehearsal { mut steps, agents } =
        output::during("running the set-up and the check…", || cx.client.ask(request))?;
    steps.iter().try_for_each(print)?;
    for (role, new) in agents {
        let step = output::during(&format!("starting the {role}…"), || try_agent(&cx.client, &role, new))?;
        print(&step)?;
        steps.push(step);
    }
    Ok(steps)
}

fn try_agent(client: &Client, role: &str, new: NewSession) -> Result<RehearsedStep> {
    let (began, names) = (Instant::now(), vec![new.name.clone()]);
    let started =
        client.new_session(NewSession { answer_when: AnswerWhen::Ready { deadline: None }, ..new }, None, |_| {});
    let took = began.elapsed();
    let session = match started {
        Ok(started) => started.session,
        Err(error) => return Ok(RehearsedStep::of_error(role, StepStatus::Failed, error).taking(took)),
    };
    client.ask(request::Delete { names, force: true, is_unasked: false })?;
    let step = match session.state {
        State::Blocked => {
            RehearsedStep::new(role, StepStatus::Failed, format!("{} asks something as it starts", session.harness))
        }
        _ => RehearsedStep::new(role, StepStatus::Passed, format!("{} has started", session.harness)),
    };
    Ok(step.taking(took))
}

fn print(step: &RehearsedStep) -> Result<()> {
    let ink = match step.status {
        StepStatus::Passed => Ink::GOOD,
        StepStatus::Warning => Ink::WAITING,
        StepStatus::Failed | StepStatus::Unknown => Ink::BAD,
    };
    let took =
        step.seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).map(brief).unwrap_or_default();
    let status = output::paint(&format!("{:<7}", step.status), ink);
    let mut text = format!("{status}  {:<8}  {took:>5}  {}\n", one_line(&step.step), one_line(&step.message));
    let printed = inert(step.output.as_deref().unwrap_or_default());
    let last = Vec::from_iter(printed.trim_end().lines().rev().take(OUTPUT_LINES));
    text.extend(last.iter().rev().map(|line| format!("         │ {line}\n")));
    text.extend(step.hint.iter().map(|hint| format!("         hint: {}\n", one_line(hint))));
    output::verbatim(&text)
}
