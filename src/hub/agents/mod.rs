//! The hub's side of an agent's life: admitting a session, launching its agent, and talking to that through its keeper.

pub mod admission;
mod background;
pub mod configured;
mod confining;
pub mod driver;
pub mod keepers;
mod launch;
mod link;
