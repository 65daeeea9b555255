//! Lanes whose tickets are issues.

use crate::site::{Kind, LABEL};
use crate::support::*;
use crate::team::Team;

on_both_forges!(
    a_landing_closes_the_issue_however_it_is_delivered,
    a_question_is_asked_and_answered_on_the_issue,
    the_label_and_the_issues_state_direct_the_lane,
    an_issue_whose_lane_was_removed_gets_a_new_one_with_the_label,
);

fn a_landing_closes_the_issue_however_it_is_delivered(kind: Kind) {
    let team = Team::new(kind);
    for deliver in ["push", "merge"] {
        let number = team.site.open_issue("mate", "Add paging", "Pages of 20.");
        team.site.comment("owner", number, "Make that 30.");
        let name = format!("issue-{number}");
        team.script(&name, &format!("echo >{deliver}"));
        let add = ["lane", "add", "--issue", &format!("#{number}"), "--deliver", deliver];
        team.run(&add).exits(Exit::Success);
        assert_eq!(team.await_landed(&name)["issue"]["number"], number);
        assert!(
            ["Add paging", "Pages of 20.", "Make that 30."].iter().all(|part| team.heard_by(&name)[0].contains(part))
        );
        assert_eq!(team.site.get(&format!("issues/{number}"))["state"], "closed");
        assert!(matches!(&team.site.posts(number)[..], [status] if status.contains("**landed**")));
    }
    assert_eq!((&*team.files_at("main"), &*team.files_on("main")), ("push", "README merge push src/lib.rs"));
}

fn a_question_is_asked_and_answered_on_the_issue(kind: Kind) {
    let team = Team::new(kind);
    team.watch(&[]);
    team.script("issue-1", "case $PROMPT in *Twenty*) echo 20 >pages;; *) echo '@question How many?';; esac");
    team.site.label(team.site.open_issue("mate", "Add paging", ""));
    assert!(team.site.await_post(1, "How many?").contains("`/lanemux`"));
    team.site.await_post(1, "**stuck**");
    team.site.comment("mate", 1, "/lanemux Twenty");
    let request = team.await_request("issue-1");
    team.site.await_post(1, &format!("**proposed**. Its pull request is #{request}"));
    assert_eq!((team.site.posts(1).len(), team.heard_by("issue-1").len()), (2, 2));
    assert!(text(&team.site.pull(request)["body"]).contains("Closes #1"));
}

fn the_label_and_the_issues_state_direct_the_lane(kind: Kind) {
    let team = Team::new(kind);
    let site = &team.site;
    for title in ["First", "Blocked", "Blocker"] {
        site.open_issue("mate", title, "");
    }
    site.block(2, 3);
    (1..=2).for_each(|number| site.label(number));
    (1..=2).for_each(|number| team.script(&format!("issue-{number}"), "echo >$LANEMUX_LANE"));
    let order = team.watch(&[]);
    assert_eq!(order["skipped"], json!([{ "number": 2, "why": "it is blocked by #3, which has no lane" }]));
    let request = team.await_request("issue-1");
    site.unlabel(1);
    site.await_post(1, "**cancelled**");
    assert_eq!(site.pull(request)["state"], "closed");
    site.label(1);
    site.await_post(1, "**proposed**");

    site.edit("mate", 3, json!({ "state": "closed" }));
    team.await_request("issue-2");
    assert!(team.run(&["lane", "watch"]).stdout.contains("taken: #1, #2"));
    team.run(&["lane", "watch", "--stop", LABEL]).exits(Exit::Success);
    assert_eq!(team.json(&["lane", "watch"], Exit::Success), json!([]));
    site.edit("mate", 2, json!({ "state": "closed" }));
    team.await_stage("issue-2", "cancelled");
}

fn an_issue_whose_lane_was_removed_gets_a_new_one_with_the_label(kind: Kind) {
    let team = Team::new(kind);
    ["issue-1", "issue-1-2"].into_iter().for_each(|name| team.script(name, "echo >a"));
    team.site.label(team.site.open_issue("mate", "Add paging", ""));
    team.watch(&[]);
    team.await_request("issue-1");
    team.site.unlabel(1);
    team.site.await_post(1, "give this issue the label `agent` anew");
    team.run(&["lane", "rm", "issue-1", "--force"]).exits(Exit::Success);
    team.site.label(1);
    team.await_request("issue-1-2");
}
