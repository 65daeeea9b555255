//! What `lanemux acp` and the search index add to a turn.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::lab::Target::AtMost;
use crate::lab::{Lab, compare, medians, time};

pub fn run() {
    turn_from_an_editor();
    indexing();
}

fn turn_from_an_editor() {
    let lab = Lab::with_sessions(2);
    let mut agent = lab.lanemux(&["acp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut frames = BufReader::new(agent.stdout.take().unwrap()).lines();
    let mut call = |method: &str, params: Value| {
        let request = format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let began = Instant::now();
        agent.stdin.as_ref().unwrap().write_all(request.as_bytes()).unwrap();
        let mut frames = frames.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let response = frames.find(|frame| frame["id"] == 1).unwrap();
        assert!(response["error"].is_null(), "{response}");
        began.elapsed()
    };
    call("initialize", json!({ "protocolVersion": 1 }));
    call("session/resume", json!({ "sessionId": "s0", "cwd": "/" }));
    let prompt =
        || call("session/prompt", json!({ "sessionId": "s0", "prompt": [{ "type": "text", "text": "hello" }] }));
    let times = medians(300, prompt, || time(&mut lab.lanemux(&["send", "s1", "hello"])));
    compare("A turn through `lanemux acp`", "`send`", times, AtMost(1.0));
    agent.wait().unwrap();
}

/// A search first indexes all that is new, so it ends only when the work that the hub has put off is done.
fn indexing() {
    let flood = |lab: &Lab| time(&mut lab.lanemux(&["send", "s0", "@flood 100000"]));
    let indexed = || {
        let lab = Lab::with_sessions(1);
        flood(&lab) + time(&mut lab.lanemux(&["search", "99999"]))
    };
    let times = medians(9, indexed, || flood(&Lab::with_sessions(1)));
    compare("100,000 chunks, and then indexing them", "the chunks alone", times, AtMost(1.2));
}
