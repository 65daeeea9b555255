//! What a session has used, and the budgets that bound it.

pub mod budget;
pub mod usage;
