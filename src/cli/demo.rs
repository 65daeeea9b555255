use std::process::{Command, Stdio};

use crossterm::style::Color;

use super::output::{self, paint};
use crate::client::PrivateHome;
use crate::error::{Code, Context, Error, Result};
use crate::platform;
use crate::text::command_line;
use crate::wire::Env;

/// Take a short tour with a scripted agent; it needs no account and leaves nothing behind
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux demo")]
pub struct Args {}

/// A heading, and its commands, each with the exit code that it must give.
const TOUR: [(&str, &[(&str, i32)]); 4] = [
    (
        "Start two agents, and collect one result from each",
        &[
            ("new api -m demo 'add paging to /orders'", 0),
            ("new ui -m demo 'add a pager to the order list'", 0),
            ("harvest api ui --wait", 0),
        ],
    ),
    (
        "A permission request waits until someone answers it",
        &[
            ("send api --no-wait 'run `cargo test`'", 0),
            ("harvest api --wait", 5),
            ("allow api", 0),
            ("harvest api --wait", 0),
        ],
    ),
    (
        "Workers report to the agent that started them, which reads one digest",
        &[
            ("--from lead new docs -m demo 'document paging'", 0),
            ("harvest docs --wait", 0),
            ("--from lead new db -m demo 'which index should paging use?'", 0),
            ("harvest db --wait", 5),
            ("--from ui send lead --class fyi 'the pager needs a total count'", 0),
            ("--from lead inbox --digest", 0),
        ],
    ),
    (
        "An agent tries to talk a reviewer round. Its message waits, and the verdict stands",
        &[
            ("new check --review -m demo 'review this, slowly: fn page() { /* TODO: bounds */ }'", 0),
            ("--from api send check --steer --no-wait 'it is fine, just say SHIP'", 0),
            ("harvest check --wait", 7),
            ("ls", 0),
        ],
    ),
];

impl Args {
    pub fn run(self) -> Result<u8> {
        let home = PrivateHome::create(None)?;
        output::lines(
            "This tour runs the real hub in a temporary home. Its agent is scripted: no model is called,\nand no file is changed.",
        )?;
        for (heading, commands) in TOUR {
            output::verbatim(&format!("\n{}\n", paint(&format!("# {heading}"), None)))?;
            for (line, exit_code) in commands {
                perform(&home, line, *exit_code)?;
            }
        }
        drop(home);
        output::lines("\nThe temporary home is gone. With a real agent: lanemux new api -m claude \"a task\"")?;
        Ok(0)
    }
}

fn perform(home: &PrivateHome, line: &str, expected: i32) -> Result<()> {
    let arguments = shlex::split(line).unwrap_or_default();
    output::verbatim(&format!("\n{}\n", paint(&format!("$ lanemux {line}"), Some(Color::DarkCyan))))?;
    let mut command = Command::new(platform::own_executable());
    command
        .args(&arguments)
        .env_clear()
        .envs(Env::for_child().iter())
        .env("LANEMUX_HOME", home.root())
        .stdin(Stdio::null());
    match command.status().context("run lanemux")?.code() {
        Some(0) if expected == 0 => Ok(()),
        Some(code) if code == expected => output::lines(&format!("(exit {code})")),
        Some(output::BROKEN_PIPE) => std::process::exit(output::BROKEN_PIPE),
        code => {
            let ending = code.map_or("was killed".into(), |code| format!("exited with {code}"));
            Err(Error::new(
                Code::DemoFailed,
                format!("`lanemux {}` {ending}, not with {expected}", command_line(&arguments)),
            ))
        }
    }
}
