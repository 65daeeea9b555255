//! The hub, keepers and agents as processes, and what they survive.

mod crashes;
mod environments;
mod ephemeral;
mod full_disk;
mod hub;
mod last_resort;
mod machine;
mod mishaps;
mod parking;
