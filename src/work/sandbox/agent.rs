//! Running an agent in a sandbox, with what its profile says that it needs there.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use nix::sys::wait::{WaitStatus, wait};
use serde::{Deserialize, Serialize};

pub use super::bubblewrap::AgentStreams;
use super::enclosure::Enclosure;
use super::plan::Sandbox;
use super::proxy::RefusalListener;
use crate::api::wire::Base64;
use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::SANDBOX_ROOT;
use crate::base::platform;
use crate::config::{AgentSandbox, HomePath};
use crate::core::job::Confinement;
use crate::core::sandbox::hosts::settings_for_address;
use crate::core::sandbox::paths::Access;
use crate::work::runner::{Invocation, Output, Runner};

/// An agent that is to run confined. The values of its variables are in the environment of the process that reads this.
#[derive(Serialize, Deserialize)]
pub struct ConfinedAgent {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub needs: AgentSandbox,
    /// The session's own variables and folders, with those that lanemux and the harness set.
    pub confinement: Confinement,
    /// The agent's program and its MCP servers, and the files that their arguments name.
    pub programs: Vec<PathBuf>,
    /// The files of lanemux's own that it reads, such as its deny rules.
    pub handed_over: Vec<PathBuf>,
    /// The folder with the login that all of this account's sandboxes share.
    pub login: Option<PathBuf>,
    pub is_read_only: bool,
}

/// The arguments of [`run_inside`].
#[derive(Serialize, Deserialize)]
pub struct Start {
    argv: Vec<String>,
    cwd: PathBuf,
    /// The variable that names the agent's own folder, and that folder.
    own_folder: Option<(String, PathBuf)>,
    /// Copies of the person's settings. They are written from inside, where a link in their place leads nowhere.
    settings: Vec<(PathBuf, Base64)>,
    /// Where a link goes, and the shared login that it leads to.
    login: Option<(PathBuf, PathBuf)>,
    /// A set-up to run first, and its folder.
    set_up: Option<(String, PathBuf)>,
}

impl ConfinedAgent {
    /// Gives the agent's exit code. `serve_commands` is given the socket on which `lanemux` is run inside.
    pub fn run(
        self,
        streams: AgentStreams,
        serve_commands: impl FnOnce(UnixListener) -> Result<()>,
        on_refusal: RefusalListener,
    ) -> Result<u8> {
        let outside = || Error::new(Code::SandboxUnavailable, format!("{} is in no sandbox", self.cwd.display()));
        let enclosure = Enclosure::around(&self.cwd).ok_or_else(outside)?;
        let sandbox = self.plan(&enclosure)?;
        let start = self.start(&sandbox.user_home, &enclosure);
        let mut running = sandbox.launch(&enclosure.record, Some(streams), on_refusal)?;
        running.started.commands.take().map(serve_commands).transpose()?;
        running.started.ask(std::any::type_name_of_val(&run_inside), start, None)
    }

    fn plan(&self, enclosure: &Enclosure) -> Result<Sandbox> {
        let mut sandbox = Sandbox::plan(&enclosure.terms()?)?;
        sandbox.add_settings(self.needs.settings())?;
        for address in self.needs.addresses.iter().filter_map(|name| std::env::var(&name.0).ok()) {
            sandbox.add_settings(settings_for_address(&address))?;
        }
        sandbox.passed.extend(self.confinement.variables.iter().cloned());
        sandbox.add_directories(&self.confinement.writable)?;
        // Another sandbox may write the folder, so even where this one cannot, no tool is looked for there.
        sandbox.mounts.open(&enclosure.folder, Access::Write);
        sandbox.add_tools(&self.programs);
        if self.is_read_only {
            sandbox.mounts.make_read_only(self.confinement.writable.iter().chain([&enclosure.folder]));
        }
        self.handed_over.iter().for_each(|path| sandbox.mounts.open(path, Access::Read));
        for HomePath(state) in &self.needs.state {
            // The name is flattened, so that no stored folder lies within another, where an agent could replace it.
            let stored = enclosure.record.join("state").join(state.to_string_lossy().replace('/', "+"));
            fs::create_dir_all(&stored).context("create the agent's own folder")?;
            sandbox.mounts.put_in_place_of(stored, &sandbox.user_home.join(state));
        }
        if let Some(login) = &self.login {
            sandbox.mounts.put_in_place_of(login.clone(), &shared_login());
        }
        Ok(sandbox)
    }

    fn start(&self, user_home: &Path, enclosure: &Enclosure) -> Start {
        let AgentSandbox { state, state_variable, copy, login_file, .. } = &self.needs;
        let own = state.first().map_or(user_home.into(), |first| user_home.join(&first.0));
        let moved = state_variable.as_ref().and_then(|name| std::env::var_os(&name.0)).map(PathBuf::from);
        let persons = moved.filter(|folder| folder.is_absolute()).unwrap_or(own.clone());
        let copied = |HomePath(name): &HomePath| Some((own.join(name), Base64(fs::read(persons.join(name)).ok()?)));
        let login_file = login_file.as_ref().filter(|_| self.login.is_some());
        Start {
            argv: self.argv.clone(),
            cwd: self.cwd.clone(),
            settings: copy.iter().filter_map(copied).collect(),
            login: login_file
                .map(|HomePath(name)| (own.join(name), shared_login().join(name.file_name().unwrap_or_default()))),
            own_folder: state_variable.as_ref().map(|name| (name.0.clone(), own.clone())),
            set_up: enclosure
                .lasting_set_up()
                .filter(|_| !self.is_read_only)
                .map(|command| (command, enclosure.folder.clone())),
        }
    }
}

fn shared_login() -> PathBuf {
    Path::new(SANDBOX_ROOT).join("login")
}

/// The errand that runs the agent, on this process's own streams. It gives the exit code as a shell would.
pub fn run_inside(start: Start) -> Result<u8> {
    furnish_home(&start).context("prepare the agent's own folder")?;
    if let Some((command, folder)) = &start.set_up {
        let mut runner = Runner::default();
        // If it fails, the agent is there to find out why.
        let _ = runner.run(&Invocation::strict_shell(command).within(folder, None), &mut Output::kept());
        runner.leave_running();
    }
    let invocation = Invocation::new(&start.argv).within(&start.cwd, None);
    let invocation =
        start.own_folder.iter().fold(invocation, |invocation, (name, folder)| invocation.set(name, folder));
    let program = start.argv.first().map_or("", String::as_str);
    let agent = platform::own_session(&mut invocation.command())
        .spawn()
        .context(format_args!("run {program} in the sandbox"))?;
    // The keeper takes the end of these streams for the end of the agent.
    platform::give_up_streams().context("close the agent's streams")?;
    loop {
        match wait() {
            Ok(WaitStatus::Exited(pid, code)) if pid.as_raw() as u32 == agent.id() => return Ok(code as u8),
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid.as_raw() as u32 == agent.id() => {
                return Ok(128 + signal as u8);
            }
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error).context("wait for the agent"),
        }
    }
}

fn furnish_home(Start { settings, login, .. }: &Start) -> io::Result<()> {
    let make_room = |path: &Path| {
        let _ = fs::remove_file(path);
        fs::create_dir_all(path.with_file_name(""))
    };
    for (path, Base64(content)) in settings {
        make_room(path).and_then(|()| fs::write(path, content))?;
    }
    login.iter().try_for_each(|(link, shared)| make_room(link).and_then(|()| symlink(shared, link)))
}
