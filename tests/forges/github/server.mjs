// A stand-in for GitHub Enterprise Server. Usage: node server.mjs BARE_REPOSITORY
// It prints its address, and ends with its input. A user's token is `ghp_secret-of-` and their name.
// `/control` takes settings, and gives the calls of the user `bot`, and all that has not fitted GitHub's descriptions.
import { createHash } from "node:crypto";
import http from "node:http";
import { text } from "node:stream/consumers";

import { operation } from "./description.mjs";
import * as graph from "./graph.mjs";
import * as model from "./model.mjs";
import { routes } from "./rest.mjs";

const { Refusal, state } = model;
const [calls, faults] = [[], []];

const table = Object.entries(routes).map(([route, handle]) => {
  const pattern = route.replace(" ", " /api/v3").replace(/\{(\w+)\}/g, "(?<$1>[^/]+)");
  return { pattern: new RegExp(`^${pattern}$`), handle, described: operation(route) };
});

function rest(request, url, by, body) {
  const line = `${request.method} ${url.pathname}`;
  const route = table.find(({ pattern }) => pattern.test(line));
  if (!route) throw new Error(`the stand-in has no ${line}`);
  const { pattern, handle, described } = route;
  const named = Object.fromEntries(Object.entries(pattern.exec(line).groups ?? {}).map(([key, value]) => [key, decodeURIComponent(value)]));
  const [query, headers] = [url.searchParams, {}];
  described.checkRequest(query, body);
  model.found(!named.owner || `${named.owner}/${named.repo}` === model.PATH);
  const page = (all) => {
    const [size, number] = [Math.min(Number(query.get("per_page") ?? 30), 100), Number(query.get("page") ?? 1)];
    if (all.length > size * number) headers.link = `<${state.url}${url.pathname}?page=${number + 1}>; rel="next"`;
    return all.slice(size * (number - 1), size * number);
  };
  const subject = named.pull_number ? model.pull(named.pull_number) : named.issue_number && model.issue(named.issue_number);
  const [status, value] = handle({ ...named, by, body, query, page, subject });
  if (status === 302) return [status, "", { location: value }];
  const json = JSON.stringify(described.answer(status, value));
  if (request.method !== "GET") return [status, json, headers];
  headers.etag = `W/"${createHash("sha1").update(json).digest("hex")}"`;
  return request.headers["if-none-match"] === headers.etag ? [304, "", headers] : [status, json, headers];
}

// A limit ends by itself, and a call before then is a fault.
let limitedUntil = 0;
function trouble(isGraph) {
  const kind = state.settings.trouble;
  if (Date.now() < limitedUntil) faults.push("a call was made during a rate limit");
  if (kind === "html") return [200, "<html>Sign in</html>", { "content-type": "text/html" }];
  if (kind === "down") return [503, "<html>Unicorn</html>", { "content-type": "text/html" }];
  if (kind === "hidden" && isGraph) return [200, { data: { repository: null }, errors: [{ type: "NOT_FOUND", message: "No such repository" }] }];
  if (kind === "revoked") return [401, { message: "Bad credentials" }];
  if (kind !== "primary" && kind !== "secondary") return;
  state.settings.trouble = null;
  limitedUntil = (Math.floor(Date.now() / 1000) + 4) * 1000;
  if (kind === "secondary") return [403, { message: "You have exceeded a secondary rate limit" }, { "retry-after": 4 }];
  const [spent, message] = [{ "x-ratelimit-remaining": 0, "x-ratelimit-reset": limitedUntil / 1000 }, "API rate limit exceeded"];
  return isGraph ? [200, { errors: [{ type: "RATE_LIMITED", message }] }, spent] : [403, { message }, spent];
}

function control({ leavesQueue, ...settings }) {
  Object.assign(state.settings, settings);
  if (leavesQueue) model.readBranches();
  for (const pull of model.openPulls().filter((one) => one.isQueued && leavesQueue)) {
    if (leavesQueue === "merged") model.merge(pull, "merge", pull.title);
    pull.isQueued = false;
  }
  return [200, { calls, faults }];
}

function log(request, id) {
  if (request.headers.authorization) faults.push("the token was sent to the host of the logs");
  const lines = [...Array(5000).fill("compiling"), `the log of job ${id} says boom`, "##[error]exit 1", "Cleaning up"];
  return [200, lines.map((line) => `2027-01-01T00:00:00.0000000Z ${line}\n`).join(""), { "content-type": "text/plain" }];
}

function serve(request, body) {
  const url = new URL(request.url, state.url);
  if (url.pathname === "/control") return control(body ?? {});
  model.readBranches();
  if (url.pathname.startsWith("/logs/")) return log(request, url.pathname.split("/").at(-1));
  const [, by, isWeak] = request.headers.authorization?.match(/ ghp_secret-of-([a-z]+)(-weak)?$/) ?? [];
  if (!model.RIGHTS[by]) throw new Refusal(401, "Bad credentials");
  const isGraph = url.pathname === "/api/graphql";
  const [line, status] = state.settings.failing ?? [];
  if (by === "bot" && `${request.method} ${url.pathname}`.match(line ?? /^$/)) throw new Refusal(status, "It fails");
  if (isWeak && request.method !== "GET" && !isGraph) throw new Refusal(403, "Resource not accessible by personal access token");
  if (by === "bot" && request.headers["x-github-api-version"] !== "2022-11-28") throw new Error("the API's version is not named");
  return (by === "bot" && trouble(isGraph)) || (isGraph ? [200, graph.answer(body)] : rest(request, url, by, body));
}

const server = http.createServer(async (request, response) => {
  let [status, answer, headers, sent] = [];
  try {
    sent = await text(request).catch(() => null);
    if (sent === null) return;
    [status, answer, headers] = serve(request, sent ? JSON.parse(sent) : undefined);
  } catch (error) {
    if (!(error instanceof Refusal)) faults.push(error.stack);
    [status, answer] = [error.status ?? 500, { message: error.message }];
  }
  const line = `${request.method} ${request.url}${sent.includes('"mutation') ? " mutation" : ""}`;
  if (request.headers.authorization?.endsWith("-bot")) calls.push({ line, status });
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(typeof answer === "string" ? answer : JSON.stringify(answer));
});
server.keepAliveTimeout = 0;
server.listen(0, "0.0.0.0", () => console.log((state.url = `http://127.0.0.1:${server.address().port}`)));
process.stdin.on("end", () => process.exit()).resume();
