//! The clerk: a process that makes the calls for one repository, in the environment of a lane, with its token and its proxies.
//!
//! It reads a [`Request`] from each line of its input, and answers with an [`Answer`]. It ends with its input, though never
//! within a call, and the next clerk waits for that. So a repeated call always sees what the last one has done.

use std::fs::File;
use std::io::{self, BufRead, Write};

use serde::{Deserialize, Serialize};

use super::client::Client;
use super::token;
use crate::api::wire::Env;
use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::Home;
use crate::base::time::Time;
use crate::config::Config;
use crate::core::forge::refusals::has_status;
use crate::core::forge::{Call, Reply, Repository, posting};
use crate::core::gates::digest;
use crate::core::job::Target;
use crate::work::git::lane::secrets::KnownSecrets;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub repository: Repository,
    /// The included files of this target, and the variables of the lane that the call is for, have secrets that must not be posted.
    pub target: Target,
    pub env: Env,
    pub call: Call,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub reply: Result<Reply>,
    /// The forge's rate limit holds until then.
    pub limited_until: Option<Time>,
}

pub fn run(home: &Home) -> Result<()> {
    crate::base::platform::name_process("lanemux-clerk");
    let (mut client, mut turn) = (None, None);
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        // A hub that was killed leaves half a line.
        let Ok(request) = serde_json::from_slice::<Request>(line.as_bytes()) else { break };
        if turn.is_none() {
            turn = Some(take_turn(home, &request.repository).context("wait for the last clerk")?);
        }
        let reply = perform_wherever_it_is(home, &mut client, &request);
        let limited_until = client.as_ref().and_then(|client| client.http.limited_until);
        // The next call finds the token anew.
        client.take_if(|_| reply.as_ref().is_err_and(|error| error.code == Code::ForgeDenied));
        if writeln!(io::stdout(), "{}", serde_json::json!(Answer { reply, limited_until })).is_err() {
            break;
        }
    }
    Ok(())
}

fn take_turn(home: &Home, repository: &Repository) -> io::Result<File> {
    std::fs::create_dir_all(home.clerks())?;
    let lock = File::create(home.clerks().join(digest(format!("{}/{}", repository.forge, repository.path))))?;
    lock.lock().map(|()| lock)
}

/// A new client learns the name of a repository that has been renamed. Anything else that has moved is out of its reach.
fn perform_wherever_it_is(home: &Home, client: &mut Option<Client>, request: &Request) -> Result<Reply> {
    let has_moved = |error: &Error| [301, 307, 308].into_iter().any(|status| has_status(error, status));
    match perform(home, client, request) {
        Err(error) if has_moved(&error) => *client = None,
        reply => return reply,
    }
    perform(home, client, request).map_err(|error| {
        if has_moved(&error) && client.is_some() { Error { code: Code::ForgeRefused, ..error } } else { error }
    })
}

fn perform(home: &Home, client: &mut Option<Client>, request: &Request) -> Result<Reply> {
    let Request { repository, target, env, call } = request;
    let client = match client {
        Some(client) => client,
        None => {
            let forge = Config::load(&home.config)?.forge_at(&repository.forge)?;
            client.insert(Client::open(repository, &forge, token::find(repository, &forge)?)?)
        }
    };
    client.perform(call, &|text| {
        let secrets = KnownSecrets::of(target)?.with_those_of(env);
        Ok(posting::masked(text, |line| secrets.mask(line, &target.full_name())))
    })
}
