//! What a confined agent may ask of the hub.

use serde_json::json;

use crate::stage::{Stage, assert_has, python};
use crate::support::*;

#[test]
fn no_request_runs_anything_outside_or_tells_of_a_stranger() {
    let stage = Stage::new("");
    stage.session_with("stranger", &["--policy", "all"]);
    let secret = stage.post("stranger", "@done private words");
    stage
        .person_runs(&["--from", "lead", "new", "api", "--sandbox", "-m", "inner", "--policy", "all"])
        .exits(Exit::Success);
    let mail =
        stage.json(&["--from", "lead", "send", "stranger", "--class", "fyi", "mail"], Exit::Success)["message"].take();
    let mail = text(&mail);
    let outside = stage.project().display().to_string();
    let refusal = stage.person_runs(&["--json", "--from", "lead", "stop", "stranger"]).error()["code"].take();
    for command in [
        "new a -m inner --worktree",
        "new a -m inner --sandbox",
        "new a -m inner --worktree --setup true",
        "new a -- sh",
        "new a -m test",
        "new a -m worker",
        &format!("new a -m inner --cwd {outside}"),
        "new a -m inner --add-dir /usr",
        "new a -m inner --env A=b",
        "new a -m inner --mcp any",
        "new a -m inner --adopt any",
        "new stranger -m test --if-missing",
        "fork api a",
        "handoff api -m test",
        "set api --add-dir /usr",
        "resume api --env A=b",
        "review -m judge",
        "lane add a Ticket --check true",
        "lane ls",
        "send stranger hello",
        "send lead --task hello",
        "log stranger",
        "log lead",
        "show stranger",
        "inbox stranger",
        "queue stranger",
        "harvest stranger",
        &format!("harvest --message {secret}"),
        &format!("harvest --message {mail}"),
        "search private",
        "usage",
        "events",
        "hub restart",
        "hub stop",
    ] {
        let said = stage.shell_of("api", &format!("lanemux --json {command} 2>&1"));
        assert!(said.contains(&format!(r#""code":{refusal}"#)), "{command}: {said}");
    }
    assert!(!stage.shell_of("api", "lanemux ls --all; lanemux pending").contains("stranger"));
}

#[test]
fn nothing_that_a_request_claims_is_believed() {
    let stage = Stage::with_session();
    stage.session("stranger");
    let secret = stage.post("stranger", "@done private words");
    let hub = stage.hub();
    let ask = |request: Value| {
        let build = json!({ "version": "99.0.0", "path": "/bin/true", "modified": 0 });
        let envelope =
            json!({ "build": build, "key": "0", "claim": { "from": "stranger" }, "env": null, "request": request });
        let program = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect('/run/lanemux/state/hub.sock'); \
                       s.sendall(sys.argv[1].encode() + bytes([10])); print(s.makefile().readline())";
        stage.shell_of("api", &format!("{} {}", python(program), quoted(&envelope.to_string())))
    };
    assert_has(&ask(json!("identify")), r#"{"data":"api"}"#);
    let target = json!({ "name": "api", "message": secret, "worktree": null });
    for request in [
        json!({ "relayed": { "visitor": null, "request": "hubStop" } }),
        json!({ "confined": { "run": "r1", "request": "identify" } }),
        json!({ "harvest": { "targets": [target] } }),
        json!({ "send": { "name": "api", "accepted": secret, "wait": true } }),
        json!({ "create": { "name": "a", "cwd": format!("{}/../..", text(&stage.listed("api")["cwd"])) } }),
    ] {
        let said = ask(request.clone());
        assert!(said.starts_with(r#"{"error""#) && !said.contains("private"), "{request}: {said}");
    }
    assert_eq!(stage.hub(), hub);
}

#[test]
fn an_agent_signals_writes_to_its_ancestor_and_directs_a_confined_child_after_the_hub_is_killed() {
    let stage = Stage::new("");
    stage.write_file("user/.ssh/id", "dummy");
    stage.person_runs(&["--from", "lead", "new", "api", "--sandbox", "-m", "inner"]).exits(Exit::Success);
    kill(stage.hub(), "KILL");
    let child = "lanemux new child; lanemux send child --task '@sh ls ~/.ssh 2>&1; touch by-child'; ls by-child";
    let said = stage.shell_of("api", child);
    assert_has(&said, "No such file");
    assert_has(&said, "by-child\n[exit 0]");
    assert_eq!([&stage.listed("child")["sandbox"], &stage.listed("child")["parent"]], [&json!(true), &json!("api")]);
    assert_has(
        &stage
            .shell_of("api", "lanemux send lead 'from inside' && lanemux diff api --stat && lanemux rm child --force"),
        "[exit 0]",
    );
    assert_has(&stage.run(&["inbox", "lead"]).stdout, "from inside");

    let result =
        stage.ask("api", r#"@mcp signal {"status":"done","nonce":"{nonce}","summary":"by signal"}"#, Exit::Success);
    assert_eq!([&result["channel"], &result["summary"]], ["signal", "by signal"]);
    let unoffered = stage.ask("api", "@mcp lane_wait {}\n@done ok", Exit::Success);
    assert_has(text(&unoffered["reply"]), "tool not found");
}
