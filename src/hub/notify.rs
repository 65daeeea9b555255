//! The `notify` command of `config.toml`.

use std::process::{Command, Stdio};

use super::{Hub, complain};
use crate::api::wire::Env;
use crate::base::error::Context;
use crate::base::{platform, text};

impl Hub {
    /// An agent's words reach the command only through its environment, so no shell ever parses them. It gets the
    /// session's or the lane's variables, since those are the ones that lead to the person's desktop.
    pub(super) fn run_notify(&self, env: Option<&Env>, name: &str, event: &str, text: &str) {
        let argv = self.notify.borrow();
        let Some((program, arguments)) = argv.split_first() else { return };
        let mut command = Command::new(program);
        if let Some(env) = env {
            command.env_clear().envs(env.iter());
            if let Some(limits) = env.limits() {
                platform::apply_limits(&mut command, limits);
            }
        }
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null());
        command.envs([
            ("LANEMUX_EVENT", event),
            ("LANEMUX_EVENT_SESSION", name),
            ("LANEMUX_EVENT_TEXT", &text::inert(&text::clip(text, 4096))),
        ]);
        if let Err(error) =
            platform::own_session(&mut command).spawn().context(format_args!("run the notify command `{program}`"))
        {
            complain(&error);
        }
    }
}
