//! What `init` proposes for a repository, given the files at its top.

use serde::{Deserialize, Serialize};
use toml_edit::{Array, DocumentMut, table, value};

/// The keys of `[lane]` that `init` writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// The tools that were recognised, such as `Cargo`.
    pub tools: Vec<String>,
    pub setup: Option<String>,
    pub check: Option<String>,
    pub cache: Vec<String>,
    pub harness: Option<String>,
    pub reviewers: Vec<String>,
    pub leaves_sandbox: bool,
}

/// Gives the text of a file at the repository's top, if it is there.
pub type Reader<'a> = &'a dyn Fn(&str) -> Option<String>;

/// How one tool builds and tests a project.
struct Recipe {
    tool: &'static str,
    setup: Option<String>,
    check: String,
    cache: Option<&'static str>,
}

/// The names under which Python projects list what their tests need, the narrowest first.
const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];

impl Proposal {
    /// A repository with several languages gets the commands of each. A Makefile counts only where nothing else does.
    pub fn for_files(read: Reader) -> Self {
        let mut recipes = Vec::from_iter([cargo(read), node(read), python(read), go(read)].into_iter().flatten());
        if recipes.is_empty() {
            recipes.extend(make(read));
        }
        let chain = |commands: Vec<&str>| Some(commands.join(" && ")).filter(|line| !line.is_empty());
        Self {
            tools: recipes.iter().map(|recipe| recipe.tool.into()).collect(),
            setup: chain(recipes.iter().filter_map(|recipe| recipe.setup.as_deref()).collect()),
            check: chain(recipes.iter().map(|recipe| &*recipe.check).collect()),
            cache: recipes.iter().filter_map(|recipe| recipe.cache.map(String::from)).collect(),
            ..Self::default()
        }
    }

    /// The text of a `.lanemux.toml`.
    pub fn to_toml(&self) -> String {
        let text = |text: &Option<String>| text.as_ref().map(value);
        let list = |items: &[String]| (!items.is_empty()).then(|| value(Array::from_iter(items)));
        let mut file = DocumentMut::new();
        file["lane"] = table();
        for (key, item) in [
            ("harness", text(&self.harness)),
            ("reviewers", list(&self.reviewers)),
            ("setup", text(&self.setup)),
            ("check", text(&self.check)),
            ("cache", list(&self.cache)),
            ("sandbox", self.leaves_sandbox.then(|| value(false))),
        ] {
            item.into_iter().for_each(|item| file["lane"][key] = item);
        }
        file.to_string()
    }
}

fn cargo(read: Reader) -> Option<Recipe> {
    let is_workspace =
        read("Cargo.toml")?.parse::<toml::Table>().is_ok_and(|manifest| manifest.contains_key("workspace"));
    let check = if is_workspace { "cargo test --workspace" } else { "cargo test" };
    Some(Recipe { tool: "Cargo", setup: None, check: check.into(), cache: Some("target") })
}

fn node(read: Reader) -> Option<Recipe> {
    let manifest: serde_json::Value = serde_json::from_str(&read("package.json")?).ok()?;
    let test = manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
    let has = |name| read(name).is_some();
    let (tool, setup) = if has("pnpm-lock.yaml") {
        ("pnpm", "pnpm install --frozen-lockfile")
    } else if has("yarn.lock") {
        ("yarn", if has(".yarnrc.yml") { "yarn install --immutable" } else { "yarn install --frozen-lockfile" })
    } else if has("package-lock.json") || has("npm-shrinkwrap.json") {
        // Unlike `npm ci`, this keeps what is installed already. If it changes the lock file, the check fails.
        ("npm", "npm install --no-audit --no-fund")
    } else {
        ("npm", "npm install --no-audit --no-fund --no-package-lock")
    };
    // This runner waits for changes for ever unless it is told otherwise.
    let once = if test.contains("react-scripts") { "CI=true " } else { "" };
    Some(Recipe { tool, setup: Some(setup.into()), check: format!("{once}{tool} test"), cache: Some("node_modules") })
}

fn python(read: Reader) -> Option<Recipe> {
    let project: toml::Table = read("pyproject.toml").and_then(|text| text.parse().ok()).unwrap_or_default();
    let first_group = |groups: Option<&toml::Value>| {
        TEST_GROUPS.into_iter().find(|name| groups.is_some_and(|groups| groups.get(name).is_some()))
    };
    let extra = first_group(project.get("project").and_then(|project| project.get("optional-dependencies")));
    let group = first_group(project.get("dependency-groups"));
    if let Some(lock) = read("uv.lock") {
        let mut setup = String::from("uv sync --locked");
        setup.extend(extra.map(|extra| format!(" --extra {extra}")));
        setup.extend(group.filter(|group| *group != "dev").map(|group| format!(" --group {group}")));
        let pytest = if lock.contains("\nname = \"pytest\"") { "" } else { " --with pytest" };
        let check = format!("uv run --no-sync{pytest} python -m pytest");
        return Some(Recipe { tool: "uv", setup: Some(setup), check, cache: Some(".venv") });
    }

    let is_package =
        project.contains_key("project") || project.contains_key("build-system") || read("setup.py").is_some();
    let lists = [
        "requirements.txt",
        "requirements-dev.txt",
        "requirements-test.txt",
        "dev-requirements.txt",
        "test-requirements.txt",
        "requirements/test.txt",
        "requirements/tests.txt",
    ];
    let mut wanted =
        Vec::from_iter(lists.into_iter().filter(|name| read(name).is_some()).map(|name| format!("-r {name}")));
    wanted.extend(is_package.then(|| extra.map_or("-e .".into(), |extra| format!("-e '.[{extra}]'"))));
    if wanted.is_empty() {
        return None;
    }
    wanted.extend(group.map(|group| format!("--group {group}")));
    // Only a recent pip knows of groups.
    let upgrade = if group.is_some() { " && .venv/bin/pip install -q --upgrade pip" } else { "" };
    let setup = format!("python3 -m venv .venv{upgrade} && .venv/bin/pip install -q {} pytest", wanted.join(" "));
    // There is no cache, since pip never removes a package that the project has dropped.
    Some(Recipe { tool: "pip", setup: Some(setup), check: ".venv/bin/python -m pytest".into(), cache: None })
}

/// Go keeps its caches outside the checkout.
fn go(read: Reader) -> Option<Recipe> {
    read("go.mod").map(|_| Recipe {
        tool: "Go",
        setup: Some("go mod download".into()),
        check: "go test ./...".into(),
        cache: None,
    })
}

fn make(read: Reader) -> Option<Recipe> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"].into_iter().find_map(read)?;
    let is_target = |target: &&str| {
        let rules =
            makefile.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
        rules
            .filter(|(_, rest)| !rest.starts_with('='))
            .any(|(targets, _)| targets.split_whitespace().any(|name| name == *target))
    };
    let target = ["test", "check", "tests"].into_iter().find(is_target)?;
    Some(Recipe { tool: "make", setup: None, check: format!("make {target}"), cache: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The set-up and the check for these files, with a bar between them.
    fn commands(files: &[(&str, &str)]) -> String {
        let proposal =
            Proposal::for_files(&|name| files.iter().find(|(own, _)| *own == name).map(|(_, text)| text.to_string()));
        format!("{} | {}", proposal.setup.unwrap_or_default(), proposal.check.unwrap_or_default())
    }

    #[test]
    fn the_lock_file_says_which_tool_a_project_uses() {
        let package = ("package.json", r#"{"scripts": {"test": "vitest"}}"#);
        assert_eq!(commands(&[package, ("pnpm-lock.yaml", "")]), "pnpm install --frozen-lockfile | pnpm test");
        assert_eq!(
            commands(&[package, ("yarn.lock", ""), (".yarnrc.yml", "")]),
            "yarn install --immutable | yarn test"
        );
        let project = ("pyproject.toml", "[project]\noptional-dependencies = { docs = [], tests = [] }");
        assert_eq!(
            commands(&[project, ("uv.lock", "")]),
            "uv sync --locked --extra tests | uv run --no-sync --with pytest python -m pytest"
        );
        assert!(commands(&[project]).contains("pip install -q -e '.[tests]' pytest | "));
    }

    #[test]
    fn only_what_has_tests_is_proposed() {
        let makefile = ("Makefile", ".PHONY: test\ntest := 1\nall check: a\n\techo test: a");
        assert_eq!(commands(&[makefile]), " | make check");
        assert_eq!(
            commands(&[makefile, ("Cargo.toml", "[workspace]"), ("go.mod", "")]),
            "go mod download | cargo test --workspace && go test ./..."
        );
        assert_eq!(commands(&[("package.json", "{}"), ("pyproject.toml", "[tool.ruff]"), ("Makefile", "all:")]), " | ");
    }
}
