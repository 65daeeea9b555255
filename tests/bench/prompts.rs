//! What lanemux puts before a model, in bytes. Models differ in how they count tokens.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::lab::{Lab, row};
use crate::lanes::{TICKET, lab_with_lanes, land};

fn size(work: &str, bytes: usize, most: usize) {
    row([work, &format!("{bytes} bytes"), "", "", &format!("at most {most} bytes")], bytes <= most);
}

fn tool_list(lab: &Lab) -> String {
    let mut server = lab.lanemux(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let client = json!({ "name": "bench", "version": "1" });
    let greeting = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    let mut input = server.stdin.take().unwrap();
    for frame in [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": greeting }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/list" }),
    ] {
        writeln!(input, "{frame}").unwrap();
    }
    let answer = BufReader::new(server.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
    drop(input);
    server.wait().unwrap();
    serde_json::from_str::<Value>(&answer).unwrap()["result"]["tools"].to_string()
}

/// All of a session's prompts, less the ticket.
fn added_to(lab: &Lab, session: &str) -> usize {
    let log = lab.lanemux(&["--json", "log", session]).stdout(Stdio::piped()).output().unwrap().stdout;
    let records = serde_json::Deserializer::from_slice(&log).into_iter::<Value>().map(Result::unwrap);
    let prompts = records.filter(|record| record["kind"] == "prompt");
    prompts.map(|prompt| prompt["text"].as_str().unwrap().len()).sum::<usize>() - TICKET.len()
}

pub fn run() {
    let lab = lab_with_lanes(1, Duration::ZERO, "true");
    land(&lab, 1);
    size("The list of MCP tools", tool_list(&lab).len(), 10_000);
    let sessions = lab.json(&["ls", "--all"]);
    let reviewer = sessions.as_array().unwrap().iter().find(|session| session["reviewBox"] == true).unwrap();
    size("A worker's prompt, less its ticket", added_to(&lab, "l0"), 2000);
    size(
        "A reviewer's prompts for an empty file, less the ticket",
        added_to(&lab, reviewer["name"].as_str().unwrap()),
        2000,
    );
}
