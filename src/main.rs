#![allow(dead_code, unused_imports)]
mod acp;
mod error;
mod harness;
mod harvest;
mod review_box;
mod session;
mod terminal;
mod text;
mod time;
mod wire;

fn main() {}
