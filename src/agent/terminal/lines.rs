//! Which lines of a transcript belong to a message of the agent, going by the profile's `bullet`.

use unicode_width::UnicodeWidthStr;

use super::transcript::Transcript;
use super::unwrap::Row;
use crate::config::Profile;

/// A line of the transcript, and what the profile's `bullet` makes of it.
pub struct Line<'a> {
    pub text: &'a str,
    pub role: Role,
}

impl<'a> Line<'a> {
    /// Its text if it is outside every message, as an echo is, and otherwise nothing.
    pub fn outside(&self) -> &'a str {
        if self.role == Role::Outside { self.text } else { "" }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Starts a message, with a bullet of this many bytes.
    Opens(usize),
    /// Belongs to a message whose text is indented by this many columns.
    Continues(usize),
    /// Belongs to a message that is not the agent's own words, such as a tool's output.
    Aside,
    Outside,
}

pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// The transcript above the input box. A message is a bullet's row and the indented rows under it, so nothing in an
/// echo or a reply, which are indented themselves, can open one.
pub fn lines<'a>(transcript: &'a Transcript, profile: &Profile) -> Vec<Line<'a>> {
    let Transcript { text, muted } = transcript;
    // The pattern is written for rows without spaces at their ends.
    let trimmed = transcript.trimmed();
    let input = profile.input.as_ref().and_then(|input| input.0.find_iter(&trimmed).last());
    let above_input = input.map_or(usize::MAX, |input| trimmed[..input.start()].matches('\n').count());
    let mut open = None;
    let line = |(index, text): (usize, &'a str)| {
        let bullet = profile.bullet.as_ref().and_then(|bullet| bullet.0.find(text)).filter(|found| found.start() == 0);
        open = match bullet {
            Some(bullet) => Some((bullet.as_str().width(), muted.contains(&index))),
            None => open.filter(|&(text_indent, _)| text.trim().is_empty() || indent(text) >= text_indent),
        };
        if let Some((_, is_aside)) = &mut open {
            *is_aside |= profile.is_chrome(text);
        }
        let role = match (open, bullet) {
            (None, _) => Role::Outside,
            (Some((_, true)), _) => Role::Aside,
            (Some(_), Some(bullet)) => Role::Opens(bullet.end()),
            (Some((text_indent, _)), None) => Role::Continues(text_indent),
        };
        Line { text, role }
    };
    text.lines().take(above_input).enumerate().map(line).collect()
}

pub fn last_message<'a, 'b>(lines: &'a [Line<'b>]) -> &'a [Line<'b>] {
    let Some(start) = lines.iter().rposition(|line| matches!(line.role, Role::Opens(_))) else { return &[] };
    let mut length = 1 + lines[start + 1..].iter().take_while(|line| matches!(line.role, Role::Continues(_))).count();
    while lines[start + length - 1].text.trim().is_empty() && length > 1 {
        length -= 1;
    }
    &lines[start..start + length]
}

pub fn bulleted<'a>(lines: &[&Line<'a>]) -> Vec<Row<'a>> {
    let row = |line: &&Line<'a>| match line.role {
        Role::Opens(bullet) => Some(Row::opening(line.text, &line.text[bullet..])),
        Role::Continues(text_indent) => Some(Row::new(line.text, text_indent)),
        Role::Aside | Role::Outside => None,
    };
    lines.iter().filter_map(row).collect()
}
