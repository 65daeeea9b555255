//! Telling a provider's usage limit or outage from any other failure, for both drivers. Only errors and metadata come here, and
//! never the words of a reply.

mod reset_time;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::error::Error;
use crate::base::time::Time;
use crate::config::{Meaning, Signs};
use crate::core::session::protocol::{Ending, Resets};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reset {
    at: Time,
    /// The limit is only that of the session's model.
    is_for_model: bool,
}

impl Reset {
    pub fn resets(known: Option<Self>) -> Resets {
        match known {
            Some(Self { at, is_for_model: true }) => Resets::ForModelAt(at),
            Some(Self { at, is_for_model: false }) => Resets::At(at),
            None => Resets::Unknown,
        }
    }
}

pub struct LimitReader<'a> {
    pub signs: Signs<'a>,
    /// The agent's time zone, as a value for `TZ`. It gives times in that zone unless it names another.
    pub zone: Option<&'a str>,
    pub now: Time,
}

impl LimitReader<'_> {
    /// How a turn has ended that failed with this error. `body` is the error as the agent gave it, and `announced` is
    /// the reset that an earlier frame has given for the limit.
    pub fn ending(&self, error: Error, method: &str, body: &Value, announced: Option<Reset>) -> Ending {
        if self.signs.has(Meaning::LastingLimit, method, body, &error.message) {
            return Ending::Limited(error, Resets::Never);
        }
        if !self.signs.has(Meaning::UsageLimit, method, body, &error.message) {
            let is_outage = self.signs.has(Meaning::Outage, method, body, &error.message);
            return if is_outage { Ending::Outage(error) } else { Ending::Failed(error) };
        }
        let at = self
            .marked_reset(method, body)
            .or(announced.map(|announced| announced.at).filter(|at| *at > self.now))
            .or_else(|| reset_time::find(&error.message, &self.zone(), self.now));
        let is_for_model = announced.is_some_and(|announced| announced.is_for_model)
            || self.signs.has(Meaning::ModelLimit, method, body, &error.message);
        Ending::Limited(error, Reset::resets(at.map(|at| Reset { at, is_for_model })))
    }

    /// The reset that a request or a notification gives.
    pub fn announced_reset(&self, method: &str, body: &Value) -> Option<Reset> {
        let at = self.marked_reset(method, body)?;
        Some(Reset { at, is_for_model: self.signs.has(Meaning::ModelLimit, method, body, "") })
    }

    /// The time in the frame's field that is marked as a reset time.
    fn marked_reset(&self, method: &str, body: &Value) -> Option<Time> {
        self.signs.values(Meaning::ResetTime, method, body).into_iter().find_map(|value| match value {
            Value::Number(seconds) => reset_time::from_epoch(seconds.as_f64()?),
            other => reset_time::parse(other.as_str()?, &self.zone(), self.now),
        })
    }

    fn zone(&self) -> TimeZone {
        let Some(name) = self.zone else { return TimeZone::UTC };
        let name = name.trim_start_matches(':');
        let name = name.rsplit_once("zoneinfo/").map_or(name, |(_, name)| name);
        TimeZone::get(name).or_else(|_| TimeZone::posix(name)).unwrap_or(TimeZone::UTC)
    }
}
