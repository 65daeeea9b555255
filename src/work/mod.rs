//! The slow work that the hub leaves to other processes: jobs, git, reviews and commands.

pub mod git;
pub mod job;
pub mod review;
pub mod runner;
pub mod signals;
