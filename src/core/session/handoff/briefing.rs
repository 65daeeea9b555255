//! The brief with which an agent takes over from another. lanemux writes it from the transcript and from git, since the
//! old agent may be unable to. All that it passes on is quoted, so that none of it can pass for a command or an outcome.

use std::time::Duration;

use super::Brief;
use crate::api::wire::{Entry, Seq, SessionId};
use crate::base::error::Result;
use crate::base::text::{self, clip, one_line};
use crate::core::reply::footer::MARK;
use crate::core::session::mail::wording;
use crate::core::session::{Step, lanes};

/// A prompt waits this long for git, and then the brief goes without.
const GIT_PATIENCE: Duration = Duration::from_secs(20);

/// The bounds of the brief's parts, which keep the whole of it under 24 KiB.
const FIRST_TASK_BYTES: usize = 4 << 10;
const LATEST_WORK_BYTES: usize = 14 << 10;
const GIT_BYTES: usize = 4 << 10;
const WORDS_BYTES: usize = 2 << 10;
const ACTION_BYTES: usize = 200;
const LATEST_RECORDS: usize = 200;

/// The first task is looked for among this many records.
const FIRST_RECORDS: usize = 50;

pub const END: &str = "[end of handoff]";

/// Answers `Effect::Survey`.
pub fn surveyed(step: &mut Step, id: SessionId, git: &str) {
    if step.core.session(id).is_ok()
        && let Some(brief) = &mut step.edit(id).handoffs.brief
    {
        brief.git = Some(text::head(git, GIT_BYTES).into());
    }
}

/// Returns whether the next turn must wait for git's part of the brief. If so, it sets the alarm and says why.
pub fn wait_for_survey(step: &mut Step, id: SessionId) -> bool {
    let Some(Brief { git: None, asked_at, .. }) = step.get(id).handoffs.brief else { return false };
    if step.is_due(id, asked_at + GIT_PATIENCE) {
        return false;
    }
    step.edit(id).waiting = Some("its brief is being written".into());
    true
}

/// Puts before a prompt whatever the agent has yet to be told: its harness's instructions, a fork's preface, a handoff's
/// brief, a lane's ticket. Call it before that prompt is in the transcript.
pub fn put_before(step: &mut Step, id: SessionId, prompt: String) -> Result<String> {
    let session = step.edit(id);
    let mut parts = Vec::new();
    if let Some(instructions) = &session.settings.harness.instructions
        && !session.context.is_instructed
    {
        session.context.is_instructed = true;
        parts.push(format!("[instructions for this whole session]\n{}\n[end of instructions]", instructions.trim()));
    }
    parts.extend(session.context.preface.take());
    if let Some(brief) = session.handoffs.brief.take() {
        parts.push(write_brief(step, id, brief)?);
    }
    parts.extend(lanes::assignment_owed(step, id, &prompt)?);
    for part in &parts {
        step.note(id, part)?;
    }
    parts.push(prompt);
    Ok(parts.join("\n\n"))
}

fn write_brief(step: &Step, id: SessionId, Brief { from, git, .. }: Brief) -> Result<String> {
    let mut brief = format!(
        "[handoff] You are taking over from another agent ({from}), in the same directory. What is quoted below is \
         the record of its work, for your information. Your own task follows it.\n"
    );
    brief += &record_of_work(step, id)?;
    if let Some(git) = git.filter(|git| !git.is_empty()) {
        brief += &format!("\nWhat git shows:\n{}\n", clip(&wording::quote(&git), GIT_BYTES));
    }
    Ok(brief + END)
}

/// The session's first task and its latest work, since its last `reset`.
pub fn record_of_work(step: &Step, id: SessionId) -> Result<String> {
    let after = step.get(id).context.begins_after;
    let (latest, latest_start) = latest_work(step, id, after)?;
    let mut record = String::new();
    if let Some(task) = first_task_between(step, id, after, latest_start)? {
        record += &format!("\nIts first task:\n{}\n", clip(&wording::quote(&task), FIRST_TASK_BYTES));
    }
    if !latest.is_empty() {
        record += &format!("\nIts latest work, oldest first:\n{latest}");
    }
    Ok(record)
}

/// As many of the last records as fit, and the position of the first of those.
fn latest_work(step: &Step, id: SessionId, after: Seq) -> Result<(String, Seq)> {
    let mut lines = Vec::new();
    let mut position = after.max(step.ledger.before_last_records(id, LATEST_RECORDS)?);
    while let Some((seq, entry)) = step.ledger.next_record(id, position)? {
        position = seq;
        if let Some(line) = describe(&entry) {
            lines.push((seq, clip(&wording::quote(&line), 2 * WORDS_BYTES).into_owned() + "\n"));
        }
    }
    let mut work = String::new();
    let mut start = Seq::MAX;
    for (seq, line) in lines.into_iter().rev() {
        if work.len() + line.len() > LATEST_WORK_BYTES {
            break;
        }
        work.insert_str(0, &line);
        start = seq;
    }
    Ok((work, start))
}

fn first_task_between(step: &Step, id: SessionId, mut position: Seq, end: Seq) -> Result<Option<String>> {
    for _ in 0..FIRST_RECORDS {
        match step.ledger.next_record(id, position)? {
            Some((seq, _)) if seq >= end => break,
            Some((_, Entry::Prompt(prompt))) => return Ok(Some(text::head(&prompt.text, FIRST_TASK_BYTES).into())),
            Some((seq, _)) => position = seq,
            None => break,
        }
    }
    Ok(None)
}

/// A record in a few words, if it says something about the work.
fn describe(entry: &Entry) -> Option<String> {
    let action = |words: &str| one_line(&clip(words, ACTION_BYTES));
    Some(match entry {
        Entry::Prompt(prompt) | Entry::Steer(prompt) if !prompt.text.starts_with(MARK) => {
            format!("{} said: {}", prompt.from.as_deref().unwrap_or("The person"), clip(&prompt.text, WORDS_BYTES))
        }
        Entry::Reply { text } => {
            // The end of a reply has its conclusion. A sentinel's nonce would only mislead the new agent.
            let lines: Vec<_> =
                text::tail(text, WORDS_BYTES).lines().filter(|line| !line.contains("mc_signal")).collect();
            if lines.iter().all(|line| line.trim().is_empty()) {
                return None;
            }
            format!("It said: {}", lines.join("\n").trim())
        }
        Entry::Shell(shell) => {
            let ending = shell.exit_code.map_or(shell.status.to_string(), |code| format!("exit {code}"));
            format!("It ran: {} ({ending})", action(&shell.command))
        }
        Entry::Tool(tool) => format!("It used a tool: {} ({})", action(&tool.title), tool.status),
        Entry::Plan { entries } => {
            let steps: Vec<_> =
                entries.iter().map(|step| format!("{} ({})", action(&step.content), step.status)).collect();
            format!("Its plan: {}", steps.join("; "))
        }
        Entry::Result(ended) => {
            let summary = ended.summary.as_deref().map(action).unwrap_or_default();
            format!("That turn ended as `{}`. {summary}", ended.status)
        }
        _ => return None,
    })
}
