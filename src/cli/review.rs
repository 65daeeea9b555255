use std::path::Path;

use serde::Serialize;

use super::arguments::Patience;
use super::{Invocation, blocked, harvest, output};
use crate::client::{Call, Client, PrivateHome};
use crate::error::{Context, Error, Result};
use crate::git::{Base, Change, Checkout, short};
use crate::review::{Brief, Review, Reviewer, await_retirement};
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

#[derive(Serialize)]
struct Report<'a> {
    verdict: Option<Verdict>,
    base: Option<&'a str>,
    head: Option<&'a str>,
    dirty: bool,
    snapshot: &'a str,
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
        let brief = self.brief(cx)?;
        let private = self.ephemeral.then(|| PrivateHome::in_place_of(&cx.client)).transpose()?;
        let cx = &cx.within(private.as_ref());

        let reviews = self.convene(cx, &brief)?;
        let (findings, mut calls) = self.collect(cx, &reviews, until)?;
        let report = Report::new(&brief, findings);
        self.print(cx, &report)?;
        calls.iter_mut().try_for_each(Call::confirm)?;
        drop(calls);
        let _ = await_retirement(&cx.client, &report.reviews.iter().map(|one| &one.result).collect::<Vec<_>>());
        Ok(report.exit_code())
    }

    fn brief(&self, cx: &Invocation) -> Result<Brief> {
        let (checkout, worktree) = self.subject(&cx.client)?;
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
            return Err(Error::new("review.empty", format!("there is nothing to review: no change since {since}"))
                .hint("to compare with something else: lanemux review --base REF"));
        }
        if !cx.json {
            let totals = change.stat(1)?.lines().last().unwrap_or_default().trim().to_owned();
            let dirty = if change.dirty { ", uncommitted work included" } else { "" };
            output::note(&format!("reviewing the change since {since}{dirty}: {totals}"));
        }
        Brief::write(change, self.focus.as_deref().map(str::trim).filter(|focus| !focus.is_empty()).map(String::from))
    }

    /// The files to review, and the session's worktree if that is what they are.
    fn subject(&self, client: &Client) -> Result<(Checkout, Option<Worktree>)> {
        let show = |name: &str| client.ask::<Details>(Request::Show { name: name.into() });
        let Some(name) = &self.name else {
            let checkout = Checkout::around(&std::env::current_dir().context("find the current directory")?)?;
            let name = client.home.worktrees().canonicalize().ok().and_then(|all| folder_in(&all, &checkout.root));
            let worktree = name.and_then(|name| show(&name).ok()?.worktree).filter(|own| own.path == checkout.root);
            return Ok((checkout, worktree));
        };
        match show(name)? {
            Details { worktree: Some(worktree), .. } => Ok((Checkout::of(&worktree)?, Some(worktree))),
            Details { session, .. } if session.cwd.is_absolute() => Ok((Checkout::around(&session.cwd)?, None)),
            _ => Err(Error::usage(format!("lanemux did not start `{name}`, and does not know where it works"))
                .hint("run `lanemux review` in its directory")),
        }
    }

    /// No reviewer starts unless all can.
    fn convene(&self, cx: &Invocation, brief: &Brief) -> Result<Vec<Review>> {
        let panel = Reviewer::panel(&cx.client, brief, &self.harnesses)?;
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

    fn print(&self, cx: &Invocation, report: &Report) -> Result<()> {
        if cx.json {
            output::json(report)?;
        } else {
            let findings = report.reviews.iter().map(|one| harvest::describe(one.harness, &one.result) + "\n");
            let (word, status) = report.verdict.map_or(("no verdict", Status::Failed), |it| (it.word(), Status::Done));
            let verdict = output::paint(word, Some(output::tone(status, report.verdict)));
            output::verbatim(&format!("{}{verdict}\n", findings.collect::<String>()))?;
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

fn folder_in(parent: &Path, path: &Path) -> Option<String> {
    path.strip_prefix(parent).ok()?.to_str().map(String::from)
}

impl<'a> Report<'a> {
    fn new(Brief { change, commit, .. }: &'a Brief, reviews: Vec<Finding<'a>>) -> Self {
        let saying = |verdict| reviews.iter().filter(|one| one.result.verdict == Some(verdict)).count();
        let verdict = match (saying(Verdict::Block), saying(Verdict::Ship)) {
            (1.., _) => Some(Verdict::Block),
            (0, ships @ 1..) if ships == reviews.len() => Some(Verdict::Ship),
            _ => None,
        };
        let (base, head) = (change.base.as_deref(), change.head.as_deref());
        Self { verdict, base, head, dirty: change.dirty, snapshot: commit, reviews }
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
