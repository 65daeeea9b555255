//! Telling when an agent works with no prompt in flight. ACP has no way to say so, so this goes by the profiles' signs,
//! and by new words and tool calls between turns.

use super::Wakefulness;
use crate::agent::acp::Connection;
use crate::config::Meaning;
use crate::core::session::protocol::{Exchange, Report};

impl Connection {
    pub fn follow_work(&mut self, meaning: Meaning, out: &mut Exchange) {
        let is_in_turn = self.turn().is_some();
        match meaning {
            Meaning::Busy => {
                self.wake.says_busy = true;
                self.wake.has_unreported_work |= !is_in_turn;
            }
            Meaning::PromptAnswered => {
                if let Some(flight) = self.written_prompt() {
                    flight.is_answered = true;
                }
            }
            // The sign that follows one turn may come after the next prompt.
            Meaning::Idle if is_in_turn => self.wake.says_busy = false,
            // If the agent wakes after its answer, while the prompt is still open, that work belongs to the prompt.
            Meaning::WakeEnded if self.prompt.as_ref().is_some_and(|flight| flight.is_answered) => {}
            _ => {
                self.release_held(true, out);
                self.stream.end_message(out);
                self.report_wake(out);
                self.wake = Wakefulness::default();
                out.report(Report::WakeEnded);
            }
        }
    }

    pub fn report_wake(&mut self, out: &mut Exchange) {
        if std::mem::take(&mut self.wake.has_unreported_work) && !self.stream.replaying {
            out.report(Report::Awake { is_surely_busy: self.wake.says_busy || !self.wake.open_calls.is_empty() });
        }
    }
}
