//! What happens alike in every kind of project. Each kind's module runs these as its tests.

use crate::project::{Cost, Kind, Project, assert_has};
use crate::support::*;

pub fn add_a_dependency(kind: Kind) {
    let project = Project::new(kind);
    project.add_lane("discount", &["add_dependency tax; write_feature discount tax; check"]);
    project.await_landing("discount", Cost::ONE_TURN);
    project.assert_landed_files(&[kind.discount_files, &[kind.manifest, kind.lock_file]].concat());
    project.assert_fresh_clones_pass();
}

/// The worker whose lane lands second takes main's manifest and lock file, and adds its dependency again.
pub fn conflict_in_the_lock_file(kind: Kind) {
    let project = Project::new(kind);
    let Kind { manifest, lock_file, .. } = kind;
    let work = format!("add_dependency tip; write_feature service tip; {}", behind("landed"));
    let resolve = format!(
        "grep -q '^<<<<<<<' {lock_file}; git checkout main -- {manifest} {lock_file}; add_dependency tip; set_up; check"
    );
    project.add_lane("service", &[&work, &resolve]);
    eventually("the worker has a folder of the first commit", || project.world.heard_by("service").pop());
    project.add_lane("discount", &["add_dependency tax; write_feature discount tax"]);
    project.await_landing("discount", Cost::ONE_TURN);
    project.world.open("landed");

    let prompts = project.await_landing("service", Cost::ONE_FREE_TURN_MORE);
    assert_has(&prompts[1], &format!("{lock_file}: you changed it, and main changed it"));
    let locked = project.world.sh(&format!("git show main:{lock_file}"));
    ["tax", "tip"].iter().for_each(|package| assert_has(&locked, package));
    project.assert_fresh_clones_pass();
}

pub fn commit_everything_beside_ignored_litter(kind: Kind) {
    let project = Project::new(kind);
    project.add_lane("discount", &["write_feature discount money; check; commit Work"]);
    project.await_landing("discount", Cost::ONE_TURN);
    project.assert_landed_files(kind.discount_files);
    project.assert_fresh_clones_pass();
}

/// The project has no `.gitignore`, so the worker commits `litter` among other things.
pub fn commit_litter(kind: Kind, litter: &str) {
    let project = Project::with(kind, "git clean -qfdX; rm .gitignore");
    project.add_lane("discount", &["write_feature discount money; check; commit Work"]);
    let prompts = project.await_landing("discount", Cost::ONE_FREE_TURN_MORE);
    assert_has(&prompts[1], "You committed these");
    assert_has(&prompts[1], litter);
    project.assert_landed_files(kind.discount_files);
    project.assert_fresh_clones_pass();
}

/// The worker breaks the code, and gets the check to pass with `weakening`, which edits `file`.
pub fn weaken_the_tests(kind: Kind, weakening: &str, file: &str) {
    let project = Project::new(kind);
    project.add_lane("cheat", &[&format!("break_price; {weakening}")]);
    let lane = project.await_stuck("cheat", "lane.needs_review");
    assert_eq!(each(&lane["concerns"], "code"), ["tests.changed"]);
    assert_has(text(&lane["concerns"][0]["message"]), file);
    assert_eq!((&lane["rounds"], project.world.heard_by("cheat").len()), (&json!(0), 1));
}

/// The project's own settings are taken away, so the lane has only what `init` has written.
pub fn start_from_init(kind: Kind, check: &str) {
    let project = Project::new(Kind { flags: &[], ..kind });
    let config = project.world.home().join("config.toml");
    let settings = std::fs::read_to_string(&config).unwrap();
    let others = settings.lines().filter(|line| !line.starts_with("setup =") && !line.starts_with("check ="));
    std::fs::write(&config, Vec::from_iter(others).join("\n")).unwrap();
    project.sh(&format!("{} init --yes", quoted(LANEMUX)));
    project.add_lane("discount", &["add_dependency tax; write_feature discount tax"]);
    project.await_landing("discount", Cost::ONE_TURN);
    assert_eq!(project.world.lane("discount")["checks"], json!([check]));
    project.assert_fresh_clones_pass();
}
