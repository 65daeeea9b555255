//! The secrets of this process's environment and of a target's included files, less those that the target has already.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::api::wire::Env;
use crate::base::error::Result;
use crate::base::text;
use crate::core::gates::secrets::{Secrets, mask};
use crate::core::job::Target;
use crate::work::git::entries::list_tree;
use crate::work::git::{git, include};

/// An included file that is larger than this is taken for data, and is not searched for secrets.
const SETTINGS_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub struct KnownSecrets {
    repository: PathBuf,
    secrets: Secrets,
    /// The name of each included file, by its content.
    files: BTreeMap<Vec<u8>, String>,
    /// Whether the target has each value that has been looked for.
    is_public: RefCell<BTreeMap<String, bool>>,
}

impl KnownSecrets {
    pub fn of(target: &Target) -> Result<Self> {
        let mut known =
            Self { repository: target.repository().into(), ..Self::default() }.with_those_of(&Env::for_child());
        let source = target.source();
        let top = source.top();
        for path in include::list(&source)? {
            let file = top.join(&path);
            if file.metadata().is_ok_and(|file| file.is_file() && file.len() <= SETTINGS_BYTES)
                && let Ok(content) = std::fs::read(file)
                && !content.trim_ascii().is_empty()
            {
                let name = path.to_string_lossy();
                let text = text::decode(&content).unwrap_or_else(|_| String::from_utf8_lossy(&content).into());
                known.secrets.add_file(&name, &text);
                known.files.insert(content, name.into());
            }
        }
        Ok(known)
    }

    pub fn with_those_of(mut self, env: &Env) -> Self {
        env.by_own_names().for_each(|(name, value)| self.secrets.add_variable(&name, &value));
        self
    }

    /// The secrets in `content` that the target's `commit` does not have, each with its name.
    fn private_in(&self, content: &[u8], commit: &str) -> Vec<(&str, &str)> {
        let (mut found, mut is_public) = (self.secrets.found_in(content), self.is_public.borrow_mut());
        let new = Vec::from_iter(found.iter().map(|(value, _)| *value).filter(|value| !is_public.contains_key(*value)));
        if !new.is_empty() {
            // The values go to git's input, since anybody can read a command line.
            let search =
                ["grep", "-h", "--text", "--no-color", "--fixed-strings", "--no-recurse-submodules", "-f", "-", commit];
            let lines = git(&self.repository, &search).feed(new.join("\n").as_bytes()).text().unwrap_or_default();
            is_public.extend(new.into_iter().map(|value| (value.into(), lines.contains(value))));
        }
        found.retain(|(value, _)| !is_public[*value]);
        found
    }

    pub fn mask(&self, text: &str, commit: &str) -> String {
        mask(text, self.private_in(text.as_bytes(), commit).into_iter().map(|(value, _)| value).collect())
    }

    /// Says which secret this blob holds, without giving it away.
    pub(super) fn first_in(&self, content: &[u8], blob: &str, commit: &str) -> Option<String> {
        if let Some(&(_, name)) = self.private_in(content, commit).first() {
            return Some(name.into());
        }
        let original = self.files.get(content)?;
        let tracked = list_tree(&self.repository, commit).unwrap_or_default();
        tracked
            .values()
            .all(|entry| entry.object != blob)
            .then(|| format!("it is a copy of {original}, which is private"))
    }
}
