//! Landing on a branch that the person has checked out.

use crate::support::*;

const CHANGE: &str =
    "echo new >>README; mkdir -p docs; echo new >docs/guide; echo new >local.out; git add -f local.out";

/// A world whose lane `api` is ready to land [`CHANGE`].
fn ready() -> World {
    let world = World::for_lanes("", "");
    world.sh(
        "echo '*.out' >.gitignore; commit ignore; echo two >src/lib.rs; commit two; git config merge.autoStash true",
    );
    world.add_lane("api", CHANGE, &["--check", "true", "--hold"]);
    world.await_lane("api", 0);
    world
}

/// After `obstruct` the lane waits, with `why` in its reason and nothing changed. After `clear` it lands by itself.
#[track_caller]
fn waits_while(obstruct: &str, why: &str, clear: &str) {
    let world = ready();
    world.sh(obstruct);
    let state = || {
        world.sh("git rev-parse main; git status --porcelain --ignored; git diff HEAD; git stash list; cat local.out || true")
    };
    let before = state();
    world.run(&["land", "api"]).exits(0);
    let lane = world.await_lane_with("api", "/reason/code", "target.busy");
    assert!(lane["stage"] == "landing" && text(&lane["reason"]["message"]).contains(why), "{lane}");
    assert_eq!(state(), before);

    world.sh(clear);
    world.await_lane("api", 0);
    assert_eq!(world.sh("git show main:docs/guide; git status --porcelain --untracked-files=no"), "new");
}

#[test]
fn it_waits_for_an_edited_file() {
    waits_while("echo mine >README", "README, which is not committed", "git checkout -q README");
}

#[test]
fn it_waits_for_a_staged_file() {
    waits_while("echo mine >README; git add README", "README", "git reset -q --hard");
}

#[test]
fn it_waits_for_an_edit_that_git_was_told_to_overlook() {
    // The file keeps its size and its time, as it does when it is edited within a second of git's last look.
    let overlook = "git config core.trustctime false; touch -t 202001010000 README; git update-index -q --refresh; \
                    git update-index --assume-unchanged README; echo mine >README; touch -t 202001010000 README";
    waits_while(overlook, "README", "git update-index --no-assume-unchanged README; rm README; git checkout -q README");
}

#[test]
fn it_waits_for_an_untracked_file() {
    waits_while("mkdir docs; echo mine >docs/guide", "docs/guide", "rm docs/guide");
}

#[test]
fn it_waits_for_an_ignored_file() {
    waits_while("echo mine >local.out", "local.out", "rm local.out");
}

#[test]
fn it_waits_for_ignored_files_where_it_needs_a_folder_or_a_file() {
    waits_while("echo docs >>.git/info/exclude; echo mine >docs", "/docs,", "rm docs");
    waits_while("mkdir -p docs/guide; echo mine >docs/guide/kept.out", "kept.out", "rm -r docs");
}

#[test]
fn it_waits_for_a_rebase_of_the_target_in_any_worktree() {
    let rebase = "GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD~ >/dev/null 2>&1";
    waits_while(rebase, "git rebase", "git rebase --abort");
    let elsewhere = format!("git switch -qc other; git worktree add -q ../second main; cd ../second; {rebase}");
    waits_while(&elsewhere, "git rebase", "cd ../second; git rebase --abort");
}

#[test]
fn it_waits_for_a_merge_and_for_a_bisection() {
    let merge =
        "git switch -qc side; touch side; commit side; git switch -q main; git merge -q --no-ff --no-commit side";
    waits_while(merge, "git merge", "git merge --abort");
    waits_while("git bisect start HEAD HEAD~2", "git bisect", "git bisect reset");
}

#[test]
fn it_waits_for_a_locked_index() {
    waits_while("touch .git/index.lock", "index.lock", "rm .git/index.lock");
}

#[test]
fn unrelated_work_stays_as_it_is_and_the_files_follow_in_whichever_worktree_has_the_target() {
    let world = ready();
    world.sh(
        "git switch -qc other; git worktree add -q ../second main; cd ../second; echo mine >src/lib.rs; touch draft",
    );
    world.run(&["land", "api"]).exits(0);
    world.await_lane("api", 0);
    assert_eq!(world.sh("cd ../second; cat docs/guide; git status --porcelain"), "new\n M src/lib.rs\n?? draft");
    assert_eq!(world.sh("git log -1 --format=%s other; git status --porcelain"), "two");
}

#[test]
fn a_lane_that_waits_for_the_checkout_can_be_cancelled() {
    let world = ready();
    world.sh("echo mine >README");
    world.run(&["land", "api"]).exits(0);
    world.await_lane_with("api", "/reason/code", "target.busy");
    world.run(&["lane", "cancel", "api"]).exits(0);
    world.sh("git checkout -q README");
    assert_eq!(world.await_lane("api", 1)["stage"], "cancelled");
    assert_eq!(world.sh("git log -1 --format=%s main"), "two");
}

#[test]
fn a_crash_between_the_ref_and_the_files_is_repaired() {
    let world = World::for_lanes("", "");
    let wrapper = format!(
        "#!/bin/sh\ncase \"$*\" in *'read-tree -m -u'*) case \"$*\" in *--dry-run*) ;; *) \
         mkdir \"$TEST_AGENT_DIR/moved\" 2>/dev/null && sleep 600;; esac;; esac\nexec {} \"$@\"\n",
        TOOLS.join("git").display()
    );
    world.sh(&format!("mkdir ../bin; cat >../bin/git <<'END'\n{wrapper}END\nchmod +x ../bin/git"));
    world.script("api", "echo new >README");
    let path = format!("{}:{}", world.path("bin").display(), TOOLS.display());
    Running::spawn(world.command(&["lane", "add", "api", "Ticket", "--check", "true"]).env("PATH", path), b"")
        .wait()
        .exits(0);
    eventually("the ref has moved", || world.path("agent/moved").exists().then_some(()));
    world.reboot();
    assert_eq!(world.sh("git status --porcelain"), "M  README");

    assert_eq!(world.await_lane("api", 0)["commit"], world.sh("git rev-parse main"));
    assert_eq!(world.sh("cat README; git status --porcelain; git rev-list --merges --count main"), "new\n1");
}

#[test]
fn an_update_of_the_files_that_failed_half_way_is_finished() {
    for meanwhile in ["true", "echo mine >src/lib.rs; git commit -qm mine src/lib.rs"] {
        let world = World::for_lanes("", "check = 'true'");
        let smudge = format!("test $PWD = {} -a -e ../down && exit 1; cat", world.project().display());
        world.sh(&format!(
            "echo '*.bin filter=x' >.gitattributes; echo >old; commit filter; touch ../down
            git config filter.x.clean cat; git config filter.x.smudge '{smudge}'; git config filter.x.required true"
        ));
        world.add_lane("api", "echo a >a; echo new >README; rm old; echo m >m.bin; echo z >z", &[]);
        world.await_lane_with("api", "/reason/code", "target.busy");
        assert_eq!(world.error(&["lane", "cancel", "api"], 6)["code"], "lane.wrong_stage");
        world.sh(&format!("{meanwhile}; rm ../down"));
        world.await_lane("api", 0);
        assert_eq!(world.sh("git status --porcelain; cat README a m.bin z"), "new\na\nm\nz");
    }
}
