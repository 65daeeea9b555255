//! What a client can ask of a hub. To add a request, give it a row in `table.rs` and a handler in `hub/requests/`.

mod json;
mod parts;
mod row;
mod table;
#[cfg(test)]
mod tests;

pub use json::Routed;
pub use parts::Parts;
pub use row::{About, Ask, Effect, Environment, Inside, Priority, Row, Who};
pub use table::*;
