//! What the hub does in the background, with no command waiting for it.

mod expiry;
mod names;
mod removals;
mod tidying;
