//! `new --worktree`, `rm` and `review` are cut short at each of their git commands in turn, in several ways.

use std::fs;

use crate::support::*;

/// A `git` that counts its calls, and waits at the one that `PAUSE_AT` names for as long as the file `paused` exists.
const PAUSING_GIT: &str = r#"
echo >>"$TEST_AGENT_DIR/calls"
if [ "$(wc -l <"$TEST_AGENT_DIR/calls")" -eq "$PAUSE_AT" ]; then
    touch "$TEST_AGENT_DIR/paused"
    while [ -e "$TEST_AGENT_DIR/paused" ]; do sleep 0.01; done
fi
exec "$REAL_GIT" "$@"
"#;

const SHIP: &str = "@say VERDICT: SHIP";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Blow {
    Hub,
    Client,
    HubAndClient,
    /// Every process dies, as at a reboot.
    Everything,
}

const BLOWS: [Blow; 4] = [Blow::Hub, Blow::Client, Blow::HubAndClient, Blow::Everything];

fn start_with_pause(world: &World, arguments: &[&str], pause_at: usize) -> Running {
    let folder = world.path("shim");
    if !folder.exists() {
        world.install_script("shim/git", PAUSING_GIT);
    }
    fs::write(world.path("agent/calls"), "").unwrap();
    let mut command = world.command(arguments);
    command.env("PATH", std::env::join_paths([&folder, &*TOOLS]).unwrap());
    Running::spawn(command.env("REAL_GIT", TOOLS.join("git")).env("PAUSE_AT", pause_at.to_string()), b"")
}

/// Runs the command once to count its git calls, and then once for each call, with the blows taking turns. `prepare`
/// comes before each run, and `check` after it. That is told the blow, if there was one.
fn at_each_git_call(world: &World, arguments: &[&str], prepare: impl Fn(usize), check: impl Fn(Option<Blow>)) {
    prepare(0);
    start_with_pause(world, arguments, 0).wait().exits(Exit::Success);
    let calls = fs::read_to_string(world.path("agent/calls")).unwrap().lines().count();
    assert!(calls >= BLOWS.len(), "only {calls} calls of git were seen");
    check(None);

    for call in 1..=calls {
        let blow = BLOWS[call % BLOWS.len()];
        eprintln!("{blow:?} at git call {call} of {calls}");
        prepare(call);
        let client = start_with_pause(world, arguments, call);
        eventually("git is paused", || world.path("agent/paused").exists().then_some(()));
        match blow {
            Blow::Hub => kill_at_once(&[world.hub()]),
            Blow::Client => kill_at_once(&[client.pid()]),
            Blow::HubAndClient => kill_at_once(&[world.hub(), client.pid()]),
            Blow::Everything => world.reboot(),
        }
        if blow == Blow::Client && arguments[0] == "new" {
            // The job is stopped where it stands, and must not be able to finish first.
            eventually("it is taken back", || world.processes_named("lanemux-keeper").is_empty().then_some(()));
        }
        fs::remove_file(world.path("agent/paused")).unwrap();
        let ran = client.wait();
        if blow == Blow::Hub {
            ran.exits(Exit::Success);
        }
        world.run(&["ls"]).exits(Exit::Success);
        check(Some(blow));
    }
}

#[track_caller]
fn await_nothing_left(world: &World) {
    eventually("no branch, worktree or keeper is left", || {
        let is_clean = world.worktrees().is_empty() && world.branches() == "main";
        (is_clean && world.processes_named("lanemux-keeper").is_empty()).then_some(())
    });
}

#[test]
fn a_new_worktree_is_made_whole_or_taken_back() {
    let world = World::with_repository("");
    let new = ["new", "api", "--worktree", "--setup", "git status >/dev/null; echo >>$TEST_AGENT_DIR/setups"];
    let setups = world.path("agent/setups");
    let check = |blow| {
        if !matches!(blow, Some(Blow::Client | Blow::Everything)) {
            let session = world.await_listed("api", "state", "idle");
            assert!(std::path::Path::new(text(&session["cwd"])).join("src/lib.rs").exists());
            assert_eq!(fs::read_to_string(&setups).unwrap(), "\n", "the setup must run once");
            world.run(&["rm", "api"]).exits(Exit::Success);
        }
        await_nothing_left(&world);
        assert_eq!(world.json(&["ls", "--all"], Exit::Success), json!([]));
    };
    at_each_git_call(&world, &new, |_| fs::write(&setups, "").unwrap(), check);
}

#[test]
fn a_removal_that_has_begun_finishes() {
    let world = World::with_repository("");
    let prepare = |_| drop(world.run(&["new", "api", "--worktree"]).exits(Exit::Success));
    let check = |_| {
        await_nothing_left(&world);
        eventually("the session is gone", || world.listed("api").is_null().then_some(()));
    };
    at_each_git_call(&world, &["rm", "api"], prepare, check);
}

#[test]
fn a_forced_removal_keeps_every_commit() {
    let world = World::with_repository("");
    let prepare = |_| {
        let session = world.json(&["new", "api", "--worktree"], Exit::Success);
        world.sh_in(
            text(&session["cwd"]).as_ref(),
            "echo 1 >a; commit one; git checkout -q --detach; echo 2 >a; commit two",
        );
    };
    let check = |_| {
        world.await_no_worktrees();
        eventually("the job has ended", || world.processes_named("lanemux-keeper").is_empty().then_some(()));
        assert_eq!(world.sh("git log --branches --format=%s | sort"), "one\nstart\ntwo");
        world.sh("git branch --list 'lanemux/*' --format='%(refname:short)' | xargs git branch -D");
    };
    at_each_git_call(&world, &["rm", "--force", "api"], prepare, check);
}

#[test]
fn a_review_starts_all_of_its_reviewers_or_none() {
    let world = World::with_repository("");
    let review = ["review", "--focus", SHIP, "-m", "test", "-m", "test"];
    let prepare = |call| fs::write(world.project().join("README"), format!("change {call}\n")).unwrap();
    let check = |blow| {
        let expected = if blow == Some(Blow::Everything) { 0 } else { 2 };
        let boxes = eventually("the reviews have ended", || {
            let boxes = world.json(&["ls", "--all"], Exit::Success);
            let have_ended = each(&boxes, "state").iter().all(|state| *state == "stopped");
            (have_ended && each(&boxes, "name").len() == expected).then_some(boxes)
        });
        await_nothing_left(&world);
        for one in boxes.as_array().unwrap() {
            assert_eq!(one["verdict"], "SHIP");
            assert_eq!(world.prompts(text(&one["name"])).len(), 1);
            world.run(&["rm", text(&one["name"])]).exits(Exit::Success);
        }
        assert_eq!(world.sh("git status --porcelain"), " M README");
    };
    at_each_git_call(&world, &review, prepare, check);
}
