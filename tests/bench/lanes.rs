//! How long lanes take, and how many checks and reviews they cost.

use std::fs;
use std::time::{Duration, Instant};

use crate::lab::Target::AtMost;
use crate::lab::{Lab, agent, compare, medians, row, time};

/// What each turn, check and review takes.
const STEP: Duration = Duration::from_secs(5);

/// A lab with a repository in `shop`. Its checks and reviews each add a line to a file, and take `step`.
pub fn lab_with_lanes(most: usize, step: Duration, check: &str) -> Lab {
    let (agent, sleep) = (agent(), format!("sleep {}", step.as_secs()));
    let lab = Lab::configured(&format!(
        r#"max_lanes = {most}
           max_checks = {most}
           lane = {{ harness = 'worker', check = 'pwd >>$HOME/checks; {sleep}; {check}' }}
           harness.worker.argv = [{agent:?}, '--sh={sleep}; touch $LANEMUX_SESSION; echo @done ok']
           harness.judge.argv = [{agent:?}, '--sh={sleep}; echo >>$HOME/reviews; echo @say VERDICT: SHIP']"#
    ));
    let script = "git init -qb main shop; cd shop; git config user.name Bench; git config user.email bench@example.com; \
                  git commit -q --allow-empty -m Start";
    time(&mut lab.command("/bin/sh", &["-ec", script]));
    lab
}

fn add(lab: &Lab, number: usize, flags: &[&str]) {
    time(lab.lanemux(&["lane", "add", &format!("l{number}"), "A ticket", "--cwd", "shop"]).args(flags));
}

fn lines_in(lab: &Lab, file: &str, part: &str) -> usize {
    fs::read_to_string(lab.path(file)).unwrap().lines().filter(|line| line.contains(part)).count()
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
    let twenty = land(&lab_with_lanes(20, STEP, "true"), 20);
    compare("20 lanes at once, each step 5 s", "one lane and one more check", (twenty, one + STEP), AtMost(1.5));
    count("Reviews of a clean change, with one reviewer", lines_in(&alone, "reviews", ""), 1);
    count("Checks of a clean change", lines_in(&alone, "checks", ""), 2);
    find_the_one_that_breaks();
    beside_landed_lanes();
}

fn find_the_one_that_breaks() {
    let lab = lab_with_lanes(16, STEP, "! test -e l0 -a -e l15");
    (0..16).for_each(|number| add(&lab, number, &["--hold", "--rounds", "0"]));
    time(&mut lab.lanemux(&["lane", "wait"]));
    time(lab.lanemux(&["land"]).args((0..16).map(|number| format!("l{number}"))));
    let lanes = lab.json(&["lane", "wait"]);
    assert!(lanes[0]["name"] == "l15" && lanes[0]["stage"] == "stuck" && lanes[1]["stage"] == "landed");
    count("Landing checks to find the one of 16 lanes that breaks", lines_in(&lab, "checks", "/landings/"), 10);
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
