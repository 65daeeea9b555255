use std::io::IsTerminal;

use comfy_table::{Attribute, Cell, Table, presets};

use super::arguments::tag_filter;
use super::{Invocation, output};
use crate::api::display::GAP;
use crate::api::display::columns::{self, Column};
use crate::api::display::{HAS_COLOUR, Ink, width};
use crate::api::request;
use crate::api::wire::{Listing, SessionFilter, SessionView, State, TagFilter};
use crate::base::error::Result;
use crate::base::time::Time;

/// List sessions, those that need someone first
///
/// On a terminal it is a table that fits. In a pipe it is one line for each session, with no heading: name, harness,
/// state, task, queue, mail, branch and summary, with tabs between them and `-` for nothing.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux ls
  lanemux ls --state blocked --json
  lanemux ls --review --all")]
pub struct Args {
    /// Stopped review boxes too
    #[arg(short, long)]
    all: bool,
    /// Only review boxes
    #[arg(long, conflicts_with = "no_review")]
    review: bool,
    /// No review boxes
    #[arg(long)]
    no_review: bool,
    /// Only sessions in this state; may be repeated
    #[arg(long = "state", value_name = "STATE")]
    states: Vec<State>,
    /// Only sessions with this tag; may be repeated
    #[arg(long = "tag", value_name = "K[=V]", value_parser = tag_filter)]
    tags: Vec<TagFilter>,
    /// Those of every host too, as HOST/NAME
    #[arg(long)]
    hosts: bool,
    /// Only the names
    #[arg(short, long)]
    quiet: bool,
}

/// On a narrow terminal each of these columns shrinks, in this order, to the width given.
const CONCESSIONS: [(Column, usize); 10] = [
    (Column::Summary, 24),
    (Column::Usage, 0),
    (Column::Branch, 14),
    (Column::Harness, 0),
    (Column::Branch, 0),
    (Column::Summary, 14),
    (Column::For, 0),
    (Column::Summary, 0),
    (Column::Review, 6),
    (Column::Name, 8),
];

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let Self { all, review, no_review, states, tags, hosts, quiet } = self;
        let review_box = if review || no_review { Some(review) } else { None };
        let filter = SessionFilter { all, review_box, states, tags };
        if quiet {
            let names: Vec<_> = list(cx, filter, hosts)?.sessions.into_iter().map(|session| session.name).collect();
            return cx.show(&names, |names| names.join("\n"));
        }
        let is_terminal = std::io::stdout().is_terminal();
        // The local hub can format the output itself. A host is not trusted to, since its text would be printed
        // unchecked.
        let is_local = !hosts && cx.client.host.is_none();
        if is_local && cx.json {
            return output::json(&cx.client.sessions_as_json(filter)?);
        }
        let Listing { sessions: text, shown, hidden } = if is_local && !is_terminal {
            cx.client.ask(request::LsLines { filter })?
        } else {
            let Listing { sessions, shown, hidden } = list(cx, filter, hosts)?;
            if cx.json {
                return output::json(&sessions);
            }
            let text =
                if is_terminal { table(&sessions) } else { columns::lines(&Vec::from_iter(&sessions), Time::now()) };
            Listing { sessions: text, shown, hidden }
        };
        match (shown, hidden) {
            (0, 0) => output::note("No sessions. Start one with `lanemux new NAME \"a task\"`, or try `lanemux demo`."),
            (0, _) => output::note("No session matches. `lanemux ls --all` lists every one."),
            _ => output::verbatim(&text)?,
        }
        Ok(())
    }
}

fn list(cx: &Invocation, filter: SessionFilter, of_all_hosts: bool) -> Result<Listing<Vec<SessionView>>> {
    let request = request::Ls { filter };
    if !of_all_hosts {
        return cx.client.ask(request);
    }
    let mut all = Listing { sessions: Vec::new(), shown: 0, hidden: 0 };
    for listing in cx.ask_all(&request)? {
        all.shown += listing.sessions.len();
        all.hidden = listing.hidden.saturating_add(all.hidden);
        all.sessions.extend(listing.sessions);
    }
    all.sessions.sort_by_key(SessionView::urgency);
    Ok(all)
}

fn table(sessions: &[SessionView]) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    let room = table.width().filter(|width| *width > 0).map_or(80, usize::from);
    let headings = Column::ALL.map(Column::heading);
    let rows: Vec<_> = sessions.iter().map(|session| columns::cells(session, Time::now())).collect();
    let mut widths = [0; Column::ALL.len()];
    for row in &rows {
        columns::widen(&mut widths, row, &headings);
    }
    let widths = columns::narrow(&widths, room, &CONCESSIONS.map(|(column, least)| (column as usize, least)));
    for row in [headings.map(|heading| (heading, Ink::Faint))].into_iter().chain(rows) {
        let shown = row.into_iter().zip(&widths).filter(|(_, room)| **room > 0);
        table.add_row(shown.map(|((text, ink), room)| cell(width::clip(&text, *room), ink)));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 0 } else { GAP as u16 }, 0));
    }
    table.trim_fmt() + "\n"
}

fn cell(text: String, ink: Ink) -> Cell {
    let cell = Cell::new(text);
    match ink {
        _ if !*HAS_COLOUR => cell,
        Ink::Bold => cell.add_attribute(Attribute::Bold),
        Ink::Faint => cell.add_attribute(Attribute::Dim),
        Ink::BAD => cell.fg(comfy_table::Color::DarkRed),
        Ink::GOOD => cell.fg(comfy_table::Color::DarkGreen),
        Ink::WAITING => cell.fg(comfy_table::Color::DarkYellow),
        Ink::ACTIVE => cell.fg(comfy_table::Color::DarkCyan),
        _ => cell,
    }
}
