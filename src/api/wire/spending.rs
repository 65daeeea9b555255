//! Usage limits and budgets.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::words;
use crate::base::time::Time;

words! {
    /// What becomes of a turn that meets a usage limit.
    OnLimit {
        /// The turn fails, and the tasks behind it are held
        Fail = "fail",
        /// The turn goes on after the pause
        Wait = "wait",
    }
}

/// The most that a session and its descendants may spend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub cost: Option<f64>,
    pub tokens: Option<u64>,
}

/// What `new`, `review` and `set` can say about spending. `None` leaves a setting as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SpendingChange {
    pub on_limit: Option<OnLimit>,
    pub cost: Option<Cap<f64>>,
    pub tokens: Option<Cap<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cap<T> {
    None,
    At(T),
}

impl<T> Cap<T> {
    pub fn amount(self) -> Option<T> {
        match self {
            Self::None => None,
            Self::At(amount) => Some(amount),
        }
    }
}

impl<T: fmt::Display> fmt::Display for Cap<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::At(amount) => amount.fmt(f),
        }
    }
}

impl FromStr for Cap<f64> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "none" {
            return Ok(Self::None);
        }
        match positive_number(text.strip_prefix('$').unwrap_or(text)) {
            Some(amount) => Ok(Self::At(amount)),
            None => Err(format!("`{text}` is not an amount above zero; write it like 5 or 0.50, or as `none`")),
        }
    }
}

impl FromStr for Cap<u64> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "none" {
            return Ok(Self::None);
        }
        let (number, unit) = match (text.strip_suffix(['k', 'K']), text.strip_suffix(['m', 'M'])) {
            (Some(thousands), _) => (thousands, 1e3),
            (_, Some(millions)) => (millions, 1e6),
            (None, None) => (text, 1.0),
        };
        match positive_number(number).map(|number| number * unit) {
            Some(tokens) if tokens >= 1.0 => Ok(Self::At(tokens.round() as u64)),
            _ => Err(format!("`{text}` is not a number of tokens; write it like 80000, 500k or 2M, or as `none`")),
        }
    }
}

/// It takes only digits and a point, where `parse` would also take `inf`, `NaN` and exponents.
fn positive_number(text: &str) -> Option<f64> {
    if !text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return None;
    }
    text.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0)
}

/// Tells a waiting command that a session's work waits for its account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limited {
    #[serde(deserialize_with = "super::from_host::names")]
    pub session: String,
    pub why: String,
    pub until: Time,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn budgets_are_read_as_people_write_them() {
        for (text, tokens) in [("80000", 80_000), ("500k", 500_000), ("2M", 2_000_000), ("1.5m", 1_500_000)] {
            assert_eq!(text.parse(), Ok(Cap::<u64>::At(tokens)));
        }
        assert_eq!("$0.50".parse(), Ok(Cap::At(0.5)));
        assert_eq!("none".parse(), Ok(Cap::<f64>::None));
        for text in ["", "0", "-1", "NaN", "inf", "1e3", "5,50", "M", "2 M", &"9".repeat(400)] {
            assert!(text.parse::<Cap<f64>>().is_err() && text.parse::<Cap<u64>>().is_err(), "{text}");
        }
    }
}
