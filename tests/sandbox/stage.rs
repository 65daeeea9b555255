//! A person with a repository, and the shell from which they add lanes.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Deref;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::support::*;

pub struct Stage {
    world: World,
    /// More variables of the person's shell.
    pub variables: Vec<(&'static str, String)>,
}

impl Deref for Stage {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

fn provided(variable: &str) -> PathBuf {
    std::env::var_os(variable).expect("run tests/sandbox/run").into()
}

impl Stage {
    /// `sandbox` has the keys of `[sandbox]`. A lane is confined only with `--sandbox`.
    pub fn new(sandbox: &str) -> Self {
        Self::with_lane_keys(sandbox, "sandbox = false")
    }

    pub fn with_lane_keys(sandbox: &str, lane: &str) -> Self {
        let world = World::for_lanes("", &format!("{lane}\n[sandbox]\n{sandbox}"));
        for folder in ["user", "tools"] {
            fs::create_dir_all(world.path(folder)).unwrap();
        }
        symlink(provided("LANEMUX_BUBBLEWRAP"), world.path("tools/bwrap")).unwrap();
        symlink(provided("LANEMUX_PROJECT_TOOLS").join("bin/python3"), world.path("tools/python3")).unwrap();
        let stage = Self { world, variables: Vec::new() };
        // The harness `test` stays one that cannot be confined, and `inner` is the same agent.
        stage.configure_more("[harness.inner]\nextends = 'test'");
        for harness in ["worker", "judge", "inner"] {
            let folder = stage.path("agent");
            stage.configure_more(&format!(
                "[harness.{harness}.sandbox]\nwrite = [{folder:?}]\nenv = ['TEST_AGENT_DIR']"
            ));
        }
        stage
    }

    /// It has the confined session `api`.
    pub fn with_session() -> Self {
        let stage = Self::new("");
        stage.person_runs(&["new", "api", "--sandbox", "-m", "inner"]).exits(Exit::Success);
        stage
    }

    /// Has the session's agent run a shell command, and gives what that has printed.
    #[track_caller]
    pub fn shell_of(&self, name: &str, command: &str) -> String {
        text(&self.ask(name, &format!("@sh {command}\n@done ok"), Exit::Success)["reply"]).into()
    }

    /// Adds a lane whose worker runs this script in each turn, and gives the lane.
    #[track_caller]
    pub fn add_worker(&self, name: &str, script: &str, flags: &[&str]) -> Value {
        self.script(name, script);
        self.person_runs(&[&["--json", "lane", "add", name, "Ticket"], flags].concat()).exits(Exit::Success).json()
    }

    /// Runs lanemux with `~/.cargo/bin`, bubblewrap and Python on its PATH.
    pub fn person_runs(&self, arguments: &[&str]) -> Ran {
        let path = std::env::join_paths([self.path("user/.cargo/bin"), self.path("tools"), TOOLS.clone()]).unwrap();
        let mut command = self.command(arguments);
        Running::spawn(command.env("PATH", path).envs(self.variables.iter().cloned()), b"").wait()
    }

    /// Adds a lane whose worker makes the file `change`, which has the lane's name in it.
    #[track_caller]
    pub fn add(&self, name: &str, flags: &[&str]) {
        self.script(name, &format!("echo {name} >change"));
        self.person_runs(&[&["lane", "add", name, "Ticket"], flags].concat()).exits(Exit::Success);
    }

    /// Runs a script as the check of a lane's change, and gives all that the lane shows of that run.
    #[track_caller]
    pub fn run_on_change(&self, name: &str, script: &str, flags: &[&str]) -> String {
        let check = format!("grep -qsx {name} change || exit 0\n{script}\nexit 1");
        self.add(name, &[&["--check", &check, "--rounds", "0", "--check-retries", "0"], flags].concat());
        self.await_stuck(name);
        let history = self.lane(name)["history"].take();
        let shown = history.as_array().unwrap().iter().filter_map(|record| record["detail"].as_str());
        let transcript = shown.filter_map(|detail| detail.split_once(&check)).next_back();
        transcript.unwrap_or_else(|| panic!("{history:#}")).1.trim().into()
    }

    /// Runs each named script in one check, and says which of them succeed.
    #[track_caller]
    pub fn try_each(&self, name: &str, scripts: &[(&str, String)], flags: &[&str]) -> BTreeMap<String, bool> {
        outcomes(&self.run_on_change(name, &each_in_turn(scripts), flags), scripts.len())
    }

    /// Likewise, as a new confined agent.
    #[track_caller]
    pub fn try_each_as_agent(&self, name: &str, scripts: &[(&str, String)]) -> BTreeMap<String, bool> {
        self.write_file("agent/tries", &each_in_turn(scripts));
        self.person_runs(&["new", name, "--sandbox", "-m", "inner"]).exits(Exit::Success);
        outcomes(&self.shell_of(name, "sh $TEST_AGENT_DIR/tries"), scripts.len())
    }

    pub fn write_file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }
}

fn each_in_turn(scripts: &[(&str, String)]) -> String {
    let line = |(what, script): &(&str, String)| {
        format!(
            "bash -ec {} >/dev/null 2>&1 && word=works || word=fails; echo $word: {}\n",
            quoted(script),
            quoted(what)
        )
    };
    scripts.iter().map(line).collect()
}

#[track_caller]
fn outcomes(said: &str, count: usize) -> BTreeMap<String, bool> {
    let lines =
        said.lines().filter_map(|line| line.split_once(": ")).filter(|(word, _)| ["works", "fails"].contains(word));
    let outcomes: BTreeMap<_, _> = lines.map(|(word, what)| (what.to_owned(), word == "works")).collect();
    assert_eq!(outcomes.len(), count, "{said}");
    outcomes
}

/// A shell command that runs this Python program.
pub fn python(program: &str) -> String {
    format!("python3 -c {}", quoted(program))
}

pub fn word(path: &Path) -> String {
    quoted(path.to_str().unwrap())
}

#[track_caller]
pub fn assert_has(whole: &str, part: &str) {
    assert!(whole.contains(part), "{part:?} is not in:\n{whole}");
}
