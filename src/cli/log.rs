use crossterm::style::Color;

use super::Invocation;
use super::output::{self, paint};
use crate::error::Result;
use crate::text::{inert, one_line};
use crate::wire::{CallStatus, Ended, Entry, LogQuery, Prompt, Record, Seq, Shell, Tool, Usage, Verdict};

/// Print a session's transcript
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux log api --follow
  lanemux log api --turn 3
  lanemux log api --json | jq 'select(.kind == \"shell\")'")]
pub struct Args {
    /// The session
    name: String,
    /// Go on printing as it grows
    #[arg(short, long)]
    follow: bool,
    /// Only this turn
    #[arg(long, value_name = "N")]
    turn: Option<u64>,
    /// Only records with a later `seq`
    #[arg(long, value_name = "SEQ")]
    since: Option<Seq>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let Self { name, follow, turn, since } = self;
        let mut transcript = Transcript::default();
        cx.client.log(LogQuery { name, since, turn, last_turns: None, follow }, |records| {
            let mut text = String::new();
            for record in &records {
                text += &if cx.json { output::to_json(record)? + "\n" } else { transcript.add(record) };
            }
            output::verbatim(&text)
        })?;
        output::verbatim(transcript.end_line()).map(|()| 0)
    }
}

/// Turns records into text as they come. What it gives is safe to print.
#[derive(Default)]
struct Transcript {
    is_started: bool,
    mid_line: bool,
    /// The call that was printed last while it was still running, and its output so far.
    running: Option<(String, String)>,
}

impl Transcript {
    fn end_line(&mut self) -> &'static str {
        if std::mem::take(&mut self.mid_line) { "\n" } else { "" }
    }

    fn add(&mut self, record: &Record) -> String {
        let turn = record.turn.map(|turn| format!("turn {turn}, ")).unwrap_or_default();
        let running = self.running.take();
        let text = match &record.entry {
            Entry::Reply { text } | Entry::Thought { text } => {
                let start = if record.continues { "" } else { self.end_line() };
                let is_thought = matches!(record.entry, Entry::Thought { .. });
                let label = if is_thought && !record.continues { "(thinking) " } else { "" };
                (self.is_started, self.mid_line) = (true, !text.ends_with('\n'));
                let words = if is_thought {
                    paint(&format!("{label}{text}"), Some(Color::DarkGrey))
                } else {
                    inert(text).into()
                };
                return format!("{start}{words}");
            }
            Entry::Prompt(prompt) => format!("{}{}", if self.is_started { "\n" } else { "" }, prompted(&turn, prompt)),
            Entry::Steer(prompt) => prompted("steer ", prompt),
            Entry::Shell(shell) => self.shell(shell, running),
            Entry::Tool(call) if record.continues && call.status == CallStatus::Running => String::new(),
            Entry::Tool(call) => tool(call),
            Entry::Plan { entries } => {
                let mark = |status: &str| match status {
                    "completed" => 'x',
                    "in_progress" => '>',
                    _ => ' ',
                };
                entries
                    .iter()
                    .map(|entry| format!("  [{}] {}\n", mark(&entry.status), one_line(&entry.content)))
                    .collect()
            }
            Entry::Permission(request) => {
                let by = request.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
                paint(
                    &format!("? {} {}{by}: {}", request.id, request.decision, one_line(&request.title)),
                    Some(Color::DarkYellow),
                ) + "\n"
            }
            Entry::Result(ended) => result(ended),
            Entry::Note { text } => paint(&format!("# {}", text.replace('\n', "\n# ")), Some(Color::DarkGrey)) + "\n",
        };
        self.is_started = true;
        format!("{}{text}", self.end_line())
    }

    /// A newer form of the command that was printed last adds only what is new.
    fn shell(&mut self, shell: &Shell, running: Option<(String, String)>) -> String {
        let is_running = shell.status == CallStatus::Running;
        let whole = [&*shell.stdout, &*shell.stderr].map(|stream| stream.trim_end_matches('\n')).join("\n");
        let whole = whole.trim_matches('\n');
        let output = if is_running {
            shell.stdout.rsplit_once('\n').map_or("", |(lines, _)| lines.trim_matches('\n'))
        } else {
            whole
        };
        let key = format!("{} {}", shell.id, shell.command);
        let rest = running.filter(|(last, _)| *last == key).and_then(|(_, printed)| output.strip_prefix(&printed));
        let mut text = match rest {
            Some(rest) => indented(rest.strip_prefix('\n').unwrap_or(rest)),
            None if shell.command.is_empty() && is_running => return String::new(),
            None => {
                let cut = if shell.truncated { "  (earlier output was cut)\n" } else { "" };
                format!(
                    "{}\n{cut}{}",
                    paint(&format!("$ {}", shell.command.replace('\n', "\n  ")), Some(Color::DarkCyan)),
                    indented(output)
                )
            }
        };
        match (shell.status, shell.exit_code) {
            (CallStatus::Running, _) => self.running = Some((key, output.into())),
            (CallStatus::Cancelled, _) | (_, None) => text += &format!("  [{}]\n", shell.status),
            (_, Some(code)) => {
                text += &format!(
                    "  {}\n",
                    paint(&format!("[exit {code}]"), Some(if code == 0 { Color::DarkGrey } else { Color::DarkRed }))
                )
            }
        }
        text
    }
}

fn indented(text: &str) -> String {
    inert(text).lines().map(|line| format!("  {line}\n")).collect()
}

fn prompted(label: &str, Prompt { message, from, text }: &Prompt) -> String {
    let heading = paint(&format!("── {label}{message} from {}", from.as_deref().unwrap_or("the person")), None);
    format!("{heading}\n{}", inert(text).lines().map(|line| format!("> {line}\n")).collect::<String>())
}

fn tool(call: &Tool) -> String {
    let heading = paint(&format!("* {} [{}]", one_line(&call.title), call.status), Some(Color::DarkCyan));
    let diff = call.diff.iter().flat_map(|diff| diff.lines()).map(|line| match line.as_bytes().first() {
        Some(b'+') => format!("  {}\n", paint(line, Some(Color::DarkGreen))),
        Some(b'-') => format!("  {}\n", paint(line, Some(Color::DarkRed))),
        _ => format!("  {}\n", inert(line)),
    });
    let reason = if call.status == CallStatus::Failed { indented(&call.text) } else { String::new() };
    format!("{heading}\n{}{reason}", diff.collect::<String>())
}

fn result(ended: &Ended) -> String {
    let word = ended.verdict.map_or(ended.status.word(), Verdict::word);
    let said = ended.error.as_ref().map(|error| &error.message).or(ended.summary.as_ref());
    let said = said.map(|said| format!(": {}", one_line(said))).unwrap_or_default();
    let spent = ended.usage.as_ref().map(|usage| format!(" ({})", spent(usage))).unwrap_or_default();
    paint(&format!("= {word}{said}{spent}"), Some(output::tone(ended.status, ended.verdict))) + "\n"
}

fn spent(usage: &Usage) -> String {
    let tokens = usage.tokens.map(|tokens| format!("{tokens} tokens"));
    let cost = usage.cost.map(|cost| format!("{cost:.4} {}", usage.currency.as_deref().unwrap_or_default()));
    tokens.into_iter().chain(cost).collect::<Vec<_>>().join(", ")
}
