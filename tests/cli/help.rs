//! What is made from the command line's definitions: help, the reference, the man page and completions.
//!
//! `LANEMUX_REGENERATE=1 cargo test --test cli help::` writes the reference anew.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::support::*;

fn project_file(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn help(world: &World, command: &[&str]) -> String {
    world.run(&[command, &["--help"]].concat()).exits(Exit::Success).stdout
}

fn complete(world: &World, line: &str) -> Vec<String> {
    let words: Vec<_> = ["complete", "--"].into_iter().chain(line.split(' ')).collect();
    world.run(&words).exits(Exit::Success).stdout.lines().map(|line| line.split('\t').next().unwrap().into()).collect()
}

#[test]
fn every_help_ends_with_examples_of_its_command() {
    let world = World::new();
    for name in world.commands_and_subcommands().into_iter().chain([String::new()]) {
        let help = help(&world, &Vec::from_iter(name.split_whitespace()));
        let examples = help.split_once("\nExamples:\n").unwrap_or_else(|| panic!("{name:?} has no examples")).1;
        assert!(examples.lines().all(|line| line.starts_with("  ")), "{help}");
        assert!(examples.contains(&format!("lanemux {name}")), "{help}");
    }
}

#[test]
fn the_command_reference_is_not_stale() {
    let world = World::new();
    let mut page = format!(
        "# Commands\n\n<!-- Generated: LANEMUX_REGENERATE=1 cargo test --test cli help:: -->\n\n\
         This is the `--help` of every command. `lanemux man` prints the same as a man page.\n\n```text\n{}```\n",
        help(&world, &[])
    );
    for name in world.commands_and_subcommands() {
        let help = help(&world, &Vec::from_iter(name.split(' ')));
        let (own, rest) = help.split_once("Global options:\n").unwrap();
        page += &format!("\n## {name}\n\n```text\n{own}{}```\n", &rest[rest.find("Examples:").unwrap()..]);
    }
    let page: String = page.lines().flat_map(|line| [line.trim_end(), "\n"]).collect();
    let path = project_file("docs/commands.md");
    if std::env::var_os("LANEMUX_REGENERATE").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "run: LANEMUX_REGENERATE=1 cargo test --test cli help::");
}

#[test]
fn the_man_page_has_every_command_and_no_hidden_one() {
    let world = World::new();
    let page = world.run(&["man"]).exits(Exit::Success).stdout;
    let described = page.lines().filter_map(|line| line.strip_prefix(".SS \"lanemux ")?.strip_suffix('"'));
    assert_eq!(BTreeSet::from_iter(described.map(String::from)), BTreeSet::from_iter(world.commands_and_subcommands()));
    assert!(page.contains(".TH LANEMUX 1") && page.contains("steer\\-only"));
}

/// Calls the function that the script has registered, with the words as bash splits them.
const BASH_DRIVER: &str = r#"
source <(lanemux completions bash)
read -r _ _ function _ < <(complete -p lanemux)
for line; do
    read -ra COMP_WORDS <<<"${line//=/ = }"
    [[ $line == *' ' ]] && COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    "$function" lanemux "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
done
"#;

/// zsh completes only in its line editor, so this stands in for the two functions that the script calls.
const ZSH_DRIVER: &str = r#"
compdef() { registered=$1 }
_describe() { local found=("${(@P)2}"); print -r -- "${(@)found%%:*}" }
source <(lanemux completions zsh)
for line; do
    words=("${(@s: :)line}")
    CURRENT=$#words PREFIX=$words[-1]
    $registered
done
"#;

const FISH_DRIVER: &str = r#"
lanemux completions fish | source
for line in $argv
    echo (complete --do-complete "$line" | string replace --regex '\t.*' '')
end
"#;

/// Command lines up to the cursor, each with all the words that `--help` or the home has for that place.
fn completion_cases(world: &World) -> Vec<(String, Vec<String>)> {
    let mut cases = vec![
        ("lanemux ".to_owned(), [world.commands(), vec!["help".into()]].concat()),
        ("lanemux send ".to_owned(), vec!["api".into()]),
    ];
    for command in world.commands_and_subcommands() {
        let mut flags = Vec::new();
        for argument in world.arguments(&Vec::from_iter(command.split(' '))) {
            if !argument.name.starts_with("--") {
                continue;
            }
            if !argument.possible_values.is_empty() {
                cases.push((format!("lanemux {command} {} ", argument.name), argument.possible_values));
            }
            flags.push(argument.name);
        }
        cases.push((format!("lanemux {command} --"), flags));
    }
    cases
}

/// Runs a shell whose `driver` prints a line of candidates for each command line that it is given.
fn check_completion(shell: &str, driver: &str, more_cases: &[(&str, &str)]) {
    if !TOOLS.join(shell).exists() {
        return skip_for_lack_of(shell);
    }
    let world = World::new();
    world.session("api");
    let mut cases = completion_cases(&world);
    for (line, candidate) in more_cases {
        cases.push((line.to_string(), vec![candidate.to_string()]));
    }
    fs::write(world.path("driver"), driver).unwrap();
    let path = std::env::join_paths([Path::new(LANEMUX).parent().unwrap(), &TOOLS]).unwrap();
    let mut command = world.program(TOOLS.join(shell));
    command.env("PATH", path).arg(world.path("driver")).args(cases.iter().map(|(line, _)| line));
    let ran = Running::spawn(&mut command, b"").wait().exits(Exit::Success);

    assert_eq!(ran.stdout.lines().count(), cases.len(), "{ran:?}");
    for ((line, expected), offered) in cases.iter().zip(ran.stdout.lines()) {
        let expected: BTreeSet<_> = expected.iter().map(String::as_str).collect();
        assert_eq!(offered.split_whitespace().collect::<BTreeSet<_>>(), expected, "{shell}: {line:?}");
    }
}

#[test]
fn bash_completes_every_command_flag_and_value() {
    check_completion("bash", BASH_DRIVER, &[("lanemux new x --policy=e", "edits")]);
}

#[test]
fn zsh_completes_every_command_flag_and_value() {
    check_completion("zsh", ZSH_DRIVER, &[("lanemux new x --policy=e", "--policy=edits")]);
}

#[test]
fn fish_completes_every_command_flag_and_value() {
    check_completion("fish", FISH_DRIVER, &[("lanemux new x --policy=e", "--policy=edits")]);
}

#[test]
fn flags_values_and_names_are_completed_with_no_hub() {
    let world = World::new();
    assert!(complete(&world, "send ").is_empty());
    ["api", "app", "ui"].iter().for_each(|name| world.session(name));
    world.run(&["rm", "app"]).exits(Exit::Success);
    world.run(&["hub", "stop"]).exits(Exit::Success);
    for (line, expected) in [
        ("se", &["send", "search", "set", "service"][..]),
        ("--json send ", &["api", "ui"]),
        ("send --timeout 5s a", &["api"]),
        ("send api ", &[]),
        ("send api --steer", &["--steer", "--steer-only"]),
        ("send api -f ", &[":files"]),
        ("stop api u", &["ui"]),
        ("new ", &[]),
        ("new x -m te", &["test"]),
        ("new x --policy=e", &["--policy=edits"]),
        ("new x --policy = e", &["edits"]),
        ("doctor cod", &["codex", "codex-tui"]),
        ("hub st", &["status", "stop"]),
    ] {
        assert_eq!(complete(&world, line), expected, "{line}");
    }
    assert_eq!(world.json(&["hub", "status"], Exit::Success)["running"], false);
}
