//! What the columns of the table of requests mean, and the macro that reads the table.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::parts::Parts;

/// A request that has a row in the table.
pub trait Ask: Clone + Sync {
    /// The data of each frame that answers it. Most requests get one frame.
    type Answer: Serialize + DeserializeOwned + Send;
    const ROW: Row;

    fn parts(&mut self) -> Parts<'_>;
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The request's name in JSON.
    pub word: &'static str,
    pub about: About,
    pub who: Who,
    pub effect: Effect,
    pub environment: Environment,
    pub priority: Priority,
    pub inside: Inside,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum About {
    Sessions,
    Lanes,
    /// A session or a lane that does not exist yet.
    NewName,
    /// Only the caller's own machine can answer it, whatever `--host` says.
    Caller,
    /// The hub that is running answers it, even where it would hand over to a newer client's build.
    Hub,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Who {
    /// The answer is the same whoever asks, so the hub does not look for the caller.
    Anyone,
    /// The hub finds out who asks, and the handler or the core decides what that caller may do.
    Known,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// It changes nothing and waits for nothing, so a client may give it up when a host's link keeps breaking.
    Look,
    /// It changes nothing, and goes on for as long as the client listens.
    Watch,
    /// A client repeats it until it is answered. The request's key keeps the change from being made twice.
    Change,
    /// The hub carries it out to the end, even if the client has gone.
    EndHub,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Environment {
    /// It may start an agent or a job, so the client sends its environment along.
    WithEnv,
    NoEnv,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Priority {
    /// It shows or stops agents, so a hub that is short of open files still serves it.
    Urgent,
    Normal,
}

/// Whether a confined agent may ask for it. `core/session/access/confinement.rs` has the rules.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Inside {
    Refused,
    /// It may name only the agent itself and its descendants, and its answer tells of nobody else.
    OwnFamily,
    /// It may name the agent's ancestors too.
    AlsoAncestors,
}

/// Defines each request's type, its [`Ask`], the enum of all of them, and `with_request!`.
macro_rules! requests {
    (enum $any:ident; $(
        $(#[doc = $doc:literal])* $name:ident $({ $($fields:tt)* })? = $word:literal -> $answer:ty:
        $about:ident, $who:ident, $effect:ident, $environment:ident, $priority:ident, $inside:ident,
        [$($part:ident($($field:ident).*)),*];
    )+) => {
        $(
            requests!(@define $(#[doc = $doc])* $name $({ $($fields)* })?);

            impl Ask for $name {
                type Answer = $answer;
                const ROW: Row = Row {
                    word: $word,
                    about: About::$about,
                    who: Who::$who,
                    effect: Effect::$effect,
                    environment: Environment::$environment,
                    priority: Priority::$priority,
                    inside: Inside::$inside,
                };

                fn parts(&mut self) -> Parts<'_> {
                    Parts::default()$(.$part(&mut (*self)$(.$field)*))*
                }
            }

            impl From<$name> for $any {
                fn from(request: $name) -> Self {
                    Self::$name(Box::new(request))
                }
            }
        )+

        /// Any one of the requests.
        #[derive(Clone, Debug)]
        #[allow(clippy::enum_variant_names, reason = "a variant has the name of its request's type")]
        pub enum $any {
            $($name(Box<$name>),)+
        }

        impl $any {
            #[cfg(test)]
            pub const TABLE: &[Row] = &[$($name::ROW,)+];

            pub fn row(&self) -> Row {
                match self {
                    $(Self::$name(_) => $name::ROW,)+
                }
            }

            pub(super) fn read(word: &str, body: serde_json::Value) -> serde_json::Result<Self> {
                match word {
                    $($word => serde_json::from_value(body).map(Self::$name),)+
                    unknown => Err(serde::de::Error::custom(format_args!("there is no request `{unknown:.80}`"))),
                }
            }
        }

        /// `with_request!(any, typed => EXPRESSION)` evaluates the expression with the request as its own type.
        macro_rules! with_request {
            ($value:expr, $typed:ident => $expression:expr) => {
                match $value {
                    $($any::$name($typed) => $expression,)+
                }
            };
        }
        pub(crate) use with_request;
    };
    (@define $(#[$doc:meta])* $name:ident) => {};
    (@define $(#[$doc:meta])* $name:ident {}) => {
        $(#[$doc])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        pub struct $name;
    };
    (@define $(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $field:ident: $type:ty),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $($(#[$meta])* pub $field: $type,)+
        }
    };
}
pub(super) use requests;
