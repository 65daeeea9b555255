use std::fs;
use std::path::{Path, PathBuf};

use super::add::Description;
use super::printing::standing;
use crate::api::wire::{AddedLane, LaneImport, MAX_TICKETS, Origin};
use crate::base::error::{Error, Result};
use crate::base::text::{self, count};
use crate::core::ticket::Tickets;
use crate::front::cli::{Invocation, arguments, candidates, output};

/// The files of one import hold at most this much.
const MAX_BYTES: usize = 16 << 20;

/// Add a lane for each ticket in some files: all of them, or none
///
/// A Markdown file is one ticket, and a folder stands for the Markdown files in it. A JSON or JSON Lines file has a ticket
/// for each object, and - reads that from stdin. Front matter or keys may give name, title, after, priority and hold, and
/// in JSON body. The flags hold for every lane. A ticket that is a lane already is left as it is.
#[derive(clap::Args)]
#[command(mut_arg("reviewers", |flag| flag.add(candidates::harnesses())))]
#[command(after_help = "\
Examples:
  lanemux lane import tickets --dry-run
  lanemux lane import tickets/paging.md tickets/docs.md --tag batch=7
  gh issue list --label ready --json number,title,body | lanemux lane import -")]
pub struct Args {
    /// Files and folders of tickets
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Say what would be added, and add nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    description: Description,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let Tickets { tickets, faults } = read(&self.paths)?;
        let common = self.description.into_lane(String::new(), String::new())?;
        let imported = cx.client.ask(LaneImport { common, tickets, faults, dry_run: self.dry_run })?;
        imported.warnings.iter().for_each(|warning| output::note(warning));
        cx.show_list(&imported.lanes, "There is no ticket to import.", || describe(&imported.lanes, self.dry_run))
    }
}

fn read(paths: &[PathBuf]) -> Result<Tickets> {
    let (mut read, mut files) = (Tickets::default(), Vec::new());
    let origin = |path: &Path, line| Origin { file: path.to_string_lossy().into(), line };
    for path in paths {
        match path.is_dir().then(|| markdown_in(path)) {
            None => files.push(path.clone()),
            Some(Ok(within)) if within.is_empty() => {
                read.faults.push(origin(path, 1).fault("the folder has no Markdown file"))
            }
            Some(Ok(within)) => files.extend(within),
            Some(Err(error)) => read.faults.push(origin(path, 1).fault(format!("it cannot be read: {error}"))),
        }
    }
    // A file may be given by itself, and by its folder too.
    let mut seen = std::collections::BTreeSet::new();
    files.retain(|file| seen.insert(file.clone()));
    let mut bytes_left = MAX_BYTES;
    for file in files {
        match arguments::read_bytes(&file, bytes_left) {
            Ok(bytes) if bytes.len() > bytes_left || read.tickets.len() >= MAX_TICKETS => {
                let limit = format!("an import holds at most {MAX_TICKETS} tickets, and {} MiB", MAX_BYTES >> 20);
                return Err(Error::limit(limit).hint("import them in several parts"));
            }
            Ok(bytes) => {
                bytes_left -= bytes.len();
                match text::decode(&bytes) {
                    Ok(text) => read.read(&file.to_string_lossy(), &text),
                    Err(error) => read.note_unreadable(origin(&file, first_invalid_line(&bytes)), error.message),
                }
            }
            Err(error) => read.note_unreadable(origin(&file, 1), format!("it cannot be read: {error}")),
        }
    }
    Ok(read)
}

fn first_invalid_line(bytes: &[u8]) -> usize {
    bytes.split(|byte| *byte == b'\n').position(|line| str::from_utf8(line).is_err()).unwrap_or_default() + 1
}

/// A README is left out, and so are hidden files, such as those of editors. `task-2` comes before `task-10`.
fn markdown_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        !name.starts_with('.')
            && !name.starts_with("readme.")
            && (name.ends_with(".md") || name.ends_with(".markdown"))
            && !file.is_dir()
    });
    files.sort_by_cached_key(|file| {
        let parts =
            file.as_os_str().as_encoded_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit());
        Vec::from_iter(
            parts.map(|part| (if part[0].is_ascii_digit() { part.len() } else { usize::MAX }, part.to_vec())),
        )
    });
    Ok(files)
}

fn describe(lanes: &[AddedLane], is_dry_run: bool) -> String {
    let line = |AddedLane { lane, created, .. }: &AddedLane| match created {
        false => format!("{} exists, is {}, and is left as it is\n", lane.name, lane.stage),
        true if is_dry_run => {
            let after =
                if lane.after.is_empty() { String::new() } else { format!("; after {}", lane.after.join(", ")) };
            let priority = if lane.priority == 0 { String::new() } else { format!("; priority {}", lane.priority) };
            format!("{}: {}{after}{priority}\n", lane.name, text::one_line(&lane.title))
        }
        true => standing(lane) + "\n",
    };
    let (verb, new) =
        (if is_dry_run { "would add" } else { "added" }, lanes.iter().filter(|lane| lane.created).count());
    let target = lanes.first().map(|first| first.lane.target()).unwrap_or_default();
    format!("{}{verb} {}; the target is {target}", String::from_iter(lanes.iter().map(line)), count(new, "lane"))
}
