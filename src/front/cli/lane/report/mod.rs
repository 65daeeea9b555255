mod page;

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::api::display::report;
use crate::api::request;
use crate::api::wire::{Report, ReportedLane, split_host};
use crate::base::error::{Context, Result};
use crate::base::time::{Time, parse_duration};
use crate::client::remote::protocol::WantedPatch;
use crate::front::cli::Invocation;

/// The page has this much of one lane's diff, and of all together.
const DIFF_BYTES: usize = 256 << 10;
const ALL_DIFFS_BYTES: usize = 32 << 20;

/// Tell what needs you, what has landed and on what evidence, and what it all cost
///
/// It covers every unfinished lane, and those that have ended lately. It also lists flaky checks, and what workers were
/// denied, with the lines that would allow that.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux lane report\n  lanemux lane report --since 3d --html night.html")]
pub struct Args {
    /// How far to look back
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "24h")]
    since: Duration,
    /// Also write it as one page, with a timeline and the diffs
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let report = cx.client.ask(request::LaneReport { since: Some(Time::now() - self.since) })?;
        self.html.iter().try_for_each(|file| write_page(cx, &report, file))?;
        cx.show(&report, report::text)?;
        self.html.iter().for_each(|file| cx.note(&format!("\nThe page is in {}.", file.display())));
        Ok(())
    }
}

/// Only its owner may read a new file, since the diff of a stuck lane may have a secret in it.
fn write_page(cx: &Invocation, report: &Report, file: &Path) -> Result<()> {
    let has_work = |reported: &&ReportedLane| {
        reported.change.is_some() || reported.timeline.iter().any(|entry| entry.stage.is_active())
    };
    let changed = Vec::from_iter(report.lanes.iter().filter(has_work));
    let wanted = |ReportedLane { lane, change, .. }: &&ReportedLane| WantedPatch {
        name: split_host(&lane.name).1.into(),
        pinned: change.clone().filter(|_| lane.is_as_pinned()),
    };
    let most = DIFF_BYTES.min(ALL_DIFFS_BYTES / changed.len().max(1));
    let patches = cx.client.lane_patches(changed.iter().map(wanted).collect(), most)?;
    let html = page::render(report, &changed.iter().map(|reported| &*reported.lane.name).zip(patches).collect())?;
    let opened = std::fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(file);
    opened.and_then(|mut opened| opened.write_all(html.as_bytes())).context(format_args!("write {}", file.display()))
}
