//! The sandbox, in which a command sees only the files of `mounts.rs`, and has no network but a proxy.
//!
//! A [`Sandbox`] says what one will have. bubblewrap makes its namespaces, and starts this binary as the first process in
//! them (`inside.rs`). That process passes out the listeners of the sandbox's own loopback, which this side serves
//! (`proxy.rs`). It then runs *errands*, which are functions of this binary, until its socket closes. Every process in the
//! sandbox ends with it.
//!
//! A folder that a confined agent works in is *enclosed* (`enclosure.rs`). It may hold any link or setting of git's, so
//! lanemux reads and writes it only through errands (`visit.rs`). What an errand answers is the agent's word, and no more.

pub mod agent;
mod bubblewrap;
mod enclosure;
pub mod inside;
mod installations;
mod mounts;
mod plan;
mod proxy;
mod running;
#[cfg(test)]
mod tests;
mod upstream;
mod visit;

use crate::base::error::Result;
use crate::base::home::Home;
use crate::core::job::{Checkout, Confinement};
pub use bubblewrap::try_out;
pub use enclosure::Enclosure;
pub use plan::{Sandbox, Terms};
pub use visit::Visit;

/// Fails unless a clone of this checkout could be confined. It makes nothing.
pub fn require_usable(home: &Home, source: &Checkout, confinement: &Confinement) -> Result<()> {
    try_out()?;
    upstream::Upstream::from_environment()?;
    Sandbox::plan(&Terms {
        home: home.clone(),
        source: source.clone(),
        confinement: confinement.clone(),
        for_git: Vec::new(),
    })
    .map(drop)
}
