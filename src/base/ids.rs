//! Names and ids. Numbers are never reused within a home.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::text;

/// A position in the events or in a transcript.
pub type Seq = u64;

macro_rules! id {
    ($(#[$meta:meta])* $name:ident, $prefix:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub struct $name(pub u64);

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                // The store's integers are signed.
                let number = text.strip_prefix($prefix).and_then(|digits| digits.parse::<i64>().ok()?.try_into().ok());
                number.map(Self).ok_or_else(|| format!(concat!("`{}` is not an id like ", $prefix, "12"), text))
            }
        }

        impl rusqlite::ToSql for $name {
            fn to_sql(&self, target: rusqlite::types::Assign) -> rusqlite::Result<()> {
                i64::try_from(self.0).unwrap_or(i64::MAX).to_sql(target)
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.to_string()
            }
        }
    };
}

id!(SessionId, "s");
id!(MessageId, "m");
id!(PermissionId, "p");
id!(LaneId, "l");
id!(
    /// One life of a keeper, and of the agent's process or the job that it holds.
    RunId,
    "r"
);

pub fn check_name(name: &str) -> Result<()> {
    let fits = name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if fits {
        return Ok(());
    }
    Err(Error::limit(format!(
        "`{}` cannot be a name: a name is 1 to 64 letters, digits, `.`, `_` or `-`, the first a letter or digit",
        text::clip(name, 80)
    )))
}
