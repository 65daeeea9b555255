//! The wall clock, and how far it has jumped.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::base::time::Time;
use crate::core::session::{self, Step};

/// If the wall clock and the monotonic one part by this much, the machine has slept or its clock has been set.
const SMALLEST_JUMP: Duration = Duration::from_secs(5);

pub struct Clock {
    last_reading: Cell<(Time, Instant)>,
    /// How far the clock has been set back without the sessions' timers having followed. The next change moves them.
    set_back: Cell<Duration>,
    /// The same for a clock that has been set forward, or a machine that has slept.
    set_forward: Cell<Duration>,
}

impl Clock {
    pub fn new(set_back: Duration) -> Self {
        let last_reading = Cell::new((Time::now(), Instant::now()));
        Self { last_reading, set_back: Cell::new(set_back), set_forward: Cell::default() }
    }

    /// Gives the time. If the clock has jumped, it also gives the time that it would have shown otherwise.
    pub fn read(&self) -> (Time, Option<Time>) {
        let now = Time::now();
        let (then, instant) = self.last_reading.replace((now, Instant::now()));
        let expected = then + instant.elapsed();
        if expected.since(now).max(now.since(expected)) <= SMALLEST_JUMP {
            return (now, None);
        }
        self.set_back.update(|total| total + expected.since(now));
        self.set_forward.update(|total| total + now.since(expected));
        (now, Some(expected))
    }

    /// Whether the sessions' timers have yet to follow a jump.
    pub fn has_jumped(&self) -> bool {
        !self.set_back.get().is_zero() || !self.set_forward.get().is_zero()
    }

    /// Call [`Self::forget_jumps`] once the step is stored.
    pub fn move_timers(&self, step: &mut Step) {
        if !self.set_forward.get().is_zero() {
            session::follow_clock_forward(step, self.set_forward.get());
        }
        if !self.set_back.get().is_zero() {
            session::follow_clock_back(step, self.set_back.get());
        }
    }

    pub fn forget_jumps(&self) {
        self.set_back.take();
        self.set_forward.take();
    }
}
