//! What crosses a socket or is shown: requests, their answers, and those answers as text.

pub mod display;
pub mod request;
pub mod review_box;
pub mod wire;
