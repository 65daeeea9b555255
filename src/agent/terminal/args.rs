//! The command line of one run of a terminal agent, which is the only way that settings reach it.

use crate::api::wire::Policy;
use crate::base::error::{Code, Error, Result};
use crate::config::Profile;
use crate::core::session::protocol::Settings;

/// The conversation that a run is started with.
pub enum Conversation<'a> {
    Resume(&'a str),
    /// With the id that it gets, if the program takes one.
    New(&'a str),
}

/// What goes after the profile's `argv`.
pub fn arguments(profile: &Profile, settings: &Settings, conversation: &Conversation) -> Result<Vec<String>> {
    let (opening, id) = match *conversation {
        Conversation::Resume(id) => (&profile.resume_args, id),
        Conversation::New(id) => (&profile.new_args, id),
    };
    let mut arguments = fill(opening, "{id}", id);
    arguments.extend(profile.run_args.iter().cloned());
    arguments.extend(for_settings(profile, settings)?);
    Ok(arguments)
}

pub fn for_settings(profile: &Profile, settings: &Settings) -> Result<Vec<String>> {
    // Deny rules see only what the program asks about.
    let policy = if settings.must_ask { settings.policy.min(Policy::Ask) } else { settings.policy };
    let mut arguments = profile.policy_args.get(&policy).cloned().unwrap_or_default();
    let takes_model = !profile.model_args.is_empty();
    for (key, value) in &settings.options {
        if key != "model" || !takes_model {
            let keys = if takes_model { "model, policy" } else { "policy" };
            return Err(Error::new(Code::SettingUnknown, format!("the agent has no `{key}`; it has: {keys}")));
        }
        // The program would take it for a flag, which could widen what it may do.
        if value.is_empty() || value.starts_with('-') {
            return Err(Error::new(Code::SettingInvalid, format!("`{value}` is not the name of a model")));
        }
        arguments.extend(fill(&profile.model_args, "{model}", value));
    }
    Ok(arguments)
}

fn fill(template: &[String], placeholder: &str, value: &str) -> Vec<String> {
    template.iter().map(|argument| argument.replace(placeholder, value)).collect()
}

/// A version 4 UUID, which is the form that programs want a conversation's id in.
pub fn uuid(random: u128) -> String {
    let hex = format!("{random:032x}");
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
