//! An agent's questions, and its plans: only someone can answer them, from any front end.

use crate::support::*;

const KEEP_OR_DROP: &str = "@choose Drop the table, or keep it? | Drop it | Keep it";

#[test]
fn no_policy_answers_a_question_and_a_wrong_choice_leaves_it_open() {
    let world = World::new();
    for policy in ["all", "read-only"] {
        world.run(&["new", policy, "--policy", policy]).exits(Exit::Success);
        let request = world.ask(policy, KEEP_OR_DROP, Exit::NeedsYou)["request"].take();
        assert_eq!([&request["kind"], &request["text"]], ["question", "Drop the table, or keep it?"]);
        assert_eq!(request["options"], json!(["Drop it", "Keep it"]));
        assert!(world.run(&["pending"]).exits(Exit::Success).stdout.contains("2. Keep it"));

        for wrong in [&["answer", policy, "3"][..], &["answer", policy, "Archive it"], &["allow", policy]] {
            assert!(world.run(wrong).exits(Exit::Usage).stderr.contains("Keep it"));
        }
        world.run(&["answer", policy, text(&request["id"]), "2"]).exits(Exit::Success);
        assert_eq!(world.harvest(policy, Exit::Unstated)["reply"], "answer: Keep it");
        assert!(world.run(&["log", policy]).stdout.contains("answered by person"));
    }
}

#[test]
fn a_form_takes_labels_numbers_and_free_text() {
    let world = World::new();
    world.session("api");
    world.ask("api", "@form Colour? | Red | Blue | * && Sizes? | S | M | L | + && Name?", Exit::NeedsYou);
    assert!(world.run(&["answer", "api", "Red"]).exits(Exit::Usage).stderr.contains("3 questions"));
    world.run(&["answer", "api", "teal", "1,L", "Ada"]).exits(Exit::Success);
    let reply = r#"answer: {"q1_other":"teal","q2":["S","L"],"q3":"Ada"}"#;
    assert_eq!(world.harvest("api", Exit::Unstated)["reply"], reply);
}

#[test]
fn deny_declines_a_form() {
    let world = World::new();
    world.session("api");
    world.ask("api", "@form Again? | Yes | No", Exit::NeedsYou);
    world.run(&["deny", "api"]).exits(Exit::Success);
    assert_eq!(world.harvest("api", Exit::Unstated)["reply"], "answer: decline");
}

#[test]
fn under_all_an_agent_may_show_forms_only_if_its_harness_says_so() {
    let world = World::configured("[harness.curious]\nargv = ['{agent}']\nquestions = true");
    world.run(&["new", "api", "--policy", "all"]).exits(Exit::Success);
    assert_eq!(world.ask("api", "@form Which? | a | b", Exit::Success)["reply"], "answer: no forms");
    world.run(&["new", "asks", "-m", "curious", "--policy", "all"]).exits(Exit::Success);
    world.ask("asks", "@form Which? | a | b", Exit::NeedsYou);
}

#[test]
fn a_reviewers_question_is_skipped() {
    let world = World::new();
    world.run(&["new", "check", "--review"]).exits(Exit::Success);
    let review = world.ask("check", &format!("{KEEP_OR_DROP}\n@say VERDICT: BLOCK"), Exit::Block);
    assert!(text(&review["reply"]).starts_with("answer: Skip"));
}

#[test]
fn a_coordinator_answers_through_mcp() {
    let world = World::new();
    let lead = McpClient::start(&mut world.command(&["mcp", "--from", "lead"]));
    let script = format!("{KEEP_OR_DROP}\n@run make\n@run git push\n@done ok");
    lead.call("new", json!({ "name": "api", "text": script, "allow": ["make"], "deny": ["git push"] }));
    world.harvest("api", Exit::NeedsYou);
    lead.call("answer", json!({ "session": "api", "choice": "keep it" }));
    assert_eq!(world.harvest("api", Exit::Success)["reply"], "answer: Keep it\nanswer: yes\nanswer: no");
}

#[test]
fn send_asks_the_person_at_the_terminal() {
    let world = World::new();
    world.session("api");
    let script = format!("{KEEP_OR_DROP}\n@edit /etc/motd\n@done ok");
    let mut outer = Outer::run(&mut world.command(&["send", "api", &script]), 40, 100);
    outer.shows("2. Keep it").shows("Your answer").types("7\r").shows("`7` is not a choice").types("1\r");
    outer.shows("answer: Drop it").shows("+new").shows("Allow?").types("n: not that file\r").exits(Exit::Success);
    assert!(world.log("api").iter().any(|record| record["said"] == "not that file"));
}

#[test]
fn the_dashboard_shows_and_settles_questions_and_plans() {
    let world = World::new();
    world.session("api");
    world.post("api", &format!("{KEEP_OR_DROP}\n@form Name?\n@plan First, back up.\n@done ok"));
    let mut outer = Outer::run(&mut world.command(&["top"]), 30, 80);
    outer.shows("2. Keep it").types("2").shows("in your own words").types("y").shows("Answer to api").types("Ada\r");
    outer.shows("│ First, back up.").types("N").shows("Why api is denied").types("too risky\r").shows("= done: ok");
    let reply = world.harvest("api", Exit::Success)["reply"].take();
    assert_eq!(reply, "answer: Keep it\nanswer: {\"q1\":\"Ada\"}\nanswer: no");
    assert!(world.log("api").iter().any(|record| record["said"] == "too risky"));
}
