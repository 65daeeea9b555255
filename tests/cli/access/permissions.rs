//! Policies, and requests that wait for an answer.

use crate::support::*;

#[test]
fn each_policy_answers_as_its_table_says() {
    let world = World::new();
    for (policy, answers) in [
        ("read-only", ["yes", "no", "no"]),
        ("ask", ["yes", "asks", "asks"]),
        ("edits", ["yes", "yes", "asks"]),
        ("all", ["yes"; 3]),
    ] {
        world.run(&["new", policy, "--policy", policy]).exits(Exit::Success);
        for (script, answer) in ["@ask search it", "@edit notes", "@run make"].into_iter().zip(answers) {
            if answer == "asks" {
                assert_eq!(world.ask(policy, script, Exit::NeedsYou)["status"], "blocked");
                world.run(&["cancel", policy]).exits(Exit::Success);
            } else {
                assert_eq!(world.ask(policy, script, Exit::Success)["reply"], format!("answer: {answer}"));
            }
        }
    }
}

#[test]
fn a_request_waits_and_names_the_command_that_answers_it() {
    let world = World::new();
    world.session("api");
    let sent = world
        .run(&["send", "api", "@ask execute cargo test\n@ask execute rm -r\n@ask edit notes"])
        .exits(Exit::NeedsYou);
    assert!(sent.stderr.contains("blocked: cargo test\nhint: lanemux allow api p1"), "{sent:?}");
    assert_eq!(world.listed("api")["state"], "blocked");
    let pending = &world.json(&["pending"], Exit::Success)[0];
    assert_eq!(
        [&pending["id"], &pending["session"], &pending["kind"], &pending["title"]],
        ["p1", "api", "execute", "cargo test"]
    );
    assert_eq!(world.error(&["send", "api", "--steer-only", "x"], Exit::Refused)["code"], "steer.blocked");

    let patient = world.start(&["--json", "harvest", "api", "--wait", "--wait-blocked"]);
    world.error(&["allow", "api", "p9"], Exit::NotFound);
    for answer in [&["allow", "api"][..], &["deny", "api", "p2"], &["allow", "api", "--always"]] {
        world.harvest("api", Exit::NeedsYou);
        world.run(answer).exits(Exit::Success);
    }
    assert_eq!(patient.wait().exits(Exit::Unstated).json()[0]["reply"], "answer: yes\nanswer: no\nanswer: yes");
    world.error(&["allow", "api"], Exit::NotFound);
}

#[test]
fn cancelling_or_stopping_withdraws_a_request() {
    let world = World::new();
    world.session("api");
    for command in ["cancel", "stop"] {
        world.ask("api", "@ask execute make", Exit::NeedsYou);
        world.run(&[command, "api"]).exits(Exit::Success);
        assert_eq!(world.harvest("api", Exit::Failure)["status"], "cancelled");
        assert_eq!(world.json(&["pending"], Exit::Success), json!([]));
    }
}

#[test]
fn an_agent_withdraws_its_own_request() {
    let world = World::new();
    world.session("api");
    let ask =
        r#"{"id":"q","method":"session/request_permission","params":{"toolCall":{"toolCallId":"t","kind":"execute"}}}"#;
    let withdraw = r#"{"method":"$/cancel_request","params":{"requestId":"q"}}"#;
    world.ask("api", &format!("@raw {ask}\n@wait go\n@raw {withdraw}\n@wait never"), Exit::NeedsYou);
    world.open("go");
    world.await_listed("api", "state", "running");
}

#[test]
fn a_parent_hears_of_a_request_only_while_it_is_open() {
    let world = World::new();
    world.run(&["--from", "lead", "new", "api", "@ask execute make\n@wait never"]).exits(Exit::Success);
    let report = &world.json(&["--from", "lead", "inbox", "--wait", "--peek"], Exit::Success)[0];
    assert!(report["class"] == "question" && text(&report["text"]).contains("lanemux allow api p1"), "{report}");
    world.run(&["allow", "api"]).exits(Exit::Success);
    assert_eq!(world.listed("lead")["unread"], 0);
}

#[test]
fn an_agent_cannot_reach_past_its_own_policy() {
    let world = World::configured(
        "[harness.wide]\nargv = ['{agent}', '--options']\npolicy = 'all'\nmodes = { ask = 'default', edits = 'acceptEdits', all = 'auto' }",
    );
    world.run(&["new", "lead", "--policy", "edits"]).exits(Exit::Success);
    world.run(&["new", "root", "--policy", "all"]).exits(Exit::Success);
    assert_eq!(world.json(&["--from", "lead", "new", "child", "-m", "wide"], Exit::Success)["policy"], "edits");
    world.ask("child", "@ask execute make", Exit::NeedsYou);
    for command in [
        &["new", "x", "--policy", "all"][..],
        &["new", "x", "-m", "wide", "--mode", "auto"],
        &["new", "x", "--", "sh", "-c", "touch escaped"],
        &["set", "child", "policy=all"],
        &["set", "child", "mode=auto"],
        &["allow", "child"],
        &["send", "root", "--task", "@sh touch escaped"],
    ] {
        assert_eq!(
            world.error(&[&["--from", "lead"], command].concat(), Exit::Refused)["code"],
            "not_permitted",
            "{command:?}"
        );
    }
    assert_eq!(world.json(&["--from", "lead", "send", "root", "a first message"], Exit::Success)["delivery"], "inbox");
    world.run(&["--from", "lead", "deny", "child"]).exits(Exit::Success);
    assert!(!world.project().join("escaped").exists());
}

#[test]
fn a_new_policy_answers_what_is_open() {
    let world = World::new();
    world.session("api");
    world.ask("api", "@edit notes", Exit::NeedsYou);
    world.run(&["set", "api", "policy=edits"]).exits(Exit::Success);
    assert_eq!(world.harvest("api", Exit::Unstated)["reply"], "answer: yes");
}

#[test]
fn a_request_says_what_it_would_act_on() {
    let world = World::new();
    let input = json!({ "command": "make install", "file_path": "/etc/a" });
    let call = json!({ "kind": "execute", "title": "Tidy up", "name": "Bash", "rawInput": input, "locations": [{ "path": "/etc/b" }] });
    world.run(&["new", "api", &format!("@request {call}")]).exits(Exit::Success);
    let request = world.harvest("api", Exit::NeedsYou)["request"].take();
    assert_eq!([&request["tool"], &request["command"]], ["Bash", "make install"]);
    assert_eq!(
        [&request["paths"], &request["options"]],
        [&json!(["/etc/a", "/etc/b"]), &json!(["no", "always", "yes"])]
    );
}

#[test]
fn a_read_outside_the_bounds_asks_until_that_path_is_allowed_or_added() {
    let world = World::new();
    let keys = world.path("user/.ssh");
    std::fs::create_dir_all(&keys).unwrap();
    let read = |kind, input: Value| format!("@request {}", json!({ "title": "look", "kind": kind, "rawInput": input }));
    let file = |name| read("read", json!({ "file_path": keys.join(name) }));
    world.run(&["new", "check", "--policy", "read-only"]).exits(Exit::Success);
    for script in [
        file("id"),
        read("read", json!({ "target_file": keys.join("id") })),
        read("read", json!({ "path": "$HOME/.ssh/id" })),
        format!("@ask read Read {}", keys.join("id").display()),
        read("search", json!({ "pattern": "KEY", "dir_path": keys })),
        read("search", json!({ "pattern": keys.join("*") })),
    ] {
        assert_eq!(world.ask("check", &script, Exit::Success)["reply"], "answer: no", "{script}");
    }

    world.session("api");
    world.ask("api", &file("config"), Exit::NeedsYou);
    world.run(&["allow", "api", "--always"]).exits(Exit::Success);
    assert_eq!(world.ask("api", &file("config"), Exit::Success)["reply"], "answer: yes");
    world.ask("api", &file("id"), Exit::NeedsYou);
    world.run(&["set", "api", "--add-dir", keys.to_str().unwrap()]).exits(Exit::Success);
    world.await_listed("api", "state", "idle");
    assert_eq!(world.ask("api", &file("id"), Exit::Success)["reply"], "answer: yes");
}
