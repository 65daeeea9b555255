// Usage: node locks.mjs check|complete LOCK_FILE
//
// For an optional package that its registry does not serve, npm writes an
// entry with no version. `npm ci` accepts that entry until it meets a registry
// that does serve the package, and then fails. `complete` fills such entries
// in, and `check` fails on any entry that another machine could not install.
import fs from "node:fs";

const [action, file] = process.argv.slice(2);
const lock = JSON.parse(fs.readFileSync(file, "utf8"));
const entries = Object.entries(lock.packages).filter(([path]) => path);

// Such a package is a binary for one platform, which its name gives. The
// package that it is nested in pins its version.
function completed(path) {
  const [, parent, name] = path.match(/^(.*)\/node_modules\/(.*)$/);
  const [, os, cpu] = name.match(/-(darwin|linux|win32)-(arm64|x64)/);
  return { version: lock.packages[parent].optionalDependencies[name], cpu: [cpu], optional: true, os: [os] };
}

function fault({ version, resolved, integrity, optional }) {
  if (!/^\d+\.\d+\.\d+/.test(version ?? "")) return "has no exact version";
  if (resolved) return "names a registry";
  if (!integrity && !optional) return "has no checksum";
}

if (action === "complete") {
  for (const [path, entry] of entries) if (!entry.version) lock.packages[path] = completed(path);
  fs.writeFileSync(file, `${JSON.stringify(lock, null, 2)}\n`);
} else {
  for (const [path, entry] of entries.filter(([, entry]) => fault(entry))) {
    console.error(`${file}: ${path} ${fault(entry)}`);
    process.exitCode = 1;
  }
}
