//! How a turn ends, and what its result is.

mod harvesting;
mod replies;
mod waking;
