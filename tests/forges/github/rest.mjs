// The calls of GitHub's REST API that lanemux and the tests make. Each gives a status and what it knows of the answer.
import * as model from "./model.mjs";

const { PATH, RIGHTS, Refusal, found, nextId, now, state } = model;

const user = (login) => ({ login, type: "User" });
const comment = ({ id, user: by, body }) => ({ id, user: user(by), body });
const link = (one) => `${state.url}/${PATH}/${one.branch ? "pull" : "issues"}/${one.number}`;

function common(one) {
  const { id, number, title, body = null, updatedAt } = one;
  const labels = one.labels.map((name) => ({ name }));
  return { id, number, title, body, labels, state: one.state, user: user(one.user), updated_at: updatedAt, html_url: link(one) };
}

const issue = (one) => ({ ...common(one), pull_request: one.branch && {} });
const side = (ref, sha = "") => ({ ref, sha, label: `owner:${ref}`, repo: { id: 1 } });
const pull = (one) => ({ ...common(one), head: side(one.branch, one.head), base: side(one.base, model.branches[one.base]) });
const review = (one) => ({ ...comment(one), state: one.state, commit_id: one.commit });
const status = ({ sha, ...one }) => one;
const checkRun = (one) => ({
  ...one,
  app: { slug: "github-actions" },
  check_suite: { id: Number(one.external_id ?? 0) },
  html_url: `${state.url}/${PATH}/actions/runs/1/job/${one.id}`,
});
const workflowRun = (one) => ({ ...one, check_suite_id: one.id, workflow_id: 1, name: "CI", event: "pull_request" });
const commitOf = (ref) => model.branches[ref] ?? ref;
const hasState = (one, query) => [one.state, "all"].includes(query.get("state") ?? "open");

function touched(one, fields) {
  return Object.assign(one, fields, { updatedAt: now() });
}

function requireWriter(by) {
  if (RIGHTS[by] === "read") throw new Refusal(403, "Must have push access");
}

function noted(one, by, event, details) {
  touched(one).events.push({ id: nextId(), event, actor: user(by), created_at: now(), ...details });
}

const R = "/repos/{owner}/{repo}";

export const routes = {
  "GET /user": ({ by }) => [200, user(by)],
  [`GET ${R}`]: ({ by }) => [200, { full_name: PATH, permissions: { admin: RIGHTS[by] === "admin", push: RIGHTS[by] !== "read" } }],
  [`GET ${R}/collaborators/{username}/permission`]: ({ username }) => [200, { permission: found(RIGHTS[username]) }],
  [`GET ${R}/branches/{branch}`]: ({ branch }) => [200, { name: found(model.branches[branch]) && branch, protection: {} }],
  [`GET ${R}/rules/branches/{branch}`]: ({ branch, page }) => {
    const parameters = { required_status_checks: state.settings.required.map((context) => ({ context })) };
    return [200, page(branch === "main" ? [{ type: "required_status_checks", parameters }] : [])];
  },
  [`GET ${R}/labels`]: ({ page }) => [200, page(state.labels.map((name) => ({ name })))],
  [`POST ${R}/labels`]: ({ body }) => [201, { name: state.labels.push(body.name) && body.name }],

  [`GET ${R}/issues`]: ({ query, page }) => {
    const hasLabel = (one) => !query.has("labels") || one.labels.includes(query.get("labels"));
    return [200, page(state.issues.filter((one) => hasState(one, query) && hasLabel(one)).reverse().map(issue))];
  },
  [`POST ${R}/issues`]: ({ by, body }) => [201, issue(model.add(by, { title: body.title, body: body.body }))],
  [`PATCH ${R}/issues/comments/{comment_id}`]: ({ comment_id, body }) => {
    const own = found(state.issues.flatMap((one) => one.comments).find((one) => one.id === Number(comment_id)));
    return [200, comment(Object.assign(own, body))];
  },
  [`GET ${R}/issues/{issue_number}`]: ({ subject }) => [200, issue(subject)],
  [`PATCH ${R}/issues/{issue_number}`]: ({ by, subject, body }) => {
    if (body.title) noted(subject, by, "renamed", { rename: { from: subject.title, to: body.title } });
    return [200, issue(touched(subject, { ...body, editedAt: body.body ? now() : subject.editedAt }))];
  },
  [`POST ${R}/issues/{issue_number}/labels`]: ({ by, subject, body }) => {
    requireWriter(by);
    for (const name of body.labels) noted(subject, by, "labeled", { label: { name: subject.labels.push(name) && name } });
    return [200, issue(subject).labels];
  },
  [`DELETE ${R}/issues/{issue_number}/labels/{name}`]: ({ by, subject, name }) => {
    noted(subject, by, "unlabeled", { label: { name } });
    return [200, issue(Object.assign(subject, { labels: subject.labels.filter((own) => own !== name) })).labels];
  },
  [`GET ${R}/issues/{issue_number}/timeline`]: ({ subject, page }) => [200, page(subject.events)],
  [`GET ${R}/issues/{issue_number}/comments`]: ({ subject, page }) => [200, page(subject.comments.map(comment))],
  [`POST ${R}/issues/{issue_number}/comments`]: ({ by, subject, body }) => {
    if (body.body.length > 65536) throw new Refusal(422, "Body is too long");
    touched(subject).comments.push({ id: nextId(), user: by, ...body });
    return [201, comment(subject.comments.at(-1))];
  },
  [`GET ${R}/issues/{issue_number}/dependencies/blocked_by`]: ({ subject, page }) => [200, page(subject.blockers.map(issue))],
  [`POST ${R}/issues/{issue_number}/dependencies/blocked_by`]: ({ subject, body }) => {
    subject.blockers.push(found(state.issues.find((one) => one.id === body.issue_id)));
    return [201, issue(subject)];
  },

  [`GET ${R}/pulls`]: ({ query, page }) => {
    const isWanted = (one) => one.branch && hasState(one, query) && [null, `owner:${one.branch}`].includes(query.get("head"));
    return [200, page(state.issues.filter(isWanted).reverse().map(pull))];
  },
  [`POST ${R}/pulls`]: ({ by, body: { head, base, title, body } }) => {
    const isTaken = model.openPulls().some((other) => other.branch === head && other.base === base);
    const [from, to] = [model.branches[base], model.branches[head]];
    if (isTaken || !from || !to || from === to) throw new Refusal(422, "Validation Failed");
    return [201, pull(model.add(by, { title, body, base, branch: head, head: to }))];
  },
  [`GET ${R}/pulls/{pull_number}`]: ({ subject }) => [200, { ...pull(subject), merged: Boolean(subject.mergeCommit) }],
  [`PATCH ${R}/pulls/{pull_number}`]: ({ subject, body }) => [200, pull(touched(subject, body))],
  [`GET ${R}/pulls/{pull_number}/reviews`]: ({ subject, page }) => [200, page(subject.reviews.map(review))],
  [`POST ${R}/pulls/{pull_number}/reviews`]: ({ by, subject, body }) => {
    const states = { APPROVE: "APPROVED", REQUEST_CHANGES: "CHANGES_REQUESTED", COMMENT: "COMMENTED" };
    const given = { id: nextId(), user: by, body: body.body, state: states[body.event], commit: subject.head };
    touched(subject).reviews.push(given);
    subject.lineComments.push(...(body.comments ?? []).map((one) => ({ ...one, id: nextId(), user: by, review: given.id })));
    return [200, review(given)];
  },
  [`GET ${R}/pulls/{pull_number}/comments`]: ({ subject, page }) => {
    const onLine = (one) => ({ ...comment(one), path: one.path, pull_request_review_id: one.review, diff_hunk: "@@ -0,0 +1 @@" });
    return [200, page(subject.lineComments.map(onLine))];
  },
  [`PUT ${R}/pulls/{pull_number}/merge`]: ({ subject, body }) => {
    if (state.settings.hasQueue) throw new Refusal(405, "Changes must be made through the merge queue");
    model.requireMergeable(subject, body.sha);
    model.merge(subject, body.merge_method, `${body.commit_title ?? subject.title}\n\n${body.commit_message ?? ""}`);
    return [200, { merged: true, sha: subject.mergeCommit }];
  },

  [`GET ${R}/commits/{ref}/status`]: ({ ref, page }) => [200, { statuses: page(model.statusesOf(commitOf(ref)).map(status)) }],
  [`POST ${R}/statuses/{sha}`]: ({ sha, body }) => [201, status(state.statuses[state.statuses.push({ ...body, sha }) - 1])],
  [`GET ${R}/commits/{ref}/check-runs`]: ({ ref, page }) => [200, { check_runs: page(model.checkRunsOf(commitOf(ref)).map(checkRun)) }],
  [`POST ${R}/check-runs`]: ({ body }) => [201, checkRun(state.checkRuns[state.checkRuns.push({ ...body, id: nextId() }) - 1])],
  [`GET ${R}/actions/runs`]: ({ query, page }) => [200, { workflow_runs: page(model.workflowsOf(query.get("head_sha")).map(workflowRun)) }],
  // The link is on another host, which must not get the token.
  [`GET ${R}/actions/jobs/{job_id}/logs`]: ({ job_id }) => [302, `${state.url.replace("127.0.0.1", "127.0.0.2")}/logs/${job_id}`],
};
