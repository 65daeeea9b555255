//! The rules of the sandbox: which hosts, paths and variables a confined command may have. `work/sandbox` applies them.

pub mod hosts;
pub mod paths;
#[cfg(test)]
mod tests;
pub mod variables;
