//! Gitea, and Forgejo, which has the same API. They have no rate limit, so every poll reads all that is open.

use std::collections::{BTreeMap, BTreeSet};

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::dialect::{BranchRules, Dialect, Glance};
use super::http::{Http, escaped};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::forge::answers::{
    IssueAnswer, LineComment, Permission, PullAnswer, RepositoryAnswer, Review, Status, User, or_empty,
};
use crate::core::forge::issues::LastEdit;
use crate::core::forge::refusals::{has_status, is_final};
use crate::core::forge::{Merging, Pull, PullState, Run};

pub struct Gitea;

#[derive(Deserialize)]
struct WholePull {
    #[serde(flatten)]
    pull: PullAnswer,
    merged: bool,
    merge_commit_sha: Option<String>,
    mergeable: bool,
    #[serde(default)]
    draft: bool,
}

#[derive(Deserialize)]
struct Branch {
    required_approvals: usize,
    enable_status_check: bool,
    #[serde(deserialize_with = "or_empty")]
    status_check_contexts: Vec<String>,
}

#[derive(Deserialize)]
struct Team {
    id: u64,
    #[serde(default, deserialize_with = "or_empty")]
    units_map: BTreeMap<String, String>,
}

impl Team {
    fn may_write(&self) -> bool {
        self.units_map.get("repo.code").is_some_and(|right| matches!(&**right, "write" | "admin" | "owner"))
    }
}

fn pull(http: &mut Http, number: u64) -> Result<Pull> {
    let WholePull { pull, merged, merge_commit_sha, mergeable, draft } = http.get(&format!("pulls/{number}"))?;
    let state = match (&*pull.state, merged, merge_commit_sha) {
        (_, true, Some(commit)) => PullState::Merged(commit),
        ("open", false, _) => PullState::Open,
        ("closed", false, _) => PullState::Closed,
        (state, ..) => return Err(http.strange(&format!("#{number} is {state}"))),
    };
    let (head, base, base_tip) = (pull.head.sha, pull.base.branch, pull.base.sha);
    Ok(Pull { state, head, base, base_tip, is_draft: draft, is_mergeable: mergeable, ..Pull::default() })
}

/// The repository's teams, if one of them may not write. Its members can be assigned to issues all the same.
fn teams_unless_all_write(http: &mut Http) -> Result<Option<Vec<Team>>> {
    match http.get::<Vec<Team>>("teams") {
        Ok(teams) => Ok(Some(teams).filter(|teams| !teams.iter().all(Team::may_write))),
        // The repository is a user's.
        Err(error) if has_status(&error, 405) => Ok(None),
        Err(error) if is_final(&error) => Ok(Some(Vec::new())),
        Err(error) => Err(error),
    }
}

/// Only the web pages know when an issue was edited, and only for a public repository.
fn last_edit(http: &mut Http, issue: &IssueAnswer) -> Option<LastEdit> {
    let (forge, path) = (&http.repository.forge, &http.repository.path);
    let history: Value = http.get(&format!("{forge}/{path}/issues/{}/content-history/list", issue.number)).ok()?;
    let versions = http.read::<Option<Vec<Value>>>(history.get("results")?.clone()).ok()?.unwrap_or_default();
    let Some(latest) = versions.first() else { return Some(LastEdit::Never) };
    let time = latest["name"].as_str()?.rsplit_once(" datetime=\"")?.1.split('"').next()?;
    http.read(time.into()).ok().map(LastEdit::At)
}

impl Dialect for Gitea {
    fn glance(&self, http: &mut Http, pulls: &BTreeSet<u64>) -> Result<Glance> {
        let mut glance = Glance::default();
        for number in pulls {
            match pull(http, *number) {
                Err(error) if !is_final(&error) => return Err(error),
                found => glance.insert(*number, found.map(|pull| (pull, None))),
            };
        }
        Ok(glance)
    }

    /// Only an administrator may ask for another user's permission. Anyone else has to go by who can be assigned.
    fn is_writer(&self, http: &mut Http, login: &str) -> Result<bool> {
        match http.get::<Permission>(&format!("collaborators/{}/permission", escaped(login))) {
            Err(error) if is_final(&error) => {}
            permission => return Ok(permission?.may_write()),
        }
        if !http.get::<Vec<User>>("assignees")?.iter().any(|user| user.login == login) {
            return Ok(false);
        }
        let Some(teams) = teams_unless_all_write(http)? else { return Ok(true) };
        for team in teams.iter().filter(|team| team.may_write()) {
            match http.get::<User>(&format!("/teams/{}/members/{}", team.id, escaped(login))) {
                Err(error) if is_final(&error) => {}
                member => return member.map(|_| true),
            }
        }
        Ok(false)
    }

    fn doubt_about_writers(&self, http: &mut Http) -> Result<Option<String>> {
        let is_unsure = !http.get::<RepositoryAnswer>("")?.permissions.admin && teams_unless_all_write(http)?.is_some();
        let doubt = "the token is no administrator's, so only its own user counts as a writer, and the members of teams that \
            may write and that it may list";
        Ok(is_unsure.then(|| doubt.into()))
    }

    fn rules(&self, http: &mut Http, branch: &str) -> Result<BranchRules> {
        let branch: Branch = match http.get(&format!("branches/{}", escaped(branch))) {
            Err(error) if error.code == Code::ForgeNotFound => return Ok(BranchRules::default()),
            branch => branch?,
        };
        let runs = if branch.enable_status_check { branch.status_check_contexts } else { Vec::new() };
        Ok(BranchRules { runs, approvals: branch.required_approvals })
    }

    fn runs(&self, http: &mut Http, commit: &str) -> Result<Vec<Run>> {
        let statuses: Vec<Status> = http.list(&format!("commits/{commit}/status"), Some("statuses"))?;
        let with_whole_link = |run: Run| match run.url.find(&format!("/{}/actions/", http.repository.path)) {
            Some(at) if run.url.starts_with('/') => {
                Run { url: format!("{}{}", http.repository.forge, &run.url[at..]), ..run }
            }
            _ => run,
        };
        Ok(statuses.into_iter().map(Status::into_run).map(with_whole_link).collect())
    }

    /// A status of Gitea's own Actions has only a link, in which runs and jobs are counted and not named.
    fn job_of(&self, http: &mut Http, commit: &str, run: &Run) -> Option<u64> {
        let (_, link) = run.url.split_once("/actions/runs/")?;
        let workflows: Vec<Value> =
            http.list(&format!("actions/runs?head_sha={commit}"), Some("workflow_runs")).ok()?;
        let is_its =
            |job: &Value| job["html_url"].as_str().is_some_and(|own| own.ends_with(&format!("/actions/runs/{link}")));
        workflows.iter().find_map(|workflow| {
            let jobs: Vec<Value> =
                http.list(&format!("actions/runs/{}/jobs", workflow["id"].as_u64()?), Some("jobs")).ok()?;
            jobs.into_iter().find(is_its)?["id"].as_u64()
        })
    }

    fn line_comments(&self, http: &mut Http, pull: u64, reviews: &[Review]) -> Result<Vec<LineComment>> {
        let mut all = Vec::new();
        for review in reviews.iter().filter(|review| review.comments_count > 0) {
            all.extend(http.get::<Vec<LineComment>>(&format!("pulls/{pull}/reviews/{}/comments", review.comment.id))?);
        }
        Ok(all)
    }

    fn pulls_from(&self, http: &mut Http, branch: &str, since: Time) -> Result<Vec<PullAnswer>> {
        let is_recent = |pull: &PullAnswer| pull.updated_at >= since;
        let mut pulls = http.list_while("pulls?state=all&sort=recentupdate", None, is_recent)?;
        pulls.retain(|pull| pull.head.label == branch && pull.head.repo == pull.base.repo);
        Ok(pulls)
    }

    /// Gitea's own auto-merge is never used, since it would merge a later push too.
    fn merge(&self, http: &mut Http, merging: &Merging, settings: &RepositoryAnswer) -> Result<()> {
        let Merging { number, head, squash, message, .. } = merging;
        let (title, body) = message.split_once("\n\n").unwrap_or((message, ""));
        let order = json!({
            "Do": settings.merge_method(*squash),
            "head_commit_id": head,
            "MergeTitleField": format!("{title} (#{number})"),
            "MergeMessageField": body,
            "delete_branch_after_merge": settings.default_delete_branch_after_merge,
        });
        // It refuses some merges with 500.
        http.send(Method::POST, &format!("pulls/{number}/merge"), &order)
            .map(drop)
            .map_err(|error| if has_status(&error, 500) { Error { code: Code::ForgeRefused, ..error } } else { error })
    }

    /// A label that does not exist is dropped from the filter, so this may be every open issue.
    fn labelled(&self, http: &mut Http, label: &str) -> Result<Vec<IssueAnswer>> {
        http.list(&format!("issues?state=open&type=issues&labels={}", escaped(label)), None)
    }

    fn blockers(&self, http: &mut Http, issue: u64) -> Result<Vec<IssueAnswer>> {
        match http.list(&format!("issues/{issue}/dependencies"), None) {
            // The repository has dependencies turned off.
            Err(error) if error.code == Code::ForgeNotFound => Ok(Vec::new()),
            blockers => blockers,
        }
    }

    fn last_edits(&self, http: &mut Http, issues: &[&IssueAnswer]) -> Result<Vec<LastEdit>> {
        Ok(issues
            .iter()
            .map(|issue| last_edit(http, issue).unwrap_or(LastEdit::NoLaterThan(issue.updated_at)))
            .collect())
    }
}
