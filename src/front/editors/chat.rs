//! The connection by which the hub knows that the editor has a session open. It brings all that the editor shows beside
//! the conversation: the options, the agent's slash commands, and its usage.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::news::{Link, SessionNews};
use super::options;
use super::rpc::Output;
use crate::api::request;
use crate::api::wire::{ContextSize, EditorView, SlashCommand};
use crate::base::error::{Code, Result};
use crate::client::{Client, HangUpGuard};

/// Zed drops an update that it reads before it has dealt with the response to `session/new`, even one that follows that
/// response. It would then refuse every slash command, so they are sent once more after this long.
const REPEAT_AFTER: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Chat {
    /// It is `None` before the chat is opened, and after the hub has ended it.
    connection: Option<Arc<HangUpGuard>>,
    has_heard: bool,
    latest: EditorView,
    /// The view that the editor was last sent.
    shown: EditorView,
}

impl Chat {
    pub fn open(&mut self, link: &Link) -> Result<()> {
        if self.connection.is_some() {
            return Ok(());
        }
        let (client, guard) = link.client().clone().starting_no_hub().with_hang_up_guard();
        self.connection = Some(guard);
        let is_here = client.host_of(&link.name).is_none();
        link.run(move |link| {
            // After `hub stop` it waits for the next hub. On a host, asking again would start one.
            while pass_on_views(&client, link).is_err_and(|end| is_here && end.code == Code::HubStopped) {}
            link.tell(SessionNews::View(None));
            Ok(())
        })
    }

    /// Whether the hub has yet to send a view from after the end of this turn. For turn 0, any view will do.
    pub fn is_behind(&self, turn: u64) -> bool {
        self.connection.is_some() && (!self.has_heard || self.latest.last_ended_turn < turn)
    }

    /// `None` says that the connection has ended.
    pub fn hear(&mut self, view: Option<EditorView>) {
        self.has_heard = view.is_some();
        match view {
            Some(view) => self.latest = EditorView { commands: view.commands.or(self.latest.commands.take()), ..view },
            None => self.connection = None,
        }
    }

    /// Gives the response to a request that opens the session, and notes that the editor has been shown only the
    /// options.
    pub fn opening_response(&mut self) -> Value {
        let options = &self.latest.options;
        self.shown = EditorView { options: options.clone(), ..EditorView::default() };
        json!({ "configOptions": options::config_options(options), "modes": options::modes(options) })
    }

    pub fn commands(&self) -> &[SlashCommand] {
        self.latest.commands.as_deref().unwrap_or_default()
    }

    pub fn forget_shown_commands(&mut self) {
        self.shown.commands = None;
    }

    pub fn show_changes(&mut self, session: &str, out: &mut Output) {
        let Self { latest, shown, .. } = self;
        if latest == shown {
            return;
        }
        if latest.options != shown.options {
            let options = options::config_options(&latest.options);
            out.update(session, json!({ "sessionUpdate": "config_option_update", "configOptions": options }));
            if let Some(mode) = options::mode(&latest.options) {
                out.update(session, json!({ "sessionUpdate": "current_mode_update", "currentModeId": mode.value }));
            }
        }
        let commands = latest.commands.as_deref().unwrap_or_default();
        if commands != shown.commands.as_deref().unwrap_or_default() {
            let commands = Value::from_iter(commands.iter().map(command));
            out.update(session, json!({ "sessionUpdate": "available_commands_update", "availableCommands": commands }));
        }
        // A context that has been reset has no size until its first turn.
        let context = latest.context.or(shown.context.map(|old| ContextSize { used: 0, ..old }));
        if let Some(ContextSize { used, size }) = context
            && (latest.context, &latest.cost) != (shown.context, &shown.cost)
        {
            let cost = latest.cost.as_ref().map(|(amount, currency)| json!({ "amount": amount, "currency": currency }));
            out.update(session, json!({ "sessionUpdate": "usage_update", "used": used, "size": size, "cost": cost }));
        }
        shown.clone_from(latest);
    }
}

fn command(SlashCommand { name, description, hint }: &SlashCommand) -> Value {
    json!({ "name": name, "description": description, "input": hint.as_ref().map(|hint| json!({ "hint": hint })) })
}

pub fn repeat_commands_soon(link: &Link) -> Result<()> {
    link.run(|link| {
        std::thread::sleep(REPEAT_AFTER);
        link.tell(SessionNews::RepeatCommands);
        Ok(())
    })
}

/// Forwards each view from the hub, until the connection fails.
fn pass_on_views(client: &Client, link: &Link) -> Result<()> {
    let mut call = client.open(request::OpenChat { name: link.name.clone(), chat: link.chat })?;
    loop {
        link.tell(SessionNews::View(Some(call.next()?)));
    }
}
