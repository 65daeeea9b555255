//! What a hub and a keeper say to each other, as lines of JSON. A hub must be able to adopt an older build's keepers,
//! so this stays small, and a change that an older keeper could not ignore raises [`VERSION`].

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::api::wire::Env;
use crate::base::keys::Key;
use crate::config::Profile;

pub const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ToKeeper {
    /// The first frame from a hub. The hub that started the keeper also says what to run.
    Adopt(Option<Box<Launch>>),
    /// A line for the agent. A number that has been seen before is dropped, so a hub may always send again.
    Input { seq: u64, line: String },
    /// The spool is no longer needed up to this offset.
    Ack(u64),
    /// End the agent's whole process tree.
    Stop,
    /// Stop, and then exit: no hub wants to hear more.
    Release,
    /// From a command rather than a hub. Answered by one `Result`.
    Visit(Visit),
}

/// What a command wants of an agent's terminal.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Visit {
    /// Gives a [`Peek`](crate::agent::terminal::Peek).
    Peek {
        history: bool,
    },
    Keys(Vec<Stroke>),
    Hook(String),
    /// After the answer, the command sends its terminal, and then a byte whenever that is resized. The keeper hangs up
    /// when it is done with the terminal, after [`DETACHED`] if the person asked for that.
    Attach {
        read_only: bool,
    },
}

pub const DETACHED: &[u8] = b"D";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stroke {
    Key(Key),
    Text(String),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FromKeeper {
    /// Answers `Adopt`. The environment is kept nowhere but in memory, so this is how a new hub gets it.
    Hello { version: u32, env: Env },
    /// The spool has grown to this offset. A hub may read on to the file's end, where a torn record stops it.
    Spooled(u64),
    /// Records that the disk has no room for. An `Ack` lets the keeper forget them, and read on from its agent.
    Unwritten(Unwritten),
}

/// Whole records, and the offset at which they belong in the spool.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unwritten {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// The environment of the command that created the session.
    pub env: Env,
    /// What the harness and lanemux set on top of it.
    pub additions: Env,
    pub terminal: Option<TerminalLaunch>,
    /// If the program succeeds, the processes that it leaves behind go on, as a server that `--setup` starts must.
    #[serde(default)]
    pub spares_leftovers: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TerminalLaunch {
    /// The session's name, by which its signal files are found.
    pub session: String,
    pub profile: Profile,
}

/// What a spool holds besides the agent's lines.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mark {
    Spawned {
        pid: u32,
    },
    /// This input is written next. No output before this mark can be an answer to it.
    Writing {
        seq: u64,
    },
    /// A line was too long to keep. These are its two ends.
    Oversize {
        ends: String,
    },
    /// The process tree is gone. This is always the last record. `how` is a phrase such as `exited with status 1`.
    Exited {
        how: String,
        stderr: String,
    },
}
