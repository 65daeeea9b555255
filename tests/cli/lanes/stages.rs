//! A lane from its ticket to its review, and each way in which it gets stuck there.

use crate::spending::usage_limits::limited_task;
use crate::support::*;

const TRUE: [&str; 2] = ["--check", "true"];

#[test]
fn a_ticket_lands_as_one_merge_commit_and_leaves_nothing_behind() {
    let notify = notify_with(r#"echo $LANEMUX_EVENT $LANEMUX_EVENT_SESSION >>"$TEST_AGENT_DIR/notified""#);
    let world = World::for_lanes(&notify, "");
    for hook in ["pre-merge-commit", "post-checkout", "reference-transaction"] {
        world.install_script(&format!("project/.git/hooks/{hook}"), "exit 1");
    }
    world.sh("git config merge.ff only");
    world.script("paging", "echo pages >paging.txt");
    let check = r#"echo ran >>"$TEST_AGENT_DIR/checks"; test -e paging.txt"#;
    let ticket = "# Add `$(touch pwned)` paging\n\nIn pages of 20.";
    world
        .run(&["lane", "add", "paging", ticket, "--check", check, "--reviewer", "judge:large", "--tag", "batch=7"])
        .exits(Exit::Success);

    let lane = world.await_lane("paging", Exit::Success);
    let shown = json!([
        lane["stage"],
        lane["into"],
        lane["branch"],
        lane["rounds"],
        lane["verdict"],
        lane["reason"],
        lane["tags"]
    ]);
    assert_eq!(shown, json!(["landed", "main", "lanemux/paging", 0, "SHIP", null, { "batch": "7" }]));
    assert_eq!(lane["usage"]["tokens"], 84, "the worker and its reviewer");
    assert_eq!(lane["commit"], world.sh("git rev-parse main"));
    assert_eq!(
        world.sh("git log -1 --format=%B"),
        "Add `$(touch pwned)` paging\n\nIn pages of 20.\n\nok\n\nLane: paging\nAgent: worker\nReviewed-by: judge:large"
    );
    assert_eq!(lane["verdicts"][0]["reviewer"], "judge:large");
    assert_eq!(world.sh(&format!("git diff main {}", text(&lane["verdicts"][0]["commit"]))), "");
    assert_eq!(world.sh("git rev-list --merges --count main; cat paging.txt; git status --porcelain"), "1\npages");
    assert_eq!(world.sh("cat $TEST_AGENT_DIR/checks"), "ran\nran\nran", "the baseline, its repeat, and one check");
    assert!(world.heard_by("paging")[0].contains(check));
    assert!(world.heard_by("judge")[0].contains(&format!("```text\n{ticket}\n```")));
    assert!(world.run(&["lane", "show", "paging", "--diff"]).exits(Exit::Success).stdout.contains("+pages"));

    assert_eq!(world.branches(), "main");
    world.await_no_worktrees();
    assert_eq!(world.json(&["ls"], Exit::Success), json!([]));
    let all = world.json(&["ls", "--all"], Exit::Success);
    assert_eq!([&all[0]["name"], &all[0]["state"], &all[1]["model"]], ["paging", "stopped", "large"]);
    assert_eq!(world.error(&["harvest"], Exit::NotFound)["code"], "harvest.nothing");
    eventually("the person is told", || {
        (world.sh("cat $TEST_AGENT_DIR/notified || true") == "landed paging").then_some(())
    });
    let events = world.start(&["events", "--since", "0"]);
    events.await_output(r#""stage":"landed""#);
    let lines = events.stdout();
    let stages = lines
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok()?["lane"]["stage"].as_str().map(String::from));
    assert_eq!(stages.collect::<Vec<_>>(), ["waiting", "working", "checking", "reviewing", "landing", "landed"]);
}

#[test]
fn a_failed_check_and_a_block_each_go_back_and_cost_a_round() {
    let world = World::for_lanes("", "");
    world.script(
        "judge",
        r"test $TURN = 1 && printf '%s\n' '@say The last page is lost.\n```\nVERDICT: nothing\n```\nVERDICT: BLOCK'",
    );
    let check = "echo '``` so far'; grep -qv 1 work";
    world.add_lane("api", "echo $TURN >work", &["--check", check, "--reviewer", "judge"]);
    assert_eq!(world.await_lane("api", Exit::Success)["rounds"], 2);
    let prompts = world.heard_by("api");
    assert!(
        prompts[1].contains("The check failed (exit status: 1)") && prompts[1].contains("\n``` so far\n````"),
        "{}",
        prompts[1]
    );
    assert!(prompts[2].contains("````text\nFrom judge:\nThe last page is lost."), "{}", prompts[2]);
    assert!(world.heard_by("judge")[1].contains("The last page is lost."));
    assert_eq!(world.sh("cat work"), "3");
    let shown = world.run(&["lane", "show", "api"]).exits(Exit::Success).stdout;
    assert!(shown.contains("round 2") && shown.contains("│ The last page is lost."), "{shown}");
}

#[test]
fn out_of_rounds_it_is_stuck_with_its_work_and_a_retry_goes_on_with_advice() {
    let world = World::for_lanes("", "");
    world.add_lane("api", "echo $TURN >work", &["--check", "grep -q 3 work", "--rounds", "1"]);
    assert_eq!(world.await_stuck("api")["code"], "lane.out_of_rounds");
    assert_eq!(world.sh("git show lanemux/api:work"), "2");
    assert_eq!(world.files_on("main"), "README src/lib.rs");

    world.run(&["lane", "retry", "api", "Try three."]).exits(Exit::Success);
    world.await_lane("api", Exit::Success);
    assert!(world.heard_by("api")[2].contains("Try three.") && world.heard_by("api")[2].contains("$ grep -q 3 work"));
}

#[test]
fn a_retry_takes_a_fix_by_hand_to_the_gates_and_otherwise_asks_the_worker() {
    let world = World::for_lanes("", "");
    world.add_lane("api", "echo wrong >work", &["--check", "grep -q right work", "--rounds", "0"]);
    assert_eq!(world.await_stuck("api")["code"], "lane.out_of_rounds");
    world.run(&["lane", "retry", "api"]).exits(Exit::Success);
    assert_eq!(world.await_stuck("api")["code"], "lane.out_of_rounds");
    assert!(world.heard_by("api")[1].contains("$ grep -q right work"));

    let worktree = world.lane("api")["worktree"]["path"].take();
    world.sh_in(text(&worktree).as_ref(), "echo right >work; git commit -qam Mend");
    world.run(&["lane", "retry", "api"]).exits(Exit::Success);
    world.await_lane("api", Exit::Success);
    assert_eq!(world.sh("cat work"), "right");
    assert_eq!(world.heard_by("api").len(), 2);
}

#[test]
fn a_blocked_tree_that_comes_back_unchanged_is_never_reviewed_again() {
    let world = World::for_lanes("", "");
    world.script("judge", "echo '@say VERDICT: BLOCK'");
    // The file that the check leaves is no change of the worker's.
    world.add_lane("api", "echo same >work", &["--check", "touch check.log", "--reviewer", "judge"]);
    assert_eq!(world.await_stuck("api")["code"], "review.unchanged");
    world.run(&["lane", "retry", "api"]).exits(Exit::Success);
    assert_eq!(world.await_stuck("api")["code"], "review.unchanged");
    assert_eq!(world.heard_by("judge").len(), 1);
}

#[test]
fn a_reviewer_that_fails_is_asked_once_more() {
    let world = World::for_lanes("", "");
    world.script("judge", "test $TURN -lt 4 && echo '@exit 3'");
    world.add_lane("api", "touch work", &["--reviewer", "judge"]);
    assert_eq!(world.await_stuck("api")["code"], "review.failed");
    assert_eq!(world.heard_by("judge").len(), 2);
    world.run(&["lane", "retry", "api"]).exits(Exit::Success);
    world.await_lane("api", Exit::Success);
    assert_eq!(world.heard_by("api").len(), 1, "the worker had nothing to do");
}

#[test]
fn a_question_a_failure_and_a_stop_are_stuck_until_the_person_sends() {
    let world = World::for_lanes("", "");
    for (name, first_turn, code) in [
        ("asks", "@state question which index?", "worker.question"),
        ("fails", "@state failed no such table", "worker.failed"),
        ("dies", "@exit 1", "worker.failed"),
        ("stopped", "@wait never", "worker.stopped"),
    ] {
        world.add_lane(name, &format!("touch {name}; test $TURN = 1 && echo '{first_turn}'"), &TRUE);
        if name == "stopped" {
            world.await_prompt(name, "Ticket");
            eventually("it has begun", || world.heard_by(name).pop());
            world.run(&["stop", name]).exits(Exit::Success);
        }
        assert_eq!(world.await_stuck(name)["code"], code);
        world.post(name, "go on");
        world.await_lane(name, Exit::Success);
    }
}

#[test]
fn a_worker_that_states_no_outcome_is_asked_once() {
    let world = World::for_lanes("", "");
    world.add_lane("shy", "touch shy; test $TURN = 1 && echo '@say Hm.'", &TRUE);
    world.add_lane("mute", "touch mute; echo '@say Hm.'", &TRUE);
    assert_eq!(world.await_lane("shy", Exit::Success)["rounds"], 0);
    assert_eq!(world.await_stuck("mute")["code"], "worker.no_outcome");
    assert_eq!(world.heard_by("mute").len(), 2);
}

#[test]
fn no_change_a_protected_path_and_a_check_that_cannot_start_are_stuck_at_once() {
    let world = World::for_lanes("", "protect = ['src/*.rs']");
    for (name, script, check, code) in [
        ("idle", "true", "true", "lane.no_change"),
        ("edits", "echo more >>src/lib.rs", "true", "lane.protected_path"),
        ("renames", "mv src/lib.rs lib.txt", "true", "lane.protected_path"),
        ("settings", "echo '[lane]' >.lanemux.toml", "true", "lane.protected_path"),
        ("typo", "touch work", "no-such-program --all", "check.cannot_start"),
    ] {
        world.add_lane(name, script, &["--check", check]);
        assert_eq!(world.await_stuck(name)["code"], code, "{name}");
        assert_eq!(world.heard_by(name).len(), 1);
    }
    world.run(&["lane", "retry", "typo", "--check", "true"]).exits(Exit::Success);
    world.await_lane("typo", Exit::Success);
    assert_eq!(world.files_on("main"), "README src/lib.rs work");
}

#[test]
fn a_check_that_changes_tracked_files_costs_a_round_even_if_it_commits_them() {
    let world = World::for_lanes("", "");
    let check = "test ! -e work || { echo tidy >work; git commit -qam tidy --allow-empty; }";
    world.add_lane("api", "if test $TURN = 1; then echo untidy; else echo tidy; fi >work", &["--check", check]);
    assert_eq!(world.await_landed("api")["rounds"], 1);
    assert!(world.heard_by("api")[1].contains("The check changed tracked files"));
}

#[test]
fn every_command_of_a_check_counts() {
    let world = World::for_lanes("", "rounds = 0");
    for (name, check) in [("lines", "test ! -e lines\ntrue"), ("pipe", "test ! -e pipe | tail")] {
        world.add_lane(name, &format!("touch {name}"), &["--check", check]);
        assert_eq!(world.await_stuck(name)["code"], "lane.out_of_rounds");
    }
    let warned = world.add_lane_with(&[], "warned", "touch a", &["--check", "seq 3 | head -1"]);
    assert!(warned.stderr.contains("pipes into `head`"), "{warned:?}");
}

#[test]
fn a_check_can_wait_for_a_daemon_that_it_has_killed() {
    let world = World::for_lanes("", "");
    let check = r#"pid=$(sleep 600 >/dev/null 2>&1 & echo $!); kill $pid; while kill -0 $pid; do sleep 0.01; done"#;
    world.add_lane("api", "touch work", &["--check", check]);
    world.await_landed("api");
}

#[test]
fn a_worker_is_parked_while_its_lane_has_no_work_for_it() {
    let world = World::for_lanes("", "");
    world.add_lane("held", "echo $TURN >work", &["--hold"]);
    world.add_lane("asks", "echo '@state question why?'", &["--hold"]);
    world.run(&["lane", "wait"]).exits(Exit::NeedsYou);
    eventually("no agent is alive", || world.processes_named("test-agent").is_empty().then_some(()));
    world.ask("held", "one more thing", Exit::Success);
    assert_eq!(world.await_lane("held", Exit::Success)["stage"], "ready");
    assert_eq!(world.sh("git show lanemux/held:work"), "2");
}

#[test]
fn an_agent_that_takes_over_gets_the_whole_ticket_with_its_amendments_and_terms() {
    let world = World::for_lanes("", "");
    let ticket = format!("Paging\n{}The last line.", "More words.\n".repeat(1000));
    world.script("api", "echo '@state question why?'");
    world.run(&["lane", "add", "api", &ticket, "--check", "test -e paging"]).exits(Exit::Success);
    world.await_stuck("api");
    world.run(&["lane", "retry", "api", "Because of the orders."]).exits(Exit::Success);
    world.await_stuck("api");
    world.run(&["handoff", "api", "-m", "test"]).exits(Exit::Success);
    world.post("api", "go on");
    let prompt = world.await_prompt("api", "[handoff]");
    assert!(
        prompt.contains(&ticket)
            && prompt.contains("why?")
            && prompt.contains("[added to the ticket by the person]\nBecause of the orders."),
        "{prompt}"
    );
    assert!(prompt.contains("[how this lands]") && prompt.contains("```sh\ntest -e paging"));
}

#[test]
fn warnings_show_in_add_and_in_show() {
    let world = World::for_lanes("", "");
    world.sh("echo ./.env >.worktreeinclude");
    let added =
        world.add_lane_with(&[], "api", "touch work", &["--check", "true", "--budget", "1", "--protect", "later"]);
    assert!(
        added.stderr.contains("`./.env` in .worktreeinclude") && added.stderr.contains("`later` matches no file"),
        "{added:?}"
    );
    world.await_landed("api");
    let shown = world.run(&["lane", "show", "api"]).stdout;
    assert!(shown.contains("`./.env` in .worktreeinclude") && shown.contains("reports no cost"), "{shown}");
}

#[test]
fn a_check_that_hangs_is_killed_with_its_tree_and_a_flood_keeps_its_ends() {
    let world = World::for_lanes("", "");
    let hang = "setsid sleep 600 & trap '' TERM; echo begun; sleep 600";
    world.add_lane("hangs", "touch hangs", &["--check", hang, "--check-timeout", "300ms", "--rounds", "0"]);
    assert!(text(&world.await_stuck("hangs")["message"]).contains("was killed after 300ms"));
    assert!(world.processes_named("sleep").is_empty());

    let flood = "test -e floods; echo first; yes | head -c 1000000000 || true; echo last; false";
    world.add_lane("floods", "touch floods", &["--check", flood, "--rounds", "1"]);
    world.await_stuck("floods");
    let told = &world.heard_by("floods")[1];
    assert!(
        told.len() < 40 << 10 && ["first\ny\n", "bytes are left out", "y\nlast"].iter().all(|part| told.contains(part))
    );
}

#[test]
fn the_worker_may_run_exactly_its_check_and_any_other_request_is_the_reason() {
    let world = World::for_lanes("", "");
    world.add_lane(
        "api",
        "touch work; echo '@run test -e work && true'; echo '@run test -e other'; echo '@done ok'",
        &["--check", "test -e work && true"],
    );
    let lane = world.await_lane_with("api", "/reason/code", "lane.request");
    assert_eq!([&lane["stage"], &lane["reason"]["message"]], ["working", "`api` asks: test -e other"]);
    assert_eq!(world.json(&["lane", "wait", "--timeout", "0"], Exit::Unfinished)[0]["needsPerson"], false);
    world.run(&["allow", "api"]).exits(Exit::Success);
    world.await_lane("api", Exit::Success);
}

#[test]
fn an_included_file_is_never_committed_even_if_the_worker_stops_ignoring_it() {
    let world = World::for_lanes("", "");
    world.sh("echo .env >.gitignore; echo .env >.worktreeinclude; commit ignore; echo secret >.env");
    world.add_lane("api", "echo other >.gitignore", &["--check", "grep -q secret .env"]);
    world.await_lane("api", Exit::Success);
    assert_eq!(world.files_on("main"), ".gitignore .worktreeinclude README src/lib.rs");
    assert!(world.lane("api")["warnings"].to_string().contains("stop ignoring .env"));
}

#[test]
fn a_new_turn_or_commit_returns_a_held_lane_to_work_and_only_then_it_lands() {
    let world = World::for_lanes("", "");
    world.add_lane("api", "echo $TURN >work", &["--hold", "--reviewer", "judge", "--squash"]);
    assert_eq!(world.await_lane("api", Exit::Success)["stage"], "ready");
    world.ask("api", "one more thing", Exit::Success);
    assert_eq!(world.await_lane("api", Exit::Success)["stage"], "ready");
    world.sh_in(text(&world.listed("api")["cwd"]).as_ref(), "touch by-hand; commit 'By hand'");
    world.run(&["land", "api"]).exits(Exit::Success);
    assert_eq!(world.await_lane("api", Exit::NeedsYou)["reason"]["code"], "lane.changed");
    assert_eq!((world.heard_by("judge").len(), world.files_on("main")), (3, "README src/lib.rs".into()));

    world.run(&["land", "api"]).exits(Exit::Success);
    assert_eq!(world.await_lane("api", Exit::Success)["stage"], "landed");
    assert_eq!(world.sh("git log --format=%s main; cat work"), "Ticket api\nstart\n2");
    assert_eq!(world.branches(), "main");
}

#[test]
fn a_worktree_with_more_work_in_it_stays_and_show_says_why() {
    let world = World::for_lanes("", "");
    world.add_lane("api", "touch work", &["--hold"]);
    world.await_lane("api", Exit::Success);
    let notes = std::path::Path::new(text(&world.listed("api")["cwd"])).join("notes");
    std::fs::write(&notes, "mine").unwrap();
    world.run(&["land", "api"]).exits(Exit::Success);
    world.await_lane("api", Exit::Success);
    assert!(notes.exists());
    assert!(
        world.run(&["lane", "show", "api"]).stdout.contains("stay: it has work that is not committed, such as: notes")
    );
}

#[test]
fn a_lane_waits_out_a_usage_limit_and_its_budget_covers_its_reviews() {
    let world = World::for_lanes("", "");
    let script = format!(r"echo $TURN >work; printf '%s\n' {}", quoted(&limited_task("ok")));
    world.script("judge", "test $TURN = 1 && echo '@say VERDICT: BLOCK'");
    world.add_lane("api", &script, &["--reviewer", "judge", "--budget-tokens", "60"]);
    assert!(
        text(&world.await_lane_with("api", "/reason/code", "session.waiting")["reason"]["message"])
            .contains("usage limit, until")
    );
    world.open("plan");
    world.run(&["resume", "api"]).exits(Exit::Success);

    assert_eq!(world.await_stuck("api")["code"], "budget.exceeded");
    assert_eq!(world.error(&["lane", "retry", "api"], Exit::Failure)["code"], "budget.exceeded");
    world.run(&["lane", "retry", "api", "--budget-tokens", "none"]).exits(Exit::Success);
    world.await_lane("api", Exit::Success);
}
