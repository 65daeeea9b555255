//! `lane pause` and `lane resume`.

use crate::api::display::with_hint;
use crate::api::request;
use crate::api::wire::LanesPause;
use crate::base::error::{Code, Result};
use crate::base::time::{Time, parse_moment};
use crate::front::cli::Invocation;

/// Start no new lane and no new round; turns, checks, reviews and landings finish
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux lane pause\n  lanemux lane pause --at 07:00")]
pub struct Args {
    /// Begin the pause then, and work until then: 07:30, 7am, a date and a time, or 8h
    #[arg(long, value_name = "TIME", value_parser = moment)]
    at: Option<Time>,
}

fn moment(text: &str) -> Result<Time, String> {
    parse_moment(text, Time::now(), &jiff::tz::TimeZone::system())
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        cx.show(&cx.client.ask(request::LanePause { at: self.at })?, describe)
    }
}

pub fn resume(cx: &Invocation) -> Result<()> {
    cx.show(&cx.client.ask(request::LaneResume)?, describe)
}

fn describe(pause: &LanesPause) -> String {
    match (&pause.reason, pause.pauses_at) {
        (_, Some(at)) => format!("the lanes will pause at {}", at.local(Time::now())),
        (Some(reason), None) if reason.code == Code::LanePaused => {
            "the lanes are paused until `lanemux lane resume`".into()
        }
        (Some(reason), None) => with_hint(reason),
        (None, None) => "the lanes go on".into(),
    }
}
