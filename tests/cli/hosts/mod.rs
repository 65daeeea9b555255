//! Sessions on other machines.

mod agents;
mod commands;
mod links;
mod list;
