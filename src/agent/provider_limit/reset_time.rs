//! Reading when a limit resets from an error's words, such as `resets 8pm (Europe/Berlin)` or `try again in 2 hours`.

use std::time::Duration;

use jiff::civil::{self, Date};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use regex::{Captures, regex};

use crate::base::time::Time;

/// A time of day that has passed by less than this is today's, and not tomorrow's. Agents round it down, and an error
/// may come just after the reset.
const JUST_PASSED: Duration = Duration::from_secs(15 * 60);

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// The first reset time in a message. `zone` is for a time that names none.
pub fn find(message: &str, zone: &TimeZone, now: Time) -> Option<Time> {
    let lead = regex!(r"(?i)\b(?:resets?|try again|retry)(?:\s+(?:at|on|in|after))?[\s:|]+");
    lead.find_iter(message).find_map(|lead| parse(&message[lead.end()..], zone, now))
}

/// The time that the text starts with.
pub fn parse(text: &str, zone: &TimeZone, now: Time) -> Option<Time> {
    let first_word = text.split_whitespace().next()?.trim_end_matches(['.', ',', ')']);
    if let Ok(instant) = first_word.parse::<Timestamp>() {
        return Some(Time(instant.as_millisecond()));
    }
    if let Some(span) = duration(text) {
        return Some(now + span);
    }
    if first_word.len() >= 10
        && let Ok(seconds) = first_word.parse::<u64>()
    {
        return from_epoch(seconds as f64);
    }
    clock_time(text, zone, now)
}

pub fn from_epoch(seconds: f64) -> Option<Time> {
    Some(Time(0) + Duration::try_from_secs_f64(seconds).ok()?)
}

/// Reads `34.5s`, `1h2m` or `2 days 3 hours`.
fn duration(mut text: &str) -> Option<Duration> {
    let mut seconds = None;
    let amount = regex!(r"(?i)^(?:,|\s|and)*(?<number>[0-9]+(?:\.[0-9]+)?)\s*(?<unit>[a-z]+)");
    while let Some(part) = amount.captures(text) {
        let unit = match &*part["unit"].to_lowercase() {
            "ms" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            _ => break,
        };
        *seconds.get_or_insert(0.0) += unit * part["number"].parse::<f64>().ok()?;
        text = &text[part[0].len()..];
    }
    Duration::try_from_secs_f64(seconds?).ok()
}

/// Reads a time of day, which may have a date before it and a zone after it.
fn clock_time(text: &str, own_zone: &TimeZone, now: Time) -> Option<Time> {
    let clock = regex!(
        r"(?xi) ^
        (?: (?<month>[a-z]{3}) [a-z]* \.? \s+ (?<day>[0-9]{1,2}) (?:st|nd|rd|th)? ,? \s+ (?: (?<year>[0-9]{4}) ,? \s+ )? (?:at\s+)? )?
        (?<hour>[0-9]{1,2}) (?: : (?<minute>[0-9]{2}) (?: : (?<second>[0-9]{2}) )? )? (?: \s* (?<half>[ap]) \.? m \b \.? )?
        (?: \s* \( (?<zone>[^()]+) \) | \s+ (?<utc>utc|gmt) \b )?"
    );
    let found = clock.captures(text)?;
    let zone = match (found.name("zone"), found.name("utc")) {
        (Some(name), _) => TimeZone::get(name.as_str()).ok()?,
        (None, Some(_)) => TimeZone::UTC,
        (None, None) => own_zone.clone(),
    };
    let time = time_of_day(&found)?;
    let today = now.timestamp().to_zoned_datetime(zone.clone()).date();
    let candidates = match found.name("month") {
        None => [today.yesterday().ok(), Some(today), today.tomorrow().ok()],
        Some(month) => {
            let month = MONTHS.iter().position(|name| name.eq_ignore_ascii_case(month.as_str()))? as i8 + 1;
            let date_in = |year: i16| Date::new(year, month, found["day"].parse().ok()?).ok();
            match found.name("year") {
                Some(year) => [date_in(year.as_str().parse().ok()?), None, None],
                None => [date_in(today.year()), date_in(today.checked_add(Span::new().years(1)).ok()?.year()), None],
            }
        }
    };
    // Where the clocks go back, a time comes twice, and only after the second is the limit sure to have reset.
    let instant = |date: Date| zone.to_ambiguous_timestamp(date.to_datetime(time)).later().ok();
    let instants = candidates.into_iter().flatten().filter_map(instant);
    instants.map(|instant| Time(instant.as_millisecond())).find(|at| *at + JUST_PASSED > now)
}

/// A bare number is no time of day.
fn time_of_day(found: &Captures) -> Option<civil::Time> {
    let number = |name: &str| found.name(name).and_then(|digits| digits.as_str().parse::<i8>().ok());
    let hour = match (number("hour")?, found.name("half")) {
        (hour @ 1..=12, Some(half)) if half.as_str().eq_ignore_ascii_case("p") => hour % 12 + 12,
        (hour @ 1..=12, Some(_)) => hour % 12,
        (hour, None) if number("minute").is_some() => hour,
        _ => return None,
    };
    civil::Time::new(hour, number("minute").unwrap_or(0), number("second").unwrap_or(0), 0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The agent is in New York.
    fn read(message: &str, now: &str) -> Option<String> {
        let now = Time(now.parse::<Timestamp>().unwrap().as_millisecond());
        find(message, &TimeZone::get("America/New_York").unwrap(), now).map(|at| at.to_string())
    }

    #[test]
    fn a_reset_is_read_in_the_zone_that_the_agent_used() {
        for (message, reset) in [
            ("You've hit your limit · resets 8pm (Europe/Berlin)", "2027-04-20T18:00:00Z"),
            ("resets 1:30am (Asia/Kolkata)", "2027-04-20T20:00:00Z"),
            ("resets 12am (UTC)", "2027-04-21T00:00:00Z"),
            ("resets Apr 23 at 4pm (Europe/Berlin)", "2027-04-23T14:00:00Z"),
            ("resets Apr 23, 12pm (Europe/Berlin)", "2027-04-23T10:00:00Z"),
            ("You’ve hit your usage limit. Upgrade, or try again at 7:25 PM.", "2027-04-20T23:25:00Z"),
            ("Try again at 7:25\u{202f}AM.", "2027-04-21T11:25:00Z"),
            ("try again at Apr 23rd, 2027 7:25 PM.", "2027-04-23T23:25:00Z"),
            ("Please retry later. It resets at 19:25 UTC", "2027-04-20T19:25:00Z"),
            ("try again in 2 days 3 hours and 5 minutes.", "2027-04-22T15:05:00Z"),
            ("Your quota will reset after 1h2m3s.", "2027-04-20T13:02:03Z"),
            ("Please retry in 34.0s.", "2027-04-20T12:00:34Z"),
            ("resets at 2027-04-20T15:00:00+02:00.", "2027-04-20T13:00:00Z"),
            ("resets at 1808229600", "2027-04-20T14:00:00Z"),
        ] {
            assert_eq!(read(message, "2027-04-20T12:00:00Z").as_deref(), Some(reset), "{message}");
        }
    }

    #[test]
    fn a_reset_is_the_next_such_time_unless_one_has_only_just_passed() {
        for (message, now, reset) in [
            ("resets 8pm (UTC)", "2027-04-20T20:03:00Z", "2027-04-20T20:00:00Z"),
            ("resets 11:59pm (UTC)", "2027-04-21T00:03:00Z", "2027-04-20T23:59:00Z"),
            ("resets 8pm (UTC)", "2027-04-20T21:00:00Z", "2027-04-21T20:00:00Z"),
            ("resets Jan 2 at 4pm (UTC)", "2026-12-29T12:00:00Z", "2027-01-02T16:00:00Z"),
            ("resets 1:30am", "2027-11-07T03:00:00Z", "2027-11-07T06:30:00Z"),
        ] {
            assert_eq!(read(message, now).as_deref(), Some(reset), "{message} at {now}");
        }
    }

    #[test]
    fn what_is_no_time_is_not_read_as_one() {
        let huge = format!("try again in {} days", "9".repeat(400));
        for message in [
            "try again later",
            "retry 3 of 10",
            "resets 13pm",
            "resets 25:00",
            "resets Feb 30 at 4pm",
            "resets 8pm (Mars/Olympus)",
            "it failed at 8pm",
            "resets ",
            &huge,
        ] {
            assert_eq!(read(message, "2027-04-20T12:00:00Z"), None, "{message}");
        }
    }
}
