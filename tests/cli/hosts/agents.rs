//! An agent that works on another machine keeps its standing there, and gets its reports here.

use crate::support::*;

/// Has `lead` run this command line, and gives what it printed, with its exit code.
#[track_caller]
fn lead_runs(here: &World, line: &str) -> String {
    text(&here.ask("lead", &format!("@sh {line} 2>&1\n@done ok"), Exit::Success)["reply"]).into()
}

fn inbox_of_lead(here: &World) -> Value {
    here.json(&["inbox", "lead", "--all"], Exit::Success)
}

#[test]
fn an_agent_is_bound_there_as_it_is_here_and_is_not_its_namesake() {
    let (there, here) = (World::new(), World::new());
    here.add_host("big", &there);
    there.run(&["new", "lead", "--policy", "all"]).exits(Exit::Success);
    there.run(&["--from", "lead", "new", "theirs"]).exits(Exit::Success);
    here.run(&["new", "lead", "--policy", "edits", "--allow", "make", "--deny", "git push"]).exits(Exit::Success);

    for refused in ["new big/x --policy all", "new big/x --allow cargo", "stop big/theirs", "--host big hub stop"] {
        assert!(lead_runs(&here, &format!("lanemux {refused}")).contains(&Exit::Refused.in_reply()), "{refused}");
    }
    assert!(lead_runs(&here, "lanemux new big/api --policy edits --allow make").contains(&Exit::Success.in_reply()));
    let parent = there.listed("api")["parent"].clone();
    assert!(text(&parent).starts_with("lead@"), "{parent}");
    let script = "@run make all\n@edit notes.txt\n@run git push\n@done ok";
    assert!(
        text(&there.ask("api", script, Exit::Success)["reply"]).starts_with("answer: yes\nanswer: yes\nanswer: no")
    );

    here.run(&["set", "lead", "--deny", "make"]).exits(Exit::Success);
    eventually("the new rule holds there", || {
        text(&there.ask("api", "@run make\n@done ok", Exit::Success)["reply"]).starts_with("answer: no").then_some(())
    });

    here.run(&["rm", "lead"]).exits(Exit::Success);
    here.session("lead");
    assert!(
        lead_runs(&here, "lanemux stop big/api").contains(&Exit::Refused.in_reply()),
        "a later namesake is not its parent"
    );
}

#[test]
fn depth_and_budget_reach_across() {
    let (there, here) = (World::new(), World::configured("max_depth = 1"));
    here.add_host("big", &there);
    here.run(&["new", "lead", "--policy", "all", "--budget-tokens", "200"]).exits(Exit::Success);
    assert!(lead_runs(&here, "lanemux new big/api").contains(&Exit::Success.in_reply()));
    assert!(
        text(&there.ask("api", "@sh lanemux new deeper 2>&1\n@done ok", Exit::Success)["reply"])
            .contains("at most 1 deep")
    );

    // Each turn on either machine takes 42 tokens.
    for _ in 0..3 {
        there.ask("api", "@done ok", Exit::Success);
    }
    let held = |world: &World, name: &str| {
        eventually("the budget holds it", || world.listed(name)["waiting"].as_str()?.contains("budget").then_some(()));
    };
    held(&here, "lead");
    there.post("api", "@done past the budget");
    held(&there, "api");
    here.run(&["set", "lead", "--budget-tokens", "none"]).exits(Exit::Success);
    there.await_listed("api", "summary", "past the budget");
}

#[test]
fn a_report_arrives_once_after_an_outage_and_the_death_of_both_hubs() {
    let (there, here) = (World::new(), World::new());
    here.add_host("big", &there);
    here.run(&["new", "lead", "--policy", "all"]).exits(Exit::Success);
    std::fs::write(here.project().join("task"), "@wait end\n@done paging added").unwrap();
    lead_runs(&here, "lanemux new big/api -f task");
    there.await_prompt("api", "@wait end");
    there.go_down();
    there.open("end");
    there.harvest("api", Exit::Success);
    kill(here.hub(), "KILL");
    kill(there.hub(), "KILL");
    there.come_up();
    assert!(here.await_prompt("lead", "[inbox]").contains("from big/api (result):\n> done: paging added"));

    let parent = there.listed("api")["parent"].clone();
    there.ask(
        "api",
        &format!("@sh lanemux send {} --class question 'which port?'\n@done ok", text(&parent)),
        Exit::Success,
    );
    here.await_prompt("lead", "which port?");
    there.await_listed(text(&parent), "unread", 0);
    let inbox = inbox_of_lead(&here);
    assert_eq!(each(&inbox, "text"), ["done: paging added", "which port?"]);
    assert_eq!(inbox[0]["result"]["session"], "big/api");
}

#[test]
fn a_result_that_the_agent_has_read_from_the_host_leaves_no_unread_report() {
    let (there, here) = (World::new(), World::new());
    here.add_host("big", &there);
    let lead = McpClient::start(&mut here.command(&["mcp", "--from", "lead"]));
    assert_eq!(lead.call("new", json!({ "name": "big/api", "text": "@done first" }))["cwd"], json!(there.project()));
    here.await_listed("lead", "unread", 1);
    lead.call("new", json!({ "name": "near", "text": "@done second" }));
    assert_eq!(each(&lead.call("harvest", json!({ "wait": true })), "session"), ["near", "big/api"]);
    let sent = lead.call("send", json!({ "session": "big/api", "text": "@ask execute make\n@done third" }));
    assert_eq!(sent["result"]["request"]["session"], "big/api");
    lead.call("answer", json!({ "session": "big/api", "allow": true }));
    assert_eq!(lead.call("harvest", json!({ "sessions": ["big/api"], "wait": true }))[0]["summary"], "third");
    assert!(each(&lead.call("list", json!({ "hosts": true })), "name").contains(&&json!("big/api")));
    assert_eq!(lead.call("inbox", json!({})), json!([]));
}

#[test]
fn a_lane_reports_to_the_agent_that_added_it_from_afar() {
    let (there, here) = (World::for_lanes("", "check = 'true'"), World::new());
    here.add_host("big", &there);
    there.script("a", "echo a >a");
    here.run(&["--from", "lead", "lane", "add", "big/a", "Ticket a"]).exits(Exit::Success);
    let mail = here.json(&["--from", "lead", "inbox", "--wait"], Exit::Success);
    assert!(mail[0]["from"] == "big/a" && text(&mail[0]["text"]).contains("landed"), "{mail}");
}
