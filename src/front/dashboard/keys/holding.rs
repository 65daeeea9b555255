//! Telling a key that is held down from one that is pressed again. A terminal reports both alike, and no release.

use std::time::{Duration, Instant};

use crossterm::event::KeyCode;

/// Longer than the usual wait before a held key first repeats, which is at most 660 ms by default.
const PAUSE_BETWEEN_PRESSES: Duration = Duration::from_millis(750);

#[derive(Default)]
pub struct Holding {
    last: Option<(KeyCode, Instant)>,
    /// The latest key may be a repeat of the one before it.
    pub is_held: bool,
}

impl Holding {
    pub fn press(&mut self, key: KeyCode, now: Instant) {
        self.is_held = self.last.is_some_and(|(last, at)| last == key && now < at + PAUSE_BETWEEN_PRESSES);
        self.last = Some((key, now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_lasts_until_a_pause_or_another_key() {
        let (mut holding, start) = (Holding::default(), Instant::now());
        let presses = [('y', 0), ('y', 660), ('y', 700), ('y', 1400), ('y', 2200), ('n', 2210), ('y', 2220)];
        let held = presses.map(|(key, millis)| {
            holding.press(KeyCode::Char(key), start + Duration::from_millis(millis));
            holding.is_held
        });
        assert_eq!(held, [false, true, true, true, false, false, false]);
    }
}
