//! Collecting the mail that other machines owe to agents of this one. `session/remote/outgoing.rs` has the rules.
//!
//! The host marks mail as read only when the next collection names it as stored, so each message arrives once, wherever
//! the link or either hub dies.

use std::net::Shutdown;
use std::rc::Rc;
use std::time::Duration;

use tokio::task::{spawn_blocking, spawn_local};
use tokio::time::sleep;

use super::{Hub, complain};
use crate::api::wire::{Collected, Env, Frame, SessionId, Visitor};
use crate::base::error::{Code, Context, Error, Result};
use crate::client::remote::protocol::{Ask, Crossing};
use crate::client::remote::{CONNECT_TIME, Heard, HostLink, Prompts};
use crate::config::Config;
use crate::core::session;

/// The pause after a failure starts at the first of these, and doubles up to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

impl Hub {
    pub(super) fn resume_collectors(self: &Rc<Self>) {
        for session in self.core.borrow().sessions() {
            session.remote.owing_hosts().for_each(|host| self.keep_collecting(session.id, host, None));
        }
    }

    /// `env` is that of the agent's latest command. The transport may need it, to find the person's keys.
    pub(super) fn keep_collecting(self: &Rc<Self>, id: SessionId, host: &str, env: Option<Rc<Env>>) {
        let is_running = self.collectors.borrow_mut().insert((id, host.into()), env).is_some();
        if !is_running {
            spawn_local(self.clone().collect(id, host.into()));
        }
    }

    pub(super) fn visitor(&self, id: SessionId, host: &str) -> Result<Visitor> {
        let home = self.store.home_name()?;
        self.read(|core, now| core.visitor(id, host, &home, now))
    }

    async fn collect(self: Rc<Self>, id: SessionId, host: String) {
        let mut pause = FIRST_PAUSE;
        while self.read(|core, _| core.session(id).is_ok_and(|session| session.remote.last_departure(&host).is_some()))
        {
            let outcome = match self.collect_once(id, &host).await {
                Err(error) if error.code == Code::HostNotFound => {
                    self.change(|step| session::give_up_on_host(step, id, &host))
                }
                outcome => outcome,
            };
            match outcome {
                Ok(()) => pause = FIRST_PAUSE,
                Err(error) => {
                    if pause == FIRST_PAUSE {
                        complain(&error);
                    }
                    sleep(pause).await;
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
            }
        }
        self.collectors.borrow_mut().remove(&(id, host));
        self.news.rearm.notify_one();
    }

    async fn collect_once(self: &Rc<Self>, id: SessionId, name: &str) -> Result<()> {
        let host = Config::load(&self.home.config)?.host(name)?;
        let env = self.transport_env(id, name);
        let target = host.clone();
        let opened = spawn_blocking(move || HostLink::open(&target, &env, Prompts::Never, CONNECT_TIME)).await;
        let mut link = opened.context("open the link")??;

        let visitor = self.visitor(id, name)?;
        let next = self.read(|core, now| {
            let session = core.session(id).ok()?;
            session.remote.last_departure(name).zip(session.remote.next_collection(name, now))
        });
        let Some((departure, collect)) = next else { return Ok(()) };
        let key = Self::new_key(self.now())?;
        let crossing = Crossing::new(&host, key, Some(visitor.clone()), Ask::Hub(collect.into()));
        let stream = link.stream().try_clone().context("keep the link")?;
        let answered = spawn_blocking(move || {
            link.send(&crossing)?;
            link.hear::<Collected>(None)
        });
        let heard = tokio::select! {
            heard = answered => heard.context("use the link")??,
            () = self.until_visitor_changes(id, name, &visitor) => {
                // The next collection tells the host what bounds the agent now.
                let _ = stream.shutdown(Shutdown::Both);
                return Ok(());
            }
        };
        match heard {
            Heard::Frame(Frame::Data(collected)) => {
                self.change(|step| session::take_collected(step, id, name, departure, collected))
            }
            Heard::Frame(Frame::Error(error)) => Err(error),
            _ => Err(Error::new(Code::HostUnreachable, format!("the link to {name} was lost while mail was owed"))),
        }
    }

    fn transport_env(&self, id: SessionId, host: &str) -> Env {
        let of_session = self.read(|core, _| core.env(id).cloned());
        let of_command = || self.collectors.borrow().get(&(id, host.into())).cloned().flatten();
        of_session.or_else(of_command).map_or_else(Env::for_child, |env| Env::clone(&env))
    }

    /// It looks only after a pause, so that an agent which spends all the time does not keep every collection short.
    async fn until_visitor_changes(&self, id: SessionId, host: &str, sent: &Visitor) {
        let mut touched = self.news.touched.subscribe();
        loop {
            sleep(Duration::from_secs(1)).await;
            touched.mark_unchanged();
            if self.visitor(id, host).ok().as_ref() != Some(sent) {
                return;
            }
            let _ = touched.changed().await;
        }
    }
}
