//! The report as one page. The template escapes every value, and the page may load and run nothing.

use std::collections::BTreeMap;

use askama::Template;

use crate::api::display::report::{self, Remark, Section, Tone};
use crate::api::wire::{LaneStage, Report, ReportedLane, with_ends};
use crate::base::error::{Context, Result};
use crate::base::text::{count, inert};
use crate::base::time::{Time, brief};

#[derive(Template)]
#[template(path = "page.html", whitespace = "minimize")]
struct Page<'a> {
    report: &'a Report,
    groups: Vec<Group<'a>>,
    timeline: Timeline<'a>,
    allowing: String,
}

struct Group<'a> {
    section: Section,
    cards: Vec<Card<'a>>,
}

struct Card<'a> {
    reported: &'a ReportedLane,
    remarks: Vec<Remark>,
    diff: Option<Diff>,
}

struct Diff {
    caption: String,
    /// Runs of lines, each with its class in the style sheet.
    runs: Vec<(&'static str, String)>,
}

struct Timeline<'a> {
    from: Time,
    to: Time,
    rows: Vec<(&'a str, Vec<Bar>)>,
}

/// A time in one stage. Its place is in percent of the timeline.
struct Bar {
    stage: LaneStage,
    left: f64,
    width: f64,
    caption: String,
}

/// `patches` has the diff of each lane that has one, by its name.
pub fn render(report: &Report, patches: &BTreeMap<&str, Result<String>>) -> Result<String> {
    let card = |reported| Card::of(reported, patches);
    let group = |section: Section| Group { section, cards: section.lanes(report).into_iter().map(card).collect() };
    let groups = Section::ALL.into_iter().map(group).filter(|group| !group.cards.is_empty()).collect();
    let page =
        Page { report, groups, timeline: Timeline::of(report), allowing: report::lines_that_allow(&report.denied) };
    // This takes out what would reorder the text that a reader sees.
    Ok(inert(&page.render().context("make the page")?).into())
}

impl Group<'_> {
    fn class(&self) -> &'static str {
        match self.section {
            Section::NeedsYou => "needs-you",
            Section::Proposed => "proposed",
            Section::Landed => "landed",
            Section::Unfinished => "unfinished",
            Section::Cancelled => "cancelled",
        }
    }
}

impl<'a> Card<'a> {
    fn of(reported: &'a ReportedLane, patches: &BTreeMap<&str, Result<String>>) -> Self {
        let diff = match patches.get(&*reported.lane.name) {
            Some(Ok(patch)) if !patch.is_empty() => Some(Diff::of(patch)),
            Some(Err(error)) => {
                Some(Diff { caption: "The diff cannot be read".into(), runs: vec![("", error.to_string())] })
            }
            _ => None,
        };
        Self { reported, remarks: report::remarks(reported), diff }
    }
}

impl Diff {
    fn of(patch: &str) -> Self {
        let mut runs: Vec<(&str, String)> = Vec::new();
        let (mut files, mut added, mut removed, mut is_in_header) = (0, 0, 0, false);
        for line in patch.split_inclusive('\n') {
            let starts_file = line.starts_with("diff --git ");
            is_in_header = starts_file || (is_in_header && !line.starts_with("@@"));
            let (class, line) = match line.as_bytes()[0] {
                _ if starts_file => ("file", line.rsplit_once(" b/").map_or(line, |(_, path)| path)),
                _ if is_in_header && ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start)) => continue,
                _ if is_in_header => ("hunk", line),
                b'@' => ("hunk", line),
                b'+' => ("added", line),
                b'-' => ("removed", line),
                _ => ("", line),
            };
            files += usize::from(starts_file);
            added += usize::from(class == "added");
            removed += usize::from(class == "removed");
            match runs.last_mut() {
                Some((last, run)) if *last == class => *run += line,
                _ => runs.push((class, line.into())),
            }
        }
        let cut = if patch.ends_with('…') { ", and more that `lanemux lane show --diff` has" } else { "" };
        Self { caption: format!("Diff: {}, +{added} −{removed}{cut}", count(files, "file")), runs }
    }
}

impl<'a> Timeline<'a> {
    /// It runs from the first change of a stage to the last, or to now if a lane is still at work.
    fn of(report: &'a Report) -> Self {
        let times = || report.lanes.iter().flat_map(|lane| &lane.timeline).map(|entry| entry.from.max(report.since));
        let is_at_work = report.lanes.iter().any(|reported| reported.lane.stage.is_active());
        let from = times().min().unwrap_or(report.since);
        let to = times().max().filter(|_| !is_at_work).unwrap_or(report.until);
        let percent = |at: Time| 100.0 * at.since(from).as_secs_f64() / to.since(from).as_secs_f64().max(0.001);
        let row = |reported: &'a ReportedLane| {
            let bars = with_ends(&reported.timeline, to).filter(|(_, end)| *end >= from).map(|(entry, end)| {
                let is_final = matches!(entry.stage, LaneStage::Landed | LaneStage::Cancelled);
                let lasting = if is_final { String::new() } else { format!(", for {}", brief(end.since(entry.from))) };
                let (left, caption) =
                    (percent(entry.from), format!("{} at {}{lasting}", entry.stage, entry.from.time_of_day()));
                Bar { stage: entry.stage, left, width: if is_final { 0.0 } else { percent(end) - left }, caption }
            });
            (&*reported.lane.name, bars.collect())
        };
        let mut lanes = Vec::from_iter(report.lanes.iter().filter(|lane| !lane.timeline.is_empty()));
        lanes.sort_by_key(|lane| {
            lane.timeline.iter().find(|entry| entry.stage.is_active()).map_or(to, |entry| entry.from)
        });
        Self { from, to, rows: lanes.into_iter().map(row).collect() }
    }
}
