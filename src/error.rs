//! The one error type. It crosses the socket unchanged, so a script sees the code that the core chose.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and where there is one, a command that helps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Error {
    pub code: String,
    pub message: String,
    #[serde(default)]
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub review_box: bool,
}

impl Error {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), hint: None, review_box: false }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new("usage", message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new("limit.exceeded", message)
    }

    pub fn not_permitted(message: impl Into<String>) -> Self {
        Self::new("not_permitted", message)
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
        let (family, detail) = self.code.split_once('.').unwrap_or((&self.code, ""));
        match (family, detail) {
            ("usage" | "config" | "limit" | "setting", _) => 2,
            ("timeout", _) => 3,
            ("session" | "message" | "permission", "not_found") | ("harvest", "nothing") => 4,
            ("steer" | "inbox_digest" | "not_permitted" | "deadlock", _) | ("rm", "needs_force") => 6,
            _ => 1,
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Turns a failure of the operating system into an [`Error`] that says what was being tried.
pub trait Context<T> {
    fn context(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::new("io", format!("cannot {doing}: {cause}")))
    }
}
