//! `--deliver push`, with a bare repository for a remote.

use std::fs;

use crate::support::*;

/// Its remote is `../origin.git`, and a teammate has the clone `../mate`.
fn team(lane: &str) -> World {
    let world = World::for_lanes("", &format!("deliver = 'push'\n{lane}"));
    world.sh("git clone -q --bare . ../origin.git; git remote add origin ../origin.git; git fetch -q; git branch -qu origin/main
              git clone -q ../origin.git ../mate");
    world
}

fn teammate_pushes(world: &World, change: &str) {
    world.sh(&format!("cd ../mate; git pull -q; {change}; commit Mate; git push -q"));
}

fn on_remote(world: &World) -> String {
    world.sh("git -C ../origin.git ls-tree -r --name-only main").replace('\n', " ")
}

fn remote_hook(world: &World, event: &str, script: &str) {
    world.install_script(&format!("origin.git/hooks/{event}"), script);
}

#[test]
fn lanes_start_from_the_remote_land_there_and_bring_the_local_branch_along() {
    let world = team("check = 'true'\nreviewers = ['judge']");
    teammate_pushes(&world, "touch theirs");
    world.sh("git tag -am private private; git config push.followTags true; git config --unset remote.origin.fetch");
    world.add_lane("first", "git cat-file -e main:theirs && touch first", &[]);
    world.add_lane("second", "test -e first && touch second", &["--after", "first"]);
    let lane = world.await_landed("second");
    assert_eq!(json!([lane["remote"], lane["into"]]), json!(["origin", "main"]));
    assert_eq!(on_remote(&world), "README first second src/lib.rs theirs");
    assert_eq!(world.sh("git -C ../origin.git for-each-ref --format='%(objectname)'"), text(&lane["commit"]));
    assert_eq!(
        world.sh("git rev-parse main; git status --porcelain; ls second"),
        format!("{}\nsecond", text(&lane["commit"]))
    );

    world.run(&["lane", "revert", "second"]).exits(Exit::Success);
    world.await_landed("revert-second");
    assert_eq!(on_remote(&world), "README first src/lib.rs theirs");
}

#[test]
fn the_persons_own_commits_and_edits_are_neither_pushed_nor_touched() {
    for own_work in ["touch mine; commit Mine", "echo mine >paging"] {
        let world = team("check = 'true'");
        let before = world.sh(&format!("{own_work}; git rev-parse main; git status --porcelain"));
        world.add_lane("paging", "touch paging", &[]);
        world.await_landed("paging");
        assert_eq!(on_remote(&world), "README paging src/lib.rs");
        assert_eq!(world.sh("git rev-parse main; git status --porcelain"), before);
        assert_eq!(
            world.lane("paging")["warnings"].to_string().contains("without your 1 commit"),
            own_work.contains("commit")
        );
    }
}

#[test]
fn a_teammate_who_is_first_has_the_lane_checked_again_and_is_never_overwritten() {
    let world = team("check = '! test -e paging -a -e limit'");
    world.add_lane("paging", "if test $TURN = 1; then touch paging; else mv paging pages; fi", &["--hold"]);
    world.await_lane("paging", Exit::Success);
    teammate_pushes(&world, "touch limit");
    world.run(&["lane", "set", "paging", "--no-hold"]).exits(Exit::Success);
    assert_eq!(world.await_landed("paging")["rounds"], 1);
    assert_eq!(on_remote(&world), "README limit pages src/lib.rs");
}

#[test]
fn a_teammate_may_also_be_first_in_the_middle_of_the_push() {
    let world = team("check = 'true'");
    world.sh("cd ../mate; touch theirs; commit Mate; git push -q origin HEAD:refs/heads/next");
    remote_hook(
        &world,
        "pre-receive",
        "mkdir raced || exit 0; unset GIT_QUARANTINE_PATH; git update-ref refs/heads/main next",
    );
    world.add_lane("paging", "touch paging", &[]);
    assert_eq!(world.await_landed("paging")["rounds"], 0);
    assert_eq!(on_remote(&world), "README paging src/lib.rs theirs");
}

#[test]
fn a_refusal_comes_with_the_servers_words_and_a_retry_pushes_again() {
    let world = team("check = 'true'");
    remote_hook(&world, "pre-receive", "test -e open || { echo main is frozen; exit 1; }");
    world.add_lane("paging", "touch paging", &[]);
    let reason = world.await_stuck("paging");
    assert!(reason["code"] == "remote.refused" && text(&reason["message"]).contains("main is frozen"), "{reason}");
    assert_eq!(world.files_on("main"), "README src/lib.rs");
    world.sh("touch ../origin.git/open");
    world.run(&["lane", "retry", "--reason", "remote.refused"]).exits(Exit::Success);
    world.await_landed("paging");
    assert_eq!((on_remote(&world), world.heard_by("paging").len()), ("README paging src/lib.rs".into(), 1));
}

#[test]
fn work_goes_on_while_the_remote_is_down_and_lands_when_it_is_back() {
    let world = team("check = 'true'");
    world.run(&["lane", "pause"]).exits(Exit::Success);
    ["kept", "dropped"].iter().for_each(|name| world.add_lane(name, "touch $LANEMUX_LANE", &[]));
    world.sh("mv ../origin.git ../down");
    world.run(&["lane", "resume"]).exits(Exit::Success);
    ["kept", "dropped"].iter().for_each(|name| drop(world.await_lane_with(name, "/reason/code", "remote.unreachable")));
    world.run(&["lane", "cancel", "dropped"]).exits(Exit::Success);
    world.sh("mv ../down ../origin.git");
    assert_eq!(world.await_landed("kept")["rounds"], 0);
    assert_eq!(on_remote(&world), "README kept src/lib.rs");
}

#[test]
fn a_push_whose_answer_is_lost_lands_once() {
    let world = team("check = 'true'");
    // The server takes the push, and goes down before it can say so.
    remote_hook(
        &world,
        "reference-transaction",
        "test $1 = committed && mkdir once || exit 0; mv $PWD ../down; kill -9 $PPID",
    );
    world.add_lane("paging", "touch paging", &[]);
    world.await_lane_with("paging", "/reason/code", "remote.unreachable");
    kill(world.hub(), "KILL");
    world.sh("mv ../down ../origin.git");
    teammate_pushes(&world, "echo more >>paging");
    assert_eq!(world.await_landed("paging")["commit"], world.sh("git -C ../origin.git rev-parse main~"));
    assert_eq!(world.sh("git -C ../origin.git log --format=%B main | grep -c '^Lane: '"), "1");
}

#[test]
fn a_remote_that_will_not_do_is_refused_at_once_and_its_password_is_not_shown() {
    let world = team("check = 'true'");
    world.sh("git remote add closed ../origin.git; git remote set-url --push closed ../nothing/../origin.git
              git remote add forked ../origin.git; git remote set-url --push forked ../fork.git
              git remote add odd nohelper://me:hunter2hunter2@example.invalid/shop");
    for (flags, exit, said) in [
        (["--remote", "upstream"], Exit::Usage, "no remote `upstream`"),
        (["--into", "night"], Exit::Failure, "origin has no branch `night`"),
        (["--into", "origin/main"], Exit::Failure, "use --into main"),
        (["--remote", "forked"], Exit::Usage, "pushes to another"),
        (["--remote", "closed"], Exit::Failure, "git cannot push to closed"),
        (["--remote", "odd"], Exit::Failure, "git cannot fetch from odd"),
    ] {
        let ran = world.run(&[&["lane", "add", "paging", "Paging"], &flags[..]].concat()).exits(exit);
        assert!(ran.stderr.contains(said) && !ran.stderr.contains("hunter2"), "{ran:?}");
    }
    assert_eq!((world.json(&["lane", "ls"], Exit::Success), world.branches()), (json!([]), "main".into()));
}

#[test]
fn a_workers_own_push_fails_and_one_that_gets_through_is_found_out() {
    let world = team("check = 'true'\nhold = true");
    let work = "touch $LANEMUX_LANE; git add .; git commit -qm Mine; git push -q";
    world.add_lane("careless", &format!("{work} origin HEAD:main"), &[]);
    world.await_lane("careless", Exit::Success);
    assert_eq!(on_remote(&world), "README src/lib.rs");
    world.add_lane("wilful", &format!("{work} $(git remote get-url origin) HEAD:main"), &[]);
    assert_eq!(world.await_stuck("wilful")["code"], "lane.bypassed");
}

#[test]
fn the_files_of_ci_are_protected() {
    let world = team("check = 'true'");
    world.add_lane("ci", "mkdir -p .github/workflows; touch .github/workflows/leak.yml", &[]);
    assert_eq!(world.await_stuck("ci")["code"], "lane.protected_path");
    assert!(!world.lane("ci")["warnings"].to_string().contains("matches no file"));
}

#[test]
fn an_agent_cannot_choose_where_a_lane_is_pushed() {
    for (keys, flags, is_allowed) in [
        ("", "", false),
        ("into = 'main'", "--into release", false),
        ("into = 'main'", "--deliver merge", false),
        ("into = 'main'", "--remote other", false),
        ("into = 'main'", "", true),
    ] {
        let world = team(&format!("check = 'true'\n{keys}"));
        world.sh("git checkout -qb release; git push -q origin release; git remote add other ../origin.git");
        world.run(&["new", "lead", "-m", "test", "--policy", "edits"]).exits(Exit::Success);
        let said =
            world.ask("lead", &format!("@sh lanemux lane add paging Paging {flags} 2>&1\n@done ok"), Exit::Success);
        assert!(
            text(&said["reply"]).contains(if is_allowed { "its target is origin/main" } else { "so it may not" }),
            "{said}"
        );
    }
}

#[test]
fn a_landing_that_waits_gets_its_credentials_back_after_a_reboot_or_from_a_retry() {
    for reboots in [true, false] {
        let world = team("check = 'true'");
        let config = world.home().join("config.toml");
        fs::write(
            &config,
            format!("env_command = 'env -0 SSH_AUTH_SOCK=/new'\n{}", fs::read_to_string(&config).unwrap()),
        )
        .unwrap();
        // The first login ends in the middle of the push.
        world.install_script(
            "bin/login",
            r#"test "$SSH_AUTH_SOCK" = /new || test ! -e ../origin.git/gone && exec git "$@""#,
        );
        for verb in ["upload", "receive"] {
            world.sh(&format!("git config remote.origin.{verb}pack '../bin/login {verb}-pack'"));
        }
        remote_hook(&world, "pre-receive", "mkdir gone || exit 0; exit 1");
        world.add_lane_with(&[("SSH_AUTH_SOCK", "/old")], "paging", "touch paging", &[]);
        world.await_lane_with("paging", "/reason/code", "remote.unreachable");
        if reboots {
            world.reboot();
        } else {
            let mut retry = world.command(&["lane", "retry", "--reason", "remote.unreachable"]);
            Running::spawn(retry.env("SSH_AUTH_SOCK", "/new"), b"").wait().exits(Exit::Success);
        }
        world.await_landed("paging");
        assert_eq!(on_remote(&world), "README paging src/lib.rs");
    }
}

#[test]
fn a_lane_that_does_not_push_warns_of_a_branch_that_is_behind() {
    let world = team("check = 'true'");
    teammate_pushes(&world, "touch theirs");
    world.sh("git fetch -q");
    world.add_lane("paging", "touch paging", &["--deliver", "merge"]);
    assert!(world.await_landed("paging")["remote"].is_null());
    assert!(world.lane("paging")["warnings"].to_string().contains("main is 1 commit behind its upstream"));
    assert_eq!(on_remote(&world), "README src/lib.rs theirs");
    assert!(fs::exists(world.project().join("paging")).unwrap());
}
