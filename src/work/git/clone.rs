//! A private clone: a repository that borrows the objects of the person's, and has refs, a stash and settings of its own.
//! Only commits come out of it.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::config::{self, Config, Setting};
use super::{check_out, filters, folder, git, tips};
use crate::api::wire::Worktree;
use crate::base::error::{Context, Result};
use crate::core::gates::secrets::without_logins;
use crate::core::job::Checkout;

/// The sections and the keys of the repository's own settings that a clone gets. Others may hold a credential, or
/// lead back to the repository.
const COPIED_SECTIONS: [&str; 9] = ["diff", "filter", "i18n", "index", "lfs", "merge", "protocol", "submodule", "url"];
const COPIED_OF_CORE: &str = "attributesfile autocrlf checkroundtripencoding eol excludesfile safecrlf sparsecheckout \
    sparsecheckoutcone whitespace";
const COPIED_OF_REMOTES: [&str; 4] = ["url", "fetch", "promisor", "partialclonefilter"];
const COPIED_FILES: [&str; 3] = ["info/exclude", "info/attributes", "shallow"];

/// A worker's commits never land as they are, so they are not signed. Packing is off, since it runs in the background.
const OWN_SETTINGS: [(&str, &str); 5] = [
    ("commit.gpgSign", "false"),
    ("tag.gpgSign", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("core.logAllRefUpdates", "true"),
];

/// A branch's name, and its commit.
type Branch<'a> = (&'a str, &'a str);

/// Makes a clone at `path`, where nothing may be yet, with `own` checked out. `config` is that of `source`.
pub fn make(source: &Checkout, config: &Config, path: &Path, target: Branch, own: Branch) -> Result<()> {
    let (branch, commit) = own;
    fs::create_dir_all(path).context(format_args!("create {}", path.display()))?;
    let format = format!("--object-format={}", config.get("extensions.objectformat").unwrap_or("sha1"));
    git(path, &["init", "--quiet", "--template=", &format]).env("GIT_DEFAULT_REF_FORMAT", "files").run()?;

    let own = path.join(".git");
    let sparse_patterns = match config.flag("core.sparsecheckout") {
        Some(true) => Some(source.own_git_directory()?.join("info/sparse-checkout")),
        _ => None,
    };
    // The clone gets the tags, the target as each remote has it, the target itself, and its own branch.
    let wanted = ["refs/tags", &format!("refs/remotes/*/{}", target.0)];
    let mut refs = git(&source.root, &["for-each-ref", "--format=%(objectname) %(refname)"]).args(wanted).bytes()?;
    for (branch, commit) in [target, (branch, commit)] {
        refs.extend(format!("{commit} refs/heads/{branch}\n").bytes());
    }
    let write = || {
        for folder in ["info", "hooks"] {
            fs::create_dir_all(own.join(folder))?;
        }
        let objects = source.repository.join("objects");
        fs::write(own.join("objects/info/alternates"), [objects.as_os_str().as_bytes(), b"\n"].concat())?;
        fs::write(own.join("packed-refs"), refs)?;
        fs::write(own.join("HEAD"), format!("ref: refs/heads/{branch}\n"))?;
        fs::File::options().append(true).open(own.join("config"))?.write_all(settings(source, config).as_bytes())?;
        let copies = COPIED_FILES.map(|name| (source.repository.join(name), name));
        for (from, name) in copies.into_iter().chain(sparse_patterns.map(|from| (from, "info/sparse-checkout"))) {
            match fs::copy(from, own.join(name)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    };
    write().context(format_args!("prepare {}", own.display()))?;
    filters::share_keys(source, config, &own)?;
    check_out(path, &[commit]).run()
}

fn settings(source: &Checkout, config: &Config) -> String {
    let mut text = String::new();
    for Setting { key, value, .. } in config.0.iter().filter(|setting| is_copied(setting)) {
        let is_relative_address = key.starts_with("remote.") && key.ends_with(".url") && value.starts_with('.');
        let value =
            if is_relative_address { source.top().join(value).display().to_string() } else { without_logins(value) };
        text += &config::as_text(&without_logins(key), &value);
    }
    OWN_SETTINGS.iter().fold(text, |text, (key, value)| text + &config::as_text(key, value))
}

fn is_copied(setting: &Setting) -> bool {
    let (section, _, last) = config::split_key(&setting.key);
    match (&*setting.scope, section) {
        // The person's identity may depend on where the repository is.
        (_, "user" | "author" | "committer") => matches!(last, "name" | "email"),
        ("local" | "worktree", "core") => COPIED_OF_CORE.split(' ').any(|copied| copied == last),
        ("local" | "worktree", "remote") => COPIED_OF_REMOTES.contains(&last),
        ("worktree", _) => !matches!(section, "credential" | "http" | "include" | "includeif" | "hook"),
        ("local", _) => COPIED_SECTIONS.contains(&section),
        _ => false,
    }
}

/// Updates the clone's copies of the target's branch.
pub fn update_target(clone: &Worktree, target: &str, tip: &str) -> Result<()> {
    let format = "--format=update %(refname) %(objectname)";
    let mut updates = git(&clone.repository, &["for-each-ref", format, &format!("refs/remotes/*/{target}")]).bytes()?;
    updates.extend(format!("update refs/heads/{target} {tip}\n").bytes());
    git(&clone.path, &["update-ref", "--stdin"]).feed(&updates).run()
}

/// Copies a commit's objects from a clone to the repository, checking each. No ref changes.
///
/// `git fetch` would fail while any worktree of the repository is being added, and would leave a pack each time.
pub fn import(repository: &Path, clone: &Path, commit: &str) -> Result<()> {
    let lacking = git(clone, &["rev-list", "--objects", commit, "--not", "--alternate-refs", "--"]).bytes()?;
    let pack = git(clone, &["pack-objects", "--quiet", "--stdout", "--window=0"]).feed(&lacking);
    pack.pipe_to(git(repository, &["unpack-objects", "-q", "--strict"]))
}

/// The commits that only this clone has, as an id and a subject each. A stash counts if `with_stash`.
pub fn own_commits(clone: &Worktree, with_stash: bool) -> Result<Vec<String>> {
    let options = ["--oneline", "--ignore-missing", "--exclude=refs/tags/*", "--exclude=refs/remotes/*"];
    let list = tips::rev_list(&clone.path, &options).args((!with_stash).then_some("--exclude=refs/stash"));
    list.args(["--all", "--not", "--alternate-refs", &clone.base_commit, "--"]).lines()
}

/// The worktrees that were made from this clone, and that would lose their repository with it.
pub fn dependants(clone: &Worktree) -> Vec<PathBuf> {
    folder::linked_worktrees(&clone.path.join(".git")).filter(|path| path.exists()).collect()
}
