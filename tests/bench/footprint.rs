//! What a hundred idle sessions cost.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::lab::{Lab, figure, row, time};

const SESSIONS: usize = 100;
const WATCH: Duration = Duration::from_secs(10);

/// An MCP server that has listed its tools and served one call.
fn mcp_server(lab: &Lab, session: &str) -> Child {
    let mut server = lab
        .lanemux(&["mcp"])
        .env("LANEMUX_SESSION", session)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let greeting = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "bench", "version": "0" } });
    let mut answers = BufReader::new(server.stdout.as_mut().unwrap()).lines();
    for (method, params) in [
        ("initialize", greeting),
        ("tools/list", json!({})),
        ("tools/call", json!({ "name": "inbox", "arguments": {} })),
    ] {
        writeln!(
            server.stdin.as_ref().unwrap(),
            "{}",
            json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
        )
        .unwrap();
        assert!(answers.next().unwrap().unwrap().contains("\"result\""));
    }
    server
}

fn megabytes(pids: &[u32]) -> f64 {
    pids.iter().map(|pid| figure(format!("/proc/{pid}/smaps_rollup"), "Pss:")).sum::<u64>() as f64 * 1024.0
        / 1e6
        / pids.len() as f64
}

fn context_switches(pids: &[u32]) -> u64 {
    let threads = pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).unwrap());
    let statuses = threads.map(|thread| thread.unwrap().path().join("status"));
    statuses
        .map(|status| figure(&status, "voluntary_ctxt_switches:") + figure(&status, "nonvoluntary_ctxt_switches:"))
        .sum()
}

pub fn run() {
    let lab = Lab::with_sessions(SESSIONS);
    let names = (0..SESSIONS).map(|number| format!("s{number}"));
    names.clone().for_each(|name| _ = time(&mut lab.lanemux(&["send", &name, "hello"])));
    let servers: Vec<_> = names.map(|name| mcp_server(&lab, &name)).collect();
    let (hub, sessions) = (lab.hub(), lab.json(&["ls"]));
    let agents = sessions.as_array().unwrap().iter().map(|session| &session["pid"]);
    let keepers: Vec<_> = agents.map(|agent| figure(format!("/proc/{agent}/status"), "PPid:") as u32).collect();

    let server_pids: Vec<_> = servers.iter().map(Child::id).collect();
    for (what, pids, most) in
        [("each keeper", &keepers[..], 1.0), ("each `lanemux mcp`", &server_pids, 2.0), ("the hub", &[hub], 20.0)]
    {
        let used = megabytes(pids);
        row(
            [
                &format!("100 idle sessions: PSS of {what}"),
                &format!("{used:.2} MB"),
                "",
                "",
                &format!("at most {most} MB"),
            ],
            used <= most,
        );
    }

    let idle = [keepers, vec![hub]].concat();
    let before = context_switches(&idle);
    std::thread::sleep(WATCH);
    let woken = context_switches(&idle) - before;
    row(
        [&format!("Wake-ups of that hub and its keepers in {WATCH:?}"), &woken.to_string(), "", "", "none"],
        woken == 0,
    );
    servers.into_iter().for_each(|server| drop(server.wait_with_output()));
}
