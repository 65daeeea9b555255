//! `init` and `lane rehearse`. `tests/projects` runs them with real tools.

use std::fs;

use crate::support::*;

fn statuses(answer: &Value) -> Vec<String> {
    let steps = answer["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|step| step["step"] != "settings" && step["step"] != "reboot");
    steps.map(|step| format!("{} {}", text(&step["step"]), text(&step["status"]))).collect()
}

/// Its project has a Makefile, and `make` is a script.
fn with_make(script: &str) -> World {
    let world = World::for_lanes("", "");
    world.sh("echo 'test:' >Makefile; commit Make");
    world.install_script("bin/make", script);
    world
}

#[track_caller]
fn init(world: &World, flags: &[&str], exit: Exit) -> Ran {
    let mut init = world.command(&[&["--json", "init"], flags].concat());
    Running::spawn(init.env("PATH", format!("{}:{}", world.path("bin").display(), TOOLS.display())), b"")
        .wait()
        .exits(exit)
}

#[test]
fn init_writes_and_trusts_only_on_a_yes_and_never_overwrites() {
    let world = with_make("true");
    let file = world.project().join(".lanemux.toml");
    assert_eq!(init(&world, &[], Exit::Success).json()["written"], false);
    assert!(!file.exists());
    let answer = init(&world, &["--yes", "--reviewer", "judge"], Exit::Success).json();
    assert_eq!(statuses(&answer), ["check ok", "worker ok", "reviewer ok"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), "[lane]\nreviewers = [\"judge\"]\ncheck = \"make test\"\n");
    assert_eq!(init(&world, &["--yes"], Exit::Failure).error()["code"], "config.exists");

    assert_eq!((world.json(&["ls", "--all"], Exit::Success), world.branches()), (json!([]), "main".into()));
    assert_eq!((world.worktrees(), world.heard_by("judge")), (vec![], vec![]));
    assert_eq!(world.json(&["lane", "add", "paging", "Paging"], Exit::Success)["created"], true);
}

#[test]
fn init_writes_nothing_that_failed_and_says_when_it_recognises_nothing() {
    let world = with_make("echo 'no rule'; exit 2");
    let answer = init(&world, &["--yes"], Exit::Failure).json();
    assert_eq!(statuses(&answer), ["check failed", "worker ok"]);
    assert!(each(&answer["steps"], "output").contains(&&json!("no rule\n")), "{answer}");
    world.sh("rm Makefile");
    assert_eq!(init(&world, &["--yes"], Exit::Usage).error()["code"], "usage.no_project");
    assert!(!world.project().join(".lanemux.toml").exists());
}

#[test]
fn init_sets_a_repository_up_on_another_machine() {
    let (there, here) = (World::for_lanes("", ""), World::new());
    here.add_host("big", &there);
    assert_eq!(here.json(&["--host", "big", "init", "--yes", "--check", "true"], Exit::Success)["written"], true);
    assert_eq!(there.json(&["lane", "rehearse"], Exit::Success)["ok"], true);
}

#[test]
fn a_rehearsal_fails_for_an_agent_that_cannot_start_and_for_a_key_that_cannot_sign() {
    let world =
        World::for_lanes("[harness.out]\nargv = ['{agent}', '--refuse=session/new']", "setup = 'true'\ncheck = 'true'");
    world.sh("git config commit.gpgsign true; git config gpg.program false");
    let answer = world.json(&["lane", "rehearse", "--reviewer", "out", "--into", "night"], Exit::Failure);
    assert_eq!(statuses(&answer), ["set-up ok", "check ok", "signing failed", "worker ok", "reviewer failed"]);
    assert_eq!((world.json(&["ls", "--all"], Exit::Success), world.branches()), (json!([]), "main".into()));
}

#[test]
fn an_interrupted_rehearsal_leaves_no_check_running() {
    let world = World::for_lanes("", &format!("check = '{COUNT}; sleep 1000'"));
    let rehearsal = world.start(&["lane", "rehearse"]);
    eventually("the check runs", || (world.counted() == 1).then_some(()));
    kill(rehearsal.pid(), "INT");
    world.await_no_worktrees();
    assert_eq!(world.processes_named("sleep"), [0; 0]);
}
