//! How quickly the dashboard answers a key, and how often it wakes.

use std::thread::sleep;
use std::time::Duration;

use crate::footprint::context_switches;
use crate::lab::Target::AtMost;
use crate::lab::{Lab, compare, medians, row, time};
use crate::lanes::{lab_with_lanes, land};
use crate::viewer::Viewer;

/// Longer than the least time between two frames, so that a key is drawn at once.
const BETWEEN_KEYS: Duration = Duration::from_millis(60);

const WATCH_SECONDS: u64 = 20;

pub fn run() {
    let labs = [filled(1000, 200), filled(10, 10)];
    let [mut large, mut small] = labs.each_ref().map(|lab| Viewer::open(lab.lanemux(&["top"]), "STAGE"));
    for list in ["lanes", "sessions"] {
        // The selection goes down and up again, and its mark is drawn nowhere else.
        let press =
            |viewer: &mut Viewer| ["j", "k"].map(|key| press_alone(viewer, key, "›")).iter().sum::<Duration>() / 2;
        let times = medians(50, || press(&mut large), || press(&mut small));
        let work = format!("A key in the dashboard's list of {list}, with 1,000 sessions and 200 lanes");
        compare(&work, "with 10 of each", times, AtMost(2.0));
        for viewer in [&mut large, &mut small] {
            press_alone(viewer, "l", "[");
        }
    }

    let idle = Viewer::open(labs[0].lanemux(&["top"]), "STAGE");
    idle.drain();
    sleep(Duration::from_millis(1500));
    let before = context_switches(&[idle.client.id()]);
    sleep(Duration::from_secs(WATCH_SECONDS));
    let woken = context_switches(&[idle.client.id()]) - before;
    let work = format!("Wake-ups of that dashboard in {WATCH_SECONDS}s");
    row([&work, &woken.to_string(), "", "", "at most one a second"], woken <= WATCH_SECONDS);
}

fn press_alone(viewer: &mut Viewer, key: &str, effect: &str) -> Duration {
    sleep(BETWEEN_KEYS);
    viewer.press(key, effect)
}

/// The sessions have had a task, and the lanes have landed.
fn filled(sessions: usize, lanes: usize) -> Lab {
    let lab = lab_with_lanes(4, Duration::ZERO, "true");
    for number in 0..sessions {
        time(&mut lab.lanemux(&["new", &format!("s{number}"), "@done ok"]));
    }
    land(&lab, lanes);
    lab
}
