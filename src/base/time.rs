//! Instants and durations, as they are stored, typed and shown.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::civil::{self, DateTime};
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use super::lookalikes;

/// Milliseconds since the Unix epoch; RFC 3339 in JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

/// The start of the year 9999. Sums stop here, so that every `Time` can be written down.
const LATEST: i64 = 253_370_764_800_000;

impl Time {
    pub fn now() -> Self {
        Self(0) + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    /// For a person at this machine: `20:02 CET (in 2h)`, with the weekday if it is not today.
    pub fn local(self, now: Self) -> String {
        let zone = TimeZone::system();
        let (then, today) =
            (self.timestamp().to_zoned_datetime(zone.clone()), now.timestamp().to_zoned_datetime(zone).date());
        let format = if then.date() == today { "%H:%M %Z" } else { "%a %H:%M %Z" };
        format!("{} (in {})", then.strftime(format), brief(self.since(now)))
    }

    /// At this machine: `Fri 1 Jan 20:02`.
    pub fn day_and_time(self) -> String {
        self.timestamp().to_zoned_datetime(TimeZone::system()).strftime("%a %-d %b %H:%M").to_string()
    }

    /// At this machine: `20:02:11`.
    pub fn time_of_day(self) -> String {
        self.timestamp().to_zoned_datetime(TimeZone::system()).strftime("%T").to_string()
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or_default()
    }
}

/// RFC 3339, to the second.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.0}", self.timestamp())
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_millis().try_into().unwrap_or(i64::MAX)).min(LATEST))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    /// It stops at the epoch.
    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(span.as_millis().try_into().unwrap_or(i64::MAX)).max(0))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stamp = jiff::Timestamp::from_millisecond(self.0).map_err(ser::Error::custom)?;
        serializer.collect_str(&format_args!("{stamp:.3}"))
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        jiff::Timestamp::deserialize(deserializer).map(|stamp| Self(stamp.as_millisecond()))
    }
}

/// Reads `90`, `90s`, `1.5s`, `500ms`, `10m`, `2h` or `7d`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let invalid = || format!("`{text}` is not a duration; write it like 90, 1.5s, 500ms, 10m, 2h or 7d");
    let unit_start = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(unit_start);
    let seconds_per_unit = match unit {
        "ms" => 0.001,
        "" | "s" => 1.0,
        "m" => 60.0,
        "h" => 3600.0,
        "d" => 86_400.0,
        _ => return Err(invalid()),
    };
    let number: f64 = number.parse().map_err(|_| invalid())?;
    Duration::try_from_secs_f64(number * seconds_per_unit).map_err(|_| invalid())
}

/// Reads the next `07:30` or `7am` in this zone, a date with a time, or a duration from now that has a unit.
pub fn parse_moment(text: &str, now: Time, zone: &TimeZone) -> Result<Time, String> {
    let of_stamp = |stamp: jiff::Timestamp| Time(stamp.as_millisecond());
    let in_zone = |time: DateTime| zone.to_timestamp(time).ok().map(of_stamp);
    let words = text.trim().to_uppercase().replace(' ', "");
    let next = |time: civil::Time| {
        let today = now.timestamp().to_zoned_datetime(zone.clone()).date();
        [today, today.tomorrow().ok()?]
            .into_iter()
            .filter_map(|day| in_zone(day.to_datetime(time)))
            .find(|at| *at > now)
    };
    let time_of_day =
        ["%H:%M", "%I:%M%p", "%I%p"].into_iter().find_map(|format| civil::Time::strptime(format, &words).ok());
    let later = || parse_duration(text).ok().filter(|_| text.ends_with(char::is_alphabetic)).map(|span| now + span);
    let dated = || text.parse().ok().map(of_stamp).or_else(|| in_zone(text.parse().ok()?));
    match time_of_day.and_then(next).or_else(later).or_else(dated) {
        Some(at) if at < now => Err(format!("`{text}` is in the past")),
        Some(at) => Ok(at),
        None => Err(format!("`{text}` is not a time; write it like 07:30, 7am, '2027-03-01 07:30' or 8h")),
    }
}

/// A duration in a settings file: text like `"10m"`, or a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(try_from = "toml::Value", into = "String")]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_duration(text).map(Self)
    }
}

impl TryFrom<toml::Value> for Span {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let Some(text) = value.as_str() else { return value.to_string().parse() };
        text.parse().map_err(|why| lookalikes::first_in(text).map_or(why, |found| format!("the duration has {found}")))
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        format!("{}ms", span.0.as_millis())
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        span.0
    }
}

/// A duration in a single unit: `500ms`, `42s`, `3m`, `5h`, `2d`.
pub fn brief(span: Duration) -> String {
    match span.as_secs() {
        0 => format!("{}ms", span.as_millis()),
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7_200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_take_every_documented_form() {
        for (text, millis) in
            [("90", 90_000), ("1.5s", 1_500), ("500ms", 500), ("10m", 600_000), ("2h", 7_200_000), ("1d", 86_400_000)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)));
        }
        for text in ["", "s", "-1", "1w", "1e9", "1.2.3", "1 s", &"9".repeat(400)] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_time_of_day_is_its_next_one_in_the_zone() {
        let (now, zone) = (Time(0) + Duration::from_secs(20 * 3600), TimeZone::fixed(jiff::tz::offset(2)));
        let hours = |text| parse_moment(text, now, &zone).map(|at| at.since(now).as_secs_f64() / 3600.0);
        for (text, expected) in [
            ("23:30", 1.5),
            ("7:00", 9.0),
            ("7 am", 9.0),
            ("10:00pm", 24.0),
            ("90m", 1.5),
            ("1970-01-02 01:00", 3.0),
            ("1970-01-02T00:00Z", 4.0),
        ] {
            assert_eq!(hours(text), Ok(expected), "{text}");
        }
        assert!(["7", "25:00", "soon", "", "1970-01-01 01:00"].into_iter().all(|text| hours(text).is_err()));
    }

    #[test]
    fn the_longest_duration_still_gives_a_time_that_can_be_stored() {
        let time = Time(0) + Duration::MAX;
        assert_eq!(serde_json::from_value::<Time>(serde_json::to_value(time).unwrap()).unwrap(), time);
    }
}
