//! Cargo, with `--cache target`.

use std::fs;

use crate::cases;
use crate::project::{Cost, Kind, Project, assert_has};

pub const CARGO: Kind = Kind {
    functions: include_str!("cargo.sh"),
    setup: None,
    check: "cargo test --locked",
    flags: &["--cache", "target"],
    manifest: "Cargo.toml",
    lock_file: "Cargo.lock",
    discount_files: &["src/discount.rs", "src/lib.rs", "tests/discount.rs"],
};

/// Its check also adds Cargo's output to a file.
const LOGGED: Kind = Kind { check: "cargo test --locked 2>&1 | tee -a ~/checks.log", ..CARGO };

/// How often the checks of a [`LOGGED`] project have compiled this crate.
fn builds_of(project: &Project, name: &str) -> usize {
    fs::read_to_string(project.world.path("user/checks.log")).unwrap().matches(&format!("Compiling {name} ")).count()
}

#[test]
fn init_gives_a_file_with_which_a_lane_lands() {
    cases::start_from_init(CARGO, "cargo test");
}

#[test]
fn a_new_dependency_lands_in_one_turn() {
    cases::add_a_dependency(CARGO);
}

#[test]
fn a_conflict_in_the_lock_file_costs_no_round() {
    cases::conflict_in_the_lock_file(CARGO);
}

#[test]
fn ignored_litter_costs_no_turn() {
    cases::commit_everything_beside_ignored_litter(CARGO);
}

#[test]
fn committed_litter_does_not_land() {
    cases::commit_litter(CARGO, "target/");
}

#[test]
fn a_weakened_test_needs_a_review() {
    cases::weaken_the_tests(CARGO, "weaken_test", "tests/price.rs");
}

#[test]
fn the_cache_lets_a_baseline_and_two_lanes_share_one_build_of_a_dependency() {
    let project = Project::new(LOGGED);
    for name in ["discount", "service"] {
        project.add_lane(name, &[&format!("write_feature {name} money")]);
        project.await_landing(name, Cost::ONE_TURN);
    }
    assert_eq!([builds_of(&project, "shop"), builds_of(&project, "money")], [3, 1]);
    project.assert_fresh_clones_pass();
}

#[test]
fn without_the_cache_each_check_builds_the_dependency() {
    let project = Project::new(Kind { flags: &[], ..LOGGED });
    project.add_lane("discount", &["write_feature discount money"]);
    project.await_landing("discount", Cost::ONE_TURN);
    assert_eq!([builds_of(&project, "shop"), builds_of(&project, "money")], [2, 2]);
    project.assert_fresh_clones_pass();
}

/// The baseline has filled the cache when the worker's `deletion` is checked. That has to fail with `error`.
fn delete_what_the_cache_was_built_from(deletion: &str, error: &str) {
    let project = Project::new(LOGGED);
    project.add_lane("discount", &[deletion, "git checkout main -- .; write_feature discount money"]);
    assert_has(&project.await_landing("discount", Cost::ONE_ROUND)[1], error);
    assert_eq!(builds_of(&project, "money"), 1);
    project.assert_landed_files(CARGO.discount_files);
    project.assert_fresh_clones_pass();
}

#[test]
fn the_cache_does_not_hide_a_deleted_source_file() {
    delete_what_the_cache_was_built_from("rm src/price.rs", "file not found for module `price`");
}

#[test]
fn the_cache_does_not_hide_a_deleted_dependency() {
    delete_what_the_cache_was_built_from("cargo remove money", "error[E0433]");
}
