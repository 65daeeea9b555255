//! A lane's life with its checks confined.

use crate::stage::{Stage, assert_has, word};
use crate::support::*;

#[test]
fn what_a_confined_hook_rewrites_lands() {
    let stage = Stage::new("");
    stage.install_script(
        "project/scripts/format",
        "test ! -e ~/.ssh/id && test -e change || exit 0; echo formatted >change",
    );
    stage.install_script("project/.git/hooks/commit-msg", r#"echo 'Hooked: yes' >>"$1""#);
    stage.write_file("user/.ssh/id", "dummy");
    stage.sh("ln -s ../../scripts/format .git/hooks/pre-commit");
    stage.add("format", &["--sandbox", "--check", "true"]);
    stage.await_landed("format");
    assert_eq!(stage.sh("git show main:change"), "formatted");
    assert_has(&stage.sh("git log -1 --format=%B main"), "Hooked: yes");
}

#[test]
fn a_baseline_that_fails_only_inside_says_so_and_a_retry_can_leave_the_sandbox() {
    let stage = Stage::with_lane_keys("", "sandbox = true\ncheck = 'cat ~/licence'");
    stage.write_file("user/licence", "");
    stage.add("licensed", &[]);
    let reason = stage.await_stuck("licensed");
    assert_has(text(&reason["message"]), "in the sandbox: cat: ");
    assert_has(text(&reason["message"]), "licence: No such file");
    assert_has(text(&reason["hint"]), "lanemux lane retry --all --no-sandbox");
    stage.person_runs(&["lane", "retry", "--all", "--no-sandbox"]).exits(Exit::Success);
    stage.await_landed("licensed");
}

#[test]
fn a_pass_outside_the_sandbox_does_not_count_inside() {
    let stage = Stage::with_lane_keys("", "check = 'cat ~/licence'");
    stage.write_file("user/licence", "");
    stage.add("free", &["--hold", "--no-sandbox"]);
    stage.await_lane("free", Exit::Success);
    stage.add("confined", &["--sandbox"]);
    assert_eq!(stage.await_stuck("confined")["code"], "target.broken");
}

#[test]
fn an_agent_cannot_leave_out_a_configured_sandbox() {
    let stage = Stage::with_lane_keys("", "sandbox = true\ncheck = 'true'");
    stage.person_runs(&["--from", "lead", "lane", "add", "a", "Ticket", "--no-sandbox"]).exits(Exit::Refused);
}

/// Dropping the stage fails the test if a process is left.
#[test]
fn a_check_that_hangs_is_killed_and_cannot_stop_the_process_that_times_it() {
    let stage = Stage::new("");
    let script = "setsid sleep 1000 & kill -STOP 1; kill -KILL 1; echo waiting; sleep 1000";
    assert_eq!(stage.run_on_change("hung", script, &["--sandbox", "--check-timeout", "2s"]), "waiting");
}

#[test]
fn a_confined_check_goes_on_when_the_hub_is_killed_and_ends_when_its_lane_is_cancelled() {
    let stage = Stage::new("write = ['~/gates']");
    stage.write_file("user/gates/runs", "");
    let runs = || std::fs::read_to_string(stage.path("user/gates/runs")).unwrap();
    let check =
        "test -e change || exit 0; cat change >>~/gates/runs; until test -e ~/gates/$(cat change); do sleep 0.02; done";
    stage.add("survivor", &["--sandbox", "--check", check]);
    eventually("the check runs", || (!runs().is_empty()).then_some(()));
    kill(stage.hub(), "KILL");
    stage.write_file("user/gates/survivor", "");
    stage.await_landed("survivor");
    assert_eq!(runs(), "survivor\n");

    stage.add("cancelled", &["--sandbox", "--check", check]);
    eventually("the check runs", || runs().contains("cancelled").then_some(()));
    stage.run(&["lane", "cancel", "cancelled"]).exits(Exit::Success);
    let is_sandbox = |entry: &std::fs::DirEntry| {
        let line = std::fs::read(entry.path().join("cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&line).contains("~/gates/$(cat change)")
    };
    assert_eq!(std::fs::read_dir("/proc").unwrap().flatten().filter(is_sandbox).count(), 0);
}

#[test]
fn a_rehearsal_a_teardown_and_a_revert_are_confined_too() {
    let stage = Stage::with_lane_keys("", "sandbox = true");
    let read_secret = format!("cat {}", word(&stage.write_file("user/secret", "dummy")));
    let check = format!("test -n \"$LANEMUX_PORT\"; if {read_secret}; then exit 1; fi");
    stage.person_runs(&["lane", "rehearse", "--check", &check, "--reviewer", "judge"]).exits(Exit::Success);
    assert_has(
        &stage.person_runs(&["lane", "rehearse", "--check", &read_secret]).exits(Exit::Failure).stdout,
        "No such file",
    );

    stage.add("paging", &["--check", &check, "--teardown", &read_secret]);
    stage.await_landed("paging");
    assert_has(&stage.lane("paging")["warnings"].to_string(), "the teardown failed");
    stage.person_runs(&["lane", "revert", "paging"]).exits(Exit::Success);
    assert_eq!(stage.await_landed("revert-paging")["sandbox"], true);
    assert_eq!(stage.files_on("main"), "README src/lib.rs");
}
