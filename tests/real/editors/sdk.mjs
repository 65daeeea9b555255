// An editor made of the protocol's own TypeScript SDK. It opens a session and sends one prompt.
//
// Usage: sdk.mjs INSTALL SESSION ON_REQUEST PROMPT COMMAND...
// SESSION is the one to load, or `new`. ON_REQUEST is what it does about a permission request:
// `allow`, `cancel` or `quit`. It prints {sessionId, history, reply, stopReason}.
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";

const [install, session, onRequest, text, program, ...args] = process.argv.slice(2);
const acp = await import(`${install}/clients/node_modules/@agentclientprotocol/sdk/dist/v1/stable/acp.js`);

const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
const said = [];

async function answerRequest({ params }) {
  if (onRequest === "quit") process.exit();
  if (onRequest === "cancel") {
    await agent.notify("session/cancel", { sessionId: params.sessionId });
    return { outcome: { outcome: "cancelled" } };
  }
  const { optionId } = params.options.find((option) => option.kind === "allow_once");
  return { outcome: { outcome: "selected", optionId } };
}

const { agent } = acp
  .client({ name: "test" })
  .onRequest("session/request_permission", answerRequest)
  .onNotification("session/update", ({ params: { update } }) => void said.push(update.content?.text ?? update.title))
  .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));

await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} });
const place = { cwd: process.cwd(), mcpServers: [] };
let sessionId = session;
if (session === "new") {
  ({ sessionId } = await agent.request("session/new", place));
} else {
  await agent.request("session/load", { sessionId, ...place });
}
const history = said.splice(0).join("");
const { stopReason } = await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
console.log(JSON.stringify({ sessionId, history, reply: said.join(""), stopReason }));
child.stdin.end();
