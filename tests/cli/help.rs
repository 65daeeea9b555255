//! What is made from the command line's definitions: help, the reference, the man page and completions.
//!
//! `LANEMUX_REGENERATE=1 cargo test --test cli help::` writes the reference anew.

use std::fs;
use std::path::Path;

use crate::support::*;

fn project_file(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn help(world: &World, command: &[&str]) -> String {
    world.run(&[command, &["--help"]].concat()).exits(0).stdout
}

fn commands(world: &World) -> Vec<String> {
    let help = help(world, &[]);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names.filter(|name| !["", "help"].contains(name)).map(String::from).collect();
    assert!(names.iter().any(|name| name == "harvest"), "{help}");
    names
}

fn complete(world: &World, line: &str) -> Vec<String> {
    let words: Vec<_> = ["complete", "--"].into_iter().chain(line.split(' ')).collect();
    world.run(&words).exits(0).stdout.lines().map(|line| line.split('\t').next().unwrap().into()).collect()
}

#[test]
fn every_help_ends_with_examples_of_its_command() {
    let world = World::new();
    for name in commands(&world).into_iter().map(Some).chain([None]) {
        let help = help(&world, name.as_deref().as_slice());
        let examples = help.split_once("\nExamples:\n").unwrap_or_else(|| panic!("{name:?} has no examples")).1;
        assert!(examples.lines().all(|line| line.starts_with("  ")), "{help}");
        assert!(examples.contains(&format!("lanemux {}", name.unwrap_or_default())), "{help}");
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
    for name in commands(&world) {
        let help = help(&world, &[&name]);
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
    let page = world.run(&["man"]).exits(0).stdout;
    let described = page.lines().filter_map(|line| line.strip_prefix(".SS \"lanemux ")?.strip_suffix('"'));
    assert_eq!(described.collect::<Vec<_>>(), commands(&world));
    assert!(page.contains(".TH LANEMUX 1") && page.contains("steer\\-only"));
}

#[test]
fn the_completion_scripts_are_not_stale() {
    let world = World::new();
    for (shell, file) in [("bash", "lanemux.bash"), ("zsh", "_lanemux"), ("fish", "lanemux.fish")] {
        let kept = fs::read_to_string(project_file("completions").join(file)).unwrap();
        assert_eq!(world.run(&["completions", shell]).exits(0).stdout, kept);
    }
    assert_eq!(complete(&world, ""), [commands(&world), vec!["help".into()]].concat());
}

#[test]
fn flags_values_and_names_are_completed_with_no_hub() {
    let world = World::new();
    assert!(complete(&world, "send ").is_empty());
    ["api", "app", "ui"].iter().for_each(|name| world.session(name));
    world.run(&["rm", "app"]).exits(0);
    world.run(&["hub", "stop"]).exits(0);
    for (line, expected) in [
        ("se", &["send", "set"][..]),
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
    assert_eq!(world.json(&["hub", "status"], 0)["running"], false);
}
