//! What a command and a relay say to each other, as lines of JSON. The two may be of different releases: add, and
//! never rename.
//!
//! The relay greets, the command sends one [`Crossing`], and the relay answers in a hub's frames. Between those it sends
//! an empty line now and then, so that a dead link is noticed whatever the transport.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agent::keeper::protocol::Stroke;
use crate::api::request::{Request, Who};
use crate::api::wire::{Base64, LaneChange, Visitor, Worktree};
use crate::base::time::Time;
use crate::base::window_size::Size;
use crate::config::Host;

/// The relay's first line is this and its version.
pub const GREETING: &str = "lanemux-relay ";

pub const HEARTBEAT: Duration = Duration::from_secs(4);

/// A link that has carried nothing for this long is dead.
pub const SILENCE: Duration = Duration::from_secs(14);

/// A request to a relay. It carries no environment, since the relay uses its own.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Crossing {
    pub key: String,
    /// The time on the sender's clock. The relay shifts the request's times by its own, so the clocks need not agree.
    pub sent_at: Time,
    /// The host's `cwd`, which relative paths start from.
    pub cwd: Option<PathBuf>,
    pub visitor: Option<Visitor>,
    pub ask: Ask,
}

impl Crossing {
    pub fn new(host: &Host, key: String, visitor: Option<Visitor>, ask: Ask) -> Self {
        Self { key, sent_at: Time::now(), cwd: host.cwd.clone(), visitor, ask }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ask {
    Hub(Request),
    Chore(Chore),
}

/// Work that a relay does for a command without a hub's request for it. The comment on a variant names its answer.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Chore {
    /// `Vec<Option<Work>>`, one for each.
    ReadWork(Vec<Option<Worktree>>),
    /// [`Base64`].
    LanePatch {
        name: String,
    },
    /// `Vec<Result<String>>`, one for each.
    LanePatches {
        lanes: Vec<WantedPatch>,
        most: usize,
    },
    /// [`Base64`].
    Diff {
        name: String,
        is_stat: bool,
    },
    AwaitRetirement {
        names: Vec<String>,
    },
    /// `Peek`.
    Peek {
        name: String,
        history: bool,
    },
    PressKeys {
        name: String,
        strokes: Vec<Stroke>,
    },
    /// A stream of [`Shown`], which ends with `Detached` or `Ended`. Meanwhile the command sends [`Typed`].
    Attach {
        name: String,
        read_only: bool,
        size: Size,
    },
    /// `HubStatus`.
    HubStatus,
    /// `HubStatus`, and whether there was anything to stop.
    HubStop,
    /// The data that `lanemux doctor` shows. The next two likewise give the data of their commands.
    Doctor {
        harnesses: Vec<String>,
        timeout: Duration,
    },
    Harnesses,
    Trust {
        directory: PathBuf,
        revoke: bool,
    },
    /// What `init` finds in the repository around this directory.
    Propose {
        directory: PathBuf,
    },
    /// Writes and trusts its `.lanemux.toml`, and gives that file's path.
    WriteProjectFile {
        directory: PathBuf,
        text: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WantedPatch {
    pub name: String,
    /// The lane's change, if that is a commit and not the worker's present files.
    pub pinned: Option<LaneChange>,
}

impl Chore {
    /// Whether the host needs to know who asks, and whether doing the chore twice is the same as doing it once.
    pub fn who_and_is_repeatable(&self) -> (Who, bool) {
        use Chore::*;
        match self {
            PressKeys { .. } | Attach { .. } | WriteProjectFile { .. } => (Who::Known, false),
            HubStop | Trust { .. } => (Who::Known, true),
            ReadWork(_) | LanePatch { .. } | LanePatches { .. } | Diff { .. } | Peek { .. } | Propose { .. } => {
                (Who::Anyone, true)
            }
            AwaitRetirement { .. } | HubStatus | Doctor { .. } | Harnesses => (Who::Anyone, true),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Typed {
    Keys(Base64),
    Resized(Size),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Shown {
    Output(Base64),
    Detached,
    /// The program has exited, or was stopped or reset.
    Ended,
}
