// A model server whose every reply is chosen by the test that started it.
//
// It prints its URL, then one line per request: {id, body}. The request stays
// open until a line {id, reply} arrives on stdin, `reply` being an aimock
// response. aimock renders that in whichever API the agent speaks. A reply
// {failure, status} is sent as it is, and {hangUp} ends the connection.
import { once } from "node:events";
import http from "node:http";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

const { LLMock } = createRequire(`${process.argv[2]}/core/`)("@copilotkit/aimock");
const renderer = new LLMock({ host: "127.0.0.1", port: 0 });
await renderer.start();

const waiting = new Map();
let lastId = 0;
let refusal;

async function chooseReply(id, body) {
  // Agents offer no tools when they ask for a title, which no test cares about.
  if (!body.tools?.length) return { content: '{"title": "A test"}' };
  if (refusal) return refusal;
  console.log(JSON.stringify({ id, body }));
  const reply = await new Promise((resolve) => waiting.set(id, resolve));
  // Claude retries a refused request in several forms before it gives up.
  if (reply.error) refusal = reply;
  return reply;
}

// The Responses API names an MCP tool by namespace and name. aimock knows only
// names, so a test writes `namespace::name`.
const splitNamespaces = (events) => events.replaceAll(/"name":"(\w+)::/g, '"namespace":"$1","name":"');

// Tests get the request from here and not from aimock, whose normalised copy
// leaves parts out: a test must be able to say that a text was not sent at all.
const server = http.createServer(async (request, response) => {
  const id = String(++lastId);
  const body = await text(request).catch(() => "");
  if (!body || /count_?tokens/i.test(request.url)) return response.writeHead(404).end();

  const reply = await chooseReply(id, JSON.parse(body));
  if (reply.hangUp) return request.socket.destroy();
  if (reply.failure) {
    response.writeHead(reply.status, { "content-type": "application/json", "x-should-retry": "false" });
    return response.end(JSON.stringify(reply.failure));
  }
  renderer.addFixture({ match: { context: id }, response: reply });
  const rendered = await fetch(renderer.url + request.url, {
    method: "POST",
    headers: { "content-type": "application/json", "x-aimock-context": id },
    body,
  });
  response.writeHead(rendered.status, { "content-type": rendered.headers.get("content-type") });
  response.end(splitNamespaces(await rendered.text()));
});
await once(server.listen(0, "127.0.0.1"), "listening");
console.log(`http://127.0.0.1:${server.address().port}`);

for await (const line of createInterface({ input: process.stdin })) {
  const { id, reply } = JSON.parse(line);
  waiting.get(id)(reply);
}
process.exit();
