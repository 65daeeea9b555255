// Runs an ACP agent, and checks each of its frames against the protocol's JSON schema.
//
// Usage: wiretap.mjs INSTALL RECORD COMMAND...
// It appends a line to RECORD for each frame: {client, answers, frame, errors}. `client` is the
// pid of the program that started it, and `answers` the method that a response belongs to.
import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [install, record, program, ...args] = process.argv.slice(2);
const require = createRequire(`${install}/clients/`);
const schema = require("./node_modules/@agentclientprotocol/sdk/schema/v1/schema.json");
const Ajv = require("ajv/dist/2020");
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, "acp");

function errorsIn(value, definition) {
  if (!definition) return ["the schema has no such message"];
  const validate = ajv.getSchema(`acp#/$defs/${definition}`);
  return validate(value) ? [] : validate.errors;
}

function definitionOf(method, suffix) {
  return Object.keys(schema.$defs).find((name) => schema.$defs[name]["x-method"] === method && name.endsWith(suffix));
}

// The schema's own top level takes any frame for an extension, so each is checked by its method.
function check(frame, answers) {
  if (frame.jsonrpc !== "2.0") return ["it is not JSON-RPC 2.0"];
  if (frame.method) return errorsIn(frame.params, definitionOf(frame.method, "id" in frame ? "Request" : "Notification"));
  if (frame.error) return errorsIn(frame.error, "Error");
  return errorsIn(frame.result, definitionOf(answers, "Response"));
}

const agent = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
const client = process.ppid;
const methods = new Map();

createInterface({ input: process.stdin })
  .on("line", (line) => {
    const { id, method } = JSON.parse(line);
    if (method) methods.set(id, method);
    agent.stdin.write(`${line}\n`);
  })
  .on("close", () => agent.stdin.end());

createInterface({ input: agent.stdout }).on("line", (line) => {
  const frame = JSON.parse(line);
  const answers = frame.method ? null : methods.get(frame.id);
  appendFileSync(record, `${JSON.stringify({ client, answers, frame, errors: check(frame, answers) })}\n`);
  process.stdout.write(`${line}\n`);
});

agent.on("close", (code) => process.exit(code));
