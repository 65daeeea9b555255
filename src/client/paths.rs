//! Resolving a request's paths. They stay as the person typed them until they reach a client on the hub's machine.

use std::path::{Path, PathBuf};

use crate::api::request::Parts;
use crate::api::wire::{Files, RuleChange};
use crate::base::error::{Error, Result};
use crate::config::Project;

/// `base` is where relative paths start, if that is not this process's own directory.
pub fn resolve(request: &mut Parts, base: Option<&Path>) -> Result<()> {
    if let Some(cwd) = &mut request.cwd {
        **cwd = real_directory(cwd, base, "work in")?;
    }
    if let Some(Files::Around(directory)) = &mut request.files
        && directory.is_relative()
    {
        *directory = real_directory(directory, base, "work in")?;
    }
    if let (Some(files), Some(origin @ None)) = (&request.files, &mut request.origin) {
        let directory = match &**files {
            Files::Around(directory) | Files::Inside(_, directory) | Files::Repository(directory, _) => directory,
            Files::Worktree(worktree) => &worktree.path,
        };
        **origin = Project::around(directory).map(|project| project.0);
    }
    request.rules.iter_mut().try_for_each(|rules| resolve_added(rules, base))
}

fn resolve_added(rules: &mut RuleChange, base: Option<&Path>) -> Result<()> {
    for directory in &mut rules.add_dirs {
        let real = real_directory(directory, base, "add the directory")?;
        if !real.is_dir() {
            let why = format!("cannot add the directory {}: it is not a directory", directory.display());
            return Err(Error::usage(why));
        }
        *directory = real;
    }
    Ok(())
}

fn real_directory(typed: &Path, base: Option<&Path>, purpose: &str) -> Result<PathBuf> {
    let path = match base {
        Some(base) if typed == Path::new(".") => base.into(),
        Some(base) => base.join(expand_home(typed)),
        None => typed.into(),
    };
    let unusable = |why: String| Error::usage(format!("cannot {purpose} {}: {why}", path.display()));
    let real = path.canonicalize().map_err(|error| unusable(error.to_string()))?;
    if real.to_str().is_none() {
        return Err(unusable("its path is not UTF-8".into()));
    }
    Ok(real)
}

/// Expands a leading `~`. No shell on this machine has seen a path that came through a relay.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
