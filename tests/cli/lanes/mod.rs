//! Lanes, which take a ticket to a merged commit.

mod baseline;
mod checkout;
mod clone;
mod commands;
mod concerns;
mod contents;
mod gates;
mod hooks;
mod landing;
mod merges;
mod stages;
mod upgrade;
