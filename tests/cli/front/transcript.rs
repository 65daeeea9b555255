//! What `log` holds, and that no agent's text can act on the person's terminal.

use crate::support::*;

fn call(id: &str, fields: Value) -> String {
    let mut update = json!({ "sessionUpdate": "tool_call_update", "toolCallId": id });
    update.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    format!("@update {update}\n")
}

fn of_kind(world: &World, kind: &str) -> Vec<Value> {
    world.log("api").into_iter().filter(|record| record["kind"] == kind).collect()
}

#[test]
fn a_transcript_reads_as_what_happened() {
    let world = World::new();
    world.run(&["new", "api", "--policy", "all"]).exits(Exit::Success);
    let script = [
        "@think hm\n@part Looking\n@say  around.\n".into(),
        r#"@update {"sessionUpdate":"plan","entries":[{"content":"test","status":"completed"},{"content":"fix","status":"pending"}]}"#.to_owned() + "\n",
        call("1", json!({ "kind": "execute", "rawInput": { "command": "make" }, "status": "in_progress" })),
        call("1", json!({ "status": "completed", "rawOutput": { "output": "oops\n", "exitCode": 2 } })),
        call("2", json!({ "kind": "edit", "title": "Edit a", "status": "completed", "content": [{ "type": "diff", "path": "a", "oldText": "x\n", "newText": "y\n" }] })),
        r#"@update {"sessionUpdate":"usage_update","cost":{"amount":0.25,"currency":"USD"}}"#.to_owned() + "\n@say DONE: fixed",
    ];
    world.run(&["--from", "lead", "send", "api", &script.concat()]).exits(Exit::Success);

    let log = world.log("api");
    let kinds: Vec<_> = log.iter().map(|record| text(&record["kind"])).collect();
    assert_eq!(kinds, ["prompt", "thought", "reply", "plan", "shell", "tool", "reply", "result"]);
    assert_eq!((text(&log[0]["from"]), text(&log[2]["text"])), ("lead", "Looking around.\n"));
    assert_eq!(
        [&log[4]["command"], &log[4]["stdout"], &log[4]["exitCode"], &log[4]["status"]],
        [&json!("make"), &json!("oops\n"), &json!(2), &json!("failed")]
    );
    let shown = world.run(&["log", "api"]).stdout;
    for part in ["from lead", "[x] test", "$ make\n  oops\n  [exit 2]", "-x\n  +y", "done: fixed (42 tokens, 0.25"] {
        assert!(shown.contains(part), "{part}: {shown}");
    }
    let since = log[5]["seq"].to_string();
    assert_eq!(world.run(&["log", "api", "--json", "--since", &since]).json_lines(), log[6..]);
}

#[test]
fn a_late_update_corrects_its_own_record_and_a_cancel_closes_what_is_open() {
    let world = World::new();
    world.session("api");
    let running = |id| call(id, json!({ "kind": "execute", "rawInput": { "command": id }, "status": "in_progress" }));
    world.ask("api", &running("slow"), Exit::Success);
    let late = call("slow", json!({ "status": "completed", "rawOutput": { "output": "at last", "exitCode": 0 } }));
    assert_eq!(world.ask("api", &late, Exit::Failure)["error"]["code"], "agent.empty_turn");
    world.post("api", &(running("open") + "@wait never"));
    eventually("the call shows", || (of_kind(&world, "shell").len() == 2).then_some(()));
    world.run(&["cancel", "api"]).exits(Exit::Success);

    let shells: Vec<_> = of_kind(&world, "shell")
        .iter()
        .map(|shell| json!([shell["turn"], shell["stdout"], shell["status"], shell["exitCode"]]))
        .collect();
    assert_eq!(shells, [json!([1, "at last", "completed", 0]), json!([3, "", "cancelled", null])]);
    assert_eq!(world.run(&["log", "api", "--json", "--turn", "2"]).json_lines().len(), 2);
}

#[test]
fn follow_streams_each_word_once_through_a_hub_restart() {
    let world = World::new();
    world.session("api");
    world.post("api", "@flood 1\n@wait one\n@new\n@flood 2\n@wait two\n@new\n@flood 3");
    let follower = world.start(&["log", "api", "--follow"]);
    follower.await_output("chunk 0");
    world.open("one");
    follower.await_output("chunk 1");
    world.run(&["hub", "restart"]).exits(Exit::Success);
    world.open("two");
    follower.await_output("replied");
    assert_eq!(follower.stdout(), world.run(&["log", "api"]).stdout);
}

#[test]
fn no_escape_sequence_reaches_the_terminal() {
    const EVIL: &str = "a\x1b]0;title\x07\x1b[2J\u{9b}31m\r\x08\u{202e}z";
    let world = World::new();
    world.run(&["--from", "lead", "new", "api", "--tag", &format!("{EVIL}={EVIL}")]).exits(Exit::Success);
    let mut outputs = Vec::new();
    for json in [&[][..], &["--json"]] {
        let mut run = |arguments: &[&str]| outputs.push(world.run(&[json, arguments].concat()));
        run(&["send", "api", &format!("@think {EVIL}\n@say {EVIL}\n@raw {EVIL}\n@state failed {EVIL}")]);
        for look in ["ls", "harvest"] {
            run(&[look]);
        }
        run(&["--from", "api", "send", "lead", "--thread", &EVIL.replace('\r', ""), EVIL]);
        run(&["inbox", "lead"]);
        run(&["inbox", "lead", "--digest"]);
        run(&["send", "api", &format!("@ask execute {EVIL}")]);
        run(&["send", "api", "--no-wait", EVIL]);
        for look in ["queue", "pending", "tag", "log", "deny"] {
            run(&[look, "api"]);
        }
        run(&["send", EVIL, "x"]);
        run(&["send", "api", "--class", EVIL, "x"]);
        run(&["new", "x", "--", "sh", "-c", r#"echo "$0" >&2"#, EVIL]);
    }
    assert!(outputs.iter().filter(|ran| (ran.stdout.clone() + &ran.stderr).contains("title")).count() > 24);
    for ran in outputs {
        assert!(
            !(ran.stdout.clone() + &ran.stderr).contains(['\x1b', '\x07', '\u{9b}', '\r', '\x08', '\u{202e}']),
            "{ran:?}"
        );
    }
    assert_eq!(world.listed("api")["tags"][EVIL], EVIL);
}
