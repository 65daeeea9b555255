use super::arguments::{Patience, Text};
use super::attachments::Attachments;
use super::{Invocation, new, output, rm, send};
use crate::api::request;
use crate::api::wire::{AnswerWhen, NewSession, SendMessage};
use crate::base::error::{Context, Result};
use crate::base::time::Time;

/// Run one task in a session of its own, and remove that afterwards
///
/// A session whose task failed, is unfinished or needs an answer is kept, and named. So is one whose worktree holds
/// work that is found nowhere else, or an ignored file that the agent has written.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux run -m codex \"what does src/billing do?\"
  lanemux run -m claude --policy edits -f task.md --json")]
pub struct Args {
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    attachments: Attachments,
    /// The session's name [default: run- and some digits]
    #[arg(long)]
    name: Option<String>,
    /// Send the text as it is, with no footer that asks for an outcome
    #[arg(long)]
    raw: bool,
    /// For CI: use a private home, whose processes all end with this command
    #[arg(long, conflicts_with = "own_folder")]
    pub ephemeral: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    session: new::Session,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let (text, attachments) = (self.text.require()?, self.attachments.read()?);
        let digits = getrandom::u32().context("get random bytes")?;
        let name = self.name.unwrap_or_else(|| format!("run-{:06x}", digits >> 8));
        let until = self.patience.until();
        let session =
            NewSession { answer_when: AnswerWhen::Ready { deadline: until }, ..self.session.describe(name.clone())? };
        let cx = &cx.for_session(&name, self.ephemeral)?;
        let name = new::start(cx, session)?.session.name;
        // This fails if the session's worktree has anything that its agent made, even a file that git ignores.
        let remove = || cx.client.ask(request::Delete { names: vec![name.clone()], force: false, is_unasked: true });

        let task = SendMessage {
            name: name.clone(),
            text,
            attachments,
            task: true,
            raw: self.raw,
            wait: true,
            ..SendMessage::default()
        };
        let patience = Patience { timeout: until.map(|until| until.since(Time::now())), ..self.patience };
        let code = send::deliver(cx, task, patience).inspect_err(|_| _ = remove())?;
        if self.ephemeral {
            if matches!(code, 3 | 5) {
                output::note(&format!("with --ephemeral, {name} ends here: it can be neither answered nor waited for"));
            }
            return Ok(code);
        }
        if matches!(code, 0 | 7) {
            match remove() {
                Ok(removed) => {
                    removed.iter().for_each(rm::explain);
                    return Ok(code);
                }
                Err(refusal) => output::note(&refusal.message),
            }
        }
        output::note(&format!("the session {name} is kept; see `lanemux log {name}`, then `lanemux rm {name}`"));
        Ok(code)
    }
}
