//! Which of a repository's files are its tests.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::check_text;
use super::globs::Globs;
pub use crate::api::wire::TestGlobs;

#[derive(Deserialize)]
pub struct Defaults {
    tests: Vec<String>,
    runners: Vec<String>,
    pub hook_settings: Vec<String>,
    pub hook_sections: Vec<String>,
    manifests: BTreeMap<String, Vec<String>>,
}

pub static DEFAULTS: LazyLock<Defaults> =
    LazyLock::new(|| toml::from_str(include_str!("test_files.toml")).expect("a test reads this file"));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Test,
    /// The file decides which tests run, and how.
    Runner,
    /// The file is a manifest, and only these sections of it decide which tests run.
    Manifest(&'static [String]),
}

pub struct TestFiles {
    has_defaults: bool,
    tests: Globs,
    runners: Globs,
    scripts: Vec<String>,
}

impl TestFiles {
    pub fn new(globs: &TestGlobs, checks: &[String]) -> Self {
        Self {
            has_defaults: globs.configured.is_none(),
            tests: Globs::new(globs.configured.as_ref().unwrap_or(&DEFAULTS.tests).iter().chain(&globs.added)),
            runners: Globs::new(&DEFAULTS.runners),
            scripts: checks.iter().flat_map(|check| check_text::scripts(check)).collect(),
        }
    }

    /// The scripts that the checks run, if those count as tests.
    pub fn scripts(&self) -> &[String] {
        if self.has_defaults { &self.scripts } else { &[] }
    }

    /// Whether a change to this file can keep other tests from running.
    pub fn decides_which_run(&self, path: &str) -> bool {
        self.role_of(path) != Some(Role::Test) || self.scripts.iter().any(|script| script == path)
    }

    pub fn role_of(&self, path: &str) -> Option<Role> {
        let is_listed = self.tests.covers(path);
        if !is_listed && !self.has_defaults {
            return None;
        }
        if let Some(sections) = DEFAULTS.manifests.get(path.rsplit('/').next()?) {
            return Some(Role::Manifest(sections));
        }
        if self.runners.covers(path) {
            return Some(Role::Runner);
        }
        (is_listed || self.scripts.iter().any(|script| script == path)).then_some(Role::Test)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_defaults_know_the_common_languages_and_the_checks_script() {
        let files = TestFiles::new(&TestGlobs::default(), &["sh ci/verify.sh".into()]);
        for path in ["tests/a.rs", "app/test_a.py", "a_test.go", "src/a.test.ts", "a/CartTest.java", "ci/verify.sh"] {
            assert_eq!(files.role_of(path), Some(Role::Test), "{path}");
        }
        assert_eq!(
            [files.role_of("tests/conftest.py"), files.role_of("a/.cargo/config.toml")],
            [Some(Role::Runner); 2]
        );
        assert!(matches!(files.role_of("web/package.json"), Some(Role::Manifest(_))));
        assert_eq!([files.role_of("src/latest.java"), files.role_of("contest/a.py")], [None; 2]);
    }

    #[test]
    fn configured_globs_replace_the_defaults_and_flags_add() {
        let globs = TestGlobs { configured: Some(vec!["qa".into()]), added: vec!["*.chk".into()] };
        let files = TestFiles::new(&globs, &[]);
        assert_eq!([files.role_of("qa/a"), files.role_of("a.chk")], [Some(Role::Test); 2]);
        assert_eq!([files.role_of("tests/a.py"), files.role_of("Makefile")], [None; 2]);
    }
}
