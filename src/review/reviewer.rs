//! Finding the box that already has a question, or starting one.
//!
//! A question that is asked again gets a new box, `NAME.2` and so on, and only the last one counts. That way nobody
//! needs authority over a box that another agent started, and no command loses the review that it is waiting for.

use std::time::Duration;

use sha2::{Digest, Sha256};

use super::Brief;
use crate::client::Client;
use crate::error::{Code, Context, Error, Result};
use crate::git::{self, Snapshot};
use crate::harness::Config;
use crate::review_box::HARNESS_SUFFIX;
use crate::time::Time;
use crate::wire::{
    Details, Env, Harvest, NewSession, Request, SessionView, Starting, State, Status, Target, TurnResult, Worktree,
};

/// How long a command waits for agents that have given their verdicts to exit.
const RETIREMENT: Duration = Duration::from_secs(5);

/// Raised whenever a verdict that an earlier release stored can no longer be trusted.
const GATE_VERSION: u32 = 2;

pub struct Reviewer<'a> {
    client: &'a Client,
    brief: &'a Brief,
    harness: String,
    /// The name of the first box to have this question.
    stem: String,
    /// The boxes that have had it, by their attempt's number.
    earlier: Vec<(u32, SessionView)>,
}

pub struct Review {
    pub harness: String,
    /// The box, and the task that it was made for. Nothing else that it is told can give the verdict.
    pub target: Target,
    /// An earlier command asked for it.
    pub reused: bool,
}

impl<'a> Reviewer<'a> {
    /// One for each time that a harness is named, or one of the default harness.
    pub fn panel(client: &'a Client, config: &Config, brief: &'a Brief, harnesses: &[String]) -> Result<Vec<Self>> {
        let default = harnesses.is_empty().then(|| config.default_name(&Env::for_child(), &brief.change.checkout.root));
        let sessions: Vec<SessionView> = client.ask(Request::List { watch: false })?;
        let mut panel: Vec<Self> = Vec::new();
        for harness in harnesses.iter().chain(&default.transpose()?) {
            let harness = harness.strip_suffix(HARNESS_SUFFIX).unwrap_or(harness);
            let seat = panel.iter().filter(|other| other.harness == harness).count();
            let stem = stem(config, harness, seat, brief)?;
            let earlier = sessions.iter().filter_map(|other| Some((attempt(&stem, &other.name)?, other.clone())));
            panel.push(Self { client, brief, harness: harness.into(), earlier: earlier.collect(), stem });
        }
        Ok(panel)
    }

    /// The last review of this question, if it has a verdict or may yet have one. A failure is never an answer.
    pub fn rejoin(&self) -> Result<Option<Review>> {
        let Some((_, last)) = self.earlier.iter().max_by_key(|(attempt, _)| attempt) else { return Ok(None) };
        let review = match self.client.new_session(self.inquiry(&last.name), None, |_| {}) {
            Ok(Starting::Ready { message: Some(message), .. }) => self.review(&last.name, message, true),
            Err(error) if error.code != Code::SessionExists => return Err(error),
            // It has just been removed, or has only the name of a review.
            _ => return Ok(None),
        };
        let query = Harvest { targets: Some(vec![review.target.clone()]), ..Harvest::default() };
        let is_usable = |result: &TurnResult| match result.status {
            Status::Queued | Status::Running | Status::Blocked => last.waiting.is_none(),
            _ => result.verdict.is_some(),
        };
        Ok(self.client.harvest(query, |_| {})?.0.results.iter().any(is_usable).then_some(review))
    }

    /// Fails as `start` would for a harness that cannot be run, but makes nothing.
    pub fn check(&self) -> Result<()> {
        self.client.new_session(self.inquiry(&self.next_name()), None, |_| {}).map(drop)
    }

    pub fn start(&self, note: impl FnMut(&str)) -> Result<Review> {
        let snapshot =
            Snapshot::take(&self.client.home, &self.brief.change, &self.brief.commit, &self.brief.shield.tree)?;
        self.brief.attach_to(&snapshot.worktree.path)?;
        let name = self.next_name();
        let new = self.session(&name, snapshot.worktree.clone());
        let Starting::Ready { message: Some(message), created, .. } = self.client.new_session(new, None, note)? else {
            return Err(Error::new(Code::HubProtocol, format!("the hub did not say which task `{name}` has")));
        };
        // If it was not created, an identical command got there first, with a snapshot of its own.
        if created {
            snapshot.hand_over();
            self.remove_superseded();
        }
        Ok(self.review(&name, message, !created))
    }

    /// Those that are another agent's stay, and do no harm.
    fn remove_superseded(&self) {
        for (_, old) in self.earlier.iter().filter(|(_, old)| old.state == State::Stopped) {
            if matches!(self.client.new_session(self.inquiry(&old.name), None, |_| {}), Ok(Starting::Ready { .. })) {
                let remove = Request::Remove { names: vec![old.name.clone()], force: true, check: false };
                let _ = self.client.ask::<Vec<Details>>(remove);
            }
        }
    }

    fn next_name(&self) -> String {
        let last = self.earlier.iter().map(|(attempt, _)| *attempt).max();
        last.map_or_else(|| self.stem.clone(), |last| format!("{}.{}", self.stem, u64::from(last) + 1))
    }

    fn review(&self, name: &str, message: crate::wire::MessageId, reused: bool) -> Review {
        let target = Target { name: name.into(), message: Some(message), worktree: None };
        Review { harness: self.harness.clone(), target, reused }
    }

    fn session(&self, name: &str, snapshot: Worktree) -> NewSession {
        NewSession {
            name: name.into(),
            harness: Some(self.harness.clone()),
            review: true,
            cwd: snapshot.path.clone(),
            text: Some(self.brief.prompt.clone()),
            worktree: Some(snapshot),
            single_use: true,
            if_missing: true,
            ..NewSession::default()
        }
    }

    /// Asks whether that box exists, or else could be made.
    fn inquiry(&self, name: &str) -> NewSession {
        let git::Checkout { root, repository } = &self.brief.change.checkout;
        let planned = Worktree { repository: repository.clone(), path: root.clone(), ..Worktree::default() };
        NewSession { check: true, ..self.session(name, planned) }
    }
}

/// The harness counts as it is configured today, so that another model behind the same name is asked anew. `seat` tells
/// apart the reviewers that have the same harness.
fn stem(config: &Config, harness: &str, seat: usize, Brief { change, shield, focus, .. }: &Brief) -> Result<String> {
    let profile = config.resolve(&format!("{harness}{HARNESS_SUFFIX}"));
    // A misspelt name is reported as it was typed.
    let profile = profile.map_err(|error| config.resolve(harness).err().unwrap_or(error))?;
    let material = (&change.checkout.repository, &change.base, &change.tree, &shield.tree, focus);
    let question = (GATE_VERSION, material, harness, seat, profile);
    let question = serde_json::to_vec(&question).context("describe the review")?;
    let digest: String = Sha256::digest(question)[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    let label: String = harness.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(24).collect();
    Ok(format!("review-{label}-{digest}"))
}

fn attempt(stem: &str, name: &str) -> Option<u32> {
    match name.strip_prefix(stem)? {
        "" => Some(1),
        rest => rest.strip_prefix('.')?.parse().ok(),
    }
}

/// Returns when the boxes of ended reviews have stopped and their snapshots are gone. The hub sees to both anyway;
/// this is for the script that looks straight away.
pub fn await_retirement(client: &Client, results: &[&TurnResult]) -> Result<()> {
    let has_ended = |name: &str| results.iter().any(|result| result.session == name && result.status.has_ended());
    let mut call = client.open(Request::List { watch: true })?.until(Some(Time::now() + RETIREMENT));
    let boxes = loop {
        let mut boxes: Vec<SessionView> = call.next()?;
        boxes.retain(|session| has_ended(&session.name) && session.status.has_ended() && session.queued == 0);
        if boxes.iter().all(|session| session.state != State::Idle) {
            break boxes;
        }
    };
    for stopped in boxes.into_iter().filter(|session| session.state == State::Stopped) {
        client.ask::<Details>(Request::Show { name: stopped.name })?.worktree.iter().try_for_each(git::erase)?;
    }
    Ok(())
}
