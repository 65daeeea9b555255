//! The real binary, driven as a user would, against the scriptable agent of `tests/agent`.

mod chat;
mod context;
mod crashes;
mod dashboard;
mod doctor;
mod ephemeral;
mod events;
mod harvesting;
mod help;
mod hub;
mod inbox;
mod limits;
mod listing;
mod mcp;
mod messages;
mod permissions;
mod picture;
mod review_gate;
mod reviews;
mod sessions;
mod store;
mod support;
mod terminal;
mod terminal_attach;
mod transcript;
mod worktrees;
