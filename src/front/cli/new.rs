use std::collections::BTreeMap;
use std::path::PathBuf;

use super::arguments::{RuleFlags, Text, key_value, variables};
use super::attachments::Attachments;
use super::{Invocation, candidates, output};
use crate::api::wire::{
    AnswerWhen, Beginning, Equipment, IfExists, MessageId, NewSession, Policy, Program, SessionView, Started, State,
    Workplace,
};
use crate::base::error::{Error, Result};

/// Start a session, with TEXT as its first task
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux new api -m codex --policy edits \"add paging to /orders\"
  lanemux new ui -m claude --worktree --setup \"npm ci\" -f brief.md
  lanemux new fix --worktree --policy edits --allow \"cargo test\" --deny \"git push\" -f bug.md
  lanemux new check --review -m claude -f brief.md
  lanemux new mine -- my-agent --acp")]
pub struct Args {
    /// 1 to 64 letters, digits, `.`, `_` or `-`; HOST/NAME starts it on another machine
    name: String,
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    attachments: Attachments,
    /// Continue a conversation that began outside lanemux; ID is the agent's own id for it
    #[arg(long, value_name = "ID")]
    adopt: Option<String>,
    /// Return without waiting for the agent to be ready
    #[arg(long)]
    no_wait: bool,
    /// Keep a session of this name if there is one, and send it nothing
    #[arg(long)]
    if_missing: bool,
    #[command(flatten)]
    session: Session,
}

/// What `new` and `run` can say about a session.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("own_folder").multiple(true))]
pub struct Session {
    /// Make it a review box: a reviewer that gives a verdict, and that other agents cannot interrupt
    #[arg(long)]
    review: bool,
    /// Work on a new branch, lanemux/NAME, in a git worktree of its own
    #[arg(long, group = "own_folder", help_heading = WHERE)]
    worktree: bool,
    /// Like --worktree, in a sandbox where the agent may run anything unasked
    #[arg(long, group = "own_folder", overrides_with = "no_sandbox", help_heading = WHERE)]
    sandbox: bool,
    /// Undo an earlier --sandbox
    #[arg(long, help_heading = WHERE)]
    no_sandbox: bool,
    /// Where that branch starts [default: what is checked out]
    #[arg(long, value_name = "REF", requires = "own_folder", help_heading = WHERE)]
    base: Option<String>,
    /// A shell command to run in the worktree before the agent starts
    #[arg(long, value_name = "CMD", requires = "own_folder", help_heading = WHERE)]
    setup: Option<String>,
    #[command(flatten)]
    agent: Agent,
}

const WHERE: &str = "Directory options";
const AGENT: &str = "Agent options";

/// The flags that describe an agent. `new`, `run` and `lane add` share them.
#[derive(clap::Args)]
pub struct Agent {
    /// A tag; may be repeated
    #[arg(long = "tag", value_name = "K=V", value_parser = key_value)]
    tags: Vec<(String, String)>,
    /// The directory to work in [default: this one]
    #[arg(long, value_name = "DIR", help_heading = WHERE)]
    cwd: Option<PathBuf>,
    /// The agent to run; see `lanemux harnesses`
    #[arg(short = 'm', long, conflicts_with = "argv", help_heading = AGENT, add = candidates::harnesses())]
    harness: Option<String>,
    /// The model; `lanemux show` lists those that an agent offers
    #[arg(long, help_heading = AGENT)]
    model: Option<String>,
    /// Reasoning effort, such as low or high
    #[arg(long, value_name = "LEVEL", help_heading = AGENT)]
    effort: Option<String>,
    /// The agent's own mode, such as plan [default: the one that goes with the policy]
    #[arg(long, help_heading = AGENT)]
    mode: Option<String>,
    /// Any other option that it offers, as `lanemux show` lists them; may be repeated
    #[arg(long = "set", value_name = "K=V", value_parser = key_value, help_heading = AGENT)]
    options: Vec<(String, String)>,
    /// A variable for it, which is never stored or shown; may be repeated
    #[arg(long = "env", value_name = "K=V", help_heading = AGENT)]
    variables: Vec<String>,
    /// Give it the MCP server of `[mcp.NAME]` in the configuration; may be repeated
    #[arg(long = "mcp", value_name = "NAME", help_heading = AGENT)]
    servers: Vec<String>,
    /// Run the command after -- in a terminal, not over ACP
    #[arg(long, requires = "argv", help_heading = AGENT)]
    pty: bool,
    /// How to answer the agent's permission requests [default: ask; read-only for a review; edits for a lane]
    #[arg(long, help_heading = super::arguments::PERMISSIONS)]
    policy: Option<Policy>,
    #[command(flatten)]
    rules: RuleFlags,
    /// A command line to run in place of a harness
    #[arg(last = true)]
    argv: Vec<String>,
}

impl Session {
    pub fn describe(self, name: String) -> Result<NewSession> {
        let workplace = if self.worktree || self.sandbox {
            Workplace::NewWorktree { base: self.base, setup: self.setup }
        } else {
            Workplace::Directory
        };
        Ok(NewSession { is_review_box: self.review, workplace, sandbox: self.sandbox, ..self.agent.describe(name)? })
    }
}

impl Agent {
    pub fn describe(self, name: String) -> Result<NewSession> {
        let mut settings = BTreeMap::from_iter(self.options);
        if settings.contains_key("policy") {
            return Err(Error::usage("the policy is no option of the agent's").hint("give it with --policy"));
        }
        let named = [("model", self.model), ("effort", self.effort), ("mode", self.mode)];
        settings.extend(named.into_iter().filter_map(|(key, value)| Some((key.into(), value?))));
        Ok(NewSession {
            name,
            program: Program::from_arguments(self.harness, self.argv, self.pty),
            cwd: self.cwd.unwrap_or_else(|| ".".into()),
            policy: self.policy,
            rules: self.rules.change(),
            settings,
            tags: self.tags.into_iter().collect(),
            equipment: Equipment { mcp: self.servers, ..Equipment::default() },
            variables: variables(&self.variables)?,
            ..NewSession::default()
        })
    }
}

pub fn start(cx: &Invocation, new: NewSession) -> Result<Started> {
    output::during(&format!("starting {}…", new.name), || cx.client.new_session(new, None, output::note))
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let (text, attachments) = (self.text.read()?, self.attachments.read()?);
        if text.is_none() && !attachments.is_empty() {
            return Err(Error::usage("there is no task for the attachment to go with").hint("give TEXT, or -f FILE"));
        }
        let new = NewSession {
            text,
            attachments,
            beginning: self.adopt.map_or(Beginning::Fresh, Beginning::Adopt),
            answer_when: if self.no_wait { AnswerWhen::Created } else { AnswerWhen::Ready { deadline: None } },
            if_exists: if self.if_missing { IfExists::Keep } else { IfExists::Fail },
            ..self.session.describe(self.name)?
        };
        start_and_report(cx, new)
    }
}

/// Gives the exit code.
pub fn start_and_report(cx: &Invocation, new: NewSession) -> Result<u8> {
    let Started { session, message, created } = start(cx, new)?;
    let SessionView { name, harness, state, .. } = &session;

    #[derive(serde::Serialize)]
    struct Shown<'a> {
        #[serde(flatten)]
        session: &'a SessionView,
        message: Option<MessageId>,
        created: bool,
    }
    cx.show(&Shown { session: &session, message, created }, |_| match message {
        _ if !created => format!("{name} ({harness}) already exists, and is {state}"),
        Some(task) => format!("{name} ({harness}) has its task, {task}"),
        None => format!("{name} ({harness}) is {state}"),
    })?;
    if let Some(branch) = &session.branch {
        cx.note(&format!("it works on {branch}, in {}", session.cwd.display()));
    }
    // The agent is blocked before its first task, for example by a dialog that asks whether to trust the folder.
    if created && *state == State::Blocked && session.heard_at.is_none() {
        output::note(&format!("{name} needs an answer before it can work\nhint: lanemux pending {name}"));
        return Ok(5);
    }
    Ok(0)
}
