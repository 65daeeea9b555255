//! The dashboard, and the chat that `attach` opens on an ACP session: two views of one program.
//!
//! One thread holds the state and draws it. Whatever can wait (the keyboard, the hub, a keeper) has a thread of its own
//! that sends [`News`], so nothing can freeze the screen, and with no news it only ticks its clocks.

mod actions;
mod app;
mod draw;
mod feeds;
mod focus;
mod form;
mod keys;
mod list;
mod lookups;
mod page;
mod scrollback;
mod text;
mod text_field;
mod tree;
mod tty;
mod viewport;

use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use crate::base::error::{Context, Result};
use crate::client::Client;
use actions::Notice;
use app::App;
pub use app::View;
use feeds::News;
use tty::Tty;

/// The least time between two frames, so that a flood of news is drawn in batches.
const FRAME: Duration = Duration::from_millis(25);

/// With no news, a frame is drawn this often, to bring the times that are shown up to date.
const TICK: Duration = Duration::from_secs(2);

/// With this much news unread, the feeds wait, and the hub holds the rest for them.
const BACKLOG: usize = 32;

/// How long leaving waits for the hub to take what was last typed.
const EXIT_WAIT: Duration = Duration::from_secs(3);

/// Runs until the person leaves. Returns the errors of requests that were answered too late to be shown on the screen.
pub fn run(client: &Client, view: View) -> Result<Vec<String>> {
    let mut client = client.clone();
    // Nothing but the dashboard may write to the terminal, or ask at it.
    client.tell_person = None;
    let (sender, news) = sync_channel(BACKLOG);
    let mut tty = Tty::take(sender.clone()).context("use the terminal")?;
    let mut app = App::new(client.clone(), view, sender)?;
    let mut frame_at = Instant::now();
    while !app.is_done {
        if frame_at <= Instant::now() {
            app.refocus()?;
            tty.draw(|frame| draw::screen(frame, &mut app)).context("draw on the terminal")?;
            frame_at = Instant::now() + TICK;
        }
        let Ok(news) = news.recv_timeout(frame_at.saturating_duration_since(Instant::now())) else { continue };
        frame_at = frame_at.min(tty.drawn_at + FRAME);
        // The key reader is paused while its news is held, so only then can another reader have the terminal.
        if matches!(news, News::Input(..))
            && let Some(name) = app.wants_terminal.take()
        {
            let attached = tty.lend(|| client.attach(&name, false)).context("use the terminal")?;
            app.notice = attached.err().map(Notice::from);
        } else {
            app.hear(news)?;
        }
    }
    drop(tty);
    Ok(await_answers(&news, app.unanswered))
}

fn await_answers(news: &Receiver<News>, mut unanswered: usize) -> Vec<String> {
    let until = Instant::now() + EXIT_WAIT;
    let mut failures = Vec::new();
    while unanswered > 0 {
        match news.recv_timeout(until.saturating_duration_since(Instant::now())) {
            Ok(News::Answered(_, answer)) => {
                unanswered -= 1;
                failures.extend(answer.err().map(|error| error.message));
            }
            Ok(_) => {}
            Err(_) => {
                failures.push("the hub has not yet confirmed your last request".into());
                break;
            }
        }
    }
    failures
}
