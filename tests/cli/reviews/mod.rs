//! Reviews, and what keeps their verdicts honest.

mod boxes;
mod gate;
mod shield;
