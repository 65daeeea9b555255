//! One lane and its pull request.

use std::fs;

use crate::site::Kind;
use crate::support::*;
use crate::team::Team;

on_both_forges!(
    a_request_shows_its_evidence_and_lands_when_a_teammate_merges_it,
    each_fix_is_one_new_commit_with_a_reply_and_others_commits_stay,
    closing_the_request_and_cancelling_the_lane_are_the_same,
    a_concern_is_merged_only_with_an_approval_or_land,
    an_approval_settles_no_later_concern,
    words_that_the_worker_ignores_hold_the_merge_up,
    a_stuck_lane_says_on_its_request_what_fails,
    a_new_worker_takes_in_what_the_request_has,
    a_failure_that_the_worker_cannot_mend_rests,
    a_merge_that_was_not_checked_is_checked_at_once,
    a_proposed_lane_goes_on_after_a_reboot,
);

fn a_request_shows_its_evidence_and_lands_when_a_teammate_merges_it(kind: Kind) {
    let team = Team::new(kind);
    let worker = "if test $TURN = 1; then echo >broken; else rm broken; echo 20 >pages; echo '@done Pages of 20'; fi";
    let number = team.propose("paging", worker, &["--reviewer", "judge"]);
    let lane = team.await_lane("paging", Exit::Success);
    let (pull, url) = (team.site.pull(number), text(&lane["pullRequest"]["url"]));
    assert_eq!((text(&pull["title"]), text(&pull["html_url"])), ("Ticket paging", url));
    for part in ["> Ticket paging", "> Pages of 20", "pages | 1 +", "test -e broken", "SHIP"] {
        assert!(text(&pull["body"]).contains(part), "{part}: {}", text(&pull["body"]));
    }
    assert_eq!(team.on_forge("git log --format=%s main..lanemux/paging"), "Ticket paging");
    assert!(team.await_notice("proposed").contains(url));
    team.run(&["lane", "report", "--html", "../night.html"]).exits(Exit::Success);
    assert!(fs::read_to_string(team.path("night.html")).unwrap().contains(&format!("href=\"{url}\"")));
    for command in ["ls", "report"] {
        assert!(team.run(&["lane", command]).stdout.contains(&format!("{url} (open)")));
    }
    assert_eq!(team.error(&["land", "paging"], Exit::Refused)["code"], "lane.wrong_stage");

    team.site.squash(number);
    let lane = team.await_stage("paging", "landed");
    assert_eq!(
        (text(&lane["commit"]), text(&lane["pullRequest"]["state"])),
        (&*team.on_forge("git rev-parse main"), "merged")
    );
    assert_eq!(team.sh("cat pages"), "20");
    assert!(team.run(&["lane", "show", "paging", "--diff"]).stdout.contains("+20"));
    team.await_no_worktrees();
    eventually("the clerk has ended", || team.processes_named("lanemux-clerk").is_empty().then_some(()));
}

fn each_fix_is_one_new_commit_with_a_reply_and_others_commits_stay(kind: Kind) {
    let team = Team::new(kind);
    team.site.protect();
    let number = team.propose("a", "echo $TURN >a; echo \"@done Turn $TURN\"", &[]);
    assert_eq!(team.await_reason("a", "it waits for CI: test"), "ci.pending");
    let first = team.head_of("a");
    team.site.post_status(&first, "test", "failure");
    team.site.await_post(number, "answers the failure of test");
    assert!(
        team.heard_by("a")[1].contains("```text\ntest has failed.\ntest says failure\n```"),
        "{:?}",
        team.heard_by("a")
    );
    assert_eq!(team.on_forge("git rev-parse lanemux/a^"), first);

    let theirs = team.mate_pushes("lanemux/a", "echo >theirs");
    team.site.comment("mate", number, "/Lanemux count to three\r\n");
    assert!(team.site.await_post(number, "answers mate's words").contains("> Turn 3"));
    assert!(team.heard_by("a")[2].contains("count to three"));
    team.on_forge(&format!("git merge-base --is-ancestor {theirs} lanemux/a"));
    assert_eq!(team.files_at("lanemux/a"), "a theirs");

    team.mate_pushes("main", "echo other >a");
    team.site.await_post(number, "answers the conflict with main");
    team.site.post_status(&team.head_of("a"), "test", "success");
    assert_eq!(team.await_lane("a", Exit::Success)["rounds"], 2);
    assert_eq!(team.on_forge("git show lanemux/a:a; git rev-list --count lanemux/a..main"), "4\n0");
    assert_eq!((team.site.posts(number).len(), team.site.pulls().len()), (3, 1));
}

fn closing_the_request_and_cancelling_the_lane_are_the_same(kind: Kind) {
    let team = Team::new(kind);
    let first = team.propose("a", "echo >a", &[]);
    team.site.must("mate", "PATCH", &format!("pulls/{first}"), json!({ "state": "closed" }));
    team.await_stage("a", "cancelled");

    team.run(&["lane", "retry", "a"]).exits(Exit::Success);
    let second = team.await_request("a");
    assert_ne!(first, second);
    team.run(&["lane", "cancel", "a"]).exits(Exit::Success);
    assert_eq!(team.site.pull(second)["state"], "closed");

    // The branch of the lane that is gone is not overwritten.
    team.run(&["lane", "rm", "a", "--force"]).exits(Exit::Success);
    team.sh("git branch -D lanemux/a");
    let third = team.propose("a", "echo >other", &[]);
    assert_eq!((text(&team.site.pull(third)["head"]["ref"]), &*team.files_at("lanemux/a")), ("lanemux/a-2", "a"));
}

fn a_concern_is_merged_only_with_an_approval_or_land(kind: Kind) {
    let team = Team::new(kind);
    let propose = |name| {
        let number = team.propose(name, &format!("echo >{name}; echo '@state review I am unsure'"), &["--auto-merge"]);
        assert_eq!(team.await_lane(name, Exit::Success)["reason"]["code"], "pull.waiting");
        assert!(text(&team.site.pull(number)["body"]).contains("## Look closely"));
        number
    };
    let (first, second) = (propose("a"), propose("b"));
    team.site.approve("stranger", second);
    team.site.approve("mate", first);
    team.await_stage("a", "landed");
    assert_eq!(team.await_lane("b", Exit::Success)["stage"], "proposed");
    team.run(&["land", "b"]).exits(Exit::Success);
    team.await_landed("b");
    assert_eq!(team.files_at("main"), "a b");
}

fn an_approval_settles_no_later_concern(kind: Kind) {
    let team = Team::new(kind);
    team.site.protect();
    let number = team.propose("a", "echo >a; test $TURN = 1 || echo '@state review I am unsure'", &["--auto-merge"]);
    team.site.approve("mate", number);
    team.site.comment("mate", number, "/lanemux look again");
    team.site.await_post(number, "The worker has changed nothing");
    team.site.comment("mate", number, "/lanemux");
    team.site.post_status(&team.head_of("a"), "test", "success");
    let lane = team
        .await_that("a", "has passed CI", |lane| lane["reason"]["code"] == "pull.waiting" || lane["stage"] == "landed");
    assert_eq!(lane["stage"], "proposed");
    team.site.approve("mate", number);
    team.await_stage("a", "landed");
}

fn words_that_the_worker_ignores_hold_the_merge_up(kind: Kind) {
    let team = Team::new(kind);
    team.site.protect();
    let number = team.propose("a", "echo >a; echo \"@done Turn $TURN\"", &["--auto-merge"]);
    team.site.comment("mate", number, "/lanemux wrong file, it is __init__.py");
    assert!(team.site.await_post(number, "The worker has changed nothing").contains("> Turn 2"));
    team.site.post_status(&team.head_of("a"), "test", "success");
    assert_eq!(team.await_lane("a", Exit::NeedsYou)["reason"]["code"], "lane.no_change");
    assert!(team.heard_by("a")[1].contains("it is __init__.py"));
    team.mate_pushes("main", "echo other >a");
    team.site.await_post(number, "answers the conflict");
    team.site.post_status(&team.head_of("a"), "test", "success");
    assert_eq!(team.await_lane("a", Exit::NeedsYou)["reason"]["code"], "lane.no_change");
    team.site.approve("mate", number);
    team.await_stage("a", "landed");
    let body = team.site.pull(number)["body"].take();
    assert!(text(&body).contains("> Turn 1") && text(&body).contains("> wrong file, it is __init__.py"), "{body}");
}

fn a_stuck_lane_says_on_its_request_what_fails(kind: Kind) {
    let team = Team::new(kind);
    let number = team.propose("a", "echo >a", &["--rounds", "0", "--check", "! cat bad"]);
    team.mate_pushes("lanemux/a", "echo 'test_paging fails' >bad");
    assert!(team.site.await_post(number, "is stuck").contains("test_paging fails"));
    team.run(&["lane", "cancel", "a"]).exits(Exit::Success);
    team.site.await_post(number, "is cancelled, so this is closed");
}

fn a_new_worker_takes_in_what_the_request_has(kind: Kind) {
    let team = Team::new(kind);
    let number = team.propose("a", "echo >a", &[]);
    team.mate_pushes("lanemux/a", "echo >theirs");
    team.await_that("a", "has taken it in", |lane| {
        lane.to_string().contains("taken in") && lane["stage"] == "proposed"
    });
    team.run(&["rm", "a", "--force"]).exits(Exit::Success);
    team.sh("git branch -D lanemux/a");
    team.script("a", "echo >again");
    let head = team.head_of("a");
    team.run(&["lane", "retry", "a"]).exits(Exit::Success);
    team.await_push("a", &head);
    assert_eq!((&*team.files_at("lanemux/a"), team.await_request("a")), ("a again theirs", number));
}

fn a_failure_that_the_worker_cannot_mend_rests(kind: Kind) {
    let team = Team::new(kind);
    team.site.protect();
    let number = team.propose("a", "echo >a", &["--auto-merge"]);
    team.site.post_status(&team.head_of("a"), "test", "failure");
    assert_eq!(team.await_lane("a", Exit::NeedsYou)["reason"]["code"], "ci.failed");
    team.site.await_post(number, "The worker has changed nothing");
    team.site.post_status(&team.head_of("a"), "test", "success");
    team.await_stage("a", "landed");
    assert_eq!(team.heard_by("a").len(), 2);
}

fn a_merge_that_was_not_checked_is_checked_at_once(kind: Kind) {
    let team = Team::new(kind);
    let number = team.propose("a", "echo >left", &[]);
    team.mate_pushes("main", "echo >right");
    team.site.squash(number);
    assert_eq!(team.await_stage("a", "landed")["concerns"][0]["code"], "merge.fails");
    team.site.await_post(number, "The merge is not the tree that had passed");
    team.await_notice("broken lane a");
    assert!(team.run(&["lane", "report"]).stdout.contains("Needs you"));
}

fn a_proposed_lane_goes_on_after_a_reboot(kind: Kind) {
    let team = Team::new(kind);
    let config = team.home().join("config.toml");
    let shell = format!("env_command = 'env -0 {}={}'\n", team.token_variable(), team.site.token_of("bot"));
    fs::write(&config, shell + &fs::read_to_string(&config).unwrap()).unwrap();
    let number = team.propose("a", "echo $TURN >a", &[]);
    team.watch(&[]);
    team.reboot();
    team.script("issue-2", "echo >b");
    team.site.label(team.site.open_issue("mate", "Later", ""));
    team.site.comment("mate", number, "/lanemux again");
    team.world.run(&["lane", "ls"]).exits(Exit::Success);
    team.site.await_post(number, "answers mate's words");
    team.await_request("issue-2");
}
