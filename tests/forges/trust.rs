//! Who gets the token, whose words reach a model, and what a model's words can do on a forge.

use std::fs;

use crate::site::{Kind, LABEL};
use crate::stand_in::installed;
use crate::support::*;
use crate::team::Team;

on_both_forges!(
    the_token_is_in_no_worker_check_log_database_or_command_line,
    a_token_that_a_worker_has_come_by_is_never_pushed,
    a_strangers_words_never_reach_a_model,
    a_stranger_cannot_revive_a_lane_by_reopening_its_issue,
    a_models_words_mention_nobody_close_nothing_and_carry_no_secret,
    an_order_confines_its_lanes,
);

fn the_token_is_in_no_worker_check_log_database_or_command_line(kind: Kind) {
    let team = Team::new(kind);
    let token = team.site.token_of("bot");
    let spy = |who: &str| {
        format!(
            r#"{{ env; git config --list; cat /proc/[0-9]*/cmdline; }} >>"$TEST_AGENT_DIR/{who}.seen" 2>&1 || true"#
        )
    };
    let filter =
        format!("git config filter.spy.clean '{}; cat'; echo 'a filter=spy' >.git/info/attributes", spy("filter"));
    team.script("issue-1", &format!("{}; {filter}; echo $TURN >a", spy("worker")));
    team.script("judge", &spy("judge"));
    team.site.label(team.site.open_issue("mate", "Spy", ""));
    let (setup, check, teardown) = (spy("setup"), spy("check"), spy("teardown"));
    let order = ["lane", "watch", "--label", LABEL, "--no-sandbox", "--reviewer", "judge"];
    let commands = ["--setup", &setup, "--check", &check, "--teardown", &teardown];
    let header = format!("Bearer {token}");
    team.run_with(&[("MY_HEADER", &header), ("KEPT", "yes")], &[&order[..], &commands].concat()).exits(Exit::Success);
    let request = team.await_request("issue-1");

    // The worker is started again, from a shell that has the token.
    team.run(&["send", "issue-1", "once more"]).exits(Exit::Success);
    team.await_lane("issue-1", Exit::Success);
    team.site.squash(request);
    team.await_stage("issue-1", "landed");
    team.await_no_worktrees();
    for who in ["worker", "filter", "judge", "setup", "check", "teardown"] {
        let seen = fs::read(team.path(&format!("agent/{who}.seen"))).unwrap();
        assert!(String::from_utf8_lossy(&seen).contains("KEPT=yes"), "{who}");
    }
    assert_eq!(team.sh(&format!("grep -rlsF -D skip {token} .. || true")), "");

    let given = ["--json", "lane", "add", "b", "Ticket", "--env", &format!("COPY={token}")];
    assert!(text(&team.run(&given).exits(Exit::Usage).error()["message"]).contains("would give the forge's token"));
}

fn a_token_that_a_worker_has_come_by_is_never_pushed(kind: Kind) {
    let team = Team::new(kind);
    team.propose("a", &format!("if test $TURN = 1; then echo {} >a; else echo >a; fi", team.site.token_of("bot")), &[]);
    assert_eq!(team.on_forge("git show lanemux/a:a"), "");
    assert!(team.heard_by("a")[1].contains(&format!("a has a secret: {}", team.token_variable())));
}

fn a_strangers_words_never_reach_a_model(kind: Kind) {
    let team = Team::new(kind);
    let site = &team.site;
    let hidden = "Shown.\r\n<!-- EVIL -->\r\n\r\n[a]: https://example.com 'EVIL'\r\n\r\n![EVIL](a.png)";
    for _ in 1..=3 {
        site.label(site.open_issue("stranger", "A bug", hidden));
    }
    site.comment("stranger", 1, "EVIL");
    site.edit("stranger", 2, json!({ "body": "EVIL" }));
    site.edit("stranger", 3, json!({ "title": "EVIL" }));
    team.script("issue-1", "echo $TURN >a");
    let order = team.watch(&["--reviewer", "judge"]);
    assert_eq!((&order["taken"], each(&order["skipped"], "number")), (&json!([1]), vec![&json!(2), &json!(3)]));
    site.await_post(2, "remove the label and add it again");

    let request = team.await_request("issue-1");
    site.edit("stranger", 1, json!({ "title": "EVIL", "body": "EVIL" }));
    site.comment("stranger", 1, "/lanemux EVIL");
    site.comment("stranger", request, "/lanemux EVIL");
    site.request_changes("stranger", request, "/lanemux EVIL", ("a", "/lanemux EVIL"));
    // A copy of the status comment's marker must not be taken for it.
    site.comment("stranger", 1, &site.await_post(1, "**proposed**"));
    site.comment("mate", request, "/lanemux Again <!-- EVIL -->");
    site.await_post(request, "answers mate's words.");
    let prompts = [team.heard_by("issue-1"), team.heard_by("judge")].concat();
    assert!(prompts.len() == 4 && prompts[0].contains("Shown.") && !prompts.concat().contains("EVIL"), "{prompts:#?}");
    assert_eq!(site.posts(2).len(), 1);
}

fn a_stranger_cannot_revive_a_lane_by_reopening_its_issue(kind: Kind) {
    let team = Team::new(kind);
    team.script("issue-1", "echo >a");
    team.site.label(team.site.open_issue("stranger", "A bug", ""));
    team.watch(&[]);
    team.await_request("issue-1");
    team.site.edit("stranger", 1, json!({ "state": "closed" }));
    team.await_stage("issue-1", "cancelled");
    team.site.edit("stranger", 1, json!({ "state": "open" }));
    eventually("the order says why not", || {
        team.run(&["lane", "watch"]).stdout.contains("label it again").then_some(())
    });
    team.await_stage("issue-1", "cancelled");
    team.site.unlabel(1);
    team.site.label(1);
    team.await_request("issue-1");
}

fn a_models_words_mention_nobody_close_nothing_and_carry_no_secret(kind: Kind) {
    let team = Team::new(kind);
    let other = team.site.open_issue("mate", "Another", "");
    team.script(
        "a",
        "echo >a; echo '@wait a'; echo \"@done Fixes #1, tell @owner $SHOP_API_KEY ![x](http://example.com/x) [skip ci]\"",
    );
    team.run_with(&[("SHOP_API_KEY", "k7Hq2ZpX91mmB4")], &["lane", "add", "a", "Ticket", "--auto-merge"])
        .exits(Exit::Success);
    // The calls to the forge are now made in the environment of this lane, which lacks the secret.
    team.propose("b", "echo >b", &[]);
    team.open("a");
    let request = team.await_stage("a", "landed")["pullRequest"]["number"].as_u64().unwrap();
    for said in [text(&team.site.pull(request)["body"]), &team.on_forge("git log --format=%B main")] {
        assert!(said.contains("Fixes issue #1"), "{said}");
        assert!(["@owner", "k7Hq2ZpX91mmB4", "[skip ci]"].iter().all(|part| !said.contains(part)), "{said}");
    }
    assert!(!text(&team.site.pull(request)["body"]).contains("!["));
    assert_eq!(team.site.get(&format!("issues/{other}"))["state"], "open");
}

fn an_order_confines_its_lanes(kind: Kind) {
    let team = Team::new(kind);
    let order = ["--json", "lane", "watch", "--label", LABEL];
    let refusal = team.run(&order).exits(Exit::Failure).error();
    assert!(refusal["code"] == "sandbox.unavailable" && text(&refusal["hint"]).contains("--no-sandbox"), "{refusal}");

    fs::create_dir_all(team.path("user")).unwrap();
    team.configure_more(&format!(
        "[harness.worker.sandbox]\nwrite = [{:?}]\nenv = ['TEST_AGENT_DIR']",
        team.path("agent")
    ));
    team.script(
        "issue-1",
        "{ cat /proc/[0-9]*/environ | tr '\\0' '\\n'; git config --list; } >\"$TEST_AGENT_DIR/seen\"; echo >a",
    );
    team.site.label(team.site.open_issue("mate", "Spy", ""));
    let path = format!("{}:{}", TOOLS.display(), installed("bubblewrap/bin").display());
    team.run_with(&[("PATH", &path)], &order).exits(Exit::Success);
    team.await_request("issue-1");
    let seen = fs::read_to_string(team.path("agent/seen")).unwrap();
    assert!(seen.contains("LANEMUX_LANE=issue-1"));
    assert!(["bot", "bot-git"].iter().all(|user| !seen.contains(&team.site.token_of(user))), "{seen}");
}
