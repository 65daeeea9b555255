//! The sessions' core: every rule about turns, queues, inboxes, reviews and permissions. It touches no socket, process
//! or clock.
//!
//! Whatever happens is applied as one [`Step`], which is committed whole or undone whole. A step is handed the time,
//! keeps texts and history in a [`Ledger`], and collects [`Effect`]s for the hub to carry out. It begins with one of
//! the functions that this file exports: a command such as [`send`], or [`hear`] for news of an agent. These only record
//! what is wanted. Then [`settle`] calls `advance.rs`, which alone starts agents and turns, and enforces timeouts.
//!
//! Each folder is one concern. Its `mod.rs` has its part of a [`Session`], and its other files have its rules.
//!
//! | Folder | Concern |
//! | --- | --- |
//! | `lifecycle/` | Creating, tagging, stopping and removing a session |
//! | `mail/` | Where a message goes; the queue, the inbox, and reports to senders |
//! | `turns/` | A turn, from its prompt to its result |
//! | `process/` | The life of an agent's process |
//! | `access/` | Who may do what; rules, and permission requests |
//! | `settings/` | The policy, the model and the other options |
//! | `spending/` | Usage and budgets |
//! | `limits/` | Providers' usage limits |
//! | `handoff/` | Moving a session to another harness |
//! | `remote/` | Agents that work across machines |
//!
//! To follow one message, read `mail/routing.rs`, `advance.rs`, `turns/prompts.rs`, `hearing.rs` and `turns/ending.rs`.

mod access;
mod advance;
mod clock;
mod core;
mod handoff;
pub mod harvest;
mod hearing;
mod lanes;
mod ledger;
mod lifecycle;
mod limits;
mod mail;
mod process;
pub mod protocol;
mod remote;
mod settings;
#[cfg(test)]
pub mod simulation;
mod spending;
mod state;
mod step;
#[cfg(test)]
mod tests;
mod turns;
mod view;
mod waits;

pub use self::core::{Core, Limits};
pub use access::answers::{answer_question, answer_request};
pub use access::authority::require_authority_outside_review;
pub use access::confinement::{exported, note_refused_host};
pub use access::permits::require_may_run;
pub use access::rules::grant_command;
pub use access::{Caller, ConfiguredRules, Standing};
pub use advance::settle;
pub use clock::{follow_clock_back, follow_clock_forward};
pub use handoff::briefing::surveyed;
pub use handoff::switching::hand_off;
pub use hearing::{hear, note_dropped_output, vanished};
pub use lanes::{attend, emit_lane, enlist, hold_queue, instruct, report_lane, retire, set_place};
pub use ledger::{Counter, Ledger};
pub use lifecycle::creation::{Blueprint, create, create_external, first_task};
pub use lifecycle::editors::{EDITOR_RETURN_TIME, close_chat, open_chat, release_from_editors};
pub use lifecycle::stopping::{remove, reset, resume, stop, suspend};
pub use lifecycle::tags::tag;
pub use lifecycle::{Membership, Role, Spec};
pub use limits::Accounts;
pub use mail::digest::digest;
pub use mail::holding::withdraw;
pub use mail::inbox::mark_read;
pub use mail::reports::withdraw_reports_about;
pub use mail::retry::retry;
pub use mail::routing::{send, send_now};
pub use mail::wording::report as report_of;
#[cfg(test)]
pub use mail::{About, Kind, Priority, Sender};
pub use mail::{Message, Place};
pub use process::env::{extend_env, give_variables, offer_env, set_env, take_keepers_env};
pub use process::parking::{park, park_at_once};
pub use process::start::{launched, start_agent};
pub use process::{Inheritance, Run};
pub use remote::incoming::receive_visitor;
pub use remote::outgoing::{depart, give_up_on_host, mark_copies_read, take_collected};
pub use settings::changes::{equip, set};
pub use settings::{Destination, HarnessSettings, LimitSettings};
pub use spending::budget::change_spending;
pub use state::Session;
pub use step::{Effect, Step};
pub use turns::cancelling::{cancel, cancel_message};
pub use turns::unsettled::settle_by_signal;
pub use turns::verdicts::note_review;
pub use waits::{Awaited, Wait, WaitId};

/// A field that most sessions leave at its default is not stored, because a hub reads every session before it answers.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
