//! The types that cross a socket or appear in `--json`. Scripts and older builds read them: add, never rename.

mod env;
mod ids;
mod policy;
mod record;
mod request;
mod result;
mod view;

pub use env::*;
pub use ids::*;
pub use policy::*;
pub use record::*;
pub use request::*;
pub use result::*;
pub use view::*;

/// An enum whose variants are written as the same word in JSON, on the command line and in text.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[derive(clap::ValueEnum)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] #[value(name = $word)] $variant),+
        }

        impl $name {
            pub fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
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
