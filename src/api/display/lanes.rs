//! Lanes as text.

use std::collections::BTreeMap;

use super::columns::{age, cost_text, usage_text};
use crate::api::wire::{Concern, ConcernCode, GivenVerdict, LaneDetails, LaneStage, LaneView, Usage};
use crate::base::text::{count, head, inert, one_line};
use crate::base::time::Time;

pub const HEADINGS: [&str; 8] = ["LANE", "STAGE", "ROUNDS", "VERDICT", "COMMIT", "TIME", "COST", "REASON"];

/// A cell for each of [`HEADINGS`]. The time is how long the lane has taken, up to its end if it has one.
pub fn cells(lane: &LaneView, now: Time) -> [String; 8] {
    let has_ended =
        matches!(lane.stage, LaneStage::Landed | LaneStage::Stuck | LaneStage::Cancelled | LaneStage::Ready)
            || lane.is_left_to_the_team();
    let taken = if has_ended { lane.updated_at } else { now }.since(lane.created_at);
    [
        lane.name.clone(),
        lane.stage.to_string(),
        lane.rounds.to_string(),
        lane.verdict.map(|verdict| verdict.to_string()).unwrap_or_default(),
        lane.commit.as_deref().map(|commit| head(commit, 10)).unwrap_or_default().into(),
        age(taken),
        usage_text(&lane.usage).unwrap_or_default(),
        remark(lane),
    ]
}

/// Its pull request, and what it waits for or why it deserves a look.
pub fn remark(lane: &LaneView) -> String {
    let is_shown = |concern: &&Concern| {
        matches!(lane.stage, LaneStage::Ready | LaneStage::Proposed) || concern.code == ConcernCode::MergeFails
    };
    let concern = lane.concerns.iter().find(is_shown).map(|concern| format!("concern: {}", concern.message));
    let revert = lane.reverted_by.as_ref().map(|revert| format!("reverted by {revert}"));
    let said = lane.reason.as_ref().map(|reason| reason.message.clone()).or(revert).or(concern);
    one_line(&Vec::from_iter(request_of(lane).into_iter().chain(said)).join(" "))
}

/// `https://github.com/acme/shop/pull/7 (open)`
pub fn request_of(lane: &LaneView) -> Option<String> {
    lane.pull_request.as_ref().map(|request| format!("{} ({})", request.url, request.state))
}

/// `3 lanes: 2 landed, 1 stuck; $4.20, 1.2M tokens`
pub fn totals<'a>(lanes: impl IntoIterator<Item = &'a LaneView>) -> String {
    let mut stages = BTreeMap::new();
    let mut costs = BTreeMap::new();
    let mut tokens = Usage::default();
    for lane in lanes {
        *stages.entry(lane.stage).or_insert(0) += 1;
        tokens.add(&Usage { tokens: lane.usage.tokens, ..Usage::default() });
        if let Some(cost) = lane.usage.cost {
            *costs.entry(lane.usage.currency.as_deref().unwrap_or_default()).or_insert(0.0) += cost;
        }
    }
    let all = stages.values().sum();
    let stages: Vec<_> = stages.iter().map(|(stage, number)| format!("{number} {stage}")).collect();
    let mut spent: Vec<_> = costs.into_iter().map(|(currency, cost)| cost_text(cost, currency)).collect();
    spent.extend(usage_text(&tokens));
    let totals = format!("{}: {}; {}", count(all, "lane"), stages.join(", "), spent.join(", "));
    one_line(totals.trim_end_matches([';', ' ']))
}

/// What a person decides by, as names and values: concerns, verdicts, what was left out, and warnings.
pub fn evidence(details: &LaneDetails) -> Vec<(&'static str, String)> {
    let lane = &details.lane;
    let mut fields: Vec<_> =
        lane.concerns.iter().map(|concern| ("concern", format!("{}: {}", concern.code, concern.message))).collect();
    let verdict = |given: &GivenVerdict| {
        format!("{} by {}, for commit {}", given.verdict, given.reviewer, head(&given.commit, 10))
    };
    fields.extend(lane.verdicts.iter().map(|given| ("verdict", verdict(given))));
    fields.extend(lane.flaky.then(|| ("flaky", "its check has failed, and then passed twice".into())));
    fields.extend(lane.reverted_by.iter().map(|revert| ("reverted", format!("by {revert}"))));
    fields.extend((!lane.left_out.is_empty()).then(|| ("left out", lane.left_out.join(", "))));
    fields.extend(details.warnings.iter().map(|warning| ("warning", warning.trim_start_matches("warning: ").into())));
    fields
}

/// How a lane is set up, as names and values.
pub fn settings(LaneDetails { lane, checks, reviewers, .. }: &LaneDetails) -> Vec<(&'static str, String)> {
    vec![
        ("branch", format!("{}, into {}", lane.branch, lane.target())),
        ("request", request_of(lane).unwrap_or_default()),
        ("issue", lane.issue.as_ref().map(|issue| issue.url.clone()).unwrap_or_default()),
        ("after", lane.after.join(", ")),
        ("priority", if lane.priority == 0 { String::new() } else { lane.priority.to_string() }),
        ("check", checks.join(", then ")),
        ("reviewers", reviewers.join(", ")),
    ]
}

/// A name and its value as one line. A field with no value has none.
pub fn field_line((name, value): &(&str, String)) -> Option<String> {
    (!value.is_empty()).then(|| format!("{name:<10} {}", one_line(value)))
}

/// What agents and checks have written is indented, so none of it can pass for a line of lanemux's own.
pub fn history(details: &LaneDetails) -> String {
    let lane = &details.lane;
    let mut fields = settings(details);
    let worktree = details.worktree.as_ref().map(|worktree| worktree.path.display().to_string());
    fields.insert(1, ("worktree", worktree.unwrap_or_default()));
    fields.push(("used", usage_text(&lane.usage).unwrap_or_default()));
    fields.extend(evidence(details));
    if let Some(reason) = &lane.reason {
        fields.push(("reason", format!("{}: {}", reason.code, reason.message)));
        fields.push(("hint", reason.hint.clone().unwrap_or_default()));
    }
    let mut lines = vec![format!("{} is {}: {}", lane.name, lane.stage, lane.title)];
    lines.extend(fields.iter().filter_map(field_line));
    let mut round = None;
    for record in &details.history {
        if round != Some(record.round) {
            round = Some(record.round);
            lines.push(if record.round == 0 { String::new() } else { format!("\nround {}", record.round) });
        }
        lines.push(format!("{}  {}", record.at.time_of_day(), one_line(&record.summary)));
        let detail = inert(record.detail.as_deref().unwrap_or_default());
        lines.extend(detail.lines().map(|line| format!("          │ {line}").trim_end().to_owned()));
    }
    lines.join("\n")
}
