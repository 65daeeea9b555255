//! The source keeps to the map in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const MAP: &str = include_str!("../../docs/architecture.md");

/// The words of the map's last column that name no module, each with what gives it away in the code.
const KNOWLEDGE: [(&str, &str); 5] = [
    ("files", r"\bfs::|std::fs\b|\bFile::"),
    ("processes", r"std::process|\bnix::"),
    ("sockets", r"unix::net|std::net|\btokio\b"),
    ("the clock", r"Time::now|Instant::now"),
    ("vendors", r"(?i)\b(claude|codex|gemini|opencode|qwen|kimi)\b"),
];

/// The code of each top-level module, without its tests and comments.
fn modules() -> BTreeMap<String, String> {
    let mut modules = BTreeMap::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = entry.unwrap().path();
        modules.insert(path.file_stem().unwrap().to_str().unwrap().to_owned(), code_in(&path));
    }
    modules.remove("main");
    modules
}

fn code_in(path: &Path) -> String {
    if matches!(path.file_stem().unwrap().to_str(), Some("tests" | "simulation")) {
        return String::new();
    }
    if path.is_dir() {
        let files: Vec<PathBuf> = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()).collect();
        return files.iter().map(|file| code_in(file)).collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return String::new();
    }
    let source = fs::read_to_string(path).unwrap();
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    code.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

/// The modules that `crate::a` and `crate::{a, b::c}` name.
fn imports(code: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for path in Regex::new(r"crate::(\{[^;]*|\w+)").unwrap().captures_iter(code) {
        for item in path[1].trim_start_matches('{').split(',') {
            found.insert(item.trim().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect());
        }
    }
    found
}

/// Each module of the map, with the words of its last column.
fn map() -> BTreeMap<String, Vec<String>> {
    let table = MAP.split("## The map").nth(1).unwrap().split("\n## ").next().unwrap();
    let bare = |word: &str| word.trim().trim_matches('`').trim_end_matches('/').trim_end_matches(".rs").to_owned();
    let mut rows = BTreeMap::new();
    for row in table.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<_> = row.split('|').collect();
        for module in cells[1].split(',') {
            rows.insert(bare(module), cells[3].split(',').map(bare).collect());
        }
    }
    rows
}

#[test]
fn the_map_has_every_module_and_no_other() {
    assert_eq!(map().keys().collect::<Vec<_>>(), modules().keys().collect::<Vec<_>>());
}

#[test]
fn no_module_knows_what_the_map_says_it_must_not() {
    let modules = modules();
    let mut breaches = Vec::new();
    for (module, forbidden) in map() {
        let code = &modules[&module];
        let mut imported = imports(code);
        imported.retain(|other| *other != module && modules.contains_key(other));
        for word in forbidden {
            let is_known = match KNOWLEDGE.iter().find(|(name, _)| *name == word) {
                Some((_, sign)) => Regex::new(sign).unwrap().is_match(code),
                None if word == "any module" => !imported.is_empty(),
                None if modules.contains_key(&word) => imported.contains(&word),
                None => panic!("the map says that {module} must not know of `{word}`, which this test cannot check"),
            };
            if is_known {
                breaches.push(format!("{module} knows of {word}"));
            }
        }
    }
    assert_eq!(breaches, [""; 0]);
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut left: BTreeMap<_, _> = modules().into_iter().map(|(name, code)| (name, imports(&code))).collect();
    assert!(left["hub"].contains("session") && left["hub"].contains("platform"), "imports are not being found");
    loop {
        let is_leaf = |name: &&String| left[*name].iter().all(|other| other == *name || !left.contains_key(other));
        let Some(leaf) = left.keys().find(is_leaf).cloned() else { break };
        left.remove(&leaf);
    }
    assert!(left.is_empty(), "these are in a circle, or import one that is: {:?}", left.keys());
}
