// GitHub's published descriptions of its API. Every request and every answer of the stand-in is held to them.
import fs from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(`${process.env.LANEMUX_REAL_INSTALL}/forges/`);
const published = (file) => JSON.parse(fs.readFileSync(`${process.env.LANEMUX_REAL_INSTALL}/forges/node_modules/@octokit/${file}`));

export const graphql = require("graphql");
export const schema = graphql.buildClientSchema(published("graphql-schema/schema.json"), { assumeValid: true });

const api = published("openapi/generated/api.github.com.json");
const ajv = new (require("ajv"))({ strict: false, validateFormats: false, validateSchema: false, logger: false });

const resolved = (node) => (node.$ref ? resolved(node.$ref.split("/").slice(1).reduce((all, key) => all[key], api)) : node);

// OpenAPI's `nullable` and `$ref` as plain JSON Schema.
const plainOnes = new Map();
function plain(node) {
  if (Array.isArray(node)) return node.map(plain);
  if (node === null || typeof node !== "object") return node;
  if (typeof node.$ref === "string") {
    if (!plainOnes.has(node.$ref)) plainOnes.set(node.$ref, plain(resolved(node)));
    return plainOnes.get(node.$ref);
  }
  const { nullable, discriminator, example, examples, ...rest } = node;
  const own = Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, plain(value)]));
  return nullable === true ? { orNull: own, anyOf: [own, { type: "null" }] } : own;
}

const PLACEHOLDERS = { string: "", integer: 0, number: 0, boolean: false, array: [], object: {} };

// Adds the required fields that `value` lacks. A field that the description does not have is an error, so none can be invented.
function completed(shape, value, place) {
  if (shape.orNull) return (value ?? null) === null ? null : completed(shape.orNull, value, place);
  if (shape.allOf) {
    const properties = Object.assign({}, ...shape.allOf.map((part) => part.properties));
    const required = shape.allOf.flatMap((part) => part.required ?? []);
    return completed({ ...shape.allOf[0], properties, required }, value, place);
  }
  const choices = shape.properties ? undefined : (shape.oneOf ?? shape.anyOf);
  for (const choice of choices ?? []) {
    try {
      return completed(choice, value, place);
    } catch {
      // The next one may fit.
    }
  }
  if (choices) throw new Error(`${place} fits none of its shapes`);
  if (value === undefined) value = shape.enum?.[0] ?? PLACEHOLDERS[shape.type ?? "object"];
  if (Array.isArray(value)) return value.map((item) => completed(shape.items, item, `${place}[]`));
  if (value === null || typeof value !== "object") {
    if (shape.type === "object" || (shape.enum && !shape.enum.includes(value))) throw new Error(`${place} cannot be ${value}`);
    return value;
  }
  const given = Object.keys(value).filter((key) => value[key] !== undefined);
  const field = (key) => {
    if (!shape.properties?.[key]) throw new Error(`${place} has no field ${key}`);
    return [key, completed(shape.properties[key], value[key], `${place}.${key}`)];
  };
  return Object.fromEntries([...new Set([...given, ...(shape.required ?? [])])].map(field));
}

const validators = new Map();
function conforming(node, value, place) {
  if (!validators.has(node)) validators.set(node, [plain(node), ajv.compile(plain(node))]);
  const [shape, isValid] = validators.get(node);
  const whole = completed(shape, value, place);
  if (!isValid(place.endsWith("request") ? value : whole)) throw new Error(`${place}: ${ajv.errorsText(isValid.errors)}`);
  return whole;
}

// `route` is like `GET /repos/{owner}/{repo}`.
export function operation(route) {
  const [method, path] = route.split(" ");
  const found = api.paths[path]?.[method.toLowerCase()];
  if (!found) throw new Error(`GitHub has no ${route}`);
  const parameters = (found.parameters ?? []).map(resolved);
  const jsonOf = (part) => part && resolved(part).content?.["application/json"]?.schema;
  return {
    checkRequest(query, body) {
      for (const [name, value] of query) {
        const shape = parameters.find((one) => one.in === "query" && one.name === name)?.schema;
        if (!shape || shape.enum?.includes(value) === false) throw new Error(`${route} takes no ${name}=${value}`);
      }
      if (body !== undefined) conforming(jsonOf(found.requestBody), body, `${route} request`);
    },
    // Any call may be refused, though the description lists only some of the refusals.
    answer(status, value) {
      if (status >= 400 || status === 302) return value;
      return conforming(jsonOf(found.responses[status]), value, `${route} answer`);
    },
  };
}
