//! Handing a session's deny rules, added directories and settings to its agent, for one run.
//!
//! Rules judge only what an agent asks about. One that runs some commands unasked has to be told to ask about these.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::Profile;
use super::built_in::built_in_values;
use crate::api::wire::{Env, Rule};

impl Profile {
    /// Points the agent at `file`, and gives the text that has to be there when it starts.
    pub fn hand_over_deny_file(&mut self, rules: &[&Rule], file: &Path) -> Option<String> {
        let way = self.deny_file.as_ref()?;
        let mut text = String::new();
        for rule in rules {
            if let Rule::Command(words) = rule {
                text += &way.command.replace("{command}", &Value::from(words.join(" ")).to_string());
            }
        }
        if text.is_empty() {
            return None;
        }
        self.argv.extend(way.args.iter().map(|argument| argument.replace("{file}", &file.to_string_lossy())));
        Some(text)
    }

    /// A harness without `deny_meta` gets that of every built-in. Each agent reads only its own part of them.
    pub fn hand_over_deny_meta(&mut self, rules: &[&Rule]) {
        if rules.is_empty() {
            return;
        }
        let ways = self.deny_meta.clone().map_or_else(|| built_in_values("deny_meta"), |own| vec![own]);
        for way in ways {
            let Some(flag) = &way.flag else {
                way.add_to(self.session_meta.get_or_insert_default(), rules);
                continue;
            };
            if let Some(argument) = self.run_args.iter_mut().skip_while(|argument| *argument != flag).nth(1)
                && let Ok(mut settings) = serde_json::from_str(argument)
            {
                way.add_to(&mut settings, rules);
                *argument = settings.to_string();
            }
        }
    }

    /// Adds `env_fields` to the variables as the agent would otherwise get them. One that holds no JSON object is left for
    /// the agent to complain of.
    pub fn hand_over_env_fields(&self, env: &Env, additions: &mut Env) {
        for (variable, fields) in &self.env_fields {
            let given = additions.get(variable).or(env.get(variable)).filter(|given| !given.is_empty());
            let given = given.map_or(Ok(Map::new()), |given| serde_json::from_slice(given.as_encoded_bytes()));
            if let Ok(given) = given {
                additions.set(variable, Value::from_iter(fields.clone().into_iter().chain(given)).to_string());
            }
        }
    }

    pub fn hand_over_directories(&mut self, directories: &[PathBuf]) {
        for directory in directories {
            let directory = directory.to_string_lossy();
            self.argv.extend(self.add_dir_args.iter().map(|argument| argument.replace("{dir}", &directory)));
        }
    }
}
