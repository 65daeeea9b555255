//! A command in a terminal of its own.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::pty::{Winsize, openpty};

pub struct Viewer {
    pub client: Child,
    terminal: File,
}

impl Viewer {
    pub fn open(mut command: Command, first_words: &str) -> Self {
        let pty = openpty(&Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        command.stdin(pty.slave.try_clone().unwrap()).stdout(pty.slave.try_clone().unwrap()).stderr(pty.slave);
        // SAFETY: `setsid` is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
        let mut viewer = Self { client: command.spawn().unwrap(), terminal: pty.master.into() };
        viewer.await_output(first_words.as_bytes());
        viewer
    }

    fn await_output(&mut self, wanted: &[u8]) {
        let mut seen: Vec<u8> = Vec::new();
        while !seen.windows(wanted.len()).any(|window| window == wanted) {
            let mut bytes = [0; 4096];
            let read = self.terminal.read(&mut bytes).unwrap();
            seen.extend(&bytes[..read]);
        }
    }

    /// How long it takes until `effect` is written to the terminal.
    pub fn press(&mut self, key: &str, effect: &str) -> Duration {
        let began = Instant::now();
        self.terminal.write_all(key.as_bytes()).unwrap();
        self.await_output(effect.as_bytes());
        began.elapsed()
    }

    /// Reads on whatever is written from now on, so that the command never waits for its terminal.
    pub fn drain(&self) {
        let mut terminal = self.terminal.try_clone().unwrap();
        std::thread::spawn(move || std::io::copy(&mut terminal, &mut std::io::sink()));
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        let _ = self.client.kill().and_then(|()| self.client.wait());
    }
}
