//! A session's life, from `new` to `rm`.

mod context;
mod everyday;
mod forks;
mod handoffs;
mod life;
mod presets;
