//! The message of the commit that a lane lands as.

use super::Lane;
use crate::api::wire::Verdict;
use crate::base::text::{self, clip, inert};
use crate::core::forge::posting::{harmless_line, without_mentions};
use crate::core::session::Session;
use crate::core::ticket::split_ticket;

const TICKET_BYTES: usize = 64 << 10;
const REVIEWED_BY: &str = "Reviewed-by: ";

/// The worker's harness, with its model if one was chosen.
pub fn agent_of(worker: &Session) -> String {
    let model = worker.settings.confirmed.options.get("model").map(|model| format!(":{model}"));
    text::one_line(&format!("{}{}", worker.spec.harness, model.unwrap_or_default()))
}

/// The commit message. It names every reviewer, since the `commit-msg` hook sees it before the review.
pub fn for_commit(lane: &Lane, ticket: &str, agent: Option<&str>) -> String {
    let (title, body) = split_ticket(ticket);
    let mut trailers = vec![format!("Lane: {}", lane.name)];
    trailers.extend(lane.team.issue.iter().map(|issue| format!("Issue: {}", issue.link.url)));
    trailers.extend(agent.map(|agent| format!("Agent: {agent}")));
    trailers
        .extend(lane.settings.reviewers.iter().map(|reviewer| format!("{REVIEWED_BY}{}", text::one_line(reviewer))));
    // A forge obeys a commit's message, so only the person's own words reach one as they are.
    let reaches_forge = lane.target.remote.is_some() || lane.settings.forge.is_some();
    let of_others = |text: &str| if reaches_forge { without_mentions(&harmless_line(text)) } else { text.into() };
    let is_persons = lane.ticket.creator.is_none() && lane.team.issue.is_none();
    let of_ticket = |text: &str| if is_persons { text.into() } else { of_others(text) };
    let mut parts = match &lane.worker.dialogue.message {
        Some(own) => vec![of_others(own.trim())],
        None => vec![
            of_ticket(&title),
            of_ticket(&clip(&body, TICKET_BYTES)),
            of_others(lane.worker.dialogue.summary.trim()),
        ],
    };
    parts.push(trailers.join("\n"));
    parts.retain(|part| !part.is_empty());
    inert(&parts.join("\n\n")).into()
}

/// The commit message, without the trailers of reviewers whom the person has overruled.
pub fn for_landing(lane: &Lane) -> String {
    let message = lane.change.evidence.as_ref().map_or(&lane.ticket.title, |evidence| &evidence.message);
    let has_blocked = |reviewer: &str| {
        let last = lane.review.verdicts.iter().rfind(|given| given.reviewer == reviewer);
        lane.review.verdict != Some(Verdict::Ship) && last.is_none_or(|given| given.verdict != Verdict::Ship)
    };
    let is_kept = |line: &&str| {
        !line
            .strip_prefix(REVIEWED_BY)
            .is_some_and(|named| lane.settings.reviewers.iter().any(|own| own == named) && has_blocked(named))
    };
    Vec::from_iter(message.lines().filter(is_kept)).join("\n")
}
