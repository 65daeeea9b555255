//! The report in words. The terminal and the page say the same.

use std::collections::BTreeSet;
use std::time::Duration;

use super::columns::{age, usage_text};
use super::lanes::{request_of, totals};
use crate::api::wire::{
    ConcernCode, Denied, FlakyCheck, GateEvidence, LaneStage, OldTests, Report, ReportedLane, Verdict,
};
use crate::base::error::Code;
use crate::base::text::{clip, count, inert, one_line, short_id};

/// The terminal gets this much of a summary or of a reviewer's notes, and this many lines of a check's output.
const WORDS_BYTES: usize = 400;
const OUTPUT_LINES: usize = 8;

pub const HOW_TO_ALLOW: &str = "Workers asked for these, and may have been wrong to. Put only those that you want into \
    .lanemux.toml, and run `lanemux trust`:";

/// Where a lane stands in the report. The order is that of the sections.
#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    NeedsYou,
    Proposed,
    Landed,
    Unfinished,
    Cancelled,
}

impl Section {
    pub const ALL: [Self; 5] = [Self::NeedsYou, Self::Proposed, Self::Landed, Self::Unfinished, Self::Cancelled];

    pub fn heading(self) -> &'static str {
        match self {
            Self::NeedsYou => "Needs you",
            Self::Proposed => "Pull requests to review",
            Self::Landed => "Landed",
            Self::Unfinished => "Not finished",
            Self::Cancelled => "Cancelled",
        }
    }

    /// A lane that only waits for another, or for the end of a pause, has nothing of its own to see to.
    pub fn of(ReportedLane { lane, .. }: &ReportedLane) -> Self {
        let is_behind = lane.stage != LaneStage::Stuck
            && lane.reason.as_ref().is_some_and(|reason| matches!(reason.code, Code::LaneAfter | Code::LanePaused));
        match lane.stage {
            _ if lane.concerns.iter().any(|concern| concern.code == ConcernCode::MergeFails) => Self::NeedsYou,
            _ if lane.is_left_to_the_team() => Self::Proposed,
            LaneStage::Landed => Self::Landed,
            LaneStage::Cancelled => Self::Cancelled,
            _ if lane.needs_person && !is_behind => Self::NeedsYou,
            _ => Self::Unfinished,
        }
    }

    pub fn lanes(self, report: &Report) -> Vec<&ReportedLane> {
        report.lanes.iter().filter(|lane| Self::of(lane) == self).collect()
    }
}

/// One thing that the report says of a lane.
pub struct Remark {
    pub label: &'static str,
    pub text: String,
    pub tone: Tone,
}

impl Remark {
    /// The address of a link. A forge has given it, so only one of the web counts.
    pub fn address(&self) -> &str {
        self.text
            .split(' ')
            .next()
            .filter(|url| url.starts_with("https://") || url.starts_with("http://"))
            .unwrap_or_default()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Command,
    /// An address, which a space may follow with more words.
    Link,
    /// Lines that a command has printed.
    Output,
    /// It is a reason to look closer.
    Doubt,
}

/// The commit that it has landed as, or else its stage.
pub fn standing(ReportedLane { lane, .. }: &ReportedLane) -> &str {
    lane.commit.as_deref().map_or(lane.stage.word(), short_id)
}

/// `12m, 1 round of fixes, $1.90`
pub fn effort(reported: &ReportedLane) -> String {
    let time = (!reported.timeline.is_empty()).then(|| age(Duration::from_secs(reported.active_seconds)));
    let rounds =
        (reported.lane.rounds > 0).then(|| format!("{} of fixes", count(reported.lane.rounds as usize, "round")));
    Vec::from_iter([time, rounds, usage_text(&reported.lane.usage)].into_iter().flatten()).join(", ")
}

pub fn remarks(reported: &ReportedLane) -> Vec<Remark> {
    let ReportedLane { lane, summary, evidence, failure, reviews, .. } = reported;
    let mut remarks = Vec::new();
    let mut say =
        |label, tone, text: String| remarks.extend((!text.is_empty()).then_some(Remark { label, text, tone }));
    say("request", Tone::Link, request_of(lane).unwrap_or_default());
    say("issue", Tone::Link, lane.issue.as_ref().map(|issue| issue.url.clone()).unwrap_or_default());
    if let Some(reason) = &lane.reason {
        say("why", Tone::Plain, reason.message.clone());
    }
    say("output", Tone::Output, failure.clone().unwrap_or_default());
    if Section::of(reported) == Section::NeedsYou {
        say("next", Tone::Command, lane.next_step().unwrap_or_default());
    }
    if let Some(revert) = &lane.reverted_by {
        say("reverted", Tone::Doubt, format!("by {revert}"));
    }
    if let Some(GateEvidence { checks, old_tests, altered_tests, deleted_tests, proved, conflicts, overruled }) =
        evidence
    {
        say("summary", Tone::Plain, summary.clone());
        checks.iter().for_each(|check| say("passed", Tone::Command, check.clone()));
        if checks.is_empty() {
            say("passed", Tone::Doubt, "no check was run".into());
        }
        if lane.flaky {
            say("flaky", Tone::Doubt, "it failed, and then passed twice in a row".into());
        }
        match old_tests {
            OldTests::Untouched => say("old tests", Tone::Plain, "the change leaves them as they are".into()),
            OldTests::Held => say("old tests", Tone::Plain, "they still pass, as the target had them".into()),
            OldTests::Failed => say("old tests", Tone::Doubt, "they fail, as the target had them".into()),
            OldTests::NotCompared | OldTests::Unknown => {}
        }
        say("alters", Tone::Plain, altered_tests.join(", "));
        say("deletes", Tone::Doubt, deleted_tests.join(", "));
        if *conflicts > 0 {
            say("merged", Tone::Plain, format!("the worker resolved {}", count(*conflicts as usize, "conflict")));
        }
        say("left out", Tone::Plain, lane.left_out.join(", "));
        if *proved {
            say("proved", Tone::Plain, "its tests fail without the rest of the change".into());
        }
        overruled.iter().for_each(|what| say("overruled", Tone::Doubt, what.clone()));
        lane.concerns.iter().for_each(|concern| say("concern", Tone::Doubt, concern.message.clone()));
        if reviews.is_empty() {
            say("review", Tone::Plain, "none".into());
        }
    }
    for review in reviews {
        let notes = if review.notes.is_empty() { String::new() } else { format!(": {}", review.notes) };
        let tone = if review.verdict == Verdict::Ship { Tone::Plain } else { Tone::Doubt };
        say("review", tone, format!("{} by {}{notes}", review.verdict, review.reviewer));
    }
    remarks
}

/// `3 times, in api and docs`
pub fn occasions(times: usize, lanes: &[String]) -> String {
    const NAMED: usize = 5;
    let mut names = Vec::from_iter(lanes.iter().take(NAMED).cloned());
    names.extend((lanes.len() > NAMED).then(|| format!("{} more", lanes.len() - NAMED)));
    let often = if times == 1 { "once".into() } else { format!("{times} times") };
    format!("{often}, in {}", names.join(", "))
}

pub fn about_denial(Denied { denial, times, lanes }: &Denied) -> String {
    let is_final = denial.rules.is_empty() && denial.host.is_none();
    occasions(*times, lanes) + if is_final { "; it was forbidden, or no rule can allow it" } else { "" }
}

/// The lines of `.lanemux.toml` that would allow what was denied. It is empty if none would.
pub fn lines_that_allow(denied: &[Denied]) -> String {
    let rules = BTreeSet::from_iter(denied.iter().flat_map(|one| &one.denial.rules));
    let hosts = BTreeSet::from_iter(denied.iter().flat_map(|one| &one.denial.host));
    let table = |(start, items): (&str, BTreeSet<&String>)| {
        (!items.is_empty())
            .then(|| format!("{start} = {}", toml::Value::from(Vec::from_iter(items.into_iter().cloned()))))
    };
    Vec::from_iter([("[rules]\nallow", rules), ("[sandbox]\nhosts", hosts)].into_iter().filter_map(table)).join("\n\n")
}

pub fn headline(report: &Report) -> String {
    if report.lanes.is_empty() { "No lanes".into() } else { totals(report.lanes.iter().map(|one| &one.lane)) }
}

/// What the person should know of a pause, if anything.
pub fn pause(report: &Report) -> Option<String> {
    let coming = report.pause.pauses_at.map(|at| format!("the lanes will pause at {}", at.local(report.until)));
    report.pause.reason.as_ref().map(super::with_hint).or(coming)
}

/// What agents and checks have written is indented or folded, so none of it can pass for a line of lanemux's own.
pub fn text(report: &Report) -> String {
    let mut lines = vec![format!("{} (since {})", headline(report), report.since.day_and_time())];
    lines.extend(pause(report));
    for section in Section::ALL {
        let lanes = section.lanes(report);
        lines.extend((!lanes.is_empty()).then(|| format!("\n{} ({})", section.heading(), lanes.len())));
        lanes.into_iter().for_each(|lane| lines.extend(lines_of_lane(lane)));
    }
    lines.extend((!report.flaky.is_empty()).then(|| "\nFlaky checks".into()));
    for FlakyCheck { command, times, lanes, output } in &report.flaky {
        lines.push(format!("  {}  ({})", one_line(command), occasions(*times, lanes)));
        lines.extend(last_lines(output));
    }
    lines.extend((!report.denied.is_empty()).then(|| "\nDenied".into()));
    let denial = |one: &Denied| format!("  {}  ({})", one_line(&one.denial.what), about_denial(one));
    lines.extend(report.denied.iter().map(denial));
    let allowing = lines_that_allow(&report.denied);
    lines.extend((!allowing.is_empty()).then(|| format!("\n  {HOW_TO_ALLOW}")));
    lines.extend(allowing.lines().map(|line| format!("    {line}").trim_end().to_owned()));
    lines.join("\n")
}

fn last_lines(output: &str) -> Vec<String> {
    let output = inert(output);
    let last = Vec::from_iter(output.lines().rev().take(OUTPUT_LINES));
    last.iter().rev().map(|line| format!("      │ {}", clip(line.trim_end(), 200))).collect()
}

fn lines_of_lane(reported: &ReportedLane) -> Vec<String> {
    let lane = &reported.lane;
    let standing = standing(reported);
    let effort = Some(effort(reported)).filter(|effort| !effort.is_empty()).map(|effort| format!("  ({effort})"));
    let mut lines =
        vec![format!("  {}  {standing}  {}{}", lane.name, one_line(&lane.title), effort.unwrap_or_default())];
    for Remark { label, text, tone } in remarks(reported) {
        if tone == Tone::Output {
            lines.extend(last_lines(&text));
            continue;
        }
        let (mark, text) = (if tone == Tone::Doubt { '!' } else { ' ' }, one_line(&text));
        let text = if tone == Tone::Command { text.as_str().into() } else { clip(&text, WORDS_BYTES) };
        lines.push(format!("    {mark} {label:<10} {text}"));
    }
    lines
}
