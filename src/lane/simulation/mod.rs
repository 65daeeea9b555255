//! Lanes under random histories.
