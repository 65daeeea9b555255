//! What one command costs.

use crate::lab::Target::{AtMost, Faster};
use crate::lab::{Lab, compare, median, medians, time};

const ROUNDS: usize = 300;
const ACPX_ROUNDS: usize = 7;

pub fn run() {
    let lab = Lab::with_sessions(100);
    for number in 0..100 {
        time(&mut lab.tmux(&["new-session", "-d", "-s", &format!("s{number}"), "cat"]));
    }
    let ls = medians(ROUNDS, || time(&mut lab.lanemux(&["ls"])), || time(&mut lab.tmux(&["ls"])));
    compare("`ls`, 100 sessions", "`tmux ls`", ls, AtMost(0.5));

    let send_keys = || time(&mut lab.tmux(&["send-keys", "-t", "s0", "hello", "Enter"]));
    let post = || {
        let taken = time(&mut lab.lanemux(&["send", "s0", "--no-wait", "@done ok"]));
        // The turn must be over before tmux is timed.
        time(&mut lab.lanemux(&["harvest", "s0", "--wait"]));
        taken
    };
    compare("`send --no-wait`, synced", "`tmux send-keys`", medians(ROUNDS, post, send_keys), AtMost(1.0));
    let turn = medians(ROUNDS, || time(&mut lab.lanemux(&["send", "s0", "hello"])), send_keys);
    compare("`send`, a whole warm turn", "`tmux send-keys`", turn, AtMost(1.5));

    time(&mut lab.acpx(&["sessions", "new"]));
    time(&mut lab.acpx(&["prompt", "warm up"]));
    let acpx = median(ACPX_ROUNDS, || time(&mut lab.acpx(&["prompt", "hello"])));
    compare("`send`, a whole warm turn", "acpx", (turn.0, acpx), Faster(150.0));
    drop(lab);

    let cold = |lab: Lab| time(&mut lab.lanemux(&["new", "s0"])) + time(&mut lab.lanemux(&["send", "s0", "hello"]));
    let cold_acpx = |lab: Lab| time(&mut lab.acpx(&["sessions", "new"])) + time(&mut lab.acpx(&["prompt", "hello"]));
    let first = medians(ACPX_ROUNDS, || cold(Lab::new()), || cold_acpx(Lab::new()));
    compare("Cold hub, new session, first answer", "acpx", first, Faster(50.0));
}
