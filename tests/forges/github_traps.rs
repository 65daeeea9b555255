//! What only GitHub has, and the troubles that only a stand-in can be made to have.

use crate::site::Kind;
use crate::stand_in::StandIn;
use crate::support::*;
use crate::team::Team;

fn protected() -> Team {
    let team = Team::new(Kind::GitHub);
    team.site.protect();
    team
}

fn github(team: &Team) -> &StandIn {
    team.site.stand_in.as_ref().unwrap()
}

fn calls_with(team: &Team, part: &str) -> usize {
    github(team).calls().iter().filter(|(line, _)| line.contains(part)).count()
}

fn await_polls(team: &Team, more: usize) {
    let before = calls_with(team, "graphql");
    eventually("it has polled", || (calls_with(team, "graphql") >= before + more).then_some(()));
}

/// With no conclusion it is still running. Gives its id.
fn run_check(team: &Team, head: &str, name: &str, conclusion: Option<&str>) -> Value {
    let mut run = json!({ "name": name, "head_sha": head, "status": "in_progress" });
    if let Some(conclusion) = conclusion {
        (run["status"], run["conclusion"]) = ("completed".into(), conclusion.into());
    }
    team.site.must("ci", "POST", "check-runs", run)["id"].take()
}

#[test]
fn check_runs_and_statuses_both_count_and_the_worker_gets_the_end_of_the_log() {
    let team = protected();
    team.propose("a", "echo $TURN >a", &["--auto-merge"]);
    let first = team.head_of("a");
    team.site.post_status(&first, "lint", "pending");
    let job = run_check(&team, &first, "test", Some("failure"));
    team.await_reason("a", "it waits for CI: lint");
    team.site.post_status(&first, "lint", "success");
    let second = team.await_push("a", &first);
    let prompt = &team.heard_by("a")[1];
    assert!(prompt.contains(&format!("\nthe log of job {job} says boom\n##[error]exit 1\n```")), "{prompt}");
    assert!(prompt.len() < 20_000);

    run_check(&team, &second, "slow", None);
    run_check(&team, &second, "test", Some("success"));
    team.await_reason("a", "it waits for CI: slow");
    run_check(&team, &second, "slow", Some("cancelled"));
    assert_eq!(team.await_reason("a", "CI was cancelled: slow"), "ci.stalled");
    run_check(&team, &second, "slow", Some("skipped"));
    team.await_stage("a", "landed");
}

#[test]
fn a_mergeable_of_null_is_asked_again_and_is_no_conflict() {
    let team = protected();
    github(&team).control(json!({ "isUndecided": true }));
    team.propose("a", "echo >a", &["--auto-merge"]);
    team.site.post_status(&team.head_of("a"), "test", "success");
    await_polls(&team, 4);
    assert_eq!(calls_with(&team, "PUT"), 0);
    github(&team).control(json!({ "isUndecided": false }));
    assert_eq!((&team.await_landed("a")["rounds"], calls_with(&team, "PUT")), (&json!(0), 1));
}

#[test]
fn a_request_goes_through_the_merge_queue_and_is_not_put_back_by_itself() {
    let team = protected();
    github(&team).control(json!({ "hasQueue": true }));
    team.propose("a", "echo >a", &["--auto-merge"]);
    team.site.post_status(&team.head_of("a"), "test", "success");
    team.await_reason("a", "it is in the merge queue");
    github(&team).control(json!({ "leavesQueue": "dropped" }));
    assert_eq!(team.await_lane("a", Exit::NeedsYou)["reason"]["code"], "forge.refused");
    assert_eq!(calls_with(&team, "mutation"), 1);

    team.run(&["lane", "retry", "a"]).exits(Exit::Success);
    team.await_reason("a", "it is in the merge queue");
    team.mate_pushes("main", "echo >ahead");
    github(&team).control(json!({ "leavesQueue": "merged" }));
    assert!(team.await_stage("a", "landed").to_string().contains("as the forge has merged it, the check passed"));
    assert_eq!(calls_with(&team, "PUT"), 0);
}

#[test]
fn lists_are_read_to_their_last_page_also_when_the_first_has_not_changed() {
    let team = protected();
    let number = team.propose("a", "echo $TURN >a", &[]);
    let head = team.head_of("a");
    for index in 0..100 {
        team.site.comment("mate", number, "Chatter");
        team.site.post_status(&head, &format!("shard {index}"), "success");
    }
    await_polls(&team, 3);
    team.site.post_status(&head, "last", "pending");
    team.await_reason("a", "it waits for CI: last");
    team.site.comment("mate", number, "/lanemux again");
    team.await_push("a", &head);
}

#[test]
fn no_call_is_made_during_either_rate_limit() {
    let team = protected();
    team.propose("a", "echo >a", &["--auto-merge"]);
    for limit in ["primary", "secondary"] {
        team.await_reason("a", "it waits for CI");
        github(&team).control(json!({ "trouble": limit }));
        assert_eq!(team.await_reason("a", "has reached its rate limit"), "forge.limited");
    }
    team.site.post_status(&team.head_of("a"), "test", "success");
    team.await_landed("a");
}

#[test]
fn a_forge_in_trouble_makes_lanes_wait_and_say_so() {
    let team = Team::new(Kind::GitHub);
    team.add_lane("a", "echo >a; echo '@wait a'; echo '@done ok'", &["--auto-merge"]);
    github(&team).control(json!({ "trouble": "html" }));
    team.open("a");
    assert_eq!(team.await_reason("a", "does not answer in JSON (200)"), "forge.unreachable");
    assert!(team.run(&["lane", "add", "b", "Ticket"]).stderr.contains("does not answer in JSON"));
    github(&team).control(json!({ "trouble": "down" }));
    assert_eq!(team.await_reason("a", "(503)"), "forge.unreachable");
    github(&team).control(json!({ "trouble": "revoked" }));
    team.await_reason("a", "does not accept the token");
    assert_eq!(team.await_lane("a", Exit::NeedsYou)["reason"]["code"], "forge.denied");
    team.await_notice("forge");
    github(&team).control(json!({ "trouble": null }));
    team.await_stage("a", "landed");
}

#[test]
fn a_quiet_request_costs_one_call_for_each_poll() {
    let team = protected();
    team.propose("a", "echo >a", &[]);
    await_polls(&team, 5);
    let before = github(&team).calls().len();
    team.run(&["lane", "ls"]).exits(Exit::Success);
    await_polls(&team, 12);
    let calls = github(&team).calls();
    assert!(calls[before..].iter().all(|(line, status)| line == "POST /api/graphql" || *status == 304), "{calls:?}");
}

#[test]
fn a_workflow_counts_between_its_jobs_and_only_in_its_latest_run() {
    let team = protected();
    let number = team.propose("a", "echo >a", &["--auto-merge"]);
    let head = team.head_of("a");
    let set_second_run = |status: &str| {
        let run = |id: u64, status: &str| json!({ "id": id, "head_sha": head, "status": status });
        github(&team).control(json!({ "workflows": [run(1, "completed"), run(2, status)] }));
    };
    set_second_run("in_progress");
    for (suite, conclusion) in [("1", "failure"), ("2", "success")] {
        let job = json!({ "name": "test", "head_sha": head, "external_id": suite, "status": "completed", "conclusion": conclusion });
        team.site.must("ci", "POST", "check-runs", job);
    }
    team.await_that("a", "waits for the workflow", |lane| lane["reason"]["message"] == "it waits for CI: CI");
    await_polls(&team, 3);
    assert_eq!(team.site.pull(number)["state"], "open");
    set_second_run("completed");
    assert_eq!(team.await_landed("a")["rounds"], 0);
}

#[test]
fn one_request_that_cannot_be_read_holds_up_no_other() {
    let team = Team::new(Kind::GitHub);
    github(&team).control(json!({ "failing": ["GET .*/issues/1/comments", 502] }));
    team.propose("a", "echo >a", &["--auto-merge"]);
    assert_eq!(team.await_reason("a", "(502)"), "forge.unreachable");
    team.add_lane("b", "echo >b", &["--auto-merge"]);
    team.await_stage("b", "landed");
}

#[test]
fn a_repository_that_the_token_no_longer_sees_needs_the_person() {
    let team = Team::new(Kind::GitHub);
    team.propose("a", "echo >a", &[]);
    github(&team).control(json!({ "trouble": "hidden" }));
    assert_eq!(team.await_reason("a", "No such repository"), "forge.denied");
}

#[test]
fn a_comment_on_a_thing_that_has_moved_is_given_up() {
    let team = Team::new(Kind::GitHub);
    github(&team).control(json!({ "failing": ["POST .*/issues/1/comments", 307] }));
    team.site.open_issue("mate", "Moved", "");
    team.script("issue-1", "echo >a");
    team.run(&["lane", "add", "--issue", "1", "--auto-merge"]).exits(Exit::Success);
    team.await_stage("issue-1", "landed");
}

#[test]
fn a_stacked_request_that_is_refused_is_stuck() {
    let team = Team::new(Kind::GitHub);
    team.propose("a", "echo >a", &[]);
    team.add_lane("b", "echo >b; echo '@wait b'; echo '@done ok'", &["--after", "a"]);
    github(&team).control(json!({ "failing": ["POST .*/pulls$", 422] }));
    team.open("b");
    assert_eq!(team.await_stage("b", "stuck")["reason"]["code"], "forge.refused");
}

#[test]
fn a_stacked_request_is_pushed_to_only_once_it_has_its_new_base() {
    let team = Team::new(Kind::GitHub);
    let under = team.propose("a", "echo >a", &[]);
    team.propose("b", "echo >b", &["--after", "a"]);
    let head = team.head_of("b");
    await_polls(&team, 3);
    github(&team).control(json!({ "failing": ["PATCH .*/pulls/2$", 502] }));
    team.site.squash(under);
    team.await_reason("b", "(502)");
    await_polls(&team, 8);
    assert_eq!(team.head_of("b"), head);
    github(&team).control(json!({ "failing": null }));
    team.await_push("b", &head);
}

#[test]
fn a_request_is_merged_into_a_target_that_has_been_set_back() {
    let team = protected();
    team.mate_pushes("main", "echo >mistake");
    team.propose("a", "echo >a", &["--auto-merge"]);
    let head = team.head_of("a");
    team.on_forge("git update-ref refs/heads/main main^");
    team.site.post_status(&head, "test", "success");
    team.site.post_status(&team.await_push("a", &head), "test", "success");
    team.await_stage("a", "landed");
    assert_eq!(team.files_at("main"), "a");
}
