//! Working out why a link could not be opened, from what the transport printed, and what to do about it.

use crate::base::error::{Code, Error};
use crate::base::text::{self, command_line};
use crate::config::Host;

/// What to change in a host's command that carries output but no input.
pub const PASS_INPUT_ON: &str = "give `docker exec` or `kubectl exec` the flag -i, or take -n, -f or -N from ssh";

pub struct Failure {
    pub cause: Cause,
    /// The end of what the transport printed, or why it could not be run.
    pub said: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    NoTransport,
    /// The relay's output has passed through a terminal, which would alter the requests too.
    HasTerminal,
    /// The relay has greeted, but no request reaches it.
    NoInput,
    NoAnswer,
    LoginRefused,
    UnknownHostKey,
    NoBinary,
    /// The binary's path has a `~` or a variable that nothing has expanded.
    NoShell,
    NoRelay,
    Unknown,
}

impl Cause {
    /// Whether the host was reached, and the person could get further at a prompt.
    pub fn needs_person(self) -> bool {
        matches!(self, Self::LoginRefused | Self::UnknownHostKey)
    }

    /// Works out why a transport has ended from what it printed.
    pub fn of(said: &str, host: &Host) -> Self {
        let said = said.to_lowercase();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        // A login script may have failed to find something else, so the line has to name the binary.
        let binary = host.binary().rsplit('/').next().unwrap_or_default().to_lowercase();
        let misses_binary = |line: &str| {
            line.contains(&binary)
                && ["not found", "no such file", "unknown command"].iter().any(|words| line.contains(words))
        };
        let is_for_shell = host.binary().starts_with('~') || host.binary().contains('$');
        if has(&["host key verification failed"]) {
            Cause::UnknownHostKey
        } else if has(&["permission denied (", "too many authentication failures"]) {
            Cause::LoginRefused
        } else if has(&["unrecognized subcommand 'relay'"]) {
            Cause::NoRelay
        } else if has(&["the input device is not a tty"]) {
            Cause::HasTerminal
        } else if is_for_shell && has(&[&host.binary().to_lowercase()]) {
            Cause::NoShell
        } else if said.lines().any(misses_binary) {
            Cause::NoBinary
        } else if has(&["timed out"]) {
            Cause::NoAnswer
        } else {
            Cause::Unknown
        }
    }
}

impl Failure {
    pub fn explain(&self, host: &Host) -> Error {
        let Host { name, command, .. } = host;
        let (binary, transport) = (host.binary(), command_line(command));
        let (why, hint) = match self.cause {
            Cause::NoTransport => (
                format!("`{}` cannot be run", command[0]),
                format!("install it, or correct `command` under [host.{name}] in config.toml"),
            ),
            Cause::HasTerminal => (
                "its command gives lanemux a terminal, and not a pipe".into(),
                format!("take -t or --tty out of `command` under [host.{name}] in config.toml"),
            ),
            Cause::NoInput => (
                "its lanemux starts, but its command passes no input on to it".into(),
                format!("correct the host's command: {PASS_INPUT_ON}"),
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
            Cause::NoShell => (
                format!("`{binary}` was not found there, since no shell expands it"),
                format!("give its whole path, from `/`, as `binary` under [host.{name}], or with `host add --binary`"),
            ),
            Cause::NoRelay => (
                "its lanemux is older than 0.2.0, and has no relay".into(),
                format!("install lanemux {} there", env!("CARGO_PKG_VERSION")),
            ),
            Cause::Unknown => {
                ("its command ended before lanemux answered".into(), format!("try: {transport} {binary} --version"))
            }
        };
        let said = last_lines(&self.said);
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
            ("the input device is not a TTY", Cause::HasTerminal),
            ("error: unrecognized subcommand 'relay'", Cause::NoRelay),
        ] {
            assert_eq!(Cause::of(said, &host), cause, "{said}");
        }
    }

    #[test]
    fn a_path_that_comes_back_as_it_was_written_has_met_no_shell() {
        for (binary, said, cause) in [
            ("~/bin/lanemux", "exec: \"~/bin/lanemux\": stat ~/bin/lanemux: no such file or directory", Cause::NoShell),
            ("$HOME/bin/lanemux", "sh: 1: $HOME/bin/lanemux: not found", Cause::NoShell),
            ("~/bin/lanemux", "sh: 1: /home/me/bin/lanemux: not found", Cause::NoBinary),
        ] {
            let host = Host { binary: Some(binary.into()), ..Host::default() }.called("big");
            assert_eq!(Cause::of(said, &host), cause, "{said}");
        }
    }
}
