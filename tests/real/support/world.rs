//! One test's own home, project folder, hub and model servers.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use super::Exit;
use super::agents::Agent;
use super::command::{Output, Running};
use super::install::Install;
use super::model::Model;
use super::{PATIENCE, processes};

pub struct World {
    pub install: Install,
    models: Vec<Model>,
    root: TempDir,
    path: OsString,
}

impl World {
    /// Each agent gets a model server of its own, so their requests cannot be confused.
    pub fn new(agents: &[Agent]) -> Self {
        // A sandbox lets its agent write anywhere in `/tmp`, so nothing there would be outside it.
        let root = TempDir::with_prefix_in("lanemux-real-", "/var/tmp").unwrap();
        let install = Install::find();
        let mut world = Self { path: install.path(), install, models: Vec::new(), root };
        for folder in [world.home(), world.project()] {
            fs::create_dir(folder).unwrap();
        }
        for &agent in agents {
            world.install.require(agent.program);
            let model = Model::start(&world.install, agent);
            for (path, content) in agent.files {
                let path = world.home().join(path);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, content.replace("$URL", &model.url)).unwrap();
            }
            world.models.push(model);
        }
        world
    }

    /// Puts bubblewrap on the PATH.
    pub fn provide_bubblewrap(&mut self) {
        let folder = self.folder("tools");
        std::os::unix::fs::symlink(self.install.root().join("bubblewrap/bin/bwrap"), folder.join("bwrap")).unwrap();
        self.path.extend([":".as_ref(), folder.as_os_str()]);
    }

    pub fn model(&self, agent: Agent) -> &Model {
        let mut models = self.models.iter();
        let model = models.find(|model| model.agent.harness == agent.harness);
        model.expect("this agent is not part of the test")
    }

    /// The folder that commands, and so agents, run in.
    pub fn project(&self) -> PathBuf {
        self.root.path().join("project")
    }

    pub fn configure(&self, config: &str) {
        fs::create_dir_all(self.root.path().join("lanemux")).unwrap();
        fs::write(self.root.path().join("lanemux/config.toml"), config).unwrap();
    }

    /// Waits until the session, as `ls` shows it, meets the condition.
    #[track_caller]
    pub fn await_listed(&self, name: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let listing = self.json(&["ls"]);
            if let Some(found) = listing.as_array().unwrap().iter().find(|row| row["name"] == name && condition(row)) {
                return found.clone();
            }
            assert!(Instant::now() < deadline, "{name} never met the condition: {listing}");
            thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn kill_hub(&self) {
        let hub = self.json(&["hub", "status"])["pid"].as_i64().unwrap();
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(hub as i32), nix::sys::signal::Signal::SIGKILL).unwrap();
    }

    /// The command lines of the test's processes, less lanemux's hub and its holder of environments.
    pub fn agent_processes(&self) -> Vec<String> {
        let mut lines = processes::command_lines(self.root.path());
        lines.retain(|line| !line.starts_with("lanemux-hub") && !line.starts_with("lanemux-env"));
        lines
    }

    /// Makes a folder beside the project.
    pub fn folder(&self, name: &str) -> PathBuf {
        let folder = self.root.path().join(name);
        fs::create_dir(&folder).unwrap();
        folder
    }

    /// Any program, with this world's environment and nothing of the caller's.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.project())
            .env_clear()
            .env("PATH", &self.path)
            .env("HOME", self.home())
            .env("LANG", "C.UTF-8")
            .env("LANEMUX_HOME", self.root.path().join("lanemux"));
        for model in &self.models {
            for (name, value) in model.agent.env {
                command.env(name, value.replace("$URL", &model.url));
            }
        }
        command
    }

    /// Starts `lanemux --json ARGS` as the person.
    pub fn start(&self, args: &[&str]) -> Running {
        Running::start(self.program(env!("CARGO_BIN_EXE_lanemux")).arg("--json").args(args))
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.start(args).wait()
    }

    /// Runs a command that has to succeed, and returns what it printed.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(args).exits(Exit::Success).json()
    }

    #[track_caller]
    pub fn new_session(&self, name: &str, agent: Agent, policy: &str) {
        self.run(&["new", name, "-m", agent.harness, "--policy", policy]).exits(Exit::Success);
    }

    /// Runs git in the project, and gives its output.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(args).current_dir(self.project());
        let output = git.output().expect("cannot run git");
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Makes the project a repository, with all that is in it as the first commit.
    pub fn commit_start(&self) {
        self.git(&["init", "--initial-branch=main"]);
        self.git(&["add", "."]);
        self.git(&["commit", "--message=Start"]);
    }

    /// Sends without waiting, which leaves the test free to play the model.
    #[track_caller]
    pub fn send(&self, name: &str, text: &str) {
        self.run(&["send", name, "--no-wait", text]).exits(Exit::Success);
    }

    /// Sends mail that wakes nobody.
    #[track_caller]
    pub fn mail(&self, name: &str, text: &str) {
        self.run(&["--from", "peer", "send", name, "--class", "fyi", text]).exits(Exit::Success);
    }

    /// Waits for the session's result, for which `harvest` has to exit with `code`.
    #[track_caller]
    pub fn harvest(&self, name: &str, exit: Exit) -> Value {
        self.run(&["harvest", name, "--wait"]).exits(exit).json()[0].take()
    }

    #[track_caller]
    pub fn await_state(&self, name: &str, state: &str) {
        self.await_listed(name, |session| session["state"] == state);
    }

    /// The agents' `HOME`.
    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    fn print_sessions(&self) {
        let listing = self.run(&["ls", "--all"]);
        eprintln!("{listing}");
        let sessions: Vec<Value> = serde_json::from_str(listing.stdout()).unwrap_or_default();
        for name in sessions.iter().filter_map(|row| row["name"].as_str()) {
            eprintln!("{}", self.run(&["log", name]));
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if thread::panicking() {
            self.print_sessions();
        }
        let stop = self.run(&["hub", "stop"]);
        let leftovers = processes::end_leftovers(self.root.path());
        if !thread::panicking() {
            stop.exits(Exit::Success);
            assert!(leftovers.is_empty(), "`hub stop` left {leftovers:#?}");
        }
    }
}
