//! A home of a test's own, and the commands run in it.

mod command;
mod editor;
mod exit;
mod git;
mod help;
mod hosts;
mod lanes;
mod mcp;
mod outer;
mod processes;
mod release;
mod skip;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use command::{Ran, Running};
pub use editor::Editor;
pub use exit::Exit;
pub use lanes::{COUNT, behind};
pub use mcp::McpClient;
pub use outer::Outer;
pub use processes::{is_alive, kill, kill_at_once, status_figure};
pub use serde_json::{Value, json};
pub use skip::{skip_for_lack_of, test_name};
use tempfile::TempDir;

pub const LANEMUX: &str = env!("CARGO_BIN_EXE_lanemux");

/// Only reached when a test is about to fail.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// `cargo test` builds the agent, but `cargo test --test cli` would leave it missing or stale.
pub static AGENT: LazyLock<PathBuf> = LazyLock::new(|| {
    let agent = Path::new(LANEMUX).with_file_name("examples/test-agent");
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let sources = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agent")).unwrap();
    if sources.map(|source| modified(&source.unwrap().path())).max().flatten() > modified(&agent) {
        let profile = if cfg!(debug_assertions) { "test" } else { "release" };
        let build =
            Command::new(env!("CARGO")).args(["build", "-q", "--example", "test-agent", "--profile", profile]).status();
        assert!(build.unwrap().success());
    }
    agent
});

/// The tests' whole PATH: links to common tools. The system's own folders may hold a real agent, or `npx` to fetch one.
pub static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| {
    const NAMES: &str = "awk basename bash cat chmod cp cut date dd dirname echo env false find fish git grep head kill \
        ln ls mkdir mkfifo mv od printf prlimit readlink rm sed seq setsid sh sleep sort stty tail tee test timeout touch tr \
        true uname uniq wc xargs yes zsh";
    let tools = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tools");
    fs::create_dir_all(&tools).unwrap();
    for name in NAMES.split_whitespace() {
        let mut candidates = std::env::split_paths(concat!("/usr/bin:/bin:", env!("PATH"))).map(|dir| dir.join(name));
        let link = tools.join(name);
        if link.is_symlink() && !link.exists() {
            let _ = fs::remove_file(&link);
        }
        // It fails where an earlier run has made the link.
        let _ = candidates.find(|tool| tool.exists()).map(|tool| std::os::unix::fs::symlink(tool, link));
    }
    tools
});

/// Waits until `look` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep((began.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// One field of each item of an array.
#[track_caller]
pub fn each<'a>(array: &'a Value, field: &str) -> Vec<&'a Value> {
    array.as_array().unwrap().iter().map(|item| &item[field]).collect()
}

/// Text as one word of a shell command.
pub fn quoted(text: &str) -> String {
    shlex::try_quote(text).unwrap().into()
}

/// The line of `config.toml` that makes this shell script the `notify` command.
pub fn notify_with(script: &str) -> String {
    format!("notify = {}", json!(["sh", "-c", script]))
}

/// Dropping it stops its hub, and fails the test if any process is left.
pub struct World {
    folder: TempDir,
    /// The build of lanemux that commands run.
    binary: PathBuf,
}

impl World {
    /// Its default harness, `test`, is the test agent with steering and resume.
    pub fn new() -> Self {
        Self::configured("")
    }

    /// `config` goes first in `config.toml`, with `{agent}` standing for the test agent's path.
    pub fn configured(config: &str) -> Self {
        let world = Self { folder: TempDir::new().unwrap(), binary: LANEMUX.into() };
        [world.home(), world.project(), world.path("agent")].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        world.configure(config);
        world
    }

    pub fn configure(&self, config: &str) {
        let delay = if config.contains("wake_delay") { "" } else { "wake_delay = '20ms'" };
        let config = format!(
            "default_harness = 'test'\n{delay}\n{config}\n[harness.test]\nargv = ['{{agent}}', '--steer', '--resume']\n"
        );
        fs::write(self.home().join("config.toml"), config.replace("{agent}", AGENT.to_str().unwrap())).unwrap();
    }

    /// Adds to the end of `config.toml`.
    #[allow(dead_code, reason = "only the suites that share this module need it")]
    pub fn configure_more(&self, tables: &str) {
        let file = self.home().join("config.toml");
        fs::write(&file, format!("{}\n{tables}\n", fs::read_to_string(&file).unwrap())).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// Where commands run.
    pub fn project(&self) -> PathBuf {
        self.path("project")
    }

    /// Writes a file in the project.
    pub fn write(&self, name: &str, content: &str) {
        fs::write(self.project().join(name), content).unwrap();
    }

    /// Makes a shell script executable at [`Self::path`] of `name`, and gives that path.
    ///
    /// A child writes it. A file that this process had open for writing could still be open in a child that another
    /// test is starting, and Linux would refuse to run it.
    #[track_caller]
    pub fn install_script(&self, name: &str, script: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut writer = self.program("sh");
        writer.args(["-c", r#"cat >"$0" && chmod +x "$0""#]).arg(&path);
        Running::spawn(&mut writer, format!("#!/bin/sh\n{script}\n").as_bytes()).wait().exits(Exit::Success);
        path
    }

    /// Any program, with this world's environment and nothing of the caller's.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.project()).env("PATH", &*TOOLS).env("HOME", self.path("user"));
        command.env("LANEMUX_HOME", self.home()).env("TEST_AGENT_DIR", self.path("agent"));
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(arguments);
        command
    }

    pub fn start(&self, arguments: &[&str]) -> Running {
        Running::spawn(&mut self.command(arguments), b"")
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.start(arguments).wait()
    }

    /// Runs it with `--json`, and gives its data.
    #[track_caller]
    pub fn json(&self, arguments: &[&str], exit: Exit) -> Value {
        self.run(&[&["--json"], arguments].concat()).exits(exit).json()
    }

    /// Runs it with `--json`, and gives its error.
    #[track_caller]
    pub fn error(&self, arguments: &[&str], exit: Exit) -> Value {
        self.run(&[&["--json"], arguments].concat()).exits(exit).error()
    }

    /// Starts a session of the default harness.
    #[track_caller]
    pub fn session(&self, name: &str) {
        self.run(&["new", name]).exits(Exit::Success);
    }

    /// Starts a session of the test agent with exactly these flags.
    #[track_caller]
    pub fn session_with(&self, name: &str, flags: &[&str]) {
        self.run(&[&["new", name, "--", AGENT.to_str().unwrap()], flags].concat()).exits(Exit::Success);
    }

    /// Sends as the person, and gives the result.
    #[track_caller]
    pub fn ask(&self, name: &str, script: &str, exit: Exit) -> Value {
        self.json(&["send", name, script], exit)["result"].take()
    }

    /// Sends as the person without waiting, and gives the message's id.
    #[track_caller]
    pub fn post(&self, name: &str, script: &str) -> String {
        text(&self.json(&["send", name, "--no-wait", script], Exit::Success)["message"]).into()
    }

    /// Starts a task that runs until `gate` is opened and then goes on with `rest`. Gives its message's id.
    #[track_caller]
    pub fn occupy(&self, name: &str, gate: &str, rest: &str) -> String {
        let message = self.post(name, &format!("@wait {gate}\n{rest}"));
        self.await_prompt(name, &format!("@wait {gate}"));
        message
    }

    pub fn open(&self, gate: &str) {
        fs::write(self.path("agent").join(format!("{gate}.gate")), "").unwrap();
    }

    /// Waits for the result of a session's latest task.
    #[track_caller]
    pub fn harvest(&self, name: &str, exit: Exit) -> Value {
        self.json(&["harvest", name, "--wait"], exit)[0].take()
    }

    /// Waits for the result of one message.
    #[track_caller]
    pub fn result_of(&self, message: &str, exit: Exit) -> Value {
        self.json(&["harvest", "--message", message, "--wait"], exit)[0].take()
    }

    /// The session as `ls` shows it, or null.
    #[track_caller]
    pub fn listed(&self, name: &str) -> Value {
        let all = self.json(&["ls", "--all"], Exit::Success);
        all.as_array().unwrap().iter().find(|session| session["name"] == name).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn await_listed(&self, name: &str, field: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        eventually(&format!("{name} has the {field} {value}"), || {
            Some(self.listed(name)).filter(|session| session[field] == value)
        })
    }

    #[track_caller]
    pub fn log(&self, name: &str) -> Vec<Value> {
        self.run(&["log", name, "--json"]).exits(Exit::Success).json_lines()
    }

    /// Every frame that the session's agents have received, by their own record.
    pub fn frames(&self, name: &str) -> Vec<Value> {
        let record = fs::read_to_string(self.path("agent").join(format!("{name}.jsonl"))).unwrap_or_default();
        record
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The parameters of each request of this method that they have received.
    pub fn requests(&self, name: &str, method: &str) -> Vec<Value> {
        let frames = self.frames(name).into_iter().filter(|frame| frame["method"] == method);
        frames.map(|mut frame| frame["params"].take()).collect()
    }

    fn texts(&self, name: &str, method: &str) -> Vec<String> {
        self.requests(name, method).iter().map(|params| text(&params["prompt"][0]["text"]).into()).collect()
    }

    pub fn prompts(&self, name: &str) -> Vec<String> {
        self.texts(name, "session/prompt")
    }

    pub fn steers(&self, name: &str) -> Vec<String> {
        self.texts(name, "_session/steering")
    }

    #[track_caller]
    pub fn await_prompt(&self, name: &str, part: &str) -> String {
        eventually(&format!("{name} is prompted with {part:?}"), || {
            self.prompts(name).into_iter().find(|prompt| prompt.contains(part))
        })
    }

    #[track_caller]
    pub fn hub(&self) -> i64 {
        eventually("a hub runs", || self.json(&["hub", "status"], Exit::Success)["pid"].as_i64())
    }

    /// Kills every process of this world, as a reboot would.
    pub fn reboot(&self) {
        while !self.processes().is_empty() {
            kill_at_once(&self.processes().into_iter().map(|(pid, _)| pid).collect::<Vec<_>>());
        }
    }

    /// Every process that has this world's home in its environment, with its name.
    pub fn processes(&self) -> Vec<(i64, String)> {
        processes::with_variable("LANEMUX_HOME", &self.home())
    }

    pub fn processes_named(&self, name: &str) -> Vec<i64> {
        self.processes().into_iter().filter(|(_, own)| own == name).map(|(pid, _)| pid).collect()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = Running::spawn(&mut self.command(&["hub", "stop"]), b"").try_wait();
        let began = Instant::now();
        while !self.processes().is_empty() && began.elapsed() < PATIENCE / 6 {
            std::thread::sleep(Duration::from_millis(10));
        }
        let left = self.processes();
        // Keepers and hubs start each other, so one round may not be enough.
        while !self.processes().is_empty() {
            self.processes().iter().for_each(|(pid, _)| kill(*pid, "KILL"));
        }
        if std::thread::panicking() {
            eprintln!("hub log: {}", fs::read_to_string(self.home().join("state/hub.log")).unwrap_or_default());
        } else {
            assert!(left.is_empty(), "`hub stop` left processes behind: {left:?}");
        }
    }
}
