//! Changing pull requests and issues. Each call looks first whether an earlier one has arrived.

use http::Method;
use serde_json::{Value, json};

use super::client::Client;
use crate::api::wire::{PullRequest, RequestState};
use crate::base::error::{Code, Result};
use crate::core::forge::answers::{Comment, IssueAnswer, PullAnswer};
use crate::core::forge::posting::{has_marker, is_marked, marked, with_part_replaced};
use crate::core::forge::{Call, Merging, Opening, Post, Pull, PullState, Reply};

impl Client {
    /// `mask` takes known secrets out of a text.
    pub fn perform(&mut self, call: &Call, mask: &dyn Fn(&str) -> Result<String>) -> Result<Reply> {
        let clean = |text: &str| mask(text).map(|text| self.http.without_token(&text));
        let done = |_: Value| Reply::Done;
        match call {
            Call::Poll(query) => self.poll(query).map(Reply::Polled),
            Call::Open(opening) => {
                let opening = Opening { title: clean(&opening.title)?, text: clean(&opening.text)?, ..opening.clone() };
                self.open_pull(&opening).map(Reply::Opened)
            }
            Call::Describe { number, marker, text } => {
                let text = clean(text)?;
                let pull: PullAnswer = self.http.get(&format!("pulls/{number}"))?;
                let body = with_part_replaced(&pull.body, marker, &text).filter(|body| *body != pull.body);
                body.map_or(Ok(Reply::Done), |body| self.edit_pull(*number, &json!({ "body": body })).map(done))
            }
            Call::Retarget { number, base } => {
                if self.pull(*number).map(|pull| pull.base != *base && pull.state == PullState::Open)? {
                    self.edit_pull(*number, &json!({ "base": base }))?;
                }
                self.standing(*number)
            }
            Call::Merge(merging) => {
                let merging = Merging { message: clean(&merging.message)?, ..merging.clone() };
                self.merge(&merging).map(|pull| Reply::Standing(Box::new(pull)))
            }
            Call::ClosePull(number) => {
                if self.pull(*number)?.state == PullState::Open {
                    self.edit_pull(*number, &json!({ "state": "closed" }))?;
                }
                self.standing(*number)
            }
            Call::CloseIssue(number) => {
                let path = format!("issues/{number}");
                if !self.http.get::<IssueAnswer>(&path)?.is_open() {
                    return Ok(Reply::Done);
                }
                self.http.send(Method::PATCH, &path, &json!({ "state": "closed" })).map(done)
            }
            Call::Post(post) => {
                let post = Post { text: clean(&post.text)?, ..post.clone() };
                self.post(&post).map(|()| Reply::Done)
            }
        }
    }

    fn standing(&mut self, number: u64) -> Result<Reply> {
        self.pull(number).map(|pull| Reply::Standing(Box::new(pull)))
    }

    fn edit_pull(&mut self, number: u64, change: &Value) -> Result<Value> {
        self.http.send(Method::PATCH, &format!("pulls/{number}"), change)
    }

    /// A request that is open for the branch is taken over, whoever has opened it, since there can be no second one.
    fn open_pull(&mut self, opening: &Opening) -> Result<Option<(PullRequest, String)>> {
        let Opening { marker, branch, base, title, text, since, only_finds } = opening;
        let earlier = self.dialect.pulls_from(&mut self.http, branch, *since)?;
        let is_it =
            |pull: &PullAnswer| pull.state == "open" || (self.is_own(&pull.user) && has_marker(&pull.body, marker));
        let pull = match earlier.into_iter().find(is_it) {
            Some(pull) => pull,
            None if *only_finds => return Ok(None),
            None => {
                let new = json!({ "head": branch, "base": base, "title": title, "body": marked(marker, text) });
                let opened = self.http.send(Method::POST, "pulls", &new)?;
                self.http.read(opened)?
            }
        };
        // The next poll tells if it has been merged or closed since.
        let request = PullRequest { number: pull.number, url: pull.html_url, state: RequestState::Open };
        Ok(Some((request, pull.base.branch)))
    }

    /// No forge takes an expected base, so that is read just before. A refusal may hide that the merge has happened.
    fn merge(&mut self, merging: &Merging) -> Result<Pull> {
        let pull = self.pull(merging.number)?;
        if !merging.still_holds_for(&pull) {
            return Ok(pull);
        }
        let merged = self.dialect.merge(&mut self.http, merging, &self.settings);
        let pull = self.pull(merging.number)?;
        if pull.state == PullState::Open { merged.map(|()| pull) } else { Ok(pull) }
    }

    fn post(&mut self, Post { number, marker, text }: &Post) -> Result<()> {
        let body = marked(marker, text);
        let mut id = self.memory.comments.remove(marker);
        if id.is_none() {
            let all = self.comments(*number)?;
            let is_it =
                |one: &&Comment| self.is_own(&one.user) && is_marked(&one.body) && has_marker(&one.body, marker);
            match all.iter().find(is_it) {
                Some(comment) if comment.body == body => return Ok(()),
                found => id = found.map(|comment| comment.id),
            }
        }
        let body = json!({ "body": body });
        let edited = id.map(|id| self.http.send(Method::PATCH, &format!("issues/comments/{id}"), &body));
        // Somebody may have deleted it.
        let posted =
            match edited.filter(|edited| !edited.as_ref().is_err_and(|error| error.code == Code::ForgeNotFound)) {
                Some(edited) => edited?,
                None => self.http.send(Method::POST, &format!("issues/{number}/comments"), &body)?,
            };
        self.memory.comments.insert(marker.clone(), self.http.read::<Comment>(posted)?.id);
        Ok(())
    }
}
