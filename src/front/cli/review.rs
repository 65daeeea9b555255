use std::path::Path;

use serde::Serialize;

use super::arguments::{Patience, RuleFlags};
use super::{Invocation, blocked, candidates, harvest, output};
use crate::api::request;
use crate::api::wire::{
    Details, Files, GateRequest, Harvest, Harvesting, Panel, Review, ReviewedChange, Status, TurnResult, Verdict,
    WaitFor,
};
use crate::base::error::{Context, Result};
use crate::base::text::one_line;
use crate::base::time::Time;
use crate::client::{Call, Client};
use crate::config::Config;

/// Have one or several agents review a git change, and exit by the verdict
///
/// The change is all that was done since the merge base, committed or not. The exit code is 0 only if every reviewer
/// says SHIP, 7 if any says BLOCK, 3 if one has not finished, and otherwise 1. A review outlives this command: run it
/// again to keep waiting, or to get the stored verdict.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux review
  lanemux review api --focus \"the SQL\"
  lanemux review --rev HEAD -m codex -m claude && git push")]
pub struct Args {
    /// Review this session's files [default: the current checkout]
    #[arg(add = candidates::sessions())]
    name: Option<String>,
    /// What to compare with [default: the session's base, else origin/HEAD, main or master]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Review exactly this commit, and no uncommitted work
    #[arg(long, value_name = "REF")]
    rev: Option<String>,
    /// A reviewer, as HARNESS or HARNESS:MODEL; may be repeated. See `lanemux harnesses`
    #[arg(short = 'm', long = "harness", value_name = "HARNESS", add = candidates::harnesses())]
    harnesses: Vec<String>,
    /// What the reviewers should look at most
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    focus: Option<String>,
    /// Ask again, even if there is a verdict for this very change
    #[arg(long)]
    fresh: bool,
    /// Confine the reviewers
    #[arg(long, overrides_with = "no_sandbox")]
    sandbox: bool,
    /// Undo an earlier --sandbox
    #[arg(long)]
    no_sandbox: bool,
    #[command(flatten)]
    rules: RuleFlags,
    /// For CI: use a private home, whose processes all end with this command
    #[arg(long)]
    pub ephemeral: bool,
    #[command(flatten)]
    patience: Patience,
}

#[derive(Serialize)]
struct GateResult<'a> {
    verdict: Option<Verdict>,
    #[serde(flatten)]
    change: &'a ReviewedChange,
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
        let request = GateRequest {
            base: self.base.clone(),
            rev: self.rev.clone(),
            focus: self.focus.clone(),
            fresh: self.fresh,
            sandbox: self.sandbox,
            rules: self.rules.change(),
            ..self.subject(&cx.client)?
        };
        if self.ephemeral {
            // Loading the file here reports a mistake in it by its real path, and not by the private home's link to it.
            Config::load(&cx.client.home.config)?;
        }
        let cx = &cx.for_session(self.name.as_deref().unwrap_or_default(), self.ephemeral)?;
        let panel = output::during("preparing the review…", || cx.client.convene(request, output::note))?;
        announce(cx, &panel);

        let (findings, mut calls) = self.collect(cx, &panel.reviews, until)?;
        let verdict = Verdict::of_panel(findings.iter().map(|one| one.result.verdict));
        let report = GateResult { verdict, change: &panel.change, reviews: findings };
        self.print(cx, &report)?;
        for call in &mut calls {
            call.confirm()?;
        }
        drop(calls);
        let ended = report.reviews.iter().filter(|one| one.result.status.has_ended());
        let _ = cx.client.await_retirement(&ended.map(|one| one.result.session.clone()).collect::<Vec<_>>());
        Ok(report.exit_code())
    }

    /// Gives a request to review the named session's files, or else those around the current directory.
    fn subject(&self, client: &Client) -> Result<GateRequest> {
        let reviewers = self.harnesses.clone();
        if let Some(name) = &self.name {
            return client.review_of(name, reviewers);
        }
        if client.host.is_some() {
            return Ok(GateRequest::plain(Files::Around(".".into()), None, None, reviewers));
        }
        let here = std::env::current_dir().context("find the current directory")?;
        if let Ok(worktrees) = client.home.worktrees().canonicalize()
            && let Some(name) = first_folder_below(&worktrees, &here)
            && let Ok(Details { worktree: Some(worktree), project, .. }) =
                client.ask(request::Show { name: name.clone() })
        {
            return Ok(GateRequest::plain(Files::Inside(worktree, here), Some(name), project, reviewers));
        }
        Ok(GateRequest::plain(Files::Around(here), None, None, reviewers))
    }

    /// Waits for each reviewer's result. The caller confirms the calls once it has printed the findings.
    fn collect<'a>(
        &self,
        cx: &Invocation,
        reviews: &'a [Review],
        until: Option<Time>,
    ) -> Result<(Vec<Finding<'a>>, Vec<Call>)> {
        let wait_blocked = self.patience.wait_blocked;
        let mut open: Vec<_> = reviews.iter().enumerate().collect();
        let mut findings = Vec::new();
        let mut calls = Vec::new();
        while !open.is_empty() {
            let names: Vec<_> = open.iter().map(|(_, review)| &*review.harness).collect();
            let targets = Some(open.iter().map(|(_, review)| review.target.clone()).collect());
            let query = Harvest { targets, wait: WaitFor::Any, wait_blocked, until, ..Harvest::default() };
            let waiting = |news: &Harvesting| match news {
                Harvesting::Limited(limit) if !cx.json => output::note_pause(limit),
                _ => output::progress(&format!("waiting for {}…", names.join(", "))),
            };
            let (harvested, call) = cx.client.harvest(query, waiting)?;
            output::progress("");
            calls.push(call);
            for result in harvested.results {
                if !wait_blocked
                    && let Some(request) = &result.request
                    && blocked::ask(cx, request, until)?
                {
                    continue;
                }
                for (place, review) in open.extract_if(.., |(_, review)| review.target.message == result.message) {
                    let Review { harness, reused, .. } = review;
                    if !cx.json && reviews.len() > 1 {
                        let outcome = result.verdict.map_or(result.status.word(), Verdict::word);
                        output::note(&format!("{harness}: {outcome}"));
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
            output::verbatim(&report.text())?;
        }
        for result in report.reviews.iter().map(|one| &one.result) {
            if cx.json && result.request.is_none() {
                continue;
            }
            match result.status {
                Status::Queued | Status::Running if !self.ephemeral => {
                    let name = &result.session;
                    output::note(&format!("hint: {name} goes on; run this again, without --fresh, to wait"));
                }
                _ => cx.advise(result),
            }
        }
        Ok(())
    }
}

fn first_folder_below(parent: &Path, path: &Path) -> Option<String> {
    Some(path.strip_prefix(parent).ok()?.iter().next()?.to_str()?.into())
}

fn announce(cx: &Invocation, panel: &Panel) {
    for note in &panel.notes {
        output::note(note);
    }
    cx.note(&panel.summary);
    for Review { harness, target, reused } in &panel.reviews {
        if *reused {
            cx.note(&format!("{harness} was already asked, in {}; --fresh asks again", target.name));
        } else {
            cx.note(&format!("{harness} is reviewing, in {}", target.name));
        }
    }
}

/// Lists the denied requests. Replies are indented and these lines are not, so a reviewer cannot forge them.
fn denials(result: &TurnResult) -> String {
    result.denied.iter().map(|title| format!("it was denied: {}\n", one_line(title))).collect()
}

fn shielded_files(change: &ReviewedChange) -> String {
    let mut lines = String::new();
    for (what, files) in [("had the base's version of", &change.from_base), ("did not have", &change.withheld)] {
        if !files.is_empty() {
            lines += &format!("Except in the diff, reviewers {what}: {}\n", one_line(&files.join(", ")));
        }
    }
    lines
}

impl GateResult<'_> {
    /// Gives each reviewer's findings, then the files that reviewers did not see as changed, and last the verdict.
    fn text(&self) -> String {
        let (word, status) = match self.verdict {
            Some(verdict) => (verdict.word(), Status::Done),
            None => ("no verdict", Status::Failed),
        };
        let verdict = output::paint(word, crate::api::display::tone(status, self.verdict));
        let mut findings = String::new();
        for finding in &self.reviews {
            findings += &harvest::describe(finding.harness, &finding.result);
            findings += &denials(&finding.result);
            findings.push('\n');
        }
        format!("{findings}{}{verdict}\n", shielded_files(self.change))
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
