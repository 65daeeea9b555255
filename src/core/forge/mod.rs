//! Forges, which are the servers that have a team's pull requests and issues. This folder says what can be asked of one, and
//! what its answers mean. `work/forge` makes the calls, and `core/lane/team` decides which are due.
//!
//! A *writer* is a user who may push to the repository. Only a writer's words are ever passed on from here.

mod address;
pub mod answers;
mod calls;
mod ci;
pub mod issues;
mod model;
pub mod posting;
pub mod refusals;
pub mod reviews;
mod visible;

pub use address::Repository;
pub use calls::*;
pub use ci::{Ci, Run, RunState, end_of_log};
pub use model::*;
