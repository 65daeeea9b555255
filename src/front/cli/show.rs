use serde::Serialize;

use super::{Invocation, candidates};
use crate::api::display::columns::{cost_text, tokens_text};
use crate::api::request;
use crate::api::wire::{AgentDetails, Details, OptionView, Rule, Rules, SessionView, State, Usage, Worktree};
use crate::base::error::Result;
use crate::base::text::one_line;

/// Print a session's settings, rules and usage, and how to open it in the agent's own interface
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux show api\n  lanemux show api --json | jq -r .agentSession")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    session: &'a SessionView,
    worktree: &'a Option<Worktree>,
    rules: &'a Rules,
    #[serde(flatten)]
    agent: &'a AgentDetails,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let details = cx.client.ask(request::Show { name: self.name })?;
        let Details { session, worktree, rules, agent, .. } = &details;
        cx.show(&Shown { session, worktree, rules, agent }, describe)
    }
}

fn describe(Shown { session, rules, agent, .. }: &Shown) -> String {
    let listed = |rules: &[Rule]| Vec::from_iter(rules.iter().map(Rule::to_string)).join(", ");
    let budget = session.budget.unwrap_or_default();
    let currency = session.usage.as_ref().and_then(|usage| usage.currency.clone());
    let task =
        session.summary.as_ref().map_or(session.status.to_string(), |said| format!("{}: {said}", session.status));

    // An agent opens a conversation read-only, or forks it, while another of its processes has that open.
    let is_running = session.state != State::Stopped && !session.parked;
    let stop_first = if is_running { format!("lanemux stop {} && ", session.name) } else { String::new() };

    let mut fields = vec![
        ("harness", session.harness.clone()),
        ("task", task),
        ("waiting", session.waiting.clone().unwrap_or_default()),
        ("parent", session.parent.clone().unwrap_or_default()),
        ("directory", session.cwd.display().to_string()),
        ("also in", Vec::from_iter(agent.add_dirs.iter().map(|directory| directory.to_string_lossy())).join(", ")),
        ("branch", session.branch.clone().unwrap_or_default()),
        ("sandbox", if session.sandbox { "it is confined".into() } else { String::new() }),
        ("policy", session.policy.map(|policy| policy.to_string()).unwrap_or_default()),
        ("allow", listed(&rules.allow)),
        ("deny", listed(&rules.deny)),
    ];
    fields.extend(agent.options.iter().map(|option| (option.key.as_str(), option_text(option))));
    fields.extend([
        ("mcp", agent.mcp.join(", ")),
        ("env", agent.env.join(", ")),
        ("tags", Vec::from_iter(session.tags.iter().map(|(key, value)| format!("{key}={value}"))).join(", ")),
        ("on limit", session.on_limit.map(|what| what.to_string()).unwrap_or_default()),
        ("used", session.usage.as_ref().map(amounts).unwrap_or_default()),
        ("budget", amounts(&Usage { tokens: budget.tokens, cost: budget.cost, currency })),
        ("agent's id", agent.agent_session.clone().unwrap_or_default()),
        ("open with", agent.open_command.as_ref().map(|open| stop_first + open).unwrap_or_default()),
    ]);
    fields.retain(|(_, value)| !value.is_empty());
    let rows: Vec<_> = fields.into_iter().map(|(name, value)| [name.to_owned(), value]).collect();
    format!("{} is {}\n{}", one_line(&session.name), session.state, crate::api::display::table(&rows))
}

/// `small (or: large, huge)`
fn option_text(option: &OptionView) -> String {
    let others: Vec<_> = option.choices.iter().filter(|choice| **choice != option.value).map(String::as_str).collect();
    if others.is_empty() {
        return option.value.clone();
    }
    format!("{} (or: {})", option.value, crate::base::text::clip(&others.join(", "), 200))
}

fn amounts(usage: &Usage) -> String {
    let cost = usage.cost.map(|cost| cost_text(cost, usage.currency.as_deref().unwrap_or_default()));
    let tokens = usage.tokens.map(tokens_text);
    Vec::from_iter(cost.into_iter().chain(tokens)).join(", ")
}
