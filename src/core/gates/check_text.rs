//! What can be told from the text of a check or a set-up: which scripts it runs, and where its exit code misleads.

use std::path::{Component, Path, PathBuf};

/// Words that come before a command's name.
const LEADERS: &str = "! { if then else elif do while until exec time env command nice nohup timeout xvfb-run npx \
    uv poetry pdm pipenv bundle run";

const INTERPRETERS: &str = ". source sh bash dash zsh ksh python node bun deno tsx ruby perl php lua Rscript pwsh";

/// The simple commands of a script, each as its words. Quoted operators may split one, which does no harm here.
fn commands(script: &str) -> Vec<Vec<String>> {
    let joined = script.replace("\\\n", " ");
    let words = |part: &str| shlex::split(part).unwrap_or_else(|| part.split_whitespace().map(String::from).collect());
    joined.split([';', '&', '|', '(', ')', '\n', '`']).map(words).collect()
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// The paths, from the repository's top, that are a command of the check or the first argument of an interpreter.
pub fn scripts(check: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut folders = vec![PathBuf::new()];
    for words in commands(check) {
        let comes_before = |word: &&String| {
            is_among(word, LEADERS) || word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let mut words = words.iter().skip_while(comes_before);
        let Some(command) = words.next() else { continue };
        let name = command.rsplit('/').next().unwrap_or_default();
        let unversioned =
            if name == "." { name } else { name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') };
        let arguments: Vec<_> = words.collect();
        let takes_value =
            |flag: &str| is_among(unversioned, "sh bash dash zsh ksh") && flag.starts_with('-') && flag.ends_with('o');
        let previous = [""].into_iter().chain(arguments.iter().map(|word| word.as_str()));
        let is_operand =
            |(word, previous): &(&&String, &str)| !word.starts_with('-') && **word != "run" && !takes_value(previous);
        let first = arguments.iter().zip(previous).find(is_operand).map(|(word, _)| word);
        let script = match first {
            Some(folder) if command == "cd" => {
                // A subshell may end the change of folder, so every folder so far counts.
                folders.extend(folders.last().map(|last| last.join(folder)));
                continue;
            }
            Some(inner) if is_among(unversioned, "sh bash") && arguments.iter().any(|word| *word == "-c") => {
                found.extend(scripts(inner));
                continue;
            }
            Some(script) if is_among(unversioned, INTERPRETERS) => script,
            _ if command.contains('/') => command,
            _ => continue,
        };
        let script = script.trim_start_matches("$PWD/");
        found.extend(folders.iter().filter_map(|folder| within_repository(&folder.join(script))));
    }
    found
}

fn within_repository(path: &Path) -> Option<String> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => plain.push(name),
            Component::ParentDir if plain.pop() => {}
            Component::CurDir => {}
            _ => return None,
        }
    }
    Some(plain.to_string_lossy().into())
}

/// What in this script makes its exit code say something else than a reader would expect, under `bash -eo pipefail`.
pub fn pitfalls(script: &str) -> Vec<&'static str> {
    let joined = script.replace("\\\n", " ").replace("&&\n", "&& ");
    let lines: Vec<_> =
        joined.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let mut found = Vec::new();
    let mut readers = joined.replace("||", ";").split('|').skip(1).map(String::from).collect::<Vec<_>>().into_iter();
    if readers.any(|reader| commands(&reader).first().is_some_and(|words| stops_reading_early(words))) {
        found.push("pipes into `head` or `grep -q`, which stop reading early and can make a command that works fail");
    }
    let earlier = || lines.iter().rev().skip(1).filter(|line| !line.contains("||"));
    if earlier().any(|line| line.starts_with("! ")) {
        found.push("has `!` in a line that is not the last, where its failure is ignored; add `|| exit 1`");
    }
    let is_condition = |line: &str| ["if ", "elif ", "while ", "until "].iter().any(|start| line.starts_with(start));
    if earlier().any(|line| line.contains("&&") && !is_condition(line)) {
        found.push("has `&&` in a line that is not the last, where a failure before it is ignored; use two lines");
    }
    found
}

fn stops_reading_early(words: &[String]) -> bool {
    let is_quiet =
        |word: &String| word == "--quiet" || (word.starts_with('-') && !word.starts_with("--") && word.contains('q'));
    matches!(words, [command, flags @ ..] if command == "head" || (command == "grep" && flags.iter().any(is_quiet)))
}

/// Whether a set-up installs the project into whichever Python environment is active, as a link to its own folder.
pub fn installs_as_editable(setup: &str) -> bool {
    commands(setup).iter().any(|words| {
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        let is_editable = words.iter().any(|word| word.starts_with("-e") || word.starts_with("--editable"));
        let installs = has("install") || has("sync");
        has("develop")
            || (installs && (is_editable || has("poetry") || has("pdm") || has("--active") || has("--symlink")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_are_commands_and_the_first_arguments_of_interpreters() {
        assert_eq!(
            scripts("./check.sh --all && CI=1 timeout 5m python3.12 -u tools/run.py a.py"),
            ["check.sh", "tools/run.py"]
        );
        assert_eq!(scripts("cd web; bash -eo pipefail ../ci/test | tail"), ["ci/test"]);
        assert_eq!(scripts("sh -c 'bin/verify'; . ./env.sh"), ["bin/verify", "env.sh"]);
        assert_eq!(scripts("grep -q right work; /usr/bin/true; cat src/a.sh"), [""; 0]);
    }

    #[test]
    fn only_what_misleads_is_warned_of() {
        for script in ["make | head -5", "make 2>&1 | grep -Eq ok", "! grep TODO a\nmake", "cd web && npm test\nmake"] {
            assert_eq!(pitfalls(script).len(), 1, "{script}");
        }
        for script in
            ["make | tail", "grep -q a b || grep -q c d", "make\n! grep TODO a\n", "a && b || exit 1\nc", "a &&\nb"]
        {
            assert_eq!(pitfalls(script), [""; 0], "{script}");
        }
    }

    #[test]
    fn an_editable_install_is_told_from_a_plain_one() {
        assert!(installs_as_editable("uv pip install -e '.[test]'") && installs_as_editable("poetry install"));
        assert!(!installs_as_editable("set -e; pip install -r requirements.txt"));
    }
}
