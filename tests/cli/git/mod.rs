//! Worktrees, and the jobs that run git.

mod interruptions;
mod jobs;
mod setups;
mod worktrees;
