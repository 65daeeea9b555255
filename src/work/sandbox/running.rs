//! A sandbox that has been started, with its proxy and its scratch folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::bubblewrap::{AgentStreams, Started};
use super::plan::{Sandbox, outbox};
use super::proxy::{Proxy, RefusalListener};
use super::upstream::Upstream;
use crate::base::error::{Context, Result};
use crate::core::sandbox::hosts::Reach;
use crate::core::sandbox::paths::Access;
use crate::core::sandbox::variables::PROXY_PORT;
use crate::work::remove_all;

/// Dropping it ends all of its processes, and then deletes its home and its `/tmp`.
pub struct Running {
    pub(super) started: Started,
    proxy: Arc<Proxy>,
    scratch: Scratch,
}

struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_all(&self.0);
    }
}

impl Sandbox {
    /// Starts it for work in `folder`. Its scratch folder is made within `around_scratch`.
    pub fn start(mut self, folder: &Path, around_scratch: &Path) -> Result<Running> {
        self.mounts.open(folder, Access::Write);
        self.add_tools(&[]);
        self.launch(around_scratch, None, Box::new(|_| {}))
    }

    pub(super) fn launch(
        mut self,
        around_scratch: &Path,
        streams: Option<AgentStreams>,
        on_refusal: RefusalListener,
    ) -> Result<Running> {
        let doing = "prepare the sandbox's folders";
        let scratch = Scratch(tempfile::tempdir_in(around_scratch).context(doing)?.keep());
        self.add_private_folders(&scratch.0).context(doing)?;
        let listed_ports = BTreeSet::from_iter(self.settings.ports.iter().map(|port| port.0));
        let ports = Vec::from_iter(listed_ports.into_iter().filter(|port| *port != PROXY_PORT).chain([PROXY_PORT]));
        let mut started = Started::new(&self.mounts, self.variables(), &ports, streams)?;

        let reach = Reach { listed: self.settings.hosts, is_open: self.is_of_target };
        let proxy = Arc::new(Proxy::new(reach, self.remembered_hosts, Upstream::from_environment()?, on_refusal));
        for (listener, port) in started.listeners.drain(..).zip(ports) {
            proxy.serve(listener, (port != PROXY_PORT).then_some(port)).context("start the sandbox's proxy")?;
        }
        Ok(Running { started, proxy, scratch })
    }
}

impl Running {
    /// Runs an errand inside. It has to be one of those that `sandbox-process` is given.
    pub fn ask<A: Serialize, R: DeserializeOwned>(
        &mut self,
        errand: impl Fn(A) -> Result<R>,
        arguments: A,
        limit: Duration,
    ) -> Result<R> {
        self.started.ask(std::any::type_name_of_val(&errand), arguments, Some(limit))
    }

    /// A new file, and the path at which an errand can write it. It is read through this handle, so no link can take its
    /// place.
    pub(super) fn new_outbox_file(&self) -> Result<(File, PathBuf)> {
        let name = format!("{:016x}", getrandom::u64().context("get random bytes")?);
        let file =
            fs::File::create_new(self.scratch.0.join("outbox").join(&name)).context("create a temporary file")?;
        Ok((file, outbox().join(name)))
    }

    /// Whether a command has written a file in the private home, apart from the caches.
    pub(super) fn has_written_home(&self) -> bool {
        // What stands there for a mount is empty.
        fn has_content(folder: &Path) -> bool {
            let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
            entries.any(|entry| {
                entry
                    .metadata()
                    .is_ok_and(|file| if file.is_dir() { has_content(&entry.path()) } else { file.len() > 0 })
            })
        }
        has_content(&self.scratch.0.join("home"))
    }

    pub fn refused_hosts(&self) -> Vec<String> {
        self.proxy.refused()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.proxy.close();
    }
}
