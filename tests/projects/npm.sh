# shellcheck shell=sh
# An npm project with a lock file and a pre-commit hook, and what a worker does in it.

# Usage: make_package NAME SOURCE [MORE_OF_THE_MANIFEST]
make_package() {
    mkdir -p vendor "$HOME/sources/$1/package"
    printf '{"name": "%s", "version": "1.0.0"%s}\n' "$1" "${3:-}" >"$HOME/sources/$1/package/package.json"
    printf '%s\n' "$2" >"$HOME/sources/$1/package/index.js"
    tar -czf "vendor/$1.tgz" -C "$HOME/sources/$1" package
}

make_project() {
    printf '%s\n' offline=true audit=false fund=false update-notifier=false >"$HOME/.npmrc"
    for package in money tax tip; do make_package "$package" 'exports.rate = 2;'; done
    make_package tidy '#!/usr/bin/env node
const fs = require("node:fs");
for (const file of process.argv.slice(2)) {
    fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(/ +$/gm, ""));
}' ', "bin": "index.js"'

    mkdir .githooks src test
    # As with husky, installing the packages installs the hook, and the hook runs one of them.
    cat >package.json <<'END'
{
  "name": "shop",
  "version": "1.0.0",
  "scripts": {
    "prepare": "git config core.hooksPath .githooks",
    "test": "node --test --test-reporter=spec --test-reporter-destination=stdout --test-reporter=tap --test-reporter-destination=report.tap"
  }
}
END
    cat >.githooks/pre-commit <<'END'
#!/bin/sh -e
for file in $(git diff --cached --name-only --diff-filter=d -- 'src/*.js'); do
    if grep -q debugger "$file"; then
        echo "$file has a debugger statement"
        exit 1
    fi
    node_modules/.bin/tidy "$file"
    git add "$file"
done
END
    chmod +x .githooks/pre-commit
    printf '%s\n' node_modules/ report.tap >.gitignore
    write_feature price money
    npm install ./vendor/money.tgz
    npm install --save-dev ./vendor/tidy.tgz
}

# Usage: write_feature NAME PACKAGE
# It writes a module that uses the package, and a test of that module.
write_feature() {
    printf 'exports.total = (amount) => amount * require("%s").rate;\n' "$2" >"src/$1.js"
    cat >"test/$1.test.js" <<END
const { total } = require("../src/$1.js");
require("node:test")("total", () => require("node:assert").ok(total(3) === 6));
END
}

add_dependency() {
    if test -e "vendor/$1.tgz"; then npm install "./vendor/$1.tgz"; else npm install "$1"; fi
}

break_price() {
    replace 'amount \*' 'amount +' src/price.js
}

weaken_test() {
    replace '=== 6' '> 0' test/price.test.js
}

# Usage: publish FOLDER URL
# It moves a dependency to a registry, whose files are in the folder.
publish() {
    mv vendor/tax.tgz "$1"
    version="{\"name\": \"tax\", \"version\": \"1.0.0\", \"dist\": {\"tarball\": \"$2/tax.tgz\"}}"
    echo "{\"name\": \"tax\", \"dist-tags\": {\"latest\": \"1.0.0\"}, \"versions\": {\"1.0.0\": $version}}" >"$1/tax"
    rm "$HOME/.npmrc"
    printf '%s\n' "registry=$2" audit=false fund=false >.npmrc
}
