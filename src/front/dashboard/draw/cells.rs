//! The columns of each list, and what an item shows in them.

use crate::api::display::columns::{self, CELL_BYTES, Column, age, usage_text};
use crate::api::display::{Ink, lanes, tone};
use crate::api::wire::{LaneStage, LaneView, SessionView, State, Status, Verdict};
use crate::base::text::{clip, one_line};
use crate::base::time::Time;
use crate::front::dashboard::list::{Entry, Item, List, Tab};

pub type Cell = (String, Ink);

/// On a narrow terminal each of these columns shrinks, in this order, to the width given. The branch and the harness go
/// early, since the pane shows them for the selected session.
const SESSION_CONCESSIONS: &[(&str, usize)] = &[
    ("BRANCH", 0),
    ("SUMMARY", 40),
    ("HARNESS", 0),
    ("SUMMARY", 24),
    ("FOR", 0),
    ("USAGE", 0),
    ("REVIEW", 6),
    ("NAME", 24),
    ("SUMMARY", 10),
    ("NAME", 8),
];

const LANE_CONCESSIONS: &[(&str, usize)] =
    &[("WAITS ON, OR TICKET", 32), ("TIME", 0), ("WAITS ON, OR TICKET", 16), ("LANE", 16), ("COST", 0), ("LANE", 8)];

const NEED_CONCESSIONS: &[(&str, usize)] = &[("WHY", 24), ("NAME", 24), ("FOR", 0), ("WHY", 10), ("NAME", 8)];

pub fn headings(tab: Tab) -> Vec<String> {
    match tab {
        Tab::Needs => ["NAME", "WHAT", "FOR", "WHY"].map(String::from).into(),
        Tab::Lanes => {
            ["LANE", "STAGE", "ROUNDS", "VERDICT", "TIME", "COST", "WAITS ON, OR TICKET"].map(String::from).into()
        }
        Tab::Sessions => Column::ALL.map(Column::heading).into(),
    }
}

/// How a list's columns give way on a narrow terminal, as `columns::narrow` takes it.
pub fn concessions(tab: Tab) -> Vec<(usize, usize)> {
    let by_heading = match tab {
        Tab::Needs => NEED_CONCESSIONS,
        Tab::Lanes => LANE_CONCESSIONS,
        Tab::Sessions => SESSION_CONCESSIONS,
    };
    let headings = headings(tab);
    let index_of = |wanted: &str| headings.iter().position(|heading| heading == wanted);
    by_heading.iter().filter_map(|(heading, least)| Some((index_of(heading)?, *least))).collect()
}

pub fn cells(list: &List, entry: &Entry, now: Time) -> Vec<Cell> {
    let mut cells = match (&entry.item, list.tab) {
        (_, Tab::Needs) => need_cells(list, entry, now),
        (Item::Lane(lane), _) => lane_cells(lane, now),
        (Item::Session(session), _) => {
            let mut cells = columns::cells(session, now);
            cells[Column::For as usize].0 = clock(session.since, now);
            cells.into()
        }
    };
    let (name, ink) = &mut cells[0];
    name.insert_str(0, &entry.prefix);
    *ink = if entry.needs_person { Ink::Bold } else { Ink::Plain };
    cells
}

/// The time since `since`, padded so that the columns do not move when it gains a digit.
fn clock(since: Time, now: Time) -> String {
    format!("{:4}", age(now.since(since)))
}

pub fn stage_ink(stage: LaneStage) -> Ink {
    match stage {
        LaneStage::Stuck => Ink::BAD,
        LaneStage::Ready | LaneStage::Proposed => Ink::WAITING,
        LaneStage::Landed => Ink::GOOD,
        LaneStage::Waiting | LaneStage::Cancelled => Ink::Faint,
        _ => Ink::ACTIVE,
    }
}

fn lane_cells(lane: &LaneView, now: Time) -> Vec<Cell> {
    let [name, stage, rounds, verdict, _, time, ..] = lanes::cells(lane, now);
    vec![
        (name, Ink::Plain),
        (stage, stage_ink(lane.stage)),
        (rounds, Ink::Plain),
        (verdict, tone(Status::Done, lane.verdict)),
        (format!("{time:4}"), Ink::Faint),
        (usage_text(&lane.usage).map(|spent| one_line(&spent)).unwrap_or_default(), Ink::Faint),
        (reason_or_ticket(lane), if lane.reason.is_some() { Ink::Plain } else { Ink::Faint }),
    ]
}

fn reason_or_ticket(lane: &LaneView) -> String {
    let said = lane.reason.as_ref().map_or(&lane.title, |reason| &reason.message);
    let request = lane.pull_request.as_ref().map(|request| format!("#{} ({}) ", request.number, request.state));
    one_line(&format!("{}{}", request.unwrap_or_default(), clip(said, CELL_BYTES)))
}

fn need_cells(list: &List, entry: &Entry, now: Time) -> Vec<Cell> {
    let (what, since, why) = match &entry.item {
        Item::Lane(lane) => {
            ((format!("lane {}", lane.stage), stage_ink(lane.stage)), lane.updated_at, reason_or_ticket(lane))
        }
        Item::Session(session) => {
            let request = list.request_of(&session.name).filter(|_| session.state == State::Blocked);
            let (what, ink) = match request {
                _ if !entry.needs_person => ("settled", Ink::GOOD),
                Some(request) if request.is_question() => ("question", Ink::WAITING),
                _ => need_of(session),
            };
            let why = match request {
                Some(request) => one_line(&clip(&request.action.title, CELL_BYTES)),
                None => Column::Summary.text(session, now),
            };
            ((what.into(), ink), session.since, why)
        }
    };
    vec![(one_line(entry.item.name()), Ink::Plain), what, (clock(since, now), Ink::Faint), (why, Ink::Plain)]
}

fn need_of(session: &SessionView) -> (&'static str, Ink) {
    if session.state == State::Blocked {
        ("request", Ink::WAITING)
    } else if session.limited_until.is_some() {
        ("paused", Ink::WAITING)
    } else if columns::delay(session, session.updated_at).is_some() {
        ("held", Ink::WAITING)
    } else if !session.status.is_failure() && [session.verdict, session.last_review].contains(&Some(Verdict::Block)) {
        ("BLOCK", Ink::BAD)
    } else {
        (session.status.word(), tone(session.status, None))
    }
}
