//! `lanemux relay`: this machine's end of a link. It serves one request, and `remote/protocol.rs` says how.

mod attach;
mod link;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use serde_json::value::RawValue;

use super::{doctor, hub, init, trust};

use crate::api::wire::{Base64, Frame, MAX_REQUEST_BYTES};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::threads;
use crate::base::time::Time;
use crate::client::remote::PASS_INPUT_ON;
use crate::client::remote::protocol::{Ask, Chore, Crossing, GREETING, HEARTBEAT};
use crate::client::{Client, Relaying, read_work};
use link::{reply, write_frame, write_line};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Serve a command of another machine on stdio
///
/// lanemux runs this itself, through a host's command. See `lanemux host --help`.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  ssh big lanemux relay </dev/null    prints its greeting, if it is installed there"
)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<()> {
        // The greeting starts with a newline, in case a login script has printed an unfinished line.
        write_line(format!("\n{GREETING}{VERSION}\n").as_bytes())?;
        threads::spawn(|| {
            loop {
                std::thread::sleep(HEARTBEAT);
                if write_line(b"\n").is_err() {
                    std::process::exit(1);
                }
            }
        })?;
        if let Err(error) = serve() {
            write_frame(&Frame::<()>::Error(error))?;
        }
        Ok(())
    }
}

fn serve() -> Result<()> {
    let mut line = Vec::new();
    io::stdin().lock().take(MAX_REQUEST_BYTES as u64).read_until(b'\n', &mut line).context("read the request")?;
    if line.len() == MAX_REQUEST_BYTES {
        return Err(Error::limit(format!("a request holds at most {} MiB", MAX_REQUEST_BYTES >> 20)));
    }
    if line.is_empty() {
        // Without this, the command would take the link for broken, and open it again for ever.
        let no_input = Error::new(Code::HostUnreachable, "no request came, so the host's command passes no input on");
        return Err(no_input.hint(PASS_INPUT_ON));
    }
    if !line.ends_with(b"\n") {
        return Ok(());
    }
    let Crossing { key, sent_at, cwd, visitor, ask } = serde_json::from_slice(&line).map_err(|error| {
        Error::new(Code::UsageRequest, format!("lanemux {VERSION} does not understand the request: {error}"))
            .hint("install the same version of lanemux on both machines")
    })?;
    let client = Client::for_relay(Relaying::new(visitor, cwd.as_deref()))?;
    match ask {
        Ask::Hub(mut request) => {
            request.parts().follow_clock(sent_at, Time::now());
            pass_frames(client.pass_on(key, request)?)
        }
        Ask::Chore(chore) => do_chore(&client, chore),
    }
}

/// Copies the hub's frames to the link until the hub hangs up, which it does after the remote command has hung up.
fn pass_frames(hub: UnixStream) -> Result<()> {
    let mut to_hub = hub.try_clone().context("reach the hub")?;
    threads::spawn(move || {
        // The command sends nothing more, except one byte if it is interrupted.
        let mut byte = [0];
        if io::stdin().read_exact(&mut byte).is_ok() {
            let _ = to_hub.write_all(&byte);
        }
        let _ = to_hub.shutdown(Shutdown::Write);
    })?;
    let mut from_hub = BufReader::with_capacity(64 << 10, hub);
    let mut line = Vec::new();
    while from_hub.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
        if line.starts_with(b"{\"error\"")
            && let Ok(Frame::<Box<RawValue>>::Error(error)) = serde_json::from_slice(&line)
            && error.code == Code::UsageRequest
        {
            let old = format!("its hub is older than its lanemux {VERSION}, and does not know this request");
            return Err(Error::new(Code::UsageRequest, old).hint("lanemux hub restart"));
        }
        write_line(&line)?;
        line.clear();
    }
    Ok(())
}

fn do_chore(client: &Client, chore: Chore) -> Result<()> {
    match chore {
        Chore::ReadWork(worktrees) => reply(read_work(&worktrees)),
        Chore::LanePatch { name } => reply(Base64(client.lane_patch(&name)?)),
        Chore::LanePatches { lanes, most } => reply(client.lane_patches(lanes, most)?),
        Chore::Diff { name, is_stat } => reply(Base64(client.diff(&name, is_stat)?)),
        Chore::AwaitRetirement { names } => reply(client.await_retirement(&names)?),
        Chore::Peek { name, history } => reply(client.peek(&name, history)?),
        Chore::PressKeys { name, strokes } => reply(client.press_keys(&name, strokes)?),
        Chore::Attach { name, read_only, size } => attach::serve(client.begin_attach(&name, read_only)?, size),
        Chore::HubStatus => reply(hub::status(client)?),
        Chore::HubStop => reply(hub::stop_if_running(client)?),
        Chore::Doctor { harnesses, timeout } => reply(doctor::Args { harnesses, timeout }.examine_machine(client)?),
        Chore::Propose { directory } => reply(init::propose(client, &directory)?),
        Chore::WriteProjectFile { directory, text } => reply(init::write(client, &directory, &text)?),
        Chore::Harnesses => reply(client.harnesses()?),
        Chore::Trust { directory, revoke } => reply(trust::decide(client, &directory, revoke)?),
    }
}
