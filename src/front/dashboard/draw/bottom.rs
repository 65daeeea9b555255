//! The foot of the screen: what the person is being asked, the latest notice, and the keys that apply.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::pieces::{lines, rule, take_bottom, take_top};
use crate::api::display::{Ink, width};
use crate::api::wire::Manner;
use crate::base::text::{count, one_line};
use crate::front::dashboard::actions::Notice;
use crate::front::dashboard::app::{App, Prompt, View};
use crate::front::dashboard::form::{Choices, Field, Form};
use crate::front::dashboard::keys::help;
use crate::front::dashboard::text::{Row, span, wrapped};
use crate::front::dashboard::text_field::TextField;

/// The width of a form's labels, with the mark before them.
const LABEL: u16 = 12;

pub fn notice(frame: &mut Frame, area: &mut Rect, app: &App) {
    let columns = area.width.into();
    let notice = match &app.notice {
        _ if app.list.machines.values().all(|machine| !machine.is_connected && machine.trouble.is_none()) => {
            wrapped("waiting for the hub…", Ink::WAITING, columns)
        }
        Some(Notice { text, ink: Ink::Plain }) => vec![width::clip(text, columns).into()],
        Some(Notice { text, ink }) => wrapped(text, *ink, columns),
        None if app.unanswered > 0 => wrapped("asking the hub…", Ink::Faint, columns),
        None => Vec::new(),
    };
    lines(frame, take_bottom(area, notice.len().clamp(1, 3)), notice);
}

/// Draws the key hints, dropping some from the end if they do not fit. The last always stays, as it is often `? keys`.
pub fn hints(frame: &mut Frame, area: Rect, app: &App) {
    const GAP: &str = "  ";
    let hints = help::hints(app);
    let mut hints: Vec<_> = hints.split(',').collect();
    while hints.len() > 2 && hints.join(GAP).chars().count() > area.width.into() {
        hints.remove(hints.len() - 2);
    }
    let mut line = Line::default();
    for (key, does) in hints.iter().filter_map(|hint| hint.split_once(' ')) {
        line.extend([span(key, Ink::Bold), span(format!(" {does}{GAP}"), Ink::Faint)]);
    }
    frame.render_widget(line, area);
}

pub fn search(frame: &mut Frame, mut area: Rect, app: &mut App) {
    let label = match app.viewport().and_then(|viewport| viewport.tally()) {
        None => "Search".into(),
        Some((_, 0)) => "Search: not found here".into(),
        Some((place, count)) => format!("Search: line {place} of {count}"),
    };
    heading(frame, take_top(&mut area, 1), &label);
    if let Some(words) = &app.search {
        field(frame, area, "› ", words, !app.shows_help);
    }
}

pub fn prompt(frame: &mut Frame, area: &mut Rect, app: &App) {
    let label = match (&app.view, &app.prompt) {
        (View::Chat { read_only: false, .. }, _) => String::new(),
        (_, None) => return,
        (_, Some(Prompt::Form(new))) => return form(frame, area, new, !app.shows_help),
        (_, Some(Prompt::Confirm { question, .. })) => {
            let mut rows = wrapped(&one_line(question), Ink::Bold, area.width.into());
            let room = usize::from(area.height / 2).max(2);
            if rows.len() > room {
                let cut = rows.split_off(room - 1).len();
                rows.push(span(format!("… and {}", count(cut, "more row")), Ink::BAD).into());
            }
            lines(frame, take_bottom(area, rows.len()), rows);
            return heading(frame, take_bottom(area, 1), "");
        }
        (_, Some(Prompt::Handoff(name, agents))) => {
            return picker(frame, area, &format!("The agent that takes {name} over"), agents);
        }
        (_, Some(Prompt::Review(name, agents))) => {
            return picker(frame, area, &format!("The agent that reviews the work of {name}"), agents);
        }
        (_, Some(Prompt::Message { name, manner: Manner::Steer })) => format!("Steer {name}"),
        (_, Some(Prompt::Message { name, .. })) => format!("Message to {name}"),
        (_, Some(Prompt::Answer { name, .. })) => format!("Answer to {name}, one line for each question"),
        (_, Some(Prompt::Reason { name, .. })) => format!("Why {name} is denied this"),
        (_, Some(Prompt::Advice(name))) => format!("Advice for the worker of {name} (leave empty for none)"),
        (_, Some(Prompt::Budget(item))) => format!("Budget of {}: a cost such as 5, 2M tokens, or none", item.name()),
        (_, Some(Prompt::Filter)) => "Filter by name".into(),
    };
    let rows = app.draft.layout(usize::from(area.width) - 2).rows.len().min(usize::from(area.height / 3).max(1));
    field(frame, take_bottom(area, rows), "› ", &app.draft, !app.shows_help);
    heading(frame, take_bottom(area, 1), &label);
}

fn heading(frame: &mut Frame, area: Rect, label: &str) {
    rule(frame, area, "─", if label.is_empty() { Vec::new() } else { vec![span(one_line(label), Ink::Bold)] });
}

/// Draws as much of the text as there is room for, ending at the cursor's row if that would be hidden.
fn field(frame: &mut Frame, area: Rect, margin: &str, typed: &TextField, has_cursor: bool) {
    let indent = margin.chars().count();
    let layout = typed.layout(usize::from(area.width) - indent);
    let (cursor_row, cursor_column) = layout.cursor;
    let hidden_rows = (cursor_row + 1).saturating_sub(area.height.into());
    let mut rows = Vec::new();
    for (index, row) in layout.rows.into_iter().enumerate().skip(hidden_rows) {
        let margin = if index == 0 { margin.into() } else { " ".repeat(indent) };
        rows.push(Line::from(vec![span(margin, Ink::Bold), Span::raw(row)]));
    }
    lines(frame, area, rows);
    if has_cursor && area.height > 0 {
        frame.set_cursor_position((
            area.x + (indent + cursor_column) as u16,
            area.y + (cursor_row - hidden_rows) as u16,
        ));
    }
}

fn picker(frame: &mut Frame, area: &mut Rect, label: &str, agents: &Choices) {
    frame.render_widget(choices(agents, area.width), take_bottom(area, 1));
    heading(frame, take_bottom(area, 1), label);
}

/// The row begins as far left as it can with the chosen one in view.
fn choices(choices: &Choices, columns: u16) -> Row {
    let label = |(index, label): (usize, &String)| {
        let label = width::clip(&one_line(label), 40);
        if index == choices.index {
            span(format!("[{label}] "), Ink::Bold)
        } else {
            span(format!(" {label}  "), Ink::Faint)
        }
    };
    let labels: Vec<_> = choices.labels.iter().enumerate().map(label).collect();
    let fits_from =
        |first: &usize| labels[*first..=choices.index].iter().map(Span::width).sum::<usize>() < columns.into();
    let first = (0..choices.index).find(fits_from).unwrap_or(choices.index);
    Line::from_iter(labels.into_iter().skip(first))
}

fn form(frame: &mut Frame, area: &mut Rect, form: &Form, has_cursor: bool) {
    let task_rows = form.task.layout(usize::from(area.width - LABEL)).rows.len().clamp(3, 8);
    let mut area = take_bottom(area, form.fields().len() + task_rows);
    heading(
        frame,
        take_top(&mut area, 1),
        if form.is_lane { "New lane; what you leave out comes from [lane]" } else { "New session" },
    );
    for &which in form.fields() {
        let is_current = which == form.field;
        let row = take_top(&mut area, if which == Field::Task { task_rows } else { 1 });
        let name = if which == Field::Task && form.is_lane { "Ticket".into() } else { format!("{which:?}") };
        let label = format!("{} {name}", if is_current { '›' } else { ' ' });
        frame.render_widget(span(label, if is_current { Ink::Bold } else { Ink::Plain }), row);
        let value = Rect { x: row.x + LABEL, width: row.width - LABEL, ..row };
        let has_cursor = has_cursor && is_current;
        match which {
            Field::Name => field(frame, value, " ", &form.name, has_cursor),
            Field::Agent => frame.render_widget(choices(&form.agent, value.width), value),
            Field::Model if form.typed_model.is_empty() => {
                frame.render_widget(choices(&form.model, value.width), value)
            }
            Field::Model => field(frame, value, " ", &form.typed_model, has_cursor),
            Field::Policy => frame.render_widget(choices(&form.policy, value.width), value),
            Field::Worktree => frame.render_widget(choices(&form.worktree, value.width), value),
            Field::Check => field(frame, value, " ", &form.check, has_cursor),
            Field::Reviewer => frame.render_widget(choices(&form.reviewer, value.width), value),
            Field::After => field(frame, value, " ", &form.after, has_cursor),
            Field::Hold => frame.render_widget(choices(&form.hold, value.width), value),
            Field::Task => field(frame, value, " ", &form.task, has_cursor),
        }
    }
}
