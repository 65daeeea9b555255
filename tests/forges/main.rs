//! Lanes against a real Gitea, and against a stand-in for GitHub. Run it with `tests/forges/run`, which provides those and a
//! network of their own.

/// Makes a test for each forge of each function that takes a `Kind`.
macro_rules! on_both_forges {
    ($($test:ident),+ $(,)?) => {
        mod gitea {
            $(#[test] fn $test() { super::$test(crate::site::Kind::Gitea) })+
        }
        mod github {
            $(#[test] fn $test() { super::$test(crate::site::Kind::GitHub) })+
        }
    };
}

mod a_night;
mod bad_input;
mod gitea_server;
mod gitea_traps;
mod github_traps;
mod issues;
mod requests;
mod site;
mod stacks;
mod stand_in;
#[allow(dead_code, unused_imports, reason = "these tests need only a part of what tests/cli does")]
#[path = "../cli/support/mod.rs"]
mod support;
mod team;
mod trust;
