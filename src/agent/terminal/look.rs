//! One look at the visible screen: what a profile's patterns make of it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use regex::Captures;
use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthStr;

use super::fingerprint::letters_and_digits;
use super::screen::Screen;
use crate::base::text;
use crate::config::Profile;
use crate::config::values::Pattern;

/// A dialog's text is cut to this many bytes.
pub const TITLE_BYTES: usize = 2000;

/// Rows on either side of a match that are taken for a dialog's text, where the pattern does not mark it.
const TITLE_CONTEXT_ROWS: usize = 4;

/// The part of a match that a pattern marks as the input box's contents, or as a dialog's text.
const TEXT_GROUP: &str = "text";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Look {
    /// The visible text, without spaces at the ends of rows or blank rows at the bottom.
    pub text: String,
    pub dialog: Option<Dialog>,
    /// How often a permission dialog's text is on the screen, where a program leaves its answered ones there.
    pub times_asked: usize,
    pub busy: bool,
    /// Also true while the program is busy, if it keeps its input box then.
    pub ready: bool,
    /// What is typed in the input box, if the profile knows that box and it shows.
    pub input: Option<String>,
    /// The text from the top of the screen up to the cursor.
    pub before_cursor: String,
    /// A hash of what is shown, without what moves by itself: chrome, spinners and timers.
    pub content_hash: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dialog {
    pub title: String,
    /// Which of the profile's permission dialogs it is.
    pub permission: Option<usize>,
    /// The match up to its text. It tells apart two dialogs with one title, such as two edits of a file.
    pub above_title: String,
    pub subject: Option<Subject>,
    /// The group `path`: the one file that it acts on.
    pub path: Option<String>,
}

/// What a dialog shows of the request behind it.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    /// The group `subject`: a command, a path or an address.
    Whole(String),
    /// The group `subject_end`: the same, perhaps without its start.
    End(String),
    /// The group `tool`: an MCP server and its tool.
    Tool(String),
}

/// What one of a profile's patterns matches on a screen.
#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub key: String,
    pub pattern: String,
    pub matched: Option<String>,
}

/// The screen's text in both forms that a pattern may be written for: `^> ` needs the spaces that end a row, and `>$`
/// needs them gone. Both have the same rows.
struct Page {
    trimmed: String,
    spaced: String,
}

impl Page {
    fn of(screen: &Screen) -> Self {
        let mut rows = screen.rows();
        let (cursor_row, cursor_column) = screen.cells().cursor_position();
        if let Some(row) = rows.get_mut(usize::from(cursor_row)) {
            row.extend(std::iter::repeat_n(' ', usize::from(cursor_column).saturating_sub(row.width())));
        }
        rows.truncate(rows.iter().rposition(|row| !row.trim().is_empty()).map_or(0, |last| last + 1));
        Self { trimmed: rows.iter().map(|row| row.trim_end()).collect::<Vec<_>>().join("\n"), spaced: rows.join("\n") }
    }

    /// The lowest match that counts, since what is current is at the bottom.
    fn find(&self, pattern: &Pattern, counts: impl Fn(&Found) -> bool) -> Option<Found<'_>> {
        [&self.trimmed, &self.spaced]
            .into_iter()
            .find_map(|page| pattern.0.captures_iter(page).map(|groups| Found { page, groups }).filter(&counts).last())
    }
}

struct Found<'a> {
    page: &'a str,
    groups: Captures<'a>,
}

impl Found<'_> {
    fn rows(&self) -> Range<usize> {
        let whole = self.groups.get_match();
        let first = self.page[..whole.start()].matches('\n').count();
        first..first + whole.as_str().lines().count().max(1)
    }

    /// Whether the match is only the echo of what lanemux typed. A dialog that was mistaken for an echo would be typed
    /// into, so the test is strict: the row must be chrome, hold more than the match, and have been typed in full.
    fn is_echo(&self, profile: &Profile, typed: &str) -> bool {
        let rows = self.rows();
        let Some(row) = self.page.lines().nth(rows.start) else { return false };
        if rows.len() != 1 || !profile.is_chrome(row) {
            return false;
        }
        let letters = letters_and_digits(row);
        letters.len() > letters_and_digits(&self.groups[0]).len() && typed.contains(&letters)
    }

    fn title(&self) -> String {
        let Range { start, end } = self.rows();
        let around = || {
            self.page.lines().take(end + TITLE_CONTEXT_ROWS).skip(start.saturating_sub(TITLE_CONTEXT_ROWS)).collect()
        };
        let rows: Vec<_> = self.groups.name(TEXT_GROUP).map_or_else(around, |text| text.as_str().lines().collect());
        let words = rows.into_iter().map(|row| row.trim_matches(is_decoration)).collect::<Vec<_>>().join(" ");
        text::clip(&text::one_line(&words), TITLE_BYTES).into()
    }

    fn permission_dialog(&self, index: usize) -> Dialog {
        let group = |name| self.groups.name(name).map(|group| group.as_str().to_owned());
        let start = self.groups.get_match().start();
        let title_start = self.groups.name(TEXT_GROUP).map_or(start, |text| text.start());
        let subject = group("subject").map(Subject::Whole).or(group("subject_end").map(Subject::End));
        Dialog {
            title: self.title(),
            permission: Some(index),
            above_title: self.page[start..title_start].chars().filter(|c| !is_decoration(*c)).collect(),
            subject: subject.or(group("tool").map(Subject::Tool)),
            path: group("path"),
        }
    }

    /// The text in the input box. It is empty if the box holds only a faint hint.
    fn typed(&self, screen: &Screen) -> String {
        let Some(text) = self.groups.name(TEXT_GROUP) else { return String::new() };
        let above = &self.page[..text.start()];
        let row = above.matches('\n').count();
        let column = above.rsplit('\n').next().unwrap_or_default().width();
        let width = text.as_str().lines().next().unwrap_or_default().width();
        // The first cell may be drawn as the cursor.
        let cells = (column + 1..column + width).filter_map(|column| screen.cells().cell(row as u16, column as u16));
        let mut filled = cells.filter(|cell| !cell.contents().trim().is_empty()).peekable();
        if filled.peek().is_some() && filled.all(vt100::Cell::dim) {
            return String::new();
        }
        let rows: Vec<_> = text.as_str().lines().map(|row| row.trim_matches([' ', '│'])).collect();
        rows.join("\n").trim().into()
    }
}

/// Frames, and the marker that moves with a menu's selection.
fn is_decoration(c: char) -> bool {
    matches!(c, ' ' | '─'..='▟' | '❯' | '›' | '▶' | '●')
}

impl Look {
    /// `typed` has the letters and digits of what was recently typed for the program.
    pub fn at(screen: &Screen, profile: &Profile, typed: &str) -> Self {
        let page = Page::of(screen);
        let is_unechoed = |found: &Found| !found.is_echo(profile, typed);
        let find = |pattern: &Option<Pattern>| page.find(pattern.as_ref()?, |_| true);
        let find_unechoed = |pattern: &Option<Pattern>| page.find(pattern.as_ref()?, is_unechoed);
        let busy = find_unechoed(&profile.busy);
        let input = find(&profile.input);
        let permission = profile.permission.iter().enumerate().find_map(|(index, permission)| {
            let found = page.find(&permission.pattern, is_unechoed)?;
            let times_asked = found.page.matches(&found.groups[0]).count();
            Some((found.permission_dialog(index), times_asked))
        });
        let (permission, times_asked) = permission.unzip();
        let other_dialog = || Some(Dialog { title: find_unechoed(&profile.dialog)?.title(), ..Dialog::default() });

        let mut content_hash = DefaultHasher::new();
        screen.mark().hash(&mut content_hash);
        let moving = [&busy, &input].map(|found| found.as_ref().map_or(0..0, Found::rows));
        for (index, row) in page.spaced.lines().enumerate() {
            if !moving.iter().any(|rows| rows.contains(&index)) && !profile.is_chrome(row) {
                row.trim_end().hash(&mut content_hash);
            }
        }

        Self {
            dialog: permission.or_else(other_dialog),
            times_asked: times_asked.unwrap_or(0),
            busy: busy.is_some(),
            ready: (profile.ready.is_none() || find(&profile.ready).is_some())
                && (profile.input.is_none() || input.is_some())
                && (!profile.bracketed_paste || screen.cells().bracketed_paste()),
            input: input.map(|input| input.typed(screen)),
            before_cursor: before_cursor(screen),
            content_hash: content_hash.finish(),
            text: page.trimmed.clone(),
        }
    }

    /// A cheaper look, for a sign that may show for only a moment.
    pub fn is_busy(screen: &Screen, profile: &Profile, typed: &str) -> bool {
        let Some(busy) = &profile.busy else { return false };
        Page::of(screen).find(busy, |found| !found.is_echo(profile, typed)).is_some()
    }

    /// The profile's patterns, in the order in which they decide.
    pub fn explain(screen: &Screen, profile: &Profile) -> Vec<Finding> {
        let page = Page::of(screen);
        let permissions = profile.permission.iter().map(|permission| ("permission", Some(&permission.pattern)));
        let others = [
            ("dialog", &profile.dialog),
            ("busy", &profile.busy),
            ("ready", &profile.ready),
            ("input", &profile.input),
        ];
        let finding = |(key, pattern): (&str, Option<&Pattern>)| {
            let matched = page.find(pattern?, |_| true).map(|found| found.groups[0].to_owned());
            Some(Finding { key: key.into(), pattern: pattern?.0.as_str().into(), matched })
        };
        permissions.chain(others.map(|(key, pattern)| (key, pattern.as_ref()))).filter_map(finding).collect()
    }

    pub fn has_input(&self) -> bool {
        self.input.as_ref().is_some_and(|typed| !typed.is_empty())
    }

    /// Whether the two looks differ in anything but the parts of the screen that move by themselves.
    pub fn differs(&self, other: &Self) -> bool {
        (self.content_hash, self.busy, self.ready, &self.input, &self.dialog)
            != (other.content_hash, other.busy, other.ready, &other.input, &other.dialog)
    }
}

fn before_cursor(screen: &Screen) -> String {
    let (row, column) = screen.cells().cursor_position();
    let above: Vec<_> = screen.cells().rows(0, screen.size().columns).take(row.into()).collect();
    above.join("\n") + "\n" + &screen.cells().rows(0, column).nth(row.into()).unwrap_or_default()
}
