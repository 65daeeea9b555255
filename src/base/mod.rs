//! What every other folder may use: errors, ids, time, text, keys, the platform, logging and a home's paths.

pub mod error;
pub mod home;
pub mod ids;
pub mod json_rpc;
pub mod keys;
pub mod logging;
pub mod lookalikes;
pub mod panics;
pub mod path_names;
pub mod platform;
#[cfg(test)]
pub mod tests;
pub mod text;
pub mod threads;
pub mod time;
pub mod window_size;
