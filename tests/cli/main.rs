//! The real binary, driven as a user would, against the scriptable agent of `tests/agent`.

mod events;
mod harvesting;
mod sessions;
mod support;
mod terminal;
mod terminal_attach;
