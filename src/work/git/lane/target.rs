//! The branch that lanes land on: finding it for a new lane, and seeing where it stands.

use std::path::Path;

use super::inspect::changed_paths;
use super::remote::{self, Remote};
use crate::api::wire::Worktree;
use crate::base::error::{Code, Error, Result};
use crate::base::home::Home;
use crate::base::text;
use crate::core::gates::globs;
use crate::core::job::{BRANCHES, Checkout, FoundTarget, Rev, Target, TargetRequest, Tip};
use crate::work::git::config::Config;
use crate::work::git::names::{find_ref, find_rev, is_ancestor};
use crate::work::git::store::objects::empty_tree_beside;
use crate::work::git::store::refs;
use crate::work::git::worktree::{self, create_branch, tip};
use crate::work::git::{git_with, include};

impl Target {
    /// The checkout that the lane was added in, or the repository if that was a worktree which is gone.
    pub(in crate::work) fn source(&self) -> Checkout {
        Checkout::or_repository(self.origin(), self.repository())
    }

    pub(super) fn tip(&self) -> Result<Rev> {
        find_rev(self.repository(), &self.full_name())?.ok_or_else(|| {
            Error::new(Code::GitFailed, format!("the branch `{}` is gone", self.base()))
                .hint("make it again, and retry the lane")
        })
    }

    /// Whether the target has this commit, which is then the person's code. A lane's own branch is a worker's.
    pub(in crate::work) fn has_landed(&self, commit: &str) -> Result<bool> {
        Ok(!self.base().starts_with(BRANCHES) && self.has(commit)?)
    }

    pub(super) fn has(&self, commit: &str) -> Result<bool> {
        find_ref(self.repository(), &self.full_name())?
            .map_or(Ok(false), |tip| is_ancestor(self.repository(), commit, &tip))
    }

    /// While the remote is down, work goes on from what was last fetched. Only a landing has to wait for it.
    pub(super) fn fetch_if_possible(&self) {
        let _ = Remote::of(self).map(|remote| remote.fetch());
    }

    pub(in crate::work) fn look(&self) -> Result<Tip> {
        self.fetch_if_possible();
        Ok(Tip { included: include::digest(&self.source())?, rev: self.tip()? })
    }
}

/// Finds a new lane's target, and checks that git has all that the lane needs. It makes nothing.
pub fn find(home: &Home, request: &TargetRequest) -> Result<FoundTarget> {
    let here = Checkout::around(&request.cwd)?;
    let within = request.cwd.strip_prefix(here.top()).unwrap_or(Path::new("")).to_owned();
    let branch = match (&request.into, here.branch()?) {
        (Some(named), _) => named.strip_prefix("refs/heads/").unwrap_or(named).to_owned(),
        (None, Some(checked_out)) => checked_out,
        (None, None) => return Err(Error::usage("no branch is checked out to land on").hint("add --into BRANCH")),
    };
    // A worker's clone has only a copy of any branch but its own.
    let (source, cwd) = match &request.enclosing {
        Some((outer, own_branch)) if branch != *own_branch => {
            let top = outer.source().top();
            (outer.source(), Some(top.join(&within)).filter(|cwd| cwd.is_dir()).unwrap_or(top))
        }
        _ => (here, request.cwd.clone()),
    };
    let is_well_formed = refs::is_valid(format!("refs/heads/{branch}"));
    let own_branch = format!("{BRANCHES}{}", request.lane);
    if !is_well_formed || branch == "HEAD" || branch.starts_with('-') || Path::new(&own_branch).starts_with(&branch) {
        return Err(Error::usage(format!("`{}` cannot be the branch to land on", text::clip(&branch, 120))));
    }
    require_identity(&source)?;
    // Another lane's branch is never pushed.
    let remote = (request.pushes && !branch.starts_with(BRANCHES))
        .then(|| remote::choose(&Config::of(&source.root)?, &branch, request.remote.as_deref()));
    let target = Target { remote: remote.transpose()?, branch, source, stacked_on: None };
    if let Some(remote) = Remote::of(&target).filter(|_| request.is_new) {
        remote.fetch().and_then(|()| remote.try_pushing())?;
    }
    let exists = find_ref(target.repository(), &target.full_name())?.is_some();
    if !exists {
        require_not_remote(&target)?;
    }
    let planned = worktree::plan(home, &target.source, &request.lane, exists.then(|| target.full_name()).as_deref())?;
    let mut warnings = Vec::new();
    if request.is_new {
        worktree::require_vacant(&planned)?;
        warnings = include::warnings(&target.source)?;
        warnings.extend(remote::compare_with_local(&target));
    }
    warnings.extend(vet_protection(target.repository(), &planned.base_commit, request, &within)?);
    let occupied = occupied_among(&request.others, &planned)?;
    let start_branch = planned.base.strip_prefix("refs/heads/").filter(|_| !exists).map(String::from);
    let start = (!exists).then_some(planned.base_commit);
    Ok(FoundTarget { target, start, start_branch, cwd, warnings, cannot_be_confined: None, occupied })
}

/// The names that have a branch, or a folder beside the planned one.
fn occupied_among(names: &[String], planned: &Worktree) -> Result<Vec<String>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let folder = format!("refs/heads/{BRANCHES}");
    let branches = refs::list(&planned.repository, &folder)?;
    let is_occupied = |name: &&String| {
        branches.contains_key(&Path::new(&folder).join(name))
            || planned.path.with_file_name(name).symlink_metadata().is_ok()
    };
    Ok(names.iter().filter(is_occupied).cloned().collect())
}

fn require_identity(source: &Checkout) -> Result<()> {
    for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
        if git_with(&source.root, &["user.useConfigOnly=true"], &["var", role]).run().is_err() {
            return Err(Error::new(Code::UsageNoIdentity, "git has no name and email for the commits of a lane")
                .hint("git config --global user.name NAME; git config --global user.email EMAIL"));
        }
    }
    Ok(())
}

/// Refuses a remote branch's name as a new target, since the new branch would start from HEAD and not from the remote.
fn require_not_remote(target: &Target) -> Result<()> {
    let named = &target.branch;
    let bare = named.trim_start_matches("refs/").trim_start_matches("remotes/");
    for (remote, _) in Config::of(&target.source.root)?.named("remote", "url") {
        let local = match bare.strip_prefix(&format!("{remote}/")) {
            Some(local) => local,
            None if find_ref(target.repository(), &format!("refs/remotes/{remote}/{named}"))?.is_some() => named,
            None => continue,
        };
        let why = format!("`{named}` is a branch of the remote {remote}, and a lane lands on a local one");
        let hint = format!("use --into {local}; if you have no such branch: git branch {local} {remote}/{local}");
        return Err(Error::usage(why).hint(hint));
    }
    match find_ref(target.repository(), &format!("refs/remotes/{bare}"))? {
        Some(_) => Err(Error::usage(format!("`{named}` is a remote branch, and a lane lands on a local one"))),
        None => Ok(()),
    }
}

/// Refuses a pattern that protects nothing because of how it was written, and warns of any other that matches no file.
fn vet_protection(repository: &Path, commit: &str, request: &TargetRequest, within: &Path) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if request.protect.is_empty() {
        return Ok(warnings);
    }
    let empty = empty_tree_beside(commit);
    let matches = |glob: &str| changed_paths(repository, &empty, commit, &[glob.into()]).map(|paths| !paths.is_empty());
    for glob in &request.protect {
        let from_here = within.join(glob.trim_start_matches("./")).display().to_string();
        let may_mean_here =
            request.typed.contains(glob) && !within.as_os_str().is_empty() && !glob.starts_with(['*', '/']);
        match (matches(glob)?, may_mean_here && matches(&from_here)?, globs::foreign_syntax_in(glob)) {
            (true, false, _) => {}
            (true, true, _) => warnings
                .push(format!("warning: `{glob}` is protected at the repository's top, and `{from_here}` is not")),
            (false, true, _) => {
                let why = format!("`{glob}` protects nothing, since a pattern starts at the repository's top");
                return Err(Error::usage(why).hint(format!("--protect '{from_here}'")));
            }
            (false, false, Some(why)) => return Err(Error::usage(format!("`{glob}` protects nothing: it {why}"))),
            (false, false, None) => warnings.push(format!("warning: the protected `{glob}` matches no file so far")),
        }
    }
    Ok(warnings)
}

/// Creates the target's branch. It is no error if another lane has just created it.
pub fn create(FoundTarget { target, start, .. }: &FoundTarget) -> Result<()> {
    let Some(start) = start else { return Ok(()) };
    let created = create_branch(target.repository(), &target.branch, start);
    if tip(target.repository(), &target.branch)?.is_some() { Ok(()) } else { created }
}
