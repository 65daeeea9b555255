//! What the hub stores, and how much it accepts.

mod limits;
mod store;
mod tidying;
