// What the stand-in knows: one bare repository, with its issues, its pull requests and the results of its CI.
import { spawnSync } from "node:child_process";

export const PATH = "owner/shop";
export const RIGHTS = { owner: "admin", bot: "write", ci: "write", mate: "write", stranger: "read" };

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const state = {
  url: "",
  issues: [],
  labels: [],
  statuses: [],
  checkRuns: [],
  // The tests change these.
  settings: { required: [], hasQueue: false, deletesBranches: false, isUndecided: false, trouble: null, workflows: [] },
};

let lastId = 1000;
export const nextId = () => ++lastId;
export const now = () => new Date().toISOString().replace(/\.\d+Z/, "Z");

function git(...words) {
  const identity = ["-c", "user.name=GitHub", "-c", "user.email=github@example.com"];
  const { status, stdout } = spawnSync("git", ["--git-dir", process.argv[2], ...identity, ...words], { encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

export let branches = {};

// Call it before each request, since pushes go straight to the repository.
export function readBranches() {
  const lines = git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").split("\n");
  branches = Object.fromEntries(lines.map((line) => line.split(" ")));
  for (const pull of openPulls()) {
    const head = branches[pull.branch];
    if (!head || !branches[pull.base]) Object.assign(pull, { state: "closed", updatedAt: now() });
    else if (head !== pull.head) Object.assign(pull, { head, updatedAt: now(), isQueued: false });
  }
}

export const openPulls = () => state.issues.filter((one) => one.branch && one.state === "open");

export function found(thing) {
  if (!thing) throw new Refusal(404, "Not Found");
  return thing;
}

export const issue = (number) => found(state.issues[number - 1]);
export const pull = (number) => found(issue(number).branch && issue(number));

export function add(user, fields) {
  const lists = { labels: [], comments: [], events: [], blockers: [], reviews: [], lineComments: [] };
  const added = { id: nextId(), number: state.issues.length + 1, user, state: "open", updatedAt: now(), ...lists, ...fields };
  state.issues.push(added);
  return added;
}

const latest = (all, ...keys) => [...new Map(all.map((one) => [keys.map((key) => one[key]).join(), one])).values()];
export const statusesOf = (sha) => latest(state.statuses.filter((one) => one.sha === sha), "context");
// A test gives a check run's suite as its external id. A run replaces only an earlier one of its own suite.
export const checkRunsOf = (sha) => latest(state.checkRuns.filter((one) => one.head_sha === sha), "name", "external_id");
export const workflowsOf = (sha) => state.settings.workflows.filter((one) => one.head_sha === sha);

export function reviewDecision({ reviews }) {
  const verdicts = latest(reviews.filter((one) => one.state !== "COMMENTED" && RIGHTS[one.user] !== "read"), "user");
  return ["CHANGES_REQUESTED", "APPROVED"].find((decision) => verdicts.some((one) => one.state === decision)) ?? null;
}

const mergedTrees = new Map();
function mergedTree({ head, base }) {
  const key = `${branches[base]} ${head}`;
  if (!mergedTrees.has(key)) mergedTrees.set(key, git("merge-tree", "--write-tree", branches[base], head));
  return mergedTrees.get(key);
}

// GitHub works it out in the background, so the first answer after any move is that it does not know.
export function mergeable(pull) {
  const [earlier, present] = [pull.askedAbout, `${branches[pull.base]} ${pull.head}`];
  pull.askedAbout = present;
  return earlier !== present || state.settings.isUndecided || pull.state !== "open" ? null : Boolean(mergedTree(pull));
}

export function requireMergeable(pull, expectedHead) {
  const hasPassed = (name) =>
    statusesOf(pull.head).some((one) => one.context === name && one.state === "success") ||
    checkRunsOf(pull.head).some((one) => one.name === name && one.conclusion === "success");
  if (pull.state !== "open" || !mergedTree(pull)) throw new Refusal(405, "Pull Request is not mergeable");
  if (expectedHead && expectedHead !== pull.head) throw new Refusal(409, "Head branch was modified");
  if (pull.base !== "main") return;
  if (!state.settings.required.every(hasPassed)) throw new Refusal(405, "A required status check is expected");
  if (reviewDecision(pull) === "CHANGES_REQUESTED") throw new Refusal(405, "A reviewer has requested changes");
}

export function merge(pull, method, message) {
  const parents = [branches[pull.base], ...(method === "squash" ? [] : [pull.head])].flatMap((parent) => ["-p", parent]);
  pull.mergeCommit = git("commit-tree", mergedTree(pull), ...parents, "-m", message);
  git("update-ref", `refs/heads/${pull.base}`, pull.mergeCommit);
  Object.assign(pull, { state: "closed", isQueued: false, updatedAt: now() });
  const closings = pull.base === "main" ? `${pull.body}\n${message}`.matchAll(/\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)/gi) : [];
  for (const [, number] of closings) Object.assign(state.issues[number - 1] ?? {}, { state: "closed", updatedAt: now() });
  if (state.settings.deletesBranches) {
    for (const above of openPulls().filter((other) => other.base === pull.branch)) Object.assign(above, { base: pull.base, updatedAt: now() });
    git("update-ref", "-d", `refs/heads/${pull.branch}`);
  }
  readBranches();
}
