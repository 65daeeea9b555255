use std::path::PathBuf;

use serde::Serialize;

use super::{Invocation, output};
use crate::error::{Code, Error, Result};
use crate::harness::Project;
use crate::wire::Request;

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

#[derive(Serialize)]
struct Trust {
    path: PathBuf,
    trusted: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        if let Some(agent) = cx.client.ask::<Option<String>>(Request::Identify)? {
            return Err(Error::not_permitted(format!(
                "only the person may decide what is trusted, and this command runs as the agent `{agent}`"
            )));
        }
        let directory = self.directory.unwrap_or_else(|| ".".into());
        let Some(project) = Project::around(&directory) else {
            return Err(Error::new(Code::UsageNoRepository, format!("{} is in no git checkout", directory.display())));
        };
        let said = if !self.revoke {
            let content = project.trust(&cx.client.home)?;
            if !cx.json {
                output::note(content.trim_end());
            }
            "is trusted as it is now"
        } else if project.distrust(&cx.client.home)? {
            "is no longer trusted"
        } else {
            "was not trusted"
        };
        cx.show(&Trust { path: project.file(), trusted: !self.revoke }, |trust| {
            format!("{} {said}", trust.path.display())
        })?;
        Ok(0)
    }
}
