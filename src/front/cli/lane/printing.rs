//! How the lane commands print lanes: as a table, or one sentence for each.

use std::io::IsTerminal;

use crate::api::display::{self, lanes};
use crate::api::wire::{AddedLane, LaneView};
use crate::base::error::Result;
use crate::base::text::count;
use crate::base::time::Time;
use crate::front::cli::{Invocation, output};

pub fn table(cx: &Invocation, lanes: &[LaneView]) -> Result<()> {
    if cx.json {
        return output::json(&lanes);
    }
    let now = Time::now();
    let mut rows = vec![lanes::HEADINGS.map(String::from)];
    rows.extend(lanes.iter().map(|lane| lanes::cells(lane, now)));
    let width = output::terminal_width().filter(|_| std::io::stdout().is_terminal()).unwrap_or(usize::MAX);
    for line in display::table(&rows).lines() {
        output::lines(&display::width::clip(line, width))?;
    }
    output::lines(&lanes::totals(lanes))?;
    // Lanes that have the same hint, as all have in a pause, get it once.
    let mut hints: Vec<(String, Vec<&str>)> = Vec::new();
    for lane in lanes.iter().filter(|lane| lane.needs_person) {
        let Some(hint) = lane.next_step() else { continue };
        match hints.iter_mut().find(|(known, _)| *known == hint) {
            Some((_, names)) => names.push(&lane.name),
            None => hints.push((hint, vec![&lane.name])),
        }
    }
    for (hint, names) in hints {
        let names = if names.len() > 3 { count(names.len(), "lane") } else { names.join(", ") };
        output::note(&format!("hint for {names}: {hint}"));
    }
    Ok(())
}

pub fn added(cx: &Invocation, added: &AddedLane) -> Result<()> {
    added.warnings.iter().for_each(|warning| output::note(warning));
    cx.show(added, |AddedLane { lane, created, .. }| match created {
        true => format!("{}; its target is {}", standing(lane), lane.target()),
        false => format!("{} already exists, and is {}", lane.name, lane.stage),
    })
}

/// Prints how lanes stand after a change.
pub fn report(cx: &Invocation, lanes: Vec<LaneView>) -> Result<()> {
    cx.show_list(&lanes, "No lane is stuck.", || lanes.iter().map(|lane| standing(lane) + "\n").collect())
}

/// `docs is waiting: it is after `paging`, which is working`
pub fn standing(lane: &LaneView) -> String {
    match &lane.reason {
        Some(reason) => format!("{} is {}: {}", lane.name, lane.stage, crate::base::text::one_line(&reason.message)),
        None => format!("{} is {}", lane.name, lane.stage),
    }
}
