//! Asking git what has been done in a session's directory, for the brief of a handoff.

use super::{Move, Scene};
use crate::api::wire::SessionId;
use crate::base::error::Result;
use crate::work::job::{Product, Task};

/// `result` is that of the job, if it has run. Outside a repository it fails, and the brief says nothing of git.
pub(super) fn advance(id: SessionId, scene: &mut Scene, result: Option<Result<Product>>) -> Result<Move> {
    let Some(result) = result else {
        let spec = &scene.step.core().session(id)?.spec;
        return Ok(Move::run(Task::Survey { cwd: spec.cwd.clone(), worktree: spec.worktree.clone() }));
    };
    let found: String = result.and_then(Product::read).unwrap_or_default();
    scene.step.surveyed(id, &found);
    Ok(Move::succeed((), Vec::new()))
}
