//! Lanes that build on each other's pull requests.

use crate::site::Kind;
use crate::support::*;
use crate::team::Team;

on_both_forges!(
    a_stacked_request_follows_a_fix_and_moves_to_the_target_after_a_squash,
    a_request_that_is_merged_into_its_base_lands_only_with_that,
    a_lane_on_a_cancelled_one_is_stuck,
);

fn stack(team: &Team) -> (u64, u64) {
    let under = team.propose("a", "echo $TURN >a", &[]);
    (under, team.propose("b", "test -e a && echo >b", &["--after", "a"]))
}

fn a_stacked_request_follows_a_fix_and_moves_to_the_target_after_a_squash(kind: Kind) {
    let team = Team::new(kind);
    let (under, above) = stack(&team);
    let shown = |base: &str| team.on_forge(&format!("git diff --name-only {base}...lanemux/b"));
    assert_eq!((text(&team.site.pull(above)["base"]["ref"]), &*shown("lanemux/a")), ("lanemux/a", "b"));
    team.run(&["lane", "wait"]).exits(Exit::Success);

    let head = team.head_of("b");
    team.site.comment("mate", under, "/lanemux again");
    let head = team.await_push("b", &head);
    assert_eq!((&*team.on_forge("git show lanemux/b:a"), &*shown("lanemux/a")), ("2", "b"));

    team.site.squash(under);
    team.await_push("b", &head);
    eventually("it has moved", || (team.site.pull(above)["base"]["ref"] == "main").then_some(()));
    assert_eq!((&*shown("main"), team.heard_by("b").len()), ("b", 1));
    team.site.squash(above);
    assert_eq!(team.await_stage("b", "landed")["concerns"], json!([]));
}

fn a_request_that_is_merged_into_its_base_lands_only_with_that(kind: Kind) {
    let team = Team::new(kind);
    let (under, above) = stack(&team);
    team.site.squash(above);
    team.await_reason("b", "it goes on when `a` has landed");
    team.site.squash(under);
    team.await_stage("b", "landed");
    assert_eq!((&*team.files_at("main"), team.site.pulls().len()), ("a b", 2));
}

fn a_lane_on_a_cancelled_one_is_stuck(kind: Kind) {
    let team = Team::new(kind);
    let (_, above) = stack(&team);
    team.run(&["lane", "cancel", "a"]).exits(Exit::Success);
    assert_eq!(team.await_stuck("b")["code"], "lane.after");
    team.run(&["lane", "retry", "b", "--after", ""]).exits(Exit::Success);
    assert_eq!(team.await_lane("b", Exit::Success)["pullRequest"]["number"], above);
    assert_eq!((text(&team.site.pull(above)["base"]["ref"]), &*team.files_at("lanemux/b")), ("main", "b"));
}
