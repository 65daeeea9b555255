//! Where `tests/real/run` put the agents.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

pub struct Install(PathBuf);

impl Install {
    /// Refuses to go on where an agent could reach a real service.
    pub fn find() -> Self {
        let root = env::var_os("LANEMUX_REAL_INSTALL").expect("start these with tests/real/run");
        let routes = fs::read_to_string("/proc/net/route").unwrap();
        assert!(routes.lines().count() <= 1, "the network is reachable; start these with tests/real/run");
        Self(root.into())
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn node(&self) -> PathBuf {
        self.0.join("bin/node")
    }

    /// A `PATH` with the pinned programs ahead of the system's tools.
    pub fn path(&self) -> OsString {
        let rest = [self.0.join("bin"), "/usr/bin".into(), "/bin".into()];
        env::join_paths(self.agent_folders().into_iter().chain(rest)).unwrap()
    }

    /// A missing agent must fail its test, or a copy from the system could stand in for it.
    pub fn require(&self, program: &str) {
        let folders = self.agent_folders();
        assert!(
            folders.iter().any(|folder| folder.join(program).exists()),
            "{program} is not installed in {}",
            self.0.display()
        );
    }

    fn agent_folders(&self) -> [PathBuf; 2] {
        ["core", "extra"].map(|set| self.0.join(set).join("node_modules/.bin"))
    }
}
