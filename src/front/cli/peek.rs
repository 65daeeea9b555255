use super::{Invocation, candidates};
use crate::agent::terminal::Peek;
use crate::base::error::Result;
use crate::base::text;

/// Print a terminal session's screen
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux peek api\n  lanemux peek api --explain")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
    /// Start with what has scrolled off the screen
    #[arg(long)]
    history: bool,
    /// Add the state, and which of the profile's patterns decided it
    #[arg(long)]
    explain: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let peek = cx.client.peek(&self.name, self.history)?;
        cx.show(&peek, |peek| if self.explain { explained(peek) } else { peek.text.clone() })
    }
}

fn explained(peek: &Peek) -> String {
    let decides = |key: &str| key == peek.state || (key == "permission" && peek.state == "dialog");
    let decider = peek.patterns.iter().position(|finding| finding.matched.is_some() && decides(&finding.key));
    let why = match (decider, &*peek.state) {
        (Some(_), _) => "by the pattern marked *",
        (None, "draft") => "something is typed and not yet sent",
        (None, "ready") => "there is no `ready` pattern, so any settled screen is",
        (None, _) => "`ready` or `input` does not match, or bracketed paste is awaited",
    };
    let mut lines = vec![peek.text.clone(), String::new(), format!("state: {} ({why})", peek.state)];
    for (index, finding) in peek.patterns.iter().enumerate() {
        let mark = if decider == Some(index) { '*' } else { ' ' };
        let outcome = finding.matched.as_ref().map(|matched| format!("matches {:?}", text::clip(matched, 200)));
        lines.push(format!("{mark} {:<10}  {}", finding.key, finding.pattern.replace('\n', "")));
        lines.push(format!("  {:<10}  {}", "", outcome.as_deref().unwrap_or("no match")));
    }
    lines.join("\n")
}
