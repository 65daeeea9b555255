use std::path::PathBuf;

use serde::Serialize;

use super::{Invocation, candidates, output};
use crate::api::display::table;
use crate::base::error::{Error, Result};
use crate::base::text::command_line;
use crate::config::{Config, Host, add_host, remove_host};

/// Add, list or remove the other machines that run agents
///
/// Each machine has its own hub, configuration and environment. Once a host is added, HOST/NAME works wherever a session's
/// or a lane's name does, and --host says where a command with no name is to run.
#[derive(clap::Args)]
#[command(
    disable_help_subcommand = true,
    after_help = "\
Examples:
  lanemux host add big --cwd src/shop
  lanemux new big/api -m codex \"add paging to /orders\"
  lanemux ls --hosts"
)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Add(Add),
    /// List the hosts; `lanemux doctor` tries each
    #[command(after_help = "Examples:\n  lanemux host ls")]
    Ls,
    /// Forget a host; its hub and its agents go on
    #[command(after_help = "Examples:\n  lanemux host rm big")]
    Rm {
        /// The host
        #[arg(value_name = "HOST", add = candidates::hosts())]
        host_name: String,
    },
}

/// Try the link to a machine that has lanemux, and add it to config.toml
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux host add big
  lanemux host add gpu --binary '~/.cargo/bin/lanemux' -- ssh -p 2222 me@gpu.example.com
  lanemux host add box --cwd /src -- docker exec -i box")]
struct Add {
    /// 1 to 64 letters, digits, `.`, `_` or `-`
    #[arg(value_name = "HOST")]
    host_name: String,
    /// The path of lanemux there [default: lanemux, on its PATH]
    #[arg(long, value_name = "PATH")]
    binary: Option<String>,
    /// The directory there in which commands work [default: the home directory]
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,
    /// Add it without trying the link
    #[arg(long)]
    no_check: bool,
    /// A command that runs the program after it there, on a pipe [default: ssh HOST]
    #[arg(last = true)]
    command: Vec<String>,
}

#[derive(Serialize)]
struct Added {
    #[serde(flatten)]
    host: Host,
    /// The version of lanemux on the host, if the link was tried.
    version: Option<String>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        match self.command {
            Command::Add(add) => add.run(cx),
            Command::Ls => list(cx),
            Command::Rm { host_name } => {
                cx.client.require_person("remove a host")?;
                let host = cx.client.find_host(&host_name)?;
                remove_host(&cx.client.home.config, &host_name)?;
                cx.show(&host, |host| format!("removed {}; its agents go on", host.name))
            }
        }
    }
}

impl Add {
    fn run(self, cx: &Invocation) -> Result<()> {
        let Self { host_name, binary, cwd, no_check, command } = self;
        let host = Host { command, binary, cwd: cwd.map(PathBuf::from), ..Host::default() }.called(&host_name);
        host.check()?;
        cx.client.require_person("add a host")?;
        Config::load(&cx.client.home.config)?.has_host(&host)?;
        let mut version = None;
        if !no_check {
            let tried = output::during(&format!("trying {host_name}…"), || cx.client.try_host(&host));
            version = Some(tried.map_err(|error| Error { message: format!("{error}, so it is not added"), ..error })?);
        }
        add_host(&cx.client.home.config, &host)?;
        cx.show(&Added { host, version }, |added| match &added.version {
            Some(version) => format!("added {host_name}, which has lanemux {version}"),
            None => format!("added {host_name}"),
        })
    }
}

fn list(cx: &Invocation) -> Result<()> {
    let hosts = cx.client.hosts()?;
    cx.show_list(&hosts, "No hosts. Add one with `lanemux host add HOST`.", || {
        let mut rows = vec![["HOST", "COMMAND", "BINARY", "CWD"].map(String::from)];
        for host in &hosts {
            let cwd = host.cwd.as_ref().map(|cwd| cwd.display().to_string()).unwrap_or_default();
            rows.push([host.name.clone(), command_line(&host.command), host.binary().into(), cwd]);
        }
        table(&rows)
    })
}
