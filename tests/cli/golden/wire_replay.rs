//! Sends the release's requests to this build's hub, and checks that a client of the release could read the answers.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use jiff::Timestamp;

use super::compare::{contains, differences};
use super::shape::line_shape;
use crate::support::*;

/// The words that the release can read in each of these fields. Any other word fails the whole frame that holds it.
const KNOWN_WORDS: [(&str, &str); 10] = [
    ("channel", "signal sentinel prefix"),
    ("class", "block question result fyi"),
    ("decision", "asked allowed denied withdrawn"),
    ("delivery", "started queued steered inbox printed"),
    ("event", "created state message blocked held result tagged throttled removed"),
    ("policy", "read-only ask edits all"),
    ("state", "starting idle running blocked stopped"),
    ("status", "done review question failed replied cancelled stalled queued running blocked held none completed"),
    ("transport", "acp pty external"),
    ("verdict", "SHIP BLOCK"),
];

const KNOWN_RECORD_KINDS: &str = "prompt steer reply thought tool shell plan permission result note";

/// Whether a hub sends a frame of this shape only when an agent is slow.
pub fn is_optional(frame: &Value) -> bool {
    let optional = [
        json!({ "data": { "note": "<string>" } }),
        json!({ "data": { "waiting": ["<string>"] } }),
        json!({ "data": { "targets": [{ "name": "<string>", "message": "<message id>" }] } }),
    ];
    optional.iter().any(|golden| contains(frame, golden))
}

pub fn replay(exchanges: &Value) {
    let world = World::for_build(Path::new(LANEMUX));
    world.run(&["ls"]).exits(0);
    let commit = world.sh("git rev-parse HEAD");
    let key_time = format!("{:012x}", Timestamp::now().as_millisecond());
    for (index, exchange) in exchanges.as_array().unwrap().iter().enumerate() {
        let now = Timestamp::now();
        let envelope = world
            .fill_in_paths(&exchange["envelope"].to_string())
            .replace("{commit}", &commit)
            .replace("{time}", &key_time)
            .replace("{now}", &format!("{now:.3}"))
            .replace("{later}", &format!("{:.3}", now + PATIENCE));
        make_worktree(&world, &serde_json::from_str::<Value>(&envelope).unwrap()["request"]["new"]);

        let mut hub = UnixStream::connect(world.home().join("state/hub.sock")).unwrap();
        hub.set_read_timeout(Some(PATIENCE)).unwrap();
        writeln!(hub, "{envelope}").unwrap();
        let request = format!("request {index}, {}", exchange["envelope"]["request"]);
        expect_frames(hub, exchange["frames"].as_array().unwrap(), &request);
    }
}

/// The release's client makes a session's worktree itself, before it asks for the session.
fn make_worktree(world: &World, new: &Value) {
    if new["worktree"].is_object() && new["check"] == false {
        let worktree = &new["worktree"];
        world.sh(&format!("git worktree add -q -b {} {}", worktree["branch"], worktree["path"]));
    }
}

/// Reads until each golden frame has come, in order. In between there may only be repeats and optional frames.
fn expect_frames(hub: UnixStream, golden: &[Value], request: &str) {
    let mut lines = BufReader::new(hub).lines();
    if golden.is_empty() {
        // A hub that restarts hangs up, and its successor answers the repeated request.
        assert!(lines.next().is_none(), "{request}: the hub did not hang up");
    }
    let mut matched = 0;
    while let Some(expected) = golden.get(matched) {
        let Some(Ok(line)) = lines.next() else { panic!("{request}: the hub never sent {expected}") };
        let frame = line_shape(&line);
        check_words(&frame, request);
        if contains(&frame, expected) {
            matched += 1;
        } else {
            let is_repeat = golden[..matched].iter().any(|earlier| contains(&frame, earlier));
            let differences = differences(expected, &frame).join("\n");
            assert!(is_repeat || is_optional(&frame), "{request}:\n{differences}\nin {line}");
        }
    }
}

fn check_words(value: &Value, request: &str) {
    let check = |field: &str, known: &str| {
        if let Some(word) = value[field].as_str() {
            assert!(known.split(' ').any(|known| known == word), "{request}: 0.1.0 cannot read the {field} {word:?}");
        }
    };
    match value {
        Value::Array(items) => {
            for item in items {
                check_words(item, request);
            }
        }
        Value::Object(fields) => {
            for (field, known) in KNOWN_WORDS {
                check(field, known);
            }
            // Only a log record has a `seq` beside its `kind`. The kind of a permission request is free text.
            if fields.contains_key("seq") {
                check("kind", KNOWN_RECORD_KINDS);
            }
            for inner in fields.values() {
                check_words(inner, request);
            }
        }
        _ => {}
    }
}
