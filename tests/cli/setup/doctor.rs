//! `doctor`, on a PATH that holds only what the test puts there.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

fn doctor(world: &World, arguments: &[&str]) -> Ran {
    let (bin, temporary) = (world.path("bin"), world.path("tmp"));
    [&bin, &temporary].iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    let mut command = world.command(&[&["doctor"], arguments].concat());
    let ran = Running::spawn(command.env("PATH", bin).env("TMPDIR", &temporary), b"").wait();
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0, "a temporary home was left");
    ran
}

fn finding(findings: &Value, check: &str) -> Value {
    findings.as_array().unwrap().iter().find(|finding| finding["check"] == check).cloned().unwrap()
}

/// Puts a program on the PATH that leaves a file if it is ever run.
fn plant(world: &World, name: &str) {
    world.install_script(&format!("bin/{name}"), &format!(": >'{}'", world.path("ran").display()));
}

#[test]
fn a_sound_set_up_passes_with_no_prompt_no_download_and_nothing_left() {
    let world = World::new();
    plant(&world, "npx");
    symlink(&*AGENT, world.path("bin/gemini")).unwrap();
    let findings = doctor(&world, &["--json"]).exits(Exit::Success).json();
    for check in ["test", "demo", "gemini"] {
        assert!(text(&finding(&findings, check)["detail"]).contains("handshake in"), "{findings}");
    }
    let absent = finding(&findings, "codex");
    assert_eq!(absent["status"], "absent");
    assert!(text(&absent["detail"]).contains("npx") && text(&absent["fix"]).starts_with("npm install"));

    let records =
        fs::read_dir(world.path("agent")).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let heard: String = records.collect();
    assert!(heard.contains("session/new") && !heard.contains("session/prompt"));
    assert!(!world.path("ran").exists() && !world.home().join("state").exists());
    assert_eq!(fs::read_dir(world.project()).unwrap().count(), 0);
}

#[test]
fn each_broken_harness_is_named_with_its_fix_and_nobody_is_notified() {
    let world = World::configured(
        "notify = ['notifier']
        [harness.gone]
        argv = ['no-such-agent']
        [harness.locked]
        argv = ['{agent}', '--refuse=session/new']
        login = 'locked login'
        [harness.crashes]
        argv = ['/bin/sh', '-c', 'echo out of cheese >&2; exit 7']",
    );
    plant(&world, "notifier");
    let findings = doctor(&world, &["--json"]).exits(Exit::Failure).json();
    for (check, detail, fix) in
        [("gone", "no-such-agent", "argv"), ("locked", "", "locked login"), ("crashes", "out of cheese", "yourself")]
    {
        let found = finding(&findings, check);
        assert_eq!(found["status"], "failed");
        assert!(text(&found["detail"]).contains(detail) && text(&found["fix"]).contains(fix), "{found}");
    }
    assert_eq!(finding(&findings, "notify")["status"], "ok");
    assert!(!world.path("ran").exists());
}

#[test]
fn an_agent_that_never_answers_is_given_up_on() {
    let world = World::configured("[harness.mute]\nargv = ['{agent}', '--gate=initialize']");
    let report = doctor(&world, &["mute", "--timeout", "100ms"]).exits(Exit::Failure).stdout;
    assert!(report.contains("no handshake within 100ms") && !report.contains("gemini"), "{report}");
}

#[test]
fn a_mistake_in_the_configuration_and_a_frozen_hub_are_reported() {
    let world = World::new();
    world.run(&["ls"]).exits(Exit::Success);
    let hub = world.hub();
    assert!(doctor(&world, &["demo"]).exits(Exit::Success).stdout.contains(&format!("running as process {hub}")));

    world.configure("wake_limt = 3");
    kill(hub, "STOP");
    let ran = doctor(&world, &["--json"]);
    kill(hub, "CONT");
    let findings = ran.exits(Exit::Failure).json();
    assert_eq!(finding(&findings, "hub")["detail"], "it does not answer");
    assert!(text(&finding(&findings, "config")["detail"]).contains("config.toml:3: `wake_limt`"), "{findings}");
}
