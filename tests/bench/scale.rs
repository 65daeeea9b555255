//! The same commands in a small home and in a large one.

use std::time::Duration;

use crate::lab::Target::AtMost;
use crate::lab::{Lab, compare, figure, medians, row, time};

const ROUNDS: usize = 200;

pub fn run() {
    let grown = |what, [small, large]: [Lab; 2], send: &[&str]| {
        let both = |sample: &dyn Fn(&Lab) -> Duration, rounds| medians(rounds, || sample(&large), || sample(&small));
        let report = |command, times| compare(&format!("{command}, {what}"), "the smaller", times, AtMost(1.5));
        report("`send`", both(&|lab| time(&mut lab.lanemux(send)), ROUNDS));
        report("`harvest`", both(&|lab| time(&mut lab.lanemux(&["harvest", "--message", "m1"])), ROUNDS));
        // With the agents stopped, since adopting their keepers may take time for each.
        let start = |lab: &Lab| {
            time(&mut lab.lanemux(&["hub", "stop"]));
            time(&mut lab.lanemux(&["harvest", "--message", "m1"]))
        };
        report("Hub start-up", both(&start, ROUNDS / 4));
    };
    let turn = ["send", "s0", "hello"];

    grown("1,000 sessions against 100", [100, 1000].map(used), &turn);

    let transcripts = [1000, 1_000_000].map(with_records);
    let [small, large] = transcripts
        .each_ref()
        .map(|lab| figure(format!("/proc/{}/status", lab.hub()), "RssAnon:") as f64 * 1024.0 / 1e6);
    let (ours, theirs, ratio) =
        (format!("{large:.1} MB"), format!("the smaller: {small:.1} MB"), format!("{:.2}×", large / small));
    // SQLite's page cache fills up to 2 MB.
    row(
        ["Hub heap, 1,000,000 log records against 1,000", &ours, &theirs, &ratio, "no more than its caches"],
        large < small + 4.0,
    );
    search_among(&transcripts[1]);
    grown("1,000,000 log records against 1,000", transcripts, &turn);

    // Room is left under the limit for the sends that are timed.
    let backlog = |send: &'static [&str]| [100, 100_000 - ROUNDS].map(|count| with_backlog(send, count));
    let (queue, mail) = (&["send", "s0", "--no-wait", "more"], &["--from", "peer", "send", "s0", "more"]);
    grown("100,000 queued against 100", backlog(queue), queue);
    grown("100,000 unread against 100", backlog(mail), mail);

    usage_of_many_turns();
}

fn search_among(records: &Lab) {
    let sessions = Lab::with_sessions(100);
    // One pair of words is in nearly every record, and the other only in the oldest.
    for (words, hits, what) in [("a message", 50, "common"), ("done ok", 1, "rare")] {
        assert_eq!(records.json(&["search", words]).as_array().unwrap().len(), hits);
        let search = || time(&mut records.lanemux(&["search", words]));
        let times = medians(ROUNDS, search, || time(&mut sessions.lanemux(&["ls"])));
        compare(&format!("`search` for {what} words in 1,000,000 records"), "`ls`, 100 sessions", times, AtMost(10.0));
    }
}

fn usage_of_many_turns() {
    let lab = Lab::with_sessions(100);
    std::thread::scope(|threads| {
        for first in 0..4 {
            let lab = &lab;
            threads.spawn(move || {
                for turn in (first..100_000).step_by(4) {
                    time(&mut lab.lanemux(&["send", &format!("s{}", turn % 100), "--raw", "hello"]));
                }
            });
        }
    });
    assert_eq!(lab.json(&["usage", "--by", "harness"])[0]["tokens"], 42 * 100_000);
    let times = medians(ROUNDS, || time(&mut lab.lanemux(&["usage"])), || time(&mut lab.lanemux(&["ls"])));
    compare("`usage` over 100,000 turns", "`ls`, 100 sessions", times, AtMost(10.0));
}

fn used(sessions: usize) -> Lab {
    let lab = Lab::with_sessions(sessions);
    (0..sessions).for_each(|number| _ = time(&mut lab.lanemux(&["send", &format!("s{number}"), "@done ok"])));
    lab
}

fn with_records(records: usize) -> Lab {
    let lab = used(1);
    (0..records / 1000).for_each(|_| _ = time(&mut lab.lanemux(&["send", "s0", "@messages 998"])));
    lab
}

/// Behind a turn that never ends.
fn with_backlog(send: &[&str], count: usize) -> Lab {
    let lab = used(1);
    time(&mut lab.lanemux(&["send", "s0", "--no-wait", "@hang"]));
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| (0..count / 4).for_each(|_| _ = time(&mut lab.lanemux(send))));
        }
    });
    lab
}
