//! The merge gate: one change, put before one review box for each harness.
//!
//! It keeps no state of its own. A box's name is a digest of all that its verdict depends on, so the same question
//! finds the same box, whether that is still reading or has long stopped, and any other question finds none.

mod brief;
mod references;
mod reviewer;
mod shield;

pub use brief::Brief;
pub use reviewer::{Review, Reviewer, await_retirement};
pub use shield::Shield;
