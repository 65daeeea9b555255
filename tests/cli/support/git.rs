//! Real repositories. Only the fixture's own commits have an author: lanemux has to do without one.

use std::fs;
use std::path::Path;

use super::{Exit, Running, World};

impl World {
    /// Its project is a repository whose `main` has one commit, with `README` and `src/lib.rs`.
    pub fn with_repository(config: &str) -> Self {
        let world = Self::configured(config);
        world.sh("git init -qb main; mkdir src; echo shop >README; echo 'fn old() {}' >src/lib.rs; commit start");
        world
    }

    /// Runs a script in the project, and gives its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.sh_in(&self.project(), script)
    }

    /// In the script, `commit SUBJECT` commits everything.
    #[track_caller]
    pub fn sh_in(&self, directory: &Path, script: &str) -> String {
        let prelude = r#"git() { command git -c user.name=T -c user.email=t@example.com -c protocol.file.allow=always "$@"; }
            commit() { git add -A; git commit -qm "$1"; }"#;
        let mut shell = self.program("sh");
        shell.current_dir(directory).args(["-ec", &format!("{prelude}\n{script}")]);
        Running::spawn(&mut shell, b"").wait().exits(Exit::Success).stdout.trim_end().into()
    }

    /// The worktrees that the repository knows of besides the project, and the files that the home has for any.
    pub fn worktrees(&self) -> Vec<String> {
        let folders = [self.project().join(".git/worktrees")].into_iter().chain(
            ["state/worktrees", "state/snapshots", "state/landings", "state/checks"]
                .map(|folder| self.home().join(folder)),
        );
        let entries = folders.flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
        entries.map(|entry| entry.path().display().to_string()).collect()
    }

    #[track_caller]
    pub fn await_no_worktrees(&self) {
        super::eventually("no worktree is left", || self.worktrees().is_empty().then_some(()));
    }

    pub fn branches(&self) -> String {
        self.sh("git branch --format='%(refname:short)'").replace('\n', " ")
    }
}
