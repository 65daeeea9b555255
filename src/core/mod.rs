//! The rules, with no I/O. They are handed events and the time, and say what is to be done.

pub mod environments;
pub mod files;
pub mod forge;
pub mod gates;
pub mod job;
pub mod lane;
pub mod operation;
pub mod policy;
pub mod proposal;
pub mod reply;
pub mod sandbox;
pub mod session;
pub mod ticket;
