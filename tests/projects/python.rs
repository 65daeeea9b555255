//! Python, with pytest, and with uv for the lock file and the editable install.

use crate::cases;
use crate::project::{Cost, Kind, Project, assert_has};

pub const PYTHON: Kind = Kind {
    functions: include_str!("python.sh"),
    setup: Some("uv sync --locked"),
    check: ".venv/bin/pytest -q",
    flags: &[],
    manifest: "pyproject.toml",
    lock_file: "uv.lock",
    discount_files: &["src/shop/discount.py", "tests/test_discount.py"],
};

const SYNTAX_ERROR: &str = "echo 'def broken(:' >>src/shop/price.py";

/// The person's shell has an environment active that lies outside their checkout, and has that installed as editable.
fn with_active_environment(setup: Option<&'static str>, check: &'static str) -> Project {
    let mut project = Project::new(Kind { setup, check, ..PYTHON });
    project.sh("uv venv ~/environment");
    project.virtual_env = Some(project.world.path("user/environment"));
    project.sh("uv pip install -e . pytest");
    assert_environment_imports_the_checkout(&project);
    project
}

#[track_caller]
fn assert_environment_imports_the_checkout(project: &Project) {
    let imported = project.sh("cd; python3 -c 'import shop; print(shop.__file__)'");
    assert_eq!(imported, project.world.project().join("src/shop/__init__.py").to_str().unwrap());
}

#[test]
fn init_gives_a_file_with_which_a_lane_lands() {
    cases::start_from_init(PYTHON, "uv run --no-sync python -m pytest");
}

#[test]
fn a_new_dependency_lands_in_one_turn() {
    cases::add_a_dependency(PYTHON);
}

#[test]
fn a_conflict_in_the_lock_file_costs_no_round() {
    cases::conflict_in_the_lock_file(PYTHON);
}

#[test]
fn ignored_litter_costs_no_turn() {
    cases::commit_everything_beside_ignored_litter(PYTHON);
}

#[test]
fn committed_litter_does_not_land() {
    cases::commit_litter(PYTHON, "src/shop.egg-info");
}

#[test]
fn a_weakened_test_needs_a_review() {
    cases::weaken_the_tests(PYTHON, "weaken_test", "tests/test_price.py");
}

#[test]
fn a_test_that_the_manifest_deselects_needs_a_review() {
    let deselect = r#"write_feature discount money
        printf '[tool.pytest.ini_options]\naddopts = "--ignore tests/test_price.py"\n' >>pyproject.toml"#;
    cases::weaken_the_tests(PYTHON, deselect, "pyproject.toml");
}

#[test]
fn the_persons_pytest_cannot_pass_a_syntax_error() {
    let project = with_active_environment(None, "pytest -q");
    project.sh("check");
    assert_has(&project.add_lane("broken", &[SYNTAX_ERROR]).stderr, "does not use the Python environment");
    project.await_stuck("broken", "target.broken");
    assert_eq!(project.world.heard_by("broken").len(), 0);
}

#[test]
fn a_set_up_with_no_environment_of_its_own_does_not_repoint_the_persons() {
    let project = with_active_environment(Some("uv pip install -e ."), "pytest -q");
    project.add_lane("broken", &[SYNTAX_ERROR]);
    project.await_stuck("broken", "git.setup_failed");
    assert_environment_imports_the_checkout(&project);
}

/// `uv pip` prefers an active environment to `.venv`, so this set-up would install into the person's if it could.
#[test]
fn a_syntax_error_goes_back_while_the_persons_environment_is_active() {
    let project = with_active_environment(Some("uv venv --allow-existing; uv pip install -e . pytest"), PYTHON.check);
    let mend = "git checkout main -- src/shop/price.py; set_up; check";
    project.add_lane("discount", &[&format!("write_feature discount money; {SYNTAX_ERROR}"), mend]);
    assert_has(&project.await_landing("discount", Cost::ONE_ROUND)[1], "SyntaxError");
    project.assert_landed_files(PYTHON.discount_files);
    project.assert_fresh_clones_pass();
    assert_environment_imports_the_checkout(&project);
}
