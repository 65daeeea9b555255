use std::collections::BTreeMap;
use std::path::PathBuf;

use super::arguments::{RuleFlags, Text, key_value};
use super::{Invocation, output};
use crate::client::Started;
use crate::error::Result;
use crate::wire::{AnswerWhen, IfExists, MessageId, NewSession, Policy, Program, SessionView, State, Workplace};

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
    session: Session,
    /// Return without waiting for the agent to be ready
    #[arg(long)]
    no_wait: bool,
    /// Keep a session of this name if there is one, and send it nothing
    #[arg(long)]
    if_missing: bool,
}

/// What `new` and `run` can say about a session.
#[derive(clap::Args)]
pub struct Session {
    /// Make it a review box: it gives a verdict, and no agent can derail it
    #[arg(long)]
    review: bool,
    /// Work on a new branch, lanemux/NAME, in a git worktree of its own
    #[arg(long)]
    worktree: bool,
    /// Where that branch starts [default: what is checked out]
    #[arg(long, value_name = "REF", requires = "worktree")]
    base: Option<String>,
    /// A shell command to run in the worktree before the agent starts
    #[arg(long, value_name = "CMD", requires = "worktree")]
    setup: Option<String>,
    #[command(flatten)]
    agent: Agent,
}

/// What `lane add` can say about its worker too.
#[derive(clap::Args)]
pub struct Agent {
    /// The agent to run; see `lanemux harnesses`
    #[arg(short = 'm', long, conflicts_with = "argv")]
    harness: Option<String>,
    /// The directory to work in [default: this one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// How to answer the agent's permission requests [default: ask; read-only for a review; edits for a lane]
    #[arg(long)]
    policy: Option<Policy>,
    #[command(flatten)]
    rules: RuleFlags,
    /// One of the models that the agent offers
    #[arg(long)]
    model: Option<String>,
    /// One of the agent's modes, in place of the one that the policy picks
    #[arg(long)]
    mode: Option<String>,
    /// A tag; may be repeated
    #[arg(long = "tag", value_name = "K=V", value_parser = key_value)]
    tags: Vec<(String, String)>,
    /// Run the command after -- in a terminal, not over ACP
    #[arg(long, requires = "argv")]
    pty: bool,
    /// A command line to run in place of a harness
    #[arg(last = true)]
    argv: Vec<String>,
}

impl Session {
    pub fn describe(self, name: String) -> NewSession {
        let workplace = if self.worktree {
            Workplace::NewWorktree { base: self.base, setup: self.setup }
        } else {
            Workplace::Directory
        };
        NewSession { is_review_box: self.review, workplace, ..self.agent.describe(name) }
    }
}

impl Agent {
    pub fn describe(self, name: String) -> NewSession {
        let mut settings = BTreeMap::new();
        if let Some(model) = self.model {
            settings.insert("model".into(), model);
        }
        if let Some(mode) = self.mode {
            settings.insert("mode".into(), mode);
        }
        NewSession {
            name,
            program: Program::from_arguments(self.harness, self.argv, self.pty),
            cwd: self.cwd.unwrap_or_else(|| ".".into()),
            policy: self.policy,
            rules: self.rules.change(),
            settings,
            tags: self.tags.into_iter().collect(),
            ..NewSession::default()
        }
    }
}

pub fn start(cx: &Invocation, new: NewSession) -> Result<Started> {
    output::progress(&format!("starting {}…", new.name));
    let started = cx.client.new_session(new, None, output::note);
    output::progress("");
    started
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let new = NewSession {
            text: self.text.read()?,
            answer_when: if self.no_wait { AnswerWhen::Created } else { AnswerWhen::Ready { deadline: None } },
            if_exists: if self.if_missing { IfExists::Keep } else { IfExists::Fail },
            ..self.session.describe(self.name)
        };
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
        if let Some(branch) = &session.branch
            && !cx.json
        {
            output::note(&format!("it works on {branch}, in {}", session.cwd.display()));
        }
        // Blocked before it could take a task, by a dialog such as the one that asks for trust.
        if created && *state == State::Blocked && session.heard_at.is_none() {
            output::note(&format!("{name} needs an answer before it can work\nhint: lanemux pending {name}"));
            return Ok(5);
        }
        Ok(0)
    }
}
