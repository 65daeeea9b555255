//! A folder in which lanemux, tmux and acpx each have a home of their own, and the means to time them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const LANEMUX: &str = env!("CARGO_BIN_EXE_lanemux");

/// On the disk that the build is on: a sync to a temporary file system would cost nothing.
pub struct Lab(TempDir);

impl Lab {
    pub fn new() -> Self {
        Self::configured("")
    }

    /// `settings` go first in `config.toml`.
    pub fn configured(settings: &str) -> Self {
        let lab = Self(TempDir::new_in(Path::new(LANEMUX).parent().unwrap()).unwrap());
        let config =
            format!("{settings}\ndefault_harness = 'test'\n[harness.test]\nargv = [{:?}, '--resume']\n", agent());
        fs::write(lab.path("config.toml"), config).unwrap();
        lab
    }

    /// With this many idle sessions, `s0` and up.
    pub fn with_sessions(count: usize) -> Self {
        let lab = Self::new();
        (0..count).for_each(|number| _ = time(&mut lab.lanemux(&["new", &format!("s{number}")])));
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Makes a repository in `shop`, whose first commit has what is there once the script `start` has run in it.
    pub fn start_repository(&self, start: &str) {
        let script = format!(
            "git init -qb main shop; cd shop
            git config user.name Bench; git config user.email bench@example.com; git config gc.auto 0
            {start}
            git add -A; git commit -q --allow-empty -m Start; git gc -q; sync"
        );
        time(&mut self.command("/bin/bash", &["-ec", &script]));
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.0.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
            .env("HOME", self.0.path())
            .env("LANEMUX_HOME", self.0.path())
            .env("TERM", "xterm-256color")
            .env("LANG", "C.UTF-8");
        command
    }

    pub fn lanemux(&self, arguments: &[&str]) -> Command {
        self.command(LANEMUX, arguments)
    }

    pub fn tmux(&self, arguments: &[&str]) -> Command {
        self.command("/usr/bin/tmux", &[&["-S", "tmux.sock", "-f", "/dev/null"], arguments].concat())
    }

    pub fn acpx(&self, arguments: &[&str]) -> Command {
        let install = PathBuf::from(std::env::var_os("LANEMUX_REAL_INSTALL").expect("start this with tests/bench/run"));
        let agent = format!("{} --resume", agent().display());
        let mut acpx = self.command(
            install.join("clients/node_modules/.bin/acpx"),
            &[&["--ttl", "20", "--agent", &agent], arguments].concat(),
        );
        acpx.env("PATH", format!("{}:/usr/bin:/bin", install.join("bin").display()));
        acpx
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_slice(
            &self.lanemux(&[&["--json"], arguments].concat()).stdout(Stdio::piped()).output().unwrap().stdout,
        )
        .unwrap()
    }

    pub fn hub(&self) -> u32 {
        self.json(&["hub", "status"])["pid"].as_u64().unwrap() as u32
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let _ = self.lanemux(&["hub", "stop"]).status();
        let _ = self.tmux(&["kill-server"]).status();
        if self.path(".acpx").exists() {
            let _ = self.acpx(&["sessions", "close"]).status();
        }
    }
}

pub fn agent() -> PathBuf {
    Path::new(LANEMUX).with_file_name("examples/test-agent")
}

/// The whole process, from before its start to after its exit.
pub fn time(command: &mut Command) -> Duration {
    let began = Instant::now();
    let status = command.status().unwrap();
    let taken = began.elapsed();
    assert!(status.success(), "{command:?}: {status}");
    taken
}

pub fn percentile(mut samples: Vec<Duration>, percent: usize) -> Duration {
    samples.sort();
    samples[(samples.len() - 1) * percent / 100]
}

pub fn median(rounds: usize, mut sample: impl FnMut() -> Duration) -> Duration {
    percentile((0..rounds).map(|_| sample()).collect(), 50)
}

/// Takes turns, so that whatever else the machine does weighs on both alike.
pub fn medians(
    rounds: usize,
    mut ours: impl FnMut() -> Duration,
    mut theirs: impl FnMut() -> Duration,
) -> (Duration, Duration) {
    let (ours, theirs) = (0..rounds).map(|_| (ours(), theirs())).unzip();
    (percentile(ours, 50), percentile(theirs, 50))
}

pub enum Target {
    /// Our time, as a multiple of theirs.
    AtMost(f64),
    /// Their time, as a multiple of ours.
    Faster(f64),
}

pub fn compare(work: &str, peer: &str, (ours, theirs): (Duration, Duration), target: Target) {
    let ratio = ours.div_duration_f64(theirs);
    let (ratio, target, met) = match target {
        Target::AtMost(most) => (format!("{ratio:.2}×"), format!("at most {most}×"), ratio <= most),
        Target::Faster(least) => {
            (format!("{:.1}× faster", 1.0 / ratio), format!("at least {least}× faster"), 1.0 / ratio >= least)
        }
    };
    row([work, &shown(ours), &format!("{peer}: {}", shown(theirs)), &ratio, &target], met);
}

pub fn row(cells: [&str; 5], met: bool) {
    println!("| {} | {} |", cells.join(" | "), if met { "yes" } else { "**no**" });
}

fn shown(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.2} s"),
        seconds @ 0.1.. => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{:.2} ms", seconds * 1e3),
    }
}

/// A figure from one of a process's files in `/proc`.
pub fn figure(file: impl AsRef<Path>, key: &str) -> u64 {
    let text = fs::read_to_string(file).unwrap();
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok()).unwrap()
}
