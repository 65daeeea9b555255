//! The paths in a request are as the person typed them, until a client on the hub's own machine makes them real.

use std::path::{Path, PathBuf};

use crate::api::wire::{Files, LaneRequest, NewSession, Request, RuleChange};
use crate::base::error::{Error, Result};
use crate::config::Project;

/// `base` is where relative paths start, if that is not this process's own directory.
pub fn resolve(request: &mut Request, base: Option<&Path>) -> Result<()> {
    match request {
        Request::Create(new) => resolve_session(new, base),
        Request::Lane(LaneRequest::Add(lane)) => resolve_session(&mut lane.worker, base),
        Request::Set { rules, .. } => resolve_added(rules, base),
        Request::Gate(gate) => {
            if let Files::Around(directory) = &mut gate.files
                && directory.is_relative()
            {
                *directory = real_directory(directory, base, "work in")?;
            }
            if gate.origin.is_none() {
                let directory = match &gate.files {
                    Files::Around(directory) | Files::Inside(_, directory) | Files::Repository(directory, _) => {
                        directory
                    }
                    Files::Worktree(worktree) => &worktree.path,
                };
                gate.origin = Project::around(directory).map(|project| project.0);
            }
            resolve_added(&mut gate.rules, base)
        }
        _ => Ok(()),
    }
}

fn resolve_session(new: &mut NewSession, base: Option<&Path>) -> Result<()> {
    new.cwd = real_directory(&new.cwd, base, "work in")?;
    resolve_added(&mut new.rules, base)
}

fn resolve_added(rules: &mut RuleChange, base: Option<&Path>) -> Result<()> {
    for directory in &mut rules.add_dirs {
        let real = real_directory(directory, base, "add the directory")?;
        if !real.is_dir() {
            return Err(Error::usage(format!(
                "cannot add the directory {}: it is not a directory",
                directory.display()
            )));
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

/// A path for another machine meets no shell there, so its `~` is expanded here.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
