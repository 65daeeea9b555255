//! What writers' comments and reviews ask for. The callers have left out those of everybody else.

use std::collections::BTreeMap;

use super::answers::{Comment, LineComment, Review};
use super::model::{Approval, Opinions, Words};
use super::visible::visible;
use crate::base::text::{clip, tail};

const COMMAND: &str = "/lanemux";

/// This much of one comment, or of one review with its comments, is passed on.
const WORDS_BYTES: usize = 32 << 10;

/// What follows `/lanemux`, if the text starts with that. A phone may have given it a capital.
fn command_in(body: &str) -> Option<&str> {
    let (first, rest) = body.trim_start().split_at_checked(COMMAND.len())?;
    let is_whole = rest.chars().next().is_none_or(|next| next.is_whitespace() || ":,".contains(next));
    (first.eq_ignore_ascii_case(COMMAND) && is_whole).then(|| rest.trim_start_matches([':', ',', ' ']))
}

impl Comment {
    pub fn is_command(&self) -> bool {
        command_in(&self.body).is_some()
    }

    fn said(&self) -> String {
        visible(command_in(&self.body).unwrap_or(&self.body), true)
    }

    fn words(&self, kind: &str, text: &str) -> Words {
        Words { id: format!("{kind} {}", self.id), by: self.user.login.clone(), text: clip(text, WORDS_BYTES).into() }
    }

    pub fn to_words(&self) -> Words {
        self.words("comment", &self.said())
    }
}

impl LineComment {
    fn said(&self) -> String {
        let lines = Vec::from_iter(tail(&self.diff_hunk, 1000).lines().rev().take(4));
        let lines = String::from_iter(lines.iter().rev().map(|line| format!("    {line}\n")));
        format!("In {}, at the last of these lines:\n{lines}{}", self.path, self.comment.said())
    }
}

impl Review {
    /// The token's own user is shown their drafts.
    pub fn is_submitted(&self) -> bool {
        !matches!(&*self.state, "PENDING" | "REQUEST_REVIEW")
    }

    fn asks_for_changes(&self) -> bool {
        matches!(&*self.state, "CHANGES_REQUESTED" | "REQUEST_CHANGES")
    }

    fn is_verdict(&self) -> bool {
        self.asks_for_changes() || matches!(&*self.state, "APPROVED" | "DISMISSED")
    }
}

/// Each writer's latest verdict stands until it is dismissed, even after a new push. A mere comment does not replace it.
fn verdicts(reviews: &[Review]) -> BTreeMap<&str, &Review> {
    let given = reviews.iter().filter(|review| review.is_verdict());
    let mut latest = BTreeMap::from_iter(given.map(|review| (&*review.comment.user.login, review)));
    latest.retain(|_, review| !review.dismissed && review.state != "DISMISSED");
    latest
}

pub fn opinions(reviews: &[Review]) -> Opinions {
    let (objections, approvals): (Vec<_>, Vec<_>) =
        verdicts(reviews).into_values().partition(|review| review.asks_for_changes());
    let approval =
        |review: &Review| Approval { id: format!("approval {}", review.comment.id), commit: review.commit_id.clone() };
    Opinions {
        approved: approvals.into_iter().map(approval).collect(),
        objectors: objections.iter().map(|review| review.comment.user.login.clone()).collect(),
    }
}

/// A review counts if its author still asks for changes, or if it starts with `/lanemux`: nobody can ask for changes to a
/// request that their own token has opened. A comment on a line counts with its review, or if it starts so itself.
pub fn demands(reviews: &[Review], on_lines: &[LineComment]) -> Vec<Words> {
    let objectors = opinions(reviews).objectors;
    let mut demands = Vec::new();
    for review @ Review { comment, .. } in reviews {
        let is_its = |one: &&LineComment| {
            one.pull_request_review_id == Some(comment.id) && one.comment.user.login == comment.user.login
        };
        let own = on_lines.iter().filter(is_its);
        if comment.is_command() || (review.asks_for_changes() && objectors.contains(&comment.user.login)) {
            let parts = Vec::from_iter([comment.said()].into_iter().chain(own.map(LineComment::said)));
            demands.push(comment.words("review", parts.join("\n\n").trim()));
        } else {
            demands
                .extend(own.filter(|one| one.comment.is_command()).map(|one| one.comment.words("line", &one.said())));
        }
    }
    demands
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn reviews(given: &[(&str, &str, &str)]) -> Vec<Review> {
        let review = |(id, (login, state, body)): (u64, &(&str, &str, &str))| {
            from_value(json!({ "id": id, "user": { "login": login }, "state": state, "body": body, "commit_id": "c" }))
                .unwrap()
        };
        (1..).zip(given).map(review).collect()
    }

    #[test]
    fn a_command_is_known_as_a_phone_types_it() {
        assert_eq!(command_in(" /Lanemux: use pages\r\n"), Some("use pages\r\n"));
        assert_eq!(command_in("/lanemux"), Some(""));
        assert_eq!(["/lanemuxer", "> /lanemux no", "use /lanemux", "/lanemué"].map(command_in), [None; 4]);
    }

    #[test]
    fn a_request_for_changes_stands_until_its_author_approves() {
        let given = reviews(&[
            ("ann", "CHANGES_REQUESTED", "rename it"),
            ("ann", "COMMENTED", "thanks"),
            ("bob", "REQUEST_CHANGES", "no"),
            ("bob", "APPROVED", ""),
            ("cat", "COMMENT", "/lanemux add a test"),
        ]);
        let approved = vec![Approval { id: "approval 4".into(), commit: "c".into() }];
        assert_eq!(opinions(&given), Opinions { approved, objectors: vec!["ann".into()] });
        assert_eq!(
            Vec::from_iter(demands(&given, &[]).into_iter().map(|words| words.text)),
            ["rename it", "add a test"]
        );
    }
}
