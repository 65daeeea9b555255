//! `lane report`.

use std::fs;

use crate::support::*;

const MARKUP: &str = "</pre><script>alert(1)</script><img src=//example.com>";

#[test]
fn it_leads_with_what_needs_you_and_gives_the_evidence_for_each_landing() {
    let world = World::for_lanes("", "check = 'sh tests/all.sh'");
    world.sh("mkdir tests; echo 'test -e README' >tests/all.sh; commit Tests");
    world.script("judge", r"printf '@say The name is odd.\n@say VERDICT: SHIP\n' | tail -n $((TURN == 1 ? 2 : 1))");
    for (name, script, flags) in [
        ("plain", "touch plain; echo '@done Adds a file'", &["--reviewer", "judge"][..]),
        ("kept", "echo 'test -e README' >>tests/all.sh", &[]),
        ("weak", "rm README; echo true >tests/all.sh", &[]),
        ("asks", "echo '@state question Which one?'", &[]),
        ("behind", "true", &["--after", "asks"]),
    ] {
        world.add_lane(name, script, flags);
        world.run(&["lane", "wait", name]);
    }
    world.run(&["land", "weak"]).exits(Exit::Success);
    world.await_landed("weak");

    let report = world.json(&["lane", "report"], Exit::Success);
    assert_eq!(each(&report["lanes"], "name"), ["asks", "behind", "plain", "kept", "weak"]);
    let shown = |of: &Value| json!([of["checks"], of["oldTests"], of["alteredTests"], of["overruled"]]);
    let expected = json!([
        [null, null, null, null],
        [null, null, null, null],
        [["sh tests/all.sh"], "untouched", [], []],
        [["sh tests/all.sh"], "held", ["tests/all.sh"], []],
        [["sh tests/all.sh"], "failed", ["tests/all.sh"], ["its concerns"]],
    ]);
    assert_eq!(Value::from_iter(each(&report["lanes"], "evidence").into_iter().map(shown)), expected);
    assert_eq!(
        each(&report["lanes"][2]["timeline"], "stage"),
        ["waiting", "working", "checking", "reviewing", "landing", "landed"]
    );

    let printed = world.run(&["lane", "report"]).exits(Exit::Success).stdout;
    let parts = [
        "Needs you (1)",
        "asks: Which one?",
        "lanemux send asks",
        "Landed (3)",
        "Adds a file",
        "SHIP by judge: The name is odd.",
        "! old tests  they fail",
        "Not finished (1)",
    ];
    let places = parts.map(|part| printed.find(part).unwrap_or_else(|| panic!("{part} is not in:\n{printed}")));
    assert!(places.is_sorted(), "{printed}");
    assert_eq!(
        each(&world.json(&["lane", "report", "--since", "0"], Exit::Success)["lanes"], "name"),
        ["asks", "behind"]
    );

    let mcp = McpClient::start(&mut world.command(&["mcp"]));
    assert!(mcp.call("lane_show", json!({})).to_string().contains("Landed (3)"));
    assert!(mcp.call("lane_show", json!({ "lane": "weak" })).to_string().contains("tests.changed"));
    assert!(mcp.call("lane_show", json!({ "lane": "kept", "diff": true })).to_string().contains("+test -e README"));
}

#[test]
fn no_ticket_diff_or_reply_becomes_markup_in_the_page() {
    let world = World::for_lanes("", "reviewers = ['judge']\nask_timeout = 0");
    let words = quoted(MARKUP);
    world.script("judge", &format!("test $TURN = 1 && echo @say {words} && echo @say VERDICT: SHIP"));
    world.script("landed", &format!("echo {words} >'<b>.txt'; echo @run echo {words}; echo @done {words}"));
    world.script("stuck", &format!("echo {words} >uncommitted; echo @state question {words}"));
    let flaky = format!("test -e '<b>.txt' || exit 0; ! mkdir $TEST_AGENT_DIR/once || {{ echo {words}; false; }}");
    for name in ["landed", "stuck"] {
        world.run(&["lane", "add", name, &format!("{MARKUP}\u{202e}"), "--check", &flaky]).exits(Exit::Success);
    }
    world.run(&["lane", "wait"]).exits(Exit::NeedsYou);
    world.run(&["lane", "report", "--html", "night.html"]).exits(Exit::Success);
    let page = fs::read_to_string(world.project().join("night.html")).unwrap();
    assert!(page.matches("&#60;script&#62;").count() >= 10 && page.contains("uncommitted"), "{page}");
    for forbidden in ["<script", "<img", "<b>.txt", "\u{202e}", "http:", "https:", "url("] {
        assert!(!page.contains(forbidden), "{forbidden}");
    }
}

#[test]
fn it_names_deleted_tests_and_shows_a_failure_and_no_ship_for_an_earlier_commit() {
    let world = World::for_lanes("", "check = 'true'\nreviewers = ['judge']\nrounds = 1");
    world.sh("mkdir tests; touch tests/old.sh; commit Tests");
    world.add_lane("deletes", "rm tests/old.sh", &[]);
    world.await_landed("deletes");
    world.add_lane("held", "echo $TURN >held", &["--hold"]);
    world.await_lane("held", Exit::Success);
    world
        .run(&["lane", "set", "held", "--check", "test ! -e held || { echo wrong answer; false; }"])
        .exits(Exit::Success);
    world.await_stuck("held");

    let held = &world.json(&["lane", "report"], Exit::Success)["lanes"][0];
    assert_eq!(json!([held["failure"], held["reviews"]]), json!(["wrong answer", []]));
    let printed = world.run(&["lane", "report"]).stdout;
    assert!(printed.contains("│ wrong answer") && printed.contains("! deletes    tests/old.sh"), "{printed}");
}
