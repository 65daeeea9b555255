//! Reading a reply takes time in proportion to its size, whatever it is made of.

use std::fs;
use std::time::{Duration, Instant};

use crate::lab::Target::AtMost;
use crate::lab::{Lab, compare, medians, time};

const ROUNDS: usize = 5;

pub fn run() {
    for (what, unit) in [
        ("fences", "```rust\nlet page = 1;\n```\n"),
        ("tables", "| File | Result |\n| --- | --- |\n| src/page.rs | done |\n\n"),
        ("`Verdict` lines", "**Verdict:** SHIP\n"),
    ] {
        let times = medians(ROUNDS, || review(unit, 20_000_000), || review(unit, 2_000_000));
        compare(&format!("A review of 20 MB of {what}"), "2 MB", times, AtMost(12.0));
    }
}

/// From sending the task to having its verdict.
fn review(unit: &str, bytes: usize) -> Duration {
    let lab = Lab::new();
    fs::write(lab.path("reply"), unit.repeat(bytes / unit.len()) + "\nVERDICT: BLOCK").unwrap();
    time(&mut lab.lanemux(&["new", "check", "--review"]));
    let began = Instant::now();
    let status = lab.lanemux(&["--json", "send", "check", "@recite reply"]).status().unwrap();
    assert_eq!(status.code(), crate::exit::Exit::Block.code());
    began.elapsed()
}
