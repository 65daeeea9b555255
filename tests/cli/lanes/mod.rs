//! Lanes, which take a ticket to a merged commit.

mod baseline;
mod changing;
mod checkout;
mod clone;
mod commands;
mod concerns;
mod contents;
mod gates;
mod hooks;
mod import;
mod landing;
mod merges;
#[cfg(target_os = "linux")]
mod night;
mod places;
mod pushing;
mod reboots;
mod report;
mod runs;
mod stages;
mod upgrade;
