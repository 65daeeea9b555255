//! What confinement costs.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use crate::lab::Target::AtMost;
use crate::lab::{Lab, agent, compare, medians, row, time};

const DOWNLOAD_MIB: usize = 1024;

fn lab_with_sandbox(step: Duration) -> Lab {
    let (agent, sleep) = (agent(), format!("sleep {}", step.as_secs()));
    let lab = Lab::configured(&format!(
        r#"lane = {{ harness = 'worker', check = '{sleep}', reviewers = ['judge'] }}
           sandbox.hosts = ['127.0.0.1']
           harness.plain = {{ argv = [{agent:?}], sandbox = {{}} }}
           harness.worker = {{ argv = [{agent:?}, '--sh={sleep}; touch $LANEMUX_SESSION; echo @done ok'], sandbox = {{}} }}
           harness.judge = {{ argv = [{agent:?}, '--sh={sleep}; echo @say VERDICT: SHIP'], sandbox = {{}} }}"#
    ));
    lab.start_repository("");
    lab
}

pub fn run() {
    let lab = lab_with_sandbox(Duration::ZERO);
    for (name, flag) in [("confined", "--sandbox"), ("free", "--worktree")] {
        time(&mut lab.lanemux(&["new", name, "-m", "plain", "--cwd", "shop", flag]));
    }
    let start = |name| {
        time(&mut lab.lanemux(&["stop", name]));
        time(&mut lab.lanemux(&["resume", name]))
    };
    let (confined, free) = medians(50, || start("confined"), || start("free"));
    let added = confined.saturating_sub(free);
    row(
        ["What confinement adds to an agent's start", &format!("{added:.1?}"), "", "", "at most 25 ms"],
        added.as_millis() <= 25,
    );

    for (step, runs) in [(0, 15), (5, 3)] {
        let lab = lab_with_sandbox(Duration::from_secs(step));
        let number = std::cell::Cell::new(0);
        let land = |flag| {
            let name = format!("l{}", number.replace(number.get() + 1));
            let add = time(&mut lab.lanemux(&["lane", "add", &name, "A ticket", "--cwd", "shop", flag]));
            add + time(&mut lab.lanemux(&["lane", "wait", &name]))
        };
        let times = medians(runs, || land("--sandbox"), || land("--no-sandbox"));
        compare(&format!("A confined lane, each step {step} s"), "no sandbox", times, AtMost(1.1));
    }
    download(&lab);
}

fn download(lab: &Lab) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            let block = vec![0; 1 << 20];
            (0..DOWNLOAD_MIB).for_each(|_| client.write_all(&block).unwrap());
        }
    });
    let fetch = |name, to: &str| {
        let request = format!("echo GET http://127.0.0.1:{port}/ HTTP/1.1 >&3; echo >&3");
        let script = format!("@sh bash -c 'exec 3<>/dev/tcp/127.0.0.1/{to}; {request}; wc -c <&3'");
        let began = std::time::Instant::now();
        let result = lab.json(&["send", name, &format!("{script}\n@done ok")]);
        assert!(result["result"]["reply"].as_str().unwrap().contains(&(DOWNLOAD_MIB << 20).to_string()), "{result}");
        began.elapsed()
    };
    let times = medians(5, || fetch("confined", "'${HTTP_PROXY##*:}'"), || fetch("free", &port.to_string()));
    compare("A download of 1 GiB through the proxy", "loopback", times, AtMost(2.0));
}
