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

use crate::api::wire::{CallStatus, Shell};
use raw::RawOutput;
pub use stream::STREAM_BYTES;
use stream::Stream;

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
    /// Takes one update of the call. `content` has its text blocks, and `is_last` says that it ends the call.
    pub fn update(&mut self, update: &Value, command: &str, content: &[&str], is_last: bool) {
        self.take_terminal(&update["_meta"], command, is_last);
        let result = RawOutput::read(&update["rawOutput"]);
        if self.source == Source::Content || is_last {
            self.take_content(content, command);
        }
        if let Some(text) = &result.stdout {
            self.stdout.restate(text, command);
            self.source = Source::Result;
        }
        if let Some(text) = result.stderr {
            self.stderr = Stream::without_echo(text);
        }
        self.result_exit = result.exit_code.or(self.result_exit);
        self.cut_by_agent |= result.truncated;
    }

    /// The call for the transcript, with its output so far, less everything that the agent put around that.
    pub fn entry(&self, id: String, command: String, status: CallStatus) -> Shell {
        let stated = self.terminal_exit.or(self.result_exit);
        let is_in_echo = status == CallStatus::Running && self.stdout.may_be_a_partial_echo(&command);
        let text = if is_in_echo { "" } else { self.stdout.text(&command) };
        let (text, appended) = wrapping::unwrap(text, stated, status);
        let (stdout, stdout_cut) = self.stdout.newest(text);
        let (stderr, stderr_cut) = self.stderr.newest(self.stderr.text(&command));
        let exit_code = stated.or(appended);
        let has_failed = status == CallStatus::Completed && exit_code.is_some_and(|code| code != 0);
        let status = if has_failed { CallStatus::Failed } else { status };
        Shell {
            id,
            command,
            stdout,
            stderr,
            exit_code,
            status,
            truncated: stdout_cut || stderr_cut || self.cut_by_agent,
        }
    }

    fn take_terminal(&mut self, meta: &Value, command: &str, is_last: bool) {
        self.terminal_exit = meta["terminal_exit"]["exit_code"].as_i64().or(self.terminal_exit);
        let output = meta["terminal_output"]["data"].as_str();
        let Some(data) = meta["terminal_output_delta"]["data"].as_str().or(output) else { return };
        // `terminal_output` is a delta too, unless it closes the call by repeating what came before.
        let repeats = is_last && output.is_some_and(|output| self.stdout.is_repeated_in(output));
        if self.source == Source::Content || repeats {
            self.stdout = Stream::default();
        }
        self.stdout.append(data, command);
        self.source = Source::Terminal;
    }

    fn take_content(&mut self, content: &[&str], command: &str) {
        let (has_echo, blocks) = match content {
            [first, rest @ ..] if echo::strip(first, command) == Some("") => (true, rest),
            blocks => (false, blocks),
        };
        // An echo alone says nothing about the output, unless its start was collected as output and must be replaced.
        if blocks.is_empty() && !(has_echo && self.stdout.is_repeated_in(content[0])) {
            return;
        }
        let mut blocks = blocks.to_vec();
        blocks.dedup_by(|trimmed, whole| *trimmed == whole.trim());
        let text = blocks.concat();
        let text = wrapping::without_padding(wrapping::fenced_body(&text).unwrap_or(&text));
        self.stdout = if has_echo { Stream::without_echo(&text) } else { Stream::new(&text, command) };
        self.source = Source::Content;
    }
}
