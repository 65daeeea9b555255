//! The parts of forges' JSON that lanemux reads. Gitea has copied most of GitHub's shapes, and a field's comment says where
//! the two differ. What decides anything has no default, so that a strange answer is an error.

use serde::{Deserialize, Deserializer};

use super::ci::{Run, RunState};
use crate::base::text::{clip, one_line};
use crate::base::time::Time;

/// Both forges write null for much that is empty.
pub fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A user who has been deleted has no login.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub login: String,
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Clone, Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(default, deserialize_with = "or_empty")]
    pub user: User,
    #[serde(default, deserialize_with = "or_empty")]
    pub body: String,
}

#[derive(Clone, Deserialize)]
pub struct Review {
    #[serde(flatten)]
    pub comment: Comment,
    pub state: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub commit_id: String,
    /// These two are Gitea's. GitHub changes the state of a review that is dismissed.
    #[serde(default)]
    pub dismissed: bool,
    #[serde(default)]
    pub comments_count: u64,
}

/// A comment on a line of the change.
#[derive(Clone, Deserialize)]
pub struct LineComment {
    #[serde(flatten)]
    pub comment: Comment,
    pub pull_request_review_id: Option<u64>,
    pub path: String,
    /// It ends with the line that is meant.
    #[serde(default, deserialize_with = "or_empty")]
    pub diff_hunk: String,
}

#[derive(Clone, Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Clone, Deserialize)]
pub struct IssueAnswer {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub title: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub body: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub user: User,
    #[serde(deserialize_with = "or_empty")]
    pub labels: Vec<Label>,
    pub updated_at: Time,
    /// A pull request is an issue too, and has this.
    pub pull_request: Option<serde::de::IgnoredAny>,
}

impl IssueAnswer {
    pub fn is_open(&self) -> bool {
        self.state != "closed"
    }
}

/// An entry of an issue's timeline.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Event {
    pub id: Option<u64>,
    /// GitHub's word for what has happened, and Gitea's.
    pub event: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// GitHub's word for who has done it, and Gitea's.
    pub actor: Option<User>,
    pub user: Option<User>,
    pub label: Option<Label>,
    /// On Gitea it is `1` for a label that is added.
    pub body: Option<String>,
    pub created_at: Option<Time>,
}

#[derive(Clone, Deserialize)]
pub struct PullAnswer {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub body: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub user: User,
    pub head: Side,
    pub base: Side,
    pub updated_at: Time,
}

#[derive(Clone, Deserialize)]
pub struct Side {
    /// Once the branch is deleted, Gitea has its name only in `label`.
    #[serde(rename = "ref")]
    pub branch: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub label: String,
    pub sha: String,
    pub repo: Option<Id>,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Id {
    pub id: u64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct RepositoryAnswer {
    pub full_name: String,
    pub archived: bool,
    pub permissions: Permissions,
    #[serde(alias = "allow_merge_commits")]
    pub allow_merge_commit: Option<bool>,
    pub allow_squash_merge: Option<bool>,
    /// Gitea leaves this to whoever merges. GitHub does it by itself.
    pub default_delete_branch_after_merge: bool,
}

impl RepositoryAnswer {
    pub fn merge_method(&self, squash: bool) -> &'static str {
        match (self.allow_merge_commit, self.allow_squash_merge) {
            (None | Some(true), Some(false)) => "merge",
            (None | Some(true), _) if !squash => "merge",
            (_, None | Some(true)) => "squash",
            (Some(false), Some(false)) => "rebase",
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Permissions {
    pub admin: bool,
    pub push: bool,
}

#[derive(Deserialize)]
pub struct Permission {
    permission: String,
}

impl Permission {
    pub fn may_write(&self) -> bool {
        matches!(&*self.permission, "write" | "admin" | "owner")
    }
}

/// What CI has posted for a commit, the latest for each name. The forges' own sum of these ignores what is required.
#[derive(Deserialize)]
pub struct Status {
    context: String,
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl Status {
    pub fn into_run(self) -> Run {
        let state = match &*self.state {
            "success" | "skipped" | "warning" => RunState::Passed,
            "failure" | "error" => RunState::Failed,
            _ => RunState::Running,
        };
        run(&self.context, state, self.description, self.target_url)
    }
}

/// GitHub's other kind of result, which its Actions and other apps give.
#[derive(Deserialize)]
pub struct CheckRun {
    pub id: u64,
    name: String,
    status: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Output,
    app: Option<App>,
    check_suite: Option<Id>,
}

/// One run of a workflow of GitHub Actions. Its jobs are the check runs of its suite, and each appears only when it is due.
#[derive(Deserialize)]
pub struct WorkflowRun {
    id: u64,
    workflow_id: u64,
    event: String,
    name: Option<String>,
    status: Option<String>,
    conclusion: Option<String>,
    html_url: String,
    check_suite_id: Option<u64>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

impl CheckRun {
    /// A job's result stands until a later run of its workflow has not skipped that job. A workflow counts by itself between two
    /// of its jobs, and if it has failed before the first. A job that has been cancelled is left out if a later one has its name.
    pub fn into_runs(all: Vec<Self>, workflows: &[WorkflowRun]) -> Vec<Run> {
        let is_of = |one: &Self, workflow: &WorkflowRun| {
            one.check_suite.as_ref().is_some_and(|suite| Some(suite.id) == workflow.check_suite_id)
        };
        let (earlier, latest): (Vec<_>, Vec<_>) = workflows.iter().partition(|one| {
            workflows
                .iter()
                .any(|other| (other.workflow_id, &other.event) == (one.workflow_id, &one.event) && other.id > one.id)
        });
        let by_itself = |workflow: &WorkflowRun| {
            let mut jobs = all.iter().filter(|one| is_of(one, workflow));
            let state = match (workflow.status.as_deref(), workflow.conclusion.as_deref()) {
                (Some("completed"), Some("failure" | "startup_failure")) if jobs.next().is_none() => RunState::Failed,
                (Some("completed"), _) => return None,
                _ if jobs.any(|one| one.state() == RunState::Running) => return None,
                _ => RunState::Running,
            };
            Some(run(workflow.name.as_deref().unwrap_or("a workflow"), state, None, Some(workflow.html_url.clone())))
        };
        let is_replaced = |one: &Self| {
            let mut later = all.iter().filter(|other| other.name == one.name && other.id > one.id);
            let own = earlier.iter().find(|workflow| is_of(one, workflow));
            let is_run_again = |other: &Self| {
                let is_of_same = |workflow: &WorkflowRun| {
                    own.is_some_and(|own| own.workflow_id == workflow.workflow_id) && is_of(other, workflow)
                };
                other.conclusion.as_deref() != Some("skipped") && workflows.iter().any(is_of_same)
            };
            later.any(|other| one.state() == RunState::Cancelled || is_run_again(other))
        };
        let to_run = |one: &Self| {
            let Output { title, summary, text } = &one.output;
            let said = Vec::from_iter([title, summary, text].into_iter().flatten().map(String::as_str)).join("\n");
            let is_of_actions = one.app.as_ref().is_some_and(|app| app.slug.as_deref() == Some("github-actions"));
            Run {
                job: is_of_actions.then_some(one.id),
                ..run(&one.name, one.state(), Some(said), one.html_url.clone())
            }
        };
        all.iter().filter(|one| !is_replaced(one)).map(to_run).chain(latest.into_iter().filter_map(by_itself)).collect()
    }

    fn state(&self) -> RunState {
        match self.conclusion.as_deref().filter(|_| self.status == "completed") {
            Some("success" | "skipped" | "neutral") => RunState::Passed,
            Some("failure" | "timed_out" | "action_required" | "startup_failure") => RunState::Failed,
            Some("cancelled" | "stale") => RunState::Cancelled,
            _ => RunState::Running,
        }
    }
}

fn run(name: &str, state: RunState, description: Option<String>, url: Option<String>) -> Run {
    let (name, url) = (clip(&one_line(name), 200).into(), clip(&one_line(&url.unwrap_or_default()), 500).into());
    Run { name, state, description: clip(&description.unwrap_or_default(), 8 << 10).into(), url, job: None, log: None }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// Each run of one workflow has its conclusion, and that of its one job.
    fn states(runs: &[(&str, Option<&str>)]) -> Vec<RunState> {
        let (mut workflows, mut jobs) = (Vec::new(), Vec::new());
        for (id, (conclusion, of_job)) in runs.iter().enumerate() {
            let workflow = json!({ "id": id, "workflow_id": 1, "event": "pull_request", "status": "completed",
                "conclusion": conclusion, "html_url": "", "check_suite_id": id });
            let job = json!({ "id": id, "name": "test", "status": "completed", "conclusion": of_job, "output": {},
                "check_suite": { "id": id } });
            workflows.push(from_value(workflow).unwrap());
            jobs.extend(of_job.map(|_| from_value(job).unwrap()));
        }
        CheckRun::into_runs(jobs, &workflows).iter().map(|run| run.state).collect()
    }

    #[test]
    fn a_failure_stands_until_its_job_has_really_run_again() {
        let failed = ("failure", Some("failure"));
        assert_eq!(states(&[failed, ("success", Some("success"))]), [RunState::Passed]);
        assert_eq!(states(&[failed, ("skipped", Some("skipped"))]), [RunState::Failed, RunState::Passed]);
        assert_eq!(states(&[("startup_failure", None)]), [RunState::Failed]);
    }
}
