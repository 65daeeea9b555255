//! The functions that read or write a folder which may be a confined agent's.

use super::{clone, export, lane, output, unsaved, work};
use crate::work::sandbox::inside::Errand;

pub fn all() -> Vec<Errand> {
    let mut errands = vec![
        Errand::new(clone::write_pack),
        Errand::new(export::find_tips),
        Errand::new(export::find_branch),
        Errand::new(export::commit_files),
        Errand::new(output::write_guard),
        Errand::new(unsaved::find_in_folder),
        Errand::new(work::measure),
        Errand::new(work::describe),
        Errand::new(work::show_change),
    ];
    errands.extend(lane::errands());
    errands
}
