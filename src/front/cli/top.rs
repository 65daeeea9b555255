use std::io::{self, IsTerminal};

use super::{Invocation, output};
use crate::base::error::{Error, Result};
use crate::front::dashboard::{self, View};

/// Watch and steer every session in a dashboard
///
/// On a terminal, `lanemux` alone does the same. `?` lists the keys.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux top")]
pub struct Args {}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        if cx.json || !has_screen() {
            return Err(Error::usage("the dashboard needs a terminal").hint("lanemux ls, or: lanemux events"));
        }
        show(cx, View::List)
    }
}

pub fn has_screen() -> bool {
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub fn show(cx: &Invocation, view: View) -> Result<u8> {
    let failures = dashboard::run(&cx.client, view)?;
    for failure in &failures {
        output::note(&format!("error: {failure}"));
    }
    Ok(u8::from(!failures.is_empty()))
}
