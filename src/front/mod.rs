//! The ways in: the command line, MCP, editors, the dashboard and the demo.

pub mod cli;
pub mod dashboard;
pub mod demo_agent;
pub mod editors;
pub mod mcp;
