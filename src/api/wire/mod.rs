//! The types that cross a socket or appear in `--json`. Scripts and other machines read them: add, never rename.
//!
//! A host may run a newer lanemux than its client, so whatever a client reads has a fallback for unknown words.

mod attachment;
mod backlog;
mod bytes;
mod creation;
mod details;
mod editor;
mod env;
mod envelope;
pub mod from_host;
mod given;
mod hosts;
mod lane_options;
mod lanes;
mod mcp_server;
mod messages;
mod operations;
mod policy;
mod queries;
mod record;
mod report;
mod result;
mod rules;
mod spending;
mod teams;
#[cfg(test)]
mod tests;
mod view;

pub use crate::base::ids::*;
pub use attachment::*;
pub use backlog::*;
pub use bytes::*;
pub use creation::*;
pub use details::*;
pub use editor::*;
pub use env::*;
pub use envelope::*;
pub use from_host::Strings;
pub use hosts::*;
pub use lane_options::*;
pub use lanes::*;
pub use mcp_server::*;
pub use messages::*;
pub use operations::*;
pub use policy::*;
pub use queries::*;
pub use record::*;
pub use report::*;
pub use result::*;
pub use rules::*;
pub use spending::*;
pub use teams::*;
pub use view::*;

/// An enum whose variants are written as the same word in JSON, on the command line and in text.
///
/// With `open` before its name, it has the variant `Unknown` too, which stands for any word that a newer build has added.
macro_rules! words {
    ($(#[$meta:meta])* open $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        words! {
            $(#[$meta])*
            $name { $($(#[$variant_meta])* $variant = $word),+ } #[serde(other)] #[value(skip)] Unknown
        }
    };
    (
        $(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal),+ $(,)? }
        $($(#[$unknown_meta:meta])+ $unknown:ident)?
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[derive(clap::ValueEnum)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] #[value(name = $word)] $variant,)+
            $(#[serde(rename = "unknown")] $(#[$unknown_meta])+ $unknown,)?
        }

        impl $name {
            pub fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                    $(Self::$unknown => "unknown",)?
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(self.word())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> std::result::Result<Self, String> {
                clap::ValueEnum::from_str(text, true)
                    .map_err(|_| format!("`{text}` is not one of: {}", [$($word),+].join(", ")))
            }
        }
    };
}
pub(crate) use words;

/// Reads an optional word of a closed enum. One that this build does not know is read as none.
fn known_or_none<'de, D: serde::Deserializer<'de>, T: std::str::FromStr>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let word: Option<String> = serde::Deserialize::deserialize(deserializer)?;
    Ok(word.and_then(|word| word.parse().ok()))
}
