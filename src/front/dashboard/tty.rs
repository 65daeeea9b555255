//! Taking over the terminal, and giving it back however the program ends: by a key, an error, a signal or a panic.

use std::io::{self, BufWriter, Stdout, Write};
use std::sync::mpsc::{SyncSender, channel};
use std::thread::Builder;
use std::time::Instant;

use crossterm::cursor::Show;
use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use crossterm::execute;
use crossterm::style::ResetColor;
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use signal_hook::iterator::Signals;

use super::feeds::News;
use crate::base::error::Context;

/// A frame goes out in one piece unless it is larger than this.
const FRAME_BYTES: usize = 256 << 10;

pub struct Tty {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    pub drawn_at: Instant,
}

impl Tty {
    pub fn take(news: SyncSender<News>) -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            leave();
            report(panic);
        }));
        leave_on_signals()?;
        let backend = CrosstermBackend::new(BufWriter::with_capacity(FRAME_BYTES, io::stdout()));
        let tty = Self { terminal: Terminal::new(backend)?, drawn_at: Instant::now() };
        enter()?;
        Builder::new().spawn(move || read_keys(&news))?;
        Ok(tty)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.terminal.draw(draw)?;
        self.drawn_at = Instant::now();
        Ok(())
    }

    /// Gives the terminal back while `borrower` runs. The caller must keep the key reader paused, or that would take
    /// the borrower's keys.
    pub fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        leave();
        let outcome = borrower();
        enter()?;
        // The screen is blank now, and the next frame must not be drawn as a change to the last.
        self.terminal.swap_buffers();
        Ok(outcome)
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        leave();
    }
}

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste)
}

fn leave() {
    if terminal::is_raw_mode_enabled().unwrap_or(true) {
        let _ = execute!(io::stdout(), ResetColor, DisableBracketedPaste, LeaveAlternateScreen, Show);
        let _ = terminal::disable_raw_mode();
    }
}

/// Sends each event with a receipt, and reads nothing more until that receipt is dropped.
fn read_keys(news: &SyncSender<News>) {
    loop {
        let (receipt, handled) = channel();
        let event = event::read().context("read the keyboard");
        let has_failed = event.is_err();
        if news.send(event.map_or_else(News::Fatal, |event| News::Input(event, receipt))).is_err() || has_failed {
            return;
        }
        let _ = handled.recv();
    }
}

/// Wakes the key reader with a false resize signal, so that it sends news and pauses.
pub fn interrupt_reader() {
    let _ = signal_hook::low_level::raise(SIGWINCH);
}

fn leave_on_signals() -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let wait = move || {
        if let Some(signal) = signals.forever().next() {
            // The lock is held until the process exits, so that no frame can be drawn after this.
            let mut stdout = io::stdout().lock();
            leave();
            let _ = stdout.flush();
            std::process::exit(128 + signal);
        }
    };
    Builder::new().spawn(wait).map(drop)
}
