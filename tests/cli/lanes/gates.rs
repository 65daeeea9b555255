//! An agent cannot get around what the person has set for a lane, and a lane that needs the person says so.

use crate::support::*;

#[test]
fn a_lane_that_a_worker_adds_elsewhere_has_the_gates_of_the_workers_own() {
    let world = World::for_lanes("", "check = 'true'");
    world.script("edits", "echo changed >README");
    world.script("adds", "echo a >a");
    let add = "for lane in edits adds; do lanemux lane add $lane T --into main >&2; done";
    let flags = ["--hold", "--protect", "README", "--reviewer", "judge"];
    world.add_lane("api", &format!("test $TURN = 1 && {add}; echo '@state question x'"), &flags);
    world.await_lane("api", Exit::NeedsYou);
    assert_eq!(world.await_lane("edits", Exit::NeedsYou)["reason"]["code"], "lane.protected_path");
    let held = world.await_lane("adds", Exit::Success);
    assert_eq!((&held["stage"], &held["verdict"]), (&json!("ready"), &json!("SHIP")));
}

#[test]
fn an_agents_set_up_is_not_the_person() {
    let world = World::for_lanes("", "");
    world.add_lane("held", "echo a >a", &["--hold"]);
    world.await_lane("held", Exit::Success);
    let setup = format!("{LANEMUX} land held");
    world.run(&["--from", "lead", "lane", "add", "x", "T", "--hold", "--setup", &setup]).exits(Exit::Success);
    assert_eq!(world.await_lane("x", Exit::NeedsYou)["reason"]["code"], "git.setup_failed");
    assert_eq!(world.lane("held")["stage"], "ready");
}

#[test]
fn an_agent_cannot_lift_a_lanes_budget() {
    let world = World::for_lanes("", "check = 'test -e b -o ! -e a'\nbudget_tokens = 10");
    world.script("api", "echo a >a; test $TURN = 1 || echo b >b");
    world.run(&["--from", "lead", "lane", "add", "api", "T", "--budget-tokens", "none"]).exits(Exit::Success);
    assert_eq!(world.await_lane("api", Exit::NeedsYou)["reason"]["code"], "budget.exceeded");
    world.run(&["--from", "lead", "set", "api", "--budget-tokens", "none"]).exits(Exit::Refused);

    world.run(&["lane", "retry", "api", "--budget-tokens", "1k"]).exits(Exit::Success);
    world.await_lane("api", Exit::Success);
    assert_eq!(world.heard_by("api").len(), 2, "the held task is enough to go on with");
}

#[test]
fn a_worker_does_not_wait_for_lanes_that_cannot_go_on() {
    let world = World::for_lanes("", "check = 'true'");
    world.script("a", "echo '@state question hm'");
    let adds = "lanemux lane add a T; lanemux lane add b T --after a; lanemux lane add c T --after api --into main";
    world.add_lane("api", &format!("test $TURN = 1 && {{ {adds}; }} >&2; echo '@say waiting'"), &[]);
    assert_eq!(world.await_lane("api", Exit::NeedsYou)["reason"]["code"], "worker.no_outcome");
}

#[test]
fn the_hints_of_a_stuck_lane_work() {
    let world = World::for_lanes("", "check = 'true'");
    for name in ["a", "b", "c"] {
        world.add_lane(name, &format!("echo >{name}; test $TURN = 1 && echo '@state question hm'"), &[]);
        world.await_lane(name, Exit::NeedsYou);
    }
    world.run(&["lane", "retry", "b", "--after", "a"]).exits(Exit::Success);
    world.run(&["lane", "retry", "b", "--after", ""]).exits(Exit::Success);
    world.await_lane("b", Exit::Success);
    assert!(world.heard_by("b")[1].contains("Nobody has answered"));

    world.run(&["hub", "stop"]).exits(Exit::Success);
    world.ask("a", "the answer", Exit::Success);
    world.await_lane("a", Exit::Success);

    world.sh("cd ../home/state/worktrees/c; commit work");
    world.run(&["rm", "--force", "c"]).exits(Exit::Success);
    world.run(&["lane", "retry", "c"]).exits(Exit::Success);
    let hint = world.await_lane("c", Exit::NeedsYou)["reason"]["hint"].take();
    world.sh(text(&hint).split('`').nth(1).unwrap());
    world.run(&["lane", "retry", "c"]).exits(Exit::Success);
    world.await_lane("c", Exit::Success);
}

#[test]
fn a_lane_is_refused_while_the_projects_lane_settings_are_not_the_trusted_ones() {
    let world = World::for_lanes("", "check = 'true'");
    let refusal = || world.error(&["lane", "add", "api", "Ticket"], Exit::Usage)["code"].take();
    world.write(".lanemux.toml", "[lane]\nrounds = 2\n");
    assert_eq!(refusal(), "config.untrusted");
    world.run(&["trust"]).exits(Exit::Success);
    world.sh("echo 'hold = true' >>.lanemux.toml");
    assert_eq!(refusal(), "config.untrusted");
}

#[test]
fn protect_adds_to_the_configured_paths() {
    let world = World::for_lanes("", "check = 'true'\nprotect = ['README']");
    world.write(".lanemux.toml", "[lane]\nprotect = ['docs']\n");
    world.run(&["trust"]).exits(Exit::Success);
    world.add_lane("api", "echo >README; echo >docs; echo >src/lib.rs", &["--protect", "src"]);
    assert!(text(&world.await_stuck("api")["message"]).ends_with("README, docs, src/lib.rs"));
}

#[test]
fn a_pattern_that_cannot_mean_what_was_typed_is_refused() {
    let world = World::for_lanes("", "check = 'true'");
    let absolute = world.project().join("src").display().to_string();
    for pattern in
        ["src,README", "src ", "src\\lib.rs", "{src,ci}/**", &absolute, "~/src", "!src", "src README", "'src'"]
    {
        assert_eq!(
            world.error(&["lane", "add", "api", "Ticket", "--protect", pattern], Exit::Usage)["code"],
            "usage",
            "{pattern}"
        );
    }
    let from_below = world.error(&["lane", "add", "api", "Ticket", "--cwd", "src", "--protect", "lib.rs"], Exit::Usage);
    assert_eq!(from_below["hint"], "--protect 'src/lib.rs'");
}

#[test]
fn the_same_name_with_another_repository_target_or_gate_is_refused() {
    let world = World::for_lanes("", "check = 'true'");
    world.add_lane("api", "echo '@wait never'", &[]);
    world.sh("git clone -q . ../other; cd ../other; git config user.name P; git config user.email p@example.com");
    for flags in
        [&["--hold"][..], &["--into", "night"], &["--cwd", "../other"], &["--protect", "src"], &["--reviewer", "judge"]]
    {
        let error = world.error(&[&["lane", "add", "api", "Ticket api"], flags].concat(), Exit::Failure);
        assert_eq!(error["code"], "lane.exists", "{flags:?}");
    }
    assert_eq!(world.branches().replace(" lanemux/api", "").replace("lanemux/api ", ""), "main");
}

#[test]
fn a_remotes_branch_is_no_target() {
    let world = World::for_lanes("", "check = 'true'");
    world.sh("git remote add origin ../nowhere; git update-ref refs/remotes/origin/develop HEAD");
    for into in ["origin/main", "remotes/origin/develop", "refs/remotes/origin/develop", "develop"] {
        assert_eq!(
            world.error(&["lane", "add", "api", "Ticket", "--into", into], Exit::Usage)["code"],
            "usage",
            "{into}"
        );
    }
    assert_eq!(world.branches(), "main");
}

#[test]
fn a_reviewer_hears_the_persons_answer_and_reviews_the_same_change_again() {
    let world = World::for_lanes("", "reviewers = ['judge']");
    world.script("judge", r#"case $PROMPT in *"It is on purpose."*) ;; *) echo '@say VERDICT: BLOCK';; esac"#);
    for (name, answer) in [("sent", &["send"][..]), ("retried", &["lane", "retry"])] {
        world.add_lane(name, &format!("touch {name}"), &[]);
        assert_eq!(world.await_stuck(name)["code"], "review.unchanged");
        world.run(&[answer, &[name, "It is on purpose."]].concat()).exits(Exit::Success);
        assert_eq!(each(&world.await_landed(name)["verdicts"], "verdict"), ["BLOCK", "SHIP"]);
    }
}

#[test]
fn land_overrules_a_protected_path_and_the_other_gates_still_run() {
    let world =
        World::for_lanes("", "check = 'test ! -e broken'\nprotect = ['README']\nreviewers = ['judge']\nrounds = 0");
    world.add_lane("good", "echo new >README", &[]);
    world.add_lane("bad", "echo newer >README; touch broken", &[]);
    for name in ["good", "bad"] {
        assert_eq!(world.await_stuck(name)["code"], "lane.protected_path");
    }
    world.run(&["land", "bad"]).exits(Exit::Success);
    assert_eq!(world.await_stuck("bad")["code"], "lane.out_of_rounds");
    assert_eq!(world.error(&["land", "bad"], Exit::Refused)["code"], "lane.wrong_stage");
    world.run(&["land", "good"]).exits(Exit::Success);
    assert_eq!(world.await_landed("good")["verdict"], "SHIP");
}

#[test]
fn land_overrules_a_block_that_the_worker_has_asked_about() {
    let world = World::for_lanes("", "reviewers = ['judge']");
    world.script("judge", "echo '@say VERDICT: BLOCK'");
    world.add_lane("api", "touch work; test $TURN = 2 && echo '@state question is that so?'", &[]);
    assert_eq!(world.await_stuck("api")["code"], "worker.question");
    world.run(&["land", "api"]).exits(Exit::Success);
    assert_eq!(world.await_landed("api")["verdict"], "BLOCK");
    assert!(!world.sh("git log main").contains("Reviewed-by"));
}

#[test]
fn what_is_overruled_holds_for_one_commit_only() {
    let world = World::for_lanes("", "check = 'true'\nprotect = ['README']");
    world.add_lane("api", "echo new >README", &[]);
    world.await_stuck("api");
    world.sh_in(&world.folder_of("api"), "echo unseen >README");
    world.run(&["land", "api"]).exits(Exit::Success);
    assert_eq!(world.await_stuck("api")["code"], "lane.protected_path");
}

#[test]
fn a_wildcard_protects_what_is_in_the_folders_that_it_matches() {
    let world = World::for_lanes("", "check = 'true'");
    for (name, pattern) in [("one", "packages/*/qa"), ("any", "**/qa")] {
        world.add_lane(name, "mkdir -p packages/a/qa; touch packages/a/qa/x", &["--protect", pattern]);
        assert_eq!(world.await_stuck(name)["code"], "lane.protected_path");
    }
}

#[test]
fn an_edit_does_not_follow_a_file_into_a_protected_folder() {
    let world = World::for_lanes("", "check = 'true'\nprotect = ['frozen']");
    world.add_overtaken_lane("api", "echo more >>README", "mkdir frozen; git mv README frozen; commit freeze", "true");
    assert_eq!(world.await_stuck("api")["code"], "lane.protected_path");
}

#[test]
fn what_a_reviewer_says_without_a_verdict_reaches_the_next_reviewer() {
    let world = World::for_lanes("", "");
    world.script("judge", "test $TURN -gt 2 || echo @say It deletes user data.");
    world.add_lane("a", "touch work", &["--reviewer", "judge"]);
    world.await_lane("a", Exit::Success);
    assert!(world.heard_by("judge")[2].contains("which gave no verdict:\nIt deletes user data."));
    assert!(world.run(&["lane", "show", "a"]).stdout.contains("It deletes user data."));
}
