//! The sessions that editors have open. An editor may be killed without a word, so its connection stands for it.

use std::rc::Rc;
use std::time::Duration;

use tokio::task::spawn_local;
use tokio::time::sleep;

use crate::api::request;
use crate::api::wire::{ChatId, EditorView, SessionId};
use crate::base::error::Result;
use crate::core::session::{self, Caller, EDITOR_RETURN_TIME, WaitId};
use crate::hub::connection::{Call, Connection, Serve, changed_before};
use crate::hub::state::Stage;
use crate::hub::{Hub, complain_of};

/// Lives as long as an editor's connection. Dropping it tells the core that the editor has gone.
pub struct Departure {
    hub: Rc<Hub>,
    caller: Caller,
    session: SessionId,
    /// It is `None` while the session is still being made.
    chat: Option<(ChatId, WaitId)>,
    /// How long to wait for the editor to come back. It is `None` once there is nothing to tell.
    patience: Option<Duration>,
}

impl Departure {
    pub fn watch(call: &Connection, session: SessionId, chat: Option<ChatId>) -> Self {
        // A relay's connection also ends when only the link has broken.
        let patience = if call.is_relayed { EDITOR_RETURN_TIME } else { Duration::ZERO };
        let chat = chat.map(|chat| (chat, call.wait));
        Self { hub: call.hub.clone(), caller: call.caller, session, chat, patience: Some(patience) }
    }

    pub fn call_off(mut self) {
        self.patience = None;
    }
}

impl Drop for Departure {
    fn drop(&mut self) {
        let Self { caller, session, chat, .. } = *self;
        // A hub that is stopping hangs up on editors that are still there.
        let Some(patience) = self.patience.filter(|_| *self.hub.door.stage.borrow() == Stage::Serving) else { return };
        let hub = self.hub.clone();
        spawn_local(async move {
            sleep(patience).await;
            let told = hub.change(|step| match chat {
                None => session::release_from_editors(step, caller, session),
                Some((chat, on)) if step.core().is_chat_on(session, chat, on) => {
                    session::close_chat(step, caller, session, chat)
                }
                Some(_) => Ok(()),
            });
            complain_of(told);
        });
    }
}

impl Serve for request::OpenChat {
    async fn serve(self, call: &Call<Self>) -> Result<EditorView> {
        let hub = call.hub.clone();
        let id = hub.find(&self.name)?;
        let _departure = Departure::watch(call, id, Some(self.chat));
        hub.change(|step| session::open_chat(step, id, self.chat, call.wait))?;
        let mut changes = hub.news.watch(id);
        let (mut told_view, mut told_revision) = (None, None);
        loop {
            let (view, revision) = hub.read(|core, now| {
                core.session(id).map(|session| (session.editor_view(now), session.settings.commands_revision))
            })?;
            let has_new_commands = told_revision.replace(revision) != Some(revision);
            if has_new_commands || told_view.as_ref() != Some(&view) {
                let commands = if has_new_commands { Some(hub.store.commands(id)?) } else { None };
                call.tell(EditorView { commands, ..view.clone() }).await?;
                told_view = Some(view);
            }
            changed_before(&mut changes, None).await;
        }
    }
}

/// If that removes the session, the answer comes when it is gone.
impl Serve for request::CloseChat {
    async fn serve(self, call: &Call<Self>) -> Result<()> {
        if let Ok(id) = call.hub.find(&self.name) {
            call.hub.change(|step| session::close_chat(step, call.caller, id, self.chat))?;
            call.hub.until(id, |session| !session.is_some_and(|session| session.process.leaving)).await;
        }
        Ok(())
    }
}
