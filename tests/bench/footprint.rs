//! What a hundred idle, parked or paused sessions cost.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::lab::{Lab, figure, row, time};

const SESSIONS: usize = 100;
const WATCH: Duration = Duration::from_secs(10);

/// Long enough for the hub to finish with the last command.
pub const SETTLE: Duration = Duration::from_secs(1);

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

pub fn context_switches(pids: &[u32]) -> u64 {
    let threads = pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).unwrap());
    let statuses = threads.map(|thread| thread.unwrap().path().join("status"));
    statuses
        .map(|status| figure(&status, "voluntary_ctxt_switches:") + figure(&status, "nonvoluntary_ctxt_switches:"))
        .sum()
}

pub fn count_wake_ups(what: &str, pids: &[u32]) {
    let before = context_switches(pids);
    std::thread::sleep(WATCH);
    let woken = context_switches(pids) - before;
    row([&format!("Wake-ups of {what} in {WATCH:?}"), &woken.to_string(), "", "", "none"], woken == 0);
}

fn keepers_of(lab: &Lab) -> Vec<u32> {
    let sessions = lab.json(&["ls"]);
    let agents = sessions.as_array().unwrap().iter().map(|session| &session["pid"]);
    agents.map(|agent| figure(format!("/proc/{agent}/status"), "PPid:") as u32).collect()
}

/// Every process that was started for this lab's home.
fn processes_of(lab: &Lab) -> Vec<u32> {
    let home = lab.path("").display().to_string();
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.unwrap().file_name().to_str()?.parse().ok());
    let names_home =
        |file| fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(home.trim_end_matches('/')));
    pids.filter(|pid| names_home(format!("/proc/{pid}/cmdline")) || names_home(format!("/proc/{pid}/environ")))
        .collect()
}

pub fn run() {
    idle();
    parked();
    paused();
}

fn parked() {
    let lab = Lab::configured("park_after = '1s'");
    for number in 0..SESSIONS {
        time(&mut lab.lanemux(&["new", &format!("s{number}"), "hello"]));
    }
    while lab.json(&["ls"]).as_array().unwrap().iter().any(|session| session["parked"] == false) {
        std::thread::sleep(Duration::from_millis(100));
    }
    std::thread::sleep(SETTLE);
    let left = processes_of(&lab);
    let used = megabytes(&left) * left.len() as f64;
    row(["100 parked sessions: PSS of all processes", &format!("{used:.2} MB"), "", "", "at most 10 MB"], used <= 10.0);
    count_wake_ups("those", &left);
}

fn paused() {
    let lab = Lab::configured("on_limit = 'wait'");
    for number in 0..SESSIONS {
        time(&mut lab.lanemux(&["new", &format!("s{number}"), r#"@error {"code":429,"message":"slow down"}"#]));
    }
    std::thread::sleep(SETTLE);
    assert!(lab.json(&["ls"]).as_array().unwrap().iter().all(|session| session["status"] == "queued"));
    let processes = [keepers_of(&lab), vec![lab.hub()]].concat();
    std::thread::sleep(SETTLE);
    count_wake_ups("a hub and 100 keepers during a pause", &processes);
}

fn idle() {
    let lab = Lab::with_sessions(SESSIONS);
    let names = (0..SESSIONS).map(|number| format!("s{number}"));
    names.clone().for_each(|name| _ = time(&mut lab.lanemux(&["send", &name, "hello"])));
    let servers: Vec<_> = names.map(|name| mcp_server(&lab, &name)).collect();
    let (hub, keepers) = (lab.hub(), keepers_of(&lab));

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

    count_wake_ups("that hub and its keepers", &[keepers, vec![hub]].concat());
    servers.into_iter().for_each(|server| drop(server.wait_with_output()));
}
