//! The clean checkout, the baseline, and what is remembered of a check.

use crate::support::*;

fn counting(check: &str) -> String {
    format!("check = '''{COUNT}; {check}'''")
}

#[test]
fn lanes_share_a_baseline_and_a_landings_check_is_the_next_one() {
    let world = World::for_lanes("", &counting("true"));
    for name in ["a", "b"] {
        world.add_lane(name, &format!("touch {name}"), &["--hold"]);
    }
    world.run(&["lane", "wait"]).exits(Exit::Success);
    assert_eq!(world.counted(), 3);
    world.run(&["land", "a"]).exits(Exit::Success);
    world.await_landed("a");
    world.add_lane("c", "touch c", &[]);
    world.await_landed("c");
    assert_eq!(world.counted(), 4);
}

#[test]
fn a_pass_is_forgotten_by_a_retry_and_when_an_included_file_changes() {
    let world = World::for_lanes("", &counting("true"));
    world.sh("echo .env >.gitignore; echo .env >.worktreeinclude; commit ignore; echo 1 >.env");
    world.add_lane("a", "touch a", &["--hold"]);
    world.await_lane("a", Exit::Success);
    world.run(&["lane", "cancel", "a"]).exits(Exit::Success);
    world.run(&["lane", "retry", "a"]).exits(Exit::Success);
    world.await_lane("a", Exit::Success);
    assert_eq!(world.counted(), 3);
    world.sh("echo 2 >.env");
    world.run(&["land", "a"]).exits(Exit::Success);
    world.await_landed("a");
    assert_eq!(world.counted(), 4);
}

#[test]
fn a_pass_does_not_count_for_a_lane_with_other_variables() {
    let world = World::for_lanes("", "rounds = 0");
    world.add_lane("a", "touch work", &["--check", "test $V = 1", "--env", "V=1", "--hold"]);
    world.await_lane("a", Exit::Success);
    world.add_lane("b", "touch work", &["--check", "test $V = 1", "--env", "V=2"]);
    assert_eq!(world.await_stuck("b")["code"], "lane.out_of_rounds");
}

#[test]
fn a_broken_target_costs_one_baseline_and_no_turn_and_lanes_go_on_when_it_is_mended() {
    let world = World::for_lanes("max_lanes = 2", &counting("test ! -e broken"));
    world.sh("touch broken; commit broken");
    for name in ["a", "b", "c"] {
        world.add_lane(name, &format!("touch {name}"), &[]);
    }
    let lanes = world.json(&["lane", "wait"], Exit::NeedsYou);
    assert!(each(&lanes, "reason").iter().all(|reason| reason["code"] == "target.broken"), "{lanes}");
    assert_eq!((world.counted(), world.json(&["ls", "--all"], Exit::Success)), (2, json!([])), "and its repeat");

    world.add_lane("mender", "rm broken", &["--mend"]);
    for name in ["mender", "a", "b", "c"] {
        assert_eq!(world.await_lane_with(name, "/stage", "landed")["rounds"], 0);
    }
}

#[test]
fn a_set_up_that_fails_or_hangs_is_stuck_before_any_turn() {
    let world = World::for_lanes("", "check = 'true'");
    for (name, setup, said) in
        [("fails", "false\ntrue", "the set-up failed"), ("hangs", "sleep 600", "was killed after 300ms")]
    {
        world.add_lane(name, "touch work", &["--setup", setup, "--check-timeout", "300ms"]);
        let reason = world.await_stuck(name);
        assert!(reason["code"] == "git.setup_failed" && text(&reason["message"]).contains(said), "{reason}");
        assert!(world.heard_by(name).is_empty());
    }
    world.add_lane("own", "", &["--setup", "case $PWD in */worktrees/*) sleep 600;; esac", "--check-timeout", "2s"]);
    assert!(text(&world.await_stuck("own")["message"]).contains("was killed after 2s in the worker's folder"));
}

#[test]
fn an_own_check_that_has_defeated_one_lane_on_a_failing_target_stops_the_unstarted_ones() {
    let world = World::for_lanes("max_lanes = 1", "rounds = 1");
    for name in ["first", "second"] {
        world.add_lane(
            name,
            &format!("echo '@wait go'; echo '@done ok'; echo $TURN >{name}"),
            &["--check", "test -e never"],
        );
    }
    world.open("go");
    assert!(text(&world.await_stuck("first")["message"]).ends_with("main fails its check too"));
    assert_eq!(world.await_stuck("second")["code"], "target.broken");
    assert!(world.heard_by("second").is_empty());
}

#[test]
fn a_check_sees_nothing_of_the_workers_folder_or_of_an_earlier_check() {
    let world = World::for_lanes(
        "",
        "check = 'test ! -e built.out; test ! -e needs || test -e own.out; touch built.out'\nrounds = 0",
    );
    world.sh("echo '*.out' >.gitignore; commit ignore");
    world.add_lane("first", "touch first built.out", &[]);
    world.await_landed("first");
    world.add_lane("second", "touch needs own.out", &[]);
    assert_eq!(world.await_stuck("second")["code"], "lane.out_of_rounds");
}

#[test]
fn a_cache_keeps_only_the_ignored_folders_that_it_names() {
    let check = r#"mkdir -p web/target other; echo >>web/target/runs; echo >>other/runs; cat web/target/runs other/runs | wc -l >>"$TEST_AGENT_DIR/seen""#;
    let world = World::for_lanes("max_checks = 1", &format!("check = '{check}'\ncache = ['target']"));
    world.sh(r"printf 'target\nother\n' >.gitignore; commit ignore");
    for name in ["a", "b"] {
        world.add_lane(name, &format!("touch {name}"), &[]);
        world.await_landed(name);
    }
    assert_eq!(world.sh("cat $TEST_AGENT_DIR/seen"), "2\n3\n4");
}

#[test]
fn the_set_up_runs_again_after_a_merge_and_the_worker_may_run_it() {
    let setup = "cp deps installed";
    let world = World::for_lanes("", &format!("check = 'true'\nsetup = '{setup}'"));
    world.sh("echo old >deps; commit deps");
    let first = format!("echo mine >README; echo '@run {setup}'; echo '@wait go'; echo '@done ok'");
    world.add_lane("api", &format!("if test $TURN = 1; then {first}; else cp installed README; fi"), &[]);
    eventually("it has begun", || world.heard_by("api").pop());
    world.sh("echo theirs >README; echo new >deps; commit theirs");
    world.open("go");
    world.await_landed("api");
    assert_eq!(world.sh("cat README"), "new");
}

#[test]
fn what_leads_back_to_the_checkout_is_left_out_of_a_lanes_environment() {
    let world = World::for_lanes("", "");
    world.sh(r#"mkdir -p ../venv/bin ../venv/lib/python3/site-packages; touch ../venv/pyvenv.cfg
              echo "$PWD/src" >../venv/lib/python3/site-packages/__editable__.shop.pth"#);
    let (project, venv) = (world.project().display().to_string(), world.path("venv").display().to_string());
    let path = format!("{venv}/bin:{project}/node_modules/.bin:{}", TOOLS.display());
    let variables = [
        ("PATH", &*path),
        ("VIRTUAL_ENV", &venv),
        ("PYTHONPATH", &format!("{project}/src:/opt/lib")),
        ("DB", &format!("sqlite:///{project}/dev.db")),
        ("OPTIONS", &format!("--require {project}/x.js")),
    ];
    let report = r#"echo "${PATH#*state/bin:} ${VIRTUAL_ENV:-none}$DB$OPTIONS $PYTHONPATH" >>"$TEST_AGENT_DIR/seen""#;
    let added = world.add_lane_with(&variables, "api", &format!("touch work; {report}"), &["--check", report]);
    assert!(added.stderr.contains("DB, OPTIONS, PATH, PYTHONPATH, VIRTUAL_ENV"), "{added:?}");
    world.await_landed("api");
    assert_eq!(world.sh("sort -u $TEST_AGENT_DIR/seen"), format!("{} none /opt/lib", TOOLS.display()));
}

#[test]
fn a_python_that_cannot_be_left_out_finds_the_lanes_files_before_the_checkouts() {
    let world = World::for_lanes("", "");
    world.sh(
        r#"site=$HOME/.local/lib/python3/site-packages; mkdir -p $site; echo "$PWD/src" >$site/__editable__.shop.pth"#,
    );
    world.add_lane("api", "touch work", &["--check", "test $PYTHONPATH = ./src"]);
    world.await_landed("api");
}

#[test]
fn a_change_that_stops_ignoring_the_cache_spoils_it_for_nobody() {
    let setup = "mkdir -p venv/lib/built; touch venv/lib/a venv/lib/built/a";
    let world = World::for_lanes("max_checks = 1", &format!("check = 'true'\nsetup = '{setup}'\ncache = ['venv']"));
    world.sh(r"printf 'venv/\nbuilt/\n' >.gitignore; commit ignore");
    for (name, script) in [("first", "echo built/ >.gitignore"), ("second", "touch second"), ("third", "touch third")] {
        world.add_lane(name, script, &["--hold"]);
        world.await_lane(name, Exit::Success);
    }
    world.run(&["land", "first"]).exits(Exit::Success);
    world.await_landed("first");
    world.add_lane("later", "touch later", &[]);
    world.await_landed("later");
    assert!(world.run(&["lane", "show", "later"]).stdout.contains("venv/ is not cached"));
}
