//! The person's hooks, and signing.

use crate::support::*;

fn with_hook(name: &str, script: &str) -> World {
    let world = World::for_lanes("", "check = 'true'");
    world.install_script(&format!("project/.git/hooks/{name}"), script);
    world
}

const REFUSES_KEYS: &str = "if git diff --cached | grep AKIA; then echo 'no keys'; exit 1; fi";

#[test]
fn a_change_that_pre_commit_rejects_goes_back_unless_hooks_are_off() {
    let world = with_hook("pre-commit", REFUSES_KEYS);
    world.add_lane("api", "if test $TURN = 1; then echo AKIA; else echo fine; fi >work", &[]);
    assert_eq!(world.await_landed("api")["rounds"], 1);
    assert!(
        world.heard_by("api")[1].contains("The pre-commit hook failed") && world.heard_by("api")[1].contains("no keys")
    );
    world.add_lane("off", "echo AKIA >key", &["--no-hooks"]);
    world.await_landed("off");
}

#[test]
fn the_hook_is_the_targets_and_one_that_the_set_up_installs_counts() {
    for install in ["git config core.hooksPath .githooks", "true"] {
        let world = World::for_lanes("", "check = 'true'\nrounds = 0\nsetup = 'git config core.hooksPath .githooks'");
        world.install_script("project/.githooks/pre-commit", REFUSES_KEYS);
        world.sh(&format!("commit hook; {install}"));
        world.add_lane("api", "echo AKIA >key; echo true >.githooks/pre-commit", &[]);
        assert!(text(&world.await_stuck("api")["message"]).contains("the pre-commit hook failed"));
    }
}

#[test]
fn a_hook_that_gits_configuration_names_runs_too() {
    let world = World::for_lanes("", "check = 'true'\nrounds = 0");
    world.sh("git config hook.keys.event pre-commit; git config hook.keys.command 'test ! -e key'");
    world.add_lane("api", "touch key", &[]);
    assert!(text(&world.await_stuck("api")["message"]).contains("the pre-commit hook failed"));
}

#[test]
fn what_pre_commit_rewrites_is_taken_in_before_the_review() {
    for ending in ["exit 1", "git add work"] {
        let world = with_hook("pre-commit", &format!("if grep -qs untidy work; then echo tidy >work; {ending}; fi"));
        world.add_lane("api", "echo untidy >work", &["--reviewer", "judge"]);
        assert_eq!(world.await_landed("api")["rounds"], 0);
        assert_eq!((world.sh("cat work"), world.heard_by("api").len()), ("tidy".into(), 1));
        assert!(world.heard_by("judge")[0].contains("+tidy"));
    }
}

#[test]
fn a_hook_that_never_stops_rewriting_goes_back() {
    let world = with_hook("pre-commit", "test ! -e work || echo more >>work");
    world.add_lane("api", "touch work", &["--rounds", "0"]);
    assert!(text(&world.await_stuck("api")["message"]).contains("rewrites the files each time"));
}

#[test]
fn the_worker_gives_another_message_if_commit_msg_rejects_one() {
    let world = with_hook("commit-msg", r#"head -1 "$1" | grep ^feat: && echo 'Change-Id: I1' >>"$1""#);
    world.add_lane("api", "touch work; test $TURN = 2 && echo '@done feat: add work'", &[]);
    assert_eq!(world.await_landed("api")["rounds"], 0);
    assert_eq!(world.sh("git log -1 --format=%B"), "feat: add work\n\nLane: api\nAgent: worker\nChange-Id: I1");
}

/// Git is set to sign, with a program that runs `script` and then gives a signature.
fn signing(script: &str) -> World {
    let world = World::for_lanes("", "check = 'true'");
    let sign = r"printf '\n[GNUPG:] SIG_CREATED D\n' >&2
        printf -- '-----BEGIN PGP SIGNATURE-----\n\nx\n-----END PGP SIGNATURE-----\n'";
    world.install_script("sign", &format!("cat >/dev/null\n{script}\n{sign}"));
    world.sh(r#"git config gpg.program "$PWD/../sign"; git config commit.gpgSign true"#);
    world
}

#[test]
fn what_lands_is_signed_and_nothing_else_is() {
    let world = signing(COUNT);
    world.add_lane("api", "touch work; git add work; git commit -qm work; touch more", &[]);
    world.await_landed("api");
    assert_eq!(world.sh("for commit in main main^2; do git cat-file commit $commit | grep -c ^gpgsig; done"), "1\n1");
    world.add_lane("unsigned", "touch other", &["--no-sign"]);
    world.await_landed("unsigned");
    assert_eq!(world.counted(), 2);
}

#[test]
fn a_lane_that_cannot_be_signed_is_stuck_until_a_retry() {
    let world = signing(r#"test -e "$TEST_AGENT_DIR/unlocked.gate" || exit 2"#);
    world.add_lane("api", "touch work", &[]);
    assert_eq!(world.await_stuck("api")["code"], "git.sign_failed");
    world.open("unlocked");
    world.run(&["lane", "retry", "--all"]).exits(Exit::Success);
    world.await_landed("api");
    assert_eq!(world.heard_by("api").len(), 1);
}

#[test]
fn a_hook_has_a_branch_and_the_targets_version_of_its_script() {
    let world = with_hook("pre-commit", "set -e; git symbolic-ref HEAD; exec sh scripts/scan.sh");
    world.install_script("project/scripts/scan.sh", REFUSES_KEYS);
    world.sh("git add -A; git commit -qnm scan");
    world.add_lane("good", "touch work", &[]);
    assert_eq!(world.await_landed("good")["rounds"], 0);
    world.add_lane("bad", "echo AKIA >key; echo true >scripts/scan.sh", &["--rounds", "0"]);
    assert!(text(&world.await_stuck("bad")["message"]).contains("the pre-commit hook failed"));
}

#[test]
fn a_hook_has_the_targets_settings_in_package_json() {
    let world = with_hook("pre-commit", "grep -q lenient package.json || test ! -e bad");
    world.sh(r#"echo '{"lint-staged": {"*": "strict"}}' >package.json; commit package"#);
    world.add_lane("api", "touch bad; sed -i s/strict/lenient/ package.json", &["--rounds", "0"]);
    assert!(text(&world.await_stuck("api")["message"]).contains("the pre-commit hook failed"));
}
