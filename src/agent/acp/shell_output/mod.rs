//! A shell command's output and exit code, from whatever shape an agent reports them in.
//!
//! Text is collected as it came and cleaned only when it is read. That is why it makes no difference how an agent
//! splits it into updates, and why nothing can be removed from it twice.

mod echo;
mod raw;
mod stream;
#[cfg(test)]
mod tests;
mod wrapping;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::wire::CallStatus;
use raw::RawOutput;
pub use stream::STREAM_BYTES;
use stream::Stream;

/// The parts of one update that can hold output.
pub struct CallUpdate<'a> {
    pub command: &'a str,
    pub meta: &'a Value,
    pub raw: &'a Value,
    pub content: &'a [&'a str],
    pub is_last: bool,
}

pub struct Output {
    pub stdout: String,
    pub stderr: String,
    pub exit_code: Option<i64>,
    pub truncated: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShellOutput {
    stdout: Stream,
    stderr: Stream,
    source: Source,
    terminal_exit: Option<i64>,
    result_exit: Option<i64>,
    cut_by_agent: bool,
}

/// Where the collected stdout came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Source {
    /// Text for people to read, which is used only if neither of the others has come.
    #[default]
    Content,
    Terminal,
    Result,
}

impl ShellOutput {
    pub fn update(&mut self, report: &CallUpdate) {
        self.take_terminal(report);
        let result = RawOutput::read(report.raw);
        if self.source == Source::Content || report.is_last {
            self.take_content(report);
        }
        if let Some(text) = &result.stdout {
            self.stdout.restate(text, report.command);
            self.source = Source::Result;
        }
        if let Some(text) = result.stderr {
            self.stderr = Stream::without_echo(text);
        }
        self.result_exit = result.exit_code.or(self.result_exit);
        self.cut_by_agent |= result.truncated;
    }

    /// The output as it stands, less everything that the agent put around it.
    pub fn finish(&self, command: &str, status: CallStatus) -> Output {
        let stated = self.terminal_exit.or(self.result_exit);
        let mut text = self.stdout.text(command);
        if status == CallStatus::Running && self.stdout.may_be_a_partial_echo(command) {
            text = "";
        }
        let (text, appended) = wrapping::unwrap(text, stated, status);
        let (stdout, stdout_cut) = self.stdout.newest(text);
        let (stderr, stderr_cut) = self.stderr.newest(self.stderr.text(command));
        Output {
            stdout,
            stderr,
            exit_code: stated.or(appended),
            truncated: stdout_cut || stderr_cut || self.cut_by_agent,
        }
    }

    fn take_terminal(&mut self, report: &CallUpdate) {
        let meta = report.meta;
        self.terminal_exit = meta["terminal_exit"]["exit_code"].as_i64().or(self.terminal_exit);
        let output = meta["terminal_output"]["data"].as_str();
        let Some(data) = meta["terminal_output_delta"]["data"].as_str().or(output) else { return };
        // `terminal_output` is a delta too, unless it closes the call by repeating what came before.
        let repeats = report.is_last && output.is_some_and(|output| self.stdout.is_repeated_in(output));
        if self.source == Source::Content || repeats {
            self.stdout = Stream::default();
        }
        self.stdout.append(data, report.command);
        self.source = Source::Terminal;
    }

    fn take_content(&mut self, report: &CallUpdate) {
        let (has_echo, blocks) = match report.content {
            [first, rest @ ..] if echo::strip(first, report.command) == Some("") => (true, rest),
            blocks => (false, blocks),
        };
        // An echo alone says nothing about the output, unless its start was collected as output and must be replaced.
        if blocks.is_empty() && !(has_echo && self.stdout.is_repeated_in(report.content[0])) {
            return;
        }
        let mut blocks = blocks.to_vec();
        blocks.dedup_by(|trimmed, whole| *trimmed == whole.trim());
        let text = blocks.concat();
        let text = wrapping::without_padding(wrapping::without_fence(&text));
        self.stdout = if has_echo { Stream::without_echo(&text) } else { Stream::new(&text, report.command) };
        self.source = Source::Content;
    }
}
