use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Invocation;
use crate::base::error::{Code, Error, Result};
use crate::client::Client;
use crate::client::remote::protocol::Chore;
use crate::config::Project;

/// Let this repository's .lanemux.toml allow commands and define harnesses
///
/// Until then only its deny rules apply. lanemux remembers the file's exact content: after a change, what you trusted
/// stays in force until you run this again. Sessions take it up when their agent next starts.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux trust\n  lanemux trust ~/src/shop --revoke")]
pub struct Args {
    /// A directory in the repository [default: this one]
    directory: Option<PathBuf>,
    /// Forget what was trusted
    #[arg(long)]
    revoke: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Decided {
    path: PathBuf,
    /// The text of the file that is trusted, or `None` after `--revoke`.
    content: Option<String>,
    was_trusted: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let (directory, revoke) = (self.directory.unwrap_or_else(|| ".".into()), self.revoke);
        let Decided { path, content, was_trusted } = match &cx.client.host {
            Some(host) => cx.client.have_done(host, Chore::Trust { directory, revoke })?,
            None => decide(&cx.client, &directory, revoke)?,
        };
        let said = match &content {
            Some(_) => "is trusted as it is now",
            None if was_trusted => "is no longer trusted",
            None => "was not trusted",
        };
        if let Some(content) = content {
            cx.note(content.trim_end());
        }
        let data = json!({ "path": path.to_string_lossy(), "trusted": !revoke });
        cx.show(&data, |_| format!("{} {said}", path.display()))
    }
}

pub fn decide(client: &Client, directory: &Path, revoke: bool) -> Result<Decided> {
    client.require_person("decide what is trusted")?;
    let project = project_around(client, directory)?;
    let path = project.file();
    if revoke {
        return Ok(Decided { path, content: None, was_trusted: project.distrust(&client.home)? });
    }
    Ok(Decided { path, content: Some(project.trust(&client.home)?), was_trusted: false })
}

pub fn project_around(client: &Client, directory: &Path) -> Result<Project> {
    let directory = client.locate(directory);
    let outside = || Error::new(Code::UsageNoRepository, format!("{} is in no git checkout", directory.display()));
    Project::around(&directory).ok_or_else(outside)
}
