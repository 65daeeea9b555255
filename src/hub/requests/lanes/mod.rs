//! The requests about lanes.

mod adding;
mod directing;
mod looking;
mod rehearsal;
mod vetting;
mod watching;
