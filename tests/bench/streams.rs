//! Floods of output, and a key's echo.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::stat::Mode;

use crate::lab::Target::{AtMost, Faster};
use crate::lab::{Lab, compare, medians, percentile, time};
use crate::viewer::Viewer;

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

fn echo() {
    const PROGRAM: &str = "stty raw -echo; echo ready; exec cat";
    let lab = Lab::new();
    time(&mut lab.lanemux(&["new", "s0", "--pty", "--", "sh", "-c", PROGRAM]));
    time(&mut lab.tmux(&["new-session", "-d", PROGRAM]));
    let (mut ours, mut theirs) =
        (Viewer::open(lab.lanemux(&["attach", "s0"]), "ready"), Viewer::open(lab.tmux(&["attach"]), "ready"));
    let (mut our_keys, mut their_keys) = ('Ā'.., 'Ā'..);
    // Each key is new to the screen, so that a repaint cannot pass for its echo.
    let press = |viewer: &mut Viewer, key: char| {
        std::thread::sleep(Duration::from_millis(5));
        viewer.press(&key.to_string(), &key.to_string())
    };
    let echoes =
        medians(400, || press(&mut ours, our_keys.next().unwrap()), || press(&mut theirs, their_keys.next().unwrap()));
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
