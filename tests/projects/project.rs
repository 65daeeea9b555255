//! A person's repository with a small project in it, and the shell from which they add lanes.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

/// Shell functions that every project's scripts have.
const COMMON_FUNCTIONS: &str = r#"
replace() { grep -q "$1" "$3"; replaced=$(sed "s/$1/$2/" "$3"); printf '%s\n' "$replaced" >"$3"; }
commit() { git add -A; git commit -qm "$1"; }
"#;

/// A kind of project, and how its lanes are configured.
#[derive(Clone, Copy)]
pub struct Kind {
    /// A shell script that defines `make_project`, `write_feature`, `add_dependency`, `break_price`, `weaken_test`
    /// and `publish`.
    pub functions: &'static str,
    pub setup: Option<&'static str>,
    pub check: &'static str,
    /// More flags for `lane add`.
    pub flags: &'static [&'static str],
    pub manifest: &'static str,
    pub lock_file: &'static str,
    /// The files that `write_feature discount` writes or changes.
    pub discount_files: &'static [&'static str],
}

pub struct Project {
    pub world: World,
    kind: Kind,
    /// The Python environment that is active in the person's shell.
    pub virtual_env: Option<PathBuf>,
    /// More folders on its PATH.
    pub more_tools: Vec<PathBuf>,
}

fn tools() -> PathBuf {
    std::env::var_os("LANEMUX_PROJECT_TOOLS").expect("run tests/projects/run, which sets LANEMUX_PROJECT_TOOLS").into()
}

/// A set-up and a check take seconds, so one command may need longer than those of other suites.
#[track_caller]
fn finish(command: &mut Command) -> Ran {
    let mut running = Running::spawn(command, b"");
    (0..3).find_map(|_| running.try_wait()).unwrap_or_else(|| running.wait())
}

impl Project {
    /// Its `main` has one commit.
    pub fn new(kind: Kind) -> Self {
        Self::with(kind, "")
    }

    /// The script `adjustment` changes the project before its first commit.
    pub fn with(kind: Kind, adjustment: &str) -> Self {
        let setup = kind.setup.map(|setup| format!("setup = {setup:?}")).unwrap_or_default();
        let world = World::for_lanes("", &format!("{setup}\ncheck = {:?}", kind.check));
        fs::create_dir_all(world.path("user")).unwrap();
        let project = Self { world, kind, virtual_env: None, more_tools: Vec::new() };
        project.sh(&format!("rm -r src\nmake_project\n{adjustment}\ngit add -A\ngit commit -q --amend -m Start"));
        project
    }

    /// A program as the person's shell would start it.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.world.program(program);
        let folders =
            self.virtual_env.iter().map(|prefix| prefix.join("bin")).chain([tools().join("bin"), TOOLS.clone()]);
        command.env("PATH", std::env::join_paths(folders.chain(self.more_tools.iter().cloned())).unwrap());
        command.envs(self.virtual_env.iter().map(|prefix| ("VIRTUAL_ENV", prefix)));
        command
    }

    /// The script, after the project's functions and the functions `set_up` and `check`.
    fn with_functions(&self, script: &str) -> String {
        let Kind { functions, setup, check, .. } = self.kind;
        let setup = setup.unwrap_or("true");
        format!("{COMMON_FUNCTIONS}{functions}\nset_up() {{\n{setup}\n}}\ncheck() {{\n{check}\n}}\n{script}\n")
    }

    /// Runs a script in the person's checkout, and gives its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.sh_in(&self.world.project(), script)
    }

    #[track_caller]
    fn sh_in(&self, folder: &Path, script: &str) -> String {
        let mut shell = self.program("bash");
        shell.current_dir(folder).env("PROJECT_TOOLS", tools());
        shell.args(["-eo", "pipefail", "-c", &self.with_functions(script)]);
        finish(&mut shell).exits(Exit::Success).stdout.trim_end().into()
    }

    /// Adds a lane whose worker runs one of these scripts in each turn, and changes nothing in any later turn. A script
    /// that fails makes the worker fail.
    #[track_caller]
    pub fn add_lane(&self, name: &str, turns: &[&str]) -> Ran {
        for (turn, script) in (1..).zip(turns) {
            fs::write(self.world.path(&format!("agent/{name}.{turn}")), self.with_functions(script)).unwrap();
        }
        let play = format!(
            r#"turn=$TEST_AGENT_DIR/{name}.$((TURN))
            test ! -e "$turn" || bash -eo pipefail "$turn" >>"$TEST_AGENT_DIR/workers.log" 2>&1 ||
                echo "@say FAILED: the script of turn $TURN has failed""#
        );
        self.world.script(name, &play);
        finish(self.program(LANEMUX).args(["lane", "add", name, &format!("Ticket {name}")]).args(self.kind.flags))
            .exits(Exit::Success)
    }

    #[track_caller]
    fn await_lane(&self, name: &str, exit: Exit) -> Value {
        finish(self.program(LANEMUX).args(["--json", "lane", "wait", name])).exits(exit).json()[0].take()
    }

    /// Waits until the lane has landed with no concern, at exactly this cost. Gives the worker's prompts.
    #[track_caller]
    pub fn await_landing(&self, name: &str, cost: Cost) -> Vec<String> {
        let lane = self.await_lane(name, Exit::Success);
        assert_eq!((&lane["stage"], &lane["concerns"]), (&json!("landed"), &json!([])));
        let prompts = self.world.heard_by(name);
        assert_eq!(Cost { rounds: lane["rounds"].as_u64().unwrap(), prompts: prompts.len() }, cost, "{prompts:#?}");
        prompts
    }

    /// Waits until the lane is stuck for this reason, with `main` still at its first commit. Gives the lane.
    #[track_caller]
    pub fn await_stuck(&self, name: &str, reason: &str) -> Value {
        let lane = self.await_lane(name, Exit::NeedsYou);
        assert_eq!(lane["reason"]["code"], reason);
        assert_eq!(self.world.sh("git log --format=%s main"), "Start");
        lane
    }

    /// Asserts that the latest landing has changed exactly these files.
    #[track_caller]
    pub fn assert_landed_files(&self, files: &[&str]) {
        let mut files = files.to_vec();
        files.sort_unstable();
        assert_eq!(Vec::from_iter(self.world.sh("git diff --name-only main~ main").lines()), files);
    }

    /// Asserts that each commit on the first-parent line of `main` passes the set-up and the check in a clone of its own.
    #[track_caller]
    pub fn assert_fresh_clones_pass(&self) {
        for commit in self.world.sh("git rev-list --first-parent main").lines() {
            let script = format!(
                "unset VIRTUAL_ENV\ngit clone -q project {commit}\ncd {commit}\ngit checkout -q {commit}\nset_up\ncheck"
            );
            self.sh_in(&self.world.path(""), &script);
        }
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("workers: {}", fs::read_to_string(self.world.path("agent/workers.log")).unwrap_or_default());
            let lanes = fs::read_dir(self.world.path("agent")).into_iter().flatten().flatten().map(|file| file.path());
            for script in lanes.filter(|file| file.extension() == Some("sh".as_ref())) {
                let name = script.file_stem().unwrap_or_default().to_string_lossy();
                eprintln!(
                    "{}",
                    self.world.start(&["lane", "show", &name]).try_wait().map_or(String::new(), |ran| ran.stdout)
                );
            }
        }
    }
}

/// What a lane has asked of its worker.
#[derive(Debug, PartialEq)]
pub struct Cost {
    pub rounds: u64,
    pub prompts: usize,
}

impl Cost {
    pub const ONE_TURN: Self = Self { rounds: 0, prompts: 1 };
    pub const ONE_FREE_TURN_MORE: Self = Self { rounds: 0, prompts: 2 };
    pub const ONE_ROUND: Self = Self { rounds: 1, prompts: 2 };
}

#[track_caller]
pub fn assert_has(whole: &str, part: &str) {
    assert!(whole.contains(part), "{part:?} is not in:\n{whole}");
}
