//! A file that goes with a message.

use serde::{Deserialize, Serialize};

use super::Base64;
use crate::base::error::{Error, Result};

pub const MAX_ATTACHED_BYTES: usize = 20 << 20;
const MAX_ATTACHMENTS: usize = 256;
const MAX_URI_BYTES: usize = 16 << 10;

/// This shape is stored: add, with a default, and never rename.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    /// Where it came from.
    pub uri: String,
    pub content: Attached,
}

/// Text travels as Base64 too, so that no escaping can make a request larger than its limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Attached {
    Text(Base64),
    Image {
        media_type: String,
        bytes: Base64,
    },
    Binary {
        media_type: Option<String>,
        bytes: Base64,
    },
    /// The agent is only told where it is, and this name for it.
    Link(String),
}

/// What an agent has said that it takes besides text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Takes {
    pub images: bool,
    pub files: bool,
}

impl Attachment {
    pub fn size(&self) -> usize {
        match &self.content {
            Attached::Text(bytes) | Attached::Image { bytes, .. } | Attached::Binary { bytes, .. } => bytes.0.len(),
            Attached::Link(name) => name.len(),
        }
    }

    /// What the agent would have to take, if that is more than it does.
    pub fn kind_refused_by(&self, takes: Takes) -> Option<&'static str> {
        match self.content {
            Attached::Image { .. } if !takes.images => Some("images"),
            Attached::Binary { .. } if !takes.files => Some("binary files"),
            _ => None,
        }
    }

    /// For an agent that takes nothing but text.
    pub fn to_text(&self) -> String {
        match &self.content {
            Attached::Text(Base64(bytes)) => {
                format!("[attached: {}]\n{}", self.uri, crate::base::text::fenced("", &String::from_utf8_lossy(bytes)))
            }
            _ => format!("[attached: {}]", self.uri),
        }
    }
}

pub fn attachments_too_large() -> Error {
    Error::limit("the attachments of a message hold at most 20 MiB").hint("tell the agent the file's path instead")
}

pub fn check_attachments(attachments: &[Attachment]) -> Result<()> {
    if attachments.len() > MAX_ATTACHMENTS || attachments.iter().any(|one| one.uri.len() > MAX_URI_BYTES) {
        return Err(Error::limit(format!(
            "a message has at most {MAX_ATTACHMENTS} attachments, each with an address of up to {MAX_URI_BYTES} bytes"
        )));
    }
    if attachments.iter().map(Attachment::size).sum::<usize>() > MAX_ATTACHED_BYTES {
        return Err(attachments_too_large());
    }
    Ok(())
}
