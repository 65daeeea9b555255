use super::{Invocation, candidates};
use crate::agent::keeper::protocol::Stroke;
use crate::base::error::{Error, Result};

/// Press keys in a terminal session
///
/// The keys go in whatever the screen shows, so they can answer a dialog. To give the agent a message, use `send`.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux keys api down enter\n  lanemux keys api --text ABCD-1234")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
    /// One character, or enter, esc, tab, shift-tab, space, backspace, delete, insert, up, down, left, right, home,
    /// end, pageup, pagedown, f1 to f12, ctrl-X or alt-X
    #[arg(required = true, value_name = "KEY")]
    keys: Vec<String>,
    /// Type each argument as it is, rather than read it as a key's name
    #[arg(long)]
    text: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let unknown = |why| Error::usage(why).hint(format!("to type text: lanemux keys {} --text TEXT", self.name));
        let mut strokes = Vec::new();
        for key in &self.keys {
            let stroke = if self.text { Stroke::Text(key.clone()) } else { Stroke::Key(key.parse().map_err(unknown)?) };
            strokes.push(stroke);
        }
        cx.client.press_keys(&self.name, strokes)?;
        cx.show(&serde_json::json!({ "session": self.name, "keys": self.keys }), |_| String::new())
    }
}
