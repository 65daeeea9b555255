//! The command line. Each command has a file that holds its arguments, its help and what it does.

mod acp;
mod allow;
mod answer;
mod arguments;
mod attach;
mod attachments;
mod blocked;
mod cancel;
mod candidates;
mod completions;
mod demo;
mod diff;
mod doctor;
mod events;
mod fork;
mod guide;
mod handoff;
mod harnesses;
mod harvest;
mod hook;
mod host;
mod hub;
mod inbox;
mod init;
mod invocation;
mod keys;
mod lane;
mod log;
mod login;
mod ls;
mod man;
mod new;
pub mod output;
mod overview;
mod peek;
mod pending;
mod queue;
mod relay;
mod reset;
mod resume;
mod retry;
mod review;
mod rm;
mod run;
mod search;
mod selection;
mod send;
mod service;
mod set;
mod show;
mod signal;
mod stop;
mod tag;
mod top;
mod trust;
mod usage;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::api::wire::{Choice, RunId};
use crate::base::error::{Context, Error, Result};
use crate::base::home::Home;
use crate::base::platform;
use crate::client::Client;
pub use invocation::Invocation;

/// Run many coding agents as named sessions, and collect results you can trust
#[derive(Parser)]
#[command(
    name = "lanemux",
    bin_name = "lanemux",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  lanemux demo                                   a tour that needs no account
  lanemux lane add paging -f ticket.md --check 'cargo test' --reviewer codex
  lanemux new api -m codex \"add paging to /orders\"
  lanemux ls
  lanemux harvest api --wait"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    globals: Globals,
}

/// A parser for only the commands that run most often. Building the full one would take longer than running these, and
/// would leave half a megabyte of heap in every keeper.
#[derive(Parser)]
struct QuickCli {
    #[command(subcommand)]
    command: Quick,
    #[command(flatten)]
    globals: Globals,
}

#[derive(clap::Args)]
struct Globals {
    /// Print data as JSON, and errors as JSON on stderr
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Act as this agent, for one that lanemux did not start [env: LANEMUX_FROM]
    #[arg(long, global = true, value_name = "NAME", help_heading = "Global options", add = candidates::sessions())]
    from: Option<String>,
    /// Run it on this other machine; see `lanemux host --help`
    #[arg(long, global = true, value_name = "HOST", help_heading = "Global options", add = candidates::hosts())]
    host: Option<String>,
}

#[derive(Subcommand)]
enum Quick {
    Ls(ls::Args),
    Send(send::Args),
    Harvest(harvest::Args),
    Inbox(inbox::Args),
    /// Serve lanemux's operations as MCP tools on stdio
    #[command(after_help = "Examples:\n  claude mcp add lanemux -- lanemux mcp --from lead")]
    Mcp,
    Relay(relay::Args),
    #[command(flatten)]
    Process(Process),
}

/// The processes that lanemux starts for itself.
#[derive(Subcommand)]
enum Process {
    #[command(name = "hub-process", hide = true)]
    Hub(Home),
    #[command(name = "job-process", hide = true)]
    Job(Home),
    #[command(name = "sandbox-process", hide = true)]
    Sandbox,
    #[command(name = "confine-process", hide = true)]
    Confine {
        #[command(flatten)]
        home: Home,
        run: RunId,
        agent: String,
    },
    #[command(name = "clerk-process", hide = true)]
    Clerk(Home),
    #[command(name = "env-process", hide = true)]
    EnvHolder(Home),
    #[command(name = "keeper-process", hide = true)]
    Keeper {
        #[command(flatten)]
        home: Home,
        run: RunId,
    },
}

#[derive(Subcommand)]
enum Command {
    Lane(lane::Args),
    Land(lane::Land),
    New(new::Args),
    #[command(flatten)]
    Quick(Quick),
    Run(run::Args),
    Review(review::Args),
    Log(log::Args),
    Show(show::Args),
    Diff(diff::Args),
    Search(search::Args),
    Fork(fork::Args),
    Queue(queue::Args),
    Pending(pending::Args),
    Allow(allow::Allow),
    Deny(allow::Deny),
    Answer(answer::Args),
    Cancel(cancel::Args),
    Reset(reset::Args),
    Stop(stop::Args),
    Resume(resume::Args),
    Retry(retry::Args),
    Handoff(handoff::Args),
    Usage(usage::Args),
    Rm(rm::Args),
    Tag(tag::Args),
    Set(set::Args),
    Init(init::Args),
    Service(service::Args),
    Trust(trust::Args),
    Login(login::Args),
    Signal(signal::Args),
    Attach(attach::Args),
    Peek(peek::Args),
    Keys(keys::Args),
    Acp(acp::Args),
    Top(top::Args),
    Events(events::Args),
    Hub(hub::Args),
    Host(host::Args),
    Demo(demo::Args),
    Doctor(doctor::Args),
    Harnesses(harnesses::Args),
    Guide(guide::Args),
    Completions(completions::Args),
    Man(man::Args),

    #[command(hide = true)]
    Complete(completions::Query),
    #[command(hide = true)]
    DemoAgent,
    #[command(hide = true)]
    Hook(hook::Args),
}

/// Gives the exit code.
pub fn main() -> u8 {
    let Cli { command, globals } = match parse_arguments() {
        Ok(cli) => cli,
        Err(error) => return report_parse_error(&error),
    };
    let json = globals.json;
    let command = match command {
        Some(command) => command,
        None if !json && top::has_screen() => Command::Top(top::Args {}),
        None => return u8::from(output::text(&full_command_line().render_help().to_string()).is_err()),
    };
    command.run(globals).unwrap_or_else(|error| output::failure(&error, json))
}

fn parse_arguments() -> std::result::Result<Cli, clap::Error> {
    match QuickCli::try_parse() {
        Ok(QuickCli { command, globals }) => Ok(Cli { command: Some(Command::Quick(command)), globals }),
        Err(_) => Cli::from_arg_matches(&full_command_line().try_get_matches()?),
    }
}

fn full_command_line() -> clap::Command {
    overview::with_grouped_commands(Cli::command())
}

/// Gives the exit code. Clap also reports `--help` and `--version` as errors.
fn report_parse_error(error: &clap::Error) -> u8 {
    let wants_json = std::env::args_os().take_while(|argument| argument != "--").any(|argument| argument == "--json");
    if matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) {
        let _ = error.print();
        return 0;
    }
    let text = error.to_string();
    if !wants_json {
        // Clap quotes the bad argument, which may be an agent's text, so the message is made safe for a terminal.
        output::note(text.trim_end());
        return 2;
    }
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    output::failure(&Error::usage(crate::base::text::one_line(message)).hint("lanemux --help"), true)
}

impl Process {
    fn run(self) -> Result<u8> {
        match self {
            Self::Hub(home) => crate::hub::run(home)?,
            Self::Job(home) => return crate::work::job::run(&home),
            Self::Sandbox => crate::work::job::run_in_sandbox()?,
            Self::Confine { home, run, agent } => return crate::agent::confined::run(home, run, &agent),
            Self::Clerk(home) => crate::work::forge::clerk::run(&home)?,
            Self::EnvHolder(home) => crate::hub::environments::holder::run(&home)?,
            Self::Keeper { home, run } => crate::agent::keeper::run(home, run).context("keep the agent")?,
        }
        Ok(0)
    }
}

impl Command {
    /// Gives the exit code. The commands that need no client are run here.
    fn run(self, Globals { json, from, host }: Globals) -> Result<u8> {
        match self {
            Self::Quick(Quick::Process(process)) => return process.run(),
            Self::DemoAgent => crate::front::demo_agent::run().context("talk to the client")?,
            Self::Hook(args) => args.run()?,
            Self::Completions(args) => args.run()?,
            Self::Complete(query) => query.run(Cli::command())?,
            Self::Man(args) => args.run(Cli::command())?,
            Self::Quick(Quick::Relay(args)) => args.run()?,
            Self::Demo(_) | Self::Signal(_) | Self::Host(_) | Self::Login(_) | Self::Service(_) if host.is_some() => {
                return Err(Error::usage("this command is only for this machine").hint("leave out --host"));
            }
            command => {
                let mut client = Client::from_env(from)?;
                client.host = host;
                if !json && !matches!(command, Self::Quick(Quick::Mcp) | Self::Acp(_)) {
                    client.tell_person = Some(output::note);
                }
                return command.run_as_client(&Invocation { json, client, private_home: None });
            }
        }
        Ok(0)
    }

    /// What to print when Ctrl-C ends this command. It is `None` for the commands that must first restore the terminal.
    fn interrupt_message(&self, json: bool) -> Option<&'static str> {
        Some(match self {
            Self::Top(_) | Self::Attach(_) => return None,
            _ if json => "",
            Self::Run(run::Args { ephemeral: true, .. }) | Self::Review(review::Args { ephemeral: true, .. }) => {
                "\nInterrupted. Its agents are being stopped.\n"
            }
            Self::Quick(Quick::Send(_) | Quick::Harvest(_)) | Self::Run(_) | Self::Review(_) | Self::Retry(_) => {
                "\nInterrupted. The turn goes on: see `lanemux ls`.\n"
            }
            Self::Lane(lane::Args { command: lane::Command::Wait { .. } }) => {
                "\nInterrupted. The lanes go on: see `lanemux lane ls`.\n"
            }
            _ => "",
        })
    }

    /// Gives the exit code. The commands that `return` choose their own, and the others exit with 0 unless they fail.
    fn run_as_client(self, cx: &Invocation) -> Result<u8> {
        if let Some(message) = self.interrupt_message(cx.json) {
            platform::exit_on_interrupt(message);
        }
        match self {
            Self::Quick(Quick::Send(args)) => return args.run(cx),
            Self::Quick(Quick::Harvest(args)) => return args.run(cx),
            Self::Lane(args) => return args.run(cx),
            Self::New(args) => return args.run(cx),
            Self::Run(args) => return args.run(cx),
            Self::Review(args) => return args.run(cx),
            Self::Fork(args) => return args.run(cx),
            Self::Retry(args) => return args.run(cx),
            Self::Rm(args) => return args.run(cx),
            Self::Attach(args) => return args.run(cx),
            Self::Top(args) => return args.run(cx),
            Self::Doctor(args) => return args.run(cx),
            Self::Init(args) => return args.run(cx),
            Self::Service(args) => args.run(cx)?,
            Self::Quick(Quick::Ls(args)) => args.run(cx)?,
            Self::Quick(Quick::Inbox(args)) => args.run(cx)?,
            Self::Quick(Quick::Mcp) => crate::front::mcp::serve(cx.client.clone())?,
            Self::Land(args) => args.run(cx)?,
            Self::Log(args) => args.run(cx)?,
            Self::Show(args) => args.run(cx)?,
            Self::Diff(args) => args.run(cx)?,
            Self::Search(args) => args.run(cx)?,
            Self::Acp(args) => args.run(cx)?,
            Self::Queue(args) => args.run(cx)?,
            Self::Pending(args) => args.run(cx)?,
            Self::Answer(args) => args.run(cx)?,
            Self::Cancel(args) => args.run(cx)?,
            Self::Reset(args) => args.run(cx)?,
            Self::Stop(args) => args.run(cx)?,
            Self::Resume(args) => args.run(cx)?,
            Self::Handoff(args) => args.run(cx)?,
            Self::Usage(args) => args.run(cx)?,
            Self::Tag(args) => args.run(cx)?,
            Self::Set(args) => args.run(cx)?,
            Self::Trust(args) => args.run(cx)?,
            Self::Login(args) => args.run(cx)?,
            Self::Signal(args) => args.run(cx)?,
            Self::Peek(args) => args.run(cx)?,
            Self::Keys(args) => args.run(cx)?,
            Self::Events(args) => args.run(cx)?,
            Self::Hub(args) => args.run(cx)?,
            Self::Host(args) => args.run(cx)?,
            Self::Harnesses(args) => args.run(cx)?,
            Self::Guide(args) => args.run(cx)?,
            Self::Allow(args) if args.always => args.request.answer(cx, Choice::AllowAlways, None)?,
            Self::Allow(args) => args.request.answer(cx, Choice::Allow, None)?,
            Self::Deny(args) => args.request.answer(cx, Choice::Deny, args.reason)?,
            Self::Demo(args) => args.run()?,
            Self::Completions(_) | Self::Complete(_) | Self::Man(_) => {}
            Self::Quick(Quick::Process(_) | Quick::Relay(_)) | Self::DemoAgent | Self::Hook(_) => {}
        }
        Ok(0)
    }
}
