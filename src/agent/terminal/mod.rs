//! Agents that run in a terminal: from screens to the core's reports, and from its orders to keys.
//!
//! The [`Pilot`] does the work, inside the keeper. The [`Driver`] only translates for it, inside the hub.

pub mod args;
mod dialogs;
mod draft;
mod driver;
mod fingerprint;
mod flood;
mod hook;
mod lines;
mod look;
pub mod paint;
mod parser_state;
mod pilot;
pub mod protocol;
mod reply;
mod request;
pub mod screen;
#[cfg(test)]
mod tests;
mod transcript;
mod turn;
mod typing;
mod unechoed;
mod unwrap;
mod variables;

pub use driver::Driver;
pub use pilot::{Peek, Pilot};
pub use variables::describes_terminal;
