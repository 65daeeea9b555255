//! Git for lanes. Only a commit leaves a worker's folder, and everything after that is judged from commits.
//!
//! `collect.rs`, `commit.rs`, `sorting.rs`, `notes.rs`, `status.rs` and the errands below read a folder that a worker or a
//! check has written. All else works in the person's repository.

pub mod catch_up;
mod collect;
pub mod combine;
mod commit;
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
pub mod proposal;
pub mod remote;
pub mod retire;
pub mod revert;
pub mod secrets;
mod sorting;
pub mod status;
pub mod target;

use crate::work::sandbox::inside::Errand;

pub(super) fn errands() -> Vec<Errand> {
    vec![
        Errand::new(catch_up::open_unless_changed),
        Errand::new(catch_up::begin_merge),
        Errand::new(revert::put_in),
        Errand::new(combine::head_of),
        Errand::new(commit::commit_work),
        Errand::new(commit::take_in),
        Errand::new(commit::has_amended),
        Errand::new(commit::finish),
        Errand::new(commit::conclude),
        Errand::new(lfs::copy_out),
        Errand::new(retire::shelve_unless_unsaved),
    ]
}
