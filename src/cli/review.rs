use std::path::Path;

use serde::Serialize;

use super::arguments::Patience;
use super::{Invocation, blocked, harvest, output};
use crate::client::{Call, Client, PrivateHome};
use crate::error::{Code, Context, Error, Result};
use crate::git::{Base, Change, Checkout, short};
use crate::harness::Config;
use crate::home::Home;
use crate::review::{Brief, Review, Reviewer, Shield, await_retirement};
use crate::text::one_line;
use crate::time::Time;
use crate::wire::{Details, Harvest, Request, Status, TurnResult, Verdict, WaitFor, Worktree};

/// Have one or several agents review a git change, and exit by the verdict
///
/// The change is all that was done since the merge base, committed or not. The exit code is 0 only if every reviewer
/// says SHIP, 7 if any says BLOCK, 3 if one has not finished, and otherwise 1. A review outlives this command: run it
/// again to wait on, or to get the stored verdict.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux review
  lanemux review api --focus \"the SQL\"
  lanemux review --rev HEAD -m codex -m claude && git push")]
pub struct Args {
    /// Review this session's files [default: the current checkout]
    name: Option<String>,
    /// What to compare with [default: the session's base, else origin/HEAD, main or master]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Review exactly this commit, and no uncommitted work
    #[arg(long, value_name = "REF")]
    rev: Option<String>,
    /// A reviewer; may be repeated. See `lanemux harnesses`
    #[arg(short = 'm', long = "harness", value_name = "HARNESS")]
    harnesses: Vec<String>,
    /// What the reviewers should look at most
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    focus: Option<String>,
    /// Ask again, even if there is a verdict for this very change
    #[arg(long)]
    fresh: bool,
    /// For CI: use a private home, whose processes all end with this command
    #[arg(long)]
    pub ephemeral: bool,
    #[command(flatten)]
    patience: Patience,
}

/// The files to review.
struct Subject {
    checkout: Checkout,
    /// Set if they are a session's, and if they are its worktree.
    session: Option<String>,
    worktree: Option<Worktree>,
}

#[derive(Serialize)]
struct GateResult<'a> {
    verdict: Option<Verdict>,
    base: Option<&'a str>,
    head: Option<&'a str>,
    dirty: bool,
    snapshot: &'a str,
    #[serde(flatten)]
    shield: &'a Shield,
    reviews: Vec<Finding<'a>>,
}

#[derive(Serialize)]
struct Finding<'a> {
    harness: &'a str,
    reused: bool,
    #[serde(flatten)]
    result: TurnResult,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let until = self.patience.until();
        let config = Config::load(&cx.client.home.config)?;
        let subject = self.subject(&cx.client)?;
        let session = subject.session.clone();
        let brief = self.brief(cx, &config, subject)?;
        let private = self.ephemeral.then(|| PrivateHome::in_place_of(&cx.client)).transpose()?;
        let cx = &cx.within(private.as_ref());

        require_home_outside(&cx.client.home, &brief)?;
        let reviews = self.convene(cx, &config, &brief)?;
        if let (Some(name), false) = (session, self.ephemeral) {
            let reviews = reviews.iter().filter_map(|review| review.target.message).collect();
            cx.client.ask::<()>(Request::Reviewing { name, reviews })?;
        }
        let (findings, mut calls) = self.collect(cx, &reviews, until)?;
        let report = GateResult::new(&brief, findings);
        self.print(cx, &report)?;
        calls.iter_mut().try_for_each(Call::confirm)?;
        drop(calls);
        let _ = await_retirement(&cx.client, &report.reviews.iter().map(|one| &one.result).collect::<Vec<_>>());
        Ok(report.exit_code())
    }

    fn brief(&self, cx: &Invocation, config: &Config, Subject { checkout, worktree, .. }: Subject) -> Result<Brief> {
        let base = match (&self.base, &worktree) {
            (Some(name), _) => Some(Base::named(&checkout, name)?),
            (None, Some(worktree)) => Some(Base::of(worktree)?),
            (None, None) => Base::usual(&checkout)?,
        };
        let change = Change::measure(checkout, base.as_ref(), self.rev.as_deref())?;
        base.iter().try_for_each(|base| base.require_one_fork(&change))?;
        for submodule in &change.left_out {
            output::note(&format!("warning: uncommitted work inside the submodule {submodule} is not reviewed"));
        }
        let since = base.zip(change.base.as_ref()).map(|(base, commit)| format!("{} ({})", base.name, short(commit)));
        let since = since.unwrap_or_else(|| "the start".into());
        if change.is_empty() {
            return Err(Error::new(Code::ReviewEmpty, format!("there is nothing to review: no change since {since}"))
                .hint("to compare with something else: lanemux review --base REF"));
        }
        if !cx.json {
            let totals = change.stat(1)?.lines().last().unwrap_or_default().trim().to_owned();
            let dirty = if change.dirty { ", uncommitted work included" } else { "" };
            output::note(&format!("reviewing the change since {since}{dirty}: {totals}"));
        }
        let focus = self.focus.as_deref().map(str::trim).filter(|focus| !focus.is_empty()).map(String::from);
        Brief::write(change, focus, &config.agent_files()?)
    }

    fn subject(&self, client: &Client) -> Result<Subject> {
        let show = |name: &str| client.ask::<Details>(Request::Show { name: name.into() });
        let Some(name) = &self.name else {
            let checkout = Checkout::around(&std::env::current_dir().context("find the current directory")?)?;
            let name = client.home.worktrees().canonicalize().ok().and_then(|all| folder_in(&all, &checkout.root));
            let worktree =
                name.as_ref().and_then(|name| show(name).ok()?.worktree).filter(|own| own.path == checkout.root);
            let session = if worktree.is_some() { name } else { None };
            return Ok(Subject { checkout, worktree, session });
        };
        let Details { session, worktree } = show(name)?;
        let checkout = match &worktree {
            Some(worktree) => Checkout::of(worktree)?,
            None if session.cwd.is_absolute() => Checkout::around(&session.cwd)?,
            None => {
                return Err(Error::usage(format!("lanemux did not start `{name}`, and does not know where it works"))
                    .hint("run `lanemux review` in its directory"));
            }
        };
        Ok(Subject { checkout, worktree, session: Some(session.name) })
    }

    /// No reviewer starts unless all can.
    fn convene(&self, cx: &Invocation, config: &Config, brief: &Brief) -> Result<Vec<Review>> {
        let panel = Reviewer::panel(&cx.client, config, brief, &self.harnesses)?;
        let look = |reviewer: &Reviewer| match if self.fresh { None } else { reviewer.rejoin()? } {
            None => reviewer.check().map(|()| None),
            found => Ok(found),
        };
        let found = panel.iter().map(look).collect::<Result<Vec<_>>>()?;
        let mut reviews = Vec::new();
        for (reviewer, found) in panel.iter().zip(found) {
            let review = found.map_or_else(|| reviewer.start(output::note), Ok)?;
            let Review { harness, target, reused } = &review;
            match reused {
                _ if cx.json => {}
                true => output::note(&format!("{harness} was already asked, in {}; --fresh asks again", target.name)),
                false => output::note(&format!("{harness} is reviewing, in {}", target.name)),
            }
            reviews.push(review);
        }
        Ok(reviews)
    }

    /// The calls are to be confirmed once the findings are written out.
    fn collect<'a>(
        &self,
        cx: &Invocation,
        reviews: &'a [Review],
        until: Option<Time>,
    ) -> Result<(Vec<Finding<'a>>, Vec<Call>)> {
        let wait_blocked = self.patience.wait_blocked;
        let mut open: Vec<_> = reviews.iter().enumerate().collect();
        let (mut findings, mut calls) = (Vec::new(), Vec::new());
        while !open.is_empty() {
            let names: Vec<_> = open.iter().map(|(_, review)| &*review.harness).collect();
            let targets = Some(open.iter().map(|(_, review)| review.target.clone()).collect());
            let query = Harvest { targets, wait: WaitFor::Any, wait_blocked, until, ..Harvest::default() };
            let waiting = |_: &[String]| output::progress(&format!("waiting for {}…", names.join(", ")));
            let (harvested, call) = cx.client.harvest(query, waiting)?;
            output::progress("");
            calls.push(call);
            for result in harvested.results {
                if let Some(request) = result.request.as_ref().filter(|_| !wait_blocked)
                    && blocked::ask(cx, request, until)?
                {
                    continue;
                }
                for (place, review) in open.extract_if(.., |(_, review)| review.target.message == result.message) {
                    let Review { harness, reused, .. } = review;
                    if !cx.json && reviews.len() > 1 {
                        output::note(&format!(
                            "{harness}: {}",
                            result.verdict.map_or(result.status.word(), Verdict::word)
                        ));
                    }
                    findings.push((place, Finding { harness, reused: *reused, result: result.clone() }));
                }
            }
        }
        findings.sort_by_key(|(place, _)| *place);
        Ok((findings.into_iter().map(|(_, finding)| finding).collect(), calls))
    }

    fn print(&self, cx: &Invocation, report: &GateResult) -> Result<()> {
        if cx.json {
            output::json(report)?;
        } else {
            let findings = report
                .reviews
                .iter()
                .map(|one| harvest::describe(one.harness, &one.result) + &denials(&one.result) + "\n");
            let (word, status) = report.verdict.map_or(("no verdict", Status::Failed), |it| (it.word(), Status::Done));
            let verdict = output::paint(word, Some(crate::display::tone(status, report.verdict)));
            output::verbatim(&format!("{}{}{verdict}\n", findings.collect::<String>(), shielded_files(report.shield)))?;
        }
        for result in report.reviews.iter().map(|one| &one.result) {
            match result.status {
                _ if cx.json && result.request.is_none() => {}
                Status::Queued | Status::Running if !self.ephemeral => {
                    output::note(&format!(
                        "hint: {} goes on; run this again, without --fresh, to wait",
                        result.session
                    ));
                }
                _ => cx.advise(result),
            }
        }
        Ok(())
    }
}

/// Agents also look for instructions and settings in the folders above their own.
fn require_home_outside(home: &Home, Brief { change, shield, .. }: &Brief) -> Result<()> {
    let state = home.state.canonicalize().unwrap_or(home.state.clone());
    match shield.from_base.iter().chain(&shield.withheld).next() {
        Some(file) if state.starts_with(&change.checkout.root) => Err(Error::new(
            Code::UsageHomeInCheckout,
            format!(
                "the change touches {file}, which a reviewer would load, since lanemux's home is inside this checkout"
            ),
        )
        .hint("add --ephemeral, or set LANEMUX_HOME to a folder outside it")),
        _ => Ok(()),
    }
}

/// These lines start at the margin, where no line of a reply can.
fn denials(result: &TurnResult) -> String {
    result.denied.iter().map(|title| format!("it was denied: {}\n", one_line(title))).collect()
}

fn shielded_files(shield: &Shield) -> String {
    let mut lines = String::new();
    for (what, files) in [("had the base's version of", &shield.from_base), ("did not have", &shield.withheld)] {
        if !files.is_empty() {
            lines += &format!("Except in the diff, reviewers {what}: {}\n", one_line(&files.join(", ")));
        }
    }
    lines
}

fn folder_in(parent: &Path, path: &Path) -> Option<String> {
    path.strip_prefix(parent).ok()?.to_str().map(String::from)
}

impl<'a> GateResult<'a> {
    fn new(Brief { change, commit, shield, .. }: &'a Brief, reviews: Vec<Finding<'a>>) -> Self {
        let verdict = Verdict::of_panel(reviews.iter().map(|one| one.result.verdict));
        let (base, head) = (change.base.as_deref(), change.head.as_deref());
        Self { verdict, base, head, dirty: change.dirty, snapshot: commit, shield, reviews }
    }

    fn exit_code(&self) -> u8 {
        let has_failed = |one: &Finding| one.result.verdict.is_none() && one.result.status.has_ended();
        match self.verdict {
            Some(Verdict::Ship) => 0,
            Some(Verdict::Block) => 7,
            None if self.reviews.iter().any(has_failed) => 1,
            None => 3,
        }
    }
}
