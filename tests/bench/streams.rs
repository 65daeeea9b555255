//! Floods of output, and a key's echo.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::pty::{Winsize, openpty};
use nix::sys::stat::Mode;

use crate::lab::Target::{AtMost, Faster};
use crate::lab::{Lab, compare, medians, percentile, time};

pub fn run() {
    chunks();
    terminal_output();
    echo();
    ls_under_flood();
}

fn chunks() {
    let printed = |lab: &Lab, mut command: Command| {
        let taken = time(command.stdout(File::create(lab.path("reply")).unwrap()));
        assert_eq!(fs::read_to_string(lab.path("reply")).unwrap().matches("chunk ").count(), 100_000);
        taken
    };
    let ours = || {
        let lab = Lab::with_sessions(1);
        printed(&lab, lab.lanemux(&["send", "s0", "@flood 100000"]))
    };
    let theirs = || {
        let lab = Lab::new();
        time(&mut lab.acpx(&["sessions", "new"]));
        time(&mut lab.acpx(&["prompt", "warm up"]));
        printed(&lab, lab.acpx(&["prompt", "@flood 100000"]))
    };
    compare("100,000 chunks, stored and printed", "acpx", medians(3, ours, theirs), Faster(40.0));
}

/// The program prints the file whenever it is told to. Its terminal holds a few kilobytes, so when it is done, all
/// but those have been taken in.
fn terminal_output() {
    let lab = Lab::new();
    let line = |number| {
        format!(
            "\x1b[32m{number:>8}\x1b[0m Compiling module {number} of a build that prints a great deal, as builds do\n"
        )
    };
    let text: Vec<u8> = (0..).flat_map(|number: u64| line(number).into_bytes()).take(50_000_000).collect();
    fs::write(lab.path("output"), text).unwrap();
    let script = |name| {
        for pipe in ["go", "done"] {
            nix::unistd::mkfifo(&lab.path(&format!("{name}.{pipe}")), Mode::S_IRWXU).unwrap();
        }
        format!("echo ready; while read -r _ < {name}.go; do cat output; echo > {name}.done; done")
    };
    time(&mut lab.lanemux(&["new", "s0", "--pty", "--", "sh", "-c", &script("ours")]));
    time(&mut lab.tmux(&["new-session", "-d", "-x", "120", "-y", "40", &script("theirs")]));
    let print = |name| {
        let began = Instant::now();
        fs::write(lab.path(&format!("{name}.go")), "\n").unwrap();
        fs::read(lab.path(&format!("{name}.done"))).unwrap();
        began.elapsed()
    };
    compare(
        "50 MB of output in a detached terminal",
        "tmux",
        medians(3, || print("ours"), || print("theirs")),
        Faster(1.5),
    );
}

/// A client attached in a terminal of its own.
struct Viewer {
    client: Child,
    terminal: File,
}

impl Viewer {
    fn attach(mut command: Command) -> Self {
        let pty = openpty(&Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        command.stdin(pty.slave.try_clone().unwrap()).stdout(pty.slave.try_clone().unwrap()).stderr(pty.slave);
        // SAFETY: `setsid` is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
        let mut viewer = Self { client: command.spawn().unwrap(), terminal: pty.master.into() };
        viewer.await_output(b"ready");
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

    /// Each key is new to the screen, so that a repaint cannot pass for its echo.
    fn press(&mut self, keys: &mut impl Iterator<Item = char>) -> Duration {
        std::thread::sleep(Duration::from_millis(5));
        let (key, began) = (keys.next().unwrap().to_string(), Instant::now());
        self.terminal.write_all(key.as_bytes()).unwrap();
        self.await_output(key.as_bytes());
        began.elapsed()
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        let _ = self.client.kill().and_then(|()| self.client.wait());
    }
}

fn echo() {
    const PROGRAM: &str = "stty raw -echo; echo ready; exec cat";
    let lab = Lab::new();
    time(&mut lab.lanemux(&["new", "s0", "--pty", "--", "sh", "-c", PROGRAM]));
    time(&mut lab.tmux(&["new-session", "-d", PROGRAM]));
    let (mut ours, mut theirs) =
        (Viewer::attach(lab.lanemux(&["attach", "s0"])), Viewer::attach(lab.tmux(&["attach"])));
    let (mut our_keys, mut their_keys) = ('Ā'.., 'Ā'..);
    let echoes = medians(400, || ours.press(&mut our_keys), || theirs.press(&mut their_keys));
    compare("A key's echo through `attach`", "tmux", echoes, AtMost(1.0));
}

fn ls_under_flood() {
    let lab = Lab::with_sessions(100);
    let p99 = || percentile((0..1000).map(|_| time(&mut lab.lanemux(&["ls"]))).collect(), 99);
    let idle = p99();
    time(&mut lab.lanemux(&["send", "s0", "--no-wait", "@flood 1000000000"]));
    let flooded = p99();
    assert_eq!(lab.json(&["harvest", "s0"])[0]["status"], "running");
    compare("`ls` while one agent floods, p99", "idle", (flooded, idle), AtMost(3.0));
}
