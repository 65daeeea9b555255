//! Finding a forge's token, in this process's environment.

use std::os::unix::ffi::OsStrExt;

use crate::api::wire::Env;
use crate::base::error::{Code, Error, Result};
use crate::config::{Forge, ForgeKind};
use crate::core::forge::Repository;
use crate::work::login_env::output_of;

/// Whichever forge a lane has, its agents and checks go without these.
const USUAL_VARIABLES: [&str; 6] =
    ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN"];

/// No error has any of what a command has printed.
pub fn find(repository: &Repository, forge: &Forge) -> Result<String> {
    let missing = |why: String| Error::new(Code::ForgeDenied, why);
    let host = repository.host();
    let token = match &forge.token_command {
        Some(command) => first_line_of(command).ok_or_else(|| {
            missing(format!("the token_command for {host} prints no token")).hint("run it yourself, to see why")
        })?,
        None => {
            let variables = repository.token_variables();
            let has_gh = repository.kind == ForgeKind::GitHub;
            let of_variable = variables.iter().find_map(|name| first_line(&std::env::var(name).ok()?));
            let of_gh = || first_line_of(&format!("gh auth token --hostname {}", shlex::try_quote(&host).ok()?));
            of_variable.or_else(|| has_gh.then(of_gh)?).ok_or_else(|| {
                let login = if has_gh { ", run `gh auth login`" } else { "" };
                missing(format!("there is no token for {host}"))
                    .hint(format!("set {}{login}, or give the forge a token_command in config.toml", variables[0]))
            })?
        }
    };
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(missing(format!("the token for {host} has spaces or other characters that no token has")));
    }
    Ok(token)
}

/// `pass show` prints notes below the secret.
fn first_line(text: &str) -> Option<String> {
    Some(text.trim_start_matches('\u{feff}').trim().lines().next()?.trim().into())
}

fn first_line_of(command: &str) -> Option<String> {
    first_line(&crate::base::text::decode(&output_of(command, Env::for_child()).ok()?).ok()?)
}

/// The names of the variables that have this token in them.
pub fn variables_with(token: &str) -> Vec<String> {
    let has_it = |value: &[u8]| memchr::memmem::find(value, token.as_bytes()).is_some();
    std::env::vars_os()
        .filter(|(_, value)| has_it(value.as_bytes()))
        .map(|(name, _)| name.to_string_lossy().into())
        .collect()
}

pub fn usual_variables() -> impl Iterator<Item = String> {
    USUAL_VARIABLES.into_iter().map(String::from)
}
