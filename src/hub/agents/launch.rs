//! From a session and today's configuration to a command line, an environment and a driver.

use std::ffi::OsString;
use std::path::Path;

use super::configured::{check_directory, configured_rules, harness_settings, profile, project_of};
use super::confining::Needs;
use super::driver::{Driver, RunState};
use crate::agent::acp;
use crate::agent::keeper::protocol::{Launch, TerminalLaunch};
use crate::agent::terminal::{self, args, args::Conversation};
use crate::api::wire::{Entry, Env, McpServers, OWN_SERVER, RunId, ServersOf, SessionId, Transport, conceal_servers};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::SANDBOX_ROOT;
use crate::base::text;
use crate::config::{self, Profile};
use crate::core::session::protocol::{Exchange, Piece, Report};
use crate::core::session::{self, Inheritance, Session, Spec, Step};
use crate::hub::Hub;
use crate::work::sandbox::Enclosure;

/// What decides the platform's home, for a process that is given no other variables.
const HOME_VARIABLES: [&str; 3] = ["HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"];

/// The agent's time zone, as a value for `TZ`. The hub's own `TZ` is that of whoever happened to start it.
fn time_zone(profile: &Profile, env: &Env) -> Option<String> {
    let chosen = profile.env.get("TZ").map(OsString::from).or(env.get("TZ").map(OsString::from));
    let zone = chosen.or_else(|| Some(std::fs::read_link("/etc/localtime").ok()?.into()))?;
    zone.into_string().ok()
}

/// The values of an editor's servers are never stored, so `hub stop` and a reboot lose them.
fn editors_servers(spec: &Spec, env: &Env, opening: &mut Exchange) -> McpServers {
    let mut servers = spec.equipment.editors_servers.clone();
    for (name, _) in servers.extract_if(.., |_, server| !server.is_held_in(env)) {
        let text = format!(
            "the agent starts without the editor's MCP server `{name}`, until an editor opens the session again"
        );
        opening.report(Report::Record(Piece::whole(None, Entry::Note { text })));
    }
    servers
}

fn open_terminal(
    session: &Session,
    profile: &mut Profile,
    env: &Env,
    argv: &mut Vec<String>,
    opening: &mut Exchange,
) -> Result<Driver> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).context("get random bytes")?;
    let new_id = args::uuid(u128::from_ne_bytes(random));
    let can_resume = session.context.used && !profile.resume_args.is_empty();
    let conversation = match &session.context.id {
        Some(id) if can_resume => Conversation::Resume(id),
        _ => {
            // A new conversation will never show that it has been resumed.
            profile.resumed = None;
            Conversation::New(&new_id)
        }
    };
    argv.extend(args::arguments(profile, &session.settings.confirmed, &conversation)?);
    opening.report(Report::Awaiting("a screen that is ready".into()));
    if !profile.resume_args.is_empty() {
        opening.report(Report::Resumable);
    }
    let driver = terminal::Driver::new(profile, &session.settings.confirmed, &conversation, time_zone(profile, env));
    Ok(Driver::Terminal(Box::new(driver)))
}

impl Hub {
    /// The harness's variables, and a PATH on which `lanemux` is this binary.
    pub fn harness_env(&self, profile: &Profile, env: &Env) -> Env {
        let mut additions = Env::default();
        for (key, value) in &profile.env {
            additions.set(key, value);
        }
        profile.hand_over_env_fields(env, &mut additions);
        let mut path = OsString::from(self.home.bin());
        let rest = additions.get("PATH").or(env.get("PATH")).unwrap_or("/usr/local/bin:/usr/bin:/bin".as_ref());
        path.extend([":".as_ref(), rest]);
        additions.set("PATH", path);
        additions
    }

    pub fn prepare_launch(
        &self,
        step: &mut Step,
        id: SessionId,
        run: RunId,
        env: &Env,
    ) -> Result<(Launch, RunState, Exchange)> {
        let spec = step.core().session(id)?.spec.clone();
        let config = self.configure(step, spec.project.clone().or_else(|| project_of(step.core(), &spec.cwd)))?;
        let env = &config::without_lent_trust(env);
        let mut profile = profile(&config, &spec, env)?;
        let needs = self.require_confinable(&spec, &profile, env, step.core().has_deny_rules(id))?;
        let harness = harness_settings(&config, &spec, &profile)?;
        session::launched(step, id, harness, configured_rules(&config, &profile, &spec))?;
        let session = step.core().session(id)?;
        let cwd = session.spec.cwd.clone();
        check_directory(&cwd).map_err(|error| Error { code: Code::AgentNoDirectory, ..error })?;
        if Enclosure::around(&cwd).map(|enclosure| enclosure.id()) != spec.is_confined.then_some(spec.enclosure) {
            let why = format!("{} has been removed, and is now another session's", cwd.display());
            return Err(Error::new(Code::AgentNoDirectory, why).hint(format!("lanemux rm {}", spec.name)));
        }

        let is_in_snapshot = session.spec.worktree.as_ref().is_some_and(|worktree| worktree.branch.is_none());
        let empty = if is_in_snapshot { Some(self.home.empty_folder()) } else { None };
        if let Some(empty) = &empty {
            std::fs::create_dir_all(empty).context(format_args!("create {}", empty.display()))?;
            profile.confine_to_snapshot(empty);
        }
        let deny_rules = step.core().deny_rules(id);
        profile.hand_over_deny_meta(&deny_rules);
        let deny_file = self.home.deny_file(run);
        let deny_text = profile.hand_over_deny_file(&deny_rules, &deny_file);
        profile.hand_over_directories(&session.rules.add_dirs);
        let mut additions = self.harness_env(&profile, env);
        if let (Some(trust), Some(worktree)) = (&profile.folder_trust, &session.spec.worktree)
            && !is_in_snapshot
        {
            trust.lend(&worktree.repository, env, &mut additions);
        }
        let (mut argv, _) = profile.command(&additions, &cwd, empty.as_deref())?;
        let command = text::clip(&text::command_line(&argv), 512).into();
        let identity = self.identity(session, run);
        for (key, value) in &identity {
            additions.set(key, value);
        }
        additions.set("PWD", &cwd);

        let mut opening = Exchange::default();
        let editors_servers = editors_servers(&spec, env, &mut opening);
        let mut servers = config.servers_for(&profile, &spec.equipment.mcp, env, &cwd)?;
        let login = profile.shared_login(&spec.harness, &self.home);
        let needs = needs.map(|of_profile| Needs { of_profile, login, servers: servers.clone() });
        let mut env = env.clone();
        env.extend(&conceal_servers(&mut servers, ServersOf::Configuration));
        let session_meta = profile.session_meta.take();
        let (driver, terminal) = match profile.transport {
            Transport::Acp => {
                let own = self.own_server(&env, identity);
                let listed = McpServers::from([(OWN_SERVER.into(), own.to_server())]);
                let all = editors_servers.iter().chain(&servers).chain(&listed);
                let file = self.home.servers_file(run);
                if let Some((arguments, text)) = profile.hand_over_servers(all, &file, &env, &mut additions) {
                    argv.extend(arguments);
                    std::fs::write(&file, text).context(format_args!("write {}", file.display()))?;
                }
                (self.open_acp(session, profile, (servers, editors_servers), &env, own, &mut opening), None)
            }
            Transport::Pty => {
                let driver = open_terminal(session, &mut profile, &env, &mut argv, &mut opening)?;
                additions.set("TERM", profile.env.get("TERM").map_or(terminal::screen::TERM, String::as_str));
                (driver, Some(TerminalLaunch { session: session.name().into(), profile }))
            }
            other => return Err(Error::new(Code::ConfigInvalid, format!("the transport `{other}` cannot be run"))),
        };
        if let Some(text) = deny_text {
            std::fs::write(&deny_file, text).context(format_args!("write {}", deny_file.display()))?;
        }
        if let Some(meta) = session_meta {
            self.store.save_session_meta(run, &meta)?;
        }
        let state = RunState { id: run, session: id, command, offset: 0, posted: 0, own_processes: None, driver };
        let launch = Launch { argv, cwd, env, additions, terminal, spares_leftovers: false };
        let launch = match needs {
            Some(needs) => self.confine(session, run, launch, needs)?,
            None => launch,
        };
        Ok((launch, state, opening))
    }

    /// The variables by which a command finds this home, and shows itself to be this session's.
    fn identity(&self, session: &Session, run: RunId) -> Vec<(&'static str, OsString)> {
        let mut identity = vec![("LANEMUX_SESSION", session.name().into()), ("LANEMUX_RUN", self.home.run_marker(run))];
        let root = if session.spec.is_confined { Some(Path::new(SANDBOX_ROOT)) } else { self.home.root() };
        identity.extend(root.map(|root| ("LANEMUX_HOME", root.into())));
        identity
    }

    fn own_server(&self, env: &Env, mut identity: Vec<(&str, OsString)>) -> acp::OwnServer {
        // Some agents pass an MCP server nothing but what is listed for it.
        if self.home.root().is_none() {
            identity.extend(HOME_VARIABLES.into_iter().filter_map(|key| Some((key, env.get(key)?.into()))));
        }
        let env = identity.into_iter().map(|(key, value)| (key.into(), value.to_string_lossy().into())).collect();
        acp::OwnServer { command: self.home.binary(), env }
    }

    fn open_acp(
        &self,
        session: &Session,
        profile: Profile,
        (servers, editors_servers): (McpServers, McpServers),
        env: &Env,
        own_server: acp::OwnServer,
        opening: &mut Exchange,
    ) -> Driver {
        let zone = time_zone(&profile, env);
        let setup = acp::Setup {
            cwd: session.spec.cwd.clone(),
            mcp_server: own_server,
            servers,
            editors_servers,
            resume_as: match session.context.inheritance {
                None => acp::Resumption::Own,
                Some(Inheritance::Adopted) => acp::Resumption::Adopted,
                Some(Inheritance::Forked { .. }) => acp::Resumption::Copy,
            },
            exit_line: profile.exit_line,
            approval_forms: profile.approval_forms,
            modes: profile.modes,
            unasked_modes: profile.unasked_modes,
            questions: profile.questions,
            added_directories: session.rules.add_dirs.clone(),
            auth_method: profile.auth_method,
            zone,
            known_modes: config::known_modes(),
            login: profile.login,
            signs: profile.signs.into_iter().filter(|sign| !config::known_signs().contains(sign)).collect(),
            counts_last_request_only: profile.counts_last_request_only,
            cost_when_resumed: session.cost_when_resumed(profile.saves_cost_at_exit),
            resume: if session.context.used { session.context.id.clone() } else { None },
        };
        let (settings, offers) = (session.settings.confirmed.clone(), session.settings.offers.clone());
        Driver::Acp(Box::new(acp::Connection::open(setup, settings, offers, opening)))
    }
}
