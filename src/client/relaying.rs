//! A client that acts for a command on another machine.

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::{Call, Client, paths};
use crate::api::wire::{Build, Claim, Envelope, Relayed, Request, Visitor};
use crate::base::error::Result;
use crate::base::home::Home;

#[derive(Clone)]
pub struct Relaying {
    /// It is `None` for the person.
    visitor: Option<Visitor>,
    /// Where relative paths start.
    pub directory: PathBuf,
}

impl Relaying {
    /// `cwd` is the host's key of that name.
    pub fn new(mut visitor: Option<Visitor>, cwd: Option<&Path>) -> Self {
        let home = std::env::home_dir().unwrap_or_else(|| "/".into());
        let directory = cwd.map_or_else(|| home.clone(), |cwd| home.join(paths::expand_home(cwd)));
        if let Some(visitor) = &mut visitor {
            // The whole of the person's home is no place for an agent to call its own.
            visitor.directory = cwd.and_then(|_| directory.canonicalize().ok());
        }
        Self { visitor, directory }
    }

    /// A hub that is too old to know of visitors does not understand the wrapped request, and so cannot take one for the
    /// person. The build is one that no hub yields to.
    pub(super) fn wrap(&self, envelope: &Envelope) -> Envelope {
        let Envelope { build, key, claim, env, request } = envelope.clone();
        let is_about_hub = matches!(request, Request::HubStatus | Request::HubRestart | Request::HubStop);
        if is_about_hub && self.visitor.is_none() {
            return Envelope { build, key, claim, env, request };
        }
        let request = Request::Relayed(Box::new(Relayed { visitor: self.visitor.clone(), request }));
        Envelope { build: Build { version: "0".into(), path: PathBuf::new(), modified: 0 }, key, claim, env, request }
    }
}

impl Client {
    pub fn for_relay(relaying: Relaying) -> Result<Self> {
        Ok(Self { relaying: Some(relaying), ..Self::new(Home::find()?, Claim::default())? })
    }

    /// Whether it is sure, with no hub to ask, that this is the person.
    pub fn is_person(&self) -> bool {
        matches!(self.claim, Claim { session: None, from: None, implied: None })
            && self.relaying.as_ref().is_none_or(|relaying| relaying.visitor.is_none())
    }

    /// A path as the caller typed it, for this process.
    pub fn locate(&self, typed: &Path) -> PathBuf {
        match &self.relaying {
            Some(relaying) => relaying.directory.join(paths::expand_home(typed)),
            None => typed.into(),
        }
    }

    /// Sends the other machine's request to this one's hub, and gives the connection on which that answers.
    pub fn pass_on(&self, key: String, mut request: Request) -> Result<UnixStream> {
        paths::resolve(&mut request, self.relaying.as_ref().map(|relaying| relaying.directory.as_path()))?;
        Call::new(self, key, request, None).send_here()
    }
}
