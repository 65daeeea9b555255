//! Patterns of paths, as `--tests` and `--cache` take them and as `.gitignore` has them.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// CI runs these with the forge's secrets, as soon as they are pushed.
pub const OF_CI: [&str; 14] = [
    ".github/workflows",
    ".github/actions",
    ".gitea/workflows",
    ".forgejo/workflows",
    ".gitlab-ci.yml",
    ".gitlab/ci",
    ".circleci",
    ".buildkite",
    ".woodpecker*",
    ".drone.yml",
    ".travis.yml",
    "Jenkinsfile",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
];

/// Whether lanemux protects this by itself, in a repository that may have no such file.
pub fn is_built_in(glob: &str) -> bool {
    glob == crate::config::PROJECT_FILE || OF_CI.contains(&glob)
}

/// A pattern with no slash matches at any depth, and one that matches a folder covers all that is in it.
pub struct Globs(Gitignore);

impl Globs {
    /// A pattern that cannot be read matches nothing. [`mistake_in`] refuses those that a person gives.
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut builder = GitignoreBuilder::new("");
        for pattern in patterns {
            let pattern = pattern.as_ref();
            let anchored = pattern.strip_prefix("./").map(|rest| format!("/{rest}"));
            let _ = builder.add_line(None, anchored.as_deref().unwrap_or(pattern));
        }
        Self(builder.build().unwrap_or_else(|_| Gitignore::empty()))
    }

    /// `path` starts at the repository's top. A folder's path ends in a slash.
    pub fn covers(&self, path: &str) -> bool {
        self.0.matched_path_or_any_parents(path.trim_matches('/'), path.ends_with('/')).is_ignore()
    }
}

/// Says why this pattern is invalid, whatever the repository holds.
pub fn mistake_in(pattern: &str) -> Option<&'static str> {
    let parts = || pattern.split('/');
    if parts().all(|part| matches!(part.trim(), "" | ".")) || parts().any(|part| part == "..") {
        return Some("is no path within the repository");
    }
    if pattern.contains(char::is_control) {
        return Some("has a control character in it");
    }
    (pattern.trim() != pattern).then_some("starts or ends with a space")
}

/// What was probably meant by a pattern that matches nothing, if it was typed in another tool's syntax.
pub fn foreign_syntax_in(pattern: &str) -> Option<&'static str> {
    let is_list = pattern.contains([',', ';', '|', ' ']) || (pattern.contains('{') && pattern.contains('}'));
    if is_list {
        Some("reads as a list; give each pattern by itself")
    } else if pattern.contains('\\') {
        Some("has a backslash; separate folders with /")
    } else if pattern.starts_with(['/', '~', '$']) {
        Some("is an absolute path; write it from the repository's top")
    } else if pattern.starts_with(['!', '^', ':']) {
        Some("starts with an operator, and a pattern has none")
    } else if pattern.starts_with(['"', '\'', '“', '‘']) {
        Some("still has its quotes")
    } else if pattern.contains("//")
        || pattern.contains("/./")
        || pattern.matches('[').count() > pattern.matches(']').count()
    {
        Some("is not well formed")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_matches_at_any_depth_and_a_path_from_the_top() {
        let globs = Globs::new(["target", "web/dist", "./only", "*.snap"]);
        for path in ["target/", "a/target/debug/x", "web/dist/", "only/x", "a/b.snap"] {
            assert!(globs.covers(path), "{path}");
        }
        for path in ["targets/", "a/web/dist/", "a/only/x", "snap"] {
            assert!(!globs.covers(path), "{path}");
        }
    }
}
