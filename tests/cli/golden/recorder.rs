//! Recording what commands print with `--json`, and how they exit.

use super::shape::{distinct, shape};
use crate::support::*;

/// Runs commands, and keeps the shape of what each gave under the name of its case.
pub struct Recorder {
    pub world: World,
    pub cases: Value,
}

impl Recorder {
    pub fn new(world: World) -> Self {
        Self { world, cases: json!({}) }
    }

    /// Runs a command line that only prepares a case.
    #[track_caller]
    pub fn prepare(&self, line: &str) -> Ran {
        self.run(line).exits(Exit::Success)
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Ran {
        let words = shlex::split(line).unwrap();
        self.world.run(&words.iter().map(String::as_str).collect::<Vec<_>>())
    }

    #[track_caller]
    pub fn record(&mut self, case: &str, line: &str) {
        let ran = self.run(&format!("--json {line}"));
        let mut seen = json!({ "exit": ran.code });
        if !ran.stdout.is_empty() {
            seen["stdout"] = shape(&ran.json());
        }
        if let Some(Ok(error)) = ran.stderr.lines().last().map(serde_json::from_str::<Value>) {
            seen["stderr"] = shape(&error);
        }
        self.keep(case, seen);
    }

    /// Keeps the shapes of a stream's lines, grouped by the word in `field`.
    pub fn record_lines(&mut self, command: &str, field: &str, lines: &[Value]) {
        for word in distinct(lines.iter().map(|line| line[field].clone())).as_array().unwrap() {
            let group = lines.iter().filter(|line| line[field] == *word);
            self.keep(&format!("{command}: {}", text(word)), distinct(group.map(shape)));
        }
    }

    #[track_caller]
    pub fn keep(&mut self, case: &str, seen: Value) {
        assert!(self.cases.get(case).is_none(), "two cases are named {case:?}");
        self.cases[case] = seen;
    }
}
