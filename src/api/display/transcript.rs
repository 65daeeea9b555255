//! A transcript's records as text.

use serde_json::Value;

use super::{Ink, tone};
use crate::api::wire::{CallStatus, Ended, Entry, PlanEntry, Prompt, Record, Shell, Tool, Usage, Verdict};
use crate::base::text::{inert, one_line};

/// Turns records into text as they come. It only appends, and never changes text that it has already given.
#[derive(Default)]
pub struct Transcript {
    /// The text for the current record, in pieces of one ink each. No line is split between two of them.
    runs: Vec<(String, Ink)>,
    is_started: bool,
    mid_line: bool,
    /// Set if the last record was a command that was still running.
    running: Option<RunningCommand>,
}

struct RunningCommand {
    /// The call's id and its command line.
    key: String,
    /// The output that has been shown so far.
    shown: String,
}

impl Transcript {
    pub fn add(&mut self, record: &Record) -> Vec<(String, Ink)> {
        let running = self.running.take();
        match &record.entry {
            Entry::Reply { text } => self.words(text, Ink::Plain, record.continues),
            Entry::Thought { text } | Entry::Subagent { text } if record.continues => {
                self.words(text, Ink::Faint, true)
            }
            Entry::Thought { text } => self.words(&format!("(thinking) {text}"), Ink::Faint, false),
            Entry::Subagent { text } => self.words(&format!("(subagent) {text}"), Ink::Faint, false),
            Entry::Notice { text } => self.block("! ", text, Ink::WAITING),
            Entry::Prompt(prompt) => {
                if self.is_started {
                    self.line("", Ink::Plain);
                }
                let label = record.turn.map(|turn| format!("turn {turn}, ")).unwrap_or_default();
                self.prompt(&label, prompt);
            }
            Entry::Steer(prompt) => self.prompt("steer ", prompt),
            Entry::Shell(shell) => self.shell(shell, running),
            Entry::Tool(call) if record.continues && call.status == CallStatus::Running => {}
            Entry::Tool(call) => self.tool(call),
            Entry::Plan { entries } => entries.iter().for_each(|entry| self.step(entry)),
            Entry::Permission(request) => {
                let mut by = request.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
                if let Some(which) = request.rule.as_ref().or(request.policy.as_ref()) {
                    by += &format!(" `{}`", one_line(which));
                }
                let title = one_line(&request.title);
                let said = request.said.as_ref().map(|said| format!(" ({})", one_line(said))).unwrap_or_default();
                self.line(&format!("? {} {}{by}: {title}{said}", request.id, request.decision), Ink::WAITING);
            }
            Entry::Unknown => {}
            Entry::Result(ended) => self.result(ended),
            Entry::Note { text } => self.block("# ", text, Ink::Faint),
        }
        std::mem::take(&mut self.runs)
    }

    /// Whether the text so far lacks its last newline.
    pub fn is_mid_line(&self) -> bool {
        self.mid_line
    }

    /// All text passes through here, and is made inert.
    fn words(&mut self, text: &str, ink: Ink, continues: bool) {
        if self.mid_line && !continues {
            self.runs.push(("\n".into(), Ink::Plain));
        }
        self.is_started = true;
        self.mid_line = !text.ends_with('\n');
        self.runs.push((inert(text).into(), ink));
    }

    fn line(&mut self, line: &str, ink: Ink) {
        self.words(&format!("{line}\n"), ink, false);
    }

    fn block(&mut self, margin: &str, text: &str, ink: Ink) {
        if !text.is_empty() {
            let lines: String = text.lines().flat_map(|line| [margin, line, "\n"]).collect();
            self.words(&lines, ink, false);
        }
    }

    fn prompt(&mut self, label: &str, Prompt { message, from, text, attachments }: &Prompt) {
        self.line(&format!("── {label}{message} from {}", from.as_deref().unwrap_or("the person")), Ink::Bold);
        self.block("> ", text, Ink::Plain);
        for uri in attachments {
            self.line(&format!("+ {}", one_line(uri.strip_prefix("file://").unwrap_or(uri))), Ink::Faint);
        }
    }

    /// If this is an update to the command in the last record, only its new output is added.
    fn shell(&mut self, shell: &Shell, running: Option<RunningCommand>) {
        let is_running = shell.status == CallStatus::Running;
        let output = output_to_show(shell);
        let output = output.trim_matches('\n');
        let key = format!("{} {}", shell.id, shell.command);
        let new_output = match running {
            Some(running) if running.key == key => output.strip_prefix(&running.shown),
            _ => None,
        };
        match new_output {
            Some(rest) => self.block("  ", rest.strip_prefix('\n').unwrap_or(rest), Ink::Plain),
            None if shell.command.is_empty() && is_running => return,
            None => {
                self.line(&format!("$ {}", shell.command.replace('\n', "\n  ")), Ink::ACTIVE);
                if shell.truncated {
                    self.line("  (earlier output was cut)", Ink::Faint);
                }
                self.block("  ", output, Ink::Plain);
            }
        }
        match (shell.status, shell.exit_code) {
            (CallStatus::Running, _) => self.running = Some(RunningCommand { key, shown: output.into() }),
            (CallStatus::Cancelled, _) | (_, None) => self.line(&format!("  [{}]", shell.status), Ink::Faint),
            (_, Some(code)) => self.line(&format!("  [exit {code}]"), if code == 0 { Ink::Faint } else { Ink::BAD }),
        }
    }

    fn tool(&mut self, call: &Tool) {
        self.line(&format!("* {} [{}]", one_line(&call.title), call.status), Ink::ACTIVE);
        for line in call.diff.iter().flat_map(|diff| diff.lines()) {
            self.line(&format!("  {line}"), super::diff_ink(line));
        }
        // Arguments are shown only for these kinds of call. For the others, the title says what the call works on.
        if let Some(arguments) = &call.arguments
            && call.diff.is_none()
            && matches!(&*call.tool_kind, "other" | "execute")
        {
            self.block("  ", &arguments_text(arguments), Ink::Faint);
        }
        if call.status == CallStatus::Failed {
            self.block("  ", &call.text, Ink::Plain);
        }
    }

    fn step(&mut self, step: &PlanEntry) {
        let mark = match &*step.status {
            "completed" => 'x',
            "in_progress" => '>',
            _ => ' ',
        };
        self.line(&format!("  [{mark}] {}", one_line(&step.content)), Ink::Plain);
    }

    fn result(&mut self, ended: &Ended) {
        let word = ended.verdict.map_or(ended.status.word(), Verdict::word);
        let said = ended.error.as_ref().map(|error| &error.message).or(ended.summary.as_ref());
        let said = said.map(|said| format!(": {}", one_line(said))).unwrap_or_default();
        let usage_text = ended.usage.as_ref().map(|usage| format!(" ({})", usage_text(usage))).unwrap_or_default();
        self.line(&format!("= {word}{said}{usage_text}"), tone(ended.status, ended.verdict));
    }
}

/// Gives a line for each argument. Arguments that were cut off are not valid JSON, and are shown as they are.
fn arguments_text(arguments: &str) -> String {
    let Ok(Value::Object(fields)) = serde_json::from_str(arguments) else { return arguments.into() };
    let line = |(name, value): (String, Value)| match value {
        Value::String(text) => format!("{name}: {}\n", text.trim_end().replace('\n', "\n  ")),
        other => format!("{name}: {other}\n"),
    };
    fields.into_iter().map(line).collect()
}

/// While a command runs, only the complete lines of its stdout are shown. Its stderr follows when it has ended.
fn output_to_show(shell: &Shell) -> String {
    if shell.status == CallStatus::Running {
        let (complete_lines, _) = shell.stdout.rsplit_once('\n').unwrap_or_default();
        complete_lines.into()
    } else {
        format!("{}\n{}", shell.stdout.trim_end_matches('\n'), shell.stderr.trim_end_matches('\n'))
    }
}

fn usage_text(usage: &Usage) -> String {
    let tokens = usage.tokens.map(|tokens| format!("{tokens} tokens"));
    let cost = usage.cost.map(|cost| format!("{cost:.4} {}", one_line(usage.currency.as_deref().unwrap_or_default())));
    Vec::from_iter(tokens.into_iter().chain(cost)).join(", ")
}
