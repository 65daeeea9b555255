use super::arguments::{Patience, tag_filter};
use super::{Invocation, blocked, candidates, output};
use crate::api::display::{Ink, tone};
use crate::api::wire::{Harvest, Harvesting, MessageId, Seq, TagFilter, TurnResult, WaitFor, harvest_exit_code};
use crate::base::error::Result;
use crate::base::text::{count, inert, short_id};
use crate::client::{Harvested, ResultWithWork, wait_for};
use crate::work::git::Work;

/// Print the result of each session's latest task
///
/// A result stays, so you can ask for it again. With no names, an agent gets the sessions that it started, and a person
/// gets every session that has had a task.
/// For a session with a worktree it adds the branch, its commits and a diffstat.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux harvest api ui --wait
  lanemux harvest --any --since 58 --json
  lanemux harvest --tag batch=7 --wait --timeout 20m")]
pub struct Args {
    /// The sessions
    #[arg(value_name = "NAME", add = candidates::sessions())]
    names: Vec<String>,
    /// Wait until all have ended, or one needs an answer
    #[arg(long)]
    wait: bool,
    /// Wait until one has ended, and print those that have
    #[arg(long)]
    any: bool,
    /// Only results with a later `seq`, for a loop over --any
    #[arg(long, value_name = "SEQ")]
    since: Option<Seq>,
    /// Keep waiting until the agent states an outcome, even after a turn that only `replied`
    #[arg(long)]
    stated: bool,
    /// Only sessions with this tag; may be repeated
    #[arg(long = "tag", value_name = "K[=V]", value_parser = tag_filter)]
    tags: Vec<TagFilter>,
    /// The result of this message, not of the latest task
    #[arg(long, value_name = "ID")]
    message: Option<MessageId>,
    #[command(flatten)]
    patience: Patience,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let Self { names, tags, message, since, stated, patience, .. } = self;
        let waits = self.wait || stated || patience.wait_blocked || patience.timeout.is_some();
        let wait = wait_for(self.any, waits);
        let wait_blocked = patience.wait_blocked;
        let until = patience.until();
        let may_ask = wait != WaitFor::Nothing && !wait_blocked;
        let mut query = Harvest { names, tags, message, targets: None, wait, since, stated, wait_blocked, until };
        loop {
            let waiting = |news: &Harvesting| match news {
                Harvesting::Waiting(names) => output::progress(&format!("waiting for {}…", names.join(", "))),
                Harvesting::Limited(limit) if !cx.json => output::note_pause(limit),
                _ => {}
            };
            let (harvested, mut call) = cx.client.harvest(query.clone(), waiting)?;
            output::progress("");
            let request = harvested.results.iter().find_map(|result| result.request.as_ref());
            if may_ask
                && let Some(request) = request
                && blocked::ask(cx, request, until)?
            {
                if wait == WaitFor::All {
                    query.targets = Some(harvested.targets);
                }
                continue;
            }
            print(cx, &harvested)?;
            call.confirm()?;
            return Ok(harvest_exit_code(&harvested.results));
        }
    }
}

fn print(cx: &Invocation, harvested: &Harvested) -> Result<()> {
    let results_with_work = cx.client.with_work(harvested);
    if cx.json {
        output::json(&results_with_work)?;
    } else {
        let whole = |ResultWithWork { result, work }: &ResultWithWork| {
            describe(&result.session, result) + &work.as_ref().map(describe_work).unwrap_or_default()
        };
        output::verbatim(&results_with_work.iter().map(whole).collect::<Vec<_>>().join("\n"))?;
    }
    for result in &harvested.results {
        if !cx.json || result.status.needs_answer() {
            output::advise(result);
        }
    }
    Ok(())
}

pub fn describe(heading: &str, result: &TurnResult) -> String {
    let outcome = output::paint(&output::outcome(result), tone(result.status, result.verdict));
    let reply = result.reply.as_deref().unwrap_or_default().trim_start_matches('\n');
    let reply: String = inert(reply).lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect();
    format!("{} {outcome}\n{reply}", output::paint(&format!("{heading}:"), Ink::Bold))
}

/// Describes a worktree. Replies are indented and this text is not, so an agent cannot forge it.
fn describe_work(work: &Work) -> String {
    let text = match work {
        Work::Unreadable { git_error, .. } => format!("git: {git_error}\n"),
        Work::Seen { branch, commits, commit_count, dirty, diffstat, merged } => {
            let place = branch.as_deref().unwrap_or("a detached HEAD");
            let counted = count(*commit_count, "commit");
            let state = match (merged, dirty) {
                (true, false) => "is merged".into(),
                (true, true) => "is merged, and has uncommitted work".into(),
                (false, true) => format!("has {counted} and uncommitted work"),
                (false, false) if diffstat.is_empty() => format!("has {counted}, and nothing has changed"),
                (false, false) => format!("has {counted}"),
            };
            let commits = commits.iter().map(|commit| format!("  {} {}\n", short_id(&commit.id), commit.subject));
            let files = diffstat.lines().map(|line| format!(" {line}\n"));
            format!("git: {place} {state}\n{}", commits.chain(files).collect::<String>())
        }
    };
    inert(&text).into()
}
