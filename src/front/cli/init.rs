use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::lane::rehearse::{could_land, rehearse};
use super::{Invocation, candidates, output};
use crate::api::wire::{LaneRehearse, NewLane, NewSession};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::text;
use crate::client::Client;
use crate::client::remote::protocol::Chore;
use crate::config::{PROJECT_FILE, Project};
use crate::core::proposal::Proposal;

/// Propose a .lanemux.toml for this repository, rehearse it, and write it if you agree
///
/// It knows Cargo, npm, pnpm, yarn, uv, pip, Go and make. It never overwrites a file, and writes none that has failed its
/// rehearsal. The flags replace what it would propose.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanemux init\n  lanemux init --yes -m claude --reviewer codex\n  lanemux init --check 'make unit'"
)]
pub struct Args {
    /// A directory in the repository [default: this one]
    directory: Option<PathBuf>,
    /// Write and trust the file without asking
    #[arg(short, long)]
    yes: bool,
    /// The agent that does the work [default: the default harness]
    #[arg(short = 'm', long, add = candidates::harnesses())]
    harness: Option<String>,
    /// A harness that has to say SHIP; may be repeated
    #[arg(long = "reviewer", value_name = "HARNESS[:MODEL]", add = candidates::harnesses())]
    reviewers: Vec<String>,
    /// The shell command that prepares a clone; '' for none
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// The shell command that has to pass
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Ignored folders to keep from one check to the next; may be repeated
    #[arg(long, value_name = "GLOB")]
    cache: Option<Vec<String>>,
    /// Have lanes run with no sandbox
    #[arg(long)]
    no_sandbox: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let (client, directory) = (&cx.client, self.directory.clone().unwrap_or_else(|| ".".into()));
        let found = match &client.host {
            Some(host) => client.have_done(host, Chore::Propose { directory: directory.clone() })?,
            None => propose(client, &directory)?,
        };
        let proposal = self.amend(found)?;
        let text = proposal.to_toml();
        if !cx.json {
            let tools = if proposal.tools.is_empty() {
                String::new()
            } else {
                format!(" for {}", proposal.tools.join(" and "))
            };
            output::lines(&format!("# {PROJECT_FILE}{tools}\n{text}\n"))?;
        }
        let lane =
            NewLane { worker: NewSession { cwd: directory.clone(), ..NewSession::default() }, ..NewLane::default() };
        let steps = rehearse(cx, LaneRehearse { lane, project_file: Some(text.clone()) })?;
        let has_passed = could_land(&steps);
        let path = match &client.host {
            _ if !has_passed || !(self.yes || agrees(cx)?) => None,
            Some(host) => Some(client.have_done(host, Chore::WriteProjectFile { directory, text: text.clone() })?),
            None => Some(write(client, &directory, &text)?),
        };
        let said = match &path {
            Some(path) => format!("{} is written and trusted; next: lanemux lane import TICKETS, or lane watch --label LABEL", path.display()),
            None if has_passed => "nothing is written; to write and trust it: lanemux init --yes".into(),
            None => "nothing is written, since a lane could not land; mend that, or give other commands with --setup and --check".into(),
        };
        let data =
            json!({ "ok": has_passed, "written": path.is_some(), "path": path, "content": text, "steps": steps });
        cx.show(&data, |_| said)?;
        Ok(u8::from(!has_passed))
    }

    fn amend(&self, found: Proposal) -> Result<Proposal> {
        let proposal = Proposal {
            setup: self.setup.clone().or(found.setup).filter(|setup| !setup.trim().is_empty()),
            check: self.check.clone().or(found.check),
            cache: self.cache.clone().unwrap_or(found.cache).into_iter().filter(|glob| !glob.is_empty()).collect(),
            harness: self.harness.clone(),
            reviewers: self.reviewers.clone(),
            leaves_sandbox: self.no_sandbox,
            tools: found.tools,
        };
        if proposal.check.is_none() {
            let why = "init recognises nothing to test at the repository's top: it knows Cargo.toml, package.json with a test \
                script, pyproject.toml, setup.py, requirements.txt, go.mod, and a Makefile with a test or a check";
            return Err(Error::new(Code::UsageNoProject, why).hint("lanemux init --check CMD [--setup CMD]"));
        }
        Ok(proposal)
    }
}

/// With nobody to ask, the answer is no.
fn agrees(cx: &Invocation) -> Result<bool> {
    if cx.json || !std::io::stdin().is_terminal() {
        return Ok(false);
    }
    let _ = write!(std::io::stderr(), "Write and trust this {PROJECT_FILE}? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).context("read the answer")?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}

/// The project around this directory, which has to be without a file of its own.
fn new_project(client: &Client, directory: &Path) -> Result<Project> {
    let project = super::trust::project_around(client, directory)?;
    if project.file().symlink_metadata().is_ok() {
        let exists = format!("{} exists, and init never overwrites it", project.file().display());
        return Err(Error::new(Code::ConfigExists, exists).hint("to try it: lanemux trust; lanemux lane rehearse"));
    }
    Ok(project)
}

pub fn propose(client: &Client, directory: &Path) -> Result<Proposal> {
    let Project(top) = new_project(client, directory)?;
    // A file that is not text still shows that it is there.
    Ok(Proposal::for_files(&|name| Some(text::decode(&std::fs::read(top.join(name)).ok()?).unwrap_or_default())))
}

/// Gives the file's path.
pub fn write(client: &Client, directory: &Path, text: &str) -> Result<PathBuf> {
    client.require_person("decide what is trusted")?;
    let project = new_project(client, directory)?;
    let file = project.file();
    let written = std::fs::File::create_new(&file).and_then(|mut new| new.write_all(text.as_bytes()));
    written.context(format_args!("write {}", file.display()))?;
    project.trust(&client.home).map(|_| file)
}
