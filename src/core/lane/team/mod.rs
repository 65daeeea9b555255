//! Lanes that have a forge. With `--deliver pr`, the last steps of a lane's life are these:
//!
//! 1. It has a queue to itself, from which its checked change is pushed, and its pull request is opened (`proposing.rs`).
//! 2. It is *proposed*. It follows its request's branch, its base and its CI, and takes its turn at being merged (`following.rs`).
//!    A failure, a conflict or a writer's words (`words.rs`) send it back to its worker, and so through every gate again.
//! 3. The forge has merged it. What has been merged is checked, unless it is the tree that has passed (`merged.rs`).
//!
//! A lane may build on the request of one that it is after (`stacks.rs`). Its ticket may be an issue, which a standing
//! order may have found (`orders.rs`).
//!
//! No lane waits on a call. What a forge is owed is worked out from the lanes' state (`duties.rs`). The hub makes those
//! calls one at a time, and hands each reply back (`hearing.rs`). So after a crash the same calls are still due.

mod duties;
mod following;
mod hearing;
mod merged;
mod orders;
mod proposing;
mod stacks;
mod standing;
mod state;
mod wording;
mod words;

pub use state::{Duty, Order, Seen, Team};
