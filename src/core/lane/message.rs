//! A ticket's title, and the message of the commit that a lane lands as.

use super::Lane;
use crate::api::wire::Verdict;
use crate::base::text::{self, clip, inert};
use crate::core::session::Session;

const TITLE_BYTES: usize = 200;
const TICKET_BYTES: usize = 64 << 10;
const REVIEWED_BY: &str = "Reviewed-by: ";

/// A ticket's title, and the rest of its text. Front matter is part of neither, though it may name the title.
pub fn split_ticket(ticket: &str) -> (String, String) {
    let ticket = ticket.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut lines: Vec<_> = ticket.trim_start().lines().collect();
    let mut title = None;
    if let Some(fence @ ("---" | "+++")) = lines.first().map(|line| line.trim_end())
        && let Some(end) = lines.iter().skip(1).position(|line| line.trim_end() == fence)
    {
        title = title_in(&lines[1..=end]);
        if title.is_some() || lines[end + 2..].iter().any(|line| !line.trim().is_empty()) {
            lines.drain(..end + 2);
        }
    }
    let title = title.unwrap_or_else(|| {
        let Some(first) = lines.iter().position(|line| line.contains(char::is_alphanumeric)) else {
            return ticket.clone();
        };
        let line = lines[first].trim();
        let heading = line.trim_start_matches('#').strip_prefix(' ').unwrap_or(line);
        // A line that is too long for a title stays in the text.
        if heading.len() <= TITLE_BYTES {
            let is_underlined = lines
                .get(first + 1)
                .is_some_and(|next| next.len() > 1 && next.trim_end().bytes().all(|byte| b"=-".contains(&byte)));
            lines.drain(..=first + usize::from(is_underlined));
        }
        heading.into()
    });
    (clip(&text::one_line(&title), TITLE_BYTES).into(), lines.join("\n").trim_matches('\n').trim_end().into())
}

/// The value of `title`, which may go on in indented lines.
fn title_in(front_matter: &[&str]) -> Option<String> {
    let value_in = |line: &str| {
        let (key, value) = line.split_once([':', '='])?;
        key.trim_end().eq_ignore_ascii_case("title").then(|| value.trim().to_owned())
    };
    let (at, first) = front_matter.iter().enumerate().find_map(|(at, line)| Some((at, value_in(line)?)))?;
    let rest = front_matter[at + 1..].iter().take_while(|line| line.starts_with([' ', '\t'])).map(|line| line.trim());
    let is_block = first.starts_with(['>', '|']) && first.len() <= 2;
    let whole = Vec::from_iter((!is_block).then_some(&*first).into_iter().chain(rest)).join(" ");
    let whole = whole.trim();
    let title = match whole.strip_prefix('\'').and_then(|inner| inner.strip_suffix('\'')) {
        Some(inner) => inner.replace("''", "'"),
        None => serde_json::from_str(whole).unwrap_or_else(|_| whole.to_owned()),
    };
    Some(title).filter(|title| !title.trim().is_empty())
}

/// The worker's harness, with its model if one was chosen.
pub fn agent_of(worker: &Session) -> String {
    let model = worker.settings.confirmed.options.get("model").map(|model| format!(":{model}"));
    text::one_line(&format!("{}{}", worker.spec.harness, model.unwrap_or_default()))
}

/// The commit message. It names every reviewer, since the `commit-msg` hook sees it before the review.
pub fn for_commit(lane: &Lane, ticket: &str, agent: &str) -> String {
    let (title, body) = split_ticket(ticket);
    let mut trailers = vec![format!("Lane: {}", lane.name), format!("Agent: {agent}")];
    trailers
        .extend(lane.settings.reviewers.iter().map(|reviewer| format!("{REVIEWED_BY}{}", text::one_line(reviewer))));
    let mut parts = match &lane.worker.dialogue.message {
        Some(own) => vec![own.trim().to_owned()],
        None => vec![title, clip(&body, TICKET_BYTES).into(), lane.worker.dialogue.summary.trim().into()],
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_is_named_by_its_first_line_of_words() {
        for ticket in [
            "Add paging\nmore",
            "\n\n# Add paging\r\nmore",
            "---\nid: 7\n---\n## Add paging\n\nmore\n",
            "Add   paging\r====\rmore",
        ] {
            assert_eq!(split_ticket(ticket), ("Add paging".into(), "more".into()), "{ticket:?}");
        }
        assert_eq!(split_ticket("Add a flag\n--verbose logs").1, "--verbose logs");
        assert_eq!(split_ticket("#12 is broken").0, "#12 is broken");
        assert_eq!(split_ticket("---\nid: 7\n---").0, "id: 7");
    }

    #[test]
    fn front_matter_may_name_the_title() {
        for matter in [
            "---\ntitle: It's: paging\n---",
            "---\nTitle: 'It''s: paging'\n---",
            "---\ntitle: >-\n  It's:\n  paging\nid: 7\n---",
            "+++\ntitle = \"It's: paging\"\n+++",
        ] {
            assert_eq!(
                split_ticket(&format!("{matter}\n## Description\nmore")),
                ("It's: paging".into(), "## Description\nmore".into())
            );
        }
        assert_eq!(split_ticket("---\ntitle: 2024\n---").0, "2024");
    }
}
