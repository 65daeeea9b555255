//! Reading pull requests and issues.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::IgnoredAny;

use super::client::{Client, Stamped};
use crate::base::error::{Code, Error, Result};
use crate::core::forge::answers::{Comment, Event, IssueAnswer, Review};
use crate::core::forge::issues::{Labelling, ticket_of};
use crate::core::forge::refusals::is_final;
use crate::core::forge::{
    Issue, IssueTicket, Labelled, Polled, Pull, PullState, Query, RunState, Words, end_of_log, is_same_label, posting,
    reviews,
};

/// The logs of this many failed runs of one commit are read.
const LOGS: usize = 4;

/// Takes what is remembered under this stamp, or else reads it.
fn fresh<T>(known: Option<Stamped<T>>, stamp: Option<String>, read: impl FnOnce() -> Result<T>) -> Result<Stamped<T>> {
    match known.filter(|known| stamp.is_some() && known.stamp == stamp) {
        Some(known) if known.is_confirmed => Ok(known),
        known => Ok(Stamped { value: read()?, stamp, is_confirmed: known.is_some() }),
    }
}

impl Client {
    pub fn poll(&mut self, query: &Query) -> Result<Polled> {
        self.forget_what_is_old();
        self.memory.pulls.retain(|number, _| query.pulls.contains(number));
        self.memory.issues.retain(|number, _| query.issues.contains(number));
        let heads = BTreeSet::from_iter(self.memory.pulls.values().map(|known| &known.value.head));
        self.memory.logs.retain(|[commit, ..], _| heads.contains(commit));

        // The issues come first. One that a merge has closed is then never seen beside its request still open.
        let mut polled = Polled::default();
        let mut stamps = self.dialect.stamps_of_issues(&mut self.http, &query.issues)?;
        for number in query.issues.iter().copied() {
            let found = fresh(self.memory.issues.remove(&number), stamps.remove(&number), || self.issue(number));
            let found = found.map(|found| self.memory.issues.entry(number).or_insert(found).value.clone());
            polled.issues.insert(number, self.kept_apart(found)?);
        }
        for (number, glanced) in self.dialect.glance(&mut self.http, &query.pulls)? {
            let found = glanced.and_then(|(pull, stamp)| self.complete(number, pull, stamp));
            polled.pulls.insert(number, self.kept_apart(found)?);
        }
        for (label, known) in &query.labels {
            let found = self.labelled(label, known);
            polled.labels.insert(label.clone(), self.kept_apart(found)?);
        }
        Ok(polled)
    }

    /// An error is about one thing as long as the repository itself can be read. Otherwise it ends the poll.
    fn kept_apart<T>(&mut self, found: Result<T>) -> Result<Result<T>> {
        if found.as_ref().is_err_and(|error| !is_final(error)) {
            self.http.get::<IgnoredAny>("")?;
        }
        Ok(found)
    }

    pub fn pull(&mut self, number: u64) -> Result<Pull> {
        let glanced = self.dialect.glance(&mut self.http, &BTreeSet::from([number]))?.remove(&number);
        let (pull, stamp) = glanced.ok_or_else(|| self.http.strange("a pull request is missing"))??;
        self.complete(number, pull, stamp)
    }

    /// Adds what a glance does not show.
    fn complete(&mut self, number: u64, pull: Pull, stamp: Option<String>) -> Result<Pull> {
        if pull.state != PullState::Open {
            return Ok(pull);
        }
        let found = fresh(self.memory.pulls.remove(&number), stamp, || self.details(number, &pull.head))?;
        let Pull { opinions, runs, demands, .. } = self.memory.pulls.entry(number).or_insert(found).value.clone();
        let rules = self.rules(&pull.base)?;
        let lacks_approval = pull.lacks_approval || opinions.approved.len() < rules.approvals;
        Ok(Pull { opinions, runs, demands, lacks_approval, required: rules.runs, ..pull })
    }

    fn details(&mut self, number: u64, head: &str) -> Result<Pull> {
        let mut runs = self.dialect.runs(&mut self.http, head)?;
        for run in runs.iter_mut().filter(|run| run.state == RunState::Failed).take(LOGS) {
            let read = || {
                let job = self.dialect.job_of(&mut self.http, head, run)?;
                self.http.end_of_text(&format!("actions/jobs/{job}/logs")).map(|log| end_of_log(&log))
            };
            let key = [head.into(), run.url.clone(), run.description.clone()];
            run.log = self.memory.logs.entry(key).or_insert_with(read).clone();
        }
        let all: Vec<Review> = self.http.list(&format!("pulls/{number}/reviews"), None)?;
        let given = self.of_writers(all.into_iter().filter(Review::is_submitted), |review| &review.comment.user)?;
        let on_lines =
            if given.is_empty() { Vec::new() } else { self.dialect.line_comments(&mut self.http, number, &given)? };
        let demands = [reviews::demands(&given, &on_lines), self.words(number, Comment::is_command)?].concat();
        Ok(Pull { head: head.into(), runs, opinions: reviews::opinions(&given), demands, ..Pull::default() })
    }

    pub fn comments(&mut self, number: u64) -> Result<Vec<Comment>> {
        self.http.list(&format!("issues/{number}/comments"), None)
    }

    fn words(&mut self, number: u64, is_wanted: fn(&Comment) -> bool) -> Result<Vec<Words>> {
        let wanted = self.comments(number)?.into_iter().filter(is_wanted);
        Ok(self.of_writers(wanted, |comment| &comment.user)?.iter().map(Comment::to_words).collect())
    }

    fn issue(&mut self, number: u64) -> Result<Issue> {
        let issue: IssueAnswer = self.http.get(&format!("issues/{number}"))?;
        let labels = issue.labels.iter().map(|label| label.name.clone()).collect();
        Ok(Issue { is_open: issue.is_open(), labels, demands: self.words(number, Comment::is_command)? })
    }

    /// For an issue that a command has named.
    pub fn named_issue(&mut self, number: u64) -> Result<IssueTicket> {
        let path = self.http.repository.path.clone();
        let issue: IssueAnswer = self.http.get(&format!("issues/{number}")).map_err(|error| match error.code {
            Code::ForgeNotFound => Error::new(error.code, format!("{path} has no issue #{number}"))
                .hint("check the number, and the remote; --remote names another"),
            _ => error,
        })?;
        match issue {
            _ if issue.pull_request.is_some() => Err(Error::usage(format!("#{number} of {path} is a pull request"))),
            _ if !issue.is_open() => {
                Err(Error::usage(format!("issue #{number} of {path} is closed")).hint("reopen it first"))
            }
            _ => self.ticket(&issue),
        }
    }

    fn ticket(&mut self, issue: &IssueAnswer) -> Result<IssueTicket> {
        let place = |issue: &IssueAnswer| issue.html_url.rsplit_once("/issues/").map(|(place, _)| place.to_owned());
        let blockers = self.dialect.blockers(&mut self.http, issue.number)?.into_iter().filter(IssueAnswer::is_open);
        let is_by_writer = self.is_writer(&issue.user.login)?;
        Ok(IssueTicket {
            number: issue.number,
            url: issue.html_url.clone(),
            text: ticket_of(issue, is_by_writer),
            is_by_writer,
            blockers: blockers.map(|other| (place(&other) == place(issue)).then_some(other.number)).collect(),
            comments: self.words(issue.number, |comment| !posting::is_marked(&comment.body))?,
        })
    }

    /// An issue's text is read before its history, so any edit that is in the text is in the history too.
    fn labelled(&mut self, label: &str, known: &BTreeSet<u64>) -> Result<BTreeMap<u64, Labelled>> {
        let mut issues = self.dialect.labelled(&mut self.http, label)?;
        issues.retain(|issue| {
            issue.pull_request.is_none() && issue.labels.iter().any(|own| is_same_label(&own.name, label))
        });
        let (mut found, mut of_others) = (BTreeMap::new(), Vec::new());
        for issue in &issues {
            if known.contains(&issue.number) {
                found.insert(issue.number, Labelled::Known);
                continue;
            }
            let events: Vec<Event> = self.http.list(&format!("issues/{}/timeline", issue.number), None)?;
            let labelling = Labelling::in_timeline(&events, label);
            let Some(labelling) = labelling.filter(|labelling| self.is_writer(&labelling.by).unwrap_or(false)) else {
                found.insert(issue.number, Labelled::Unvouched);
                continue;
            };
            let ticket = self.ticket(issue)?;
            let id = labelling.id;
            of_others.extend((!ticket.is_by_writer).then_some((issue, labelling)));
            found.insert(issue.number, Labelled::Trusted(ticket, id));
        }
        let edits =
            self.dialect.last_edits(&mut self.http, &Vec::from_iter(of_others.iter().map(|(issue, _)| *issue)))?;
        for ((issue, labelling), _) in
            of_others.iter().zip(edits).filter(|((_, labelling), edit)| !labelling.covers(*edit))
        {
            found.insert(issue.number, Labelled::Changed { labelling: labelling.id });
        }
        Ok(found)
    }
}
