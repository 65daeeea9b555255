//! Worktrees and reviews in repositories that are set up in less common ways, or are in the middle of something.

use std::path::{Path, PathBuf};

use crate::support::*;

const SHIP: &str = "@say VERDICT: SHIP";

fn world() -> World {
    let world = World::with_repository("");
    world.sh("mkdir -p $HOME");
    world
}

#[track_caller]
fn branch_off(world: &World, name: &str, flags: &[&str]) -> PathBuf {
    text(&world.json(&[&["new", name, "--worktree"], flags].concat(), Exit::Success)["cwd"]).into()
}

/// Gives the reviewer's prompt.
#[track_caller]
fn reviewed(world: &World, flags: &[&str]) -> String {
    let report = world.json(&[&["review", "--focus", SHIP], flags].concat(), Exit::Success);
    world.await_prompt(text(&report["reviews"][0]["session"]), "Review a code change")
}

/// Gives what `script` prints in the reviewer's folder.
#[track_caller]
fn in_snapshot(world: &World, script: &str, flags: &[&str]) -> String {
    let report = world.json(&[&["review", "--focus", &format!("@sh {script}\n{SHIP}")], flags].concat(), Exit::Success);
    text(&report["reviews"][0]["reply"]).into()
}

fn as_stranger(world: &World, arguments: &[&str]) -> Ran {
    let mut command = world.command(&[&["--json"], arguments].concat());
    Running::spawn(command.env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1"), b"").wait()
}

#[track_caller]
fn assert_everything_works(world: &World, directory: &Path) {
    let run = |arguments: &[&str], code| {
        let mut command = world.command(&[&["--json"], arguments].concat());
        Running::spawn(command.current_dir(directory), b"").wait().exits(code)
    };
    world.sh_in(directory, "echo TODO >$(git rev-parse --show-toplevel)/note");
    run(&["review", "-m", "demo"], Exit::Block);
    let tree = PathBuf::from(text(&run(&["new", "api", "--worktree"], Exit::Success).json()["cwd"]));
    world.sh_in(&tree, "test -f README; echo TODO >b; commit paging");
    run(&["review", "api", "-m", "demo"], Exit::Block);
    run(&["rm", "api"], Exit::Refused);
    world.sh_in(directory, "git update-ref refs/heads/main lanemux/api");
    run(&["rm", "api"], Exit::Success);
    assert!(!tree.exists());
    assert_eq!(world.sh_in(directory, "git branch --list 'lanemux/*'"), "");
}

#[test]
fn another_owners_repository_works_only_while_it_is_named_safe() {
    let world = world();
    world.sh("echo new >a");
    assert_eq!(
        as_stranger(&world, &["new", "api", "--worktree"]).exits(Exit::Usage).error()["code"],
        "usage.no_repository"
    );
    let allow = r#"git config --global safe.directory "$PWD""#;
    world.sh(allow);
    as_stranger(&world, &["review", "-m", "demo"]).exits(Exit::Success);
    as_stranger(&world, &["new", "api", "--worktree", "--setup", "echo new >b"]).exits(Exit::Success);
    as_stranger(&world, &["review", "api", "-m", "demo"]).exits(Exit::Success);

    world.sh("git config --global --unset safe.directory");
    as_stranger(&world, &["review", "api", "-m", "demo"]).exits(Exit::Usage);
    world.sh(allow);
    as_stranger(&world, &["rm", "--force", "api"]).exits(Exit::Success);
    assert_eq!(world.branches(), "main");
}

#[test]
fn a_separate_git_directory_works_where_bare_repositories_must_be_explicit() {
    let world = world();
    world.sh("git init -q --separate-git-dir ../store; git config --global safe.bareRepository explicit");
    assert_everything_works(&world, &world.project());
}

#[test]
fn a_working_tree_that_core_worktree_puts_elsewhere_works() {
    let world = world();
    world.sh(r#"mkdir ../files; mv README src ../files; git config core.worktree "$PWD/../files""#);
    assert_everything_works(&world, &world.project());
}

#[test]
fn reftable_and_partial_clones_work() {
    let world = world();
    // Git has reftable from 2.45 on.
    world.sh(r#"git config uploadpack.allowFilter true
              clone() { git clone -q --filter=blob:none "$@" "file://$PWD" ../clone; }
              clone --ref-format=reftable || clone"#);
    assert_everything_works(&world, &world.path("clone"));
}

#[test]
fn a_filter_finds_its_key_in_the_main_git_directory() {
    let world = world();
    world.sh(r#"mkdir .git/git-crypt; echo n-za-m >.git/git-crypt/key; git config filter.crypt.required true
        for way in clean smudge; do
            git config filter.crypt.$way 'key=$(cat "$(git rev-parse --git-dir)/git-crypt/key") && tr a-z $key'
        done
        echo 'secret filter=crypt' >.gitattributes; echo plain >secret; commit secret; echo new >a"#);
    assert!(in_snapshot(&world, "cat secret", &[]).starts_with("plain\n"));
    let tree = branch_off(&world, "api", &[]);
    assert_eq!(world.sh_in(&tree, "echo more >>secret; commit more; git show HEAD:secret"), "cynva\nzber");
    world.run(&["rm", "--force", "api"]).exits(Exit::Success);
    world.sh("test -f .git/git-crypt/key");
}

#[test]
fn a_worktree_has_the_settings_and_sparse_patterns_of_its_source_and_a_snapshot_is_whole() {
    let world = world();
    world.sh("mkdir docs; echo guide >docs/guide; commit docs; git worktree add -q ../side; cd ../side
              git sparse-checkout set --cone src; git config --worktree shop.colour red");
    let tree = branch_off(&world, "api", &["--cwd", "../side"]);
    assert_eq!(world.sh_in(&tree, "git config shop.colour; git status -s; echo new >src/a; ls"), "red\nREADME\nsrc");
    assert!(in_snapshot(&world, "cat docs/guide", &["api"]).starts_with("guide\n"));
    assert!(!reviewed(&world, &["api"]).contains("-guide"));
    world.sh_in(&tree, "rm src/a");
    world.run(&["rm", "api"]).exits(Exit::Success);
}

#[test]
fn a_locked_worktree_is_not_removed() {
    let world = world();
    let tree = branch_off(&world, "api", &[]);
    world.sh_in(&tree, "git worktree lock --reason 'in use' .");
    let error = world.error(&["rm", "api"], Exit::Refused);
    assert!(error["code"] == "git.locked" && text(&error["message"]).contains("in use"), "{error}");
    world.listed("api");
    let forced = world.run(&["rm", "--force", "api"]);
    assert!(forced.stderr.contains("is locked") && tree.join("README").exists(), "{forced:?}");
}

#[test]
fn a_record_with_a_relative_path_is_removed_after_its_worktree_has_vanished() {
    let world = world();
    let tree = branch_off(&world, "api", &[]);
    world.sh("echo ../../../../home/state/worktrees/api/.git >.git/worktrees/api/gitdir");
    std::fs::remove_dir_all(tree).unwrap();
    world.run(&["rm", "api"]).exits(Exit::Success);
    assert_eq!((world.branches(), world.worktrees()), ("main".into(), vec![]));
}

/// The session `api` has one commit, on top of a colleague's that `origin/main` has and `main` lacks.
fn rebased_on_upstream(world: &World) -> PathBuf {
    world.sh(
        "git clone -q --bare . ../remote; git remote add origin ../remote; git fetch -q; git branch -qu origin/main
              git clone -q ../remote ../other; cd ../other; echo colleague >theirs; commit theirs; git push -q",
    );
    let tree = branch_off(world, "api", &[]);
    world.sh("git fetch -q");
    world.sh_in(&tree, "echo mine >a; commit mine; git rebase -q origin/main");
    tree
}

#[test]
fn commits_from_the_upstream_of_a_stale_base_are_not_the_sessions() {
    let world = world();
    rebased_on_upstream(&world);
    for flags in [&["api"][..], &["--rev", "lanemux/api"]] {
        let prompt = reviewed(&world, flags);
        assert!(prompt.contains("+mine") && !prompt.contains("+colleague"), "{prompt}");
    }
    assert!(reviewed(&world, &["api", "--base", "main"]).contains("+colleague"));
    world.ask("api", "@done ok", Exit::Success);
    assert_eq!(world.harvest("api", Exit::Success)["commitCount"], 1);
}

#[test]
fn the_upstream_hides_neither_the_sessions_own_commits_nor_dropped_ones() {
    let world = world();
    let tree = rebased_on_upstream(&world);
    world.sh_in(&tree, "git update-ref refs/remotes/origin/main HEAD; echo later >b; commit later");
    assert!(reviewed(&world, &["api"]).contains("+mine"));
    world.sh(
        "git update-ref refs/remotes/origin/main lanemux/api~2; git merge -q origin/main; git reset -q --hard HEAD~",
    );
    assert!(reviewed(&world, &["api"]).contains("+colleague"));
}

#[test]
fn a_review_half_way_through_a_git_command_is_refused() {
    let world = world();
    world.sh("echo theirs >README; commit theirs; git checkout -qb work main~; echo ours >README; commit ours
              echo later >>README; commit later");
    for (command, arguments) in [("merge", "main"), ("rebase", "main"), ("cherry-pick", "main"), ("revert", "HEAD~")] {
        world.sh(&format!("git {command} {arguments} || true"));
        let error = world.error(&["review", "--focus", SHIP], Exit::Usage);
        assert!(error["code"] == "usage.git_in_progress" && text(&error["hint"]).contains(command), "{error}");
        assert!(reviewed(&world, &["--rev", "work"]).contains("+later"));
        world.sh(&format!("git {command} --abort"));
    }
    reviewed(&world, &[]);
}

#[test]
fn a_line_of_worktreeinclude_that_matches_nothing_is_warned_of() {
    let world = world();
    world.sh(r"echo '.env*' >.gitignore; touch .env .env.test
               printf '# note\n\n./.env\n.env.test\n.env.t*\n!other\nREADME\n' >.worktreeinclude");
    let said = world.run(&["new", "api", "--worktree"]).exits(Exit::Success).stderr;
    assert!(said.contains("`README`"), "{said}");
    assert_eq!(said.matches("matches no file").count(), 1, "{said}");
}

#[test]
fn included_files_are_looked_for_in_a_tools_folder_only_if_a_pattern_leads_there() {
    let world = world();
    world.sh(
        r"printf '.env\nkey\nnode_modules\ntarget\ncache\nlocal\n' >.gitignore; printf '.env\ntarget/*/key\n' >.worktreeinclude
               mkdir -p node_modules/a web/node_modules target/b cache local new; touch target/CACHEDIR.TAG cache/CACHEDIR.TAG
               for folder in . node_modules/a web/node_modules target/b cache local new; do touch $folder/.env $folder/key; done",
    );
    let made = world.json(&["new", "api", "--worktree"], Exit::Success);
    let copied = world.sh_in(Path::new(text(&made["cwd"])), "find . -name .env -o -name key | sort");
    assert_eq!(copied, "./.env\n./local/.env\n./new/.env\n./target/b/.env\n./target/b/key");
}
