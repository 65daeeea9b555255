//! Configuration values that check themselves as they are read, so that a mistake is reported with its line.

use std::str::FromStr;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::mistakes;
use crate::api::wire::Transport;
use crate::base::time::parse_duration;

/// A duration: text like `"10m"`, or a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "String")]
pub struct Span(pub Duration);

impl TryFrom<toml::Value> for Span {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let duration = match value.as_str() {
            Some(text) => parse_duration(text).map_err(|why| match mistakes::lookalike_in(text) {
                Some(lookalike) => format!("the duration has {lookalike}"),
                None => why,
            })?,
            None => parse_duration(&value.to_string())?,
        };
        Ok(Self(duration))
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        format!("{}ms", span.0.as_millis())
    }
}

/// A duration, or `"never"`. Zero means never too.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "String")]
pub struct SpanOrNever(pub Option<Duration>);

impl TryFrom<toml::Value> for SpanOrNever {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        if value.as_str() == Some("never") {
            return Ok(Self(None));
        }
        let Span(duration) =
            value.try_into().map_err(|why: toml::de::Error| format!("{}, or as never", why.message()))?;
        Ok(Self(if duration.is_zero() { None } else { Some(duration) }))
    }
}

impl From<SpanOrNever> for String {
    fn from(span: SpanOrNever) -> Self {
        span.0.map_or("never".into(), |duration| Span(duration).into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Percentage(pub u8);

impl TryFrom<toml::Value> for Percentage {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value.as_integer() {
            Some(number @ 0..=100) => Ok(Self(number as u8)),
            _ => Err(format!("{value} is not a whole number from 0 to 100; write 20 for 20 percent")),
        }
    }
}

/// A regular expression.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(pub Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Regex::new(&text).map(Self).map_err(|error| {
            let reason = error.to_string();
            format!("not a regular expression: {}", reason.rsplit("error: ").next().unwrap_or(&reason))
        })
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().into()
    }
}

/// A number or a text, read as the flag of the same name reads it.
pub fn like_a_flag<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    text.parse().map(Some).map_err(de::Error::custom)
}

pub fn runnable_transport<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Transport, D::Error> {
    match &*String::deserialize(deserializer)? {
        "acp" => Ok(Transport::Acp),
        "pty" => Ok(Transport::Pty),
        other => Err(de::Error::custom(format!("`{other}` is not one of: acp, pty"))),
    }
}
