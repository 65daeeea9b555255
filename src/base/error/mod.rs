//! The one error type. It crosses the socket unchanged, so a script sees the code that the core chose.

mod code;

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::base::time::Time;
pub use code::Code;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and where there is one, a command that helps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Error {
    pub code: Code,
    pub message: String,
    #[serde(default)]
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub review_box: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage_limit: Option<UsageLimit>,
}

/// Marks an error as a provider's usage limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsageLimit {
    /// When the pause ends. It is `None` for a limit that never resets.
    pub until: Option<Time>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None, review_box: false, usage_limit: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Code::Usage, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(Code::LimitExceeded, message)
    }

    pub fn not_permitted(message: impl Into<String>) -> Self {
        Self::new(Code::NotPermitted, message)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Marks a refusal that protects a review.
    pub fn for_review_box(mut self) -> Self {
        self.review_box = true;
        self
    }

    pub fn exit_code(&self) -> u8 {
        self.code.exit_code()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// A chain of causes becomes one message. If one of lanemux's own errors is among them, its code and hint are kept.
impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        let message = format!("{error:#}");
        match error.downcast::<Self>() {
            Ok(own) => Self { message, ..own },
            Err(_) => Self::new(Code::Io, message),
        }
    }
}

/// Turns a failure into an [`Error`] that says what was being tried, and gives every cause.
pub trait Context<T> {
    fn context(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Into<anyhow::Error>> Context<T> for Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| cause.into().context(format!("cannot {doing}")).into())
    }
}
