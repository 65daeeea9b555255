//! Where Gitea would mislead a client that believed it. Other files cover two more such traps: `trust.rs` has the stranger who
//! edits a labelled issue unseen, and `a_night.rs` has the comment that would be posted twice.

use crate::site::{Kind, LABEL};
use crate::support::*;
use crate::team::Team;

fn protected() -> Team {
    let team = Team::new(Kind::Gitea);
    team.site.protect();
    team
}

fn pass(team: &Team, head: &str) {
    team.site.post_status(head, "test", "success");
}

#[test]
fn a_label_that_no_longer_exists_does_not_select_every_issue() {
    let team = Team::new(Kind::Gitea);
    let site = &team.site;
    team.script("issue-1", "echo '@question Why?'");
    site.label(site.open_issue("mate", "Labelled", ""));
    team.watch(&[]);
    site.must("owner", "DELETE", &format!("labels/{}", site.get("labels")[0]["id"]), Value::Null);
    site.open_issue("mate", "Not labelled", "");
    assert_eq!(each(&site.get(&format!("issues?labels={LABEL}")), "number").len(), 2);
    site.await_post(1, "**cancelled**");
    site.must("owner", "POST", "labels", json!({ "name": LABEL, "color": "00aabb" }));
    assert_eq!(team.watch(&[])["taken"], json!([]));
    assert_eq!(each(&team.json(&["lane", "ls"], Exit::Success), "name"), ["issue-1"]);
}

#[test]
fn a_head_that_is_behind_is_not_merged_though_gitea_would() {
    let team = protected();
    team.propose("a", "echo >a; if test $TURN = 1; then echo >left; else rm left; fi", &["--auto-merge", "--squash"]);
    let behind = team.head_of("a");
    team.mate_pushes("main", "echo >right");
    pass(&team, &behind);
    pass(&team, &team.await_push("a", &behind));
    team.await_landed("a");
    assert_eq!(team.files_at("main"), "a right");
}

#[test]
fn a_later_push_is_not_merged_as_giteas_own_auto_merge_would() {
    let team = protected();
    team.propose("a", "echo >a; rm -f broken", &["--auto-merge", "--squash"]);
    let theirs = team.mate_pushes("lanemux/a", "echo >broken; echo >theirs");
    pass(&team, &theirs);
    pass(&team, &team.await_push("a", &theirs));
    team.await_landed("a");
    assert_eq!(team.files_at("main"), "a theirs");
}

#[test]
fn a_draft_is_not_mergeable_and_is_no_conflict() {
    let team = protected();
    let number = team.propose("a", "echo >a", &["--auto-merge"]);
    team.site.edit("mate", number, json!({ "title": "WIP: a" }));
    assert_eq!(team.site.pull(number)["mergeable"], false);
    pass(&team, &team.head_of("a"));
    team.await_reason("a", "it is a draft");
    team.site.edit("mate", number, json!({ "title": "a" }));
    assert_eq!((&team.await_stage("a", "landed")["rounds"], team.heard_by("a").len()), (&json!(0), 1));
}

#[test]
fn a_combined_success_without_the_required_run_is_no_pass() {
    let team = protected();
    team.propose("a", "echo >a", &[]);
    let head = team.head_of("a");
    team.site.post_status(&head, "lint", "pending");
    team.await_reason("a", "it waits for CI: lint, test");
    team.site.post_status(&head, "lint", "success");
    assert_eq!(team.site.get(&format!("commits/{head}/status"))["state"], "success");
    team.await_reason("a", "it waits for CI: test");
}

#[test]
fn a_private_issue_has_no_history_so_any_later_change_counts_as_an_edit() {
    let team = Team::new(Kind::Gitea);
    let site = &team.site;
    site.must("owner", "PATCH", "", json!({ "private": true }));
    site.must("owner", "PUT", "collaborators/stranger", json!({ "permission": "read" }));
    (1..=2).for_each(|_| site.label(site.open_issue("stranger", "A bug", "Mild")));
    let labelled = site.get("issues/2")["updated_at"].take();
    eventually("a second has passed", || {
        site.edit("stranger", 2, json!({ "body": format!("{:?}", std::time::Instant::now()) }));
        (site.get("issues/2")["updated_at"] != labelled).then_some(())
    });
    assert_eq!(team.watch(&[])["taken"], json!([1]));
}

#[test]
fn a_member_of_a_team_that_only_reads_is_no_writer_though_they_can_be_assigned() {
    let mut team = Team::new(Kind::Gitea);
    let site = &team.site;
    site.must("owner", "POST", "/orgs", json!({ "username": "acme" }));
    site.must("owner", "POST", "transfer", json!({ "new_owner": "acme" }));
    let path = site.path.replace("owner", "acme");
    team.sh(&format!("git remote set-url origin $(git remote get-url origin | sed 's,{},{path},')", site.path));
    team.site.path = path;
    let site = &team.site;
    for (name, right, members) in [("writers", "write", &["bot", "mate"][..]), ("readers", "read", &["stranger"])] {
        let units = json!({ "repo.code": right, "repo.issues": "write", "repo.pulls": "write" });
        let new = json!({ "name": name, "includes_all_repositories": true, "units_map": units });
        let id = site.must("owner", "POST", "/orgs/acme/teams", new)["id"].take();
        for member in members {
            site.must("owner", "PUT", &format!("/teams/{id}/members/{member}"), Value::Null);
        }
    }
    site.must("owner", "PUT", "collaborators/bot", json!({ "permission": "admin" }));
    assert!(each(&site.get("assignees"), "login").contains(&&json!("stranger")));
    site.label(site.open_issue("mate", "By a writer", ""));
    site.must(
        "stranger",
        "POST",
        &format!("issues/{}/labels", site.open_issue("stranger", "Mine", "")),
        json!({ "labels": [LABEL] }),
    );
    assert_eq!(team.watch(&[])["taken"], json!([1]));

    site.must("owner", "PUT", "collaborators/bot", json!({ "permission": "write" }));
    team.run(&["hub", "stop"]).exits(Exit::Success);
    let order = team.watch(&[]);
    assert_eq!(each(&order["skipped"], "number"), [2]);
    assert!(order["warnings"].to_string().contains("no administrator's"), "{order}");
}

#[test]
fn lanemux_posts_no_status_and_no_approval_though_its_token_could() {
    let team = protected();
    team.site.must("owner", "PATCH", "branch_protections/main", json!({ "required_approvals": 1 }));
    let number = team.propose("a", "echo >a", &["--auto-merge", "--reviewer", "judge"]);
    let head = team.head_of("a");
    pass(&team, &head);
    team.await_reason("a", "it waits for an approval");
    assert_eq!(each(&team.site.get(&format!("commits/{head}/statuses")), "context"), ["test"]);
    assert_eq!(team.site.get(&format!("pulls/{number}/reviews")), json!([]));
    team.site.approve("mate", number);
    team.await_stage("a", "landed");
}

#[test]
fn a_stale_rejection_still_blocks_and_is_answered_once() {
    let team = protected();
    let number = team.propose("a", "echo $TURN >a", &["--auto-merge"]);
    team.site.request_changes("mate", number, "No", ("a", "Not this"));
    team.site.await_post(number, "answers mate's words");
    pass(&team, &team.head_of("a"));
    team.await_reason("a", "mate has asked for changes");
    team.site.approve("mate", number);
    team.await_stage("a", "landed");
    assert_eq!(team.heard_by("a").len(), 2);
}

#[test]
fn a_refused_merge_is_neither_a_conflict_nor_a_landing() {
    let team = protected();
    let only = |users: Value| json!({ "enable_merge_whitelist": true, "merge_whitelist_usernames": users });
    team.site.must("owner", "PATCH", "branch_protections/main", only(json!(["mate"])));
    team.propose("a", "echo >a", &["--auto-merge"]);
    pass(&team, &team.head_of("a"));
    let lane = team.await_lane("a", Exit::NeedsYou);
    assert!(lane["stage"] == "proposed" && text(&lane["reason"]["message"]).contains("(405)"), "{lane}");
    team.site.must("owner", "PATCH", "branch_protections/main", only(json!(["bot"])));
    team.run(&["lane", "retry", "a"]).exits(Exit::Success);
    assert_eq!(team.await_landed("a")["rounds"], 0);
}

#[test]
fn a_merge_is_found_after_its_branch_is_deleted_and_the_issue_that_it_closes_cancels_nothing() {
    let team = Team::new(Kind::Gitea);
    team.script("issue-1", "echo >a");
    team.site.label(team.site.open_issue("mate", "Ticket", ""));
    team.watch(&[]);
    let number = team.await_request("issue-1");
    let hub = team.hub();
    kill(hub, "STOP");
    team.site.squash(number);
    team.site.must("mate", "DELETE", "branches/lanemux/issue-1", Value::Null);
    eventually("the issue is closed", || (team.site.get("issues/1")["state"] == "closed").then_some(()));
    assert_eq!(team.site.pull(number)["head"]["ref"], format!("refs/pull/{number}/head"));
    kill(hub, "KILL");
    team.await_stage("issue-1", "landed");
}

#[test]
fn a_list_is_read_past_its_first_page_whatever_size_was_asked_for() {
    let team = Team::new(Kind::Gitea);
    team.run(&["lane", "pause"]).exits(Exit::Success);
    (0..52).for_each(|_| team.site.label(team.site.open_issue("mate", "Ticket", "")));
    assert_eq!(team.watch(&[])["taken"], json!(Vec::from_iter(1..=52)));
}
