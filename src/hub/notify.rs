//! The `notify` command of `config.toml`.

use std::process::Stdio;

use super::{Hub, complain_of};
use crate::api::wire::Env;
use crate::base::error::Context;
use crate::base::{platform, text};
use crate::work::runner::Invocation;

impl Hub {
    /// An agent's words reach the command only through its environment, so no shell ever parses them. It gets the
    /// session's or the lane's variables, since those are the ones that lead to the person's desktop.
    pub(super) fn run_notify(&self, env: Option<&Env>, name: &str, event: &str, text: &str) {
        let argv = self.notify.borrow();
        let Some(program) = argv.first() else { return };
        let mut invocation = Invocation::new(&*argv)
            .set("LANEMUX_EVENT", event)
            .set("LANEMUX_EVENT_SESSION", name)
            .set("LANEMUX_EVENT_TEXT", &*text::inert(&text::clip(text, 4096)));
        invocation.env = env.cloned();
        let started = platform::own_session(invocation.command().stdin(Stdio::null()).stdout(Stdio::null())).spawn();
        complain_of(started.context(format_args!("run the notify command `{program}`")));
    }
}
