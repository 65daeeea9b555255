//! Allow and deny rules, as people write them. `policy/` decides what they match.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::SpendingChange;
use crate::base::text;
use crate::base::time::{brief, parse_duration};

const MAX_RULE_BYTES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
}

impl Rules {
    /// Adds those of `more` that it does not have yet.
    pub fn add(&mut self, more: &Self) {
        for (own, more) in [(&mut self.allow, &more.allow), (&mut self.deny, &more.deny)] {
            for rule in more {
                if !own.contains(rule) {
                    own.push(rule.clone());
                }
            }
        }
    }
}

/// What `new`, `review` and `set` can say about a session's requests and its spending, apart from its policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuleChange {
    /// The session's own allow rules, or its own deny rules, go before any are added.
    pub clears_allow: bool,
    pub clears_deny: bool,
    pub remove: Vec<Rule>,
    pub add: Rules,
    /// More directories in which `edits` allows edits. They are real paths.
    pub add_dirs: Vec<PathBuf>,
    pub ask_timeout: Option<AskTimeout>,
    pub spending: SpendingChange,
}

impl RuleChange {
    /// This change and these settings, as `set` would be given them.
    pub fn describe_with(&self, settings: &BTreeMap<String, String>) -> String {
        let mut words: Vec<_> = settings.iter().map(|(key, value)| format!("{key}={value}")).collect();
        for (is_cleared, kind, rules) in [
            (self.clears_allow, "allow", &self.add.allow),
            (self.clears_deny, "deny", &self.add.deny),
            (false, "remove-rule", &self.remove),
        ] {
            if is_cleared {
                words.push(format!("{kind}="));
            }
            words.extend(rules.iter().map(|rule| format!("--{kind} {}", text::command_line(&[rule.to_string()]))));
        }
        words.extend(self.add_dirs.iter().map(|directory| format!("--add-dir {}", directory.display())));
        match self.ask_timeout {
            Some(AskTimeout::Never) => words.push("--ask-timeout never".into()),
            Some(AskTimeout::After(limit)) => words.push(format!("--ask-timeout {}", brief(limit))),
            None => {}
        }
        let SpendingChange { on_limit, cost, tokens } = self.spending;
        words.extend(on_limit.map(|on_limit| format!("--on-limit {on_limit}")));
        words.extend(cost.map(|cost| format!("--budget {cost}")));
        words.extend(tokens.map(|tokens| format!("--budget-tokens {tokens}")));
        words.join(" ")
    }
}

/// How long a request waits for someone to answer it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AskTimeout {
    #[default]
    Never,
    After(Duration),
}

impl FromStr for AskTimeout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "never" { Ok(Self::Never) } else { parse_duration(text).map(Self::After) }
    }
}

/// It is stored and shown as text, which parses back to the same rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Rule {
    /// The leading words of a command. There is at least one.
    Command(Vec<String>),
    /// One tool of an MCP server, or all of them.
    Mcp { server: String, tool: Option<String> },
    /// A host, in lower case.
    Fetch(String),
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        parse(source.trim()).map_err(|why| format!("the rule `{}` {why}", text::clip(&text::one_line(source), 120)))
    }
}

fn parse(source: &str) -> Result<Rule, String> {
    if let Some(odd) = source.chars().find(|character| is_easily_mistaken(*character)) {
        return Err(format!("has the character U+{:04X}; type plain spaces, quotes and dashes", u32::from(odd)));
    }
    let rule = match source.split_once(':') {
        Some(("mcp", name)) => parse_mcp(name)?,
        Some(("fetch", host)) => parse_fetch(host)?,
        _ => parse_command(source)?,
    };
    // The limit is on the stored form, which must parse again.
    if rule.to_string().len() > MAX_RULE_BYTES {
        return Err(format!("is longer than {MAX_RULE_BYTES} bytes"));
    }
    Ok(rule)
}

/// What a word processor or a web page puts in place of a plain character. A deny rule with one would match nothing.
fn is_easily_mistaken(character: char) -> bool {
    let is_odd_space = character.is_whitespace() && !matches!(character, ' ' | '\t');
    let is_typographic = matches!(character, '\u{200b}'..='\u{201f}' | '\u{2060}' | '\u{2212}' | '\u{feff}' | '\u{ad}');
    is_odd_space || is_typographic || (character.is_control() && character != '\t')
}

fn parse_mcp(name: &str) -> Result<Rule, String> {
    let (server, tool) = match name.split_once('/') {
        Some((server, tool)) => (server, Some(tool)),
        None => (name, None),
    };
    let is_name = |part: &str| !part.is_empty() && !part.contains([' ', '\t', '*', '/']);
    if !is_name(server) || !tool.is_none_or(is_name) {
        return Err("is not of the form mcp:SERVER or mcp:SERVER/TOOL".into());
    }
    Ok(Rule::Mcp { server: server.into(), tool: tool.map(String::from) })
}

fn parse_fetch(host: &str) -> Result<Rule, String> {
    let host = host.trim_end_matches('.');
    if !is_plain_host(host) {
        return Err("is not of the form fetch:HOST, as in fetch:docs.rs".into());
    }
    Ok(Rule::Fetch(host.to_ascii_lowercase()))
}

/// Whether this is a domain name or an IPv4 address, in ASCII and with nothing around it.
pub fn is_plain_host(host: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
    };
    host.split('.').all(is_label)
}

fn parse_command(source: &str) -> Result<Rule, String> {
    let Some(words) = shlex::split(source) else { return Err("has a quote that is not closed".into()) };
    if let Some(special) = first_unquoted_special(source) {
        return Err(format!(
            "has `{special}`, but a rule is only the leading words of one command, such as `git push`"
        ));
    }
    match words.first() {
        None => Err("is empty".into()),
        Some(program) if program.is_empty() => Err("is empty".into()),
        Some(program) if program.contains('=') => Err("starts with an assignment, and not with a program".into()),
        Some(program) if program.contains(' ') => Err("has quotes around several words; leave them out".into()),
        Some(program) if program.contains(':') => Err("is of no known kind; these are mcp: and fetch:".into()),
        Some(_) => Ok(Rule::Command(words)),
    }
}

/// A shell's operator or wildcard. People who write one expect a meaning that a rule does not have.
fn first_unquoted_special(source: &str) -> Option<char> {
    let mut open_quote = None;
    let mut characters = source.chars();
    while let Some(character) = characters.next() {
        match (open_quote, character) {
            (None | Some('"'), '\\') => {
                characters.next();
            }
            (None, '\'' | '"') => open_quote = Some(character),
            (None, ';' | '&' | '|' | '<' | '>' | '(' | ')' | '$' | '`' | '*' | '#') => return Some(character),
            (Some(quote), _) if quote == character => open_quote = None,
            _ => {}
        }
    }
    None
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Command(words) => f.write_str(&text::command_line(words)),
            Self::Mcp { server, tool: None } => write!(f, "mcp:{server}"),
            Self::Mcp { server, tool: Some(tool) } => write!(f, "mcp:{server}/{tool}"),
            Self::Fetch(host) => write!(f, "fetch:{host}"),
        }
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        source.parse()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.to_string()
    }
}
