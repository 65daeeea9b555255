//! `.lanemux.toml` and `trust`.

use std::fs;

use crate::support::*;

const RULES: &str = "[rules]\nallow = ['make']\ndeny = ['git push']\n";

fn write(world: &World, content: &str) {
    fs::write(world.project().join(".lanemux.toml"), content.replace("{agent}", AGENT.to_str().unwrap())).unwrap();
}

/// Starts a session that never waits. Gives what `new` warned of, and the answers to `make`, `cmake` and `git push`.
fn probe(world: &World, flags: &[&str]) -> (String, String) {
    let warning = world.run(&[&["new", "probe", "--ask-timeout", "0"], flags].concat()).exits(Exit::Success).stderr;
    world.ask("probe", "@run make\n@run cmake\n@run git push\n@done ok", Exit::Success);
    let log = world.log("probe");
    let decided = log.iter().filter(|record| record["kind"] == "permission");
    let answers: Vec<_> =
        decided.map(|one| if one["by"] == "rule" { text(&one["decision"]) } else { "asked" }).collect();
    world.run(&["rm", "--force", "probe"]).exits(Exit::Success);
    (warning, answers.join(" "))
}

#[test]
fn only_deny_rules_apply_until_that_exact_content_is_trusted() {
    let world = World::with_repository("");
    write(&world, RULES);
    let (warning, answers) = probe(&world, &["--cwd", "src"]);
    assert!(warning.contains("is not trusted"), "{warning}");
    assert_eq!(answers, "asked asked denied");

    assert_eq!(world.error(&["--from", "lead", "trust"], Exit::Refused)["code"], "not_permitted");
    assert_eq!(world.json(&["trust"], Exit::Success)["trusted"], true);
    assert_eq!(probe(&world, &[]), (String::new(), "allowed asked denied".into()));

    write(&world, "[rules]\nallow = ['make', 'cmake']\n");
    let (warning, answers) = probe(&world, &[]);
    assert!(warning.contains("has changed"), "{warning}");
    assert_eq!(answers, "allowed asked denied");

    world.run(&["trust", "--revoke"]).exits(Exit::Success);
    assert_eq!(probe(&world, &[]).1, "asked asked asked");
}

#[test]
fn a_trusted_project_beats_config_toml_and_flags_beat_it() {
    let world = World::with_repository("[rules]\nallow = ['cmake']\ndeny = ['git push']");
    write(
        &world,
        "default_harness = 'own'\nrules.allow = ['make']\n[harness.own]\nargv = ['{agent}']\npolicy = 'edits'",
    );
    assert_eq!(world.json(&["new", "before"], Exit::Success)["harness"], "test");
    world.error(&["new", "early", "-m", "own"], Exit::Usage);

    world.run(&["trust"]).exits(Exit::Success);
    let session = world.json(&["new", "after"], Exit::Success);
    assert_eq!([&session["harness"], &session["policy"]], ["own", "edits"]);
    assert_eq!(world.json(&["new", "flagged", "--policy", "ask"], Exit::Success)["policy"], "ask");
    assert_eq!(probe(&world, &[]).1, "allowed asked denied");

    world.sh("echo more >>README");
    for flags in [&[][..], &["--ephemeral"]] {
        let review = world.json(&[&["review", "--focus", "\n@say VERDICT: SHIP"], flags].concat(), Exit::Success);
        assert_eq!(review["reviews"][0]["harness"], "own");
    }
}

#[test]
fn it_is_read_from_the_persons_checkout_and_never_from_a_worktree() {
    let world = World::with_repository("");
    write(&world, RULES);
    world.run(&["trust"]).exits(Exit::Success);
    assert_eq!(probe(&world, &["--worktree"]).1, "allowed asked denied");

    let worktree = world.json(&["new", "api", "--worktree"], Exit::Success)["cwd"].take();
    world.sh_in(text(&worktree).as_ref(), "echo 'not even TOML' >.lanemux.toml");
    assert_eq!(probe(&world, &["--cwd", text(&worktree)]), (String::new(), "allowed asked denied".into()));
    world.run(&["review", "api", "--focus", "\n@say VERDICT: SHIP"]).exits(Exit::Success);
}

#[test]
fn a_mistake_in_it_is_named_and_nothing_starts_or_is_trusted() {
    let world = World::with_repository("");
    for (content, named) in [("[rules]\ndeny = ['']", "is empty"), ("notify = ['sh']", "`notify`")] {
        write(&world, content);
        for command in [&["new", "api"][..], &["trust"]] {
            let error = world.error(command, Exit::Usage);
            let message = text(&error["message"]);
            assert!(message.contains(".lanemux.toml:") && message.contains(named), "{message}");
        }
    }
    assert_eq!(world.json(&["ls"], Exit::Success), json!([]));
}

#[test]
fn a_named_pipe_in_its_place_starts_nothing() {
    let world = World::with_repository("");
    world.sh("mkfifo .lanemux.toml");
    assert!(text(&world.error(&["new", "api"], Exit::Usage)["message"]).contains("named pipe"));
    assert_eq!(world.json(&["ls"], Exit::Success), json!([]));
}
