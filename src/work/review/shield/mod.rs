//! The files that a reviewer gets in its folder: those of the change, less whatever would let the change configure it.
//!
//! A file that instructs an agent is the base's version, and so is whatever it links to or imports. A file that gives
//! an agent settings is absent, since even the base's version could run one of the change's scripts. A
//! `.gitattributes` above the base's instructions is the base's too, since it can make git convert them on checkout.

mod referenced;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::references::is_document;
use crate::base::error::Result;
use crate::base::path_names::{Names, fold_case};
use crate::config::AgentFiles;
use crate::core::job::Change;
use crate::work::git::entries::{Difference, Entry, Tree, between, changed_by, list_tree, store_tree};
use referenced::Referenced;

pub struct Shield {
    /// The tree to check out.
    pub tree: String,
    /// Instructions that the change adds, edits or deletes, and that the reviewer has as the base has them.
    pub from_base: Vec<String>,
    /// Settings that the change adds or edits, and that the reviewer does not have.
    pub withheld: Vec<String>,
    /// The folder differs from the change, if only by lacking settings that the change does not touch.
    pub has_effect: bool,
}

impl Shield {
    pub fn build(change: &Change, files: &AgentFiles) -> Result<Self> {
        let checkout = &change.checkout.root;
        let base = list_tree(checkout, &change.base_tree)?;
        let classifier = Classifier::new(checkout, &base, files)?;
        let differences = between(checkout, &change.base_tree, &change.tree)?;
        let touched = BTreeSet::from_iter(differences.iter().map(|one| one.path.as_os_str()));
        let untouched = base.iter().filter(|(path, _)| !touched.contains(path.as_os_str()));
        let untouched = untouched.map(|(path, entry)| (path, Some(entry), Some(entry)));

        let (mut corrections, mut from_base, mut withheld) = (Vec::new(), Vec::new(), Vec::new());
        for (path, old, new) in
            differences.iter().map(|one| (&one.path, one.before.as_ref(), one.after.as_ref())).chain(untouched)
        {
            let is_link = old.is_some_and(Entry::is_link) || new.is_some_and(Entry::is_link);
            let (entry, noted_in) = match classifier.treatment(path, is_link) {
                Treatment::AsInBase if old != new => (old, &mut from_base),
                Treatment::Absent if new.is_some() => (None, &mut withheld),
                _ => continue,
            };
            noted_in.extend((old != new).then(|| path.display().to_string()));
            corrections.push(Difference { path: path.clone(), before: new.cloned(), after: entry.cloned() });
        }
        if corrections.is_empty() {
            return Ok(Self { tree: change.tree.clone(), from_base, withheld, has_effect: false });
        }
        let changed = changed_by(base, differences);
        let mut shielded = changed_by(changed.clone(), corrections);
        for obstacle in obstacles(&shielded, &changed) {
            if shielded.remove(&obstacle).is_some() {
                withheld.push(obstacle.display().to_string());
            }
        }

        let has_effect = shielded != changed;
        let tree = if has_effect { store_tree(&change.checkout.repository, shielded)? } else { change.tree.clone() };
        Ok(Self { tree, from_base, withheld, has_effect })
    }
}

/// The change may have a file where the base has a folder of instructions, or the reverse. A tree cannot hold both, so
/// this gives the entries of the change that have to go.
fn obstacles(shielded: &Tree, changed: &Tree) -> Vec<PathBuf> {
    let mut obstacles = Vec::new();
    for path in shielded.keys() {
        if let Some(file) = path.ancestors().skip(1).find(|above| shielded.contains_key(*above)) {
            let is_file_from_base = changed.get(file) != shielded.get(file);
            obstacles.push(if is_file_from_base { path.clone() } else { file.to_owned() });
        }
    }
    obstacles
}

#[derive(PartialEq)]
enum Treatment {
    AsChanged,
    AsInBase,
    Absent,
}

struct Classifier {
    instructions: Names,
    settings: Names,
    referenced: Referenced,
    /// The `.gitattributes` files that could apply to a file that is kept as the base has it, in folded case.
    attribute_files: BTreeSet<PathBuf>,
}

impl Classifier {
    fn new(checkout: &Path, base: &Tree, files: &AgentFiles) -> Result<Self> {
        let instructions = Names::new(&files.instructions);
        let referenced = Referenced::find(checkout, base, &instructions)?;
        let settings = Names::new(&files.settings);
        let mut classifier = Self { instructions, settings, referenced, attribute_files: BTreeSet::new() };
        for (path, entry) in base {
            if entry.is_file() && classifier.treatment(path, false) == Treatment::AsInBase {
                for folder in fold_case(path).ancestors().skip(1) {
                    classifier.attribute_files.insert(folder.join(".gitattributes"));
                }
            }
        }
        Ok(classifier)
    }

    fn treatment(&self, path: &Path, is_link: bool) -> Treatment {
        let path = fold_case(path);
        let is_referenced = self.referenced.contains(&path);
        if self.instructions.covers(&path) || self.attribute_files.contains(&path) {
            return Treatment::AsInBase;
        }
        if self.settings.covers(&path) {
            return if is_referenced && is_document(&path) { Treatment::AsInBase } else { Treatment::Absent };
        }
        if is_link && self.settings.leads_through(&path) {
            return Treatment::Absent;
        }
        let is_link_to_instructions =
            is_link && (self.instructions.leads_through(&path) || self.referenced.leads_through(&path));
        if is_referenced || is_link_to_instructions { Treatment::AsInBase } else { Treatment::AsChanged }
    }
}
