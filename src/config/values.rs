//! Configuration values that check themselves as they are read, so that a mistake is reported with its line.

use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::api::wire::Transport;
use crate::base::time::Span;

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

pub fn runnable_transport<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Transport, D::Error> {
    match &*String::deserialize(deserializer)? {
        "acp" => Ok(Transport::Acp),
        "pty" => Ok(Transport::Pty),
        other => Err(de::Error::custom(format!("`{other}` is not one of: acp, pty"))),
    }
}
