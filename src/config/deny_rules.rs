//! `deny_meta` and `deny_file`: how an agent's own settings spell lanemux's deny rules.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::wire::Rule;

/// How to write deny rules into `session_meta`, as rules of the agent's own that make it ask first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DenyMeta {
    /// The list that they are added to, as keys joined by dots.
    field: String,
    /// The list is not in `session_meta`, but in the JSON that follows this flag in `run_args`.
    pub flag: Option<String>,
    /// `{command}` stands for the rule's words, with a space and a `*` between them for the program's own options.
    command: Vec<String>,
    /// `{server}` and `{tool}` stand for the names. The tool is `*` in a rule for the whole server.
    mcp: Vec<String>,
    /// `{host}` stands for the host.
    fetch: Vec<String>,
}

/// How to give the agent a file of its own rules that make it ask about the denied commands.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DenyFile {
    /// Added to `argv`. `{file}` stands for the file, whose name ends in `.toml`.
    pub args: Vec<String>,
    /// The file's text for one rule. `{command}` stands for the rule's words, as one string in double quotes.
    pub command: String,
}

impl DenyMeta {
    pub fn add_to(&self, settings: &mut Value, rules: &[&Rule]) {
        if let Some(list) = list_at(settings, &self.field) {
            list.extend(rules.iter().flat_map(|rule| self.spellings(rule)).map(Value::String));
        }
    }

    fn spellings(&self, rule: &Rule) -> Vec<String> {
        let fill = |forms: &[String], name, value: &str| forms.iter().map(|form| form.replace(name, value)).collect();
        match rule {
            Rule::Command(words) => fill(&self.command, "{command}", &words.join(" *")),
            Rule::Fetch(host) => fill(&self.fetch, "{host}", host),
            Rule::Mcp { server, tool } => {
                let of_server: Vec<_> = fill(&self.mcp, "{server}", server);
                fill(&of_server, "{tool}", tool.as_deref().unwrap_or("*"))
            }
        }
    }
}

/// The list at this dotted path, which is made if it is missing. `None` if something else is in its way.
fn list_at<'a>(mut value: &'a mut Value, path: &str) -> Option<&'a mut Vec<Value>> {
    for key in path.split('.') {
        if !value.is_null() && !value.is_object() {
            return None;
        }
        value = &mut value[key];
    }
    if value.is_null() {
        *value = Value::Array(Vec::new());
    }
    value.as_array_mut()
}
