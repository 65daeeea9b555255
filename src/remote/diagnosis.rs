//! Why a link could not be opened, from the transport's last words, and what to do about it.

use std::io;

use crate::error::{Code, Error};
use crate::harness::Host;
use crate::text::{self, command_line};

/// The strings are the transport's last words.
pub enum Failure {
    CannotRun(io::Error),
    Silent(String),
    Ended(String),
    /// The relay's output has passed through a terminal, which would alter the requests too.
    HasTerminal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    NoTransport,
    HasTerminal,
    NoAnswer,
    LoginRefused,
    UnknownHostKey,
    NoBinary,
    NoRelay,
    Unknown,
}

impl Failure {
    pub fn cause(&self, host: &Host) -> Cause {
        let said = match self {
            Self::CannotRun(_) => return Cause::NoTransport,
            Self::HasTerminal => return Cause::HasTerminal,
            Self::Silent(_) => return Cause::NoAnswer,
            Self::Ended(said) => said.to_lowercase(),
        };
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        // A login script may have failed to find something else, so the line has to name the binary.
        let binary = host.binary().rsplit('/').next().unwrap_or_default().to_lowercase();
        let misses_binary = |line: &str| {
            line.contains(&binary)
                && ["not found", "no such file", "unknown command"].iter().any(|words| line.contains(words))
        };
        if has(&["host key verification failed"]) {
            Cause::UnknownHostKey
        } else if has(&["permission denied (", "too many authentication failures"]) {
            Cause::LoginRefused
        } else if has(&["unrecognized subcommand 'relay'"]) {
            Cause::NoRelay
        } else if said.lines().any(misses_binary) {
            Cause::NoBinary
        } else if has(&["timed out"]) {
            Cause::NoAnswer
        } else {
            Cause::Unknown
        }
    }

    pub fn explain(&self, host: &Host) -> Error {
        let Host { name, command, .. } = host;
        let (binary, transport) = (host.binary(), command_line(command));
        let (why, hint) = match self.cause(host) {
            Cause::NoTransport => (
                format!("`{}` cannot be run", command[0]),
                format!("install it, or correct `command` under [host.{name}] in config.toml"),
            ),
            Cause::HasTerminal => (
                "its command gives lanemux a terminal, and not a pipe".into(),
                format!("take -t or --tty out of `command` under [host.{name}] in config.toml"),
            ),
            Cause::NoAnswer => {
                ("it does not answer".into(), format!("check that it is up, and that this returns: {transport} true"))
            }
            Cause::LoginRefused => (
                "it refused the login".into(),
                format!("load your key with ssh-add, or install it there with ssh-copy-id; then try: {transport} true"),
            ),
            Cause::UnknownHostKey => (
                "its host key is unknown, or has changed".into(),
                format!("check the key's fingerprint, and accept it yourself: {transport} true"),
            ),
            Cause::NoBinary => (
                format!("`{binary}` was not found there"),
                format!(
                    "install lanemux there, or give its path as `binary` under [host.{name}], or with `host add --binary`"
                ),
            ),
            Cause::NoRelay => (
                "its lanemux is older than 0.2.0, and has no relay".into(),
                format!("install lanemux {} there", env!("CARGO_PKG_VERSION")),
            ),
            Cause::Unknown => {
                ("its command ended before lanemux answered".into(), format!("try: {transport} {binary} --version"))
            }
        };
        let said = match self {
            Self::CannotRun(error) => error.to_string(),
            Self::Silent(said) | Self::Ended(said) => last_lines(said),
            Self::HasTerminal => String::new(),
        };
        let said = if said.is_empty() { said } else { format!(" ({said})") };
        Error::new(Code::HostUnreachable, format!("cannot reach {name}: {why}{said}")).hint(hint)
    }
}

fn last_lines(said: &str) -> String {
    let lines: Vec<_> = said.lines().map(text::one_line).filter(|line| !line.is_empty()).collect();
    text::tail(&lines[lines.len().saturating_sub(3)..].join(" / "), 600).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shell_and_transport_is_understood() {
        let host = Host::default().called("big");
        for (said, cause) in [
            ("bash: line 1: lanemux: command not found", Cause::NoBinary),
            ("sh: 1: lanemux: not found", Cause::NoBinary),
            ("fish: Unknown command: lanemux", Cause::NoBinary),
            ("exec: \"lanemux\": executable file not found in $PATH: unknown", Cause::NoBinary),
            (".bashrc: line 9: nvm: command not found\nConnection closed", Cause::Unknown),
            ("me@big: Permission denied (publickey).", Cause::LoginRefused),
            ("Host key verification failed.", Cause::UnknownHostKey),
            ("ssh: connect to host big port 22: Connection timed out", Cause::NoAnswer),
            ("error: unrecognized subcommand 'relay'", Cause::NoRelay),
        ] {
            assert_eq!(Failure::Ended(said.into()).cause(&host), cause, "{said}");
        }
    }
}
