//! `service`: having the system start the hub at boot.

mod definition;

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use serde::Serialize;

use super::{Invocation, output};
use crate::api::request;
use crate::base::error::{Code, Context, Error, Result};
use crate::base::{platform, text};
use crate::work::runner;
use definition::{Definition, Manager};

/// Have the hub started at boot if lanes wait, as a systemd user unit or a launchd agent
#[derive(clap::Args)]
#[command(
    disable_help_subcommand = true,
    after_help = "Examples:\n  lanemux service install\n  lanemux service install --print\n  lanemux service status"
)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the service's file, and enable it
    #[command(after_help = "Examples:\n  lanemux service install")]
    Install {
        /// Only print the file
        #[arg(long)]
        print: bool,
    },
    /// Disable the service, and delete its file; a hub that runs goes on
    #[command(after_help = "Examples:\n  lanemux service uninstall")]
    Uninstall,
    /// Say whether the service is installed, and what would keep it from running
    #[command(after_help = "Examples:\n  lanemux service status")]
    Status,
    /// Start the hub if a lane could go on; this is what the service runs
    #[command(after_help = "Examples:\n  lanemux service start")]
    Start,
}

#[derive(Serialize)]
struct Status {
    installed: bool,
    path: PathBuf,
    /// What would keep the hub from starting at boot, each with its cure.
    problems: Vec<String>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let service = || Definition::of(&cx.client.home, Manager::HERE);
        match self.action {
            Action::Start => return start(cx),
            Action::Install { print: true } => return output::text(&service()?.text),
            Action::Install { print: false } => {
                cx.client.require_person("install the service").and_then(|()| install(&service()?))?
            }
            Action::Uninstall => {
                cx.client.require_person("uninstall the service").and_then(|()| uninstall(&service()?))?
            }
            Action::Status => {}
        }
        cx.show(&status(&service()?), |Status { installed, path, problems }| match installed {
            true => {
                format!("the service is installed, in {}\n{}", path.display(), problems.join("\n")).trim_end().into()
            }
            false => "the service is not installed".into(),
        })
    }
}

fn start(cx: &Invocation) -> Result<()> {
    let is_needed = crate::hub::is_needed_at_boot(&cx.client.home);
    if is_needed {
        cx.client.ask(request::HubStatus)?;
    }
    let said = if is_needed { "the hub runs, since lanes wait" } else { "no lane waits, so no hub is started" };
    cx.show(&serde_json::json!({ "started": is_needed }), |_| said.into())
}

fn install(service: &Definition) -> Result<()> {
    let (path, was_there) = (&service.path, service.path.exists());
    let written = fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| platform::replace_file(path, service.text.as_bytes()));
    written.context(format_args!("write {}", path.display()))?;
    // launchd loads every file of its folder at login.
    if service.manager == Manager::Systemd {
        if let Err(error) = run(&["systemctl", "--user", "enable", &service.name]) {
            if !was_there {
                let _ = fs::remove_file(path);
            }
            return Err(error.hint("where there is no systemd, have cron run `lanemux service start` with @reboot"));
        }
        // If this is refused, the status says so.
        let _ = run(&["loginctl", "--no-ask-password", "enable-linger"]);
    }
    Ok(())
}

fn uninstall(service: &Definition) -> Result<()> {
    if !service.path.exists() {
        return Ok(());
    }
    if service.manager == Manager::Systemd {
        run(&["systemctl", "--user", "disable", &service.name])?;
    }
    fs::remove_file(&service.path).context(format_args!("delete {}", service.path.display()))
}

fn status(service: &Definition) -> Status {
    let (installed, mut problems) = (fs::read_to_string(&service.path).ok(), Vec::new());
    if installed.as_ref().is_some_and(|text| *text != service.text) {
        problems.push("its file is for another lanemux, or has been edited: lanemux service install".into());
    }
    if installed.is_some() && service.manager == Manager::Systemd {
        if run(&["systemctl", "--user", "is-enabled", &service.name]).is_err() {
            problems.push("it is not enabled: lanemux service install".into());
        }
        let user = nix::unistd::getuid().to_string();
        if !run(&["loginctl", "show-user", &user, "--property=Linger"]).is_ok_and(|said| said.contains("Linger=yes")) {
            problems
                .push("it starts only when you log in; to start it at boot: sudo loginctl enable-linger $USER".into());
        }
    }
    Status { installed: installed.is_some(), path: service.path.clone(), problems }
}

/// Gives what the command prints.
fn run(argv: &[&str]) -> Result<String> {
    let failure = |why: String| {
        Error::new(Code::ServiceFailed, format!("`{}` has failed: {}", argv.join(" "), text::one_line(&why)))
    };
    let ran = runner::Invocation::new(argv)
        .command()
        .stdin(Stdio::null())
        .output()
        .map_err(|error| failure(error.to_string()))?;
    if ran.status.success() {
        Ok(String::from_utf8_lossy(&ran.stdout).into())
    } else {
        Err(failure(String::from_utf8_lossy(&ran.stderr).into()))
    }
}
