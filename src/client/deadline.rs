//! A command's time limit on the monotonic clock, where setting the wall clock cannot move it.

use std::time::{Duration, Instant};

use crate::api::request::Parts;
use crate::base::time::Time;

/// How far past a request's own deadline the hub may be with its answer.
pub const LATENESS: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Deadline {
    set_at: Instant,
    span: Duration,
}

impl Deadline {
    pub fn at(until: Time) -> Self {
        Self { set_at: Instant::now(), span: until.since(Time::now()) }
    }

    pub fn time_left(self) -> Duration {
        self.span.saturating_sub(self.set_at.elapsed())
    }

    pub fn time_until_overdue(self) -> Duration {
        self.span.saturating_add(LATENESS).saturating_sub(self.set_at.elapsed())
    }

    /// Rewrites the request's deadline, which is a wall-clock time, in case the clock was set since it was last sent.
    pub fn restate_in(self, request: Parts, now: Time) {
        if let Some(until) = request.deadline {
            *until = now + self.time_left();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::request::Ask;
    use crate::api::wire::Harvest;

    #[test]
    fn a_repeated_request_has_the_time_that_is_left_whatever_the_clock_says() {
        let hour = Duration::from_secs(3600);
        let limit = Duration::from_secs(600);
        let until = Time::now() + limit;
        let deadline = Deadline::at(until);
        for now in [Time::now() - hour, Time::now() + hour] {
            let mut request = Harvest { until: Some(until), ..Harvest::default() };
            deadline.restate_in(request.parts(), now);
            let restated = request.until.unwrap();
            assert!((limit / 2..=limit).contains(&restated.since(now)));
        }
    }
}
