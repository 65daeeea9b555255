//! Running one command, with its output in files so that it never waits on a pipe.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Exit, PATIENCE, eventually};

/// Dropping it kills the command.
pub struct Running {
    child: Child,
    line: String,
    stdout: File,
    stderr: File,
}

#[derive(Debug)]
pub struct Ran {
    line: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

fn contents(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into()
}

impl Running {
    pub fn spawn(command: &mut Command, input: &[u8]) -> Self {
        let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
        stdin.write_all(input).and_then(|()| stdin.rewind()).unwrap();
        let child = command
            .stdin(stdin)
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap())
            .spawn()
            .unwrap();
        let line = format!("{:.300}", format!("{:?}", command.get_args().collect::<Vec<_>>()));
        Self { child, line, stdout, stderr }
    }

    pub fn pid(&self) -> i64 {
        self.child.id().into()
    }

    pub fn stdout(&self) -> String {
        contents(&self.stdout)
    }

    /// Waits until stdout or stderr holds this.
    #[track_caller]
    pub fn await_output(&self, part: &str) {
        let printed = || (self.stdout() + &contents(&self.stderr)).contains(part).then_some(());
        eventually(&format!("{} prints {part:?}", self.line), printed);
    }

    /// `None` if it takes too long.
    pub fn try_wait(&mut self) -> Option<Ran> {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            if let Some(status) = self.child.try_wait().unwrap() {
                return Some(Ran {
                    line: self.line.clone(),
                    code: status.code(),
                    stdout: self.stdout(),
                    stderr: contents(&self.stderr),
                });
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        None
    }

    #[track_caller]
    pub fn wait(mut self) -> Ran {
        let Some(ran) = self.try_wait() else { panic!("{} never ended: {:.2000}", self.line, contents(&self.stderr)) };
        ran
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, exit: Exit) -> Self {
        assert_eq!(
            self.code,
            exit.code(),
            "{}\nstdout: {:.3000}\nstderr: {:.3000}",
            self.line,
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn error(&self) -> Value {
        let last = self.stderr.lines().last().unwrap_or_default();
        serde_json::from_str::<Value>(last).unwrap_or_else(|error| panic!("{error}: {self:?}"))["error"].take()
    }
}
