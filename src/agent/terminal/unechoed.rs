//! Finding the reply of a program that does not echo its prompt.
//!
//! A line that was not there before the prompt is part of the reply. A line that was there is either repainted history
//! or something that the agent says again, such as `VERDICT: BLOCK` or the marker of a code fence. Keeping history could
//! give the reply an old outcome, and dropping a repeated line could turn the reply into a success.
//!
//! So a repeated line is kept where it is known to follow the history, and wherever the reply would be a success
//! without it. A repeated success is kept only when a reviewer is asked to confirm its SHIP. That is safe, because
//! repainted history also brings back the review's other words, and a SHIP beside other words does not count.

use std::collections::HashSet;

use super::unwrap::is_fence;
use crate::core::reply;

/// A repaint that brings back lines older than these passes for new text.
const REMEMBERED_LINES: usize = 5000;

/// What the program had shown before the prompt was typed. All lines are trimmed.
#[derive(Default)]
pub struct EarlierText {
    lines: HashSet<String>,
    /// The lines that were on the screen above the input, without the blank ones.
    screen: Vec<String>,
}

impl EarlierText {
    pub fn new<'a>(history: &str, screen: impl Iterator<Item = &'a str>) -> Self {
        Self {
            lines: history.lines().rev().take(REMEMBERED_LINES).map(|line| line.trim().into()).collect(),
            screen: screen.map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect(),
        }
    }

    pub fn contains(&self, line: &str) -> bool {
        self.lines.contains(line.trim())
    }

    /// The index of the line after the last whole copy of the earlier screen.
    pub fn end_of_last_copy(&self, lines: &[&str]) -> Option<usize> {
        if self.screen.is_empty() {
            return Some(0);
        }
        let trimmed = lines.iter().map(|line| line.trim()).enumerate();
        let filled: Vec<_> = trimmed.filter(|(_, line)| !line.is_empty()).collect();
        let is_copy = |window: &&[(usize, &str)]| window.iter().map(|(_, line)| line).eq(&self.screen);
        let (last_index, _) = filled.windows(self.screen.len()).rfind(is_copy)?.last()?;
        Some(last_index + 1)
    }

    /// Where the reply is taken to start if no copy shows: at the first new line, or at a fence that opens above it.
    pub fn start_of_new_text(lines: &[&str], is_new: impl Fn(&str) -> bool) -> usize {
        let first_new = lines.iter().position(|line| !line.trim().is_empty() && is_new(line)).unwrap_or(lines.len());
        if lines[..first_new].last().is_some_and(|above| is_fence(above)) { first_new - 1 } else { first_new }
    }
}

/// Whether a line that was shown before can be kept without giving the reply a success of an earlier turn.
pub fn is_safe_to_repeat(line: &str) -> bool {
    !reply::may_state_success(line) || reply::speaks_against_success(line)
}
