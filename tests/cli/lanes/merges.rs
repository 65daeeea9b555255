//! Merges that could lose a side, or bring back what the target has dropped.

use crate::support::*;

fn world() -> World {
    World::for_lanes("", "check = 'true'")
}

#[test]
fn a_conflict_in_a_binary_file_alone_is_a_concern() {
    let world = world();
    world.add_overtaken_lane("api", r"printf 'mine\0' >p.bin", r"printf 'theirs\0' >p.bin; commit theirs", "true");
    assert_eq!(world.await_stuck("api")["code"], "lane.needs_review");
}

#[test]
fn taking_ones_own_side_and_editing_on_is_a_concern() {
    let world = world();
    let later = "test $TURN = 2 && git checkout -q --ours README && echo more >>README; true";
    world.add_overtaken_lane("api", "echo mine >>README", "echo theirs >>README; commit theirs", later);
    assert_eq!(world.await_stuck("api")["code"], "lane.needs_review");
}

#[test]
fn a_merge_driver_drops_no_side() {
    let world = world();
    world.sh("seq 9 >f; echo 'f merge=ours' >.gitattributes; commit f; git config merge.ours.driver true");
    world.add_overtaken_lane("api", "sed -i s/9/mine/ f", "sed -i s/2/theirs/ f; commit theirs", "true");
    world.await_landed("api");
    assert_eq!(world.sh("grep '[a-z]' f"), "theirs\nmine");
}

#[test]
fn the_persons_version_of_a_binary_file_outlasts_a_worker_that_does_not_resolve_it() {
    let world = world();
    let by_hand = r"git switch -q lanemux/api; printf 'person\0' >p.bin; commit 'By hand'; git switch -q main";
    world.add_overtaken_lane("api", r"printf 'worker\0' >p.bin", by_hand, "true");
    world.await_landed("api");
    assert_eq!(world.sh(r"tr -d '\0' <p.bin"), "person");
}

#[test]
fn a_dropped_commit_that_conflicts_is_resolved_once_and_stays_out() {
    let world = world();
    world.sh("echo secret >>README; commit oops");
    world.add_overtaken_lane(
        "api",
        "echo mine >>README",
        "git reset -q --hard HEAD~",
        r"printf 'shop\nmine\n' >README; git commit -qam both",
    );
    world.await_landed("api");
    assert_eq!((world.heard_by("api").len(), world.sh("git log -p main | grep -c secret || true")), (2, "0".into()));
}

#[test]
fn a_worker_that_amends_the_targets_commit_away_has_undone_it_and_one_that_steps_back_has_not() {
    let amend = "rm bug; touch work; git add -A; git commit -q --amend -m work";
    for (worker, files) in [
        (amend.to_owned(), "README src/lib.rs work"),
        (format!("{amend}; touch more; git add -A; git stash -q; git stash pop -q"), "README more src/lib.rs work"),
        (format!("{amend}; git reset -q --hard HEAD~; touch other"), "README bug other src/lib.rs"),
    ] {
        let world = world();
        world.sh("touch bug; commit oops");
        world.add_lane("api", &worker, &[]);
        world.await_landed("api");
        assert_eq!(world.files_on("main"), files);
    }
}

#[test]
fn a_dropped_commit_stays_out_if_the_worker_has_amended_it() {
    let world = world();
    world.sh("echo secret >key; commit oops");
    world.add_overtaken_lane(
        "api",
        "touch work; git add -A; git commit -q --amend -m work",
        "git reset -q --hard HEAD~",
        "true",
    );
    world.await_landed("api");
    assert_eq!(world.files_on("main"), "README src/lib.rs work");
}

#[test]
fn a_dropped_commit_stays_out_if_the_person_has_merged_it_into_the_lane() {
    let world = world();
    let meanwhile = "echo secret >key; commit oops; git switch -q lanemux/api; git merge -q --no-ff main -m main; git switch -q main; git reset -q --hard HEAD~";
    world.add_overtaken_lane("api", "touch work", meanwhile, "true");
    world.await_landed("api");
    assert_eq!(world.files_on("main"), "README src/lib.rs work");
}

#[test]
fn a_worker_that_resets_too_far_undoes_nothing_of_the_targets() {
    let world = world();
    world.sh("touch earlier; commit earlier");
    world.add_lane("api", "git reset -q --hard HEAD~; touch work", &[]);
    world.await_landed("api");
    assert_eq!(world.files_on("main"), "README earlier src/lib.rs work");
}

#[test]
fn what_is_left_of_a_conflict_in_the_workers_own_merge_goes_back_each_time() {
    let world = World::for_lanes("", "check = 'true'\nrounds = 1");
    let sides =
        "git switch -qc side; echo a >README; git commit -qam a; git switch -q -; echo b >README; git commit -qam b";
    for (name, conflict) in [
        ("merges", format!("{sides}; git merge side >&2; sed -i '/^[<>]/d' README; git commit -qam both")),
        ("pops", "echo a >README; git stash -q; echo b >README; git commit -qam b; git stash pop >&2; git stash drop -q; sed -i '/^[<>]/d' README".into()),
    ] {
        world.add_lane(name, &format!("test $TURN = 1 && {{ {conflict}; }}; true"), &[]);
        assert!(text(&world.await_stuck(name)["message"]).contains("README has a conflict marker"));
    }
}
