//! By-products: what the set-up, the hook and the check write when they run on the target itself. They do not land.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::globs::Globs;

/// The ends of the names of files that merges, patches, editors and shells leave behind.
const LITTER: [&str; 6] = [".orig", ".rej", ".swp", "~", "nohup.out", ".DS_Store"];

/// What a baseline has written. Paths start at the repository's top, and a folder's ends in a slash. This is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ByProducts {
    /// New files, and new folders with all that they may come to hold.
    pub created: BTreeSet<String>,
    /// New folders that git does not ignore. Their files are listed in `created`, since a worker may add its own there.
    pub folders: BTreeSet<String>,
    /// The ignore rules that cover what was created, by the folder of the file that has them.
    pub rules: BTreeMap<String, BTreeSet<String>>,
    pub rewritten: BTreeSet<Rewrite>,
}

/// A tracked file that a command has changed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rewrite {
    pub path: String,
    /// The file's object id, or a submodule's commit. `after` is `None` if the file was deleted, or is a link.
    pub before: String,
    pub after: Option<String>,
}

/// How an untracked path is related to the by-products.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kinship {
    /// The baseline created it.
    Created,
    /// An ignore rule that covers a by-product covers it too, as with the compiled form of a new source file.
    SameRule,
    /// It is in a folder that the baseline created, differs from one of its files only in numbers, as logs do, or is named
    /// like litter. It may be the worker's own.
    Alike,
    Unrelated,
}

impl ByProducts {
    pub fn extend(&mut self, more: Self) {
        self.created.extend(more.created);
        self.folders.extend(more.folders);
        self.rewritten.extend(more.rewritten);
        for (folder, patterns) in more.rules {
            self.rules.entry(folder).or_default().extend(patterns);
        }
    }

    pub fn has_created(&self, path: &str) -> bool {
        self.created.contains(path) || folders_above(path).any(|folder| self.created.contains(folder))
    }

    /// Whether the baseline has left this content in this tracked file.
    pub fn has_written(&self, path: &str, content: Option<&str>) -> bool {
        self.rewrites_of(path).any(|own| own.after.as_deref() == content)
    }

    /// Whether a check may rewrite a file in this way: its result or its starting point is the same as in the baseline.
    /// The second case covers a file that gets a timestamp.
    pub fn excuses(&self, rewrite: &Rewrite) -> bool {
        self.rewrites_of(&rewrite.path).any(|own| own.after == rewrite.after || own.before == rewrite.before)
    }

    fn rewrites_of(&self, path: &str) -> impl Iterator<Item = &Rewrite> {
        let first = Rewrite { path: path.into(), before: String::new(), after: None };
        self.rewritten.range(first..).take_while(move |own| own.path == path)
    }

    /// Gives a function that tells the kinship of a path.
    pub fn kinship(&self) -> impl Fn(&str) -> Kinship {
        let rules: Vec<_> = self.rules.iter().map(|(folder, patterns)| (folder, Globs::new(patterns))).collect();
        let shapes: BTreeSet<_> = self.created.iter().map(|path| shape_of(path)).collect();
        move |path| {
            let is_covered = |(folder, globs): &(&String, Globs)| {
                path.strip_prefix(folder.as_str()).is_some_and(|rest| !rest.is_empty() && globs.covers(rest))
            };
            if self.has_created(path) {
                Kinship::Created
            } else if rules.iter().any(is_covered) {
                Kinship::SameRule
            } else if folders_above(path).any(|folder| self.folders.contains(folder))
                || shapes.contains(&shape_of(path))
                || LITTER.iter().any(|end| path.ends_with(end))
            {
                Kinship::Alike
            } else {
                Kinship::Unrelated
            }
        }
    }
}

/// The path with one `0` for each word that has digits in it and is long enough to be a time or an id.
fn shape_of(path: &str) -> String {
    let is_number = |word: &str| {
        word.len() > 1
            && word.contains(|c: char| c.is_ascii_digit())
            && word.bytes().all(|byte| byte.is_ascii_hexdigit() || b"TZ".contains(&byte))
    };
    Vec::from_iter(path.split(['-', '_', '.', ':']).map(|word| if is_number(word) { "0" } else { word })).join("-")
}

/// `a/` and `a/b/` for `a/b/c`.
pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..=at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_sorted_by_what_the_baseline_made() {
        let made = ByProducts {
            created: ["node_modules/", "run.log", "run-4711.log", "docs/api.md"].map(String::from).into(),
            folders: ["docs/".to_owned()].into(),
            rules: [("web/".to_owned(), ["*.pyc".to_owned()].into())].into(),
            ..ByProducts::default()
        };
        let kinship = made.kinship();
        assert_eq!(kinship("node_modules/new/index.js"), Kinship::Created);
        assert_eq!(kinship("docs/api.md"), Kinship::Created);
        assert_eq!(kinship("web/new/a.pyc"), Kinship::SameRule);
        assert_eq!([kinship("docs/guide.md"), kinship("run-815.log")], [Kinship::Alike; 2]);
        assert_eq!([kinship("a.pyc"), kinship("run.log.rs"), kinship("web/")], [Kinship::Unrelated; 3]);
    }
}
