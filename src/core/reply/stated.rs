//! An outcome as an agent states it, and the nonce that ties it to a turn.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::api::wire::{Channel, Status, TurnResult, Verdict};
use crate::base::error::{Code, Error};

/// Ties an outcome to one turn: eight hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Nonce(pub u32);

impl Display for Nonce {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl FromStr for Nonce {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let has_eight_digits = text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        match u32::from_str_radix(text, 16) {
            Ok(number) if has_eight_digits => Ok(Self(number)),
            _ => Err(format!("`{text}` is not a nonce: copy the 8 hex digits after \"turn nonce\"")),
        }
    }
}

/// An outcome as an agent states it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stated {
    pub status: Status,
    pub summary: Option<String>,
    pub verdict: Option<Verdict>,
}

impl Stated {
    /// Gives a result this outcome.
    pub fn apply_to(self, result: &mut TurnResult, channel: Channel) {
        if self.status == Status::Failed {
            let why = self.summary.as_deref().unwrap_or("the agent says that it failed");
            result.error = Some(Error::new(Code::AgentFailed, why));
        }
        result.status = self.status;
        result.channel = Some(channel);
        result.summary = self.summary;
    }
}

/// What decides how a reply is read, apart from its words.
#[derive(Clone, Copy, Default)]
pub struct Occasion {
    /// The nonce in the turn's footer, if it had one.
    pub nonce: Option<Nonce>,
    /// The reply may hold words that were meant for another turn, so a success counts only with the nonce.
    pub is_doubted: bool,
}
