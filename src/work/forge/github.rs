//! GitHub. One GraphQL query shows which of many pull requests and issues have changed, and only those are read in full.

use std::collections::{BTreeMap, BTreeSet};

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::dialect::{BranchRules, Dialect, Glance};
use super::http::{Http, escaped};
use crate::base::error::{Code, Error, Result};
use crate::base::text::{clip, one_line};
use crate::base::time::Time;
use crate::core::forge::answers::{
    CheckRun, IssueAnswer, LineComment, Permission, PullAnswer, RepositoryAnswer, Review, Status,
};
use crate::core::forge::issues::LastEdit;
use crate::core::forge::refusals::is_final;
use crate::core::forge::{Merging, Pull, PullState, Run};

/// One query names this many. With five lists in each, it then costs three points of the hour's 5,000.
const PER_QUERY: usize = 50;

const OF_PULL: &str = "state updatedAt isDraft mergeable reviewDecision isInMergeQueue headRefOid baseRefName
    baseRef { target { oid } } mergeCommit { oid } comments { totalCount } reviews { totalCount }
    commits(last: 1) { nodes { commit { checkSuites(last: 30) { nodes { status } } statusCheckRollup { state contexts {
        checkRunCountsByState { state count } statusContextCountsByState { state count } } } } } }";
const OF_ISSUE: &str = "state updatedAt comments { totalCount } labels { totalCount }";

pub struct GitHub;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullNode {
    state: String,
    is_draft: bool,
    mergeable: Option<String>,
    review_decision: Option<String>,
    is_in_merge_queue: bool,
    head_ref_oid: String,
    base_ref_name: String,
    base_ref: Option<Ref>,
    merge_commit: Option<Commit>,
}

#[derive(Deserialize)]
struct Ref {
    target: Commit,
}

#[derive(Deserialize)]
struct Commit {
    oid: String,
}

fn graphql(http: &mut Http, query: &str, variables: &Value) -> Result<Value> {
    let address = format!("{}/graphql", http.repository.api().trim_end_matches("/v3"));
    let body = json!({ "query": query, "variables": variables });
    if query.starts_with("mutation") { http.send(Method::POST, &address, &body) } else { http.query(&address, &body) }
}

fn first_error(answer: &Value) -> String {
    clip(&one_line(answer["errors"][0]["message"].as_str().unwrap_or("it has no data")), 500).into()
}

/// These fields of each `issue` or `pullRequest`, in order. One that does not exist is null.
fn nodes(http: &mut Http, kind: &str, fields: &str, numbers: &[u64]) -> Result<Vec<Value>> {
    let mut found = Vec::new();
    for some in numbers.chunks(PER_QUERY) {
        let parts =
            String::from_iter(some.iter().map(|number| format!("n{number}: {kind}(number: {number}) {{ ...F }} ")));
        let on = if kind == "issue" { "Issue" } else { "PullRequest" };
        let query = format!(
            "query($owner: String!, $name: String!) {{ repository(owner: $owner, name: $name) {{ {parts}}} }} \
             fragment F on {on} {{ {fields} }}"
        );
        let (owner, name) = http.repository.owner_and_name();
        let variables = json!({ "owner": owner, "name": name });
        let answer = graphql(http, &query, &variables)?;
        // A field that has failed is null too, which must not pass for its value.
        let failures = Vec::from_iter(answer["errors"].as_array().into_iter().flatten().map(|error| &error["type"]));
        let repository = &answer["data"]["repository"];
        if failures.iter().any(|kind| *kind == "FORBIDDEN" || (*kind == "NOT_FOUND" && repository.is_null())) {
            let why = format!("the token may not read {}: {}", http.repository.path, first_error(&answer));
            return Err(Error::new(Code::ForgeDenied, why).hint("give the token its rights back"));
        }
        if failures.iter().any(|kind| *kind != "NOT_FOUND") || !repository.is_object() {
            return Err(http.strange(&first_error(&answer)));
        }
        found.extend(some.iter().map(|number| repository[format!("n{number}")].clone()));
    }
    Ok(found)
}

fn pull_of(http: &Http, number: u64, mut json: Value) -> Result<(Pull, Option<String>)> {
    if json.is_null() {
        return Err(Error::new(Code::ForgeNotFound, format!("{} has no pull request #{number}", http.repository.path)));
    }
    let node: PullNode = http.read(json.clone())?;
    let state = match (&*node.state, node.merge_commit) {
        ("OPEN", _) => PullState::Open,
        ("CLOSED", _) => PullState::Closed,
        ("MERGED", Some(commit)) => PullState::Merged(commit.oid),
        (state, _) => return Err(http.strange(&format!("#{number} is {state}"))),
    };
    let pull = Pull {
        state,
        head: node.head_ref_oid,
        base: node.base_ref_name,
        base_tip: node.base_ref.map(|base| base.target.oid).unwrap_or_default(),
        is_draft: node.is_draft,
        is_mergeable: node.mergeable.as_deref() == Some("MERGEABLE"),
        is_in_merge_queue: node.is_in_merge_queue,
        lacks_approval: node.review_decision.is_some_and(|decision| decision != "APPROVED"),
        ..Pull::default()
    };
    // These change for all requests whenever the base moves, and nothing else does then.
    for field in ["baseRef", "mergeable"] {
        json[field].take();
    }
    Ok((pull, Some(json.to_string())))
}

/// Older servers, and free plans, refuse some calls.
fn if_offered<T: Default>(answer: Result<T>) -> Result<T> {
    answer.or_else(|error| if is_final(&error) { Ok(T::default()) } else { Err(error) })
}

impl Dialect for GitHub {
    fn glance(&self, http: &mut Http, pulls: &BTreeSet<u64>) -> Result<Glance> {
        let found = nodes(http, "pullRequest", OF_PULL, &Vec::from_iter(pulls.iter().copied()))?;
        Ok(pulls.iter().zip(found).map(|(number, node)| (*number, pull_of(http, *number, node))).collect())
    }

    fn stamps_of_issues(&self, http: &mut Http, issues: &BTreeSet<u64>) -> Result<BTreeMap<u64, String>> {
        let found = nodes(http, "issue", OF_ISSUE, &Vec::from_iter(issues.iter().copied()))?;
        Ok(issues.iter().copied().zip(found.iter().map(Value::to_string)).collect())
    }

    /// `author_association` would not do, since it is no permission.
    fn is_writer(&self, http: &mut Http, login: &str) -> Result<bool> {
        match http.get::<Permission>(&format!("collaborators/{}/permission", escaped(login))) {
            Err(error) if error.code == Code::ForgeNotFound => Ok(false),
            permission => Ok(permission?.may_write()),
        }
    }

    fn rules(&self, http: &mut Http, branch: &str) -> Result<BranchRules> {
        let branch = escaped(branch);
        let protected: Value = if_offered(http.get(&format!("branches/{branch}")))?;
        let rulesets: Vec<Value> = if_offered(http.list(&format!("rules/branches/{branch}"), None))?;
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let mut names = items(&protected["protection"]["required_status_checks"]["contexts"]);
        let of_rulesets = rulesets.iter().flat_map(|rule| items(&rule["parameters"]["required_status_checks"]));
        names.extend(of_rulesets.map(|check| check["context"].clone()));
        Ok(BranchRules { runs: names.iter().filter_map(|name| Some(name.as_str()?.into())).collect(), approvals: 0 })
    }

    fn runs(&self, http: &mut Http, commit: &str) -> Result<Vec<Run>> {
        let statuses: Vec<Status> = http.list(&format!("commits/{commit}/status"), Some("statuses"))?;
        let checks = http.list(&format!("commits/{commit}/check-runs?filter=latest"), Some("check_runs"))?;
        let workflows = if_offered(http.list(&format!("actions/runs?head_sha={commit}"), Some("workflow_runs")))?;
        Ok(statuses.into_iter().map(Status::into_run).chain(CheckRun::into_runs(checks, &workflows)).collect())
    }

    fn job_of(&self, _: &mut Http, _: &str, run: &Run) -> Option<u64> {
        run.job
    }

    fn line_comments(&self, http: &mut Http, pull: u64, _: &[Review]) -> Result<Vec<LineComment>> {
        http.list(&format!("pulls/{pull}/comments"), None)
    }

    fn pulls_from(&self, http: &mut Http, branch: &str, _: Time) -> Result<Vec<PullAnswer>> {
        let head = escaped(&format!("{}:{branch}", http.repository.owner_and_name().0));
        http.list(&format!("pulls?state=all&head={head}"), None)
    }

    fn merge(&self, http: &mut Http, merging: &Merging, settings: &RepositoryAnswer) -> Result<()> {
        let Merging { number, head, squash, message, .. } = merging;
        let node = nodes(http, "pullRequest", "id isMergeQueueEnabled", &[*number])?.remove(0);
        if node["isMergeQueueEnabled"] == true {
            let enqueue = "mutation($id: ID!, $head: GitObjectID) { \
                enqueuePullRequest(input: { pullRequestId: $id, expectedHeadOid: $head }) { mergeQueueEntry { id } } }";
            let answer = graphql(http, enqueue, &json!({ "id": node["id"], "head": head }))?;
            return match answer.get("errors") {
                None => Ok(()),
                Some(_) => {
                    Err(Error::new(Code::ForgeRefused, format!("the merge queue refuses: {}", first_error(&answer))))
                }
            };
        }
        let (title, body) = message.split_once("\n\n").unwrap_or((message, ""));
        let (method, title) = (settings.merge_method(*squash), format!("{title} (#{number})"));
        let order = json!({ "sha": head, "merge_method": method, "commit_title": title, "commit_message": body });
        http.send(Method::PUT, &format!("pulls/{number}/merge"), &order).map(drop)
    }

    fn labelled(&self, http: &mut Http, label: &str) -> Result<Vec<IssueAnswer>> {
        http.list(&format!("issues?state=open&labels={}", escaped(label)), None)
    }

    fn blockers(&self, http: &mut Http, issue: u64) -> Result<Vec<IssueAnswer>> {
        if_offered(http.list(&format!("issues/{issue}/dependencies/blocked_by"), None))
    }

    fn last_edits(&self, http: &mut Http, issues: &[&IssueAnswer]) -> Result<Vec<LastEdit>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Edited {
            last_edited_at: Option<Time>,
        }
        let found = nodes(http, "issue", "lastEditedAt", &Vec::from_iter(issues.iter().map(|issue| issue.number)))?;
        let read = |node| Ok(http.read::<Edited>(node)?.last_edited_at.map_or(LastEdit::Never, LastEdit::At));
        found.into_iter().map(read).collect()
    }
}
