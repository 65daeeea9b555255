//! How long lanes take, and how many checks and reviews they cost.

use std::fs;
use std::time::{Duration, Instant};

use crate::lab::Target::AtMost;
use crate::lab::{Lab, agent, compare, medians, row, time};

pub const TICKET: &str = "A ticket";

/// What each turn, check and review takes.
const STEP: Duration = Duration::from_secs(5);

/// A lab with a repository in `shop`. Its turns, checks and reviews each add a line to a file, and take `step`.
pub fn lab_with_lanes(most: usize, step: Duration, check: &str) -> Lab {
    let (agent, sleep) = (agent(), format!("sleep {}", step.as_secs()));
    let note = "if test -n \"$(ls)\"; then echo change; else echo baseline; fi";
    let lab = Lab::configured(&format!(
        r#"max_lanes = {most}
           max_checks = {most}
           lane = {{ harness = 'worker', check_retries = 0, check = '{note} >>$HOME/checks; {sleep}; {check}' }}
           harness.worker.argv = [{agent:?}, '--sh=echo >>$HOME/turns; {sleep}; touch $LANEMUX_SESSION; echo @done ok']
           harness.judge.argv = [{agent:?}, '--sh={sleep}; echo >>$HOME/reviews; echo @say VERDICT: SHIP']"#
    ));
    lab.start_repository("");
    lab
}

fn add(lab: &Lab, number: usize, flags: &[&str]) {
    time(lab.lanemux(&["lane", "add", &format!("l{number}"), TICKET, "--cwd", "shop"]).args(flags));
}

fn lines_in(lab: &Lab, file: &str) -> Vec<String> {
    fs::read_to_string(lab.path(file)).unwrap_or_default().lines().map(String::from).collect()
}

/// How many checks have run on the target's first commit, which has no lane's file.
fn baselines(lab: &Lab) -> usize {
    lines_in(lab, "checks").iter().filter(|line| *line == "baseline").count()
}

/// Gives the time from the first `lane add` until all have landed.
pub fn land(lab: &Lab, lanes: usize) -> Duration {
    let began = Instant::now();
    (0..lanes).for_each(|number| add(lab, number, &["--reviewer", "judge"]));
    time(&mut lab.lanemux(&["lane", "wait"]));
    began.elapsed()
}

fn count(work: &str, found: usize, most: usize) {
    row([work, &found.to_string(), "", "", &format!("at most {most}")], found <= most);
}

pub fn run() {
    let alone = lab_with_lanes(20, STEP, "true");
    let one = land(&alone, 1);
    let together = lab_with_lanes(20, STEP, "true");
    let twenty = land(&together, 20);
    compare("20 lanes at once, each step 5 s", "one lane and one more check", (twenty, one + STEP), AtMost(1.5));
    count("Reviews of a clean change, with one reviewer", lines_in(&alone, "reviews").len(), 1);
    count(
        "Checks of a clean change on a target that has not moved",
        lines_in(&alone, "checks").len() - baselines(&alone),
        1,
    );
    count("Baselines for that change", baselines(&alone), 1);
    count("Baselines for 20 lanes at once", baselines(&together), 1);
    on_a_broken_target();
    find_the_one_that_breaks();
    beside_landed_lanes();
}

fn on_a_broken_target() {
    let lab = lab_with_lanes(16, STEP, "false");
    (0..16).for_each(|number| add(&lab, number, &[]));
    let lanes = lab.json(&["lane", "wait"]);
    let reasons = Vec::from_iter(lanes.as_array().unwrap().iter().map(|lane| &lane["reason"]["code"]));
    assert_eq!(reasons, ["target.broken"; 16]);
    count("Baselines for 16 lanes on a broken target", lines_in(&lab, "checks").len(), 1);
    count("Turns of 16 lanes on a broken target", lines_in(&lab, "turns").len(), 0);
}

/// Each of 16 lanes passes alone, and the ninth fails on top of the first.
///
/// The queue checks all of them at once, each on top of those ahead. The first has passed on that very tree already, so
/// this takes 15 checks. Once the eight ahead have passed, the failure is the ninth's, and the seven behind it are
/// checked again without it. Its blame needs no check of the target, since the eighth's check is that baseline.
fn find_the_one_that_breaks() {
    let lab = lab_with_lanes(16, STEP, "! test -e l0 -a -e l8");
    (0..16).for_each(|number| add(&lab, number, &["--hold", "--rounds", "0"]));
    time(&mut lab.lanemux(&["lane", "wait"]));
    let before = lines_in(&lab, "checks").len();
    time(lab.lanemux(&["land"]).args((0..16).map(|number| format!("l{number}"))));
    let lanes = lab.json(&["lane", "wait"]);
    assert!(lanes[0]["name"] == "l8" && lanes[0]["stage"] == "stuck" && lanes[1]["stage"] == "landed");
    count("Checks in the queue, when the ninth of 16 lanes breaks", lines_in(&lab, "checks").len() - before, 15 + 7);
}

fn beside_landed_lanes() {
    let [without, with] = [0, 1000].map(|lanes| {
        let lab = lab_with_lanes(4, Duration::ZERO, "true");
        (0..100).for_each(|number| _ = time(&mut lab.lanemux(&["new", &format!("s{number}")])));
        if lanes > 0 {
            land(&lab, lanes);
        }
        lab
    });
    for command in [&["ls"][..], &["send", "s0", "hello"]] {
        let times = medians(500, || time(&mut with.lanemux(command)), || time(&mut without.lanemux(command)));
        compare(&format!("`{}` with 100 sessions and 1,000 landed lanes", command[0]), "no lanes", times, AtMost(1.2));
    }
}
