//! Speaking to agents, over ACP or through a terminal, and keeping them alive.

pub mod acp;
pub mod confined;
pub mod keeper;
pub mod launcher;
pub mod provider_limit;
pub mod terminal;
