//! Git for lanes. Only a commit leaves a worker's folder, and everything after that is judged from commits.
//!
//! `collect.rs`, `sorting.rs`, `notes.rs`, `status.rs` and `retire.rs` read a folder that a worker or a check has written.
//! The other files work in the person's repository.

pub mod catch_up;
mod collect;
pub mod combine;
mod files;
mod fork;
pub mod hooks;
mod inspect;
pub mod landing;
mod lfs;
mod merge;
pub mod notes;
mod objects;
mod obstacles;
pub mod pin;
pub mod retire;
pub mod secrets;
mod sorting;
pub mod status;
pub mod target;
