//! npm, with a lock file and a pre-commit hook that rejects `debugger` and removes spaces at the ends of lines.

use crate::cases;
use crate::project::{Cost, Kind, Project, assert_has};

pub const NPM: Kind = Kind {
    functions: include_str!("npm.sh"),
    setup: Some("npm ci"),
    check: "npm test",
    flags: &[],
    manifest: "package.json",
    lock_file: "package-lock.json",
    discount_files: &["src/discount.js", "test/discount.test.js"],
};

#[test]
fn init_gives_a_file_with_which_a_lane_lands() {
    cases::start_from_init(NPM, "npm test");
}

#[test]
fn a_new_dependency_lands_in_one_turn() {
    cases::add_a_dependency(NPM);
}

#[test]
fn a_conflict_in_the_lock_file_costs_no_round() {
    cases::conflict_in_the_lock_file(NPM);
}

#[test]
fn ignored_litter_costs_no_turn() {
    cases::commit_everything_beside_ignored_litter(NPM);
}

#[test]
fn committed_litter_does_not_land() {
    cases::commit_litter(NPM, "node_modules");
}

#[test]
fn a_weakened_test_needs_a_review() {
    cases::weaken_the_tests(NPM, "weaken_test", "test/price.test.js");
}

#[test]
fn a_test_script_that_runs_nothing_needs_a_review() {
    cases::weaken_the_tests(NPM, "npm pkg set scripts.test='exit 0'", "package.json");
}

#[test]
fn a_dependency_that_only_the_workers_folder_has_goes_back() {
    let project = Project::new(NPM);
    let unsaved = "npm install --no-save ./vendor/tax.tgz; write_feature discount tax; check";
    project.add_lane("discount", &[unsaved, "add_dependency tax"]);
    assert_has(&project.await_landing("discount", Cost::ONE_ROUND)[1], "Cannot find module 'tax'");
    project.assert_fresh_clones_pass();
}

#[test]
fn what_the_hook_rejects_goes_back_although_the_worker_has_skipped_the_hook() {
    let project = Project::new(NPM);
    let work = "write_feature discount money; echo 'debugger;' >>src/discount.js; git add -A; git commit -nm Work";
    project.add_lane("discount", &[work, "write_feature discount money"]);
    assert_has(&project.await_landing("discount", Cost::ONE_ROUND)[1], "src/discount.js has a debugger statement");
    assert_eq!(project.world.sh("git log --oneline -S debugger main -- src"), "");
    project.assert_fresh_clones_pass();
}

#[test]
fn what_the_hook_rewrites_lands_with_no_further_turn() {
    let project = Project::new(NPM);
    project.add_lane("discount", &["write_feature discount money; echo 'exports.most = 9;   ' >>src/discount.js"]);
    project.await_landing("discount", Cost::ONE_TURN);
    assert_eq!(project.world.sh("git show main:src/discount.js | tail -n 1 | tr ' ' _"), "exports.most_=_9;");
    project.assert_landed_files(NPM.discount_files);
    project.assert_fresh_clones_pass();
}
