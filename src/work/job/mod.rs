//! A job: one slow piece of work, such as git, a `--setup` command or a check, done by a process under a keeper.
//!
//! The process is this binary. It reads one [`Task`] as a line of JSON, prints [`Said`] lines, and exits. The keeper
//! spools those, so a job goes on and its result is kept while there is no hub. What a job is for, and what comes after
//! it, is decided in `operation/` and `lane/`.

mod cache;
mod check;
mod lane;
pub mod lane_task;
mod task;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::api::wire::Worktree;
use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::Home;
use crate::work::git::{self, Checkout, worktree};
use crate::work::review::Question;
use crate::work::runner::{self, Output, Runner};
use lane_task::FolderSetUp;
pub use task::{Original, Plan, Product, Said, Task};

/// Gives the exit code, which is 0 only if the task succeeded. The keeper ends whatever a failed job has left running.
pub fn run(home: &Home) -> Result<u8> {
    let mut line = String::new();
    io::stdin().read_line(&mut line).context("read the task")?;
    let task = serde_json::from_slice(line.as_bytes()).context("understand the task")?;
    // The input closes when the job is told to stop, and when its keeper dies.
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    });
    let result = perform(home, task);
    let code = if result.is_ok() { 0 } else { 1 };
    say(&Said::Result(result));
    Ok(code)
}

fn perform(home: &Home, task: Task) -> Result<Product> {
    match task {
        Task::Plan { name, cwd, is_name_free, original: Some(original), .. } => {
            product(plan_fork(home, &name, &cwd, is_name_free, original)?)
        }
        Task::Plan { name, cwd, base, is_name_free, original: None } => {
            product(plan(home, &name, &cwd, base.as_deref(), is_name_free)?)
        }
        Task::Build { plan, setup, for_lane } => product(build(&plan, setup.as_deref(), for_lane.as_ref())?),
        Task::TakeBack(worktrees) => {
            for worktree in &worktrees {
                runner::kill_leftovers(&worktree.path);
                worktree::take_back(worktree)?;
            }
            product(())
        }
        Task::Inspect(worktrees) => product(inspect(&worktrees)?),
        Task::InspectWithIgnored(worktrees) => {
            worktrees.iter().filter(|worktree| worktree.path.exists()).try_for_each(git::guard_output)?;
            product(inspect(&worktrees)?)
        }
        Task::Dismantle(worktree) => {
            if worktree.is_clone {
                runner::kill_leftovers(&worktree.path);
            }
            product(worktree::remove(&worktree)?)
        }
        Task::Lane(task) => lane::perform(home, *task),
        Task::Survey { cwd, worktree } => product(git::survey(&cwd, worktree.as_ref())?),
        Task::Frame(request) => product(Question::frame(home, &request, print)?),
        Task::TakeSnapshots { brief, snapshots } => {
            for snapshot in &snapshots {
                git::take_snapshot(&brief.change.checkout, snapshot, &brief.commit, &brief.tree)?;
                brief.attach_to(&snapshot.path)?;
            }
            product(())
        }
    }
}

fn product(value: impl Serialize) -> Result<Product> {
    Ok(Product(serde_json::to_value(value).context("write the job's result")?))
}

fn inspect(worktrees: &[Worktree]) -> Result<Vec<Vec<String>>> {
    worktrees.iter().try_for_each(git::require_unlocked)?;
    Ok(worktrees.iter().map(git::unsaved).collect())
}

fn plan(home: &Home, name: &str, cwd: &Path, base: Option<&str>, is_name_free: bool) -> Result<Plan> {
    let source = Checkout::around(cwd)?;
    let worktree = worktree::plan(home, &source, name, base)?;
    if is_name_free {
        worktree::require_vacant(&worktree)?;
        if base.is_none() && source.has_edits() {
            print("the worktree starts from the last commit, without this checkout's uncommitted changes");
        }
    }
    let cwd = same_place_in(&worktree, &source, cwd);
    Ok(Plan { source, worktree, cwd, files: None })
}

/// A fork starts from its original's files as they are, and its work is measured from the same base.
fn plan_fork(home: &Home, name: &str, cwd: &Path, is_name_free: bool, original: Original) -> Result<Plan> {
    let mut plan = plan(home, name, cwd, Some("HEAD"), is_name_free)?;
    plan.files = Some(plan.source.write_working_tree()?);
    if let Some(worktree) = original.worktree {
        plan.worktree.base = worktree.base;
    }
    Ok(plan)
}

fn same_place_in(worktree: &Worktree, source: &Checkout, cwd: &Path) -> PathBuf {
    let within = cwd.strip_prefix(source.top()).unwrap_or(Path::new(""));
    worktree.path.iter().chain(within).collect()
}

fn build(plan: &Plan, setup: Option<&str>, for_lane: Option<&FolderSetUp>) -> Result<()> {
    worktree::build(&plan.source, &plan.worktree)?;
    if for_lane.is_none() {
        git::include::warnings(&plan.source)?.iter().for_each(|warning| print(warning));
    }
    if let Some(tree) = &plan.files {
        worktree::write_uncommitted(&plan.worktree, tree)?;
    }
    match (setup, for_lane) {
        (Some(command), Some(terms)) => lane::set_up_new_folder(plan, command, terms)?,
        (Some(command), None) => set_up(command, &plan.worktree.path)?,
        (None, _) => {}
    }
    git::note_ready(&plan.worktree)?;
    std::fs::create_dir_all(&plan.cwd).context(format_args!("create {}", plan.cwd.display()))
}

/// The `--setup` of a session. What it starts in the background goes on.
fn set_up(command: &str, worktree: &Path) -> Result<()> {
    let mut runner = Runner::new(worktree, None);
    let ending = runner.run(runner::program("/bin/sh", &["-c", command]), &mut Output::shown(print));
    runner.leave_running();
    match ending.context("run the --setup command")? {
        ending if ending.is_success() => Ok(()),
        ending => {
            Err(Error::new(Code::GitSetupFailed, format!("the --setup command {}: {command}", ending.in_words())))
        }
    }
}

fn print(line: &str) {
    say(&Said::Output(line.into()));
}

/// It can fail only if the keeper is gone, which ends this process.
fn say(said: &Said) {
    let _ = writeln!(io::stdout(), "{}", serde_json::json!(said));
}
