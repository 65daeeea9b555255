//! The slash commands that an agent offers.

use serde_json::Value;

use crate::agent::acp::Connection;
use crate::api::wire::SlashCommand;
use crate::base::text::clip;
use crate::core::session::protocol::{Exchange, Report};

const MAX_COMMANDS: usize = 1024;

/// A description may be a whole page that is meant for the model. An editor shows one line of it.
const MAX_TEXT_BYTES: usize = 256;

impl Connection {
    /// Some agents list their commands before their answer has said what the session is called.
    pub fn report_commands(&self, params: &Value, out: &mut Exchange) {
        let Some(listed) = params["update"]["availableCommands"].as_array() else { return };
        if self.session.is_none() || self.is_own_session(params["sessionId"].as_str()) {
            out.report(Report::Commands(listed.iter().filter_map(command).take(MAX_COMMANDS).collect()));
        }
    }
}

fn command(listed: &Value) -> Option<SlashCommand> {
    let short = |text: &Value| text.as_str().map(|text| clip(text, MAX_TEXT_BYTES).into_owned());
    Some(SlashCommand {
        name: listed["name"].as_str().filter(|name| (1..=MAX_TEXT_BYTES).contains(&name.len()))?.into(),
        description: short(&listed["description"]).unwrap_or_default(),
        hint: short(&listed["input"]["hint"]),
    })
}
