//! A command that is under way, and what it printed.

use std::fmt;
use std::io;
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::Exit;
use super::PATIENCE;

#[must_use = "a command's outcome has to be checked"]
pub struct Running {
    line: String,
    output: Receiver<io::Result<process::Output>>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let line = format!("{} {:?}", command.get_program().display(), command.get_args().collect::<Vec<_>>());
        let child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("cannot start the command");
        let (sender, output) = mpsc::channel();
        thread::spawn(move || sender.send(child.wait_with_output()));
        Self { line, output }
    }

    /// Whether the command ends within `time`. Its outcome is then dropped.
    pub fn ends_within(&self, time: Duration) -> bool {
        self.output.recv_timeout(time).is_ok()
    }

    /// Never panics, so it is safe while a failed test unwinds.
    pub fn wait(self) -> Output {
        let (code, stdout, stderr) = match self.output.recv_timeout(PATIENCE) {
            Ok(Ok(output)) => (output.status.code(), output.stdout, output.stderr),
            _ => (None, Vec::new(), b"(it did not end)".to_vec()),
        };
        Output {
            line: self.line,
            code,
            stdout: String::from_utf8_lossy(&stdout).into_owned(),
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
        }
    }
}

#[must_use = "a command's outcome has to be checked"]
pub struct Output {
    line: String,
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(&self, exit: Exit) -> &Self {
        assert!(self.code == exit.code(), "expected {exit:?} from {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error} in {self}"),
        }
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        match self.stdout.lines().map(serde_json::from_str).collect() {
            Ok(values) => values,
            Err(error) => panic!("{error} in {self}"),
        }
    }

    /// The error object on stderr, which may follow lines of progress.
    #[track_caller]
    pub fn error(&self) -> Value {
        let start = self.stderr.find('{').unwrap_or_default();
        match serde_json::from_str::<Value>(&self.stderr[start..]) {
            Ok(value) => value["error"].clone(),
            Err(error) => panic!("{error} in {self}"),
        }
    }

    pub fn stdout(&self) -> &str {
        &self.stdout
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}, exit code {:?}", self.line, self.code)?;
        write!(f, "stdout: {}\nstderr: {}", self.stdout, self.stderr)
    }
}
