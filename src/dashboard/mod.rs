//! The dashboard, and the chat that `attach` opens on an ACP session: two views of one program.
//!
//! One thread holds the state and draws it. Whatever can wait (the keyboard, the hub, a keeper) has a thread of its own
//! that sends [`News`], so nothing can freeze the screen, and with no news it only ticks its clocks.

mod actions;
mod app;
mod draw;
mod editor;
mod feeds;
mod focus;
mod keys;
mod scrollback;
mod tree;
mod tty;

use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use crate::client::Client;
use crate::error::{Context, Result};
use actions::Notice;
use app::App;
pub use app::View;
use feeds::News;
use tty::Tty;

/// The least time between two frames, so that a flood of news is drawn in batches.
const FRAME: Duration = Duration::from_millis(25);

const TICK: Duration = Duration::from_secs(1);

/// With this much news unread, the feeds wait, and the hub holds the rest for them.
const BACKLOG: usize = 32;

/// How long leaving waits for the hub to take what was last typed.
const PARTING: Duration = Duration::from_secs(3);

/// Gives what went wrong with any request whose answer came too late for the screen.
pub fn run(client: &Client, view: View) -> Result<Vec<String>> {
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
        // The key reader waits for as long as its news is held, so only then is the terminal free to lend.
        match app.wants_terminal.take_if(|_| matches!(news, News::Input(..))) {
            Some(name) => {
                let parting = tty.lend(|| client.attach(&name, false)).context("use the terminal")?;
                app.notice = parting.err().map(Notice::from);
            }
            None => app.hear(news)?,
        }
    }
    drop(tty);
    Ok(await_answers(&news, app.actions.unanswered))
}

fn await_answers(news: &Receiver<News>, mut unanswered: usize) -> Vec<String> {
    let (until, mut failures) = (Instant::now() + PARTING, Vec::new());
    while unanswered > 0 {
        match news.recv_timeout(until.saturating_duration_since(Instant::now())) {
            Ok(News::Answered(_, answer)) => {
                unanswered -= 1;
                failures.extend(answer.err().map(|error| error.message));
            }
            Ok(_) => {}
            Err(_) => return [failures, vec!["the hub has not yet confirmed your last request".into()]].concat(),
        }
    }
    failures
}
