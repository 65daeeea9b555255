//! Messages between sessions, and the inbox.

mod attachments;
mod inbox;
mod messages;
