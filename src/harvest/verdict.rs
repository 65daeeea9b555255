//! Which verdict a whole reply gives. One clear BLOCK decides it, and a SHIP stands only if nothing speaks against it.

use super::contradiction::Contradiction;
use super::markdown::{has_words, is_decoration, is_table_rule};
use super::objection::{self, UnderLabel};
use super::parts::{Line, Part, Voice};
use super::verdict_line::{Says, classify};
use super::{Occasion, Stated};
use crate::wire::{Status, Verdict};

#[derive(Default)]
pub struct VerdictReader {
    occasion: Occasion,
    has_block: bool,
    has_bare_block: bool,
    /// A SHIP that counts, unless something speaks against it.
    has_ship_line: bool,
    has_ship_with_nonce: bool,
    /// A SHIP in any form, whether or not it could count.
    has_any_ship: bool,
    /// Something speaks against a SHIP, wherever in the reply that is.
    is_unclear: bool,
    /// Something speaks against a SHIP, unless another SHIP comes after it.
    needs_later_ship: bool,
    /// The agent has written a SHIP, so any further words may be a condition.
    is_after_ship: bool,
    label: Option<Label>,
    /// While a table with the heading "Verdict" is being read, the index of that column.
    verdict_column: Option<usize>,
}

/// A label that had no value on its own line.
struct Label {
    text: String,
    voice: Voice,
}

impl VerdictReader {
    pub fn new(occasion: Occasion, signal: Option<&Stated>) -> Self {
        let signalled = signal.and_then(|signal| signal.verdict);
        let ships = signalled == Some(Verdict::Ship);
        Self {
            occasion,
            has_block: signalled == Some(Verdict::Block),
            has_ship_with_nonce: ships,
            has_any_ship: ships,
            ..Self::default()
        }
    }

    /// Whether the reply has a SHIP or a BLOCK, whether or not that stands.
    pub fn has_statement(&self) -> bool {
        self.has_block || self.has_bare_block || self.has_any_ship
    }

    pub fn take(&mut self, part: &Part) {
        match part {
            Part::Blank => self.verdict_column = None,
            Part::EndOfThinking => self.needs_later_ship |= self.is_after_ship,
            Part::Sentinel(stated) => self.take_sentinel(stated),
            Part::Line(line) => self.take_line(line),
        }
    }

    fn take_sentinel(&mut self, stated: &Stated) {
        self.label = None;
        self.take_summary(stated.summary.as_deref().unwrap_or_default());
        match stated.verdict {
            Some(Verdict::Block) => self.has_block = true,
            Some(Verdict::Ship) => {
                self.has_ship_with_nonce = true;
                self.take_counting_ship();
            }
            None => {}
        }
    }

    /// An outcome's summary can block, as in `DONE: VERDICT: BLOCK`, but it cannot ship.
    fn take_summary(&mut self, summary: &str) {
        self.is_unclear |= objection::is_in_line(summary);
        match classify(summary) {
            Says::Block => self.has_block = true,
            Says::BareBlock => self.has_bare_block = true,
            Says::Unclear | Says::ConditionalShip => self.is_unclear = true,
            Says::MentionsBlock => self.needs_later_ship = true,
            Says::Ship | Says::BareShip | Says::OtherShip | Says::Label | Says::Nothing => {}
        }
    }

    fn take_line(&mut self, line: &Line) {
        self.take_remnant(line);
        if let Some(prefix) = &line.prefix
            && prefix.status.is_success()
        {
            self.label = None;
            // In the answer to a reminder, the SHIP has to be on the last line.
            self.has_ship_line &= !self.occasion.is_reminder;
            self.needs_later_ship |= line.contradiction == Some(Contradiction::Other);
            return self.take_summary(prefix.text);
        }
        if !has_words(line.source) {
            let is_rule = line.text.chars().all(|c| is_decoration(c) || matches!(c, '-' | '=' | '─' | '|' | ':'));
            self.is_unclear |= self.label.is_some() && objection::under_label(&line.text) == UnderLabel::Objection;
            self.needs_later_ship |= self.is_after_ship && !is_rule;
            return;
        }

        let (says, voice) = self.read_with_label(line);
        self.take_objections(line);
        let is_line_of_diff = line.source.trim_start().starts_with('+');
        let can_ship = voice == Voice::Own && line.is_text_complete && !line.continues_quote && !is_line_of_diff;
        let is_ship = says == Says::Ship || (says == Says::BareShip && self.occasion.is_reminder);
        if is_ship && can_ship && !self.occasion.is_doubted {
            self.has_ship_line = true;
            return self.take_counting_ship();
        }
        match (says, voice) {
            (_, Voice::Quoted) => {}
            (Says::Block, Voice::Own) => self.has_block = true,
            (Says::BareBlock, Voice::Own) => self.has_bare_block = true,
            // Code has the word in lower case for many reasons.
            (Says::BareBlock | Says::Unclear, Voice::Shown) if !is_about_a_verdict(&line.text) => {}
            (Says::Block | Says::BareBlock | Says::Unclear, _) => self.is_unclear = true,
            (Says::ConditionalShip, _) => {
                self.has_any_ship = true;
                self.is_unclear = true;
            }
            (Says::Ship | Says::BareShip | Says::OtherShip, Voice::Own) => {
                // To say SHIP once more adds no condition, unless there is something odd about it.
                let is_odd = says == Says::OtherShip || !line.is_text_complete;
                self.needs_later_ship |= self.is_after_ship && is_odd;
                self.has_any_ship = true;
                self.is_after_ship = true;
                return;
            }
            (Says::Ship | Says::OtherShip, Voice::Shown) => self.has_any_ship = true,
            (Says::Label, _) => self.label = Some(Label { text: line.text.to_string(), voice }),
            (Says::MentionsBlock, _) => self.needs_later_ship = true,
            (Says::Nothing, Voice::Own) => {
                self.needs_later_ship |= line.contradiction == Some(Contradiction::Other);
            }
            (Says::Nothing | Says::BareShip, Voice::Shown) => {}
        }
        self.needs_later_ship |= self.is_after_ship;
    }

    /// Looks for an objection in the middle of the line, and in its cell of a table's "Verdict" column.
    fn take_objections(&mut self, line: &Line) {
        let may_object = match line.voice {
            Voice::Own => true,
            Voice::Shown => is_about_a_verdict(line.source),
            Voice::Quoted => return,
        };
        self.is_unclear |= may_object && objection::is_in_line(line.source);

        if is_table_heading(line) {
            self.verdict_column = cells(line).position(|cell| classify(cell) == Says::Label);
        } else if let Some(column) = self.verdict_column
            && line.text.contains('|')
            && let Some(cell) = cells(line).nth(column)
        {
            self.is_unclear |= classify(cell) != Says::BareShip && objection::under_label(cell) != UnderLabel::Harmless;
        }
    }

    /// Reads the line as the value of the label above it, if it is one, and otherwise by itself.
    fn read_with_label(&mut self, line: &Line) -> (Says, Voice) {
        let says = classify(&line.text);
        if says != Says::Block && is_table_heading(line) {
            return (Says::Nothing, line.voice);
        }
        let Some(label) = self.label.take() else { return (says, line.voice) };
        let has_own_label = says != Says::Nothing && line.text.to_ascii_lowercase().contains("verdict");
        if has_own_label {
            return (says, line.voice);
        }
        let under_label = objection::under_label(&line.text);
        if under_label != UnderLabel::Value {
            self.is_unclear |= under_label == UnderLabel::Objection;
            return (says, line.voice);
        }
        let says = classify(&format!("{} : {}", label.text, line.text));
        if label.voice == Voice::Own && line.voice == Voice::Own {
            return (says, Voice::Own);
        }
        // A value that is fenced or quoted under its label neither ships nor blocks.
        self.is_unclear |= !matches!(says, Says::Ship | Says::OtherShip) && label.voice == Voice::Own;
        (says, Voice::Shown)
    }

    fn take_remnant(&mut self, line: &Line) {
        let Some(remnant) = &line.remnant else { return };
        let is_garbled_sentinel = line.voice == Voice::Own && line.source.trim_start().starts_with(['{', '"']);
        self.has_block |= remnant.has_block && is_garbled_sentinel;
        self.is_unclear |= remnant.has_block || remnant.has_unknown_verdict;
        self.is_unclear |= remnant.has_status_besides(&[Status::Done, Status::Review]);
    }

    fn take_counting_ship(&mut self) {
        self.has_any_ship = true;
        self.is_after_ship = true;
        self.needs_later_ship = false;
    }

    /// `is_undermined` says that the reply leaves a block open, or states a failure or a question.
    pub fn finish(self, is_undermined: bool) -> Option<Verdict> {
        if self.has_block || (self.has_bare_block && !self.has_any_ship) {
            return Some(Verdict::Block);
        }
        let has_ship = self.has_ship_line || self.has_ship_with_nonce;
        let is_contested = is_undermined || self.is_unclear || self.has_bare_block || self.needs_later_ship;
        if has_ship && !is_contested { Some(Verdict::Ship) } else { None }
    }
}

fn is_about_a_verdict(text: &str) -> bool {
    text.contains("BLOCK") || text.contains("DO NOT SHIP") || text.to_ascii_lowercase().contains("verdict")
}

/// Whether the line names a table's columns, as `| File | Verdict | Notes |` does. In a table without further rows,
/// such as `| Verdict | SHIP |`, the first row is the content.
fn is_table_heading(line: &Line) -> bool {
    if !line.source.contains('|') {
        return false;
    }
    let lower = line.text.to_ascii_lowercase();
    if ["block", "reject"].iter().any(|word| lower.contains(word)) {
        return false;
    }
    let mut below = line.rest.lines();
    let has_rule = below.next().is_some_and(is_table_rule);
    has_rule && below.next().is_some_and(|row| row.contains('|'))
}

fn cells<'a>(line: &'a Line) -> impl Iterator<Item = &'a str> {
    line.text.strip_prefix('|').unwrap_or(&line.text).split('|')
}
