//! The ways in besides plain commands: the dashboard, editors, MCP, `attach` and streams.

mod chat;
pub mod dashboard;
mod dashboard_lanes;
mod dashboard_sessions;
mod editor;
mod events;
mod listing;
mod mcp;
mod picture;
mod search;
mod transcript;
