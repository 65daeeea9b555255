//! One `[host.NAME]` table: another machine.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::api::wire::check_name;
use crate::base::error::{Error, Result};
use crate::base::text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    /// It is the key of the host's table.
    #[serde(skip_deserializing)]
    pub name: String,
    /// What runs a program there, such as `["ssh", "big"]`. [default: `ssh NAME`]
    pub command: Vec<String>,
    /// Where lanemux is on that machine. [default: `lanemux`]
    pub binary: Option<String>,
    /// Where sessions work, and where relative paths start. [default: the home folder there]
    pub cwd: Option<PathBuf>,
}

impl Host {
    /// Fills in the default command.
    pub fn called(mut self, name: &str) -> Self {
        if self.command.is_empty() {
            self.command = vec!["ssh".into(), name.into()];
        }
        Self { name: name.into(), ..self }
    }

    pub fn binary(&self) -> &str {
        self.binary.as_deref().unwrap_or("lanemux")
    }

    pub fn check(&self) -> Result<()> {
        if check_name(&self.name).is_err() {
            return Err(Error::usage(format!(
                "`{}` cannot be a host's name: that is 1 to 64 letters, digits, `.`, `_` or `-`, the first a letter or digit",
                text::clip(&self.name, 80)
            ))
            .hint("give it a short name, and its address in the command: lanemux host add big -- ssh me@big.example.com"));
        }
        if self.command.first().is_none_or(String::is_empty) {
            return Err(Error::usage("a host's `command` starts with a program"));
        }
        if self.binary().is_empty() || self.binary().starts_with('-') {
            return Err(Error::usage("a host's `binary` is a program's name or path"));
        }
        Ok(())
    }
}
