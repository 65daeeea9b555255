//! The worker's private clone: what it has of the person's repository, and what comes out of it.

use crate::support::*;

const ASKS_FIRST: &str = "touch work; test $TURN = 1 && echo '@state question hm'";

#[test]
fn a_workers_stash_refs_and_settings_are_its_own() {
    let world = World::for_lanes("", "check = 'true'");
    world.sh("echo mine >README; git stash -q");
    let script = "touch work; git stash -q; git stash pop -q; git tag v9; git config shop.colour red; git add -A; git commit -qm work
                  git checkout -q main; git merge -q lanemux/api";
    world.add_lane("api", script, &["--hold"]);
    assert_eq!(world.await_lane("api", Exit::Success)["rounds"], 0);
    assert_eq!(
        world.sh("git stash list | wc -l; git tag; git config shop.colour || true; git log --format=%s main"),
        "1\nstart"
    );
    world.run(&["land", "api"]).exits(Exit::Success);
    world.await_landed("api");
    assert_eq!(world.sh("git diff --name-only main^ main"), "work");
}

#[test]
fn work_that_is_put_on_the_target_past_the_gates_is_called_so() {
    let world = World::for_lanes("", "check = 'true'\ninto = 'night'");
    world.add_lane(
        "api",
        &format!("touch work; git add -A; git commit -qm work; git push -q {} HEAD:night", world.project().display()),
        &[],
    );
    assert_eq!(world.await_stuck("api")["code"], "lane.bypassed");
}

#[test]
fn the_clone_and_a_checks_checkout_have_what_builds_read_and_no_credential() {
    let world = World::for_lanes("", "");
    world.sh("git tag -a v1 -m v1; git remote add origin https://me:pass-12345@example.com/shop.git
              git update-ref refs/remotes/origin/main HEAD; git config http.extraHeader 'Bearer pass-12345'
              echo '*.tmp' >.git/info/exclude; echo 'README colour=red' >.git/info/attributes");
    let report = r#"{ git describe --abbrev=0; git log -1 --format=%s main origin/main; git remote get-url origin; git config user.name
        git check-ignore a.tmp; git check-attr colour README; grep -c pass-12345 .git/config || true; } | tr '\n' ' ' >>"$TEST_AGENT_DIR/seen"
        echo >>"$TEST_AGENT_DIR/seen""#;
    world.add_lane("api", &format!("touch work; {report}"), &["--check", report]);
    world.await_landed("api");
    assert_eq!(
        world.sh("sort -u $TEST_AGENT_DIR/seen"),
        "v1 start https://example.com/shop.git Person a.tmp README: colour: red 0"
    );
}

#[test]
fn a_commit_of_the_persons_on_the_lanes_branch_is_taken_in_and_passes_the_gates() {
    let world = World::for_lanes("", "check = 'test ! -e broken'\nreviewers = ['judge']");
    world.add_lane("api", "touch work; rm -f broken", &["--hold"]);
    world.await_lane("api", Exit::Success);
    world.sh("git switch -q lanemux/api; touch by-hand broken; commit 'By hand'");
    world.run(&["land", "api"]).exits(Exit::Success);
    assert_eq!(world.await_lane("api", Exit::NeedsYou)["rounds"], 1);
    assert_eq!(world.sh("git status --porcelain; ls; git switch -q main"), "README\nby-hand\nsrc\nwork");
    world.run(&["land", "api"]).exits(Exit::Success);
    world.await_landed("api");
    assert_eq!((world.files_on("main"), world.heard_by("judge").len()), ("README by-hand src/lib.rs work".into(), 2));
}

#[test]
fn the_persons_commit_and_the_workers_new_work_are_both_kept() {
    let world = World::for_lanes("", "check = 'true'");
    world.add_lane("api", ASKS_FIRST, &[]);
    world.await_stuck("api");
    world.sh("git switch -q lanemux/api; touch by-hand; commit 'By hand'; git switch -q main");
    world.post("api", "go on");
    world.await_landed("api");
    assert_eq!(world.files_on("main"), "README by-hand src/lib.rs work");
}

#[test]
fn a_lock_that_a_killed_git_has_left_in_the_folder_is_no_obstacle() {
    let world = World::for_lanes("", "check = 'true'");
    world.add_lane("api", "touch work .git/index.lock .git/refs/heads/lanemux/api.lock; mkdir .git/refs/lanemux; touch .git/refs/lanemux/imported.lock", &[]);
    world.await_landed("api");
}

#[test]
fn a_workers_commits_can_be_harvested_and_reviewed_and_a_forced_removal_keeps_them() {
    let world = World::for_lanes("", "check = 'true'");
    world.add_lane("api", &format!("echo paging >a; git add a; git commit -qm paging; {ASKS_FIRST}"), &[]);
    world.await_stuck("api");
    world.sh("git gc -q --prune=now");
    assert_eq!(world.harvest("api", Exit::NeedsYou)["commits"][0]["subject"], "paging");
    assert!(world.run(&["diff", "api"]).exits(Exit::Success).stdout.contains("+paging"));
    world.run(&["review", "api", "-m", "judge"]).exits(Exit::Success);
    assert!(text(&world.error(&["lane", "rm", "api"], Exit::Refused)["message"]).contains(" paging"));
    world.run(&["lane", "rm", "--force", "api"]).exits(Exit::Success);
    assert_eq!((world.branches(), world.sh("git show lanemux/api:a")), ("lanemux/api main".into(), "paging".into()));
}

#[test]
fn lanes_land_in_repositories_that_are_set_up_in_less_common_ways() {
    let clone = r#"git config uploadpack.allowFilter true; touch second; commit second; mv ../project ../first; cd ..; from="file://$PWD/first""#;
    for setup in [
        "git init -q --separate-git-dir ../store; git config --global safe.bareRepository explicit".to_owned(),
        r#"mkdir ../files; mv README src ../files; git config core.worktree "$PWD/../files""#.into(),
        format!("{clone}; git clone -q --depth 1 $from project"),
        format!(
            "{clone}; git clone -q --filter=blob:none --ref-format=reftable $from project || git clone -q --filter=blob:none $from project"
        ),
        "rm -rf .git; git init -qb main --object-format=sha256; commit start".into(),
        "git update-index --split-index; git config core.splitIndex true".into(),
    ] {
        let world = World::for_lanes("", "check = 'test -e README'\nreviewers = ['judge']");
        world.sh(&format!(
            "mkdir $HOME; git config --global user.name P; git config --global user.email p@example.com; {setup}"
        ));
        world.add_lane("a", "echo a >>README; echo '@wait go'; echo '@done ok'", &[]);
        world.add_lane("b", "touch b", &[]);
        world.await_landed("b");
        world.open("go");
        world.await_landed("a");
        assert_eq!(world.sh("git status --porcelain; git show main:README main:b"), "shop\na", "{setup}");
    }
}

#[test]
fn a_filter_finds_its_key_in_the_clone_and_in_a_checks_checkout() {
    let world = World::for_lanes("", "check = 'grep -q plain secret'");
    world.sh(r#"mkdir .git/git-crypt; echo n-za-m >.git/git-crypt/key; git config filter.crypt.required true
        for way in clean smudge; do
            git config filter.crypt.$way 'key=$(cat "$(git rev-parse --git-dir)/git-crypt/key") && tr a-z $key'
        done
        echo 'secret filter=crypt' >.gitattributes; echo plain >secret; commit secret"#);
    world.add_lane("api", "echo more >>secret", &[]);
    world.await_landed("api");
    assert_eq!(world.sh("cat secret; git show main:secret; ls .git/git-crypt"), "plain\nmore\ncynva\nzber\nkey");
}

#[test]
fn the_content_of_a_new_lfs_file_is_copied_back_if_it_has_its_hash() {
    // This is the SHA-256 of `data` and a line break.
    let hash = "6667b2d1aab6a00caa5aee5af8ad9f1465e567abf1c209d15727d57b3e8f6e5f";
    let world = World::for_lanes("", "check = 'true'");
    let store = format!("mkdir -p .git/lfs/objects/66/67; echo $content >.git/lfs/objects/66/67/{hash}");
    let pointer = format!(r"printf 'version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize 5\n' >big.bin");
    world.add_lane("api", &format!("content=data; test $TURN = 1 && content=damaged; {store}; {pointer}"), &[]);
    assert_eq!(world.await_landed("api")["rounds"], 1);
    assert_eq!(world.sh("cat .git/lfs/objects/66/67/*"), "data");
}

#[test]
fn a_forced_removal_keeps_the_workers_stash_as_a_branch() {
    let world = World::for_lanes("", "check = 'true'");
    world.add_lane("api", "echo fix >README; git stash -q; echo '@state question hm'", &[]);
    world.await_stuck("api");
    world.run(&["lane", "rm", "--force", "api"]).exits(Exit::Success);
    assert_eq!(world.sh("git show $(git branch --list 'lanemux/api-*'):README"), "fix");
}

#[test]
fn a_worktree_that_is_half_made_holds_up_no_lane() {
    let world = World::for_lanes("", "reviewers = ['judge']");
    // For a moment, `git worktree add` leaves this in HEAD.
    world.sh(r"git worktree add -q --detach ../other; printf '%040d\n' 0 >.git/worktrees/other/HEAD");
    world.add_lane("api", "touch work", &[]);
    world.await_landed("api");
    assert_eq!(world.sh("ls .git/objects/pack"), "", "a pack for each commit would slow git down");
}
