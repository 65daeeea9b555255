//! What a long build log and large replies cost the rest of the hub's work.

use std::fs;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use crate::lab::Target::AtMost;
use crate::lab::{Lab, compare, figure, median, percentile, row, time};

/// How long a build runs before it is measured, which is enough for its log to be past the size that is kept.
const WARM_UP: Duration = Duration::from_secs(3);

pub fn run() {
    writes_for_a_build_log();
    ls_beside_a_build_log();
    turn_beside_a_waiting_harvest();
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
    assert_eq!(lab.json(&["log", "s0"]).as_array().unwrap().last().unwrap()["truncated"], true);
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
