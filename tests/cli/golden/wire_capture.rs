//! Records the requests of the release's commands and MCP server, with the shapes of its hub's answers.
//!
//! `wire_replay` sends them again one at a time, and cannot wait for an agent in between. So every step here must
//! leave the sessions settled, or be followed by one whose answer does not depend on how far an agent has come.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::json_output::BUSY_TASK;
use super::proxy::{Exchange, Proxy};
use super::shape::{distinct, line_shape};
use super::wire_replay::is_optional;
use crate::support::*;

/// Commands run with the home `front`, whose socket is the proxy's.
const FRONT: &str = "front";

pub fn capture(release: &Path) -> Value {
    let world = World::for_build(release);
    world.run(&["ls"]).exits(0);
    let front = world.path(FRONT).join("state");
    fs::create_dir_all(&front).unwrap();
    let proxy = Proxy::start(&front.join("hub.sock"), world.home().join("state/hub.sock"));

    use_commands(&world);
    use_tools(&world);
    run(&world, "hub status");
    run(&world, "hub restart");
    run(&world, "hub stop");

    let commit = world.sh("git rev-parse HEAD");
    let mut exchanges: Vec<_> =
        proxy.exchanges().iter().map(|exchange| generalise(&world, &commit, exchange)).collect();
    number_keys(&mut exchanges);
    Value::Array(exchanges)
}

/// A key is a time and a random number. This counts instead, and a repeated request still repeats its key.
fn number_keys(exchanges: &mut [Value]) {
    let keys: Vec<_> = exchanges.iter().map(|exchange| exchange["envelope"]["key"].clone()).collect();
    for exchange in exchanges {
        let key = &mut exchange["envelope"]["key"];
        let first_use = keys.iter().position(|other| other == key).unwrap();
        *key = json!(format!("{{time}}{first_use:016x}"));
    }
}

fn command(world: &World, line: &str) -> Command {
    let mut command = world.command(&[]);
    command.args(shlex::split(line).unwrap()).env("LANEMUX_HOME", world.path(FRONT));
    command
}

fn run(world: &World, line: &str) {
    Running::spawn(&mut command(world, line), b"").wait();
}

fn use_commands(world: &World) {
    run(world, "new api --tag batch=7 --model large");
    Running::spawn(&mut command(world, "events --since 0"), b"").await_output("idle");
    for line in [
        &format!("send api --id once '{BUSY_TASK}'"),
        "log api",
        "ls",
        "ls --json --state idle --tag batch=7",
        "send api --json '@ask execute make\n@done built'",
        "pending",
        "send api --no-wait first",
        "send api --no-wait second",
        "queue api",
        "queue api rm m3",
        "queue api now m4",
        "deny api",
        "harvest api --wait",
        "cancel api",
        "tag api ticket=1 --ttl 1h --rm batch",
        "set api policy=edits",
        "reset api",
        "stop api",
        "resume api",
        "send nobody hello",
        "new term -m tui",
        "peek term",
        "stop term api",
        "rm term api",
    ] {
        run(world, line);
    }
}

fn use_tools(world: &World) {
    let lead = McpClient::start(&mut command(world, "mcp --from lead"));
    lead.call("new", json!({ "name": "child", "worktree": true, "policy": "ask", "tags": { "batch": "7" } }));
    lead.call("send", json!({ "session": "child", "text": "@ask execute make\n@done built" }));
    lead.call("answer", json!({ "session": "child", "allow": true }));
    lead.call("harvest", json!({ "wait": true }));
    run(world, "--from child send lead --class question --thread plan why");
    lead.call("inbox", json!({ "wait": true }));
    run(world, "--from child send lead more");
    lead.call("inbox", json!({ "digest": true }));
    lead.call("inbox", json!({ "wait": true, "timeout": 0 }));
    lead.call("signal", json!({ "status": "done", "nonce": "00000000" }));
    lead.call("list", json!({}));
}

/// Puts placeholders where an envelope has what differs from run to run.
fn generalise(world: &World, commit: &str, exchange: &Exchange) -> Value {
    let line = world.hide_paths(&exchange.envelope).replace(commit, "{commit}");
    let line = line.replace(&format!("{{world}}/{FRONT}"), "{world}/home");
    let mut envelope: Value = serde_json::from_str(&line).unwrap();
    envelope["build"]["path"] = json!("{world}/release/lanemux");
    envelope["build"]["modified"] = json!(1);
    if let Some(request) = envelope["request"].as_object_mut() {
        for until in request.values_mut().filter_map(|fields| fields.get_mut("until")) {
            if let Some(time) = until.as_str() {
                let has_passed = time.parse::<jiff::Timestamp>().unwrap() < jiff::Timestamp::now();
                *until = json!(if has_passed { "{now}" } else { "{later}" });
            }
        }
    }
    let frames = exchange.frames.iter().map(|frame| line_shape(frame)).filter(|frame| !is_optional(frame));
    json!({ "envelope": envelope, "frames": distinct(frames) })
}
