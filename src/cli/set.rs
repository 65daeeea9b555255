use super::Invocation;
use super::arguments::key_value;
use crate::error::Result;
use crate::wire::{Request, SessionView};

/// Change a session's policy, model, mode, or another option that its agent offers
///
/// An unknown key or value is an error that lists the choices. Settings hold across reset and resume.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux set api policy=edits\n  lanemux set api model=opus mode=plan")]
pub struct Args {
    /// The session
    name: String,
    /// The settings
    #[arg(value_name = "KEY=VALUE", value_parser = key_value, required = true)]
    settings: Vec<(String, String)>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let changes: Vec<_> = self.settings.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let session: SessionView =
            cx.client.ask(Request::Set { name: self.name, settings: self.settings.into_iter().collect() })?;
        cx.show(&session, |session| format!("{} has {}", session.name, changes.join(" ")))?;
        Ok(0)
    }
}
