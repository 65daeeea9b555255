//! What a long build log, large replies and many rules cost the hub's work.

use std::fs;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use crate::lab::Target::AtMost;
use crate::lab::{Lab, compare, figure, median, medians, percentile, row, time};

/// How long a build runs before it is measured, which is enough for its log to be past the size that is kept.
const WARM_UP: Duration = Duration::from_secs(3);

pub fn run() {
    writes_for_a_build_log();
    ls_beside_a_build_log();
    turn_beside_a_waiting_harvest();
    request_decided_by_a_rule();
}

fn writes_for_a_build_log() {
    const SECONDS: u64 = 20;
    let lab = Lab::with_sessions(1);
    let counters = format!("/proc/{}/io", lab.hub());
    time(&mut lab.lanemux(&["send", "s0", "--no-wait", "@build 200"]));
    sleep(WARM_UP);
    let before = figure(&counters, "wchar:");
    sleep(Duration::from_secs(SECONDS));
    let per_second = (figure(&counters, "wchar:") - before) as f64 / SECONDS as f64 / 1e6;
    let log = lab.lanemux(&["--json", "log", "s0"]).stdout(Stdio::piped()).output().unwrap();
    assert!(String::from_utf8_lossy(&log.stdout).contains(r#""truncated":true"#), "the build log is not long");
    let work = "The hub's writes for a long build log, at 200 lines a second";
    row([work, &format!("{per_second:.2} MB/s"), "", "", "under 1 MB/s"], per_second < 1.0);
}

fn ls_beside_a_build_log() {
    let lab = Lab::with_sessions(100);
    let p99 = || percentile((0..3000).map(|_| time(&mut lab.lanemux(&["ls"]))).collect(), 99);
    let idle = p99();
    time(&mut lab.lanemux(&["send", "s0", "--no-wait", "@build 5000"]));
    sleep(WARM_UP);
    let building = p99();
    assert_eq!(lab.json(&["harvest", "s0"])[0]["status"], "running");
    compare("`ls` while a build prints 5,000 lines a second, p99", "idle", (building, idle), AtMost(3.0));
}

fn turn_beside_a_waiting_harvest() {
    let lab = Lab::with_sessions(12);
    fs::write(lab.path("reply"), "a line of a long reply\n".repeat(90_000)).unwrap();
    let recite = format!("@recite {}", lab.path("reply").display());
    let names: Vec<_> = (0..=10).map(|number| format!("s{number}")).collect();
    for name in &names[..10] {
        time(&mut lab.lanemux(&["send", name, &recite]));
    }
    time(&mut lab.lanemux(&["send", "s10", "--no-wait", "@hang"]));
    let turn = || median(300, || time(&mut lab.lanemux(&["send", "s11", "hello"])));
    let alone = turn();

    let mut harvest = lab.lanemux(&["harvest", "--wait"]).args(&names).stdout(Stdio::null()).spawn().unwrap();
    sleep(WARM_UP);
    let beside = turn();
    assert!(harvest.try_wait().unwrap().is_none(), "the harvest is no longer waiting");
    harvest.kill().unwrap();
    harvest.wait().unwrap();
    compare("A turn while a waiting `harvest` holds ten 2 MB replies", "no harvest", (beside, alone), AtMost(1.5));
}

/// The rule that allows the command is the last of 500, and 500 deny rules are tried before those.
fn request_decided_by_a_rule() {
    const REQUESTS: u32 = 200;
    let lab = Lab::new();
    let mut new = lab.lanemux(&["new", "by-rule"]);
    for number in 1..=500 {
        new.args(["--deny", &format!("cargo forbidden-{number}"), "--allow", &format!("cargo task-{number}")]);
    }
    time(&mut new);
    time(&mut lab.lanemux(&["new", "by-policy", "--policy", "all"]));
    let script = format!("@runs {REQUESTS} cargo task-500 --workspace --quiet");
    let request = |name| time(&mut lab.lanemux(&["send", name, "--raw", &script])) / REQUESTS;
    let times = medians(50, || request("by-rule"), || request("by-policy"));
    compare("A request decided by one of 1,000 rules", "by the policy", times, AtMost(1.2));
}
