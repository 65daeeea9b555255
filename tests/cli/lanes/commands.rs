//! Adding, cancelling and removing lanes, and who may.

use crate::support::*;

const SLOW: &str = "touch work; echo '@wait go'; echo '@done ok'";

#[test]
fn a_bad_lane_is_refused_with_nothing_made() {
    let world = World::for_lanes("", "");
    world.session("taken");
    world.sh("git branch lanemux/old");
    for (name, ticket, flags, exit, code) in [
        ("api", "Ticket", &["--after", "nobody"][..], Exit::NotFound, "lane.not_found"),
        ("api", "Ticket", &["--after", "api"], Exit::NotFound, "lane.not_found"),
        ("api", "Ticket", &["--reviewer", "nobody:large"], Exit::Usage, "config.unknown_harness"),
        ("api", "Ticket", &["--reviewer", "judge:"], Exit::Usage, "usage"),
        ("api", "Ticket", &["--reviewer", "gemini"], Exit::Failure, "agent.not_found"),
        ("api", "Ticket", &["-m", "nobody"], Exit::Usage, "config.unknown_harness"),
        ("api", "Ticket", &["--protect", "../up"], Exit::Usage, "usage"),
        ("api", "Ticket", &["--check", " "], Exit::Usage, "usage"),
        ("api", "Ticket", &["--prove"], Exit::Usage, "usage"),
        ("api", "Ticket", &["--cache", "target,dist"], Exit::Usage, "usage"),
        ("api", "Ticket", &["--max-file-size", "ten"], Exit::Usage, "usage"),
        ("api", " \n", &[], Exit::Usage, "usage"),
        ("a b", "Ticket", &[], Exit::Usage, "limit.exceeded"),
        ("taken", "Ticket", &[], Exit::Failure, "session.exists"),
        ("old", "Ticket", &[], Exit::Failure, "git.exists"),
    ] {
        let error = world.error(&[&["lane", "add", name, ticket, "--hold", "--into", "new"], flags].concat(), exit);
        assert_eq!(error["code"], code, "{flags:?}");
    }
    for into in ["a..b", "HEAD", "--force", "@{-1}", "", "lanemux/api", "lanemux"] {
        assert_eq!(
            world.error(&["lane", "add", "api", "Ticket", "--hold", &format!("--into={into}")], Exit::Usage)["code"],
            "usage"
        );
    }
    assert_eq!(world.error(&["lane", "add", "api", "Ticket"], Exit::Usage)["code"], "usage.no_gate");
    world.sh("git config --unset user.email");
    assert_eq!(world.error(&["lane", "add", "api", "Ticket", "--hold"], Exit::Usage)["code"], "usage.no_identity");

    assert_eq!(world.json(&["lane", "ls"], Exit::Success), json!([]));
    assert_eq!(world.branches(), "lanemux/old main");
    assert!(world.worktrees().is_empty());
}

#[test]
fn the_same_lane_again_changes_nothing_and_another_ticket_is_refused() {
    let world = World::for_lanes("", "");
    world.script("api", "touch work");
    let add = |ticket, exit| world.run(&["--json", "lane", "add", "api", ticket, "--reviewer", "judge"]).exits(exit);
    let first = add("Ticket", Exit::Success);
    assert!(first.json()["created"] == true && first.stderr.contains("has no check"));
    world.await_lane("api", Exit::Success);
    assert_eq!(add("Ticket", Exit::Success).json()["created"], false);
    assert_eq!(add("Another", Exit::Failure).error()["code"], "lane.exists");
    assert_eq!(world.heard_by("api").len(), 1);
    assert_eq!(world.run(&["complete", "--", "lane", "show", "a"]).stdout, "api\n");
}

#[test]
fn a_cancelled_lane_keeps_its_work_and_holds_up_those_after_it() {
    let world = World::for_lanes("", "check = 'true'");
    world.add_lane("api", SLOW, &[]);
    world.add_lane("docs", "touch docs", &["--after", "api"]);
    world.add_lane("index", "touch index", &["--after", "docs"]);
    let work = eventually("it has begun", || {
        Some(std::path::Path::new(world.listed("api")["cwd"].as_str()?).join("work")).filter(|work| work.exists())
    });
    assert_eq!(world.error(&["lane", "rm", "api", "docs", "index"], Exit::Refused)["code"], "rm.needs_force");
    world.run(&["lane", "cancel", "api"]).exits(Exit::Success);
    assert!(work.exists() && world.listed("api")["state"] == "stopped");
    world.run(&["lane", "wait"]).exits(Exit::Failure);
    assert_eq!(world.await_lane("index", Exit::NeedsYou)["stage"], "waiting");

    assert_eq!(world.error(&["lane", "rm", "api"], Exit::Refused)["code"], "lane.awaited");
    assert_eq!(world.error(&["lane", "retry", "docs", "--after", "index"], Exit::Refused)["code"], "deadlock");
    world.run(&["lane", "retry", "docs", "--after", ""]).exits(Exit::Success);
    world.await_lane("index", Exit::Success);
    assert_eq!(world.error(&["lane", "cancel", "docs"], Exit::Refused)["code"], "lane.wrong_stage");

    assert!(text(&world.error(&["lane", "rm", "api"], Exit::Refused)["message"]).contains("untracked work"));
    assert!(work.exists());
    world.run(&["lane", "rm", "--force", "api"]).exits(Exit::Success);
    world.run(&["lane", "rm", "docs", "index"]).exits(Exit::Success);
    assert_eq!(
        [world.json(&["lane", "ls"], Exit::Success), world.json(&["ls", "--all"], Exit::Success)],
        [json!([]), json!([])]
    );
    assert_eq!(world.branches(), "main");
}

#[test]
fn a_cancel_ends_a_check_and_a_review_and_a_retry_goes_on() {
    let world = World::for_lanes("", "");
    world.script("judge", "echo '@wait verdict'; echo '@say VERDICT: SHIP'");
    world.add_lane("api", "touch work", &["--check", &behind("checked"), "--reviewer", "judge"]);
    for (process, gate) in [("sleep", "checked"), ("", "verdict")] {
        eventually("it has begun", || match process {
            "" => world.heard_by("judge").pop().map(drop),
            process => world.processes_named(process).pop().map(drop),
        });
        world.run(&["lane", "cancel", "api"]).exits(Exit::Success);
        assert!(world.processes_named("sh").is_empty() && world.processes_named("test-agent").is_empty());
        world.open(gate);
        world.run(&["lane", "retry", "api"]).exits(Exit::Success);
    }
    world.await_lane("api", Exit::Success);
    assert_eq!(world.heard_by("api").len(), 1);
}

#[test]
fn an_agent_adds_lanes_within_its_policy_and_gets_their_reports() {
    let world = World::for_lanes("", "check = 'true'\nreviewers = ['judge']\nprotect = ['src']");
    world.run(&["new", "reader", "--policy", "read-only"]).exits(Exit::Success);
    world.run(&["new", "lead", "--policy", "edits", "--deny", "git push"]).exits(Exit::Success);
    let refused = |name: &str, command: &str| {
        let reply = world.ask(name, &format!("@sh lanemux {command}\n@done ok"), Exit::Success)["reply"].take();
        assert!(text(&reply).ends_with(&Exit::Refused.in_reply()), "{command}: {reply}");
    };
    refused("reader", "lane add api Ticket");
    refused("lead", "lane add api Ticket --check true");
    refused("lead", "lane add api Ticket --setup true");
    refused("lead", "lane add api Ticket --policy all");
    refused("lead", "lane add api Ticket --no-hooks");
    refused("lead", "lane add api Ticket --max-file-size 1GB");

    world.script("api", "touch work");
    let add = r#"{"name": "api", "text": "Ticket", "reviewers": ["judge:large"], "protect": ["README"], "hold": true}"#;
    let reply =
        world.ask("lead", &format!("@mcp lane_add {add}\n@mcp lane_wait {{}}\n@done ok"), Exit::Success)["reply"]
            .take();
    assert!(text(&reply).contains(r#""stage":"ready""#), "{reply}");
    assert_eq!(world.lane("api")["reviewers"], json!(["judge", "judge:large"]));
    assert!(world.heard_by("api")[0].contains("src, README, .lanemux.toml"));
    assert!(world.prompts("api")[0].contains("git push"));
    assert_eq!(world.listed("api")["parent"], "lead");
    refused("lead", "land api");
    refused("reader", "lane cancel api");
    refused("reader", "lane rm api");
    refused("lead", "lane retry api --check true");

    world.run(&["land", "api"]).exits(Exit::Success);
    eventually("the lead hears of it", || {
        [world.prompts("lead"), world.steers("lead")]
            .concat()
            .into_iter()
            .find(|told| told.contains("lane api has landed on main"))
    });
}

#[test]
fn an_agent_needs_all_where_no_check_is_configured_and_a_check_is_not_the_person() {
    let world = World::for_lanes("", "");
    world.run(&["new", "lead", "--policy", "edits"]).exits(Exit::Success);
    let reply = world.ask("lead", "@sh lanemux lane add api Ticket --hold\n@done ok", Exit::Success)["reply"].take();
    assert!(text(&reply).ends_with(&Exit::Refused.in_reply()), "{reply}");

    world.add_lane("held", "touch held", &["--hold"]);
    world.await_lane("held", Exit::Success);
    let check = format!("{LANEMUX} land held || test $? = {}", Exit::Refused as i32);
    world.add_lane("api", "touch work", &["--check", &check]);
    world.await_lane("api", Exit::Success);
    assert_eq!(world.lane("held")["stage"], "ready");
}

#[test]
fn a_worker_that_waits_on_lanes_of_its_own_leaves_them_room() {
    let world = World::for_lanes("max_lanes = 1", "check = 'true'");
    world.script("part", "touch part");
    world.add_lane(
        "whole",
        "test $TURN = 1 && lanemux lane add part Ticket >/dev/null && echo '@say It is under way.'; true",
        &[],
    );
    world.await_lane("whole", Exit::Success);
    assert_eq!(world.lane("part")["into"], "lanemux/whole");
    assert_eq!(world.files_on("main"), "README part src/lib.rs");
}

#[test]
fn a_projects_lane_defaults_wait_for_trust_and_a_lane_keeps_those_it_began_with() {
    let world = World::for_lanes("", "");
    world.write(".lanemux.toml", "[lane]\ncheck = 'test -e README'\nbudget_tokens = '2M'\n");
    world.sh("commit settings");
    let untrusted = world.run(&["lane", "add", "api", "Ticket"]).exits(Exit::Usage);
    assert!(untrusted.stderr.contains("lanemux trust"), "{untrusted:?}");
    world.run(&["trust"]).exits(Exit::Success);
    world.add_lane("api", SLOW, &[]);
    world.await_listed("api", "budget", json!({ "cost": null, "tokens": 2_000_000 }));
    world.write(".lanemux.toml", "[lane]\ncheck = 'false'\n");
    world.sh("commit settings");
    world.run(&["trust"]).exits(Exit::Success);
    world.open("go");
    world.await_lane("api", Exit::Success);
}
