use std::io::IsTerminal;

use comfy_table::{Cell, ColumnConstraint, ContentArrangement, Row, Table, presets};

use super::arguments::tag_filter;
use super::{Invocation, output};
use crate::error::Result;
use crate::text::one_line;
use crate::time::{Time, brief};
use crate::wire::{Request, SessionView, State, Status, TagFilter, Verdict};

/// List sessions, those that need someone first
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
}

const HEADINGS: [&str; 8] = ["NAME", "HARNESS", "STATE", "TASK", "QUEUE", "MAIL", "BRANCH", "SUMMARY"];

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let mut sessions: Vec<SessionView> = cx.client.ask(Request::List { watch: false })?;
        let are_any = !sessions.is_empty();
        sessions.retain(|session| self.shows(session));
        sessions.sort_by_key(SessionView::urgency);
        match &sessions[..] {
            _ if cx.json => output::json(&sessions)?,
            [] if are_any => output::note("No session matches. `lanemux ls --all` lists every one."),
            [] => output::note("No sessions. Start one with `lanemux new NAME \"a task\"`, or try `lanemux demo`."),
            _ if std::io::stdout().is_terminal() => output::verbatim(&table(&sessions))?,
            _ => output::text(&sessions.iter().map(line).collect::<String>())?,
        }
        Ok(0)
    }

    fn shows(&self, session: &SessionView) -> bool {
        let kind_fits = if session.review_box {
            !self.no_review && (self.all || session.state != State::Stopped)
        } else {
            !self.review
        };
        kind_fits
            && (self.states.is_empty() || self.states.contains(&session.state))
            && self.tags.iter().all(|tag| tag.matches(&session.tags))
    }
}

fn cells(session: &SessionView) -> [String; 8] {
    let number = |count: usize| if count == 0 { String::new() } else { count.to_string() };
    let silence = session.heard_at.filter(|_| session.state == State::Running).map(|at| Time::now().since(at));
    let silence =
        silence.filter(|silence| silence.as_secs() >= 1).map(|silence| format!("silent for {}", brief(silence)));
    let held = (session.held > 0).then(|| format!("{} held until `lanemux resume {}`", session.held, session.name));
    let task = Some(session.status).filter(|status| *status != Status::None).map(Status::word);
    [
        format!("{}{}", session.name, if session.review_box { " [review]" } else { "" }),
        session.harness.trim_end_matches(crate::review_box::HARNESS_SUFFIX).into(),
        session.state.to_string(),
        session.verdict.map(Verdict::word).or(task).unwrap_or_default().into(),
        number(session.queued),
        number(session.unread),
        session.branch.clone().unwrap_or_default(),
        session.waiting.clone().or(held).or(silence).or(session.summary.clone()).unwrap_or_default(),
    ]
    .map(|cell| one_line(&cell))
}

fn line(session: &SessionView) -> String {
    cells(session).map(|cell| if cell.is_empty() { "-".into() } else { cell }).join("\t") + "\n"
}

/// Columns that no session fills are left out.
fn table(sessions: &[SessionView]) -> String {
    let rows: Vec<_> = sessions.iter().map(cells).collect();
    let columns: Vec<_> =
        (0..HEADINGS.len()).filter(|column| rows.iter().any(|row| !row[*column].is_empty())).collect();
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_truncation_indicator("…");
    table.set_header(columns.iter().map(|column| HEADINGS[*column]));
    for row in &rows {
        let mut row = Row::from(columns.iter().map(|column| Cell::new(&row[*column])));
        row.max_height(1);
        table.add_row(row);
    }
    for (column, index) in table.column_iter_mut().zip(&columns) {
        column.set_padding((0, 1));
        if *index < 6 {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    table.trim_fmt() + "\n"
}
