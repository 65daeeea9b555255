//! The process of a job, which is this binary under a keeper.
//!
//! It reads one [`Job`] as a line of JSON, prints [`Said`] lines, and exits. The keeper spools those, so a job goes on
//! and its result is kept while there is no hub.

mod cache;
mod check;

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::wire::Worktree;
use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::Home;
use crate::base::text;
use crate::core::job::{
    BuildRequest, Checkout, FolderSetUp, Job, JobResult, Original, Plan, PlanRequest, Question, SetUpRequest,
    SnapshotRequest,
};
use crate::work::git::lane::{catch_up, combine, landing, notes, pin, retire, target};
use crate::work::git::{self, worktree};
use crate::work::runner::{self, Invocation, Output, Runner};

/// A line that a job prints.
#[derive(Serialize, Deserialize)]
pub enum Said {
    /// A line for the person.
    Output(String),
    /// The job's last line, which [`Job::read_result`] reads.
    Result(Result<Value>),
}

/// Gives the exit code, which is 0 only if the job succeeded. The keeper ends whatever a failed job has left running.
pub fn run(home: &Home) -> Result<u8> {
    let mut line = String::new();
    io::stdin().read_line(&mut line).context("read the job")?;
    let job = serde_json::from_slice(line.as_bytes()).context("understand the job")?;
    // The input closes when the job is told to stop, and when its keeper dies.
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    });
    let result = perform(home, &job).and_then(JobResult::into_json);
    let code = if result.is_ok() { 0 } else { 1 };
    say(&Said::Result(result));
    Ok(code)
}

fn perform(home: &Home, job: &Job) -> Result<JobResult> {
    match job {
        Job::Plan(request) => plan(home, request).map(JobResult::Plan),
        Job::Build(request) => build(request).map(JobResult::Build),
        Job::TakeBack(worktrees) => worktrees.iter().try_for_each(take_back).map(JobResult::TakeBack),
        Job::Inspect(worktrees) => inspect(worktrees).map(JobResult::Inspect),
        Job::InspectWithIgnored(worktrees) => {
            worktrees.iter().filter(|worktree| worktree.path.exists()).try_for_each(git::guard_output)?;
            inspect(worktrees).map(JobResult::InspectWithIgnored)
        }
        Job::Dismantle(worktree) => {
            if worktree.is_clone {
                runner::kill_leftovers(&worktree.path);
            }
            worktree::remove(worktree).map(JobResult::Dismantle)
        }
        Job::Survey(request) => git::survey(&request.cwd, request.worktree.as_ref()).map(JobResult::Survey),
        Job::Frame(request) => Question::frame(home, request, print).map(JobResult::Frame),
        Job::TakeSnapshots(SnapshotRequest { brief, snapshots }) => {
            snapshots.iter().try_for_each(|snapshot| brief.take_snapshot(snapshot)).map(JobResult::TakeSnapshots)
        }
        Job::FindTarget(request) => target::find(home, request).map(JobResult::FindTarget),
        Job::CreateTarget(request) => target::create(request).map(JobResult::CreateTarget),
        Job::Look(target) => target.look().map(JobResult::Look),
        Job::Pin(request) => pin::pin(request).map(JobResult::Pin),
        Job::Combine(request) => combine::combine(request).map(JobResult::Combine),
        Job::Check(request) => check::check(home, request).map(JobResult::Check),
        Job::ClearCheckout(request) => check::clear(home, request).map(JobResult::ClearCheckout),
        Job::CatchUp(request) => catch_up::catch_up(request).map(JobResult::CatchUp),
        Job::SetUp(SetUpRequest { folder, target, command, timeout }) => {
            let failure = check::set_up(&folder.worktree, target, command, *timeout)?;
            notes::note_later_set_up(folder).map(|()| JobResult::SetUp(failure))
        }
        Job::Land(request) => landing::land(home, request).map(JobResult::Land),
        Job::FindObstacle(candidate) => landing::obstacle_for(candidate).map(JobResult::FindObstacle),
        Job::Follow(request) => landing::follow(request).map(JobResult::Follow),
        Job::Retire(request) => {
            runner::kill_leftovers(&request.folder.worktree.path);
            retire::retire(home, request).map(JobResult::Retire)
        }
    }
}

fn take_back(worktree: &Worktree) -> Result<()> {
    runner::kill_leftovers(&worktree.path);
    worktree::take_back(worktree)
}

fn inspect(worktrees: &[Worktree]) -> Result<Vec<Vec<String>>> {
    worktrees.iter().try_for_each(git::require_unlocked)?;
    Ok(worktrees.iter().map(git::unsaved).collect())
}

/// A fork starts from its original's files as they are, and its work is measured from the same base.
fn plan(home: &Home, PlanRequest { name, cwd, base, is_name_free, original }: &PlanRequest) -> Result<Plan> {
    let base = if original.is_some() { Some("HEAD") } else { base.as_deref() };
    let source = Checkout::around(cwd)?;
    let mut worktree = worktree::plan(home, &source, name, base)?;
    if *is_name_free {
        worktree::require_vacant(&worktree)?;
        if base.is_none() && source.has_edits() {
            print("the worktree starts from the last commit, without this checkout's uncommitted changes");
        }
    }
    if let Some(Original { worktree: Some(forked) }) = original {
        worktree.base.clone_from(&forked.base);
    }
    let files = original.as_ref().map(|_| source.write_working_tree()).transpose()?;
    let within = cwd.strip_prefix(source.top()).unwrap_or(Path::new(""));
    Ok(Plan { cwd: worktree.path.iter().chain(within).collect(), source, worktree, files })
}

fn build(BuildRequest { plan, setup, for_lane }: &BuildRequest) -> Result<()> {
    worktree::build(&plan.source, &plan.worktree)?;
    if for_lane.is_none() {
        git::include::warnings(&plan.source)?.iter().for_each(|warning| print(warning));
    }
    if let Some(tree) = &plan.files {
        worktree::write_uncommitted(&plan.worktree, tree)?;
    }
    match (setup, for_lane) {
        (Some(command), Some(terms)) => set_up_for_worker(command, &plan.worktree, terms)?,
        (Some(command), None) => set_up(command, &plan.worktree.path)?,
        (None, _) => {}
    }
    git::note_ready(&plan.worktree)?;
    std::fs::create_dir_all(&plan.cwd).context(format_args!("create {}", plan.cwd.display()))
}

fn set_up_for_worker(command: &str, worktree: &Worktree, terms: &FolderSetUp) -> Result<()> {
    let failure = check::set_up(worktree, &terms.target, command, terms.timeout)?;
    let Some(failure) = failure.filter(|_| !terms.may_fail) else { return notes::note_first_set_up(worktree) };
    let said = text::tail(failure.output.trim_end(), 2048);
    Err(Error::new(Code::GitSetupFailed, format!("the set-up {} in the worker's folder: {said}", failure.ending)))
}

/// The `--setup` of a session. What it starts in the background goes on.
fn set_up(command: &str, worktree: &Path) -> Result<()> {
    let mut runner = Runner::default();
    let ending =
        runner.run(&Invocation::new(["/bin/sh", "-c", command]).within(worktree, None), &mut Output::shown(print));
    runner.leave_running();
    let ending = ending.context("run the --setup command")?;
    let failure = || Error::new(Code::GitSetupFailed, format!("the --setup command {}: {command}", ending.in_words()));
    if ending.is_success() { Ok(()) } else { Err(failure()) }
}

fn print(line: &str) {
    say(&Said::Output(line.into()));
}

/// Prints a line. That can fail only if the keeper is gone, which ends this process anyway.
fn say(said: &Said) {
    let _ = writeln!(io::stdout(), "{}", serde_json::json!(said));
}
