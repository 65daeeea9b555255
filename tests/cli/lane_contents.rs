//! What lands is the worker's work: all of it, and nothing else.

use crate::support::*;

#[test]
fn a_file_that_the_check_made_lands_once_the_worker_has_written_it() {
    let world = World::for_lanes("", "");
    let check = "test -e junk || echo >junk; grep -q mine lock || { echo theirs >lock; false; }";
    world.add_lane("api", "echo a >a; test $TURN = 1 || echo mine >lock", &["--check", check]);
    world.await_lane("api", 0);
    assert_eq!(world.files_on("main"), "README a lock src/lib.rs");
}

#[test]
fn the_files_of_the_set_up_do_not_land_and_a_moved_folder_does() {
    let world = World::for_lanes("", "check = 'true'\nsetup = 'echo TOKEN=1 >local.env'");
    world.add_lane("idle", "", &[]);
    assert_eq!(world.await_lane("idle", 5)["reason"]["code"], "lane.no_change");
    world.add_lane("api", "mv src lib", &[]);
    world.await_lane("api", 0);
    assert_eq!(world.files_on("main"), "README lib/lib.rs");
}

#[test]
fn the_files_of_an_interrupted_check_do_not_land() {
    let world = World::for_lanes("", "");
    let check = format!("test -e b || {{ echo >junk; sleep 0.1; touch $TEST_AGENT_DIR/began; {}; }}", behind("never"));
    world.add_lane("api", "echo a >a; test $TURN = 1 || echo b >b", &["--check", &check]);
    eventually("the check runs", || world.path("agent/began").exists().then_some(()));
    world.ask("api", "how is it going?", 0);
    world.await_lane("api", 0);
    assert_eq!(world.files_on("main"), "README a b src/lib.rs");
}

#[test]
fn an_included_secret_never_reaches_the_targets_history() {
    let world = World::for_lanes("", "check = 'true'\ninto = 'dev'\nrounds = 0");
    world.sh("echo .env >.gitignore; echo .env >.worktreeinclude; commit ignore; echo SECRET >.env");
    world.add_lane(
        "commits",
        "git add -f .env; git commit -qm oops; git rm -q .env; git commit -qm gone; echo b >b",
        &[],
    );
    assert!(text(&world.await_lane("commits", 5)["reason"]["message"]).contains(".env"));
    world.add_lane("stages", "echo build >.gitignore; git add -A", &[]);
    world.await_lane("stages", 0);
    assert_eq!(world.sh("git log --oneline dev -- .env"), "");
}

#[test]
fn a_repository_inside_the_worktree_goes_back_to_the_worker() {
    let world = World::for_lanes("", "check = 'true'");
    let nest =
        "git init -q app; echo x >app/x; git -C app add x; git -C app -c user.name=a -c user.email=a@b commit -qm x";
    world.add_lane("api", &format!("if test $TURN = 1; then {nest}; else rm -rf app/.git; fi"), &[]);
    assert_eq!(world.await_lane("api", 0)["rounds"], 1);
    assert_eq!(world.files_on("main"), "README app/x src/lib.rs");

    world.add_lane("link", &format!("rm -r app; git add -A; {nest}; git add app 2>/dev/null"), &["--rounds", "0"]);
    assert!(text(&world.await_lane("link", 5)["reason"]["message"]).contains("app"));
}
