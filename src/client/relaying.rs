//! What a relay knows of the command on another machine that it acts for.

use std::path::{Path, PathBuf};

use super::paths;
use crate::api::request::{About, Request, Routed};
use crate::api::wire::{Build, Envelope, Visitor};

#[derive(Clone)]
pub struct Relaying {
    /// It is `None` for the person.
    pub(super) visitor: Option<Visitor>,
    /// Where relative paths start.
    pub directory: PathBuf,
}

impl Relaying {
    /// `cwd` is the setting of that name under `[host.NAME]` on the calling machine.
    pub fn new(mut visitor: Option<Visitor>, cwd: Option<&Path>) -> Self {
        let home = std::env::home_dir().unwrap_or_else(|| "/".into());
        let directory = cwd.map_or_else(|| home.clone(), |cwd| home.join(paths::expand_home(cwd)));
        if let Some(visitor) = &mut visitor {
            // Without `cwd` this is the person's whole home, which must not count as the agent's own directory.
            visitor.directory = cwd.and_then(|_| directory.canonicalize().ok());
        }
        Self { visitor, directory }
    }

    /// Marks the request as relayed, and gives it version 0, so that the hub is never replaced by the relay's build.
    /// The person's requests about the hub itself are left alone, so that `hub restart` does start that build.
    pub(super) fn wrap(&self, envelope: Envelope<Request>) -> Envelope<Routed> {
        let Envelope { build, key, claim, env, request } = envelope;
        if request.row().about == About::Hub && self.visitor.is_none() {
            return Envelope { build, key, claim, env, request: Routed::Direct(request) };
        }
        let request = Routed::Relayed { visitor: self.visitor.clone(), request };
        Envelope { build: Build { version: "0".into(), path: PathBuf::new(), modified: 0 }, key, claim, env, request }
    }
}
