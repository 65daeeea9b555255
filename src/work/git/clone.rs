//! A private clone: a repository that borrows the objects of the person's, and has refs, a stash and settings of its own.
//! Only commits come out of it.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Git;
use super::config::{self, Config, Setting};
use super::store::objects::is_id;
use super::store::refs::{self, Refs};
use super::{check_out, filters, folder, git, tips};
use crate::api::wire::Worktree;
use crate::base::error::{Code, Error};
use crate::base::error::{Context, Result};
use crate::base::home::Home;
use crate::core::gates::secrets::without_logins;
use crate::core::job::Checkout;
use crate::core::job::Confinement;
use crate::work::sandbox::{Terms, Visit};

/// The sections and the keys of the repository's own settings that a clone gets. Others may hold a credential, or
/// lead back to the repository.
const COPIED_SECTIONS: [&str; 9] = ["diff", "filter", "i18n", "index", "lfs", "merge", "protocol", "submodule", "url"];
const COPIED_OF_CORE: &str = "attributesfile autocrlf checkroundtripencoding eol excludesfile safecrlf sparsecheckout \
    sparsecheckoutcone whitespace";
const COPIED_OF_REMOTES: [&str; 4] = ["url", "fetch", "promisor", "partialclonefilter"];
const COPIED_FILES: [&str; 3] = ["info/exclude", "info/attributes", "shallow"];

/// A careless `git push` in a clone fails, and git's error shows these words.
const NO_PUSHING: &str = "/dev/null/nothing is pushed from this clone";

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
    let mut refs = refs::list(&source.root, "refs/tags")?;
    refs.extend(copies_of_remotes(&source.root, target.0)?);
    refs.extend(
        [target, (branch, commit)].map(|(branch, commit)| (format!("refs/heads/{branch}").into(), commit.into())),
    );
    let line = |(name, id): (&PathBuf, &String)| [id.as_bytes(), b" ", name.as_os_str().as_bytes(), b"\n"].concat();
    let refs = Vec::from_iter(refs.iter().flat_map(line));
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

/// This branch as each remote has it.
fn copies_of_remotes(repository: &Path, branch: &str) -> Result<Refs> {
    let mut refs = refs::list(repository, "refs/remotes")?;
    refs.retain(|name, _| name.iter().skip(3).eq(Path::new(branch)));
    Ok(refs)
}

fn settings(source: &Checkout, config: &Config) -> String {
    let mut text = String::new();
    for Setting { key, value, .. } in config.0.iter().filter(|setting| is_copied(setting)) {
        let is_relative_address = key.starts_with("remote.") && key.ends_with(".url") && value.starts_with('.');
        let value =
            if is_relative_address { source.top().join(value).display().to_string() } else { without_logins(value) };
        text += &config::as_text(&without_logins(key), &value);
        if let Some(remote) = key.strip_suffix(".url").filter(|_| key.starts_with("remote.")) {
            text += &config::as_text(&format!("{remote}.pushurl"), NO_PUSHING);
        }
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

/// Prepares a new clone for the sandbox, where the person's home is absent. The clone gets their global settings too.
pub fn terms_for_sandbox(
    home: &Home,
    source: &Checkout,
    config: &Config,
    clone: &Path,
    confinement: &Confinement,
) -> Result<Terms> {
    let is_global = |setting: &&Setting| matches!(&*setting.scope, "system" | "global");
    let as_local =
        |setting: &Setting| Setting { scope: "local".into(), key: setting.key.clone(), value: setting.value.clone() };
    let global = Config(config.0.iter().filter(is_global).map(as_local).collect());
    let own = clone.join(".git/config");
    let mut text = settings(source, &global) + &fs::read_to_string(&own).context("read the clone's settings")?;
    let mut for_git = [source.object_stores(), filters::keys(source, config)?].concat();
    for (key, usual_name) in [("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")] {
        let usual = || Some(directories::BaseDirs::new()?.config_dir().join("git").join(usual_name));
        if let Some(file) = config.path(key).or_else(usual).filter(|file| file.is_absolute() && file.is_file()) {
            text += &config::as_text(key, &file.to_string_lossy());
            for_git.push(file);
        }
    }
    fs::write(own, text).context("write the clone's settings")?;
    Ok(Terms { home: home.clone(), source: source.clone(), confinement: confinement.clone(), for_git })
}

/// Gives a new clone's first commit the name that its worker is told for the target.
pub fn name_start(clone: &Worktree, branch: &str) -> Result<()> {
    git(&clone.path, &["update-ref", &format!("refs/heads/{branch}"), &clone.base_commit]).run()
}

/// The input for `git update-ref --stdin` that brings a clone's copies of the target's branch up to date.
pub fn updates_of_target(repository: &Path, target: &str, tip: &str) -> Result<String> {
    let copies = copies_of_remotes(repository, target)?;
    let mut updates = Vec::from_iter(copies.iter().map(|(name, id)| format!("update {} {id}", name.display())));
    updates.push(format!("update refs/heads/{target} {tip}\n"));
    Ok(updates.join("\n"))
}

/// The tips of all of the repository's refs, as input that makes `git rev-list --stdin` leave out what they lead to.
pub fn known_tips(repository: &Path) -> Result<String> {
    Ok(refs::list(repository, "refs")?.values().map(|id| format!("^{id}\n")).collect())
}

/// A `rev-list` in a clone, of what the repository lacks. `known` is from [`known_tips`].
pub(super) fn list_unknown(clone: &Path, known: &str) -> Git {
    tips::rev_list(clone, &["--ignore-missing", "--stdin"]).feed(known.as_bytes())
}

/// Copies a commit's objects from a clone to the repository, checking each. No ref changes.
///
/// `git fetch` would fail while any worktree of the repository is being added, and would leave a pack each time.
pub fn import(visit: &mut Visit, clone: &Worktree, commit: &str) -> Result<()> {
    require_id(commit)?;
    let pack = visit.fetch(write_pack, (clone.path.clone(), commit.into(), known_tips(&clone.repository)?))?;
    git(&clone.repository, &["unpack-objects", "-q", "--strict"]).read_from(pack)
}

pub(super) fn write_pack(((clone, commit, known), file): ((PathBuf, String, String), PathBuf)) -> Result<()> {
    let lacking = list_unknown(&clone, &known).args(["--objects", &commit, "--"]).bytes()?;
    git(&clone, &["pack-objects", "--quiet", "--stdout", "--window=0"]).feed(&lacking).write_to(&file)
}

/// What a confined folder gives for an object's id could be any text, such as an option or the name of a branch.
pub fn require_id(id: &str) -> Result<()> {
    if is_id(id) {
        return Ok(());
    }
    Err(Error::new(Code::GitFailed, "git in the sandbox has named no commit"))
}

/// The objects of a commit, less those of the `known` commits and trees, as a pack.
pub fn pack(clone: &Path, commit: &str, known: &[&str]) -> Result<Vec<u8>> {
    let wanted = format!("{commit}\n--not\n{}\n", known.join("\n"));
    git(clone, &["pack-objects", "--quiet", "--stdout", "--revs", "--window=0"]).feed(wanted.as_bytes()).bytes()
}

/// Stores the objects of a pack, checking each.
pub fn unpack(repository: &Path, pack: &[u8]) -> Result<()> {
    git(repository, &["unpack-objects", "-q", "--strict"]).feed(pack).run()
}

/// The commits that only this clone has, as an id and a subject each. A stash counts if `with_stash`.
pub fn own_commits(clone: &Worktree, known: &str, with_stash: bool) -> Result<Vec<String>> {
    let list =
        list_unknown(&clone.path, known).args(["--oneline", "--exclude=refs/tags/*", "--exclude=refs/remotes/*"]);
    list.args((!with_stash).then_some("--exclude=refs/stash"))
        .args(["--all", "--not", &clone.base_commit, "--"])
        .lines()
}

/// The worktrees that were made from this clone, and that would lose their repository with it.
pub fn dependants(clone: &Worktree) -> Vec<PathBuf> {
    folder::linked_worktrees(&clone.path.join(".git")).filter(|path| path.exists()).collect()
}
