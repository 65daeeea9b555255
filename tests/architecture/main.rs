//! The source keeps to the map in `docs/architecture.md`.

mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::LazyLock;

use regex::Regex;

use source::{ModulePath, Source};

static SOURCE: LazyLock<Source> = LazyLock::new(Source::read);

/// Each may import only from those before it.
const FOLDERS: [&str; 9] = ["base", "api", "config", "core", "work", "agent", "client", "hub", "front"];

const FILES: &str = r"\bfs::|std::fs\b|\bFile::";
const PROCESSES: &str = r"std::process|\bnix::";
const SOCKETS: &str = r"unix::net|std::net|\btokio\b";
const CLOCK: &str = r"Time::now|Instant::now";
const VENDORS: &str = r"(?i)\b(claude|codex|gemini|opencode|qwen|kimi)\b";

/// What must not appear in the code under each path.
const FORBIDDEN_TEXT: [(&str, &[&str]); 7] = [
    ("core/", &[FILES, PROCESSES, SOCKETS, CLOCK, VENDORS]),
    ("api/wire/", &[FILES, PROCESSES, SOCKETS]),
    ("agent/acp/", &[FILES, PROCESSES, SOCKETS]),
    ("agent/terminal/", &[PROCESSES, SOCKETS]),
    ("agent/provider_limit/", &[FILES, PROCESSES, SOCKETS, CLOCK]),
    ("hub/store/", &[PROCESSES, SOCKETS]),
    ("hub/", &[VENDORS]),
];

/// What the code under each path must not import, although the order of the folders would allow it.
const FORBIDDEN_IMPORTS: [(&str, &[&str]); 12] = [
    ("api/review_box", &["base/", "api/"]),
    ("core/session/", &["config/"]),
    ("work/", &["core/session/"]),
    ("agent/keeper/", &["core/session/"]),
    ("client/", &["core/session/"]),
    ("hub/store/", &["core/policy/", "config/"]),
    ("hub/", &["core/policy/"]),
    ("front/", &["core/session/", "hub/store/"]),
    ("front/mcp/", &["hub/", "front/cli/"]),
    ("front/editors/", &["hub/", "front/cli/"]),
    ("front/dashboard/", &["hub/", "front/cli/"]),
    ("work/runner/", &["work/git/"]),
];

/// Every pair of a file and one that it imports.
fn imports() -> BTreeSet<(&'static ModulePath, ModulePath)> {
    let pairs = SOURCE.files.keys().flat_map(|module| SOURCE.imports(module).into_iter().map(move |to| (module, to)));
    pairs.collect()
}

#[track_caller]
fn assert_none(breaches: impl IntoIterator<Item = String>) {
    let breaches: Vec<_> = breaches.into_iter().collect();
    assert!(breaches.is_empty(), "{} breaches:\n{}", breaches.len(), breaches.join("\n"));
}

#[test]
fn an_import_is_followed_through_reexports_to_its_definition() {
    let path = |text: &str| text.split("::").map(String::from).collect::<ModulePath>();
    // The file says `use crate::api::wire::MessageId`, which `wire` re-exports with a glob.
    assert!(SOURCE.imports(&path("api::wire::result")).contains(&path("base::ids")));
    assert!(SOURCE.imports(&path("front::cli::ls")).contains(&path("api::wire::view")));
    assert!(SOURCE.reexports(&path("client")).contains(&path("client::call")));
}

#[test]
fn src_has_only_the_nine_folders() {
    let entries = fs::read_dir("src").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let expected = FOLDERS.iter().chain(&["main.rs"]).map(|name| name.to_string());
    assert_eq!(entries.collect::<BTreeSet<_>>(), expected.collect());
}

#[test]
fn a_folder_imports_only_from_those_above_it() {
    let rank = |module: &[String]| FOLDERS.iter().position(|folder| module.first().is_some_and(|top| top == folder));
    let mut breaches = Vec::new();
    for (module, file) in SOURCE.files.iter().filter(|(module, _)| !module.is_empty()) {
        let globs = file.globs().iter().filter(|glob| glob[0] == "crate").map(|glob| glob[1..].to_vec());
        for used in SOURCE.imports(module).into_iter().chain(SOURCE.reexports(module)).chain(globs) {
            if rank(&used) > rank(module) {
                breaches.push(format!("{} imports {}", file.name, used.join("::")));
            }
        }
    }
    assert_none(breaches);
}

#[test]
fn no_two_files_import_each_other() {
    let imports = imports();
    let mutual = imports.iter().filter(|(from, to)| *from < to && imports.contains(&(to, (*from).clone())));
    assert_none(mutual.map(|(from, to)| format!("{} and {}", SOURCE.files[*from].name, SOURCE.files[to].name)));
}

#[test]
fn the_parts_of_the_folders_import_each_other_in_no_circle() {
    let mut left: BTreeMap<&[String], BTreeSet<ModulePath>> = BTreeMap::new();
    for (from, to) in imports().into_iter().filter(|(from, to)| from.len() > 2 && to.len() > 2) {
        left.entry(&from[..2]).or_default().extend((from[..2] != to[..2]).then(|| to[..2].to_vec()));
    }
    while let Some(leaf) = left.keys().copied().find(|part| left[part].iter().all(|to| !left.contains_key(&to[..]))) {
        left.remove(leaf);
    }
    assert_none(left.keys().map(|part| format!("{} is in a circle, or imports what is", part.join("/"))));
}

#[test]
fn no_file_has_text_that_is_forbidden_there() {
    let mut breaches = Vec::new();
    for (place, patterns) in FORBIDDEN_TEXT {
        let forbidden = Regex::new(&patterns.join("|")).unwrap();
        let files: Vec<_> = SOURCE.files.values().filter(|file| file.name.starts_with(place)).collect();
        assert!(!files.is_empty(), "there is no {place}");
        for file in files {
            breaches.extend(forbidden.find(&file.code).map(|found| format!("{} has `{}`", file.name, found.as_str())));
        }
    }
    assert_none(breaches);
}

#[test]
fn no_file_has_an_import_that_is_forbidden_there() {
    let imports = imports();
    let mut breaches = Vec::new();
    for (place, forbidden) in FORBIDDEN_IMPORTS {
        for path in forbidden.iter().chain([&place]) {
            assert!(SOURCE.files.values().any(|file| file.name.starts_with(path)), "there is no {path}");
        }
        for (from, to) in imports.iter().map(|(from, to)| (&SOURCE.files[*from].name, &SOURCE.files[to].name)) {
            if from.starts_with(place) && forbidden.iter().any(|path| to.starts_with(path)) {
                breaches.push(format!("{from} imports {to}"));
            }
        }
    }
    assert_none(breaches);
}
