//! The person's `pre-commit` and `commit-msg` hooks, and the state of a check's checkout in which they run.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::combine::with_old_sections;
use super::objects::scratch_commit;
use super::status::Status;
use crate::base::error::Result;
use crate::core::gates::by_products::ByProducts;
use crate::core::gates::check_text;
use crate::core::gates::globs::Globs;
use crate::core::gates::test_files::DEFAULTS;
use crate::core::job::{Checkout, Rev};
use crate::work::git::config::Config;
use crate::work::git::entries::{Difference, Replacement, between, staged, tree_with};
use crate::work::git::{check_out, git};
use crate::work::runner::Invocation;
use crate::work::without_dots;

pub const PRE_COMMIT: &str = "pre-commit";
pub const COMMIT_MSG: &str = "commit-msg";

#[derive(Default, Serialize, Deserialize)]
pub struct Hooks {
    /// Where a hook is looked for, in order.
    folders: Vec<PathBuf>,
    /// The hook folders that lie within the checkout, as paths from its top.
    tracked: Vec<PathBuf>,
    /// The event and the shell command of each hook that git's configuration names.
    configured: Vec<(String, String)>,
}

impl Hooks {
    /// The hooks of the person's repository, for a check in `checkout`. `config` is that of `source`.
    pub fn of(source: &Checkout, config: &Config, checkout: &Path) -> Self {
        let is_enabled = |name: &str| config.flag(&format!("hook.{name}.enabled")) != Some(false);
        let configured = config.named("hook", "event").filter(|(name, event)| is_enabled(name) && is_enabled(event));
        let with_command =
            |(name, event): (&str, &str)| Some((event.into(), config.get(&format!("hook.{name}.command"))?.into()));
        let mut hooks = Self { configured: configured.filter_map(with_command).collect(), ..Self::default() };
        if let Some(relative) = hooks.add_folder(config, checkout, &source.repository) {
            // A tool may have made the folder in the person's checkout alone.
            hooks.folders.push(source.top().join(relative));
        }
        hooks
    }

    /// Adds the hooks that the set-up has installed in the checkout, for the events that the person has none for.
    pub fn add_installed(&mut self, checkout: &Path) -> Result<()> {
        self.add_folder(&Config::of(checkout)?, checkout, &checkout.join(".git"));
        Ok(())
    }

    /// Gives the folder if it is relative to a checkout's top.
    fn add_folder(&mut self, config: &Config, checkout: &Path, repository: &Path) -> Option<PathBuf> {
        let folder = config.path("core.hookspath").unwrap_or_else(|| repository.join("hooks"));
        self.folders.push(checkout.join(&folder));
        let relative = folder.is_relative().then(|| folder.strip_prefix("./").unwrap_or(&folder).to_owned());
        self.tracked.extend(relative.clone());
        relative
    }

    fn file_for(&self, event: &str) -> Option<PathBuf> {
        let is_executable =
            |file: &PathBuf| file.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
        self.folders.iter().map(|folder| folder.join(event)).find(is_executable)
    }

    /// The hooks' files. Husky's hooks pass on to the folder above their own, so a file of the same name there counts too.
    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let files = [PRE_COMMIT, COMMIT_MSG].into_iter().filter_map(|event| Some((self.file_for(event)?, event)));
        files.flat_map(|(file, event)| [without_dots(&file.with_file_name("..").join(event)), file])
    }

    /// What a sandbox has to have of the person's files for the hooks to run. Without it they would be passed over.
    pub fn needed_outside(&self, checkout: &Path) -> Vec<PathBuf> {
        // The files are looked up in each folder, since the set-up may yet change which of them the checkout has.
        let folders = self.folders.iter().filter(|folder| !folder.starts_with(checkout));
        let each = folders.map(|folder| Self { folders: vec![folder.clone()], ..Self::default() });
        let files: Vec<_> =
            each.flat_map(|hooks| Vec::from_iter(hooks.files())).filter(|file| file.is_file()).collect();
        let link_targets = files.iter().filter_map(|file| file.canonicalize().ok());
        let folders = self.folders.iter().filter(|folder| files.iter().any(|file| file.starts_with(folder))).cloned();
        folders.chain(link_targets).chain(files.clone()).collect()
    }

    /// The paths in the checkout that the hooks run as scripts.
    fn scripts(&self) -> Vec<String> {
        let texts = self
            .files()
            .filter_map(|file| std::fs::read_to_string(file).ok())
            .chain(self.configured.iter().map(|(_, script)| script.clone()));
        texts.flat_map(|text| check_text::scripts(&text.replace("$(git rev-parse --show-toplevel)", "."))).collect()
    }

    /// Whether a checkout could turn out to have a hook, with no set-up.
    pub fn may_exist(&self) -> bool {
        !self.tracked.is_empty() || self.exist()
    }

    pub fn exist(&self) -> bool {
        [PRE_COMMIT, COMMIT_MSG].iter().any(|event| !self.commands(event, &[]).is_empty())
    }

    /// The commands of this event's hooks. Each runs in a shell, since git also runs a script that has no `#!` line.
    pub fn commands(&self, event: &str, arguments: &[&str]) -> Vec<Invocation> {
        let shell = |script: &str, name: &str| {
            Invocation::new([&["/bin/sh", "-c", script, name], arguments].concat()).set("GIT_EDITOR", ":")
        };
        let configured = self.configured.iter().filter(|(own, _)| own == event);
        let mut commands: Vec<_> = configured.map(|(_, script)| shell(&format!("{script} \"$@\""), event)).collect();
        commands.extend(self.file_for(event).map(|file| shell("\"$0\" \"$@\"", &file.to_string_lossy())));
        commands
    }
}

/// A check's checkout with HEAD at the target and the change staged, as just before a commit.
pub struct Staged<'a> {
    checkout: &'a Path,
    onto: &'a Rev,
    merged: &'a Rev,
    /// The merge, with the target's hook files.
    tree: String,
    /// What the set-up has written.
    before: ByProducts,
}

impl<'a> Staged<'a> {
    pub fn new(checkout: &'a Path, hooks: &Hooks, onto: &'a Rev, merged: &'a Rev) -> Result<Self> {
        let repository = &checkout.join(".git");
        let settings = Globs::new(&DEFAULTS.hook_settings);
        let is_hook_file = |path: &Path| {
            settings.covers(&path.to_string_lossy()) || hooks.tracked.iter().any(|folder| path.starts_with(folder))
        };
        let changes = between(repository, &onto.tree, &merged.tree)?;
        let mut tree = merged.tree.clone();
        let mut restore = |restored: Vec<Replacement>| {
            if restored.is_empty() {
                return Ok(());
            }
            let next = tree_with(repository, &tree, &restored)?;
            check_out(checkout, &[&std::mem::replace(&mut tree, next), &tree]).run()
        };
        let as_before = |is_wanted: &dyn Fn(&Path) -> bool| -> Vec<Replacement> {
            let old_version = |change: &Difference| (change.path.clone(), change.before.clone());
            changes.iter().filter(|change| is_wanted(&change.path)).map(old_version).collect()
        };
        let mut settings = as_before(&is_hook_file);
        if let Some(manifest) = changes.iter().find(|one| one.path == Path::new("package.json")) {
            settings.extend(with_old_sections(repository, manifest, &DEFAULTS.hook_sections)?);
        }
        restore(settings)?;
        let scripts = hooks.scripts();
        restore(as_before(&|path| scripts.iter().any(|script| path == Path::new(script))))?;
        git(checkout, &["update-ref", "HEAD", &onto.commit]).run()?;
        let before = Status::of(checkout, None)?.into_by_products(checkout, None)?;
        Ok(Self { checkout, onto, merged, tree, before })
    }

    /// What the hook has rewritten or staged, as two commits of the checkout. `by_products` are no part of that.
    pub fn rewrite(&self, by_products: &ByProducts) -> Result<Option<(String, String)>> {
        let mut by_products = by_products.clone();
        by_products.extend(self.before.clone());
        let edited = Status::of(self.checkout, None)?.edited;
        let stage = git(self.checkout, &["update-index", "--remove", "-z", "--stdin"]);
        stage.feed_paths(edited.iter().map(|(path, _)| path)).run()?;

        let mut changes = staged(self.checkout, &[&self.tree])?;
        let unstaged = changes.extract_if(.., |change| change.is_by_product(&by_products));
        let unstaged = Vec::from_iter(unstaged.map(|change| (change.path, change.before)));
        git(self.checkout, &["update-index"]).replace_entries(&unstaged, self.tree.len())?;
        if changes.is_empty() {
            return Ok(None);
        }
        let before = scratch_commit(self.checkout, self.tree.clone(), &self.onto.commit)?.commit;
        let after = scratch_commit(self.checkout, git(self.checkout, &["write-tree"]).text()?, &before)?.commit;
        Ok(Some((before, after)))
    }

    /// Restores the merge's own hook files and moves HEAD to the merge, for the check.
    pub fn commit(self) -> Result<()> {
        if self.tree != self.merged.tree {
            check_out(self.checkout, &[&self.tree, &self.merged.tree]).run()?;
        }
        git(self.checkout, &["update-ref", "HEAD", &self.merged.commit]).run()
    }
}
