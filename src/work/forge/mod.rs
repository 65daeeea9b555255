//! Speaking to a forge. Only a job that vets a command does that, and the *clerk*, a process that the hub keeps for each
//! repository with anything open. So the hub never has the token, and never waits on the network.
//!
//! `dialect.rs` has the calls in which forges differ. To add a forge, implement that, and name it in `client.rs`.

pub mod clerk;
mod client;
mod dialect;
mod gitea;
mod github;
mod http;
mod reading;
mod token;
pub mod vetting;
mod writing;
