//! The process of a job, which is this binary under a keeper.
//!
//! It reads one [`Job`] as a line of JSON, prints [`Said`] lines, and exits. The keeper spools those, so a job goes on
//! and its result is kept while there is no hub.

mod cache;
mod check;
mod commands;
mod set_up;
mod teardown;

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::wire::Worktree;
use crate::base::error::{Code, Context, Result};
use crate::base::home::Home;
use crate::core::job::Confinement;
use crate::core::job::{
    Checkout, FoundTarget, Job, JobResult, Original, Plan, PlanRequest, Question, SnapshotRequest, TargetRequest,
};
use crate::work::git::lane::secrets::KnownSecrets;
use crate::work::git::lane::{catch_up, combine, landing, pin, proposal, retire, revert, target};
use crate::work::git::{self, worktree};
use crate::work::sandbox;
use crate::work::sandbox::inside::Errand;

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

/// The first process of a sandbox.
pub fn run_in_sandbox() -> Result<()> {
    let mut errands = vec![
        Errand::new(commands::carry_out),
        Errand::new(sandbox::agent::run_inside),
        Errand::new(set_up::run_command),
        Errand::new(set_up::note_first),
        Errand::new(set_up::note_later),
        Errand::new(set_up::note_ready),
        Errand::new(teardown::run),
        Errand::new(teardown::run_noted),
    ];
    errands.extend(git::errands::all());
    sandbox::inside::serve(&errands)
}

fn perform(home: &Home, job: &Job) -> Result<JobResult> {
    match job {
        Job::Plan(request) => plan(home, request).map(JobResult::Plan),
        Job::Build(request) => set_up::build(home, request, print).map(JobResult::Build),
        Job::TakeBack(worktrees) => worktrees.iter().try_for_each(take_back).map(JobResult::TakeBack),
        Job::Inspect(worktrees) => inspect(worktrees).map(JobResult::Inspect),
        Job::InspectWithIgnored(worktrees) => {
            worktrees.iter().filter(|worktree| worktree.path.exists()).try_for_each(git::guard_output)?;
            inspect(worktrees).map(JobResult::InspectWithIgnored)
        }
        Job::Dismantle(worktree) => {
            if worktree.is_clone {
                teardown::undo_set_up(worktree);
            }
            worktree::remove(worktree).map(JobResult::Dismantle)
        }
        Job::Survey(request) => git::survey(&request.cwd, request.worktree.as_ref()).map(JobResult::Survey),
        Job::Frame(request) => Question::frame(home, request, print).map(JobResult::Frame),
        Job::Export(clone) => git::export::update_branch(clone).map(JobResult::Export),
        Job::TakeSnapshots(request) => take_snapshots(home, request).map(JobResult::TakeSnapshots),
        Job::FindTarget(request) => find_target(home, request).map(JobResult::FindTarget),
        Job::VetForge(request) => crate::work::forge::vetting::vet(home, request).map(JobResult::VetForge),
        Job::CreateTarget(request) => target::create(request).map(JobResult::CreateTarget),
        Job::Look(target) => target.look().map(JobResult::Look),
        Job::TrySigning(target) => landing::try_signing(target).map(JobResult::TrySigning),
        Job::Revert(request) => revert::revert(request).map(JobResult::Revert),
        Job::Pin(request) => pin::pin(request).map(JobResult::Pin),
        Job::Combine(request) => combine::combine(request).map(JobResult::Combine),
        Job::Check(request) => check::check(home, request).map(JobResult::Check),
        Job::ClearCheckout(request) => check::clear(home, request).map(JobResult::ClearCheckout),
        Job::CatchUp(request) => catch_up::catch_up(request).map(JobResult::CatchUp),
        Job::SetUp(request) => set_up::run_again(request).map(JobResult::SetUp),
        Job::Land(request) => landing::land(home, request).map(JobResult::Land),
        Job::Propose(request) => proposal::propose(home, request).map(JobResult::Propose),
        Job::Probe(request) => proposal::probe(request).map(JobResult::Probe),
        Job::FindMerge(request) => proposal::find_merge(request).map(JobResult::FindMerge),
        Job::FindObstacle(candidate) => landing::obstacle_for(candidate).map(JobResult::FindObstacle),
        Job::Follow(request) => landing::follow(request).map(JobResult::Follow),
        Job::Retire(request) => {
            let worktree = &request.folder.worktree;
            let mut failure = teardown::undo_set_up(worktree);
            if let Some(failure) = &mut failure {
                failure.output = KnownSecrets::of(&request.target)?.mask(&failure.output, &worktree.base_commit);
            }
            retire::retire(home, request).map(|retired| JobResult::Retire((retired, failure)))
        }
    }
}

fn find_target(home: &Home, request: &TargetRequest) -> Result<FoundTarget> {
    let mut found = target::find(home, request)?;
    let tried =
        request.sandbox.as_ref().map(|confinement| sandbox::require_usable(home, &found.target.source(), confinement));
    match tried {
        Some(Err(error)) if error.code == Code::SandboxUnavailable => found.cannot_be_confined = Some(error),
        tried => tried.unwrap_or(Ok(()))?,
    }
    Ok(found)
}

fn take_snapshots(home: &Home, SnapshotRequest { brief, snapshots }: &SnapshotRequest) -> Result<()> {
    for snapshot in snapshots {
        brief.take_snapshot(snapshot)?;
        if snapshot.is_clone {
            set_up::enclose(home, &brief.change.checkout, snapshot, &Confinement::default())?;
        }
    }
    Ok(())
}

fn take_back(worktree: &Worktree) -> Result<()> {
    teardown::undo_set_up(worktree);
    worktree::take_back(worktree)
}

fn inspect(worktrees: &[Worktree]) -> Result<Vec<Vec<String>>> {
    worktrees.iter().try_for_each(git::require_unlocked)?;
    Ok(worktrees.iter().map(git::unsaved).collect())
}

/// A fork starts from its original's files as they are, and its work is measured from the same base.
fn plan(home: &Home, PlanRequest { name, cwd, base, is_name_free, original, sandbox }: &PlanRequest) -> Result<Plan> {
    let base = if original.is_some() { Some("HEAD") } else { base.as_deref() };
    let source = Checkout::around(cwd)?;
    sandbox.iter().try_for_each(|confinement| sandbox::require_usable(home, &source, confinement))?;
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

fn print(line: &str) {
    say(&Said::Output(line.into()));
}

/// Prints a line. That can fail only if the keeper is gone, which ends this process anyway.
fn say(said: &Said) {
    let _ = writeln!(io::stdout(), "{}", serde_json::json!(said));
}
