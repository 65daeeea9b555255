// The part of GitHub's GraphQL API that lanemux asks for. It runs on the published schema, which checks each query and each value.
import { graphql, schema } from "./description.mjs";
import * as model from "./model.mjs";

const { state } = model;

const total = (list) => ({ totalCount: list.length });
const commit = (oid) => (oid ? { __typename: "Commit", oid } : null);

function counts(states) {
  return [...new Set(states)].map((own) => ({ state: own.toUpperCase(), count: states.filter((other) => other === own).length }));
}

function rollup(sha) {
  const statuses = model.statusesOf(sha).map((one) => one.state);
  const runs = model.checkRunsOf(sha).map((one) => one.conclusion ?? one.status);
  const all = [...statuses, ...runs];
  const sum = all.includes("failure") ? "FAILURE" : all.every((one) => one === "success") ? "SUCCESS" : "PENDING";
  const contexts = { checkRunCountsByState: counts(runs), statusContextCountsByState: counts(statuses) };
  return all.length ? { state: sum, contexts } : null;
}

const suites = (sha) => ({ nodes: model.workflowsOf(sha).map((one) => ({ status: one.status.toUpperCase() })) });

function common(one) {
  const { id, updatedAt, editedAt: lastEditedAt } = one;
  return { id, updatedAt, lastEditedAt, state: one.state.toUpperCase(), comments: total(one.comments), labels: total(one.labels) };
}

const pullRequest = (one) => ({
  ...common(one),
  ...(one.mergeCommit && { state: "MERGED" }),
  isDraft: false,
  mergeable: () => ({ true: "MERGEABLE", false: "CONFLICTING", null: "UNKNOWN" })[model.mergeable(one)],
  reviewDecision: model.reviewDecision(one),
  isInMergeQueue: Boolean(one.isQueued),
  isMergeQueueEnabled: state.settings.hasQueue,
  headRefOid: one.head,
  baseRefName: one.base,
  baseRef: model.branches[one.base] && { target: commit(model.branches[one.base]) },
  mergeCommit: commit(one.mergeCommit),
  reviews: total(one.reviews),
  commits: { nodes: [{ commit: { statusCheckRollup: rollup(one.head), checkSuites: suites(one.head) } }] },
});

const rootValue = {
  repository: () => ({
    issue: ({ number }) => common(model.issue(number)),
    pullRequest: ({ number }) => pullRequest(model.pull(number)),
  }),
  enqueuePullRequest({ input: { pullRequestId, expectedHeadOid } }) {
    const pull = model.found(state.issues.find((one) => String(one.id) === pullRequestId));
    model.requireMergeable(pull, expectedHeadOid);
    pull.isQueued = true;
    return { mergeQueueEntry: { id: model.nextId() } };
  },
};

// Throws if the query or the answer does not fit the schema.
export function answer({ query, variables }) {
  const { data, errors } = graphql.graphqlSync({ schema, rootValue, source: query, variableValues: variables });
  const refusal = (error) => {
    if (!(error.originalError instanceof model.Refusal)) throw error;
    return { type: error.originalError.status === 404 ? "NOT_FOUND" : "UNPROCESSABLE", message: error.message };
  };
  return { data, errors: errors?.map(refusal) };
}
