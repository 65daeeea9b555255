//! What is stored of a lane's environment: no value that may be a secret, but enough to know the same values again.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use crate::api::wire::Env;
use crate::core::gates::digest;

/// The variables that belong to a terminal, a shell's session or a login, and so differ after any reboot. A name that
/// ends in `*` stands for all that start so.
const OF_A_LOGIN: &str = "_ COLUMNS LINES OLDPWD PS1 PS2 PWD SHLVL HISTFILE LS_COLORS LSCOLORS MAIL MOTD_SHOWN \
    COLORFGBG COLORTERM GPG_TTY LC_TERMINAL* STY TERM TERM_* TERMCAP TERMINAL_EMULATOR TERMINFO* TMUX* TTY VTE_VERSION WINDOW* \
    ALACRITTY_* GHOSTTY_* ITERM_* KITTY_* KONSOLE_* TERMINATOR_* TILIX_* VSCODE_* WARP_* WEZTERM_* WT_* ZED_* ZELLIJ* \
    GIT_ASKPASS USER_ZDOTDIR ATUIN_SESSION ATUIN_HISTORY_ID DIRENV_* P9K_* _P9K_* POSH_SESSION_ID STARSHIP_SESSION_KEY \
    SSH_AGENT_* SSH_ASKPASS* SSH_AUTH_SOCK SSH_CLIENT SSH_CONNECTION SSH_TTY GPG_AGENT_INFO SUDO_* KRB5CCNAME \
    DBUS_* DESKTOP_* DISPLAY GDM* GIO_* GJS_* GNOME_* GTK* HYPRLAND_* I3SOCK IM_CONFIG_* KDE_* ICEAUTHORITY QT_* \
    SESSION_MANAGER SWAYSOCK USERNAME WAYLAND_DISPLAY XAUTHORITY XCURSOR_* XMODIFIERS XDG_ACTIVATION_TOKEN XDG_CONFIG_DIRS \
    XDG_CURRENT_DESKTOP XDG_DATA_DIRS XDG_MENU_PREFIX XDG_RUNTIME_DIR XDG_SEAT* XDG_SESSION_* XDG_VTNR \
    INVOCATION_ID JOURNAL_STREAM MANAGERPID* MEMORY_PRESSURE_* SYSTEMD_EXEC_PID PULSE_SERVER WSL* \
    __CF* COMMAND_MODE LaunchInstanceID SECURITYSESSIONID SHELL_SESSION_* XPC_*";

/// People pass secrets through ssh under other names that start with `LC_`.
const LOCALE: &str = "LANG LANGUAGE LC_ALL LC_ADDRESS LC_COLLATE LC_CTYPE LC_IDENTIFICATION LC_MEASUREMENT LC_MESSAGES \
    LC_MONETARY LC_NAME LC_NUMERIC LC_PAPER LC_TELEPHONE LC_TIME";

/// This shape is stored: add, with a default, and never rename.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fingerprint {
    salt: String,
    digests: BTreeMap<String, String>,
    /// The names of the variables that it had from its terminal or its login.
    of_login: Vec<String>,
    /// The locale, which a terminal sets and which a check may depend on, and the variables that lanemux has added.
    plain: BTreeMap<String, String>,
    /// Its umask and its resource limits.
    limits: Option<String>,
}

fn is_of_a_login(name: &str) -> bool {
    OF_A_LOGIN
        .split_whitespace()
        .any(|known| known.strip_suffix('*').map_or(known == name, |start| name.starts_with(start)))
}

impl Fingerprint {
    /// `env` is what lanemux has made of the command's environment, `given`.
    pub fn of(env: &Env, given: &Env, salt: String) -> Self {
        let mut fingerprint = Self { salt, limits: env.limits().map(String::from), ..Self::default() };
        for (exact_name, value) in env.iter() {
            let name = exact_name.to_string_lossy().into_owned();
            let is_added = given.iter().all(|(other, _)| other != exact_name);
            if is_of_a_login(&name) {
                fingerprint.of_login.push(name);
            } else if is_added || LOCALE.split_whitespace().any(|known| known == name) {
                fingerprint.plain.insert(name, value.to_string_lossy().into());
            } else {
                let digest = fingerprint.digest(&name, value);
                fingerprint.digests.insert(name, digest);
            }
        }
        fingerprint
    }

    /// A shell within a shell repeats the folders of `PATH`, which changes nothing.
    fn digest(&self, name: &str, value: &OsStr) -> String {
        let mut seen = BTreeSet::new();
        let parts =
            value.as_bytes().split(|byte| *byte == b':').filter(|part| !name.ends_with("PATH") || seen.insert(*part));
        digest([self.salt.as_bytes(), name.as_bytes(), &Vec::from_iter(parts).join(&b':')].join(&0))
    }

    /// The lane's environment, with the values that `offered` has. The error names the variables that it lacks, or has
    /// with other values.
    pub fn restore(&self, offered: &Env) -> Result<Env, Vec<&str>> {
        let differs = |(name, known): &(&String, &String)| {
            offered.get(name).is_none_or(|value| self.digest(name, value) != **known)
        };
        let lost = Vec::from_iter(self.digests.iter().filter(differs).map(|(name, _)| name.as_str()));
        if !lost.is_empty() {
            return Err(lost);
        }
        let taken =
            self.digests.keys().chain(&self.of_login).filter_map(|name| Some((name.into(), offered.get(name)?.into())));
        let env: Env = taken.chain(self.plain.iter().map(|(name, value)| (name.into(), value.into()))).collect();
        Ok(self.limits.clone().into_iter().fold(env, Env::with_limits))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn env(variables: &str) -> Env {
        variables
            .split(' ')
            .map(|pair| pair.split_once('=').unwrap())
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    #[test]
    fn a_lane_gets_back_only_its_own_variables_and_only_with_the_same_values() {
        let given = env("PATH=/a:/b:/a API_KEY=hunter2hunter2 SSH_AUTH_SOCK=/old TMUX=1 LANG=de_DE");
        let fingerprint = Fingerprint::of(&given, &given, "salt".into());
        let passed_by_ssh = env("LC_TOKEN=hunter2");
        let stored =
            serde_json::to_string(&[&fingerprint, &Fingerprint::of(&passed_by_ssh, &passed_by_ssh, "salt".into())]);
        assert!(!stored.unwrap().contains("hunter2"));

        let restored = fingerprint.restore(&env("PATH=/a:/b API_KEY=hunter2hunter2 SSH_AUTH_SOCK=/new OTHER_KEY=x"));
        assert_eq!(restored, Ok(env("API_KEY=hunter2hunter2 PATH=/a:/b SSH_AUTH_SOCK=/new LANG=de_DE")));
        assert_eq!(fingerprint.restore(&env("PATH=/b:/a")), Err(vec!["API_KEY", "PATH"]));
    }
}
