//! lanemux beside tmux and acpx. Start it with `tests/bench/run`; `docs/performance.md` gives the method.

mod commands;
mod cost;
mod dashboard;
mod editor;
#[allow(dead_code, reason = "the benchmarks meet only one of the codes")]
#[path = "../cli/support/exit.rs"]
mod exit;
mod footprint;
mod forges;
mod git;
mod growth;
mod hosts;
mod lab;
mod lanes;
mod night;
mod prompts;
mod reading;
mod sandbox;
mod scale;
#[allow(dead_code, reason = "the benchmark never takes the server down")]
#[path = "../ssh/server.rs"]
mod server;
#[path = "../forges/stand_in.rs"]
mod stand_in;
mod streams;
mod viewer;

const PARTS: [(&str, fn()); 16] = [
    ("commands", commands::run),
    ("streams", streams::run),
    ("reading", reading::run),
    ("cost", cost::run),
    ("footprint", footprint::run),
    ("scale", scale::run),
    ("lanes", lanes::run),
    ("git", git::run),
    ("growth", growth::run),
    ("prompts", prompts::run),
    ("night", night::run),
    ("sandbox", sandbox::run),
    ("forges", forges::run),
    ("hosts", hosts::run),
    ("editor", editor::run),
    ("dashboard", dashboard::run),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    assert!(wanted.iter().all(|name| PARTS.iter().any(|(part, _)| part == name)), "no such part: {wanted:?}");
    println!("| Work | lanemux | Against | Ratio | Target | Met |\n| --- | --- | --- | --- | --- | --- |");
    for (name, run) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            run();
        }
    }
}
