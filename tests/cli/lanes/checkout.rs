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
    world.await_lane("api", Exit::Success);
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
    world.run(&["land", "api"]).exits(Exit::Success);
    let lane = world.await_lane_with("api", "/reason/code", "target.busy");
    assert!(lane["stage"] == "landing" && text(&lane["reason"]["message"]).contains(why), "{lane}");
    assert_eq!(state(), before);

    world.sh(clear);
    world.await_lane("api", Exit::Success);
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
    world.run(&["land", "api"]).exits(Exit::Success);
    world.await_lane("api", Exit::Success);
    assert_eq!(world.sh("cd ../second; cat docs/guide; git status --porcelain"), "new\n M src/lib.rs\n?? draft");
    assert_eq!(world.sh("git log -1 --format=%s other; git status --porcelain"), "two");
}

#[test]
fn a_lane_that_waits_for_the_checkout_can_be_cancelled() {
    let world = ready();
    world.sh("echo mine >README");
    world.run(&["land", "api"]).exits(Exit::Success);
    world.await_lane_with("api", "/reason/code", "target.busy");
    world.run(&["lane", "cancel", "api"]).exits(Exit::Success);
    world.sh("git checkout -q README");
    assert_eq!(world.await_lane("api", Exit::Failure)["stage"], "cancelled");
    assert_eq!(world.sh("git log -1 --format=%s main"), "two");
}

#[test]
fn a_lane_that_an_edit_obstructs_lets_the_others_pass() {
    let world = ready();
    world.sh("echo mine >README");
    world.run(&["land", "api"]).exits(Exit::Success);
    world.await_lane_with("api", "/reason/code", "target.busy");
    world.add_lane("other", "touch other", &["--check", "true"]);
    world.await_landed("other");
    world.sh("git checkout -q README");
    world.await_landed("api");
}

/// Adds the lane `api`, whose git runs `action` in place of the command that moves main. `$GIT` is the real one.
fn land_with_move_replaced(world: &World, action: &str) {
    let git = TOOLS.join("git").display().to_string();
    let wrapper = format!(
        r#"GIT={git}
        case "$*" in *'lanemux: land refs/heads/main'*)
            mkdir "$TEST_AGENT_DIR/moving" 2>/dev/null && {{ {action}; }}
        esac
        exec $GIT "$@""#
    );
    world.install_script("bin/git", &wrapper);
    let path = format!("{}:{}", world.path("bin").display(), TOOLS.display());
    let script = "echo new >README; rm -r src; echo file >src; mkdir docs; echo new >docs/guide";
    world.add_lane_with(&[("PATH", &path)], "api", script, &["--check", "true"]);
}

#[track_caller]
fn assert_landed_once(world: &World) {
    assert_eq!(world.await_landed("api")["commit"], world.sh("git rev-parse main"));
    assert_eq!(world.sh("cat README src; git status --porcelain; git rev-list --merges --count main"), "new\nfile\n1");
    assert_eq!(world.sh("ls -A .git | grep -e lock -e lanemux || true"), "");
}

#[test]
fn a_crash_between_the_files_and_the_branch_is_repaired() {
    let world = World::for_lanes("", "");
    land_with_move_replaced(&world, "sleep 600");
    eventually("the files have moved", || world.path("agent/moving").exists().then_some(()));
    world.reboot();
    assert_eq!(world.sh("cat README; git log --format=%s; ls .git/index.lock"), "new\nstart\n.git/index.lock");
    assert_landed_once(&world);
}

#[test]
fn a_lane_lands_once_its_branch_has_moved_whatever_is_killed_afterwards() {
    for killed in ["$$", "$PPID"] {
        let world = World::for_lanes("", "");
        land_with_move_replaced(&world, &format!(r#"$GIT "$@"; kill -9 {killed}; exit"#));
        assert_landed_once(&world);
    }
}

#[test]
fn a_commit_of_the_persons_in_the_middle_of_a_landing_undoes_nothing() {
    // The first meets the lock. The second has read the index before lanemux locked it, and gets to the branch first.
    for commit in [
        "! $GIT -C $PROJECT commit --allow-empty -m note",
        "$GIT -C $PROJECT update-ref HEAD $($GIT -C $PROJECT commit-tree -p HEAD -m note HEAD^{tree})",
    ] {
        let world = World::for_lanes("", "");
        let commit = commit.replace("$PROJECT", world.project().to_str().unwrap());
        land_with_move_replaced(&world, &format!("(unset GIT_DIR; {commit}) && {COUNT}"));
        assert_landed_once(&world);
        assert_eq!(world.counted(), 1);
    }
}

#[test]
fn the_files_are_put_back_if_the_branch_cannot_move() {
    let world = World::for_lanes("", "");
    world.sh("touch .git/refs/heads/main.lock");
    land_with_move_replaced(&world, "true");
    world.await_lane_with("api", "/reason/code", "target.busy");
    world.run(&["lane", "cancel", "api"]).exits(Exit::Success);
    assert_eq!(world.sh("cat README src/lib.rs; ls; git status --porcelain"), "shop\nfn old() {}\nREADME\nsrc");
    world.sh("rm .git/refs/heads/main.lock");
    world.run(&["lane", "retry", "api"]).exits(Exit::Success);
    assert_landed_once(&world);
}

#[test]
fn a_file_that_cannot_be_written_leaves_all_as_it_was() {
    let world = World::for_lanes("", "check = 'true'");
    let smudge = format!("test $PWD = {} -a -e ../down && exit 1; cat", world.project().display());
    world.sh(&format!(
        "echo '*.bin filter=x' >.gitattributes; echo >old; commit filter; touch ../down
        git config filter.x.clean cat; git config filter.x.smudge '{smudge}'; git config filter.x.required true"
    ));
    world.add_lane("api", "echo a >a; echo new >README; rm old; echo m >m.bin; echo z >z", &[]);
    world.await_lane_with("api", "/reason/code", "target.busy");
    assert_eq!(world.sh("git status --porcelain; git log -1 --format=%s"), "filter");
    world.sh("rm ../down");
    world.await_landed("api");
    assert_eq!(world.sh("git status --porcelain; cat README a m.bin z"), "new\na\nm\nz");
}

#[test]
fn links_modes_and_odd_names_arrive_as_git_would_write_them() {
    let world = World::for_lanes("", "check = 'true'");
    world.sh("ln -s README link; ln -s README becomes-file; echo a >becomes-folder; mkdir -p gone/deep; echo a >gone/deep/a; commit links");
    let script = r#"ln -sfn src link; rm becomes-*; echo a >becomes-file; mkdir becomes-folder; echo b >becomes-folder/b
        rm -r gone; chmod +x README; echo a >'-a b*é'; echo a >':(top)'; echo a >"$(printf 'two\nlines')""#;
    world.add_lane("api", script, &[]);
    world.await_landed("api");
    assert_eq!(world.sh("git diff-files --name-only; git status --porcelain; readlink link; test -x README -a ! -e gone; git ls-files | wc -l"), "src\n8");
}

#[test]
fn a_sparse_checkout_stays_sparse() {
    let world = World::for_lanes("", "check = 'true'");
    world.sh("mkdir docs; echo a >docs/a; commit docs; git sparse-checkout set --cone src");
    world.add_lane(
        "api",
        "test -e docs || echo new >src/new; git sparse-checkout disable; echo b >docs/a; echo b >docs/b",
        &[],
    );
    world.await_landed("api");
    assert_eq!(
        world.sh("git status --porcelain; ls . src; git show main:docs/a"),
        ".:\nREADME\nsrc\n\nsrc:\nlib.rs\nnew\nb"
    );
}

#[test]
fn a_name_that_changes_only_in_case_is_not_in_its_own_way() {
    // Two names for one file are how a disk that ignores case shows it.
    let world = World::for_lanes("", "check = 'true'");
    world.sh("ln README readme");
    world.add_lane("api", "git mv README readme", &["--hold"]);
    world.await_lane("api", Exit::Success);
    world.run(&["land", "api"]).exits(Exit::Success);
    world.await_landed("api");
    assert_eq!(world.sh("git status --porcelain; ls"), "readme\nsrc");
}
