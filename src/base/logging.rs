//! `LANEMUX_LOG`: how much a hub writes to its log. An environment is never written there.

use serde_json::Value;
use tracing::level_filters::LevelFilter;

use crate::base::error::{Error, Result};

pub const VARIABLE: &str = "LANEMUX_LOG";

/// The level that this process's environment asks for.
pub fn level() -> Result<LevelFilter> {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    let value = value.to_string_lossy();
    if value.trim().is_empty() {
        return Ok(LevelFilter::WARN);
    }
    value.trim().parse().map_err(|_| {
        Error::usage(format!("{VARIABLE} is `{value}`, which is not one of: off, error, warn, info, debug, trace"))
    })
}

/// Sends what is logged to stderr, which is a hub's log file. A hub that cannot write there goes on.
pub fn start() {
    let level = level().unwrap_or(LevelFilter::WARN);
    let format = tracing_subscriber::fmt().with_target(false).log_internal_errors(false);
    format.with_max_level(level).with_writer(std::io::stderr).init();
}

/// A frame for an agent, less the variables and headers that it lists for MCP servers.
pub fn without_environment(frame: &str) -> String {
    let Ok(mut frame) = serde_json::from_str::<Value>(frame) else { return frame.into() };
    if let Some(Value::Array(servers)) = frame.pointer_mut("/params/mcpServers") {
        let fields = servers.iter_mut().filter_map(Value::as_object_mut).flatten();
        for (_, secrets) in fields.filter(|(key, _)| matches!(key.as_str(), "env" | "headers")) {
            *secrets = "not shown".into();
        }
    }
    frame.to_string()
}
