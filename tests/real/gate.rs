//! `lanemux review` with two reviewers of different makes.

use std::fs;

use serde_json::{Value, json};

use crate::support::agents::{claude, codex};
use crate::support::{Exit, World, text};

const GATE: [&str; 5] = ["review", "-m", "claude", "-m", "codex"];

#[test]
fn a_change_passes_only_when_claude_and_codex_both_say_ship() {
    let world = World::new(&[claude(), codex()]);
    let file = world.project().join("paging.txt");
    fs::write(&file, "pages = all\n").unwrap();
    world.commit_start();

    fs::write(&file, "pages = total / size\n").unwrap();
    let gate = world.start(&GATE);
    let [first, second] = [claude(), codex()].map(|agent| world.model(agent).request_with("+pages = total / size"));

    // The author goes on working, and the reviewers still see what they were asked about.
    fs::write(&file, "pages = ceil(total / size)\n").unwrap();
    for review in [first, second] {
        review.run("grep -n pages paging.txt");
    }
    let [first, second] = [claude(), codex()].map(|agent| world.model(agent).request_with("1:pages = total / size"));
    first.say("It looks right.\nVERDICT: SHIP");
    world.model(claude()).request_with("Must anything be done").say("VERDICT: SHIP");
    second.say("The last page is dropped.\nVERDICT: BLOCK");

    let blocked = gate.wait().exits(Exit::Block).json();
    assert_eq!(verdicts(&blocked), json!(["BLOCK", [["claude", "SHIP"], ["codex", "BLOCK"]]]));
    assert_eq!(blocked["dirty"], true);
    assert!(text(&blocked["reviews"][1]["reply"]).contains("The last page is dropped."));

    let gate = world.start(&GATE);
    for agent in [claude(), codex()] {
        world.model(agent).request_with("+pages = ceil(total / size)").say("VERDICT: SHIP");
    }
    let shipped = json!(["SHIP", [["claude", "SHIP"], ["codex", "SHIP"]]]);
    assert_eq!(verdicts(&gate.wait().exits(Exit::Success).json()), shipped);

    // Nobody plays the models now, so this can only be the stored verdict.
    assert_eq!(verdicts(&world.json(&GATE)), shipped);
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 1, "a snapshot was left behind");
}

fn verdicts(report: &Value) -> Value {
    let reviews = report["reviews"].as_array().unwrap().iter();
    json!([report["verdict"], reviews.map(|review| json!([review["harness"], review["verdict"]])).collect::<Value>()])
}
