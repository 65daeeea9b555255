//! Lending a repository's trust to its worktrees, for an agent that keeps a list of the folders that it trusts.
//!
//! A worktree lies in lanemux's home, which the person never had a reason to put on that list.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::api::wire::Env;

/// Holds the name of the variable that lanemux has set, so that it can be unset for a session that the agent starts.
const LENT: &str = "LANEMUX_LENT_TRUST";

const MAX_LIST_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FolderTrust {
    /// Where the list is. The first whose leading `$VARIABLE` is set counts. It holds a JSON object from folders to
    /// `TRUST_FOLDER`, `TRUST_PARENT` or `DO_NOT_TRUST`.
    files: Vec<String>,
    /// Set to `true`, this makes the agent trust the folder that it runs in.
    variable: String,
}

impl FolderTrust {
    /// `repository` is the common git directory. A value that the person has given the variable stays.
    pub fn lend(&self, repository: &Path, env: &Env, additions: &mut Env) {
        let is_set = env.get(&self.variable).or(additions.get(&self.variable)).is_some();
        let checkout = if repository.ends_with(".git") { repository.parent() } else { Some(repository) };
        if !is_set && checkout.is_some_and(|checkout| self.trusts(checkout, env)) {
            additions.set(&self.variable, "true");
            additions.set(LENT, &self.variable);
        }
    }

    /// The entry for the nearest folder above decides. If that folder has several entries, a refusal wins.
    fn trusts(&self, folder: &Path, env: &Env) -> bool {
        let (Ok(folder), Some(list)) = (folder.canonicalize(), self.read_list(env)) else { return false };
        let mut verdicts = Vec::new();
        for (listed, level) in &list {
            let listed = Path::new(listed);
            let covered = if level == "TRUST_PARENT" { listed.parent() } else { Some(listed) };
            if let Some(Ok(covered)) = covered.filter(|covered| covered.is_absolute()).map(Path::canonicalize)
                && folder.starts_with(&covered)
            {
                let is_refused = !matches!(level.as_str(), "TRUST_FOLDER" | "TRUST_PARENT");
                verdicts.push((covered.components().count(), is_refused));
            }
        }
        verdicts.into_iter().max().is_some_and(|(_, is_refused)| !is_refused)
    }

    fn read_list(&self, env: &Env) -> Option<BTreeMap<String, String>> {
        let path = self.files.iter().find_map(|file| with_variable(file, env))?;
        // Reading a pipe would hold the hub up.
        if !path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_LIST_BYTES) {
            return None;
        }
        serde_json::from_slice(&std::fs::read(path).ok()?).ok()
    }
}

/// The environment without the trust that was lent to the agent that it comes from.
pub fn without_lent_trust(env: &Env) -> Env {
    match env.get(LENT).and_then(|variable| variable.to_str()) {
        Some(variable) => env.without(&[variable, LENT]),
        None => env.clone(),
    }
}

fn with_variable(file: &str, env: &Env) -> Option<PathBuf> {
    let Some(named) = file.strip_prefix('$') else { return Some(file.into()) };
    let Some((variable, rest)) = named.split_once('/') else { return Some(env.get(named)?.into()) };
    Some(Path::new(env.get(variable)?).join(rest))
}
