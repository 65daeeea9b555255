//! What the merge gate asks its reviewers. This runs git, so it runs in a job; `operation/gate.rs` starts the boxes.
//!
//! It keeps no state of its own. A box's name is a digest of all that its verdict depends on, so the same question
//! finds the same box, whether that is still reading or has long stopped, and any other question finds none.

mod brief;
mod question;
mod references;
mod shield;
