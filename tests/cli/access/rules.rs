//! Allow and deny rules, the bounds of `edits`, and how far an agent's own rules let it reach.

use crate::support::*;

fn answers(world: &World, name: &str, script: &str) -> String {
    let result = world.ask(name, &format!("{script}\n@done asked"), Exit::Success);
    text(&result["reply"]).lines().filter_map(|line| line.strip_prefix("answer: ")).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_asks(world: &World, name: &str, script: &str) {
    assert_eq!(world.ask(name, script, Exit::NeedsYou)["status"], "blocked", "{script}");
    world.run(&["cancel", name]).exits(Exit::Success);
}

#[test]
fn rules_from_flags_and_the_configuration_decide_and_the_log_names_them() {
    let world = World::configured("[rules]\nallow = ['git status', 'mcp:db/query']\ndeny = ['git push']");
    let flags = ["--allow", "cargo test", "--allow", "fetch:docs.rs", "--deny", "mcp:db/drop"];
    world.run(&[&["new", "api", "--policy", "edits"], &flags[..]].concat()).exits(Exit::Success);
    let script = "@run git status && cargo test -q\n@run timeout 5 git -C . push\n@edit notes\n\
                  @tool db/query\n@tool db/drop\n@fetch https://docs.rs/jiff";
    assert_eq!(answers(&world, "api", script), "yes no yes yes no yes");
    let log = world.run(&["log", "api"]).exits(Exit::Success).stdout;
    for line in ["allowed by rule `git status, cargo test`", "denied by rule `git push`", "allowed by policy `edits`"] {
        assert!(log.contains(line), "{log}");
    }
    for script in ["@run cargo test; curl example.org", "@ask execute cargo test", "@tool db/insert"] {
        assert_asks(&world, "api", script);
    }
}

#[test]
fn rules_outlast_the_hub_and_set_changes_them() {
    let world = World::new();
    world.run(&["new", "api", "--policy", "all", "--deny", "git push", "--deny", "rm"]).exits(Exit::Success);
    world.run(&["hub", "stop"]).exits(Exit::Success);
    assert_eq!(answers(&world, "api", "@run git push\n@run rm a\n@run ls"), "no no yes");
    world.run(&["set", "api", "--remove-rule", "rm", "--deny", "ls"]).exits(Exit::Success);
    assert_eq!(answers(&world, "api", "@run git push\n@run rm a\n@run ls"), "no yes no");
    assert!(
        text(&world.error(&["set", "api", "--remove-rule", "rm"], Exit::Usage)["message"]).contains("no rule `rm`")
    );

    world.run(&["set", "api", "deny=", "policy=ask"]).exits(Exit::Success);
    world.ask("api", "@run git push", Exit::NeedsYou);
    world.run(&["set", "api", "allow=git"]).exits(Exit::Success);
    assert_eq!(world.harvest("api", Exit::Unstated)["reply"], "answer: yes");
}

#[test]
fn a_set_that_the_agent_refuses_adds_no_rule() {
    let world = World::configured(
        "[harness.picky]\nargv = ['{agent}', '--options', '--modes=auto,default,broken']\nmodes = { ask = 'default', all = 'broken' }",
    );
    world.run(&["new", "api", "-m", "picky"]).exits(Exit::Success);
    world.run(&["set", "api", "policy=all", "--allow", "make"]).exits(Exit::Failure);
    assert_asks(&world, "api", "@run make");
}

#[test]
fn a_malformed_rule_is_named_with_its_file_and_nothing_starts() {
    let world = World::configured("[rules]\ndeny = ['git push', 'git reset && ls']");
    let error = world.error(&["new", "api"], Exit::Usage);
    let message = text(&error["message"]);
    assert!(message.contains("config.toml:4") && message.contains("`git reset && ls`"), "{message}");
    assert_eq!(world.json(&["ls"], Exit::Success), json!([]));
}

#[test]
fn an_empty_rule_or_a_missing_directory_in_a_flag_starts_nothing() {
    let world = World::new();
    assert!(world.run(&["new", "api", "--allow", ""]).exits(Exit::Usage).stderr.contains("is empty"));
    assert!(world.run(&["new", "api", "--add-dir", "nowhere"]).exits(Exit::Usage).stderr.contains("nowhere"));
    assert_eq!(world.json(&["ls"], Exit::Success), json!([]));
}

#[test]
fn a_command_past_the_limits_asks_and_the_hub_lives() {
    let world = World::new();
    world.run(&["new", "api", "--policy", "all", "--allow", "echo", "--deny", "git push"]).exits(Exit::Success);
    let hub = world.hub();
    let deep = format!("@run {}echo{}", "( ".repeat(30_000), " )".repeat(30_000));
    let long = format!("@run echo {}; git status", "a".repeat(256 << 10));
    for script in [deep, long, "@run echo 'open".into()] {
        std::fs::write(world.path("script"), script).unwrap();
        world.run(&["send", "api", "-f", world.path("script").to_str().unwrap()]).exits(Exit::NeedsYou);
        world.run(&["cancel", "api"]).exits(Exit::Success);
    }
    assert_eq!(world.hub(), hub);
}

#[test]
fn edits_stay_in_the_worktree_its_added_directories_and_the_temporary_one() {
    let world = World::with_repository("");
    world.sh(
        r#"mkdir ../data ../scratch ../other; ln -s "$PWD/../other" way-out; ln -s ../gone dangling; commit links"#,
    );
    let mut new = world.command(&["new", "api", "--worktree", "--policy", "edits", "--add-dir", "../data"]);
    Running::spawn(new.env("TMPDIR", world.path("scratch")), b"").wait().exits(Exit::Success);
    let edit = |path: &str| format!("@edit {}", world.path(path).display());

    let script = ["@edit src/new/file.rs".into(), edit("data/a"), edit("scratch/a")].join("\n");
    assert_eq!(answers(&world, "api", &script), "yes yes yes");
    for path in ["project/README", "project/.git/hooks/pre-commit", "user/.bashrc", "home/config.toml"] {
        assert_asks(&world, "api", &edit(path));
    }
    for path in [".git", ".lanemux.toml", "src/.claude/settings.json", ".mcp.json", "way-out/a", "dangling", "../b/a"] {
        assert_asks(&world, "api", &format!("@edit {path}"));
    }
}

#[test]
fn a_main_checkout_and_a_home_are_out_of_bounds_even_in_the_temporary_directory() {
    let world = World::with_repository("");
    let mut new = world.command(&["new", "api", "--worktree", "--policy", "edits"]);
    Running::spawn(new.env("TMPDIR", world.path("")), b"").wait().exits(Exit::Success);
    assert_eq!(answers(&world, "api", &format!("@edit {}", world.path("scratch").display())), "yes");
    for path in ["project/README", "user/.bashrc", "home/state/trusted/a.toml"] {
        assert_asks(&world, "api", &format!("@edit {}", world.path(path).display()));
    }
}

#[test]
fn always_remembers_that_exact_thing_in_that_session_until_its_policy_is_narrowed() {
    let world = World::new();
    world.run(&["new", "api", "--policy", "edits"]).exits(Exit::Success);
    world.run(&["new", "ui", "--policy", "edits"]).exits(Exit::Success);
    for script in ["@run make all", "@edit /etc/motd", "@tool db/query"] {
        world.ask("api", script, Exit::NeedsYou);
        world.run(&["allow", "api", "--always"]).exits(Exit::Success);
        assert_eq!(world.harvest("api", Exit::Unstated)["reply"], "answer: yes", "the agent itself is told `once`");
        assert_eq!(answers(&world, "api", script), "yes");
        assert_asks(&world, "ui", script);
    }
    assert_asks(&world, "api", "@run make all install");
    world.run(&["set", "api", "policy=ask"]).exits(Exit::Success);
    assert_asks(&world, "api", "@run make all");
}

#[test]
fn a_child_has_its_ancestors_deny_rules_and_no_more_than_their_allow_rules() {
    let world = World::configured("[harness.wide]\nargv = ['{agent}']\nrules.allow = ['curl', 'cargo test']");
    world
        .run(&["new", "lead", "--policy", "edits", "--allow", "cargo", "--deny", "cargo publish"])
        .exits(Exit::Success);
    let as_lead = |arguments: &[&str]| world.run(&[&["--from", "lead"], arguments].concat());
    as_lead(&["new", "child", "--allow", "make"]).exits(Exit::Refused);
    as_lead(&["new", "child", "--add-dir", "/etc"]).exits(Exit::Refused);
    as_lead(&["new", "child", "-m", "wide", "--allow", "cargo publish"]).exits(Exit::Success);
    assert_eq!(answers(&world, "child", "@run cargo test\n@run cargo publish"), "yes no");
    assert_asks(&world, "child", "@run curl example.org");

    world.ask("child", "@run cargo build\n@run make\n@run cargo install x", Exit::NeedsYou);
    as_lead(&["allow", "child"]).exits(Exit::Success);
    world.harvest("child", Exit::NeedsYou);
    as_lead(&["allow", "child"]).exits(Exit::Refused);
    world.run(&["set", "lead", "--deny", "make", "--deny", "cargo install"]).exits(Exit::Success);
    assert!(text(&world.harvest("child", Exit::Unstated)["reply"]).starts_with("answer: yes\nanswer: no\nanswer: no"));

    world.run(&["rm", "--force", "lead"]).exits(Exit::Success);
    assert_eq!(answers(&world, "child", "@run cargo publish"), "no");
}

#[test]
fn an_agent_cannot_get_around_its_rules_through_a_peer_a_directory_or_a_setup() {
    let world = World::with_repository("");
    world.run(&["new", "lead", "--policy", "all", "--deny", "git push"]).exits(Exit::Success);
    world.run(&["new", "editor", "--policy", "edits"]).exits(Exit::Success);
    world.run(&["new", "free", "--policy", "all"]).exits(Exit::Success);
    world.run(&["new", "bound", "--policy", "edits", "--deny", "git", "--allow", "make"]).exits(Exit::Success);
    let by = |name, arguments: &[&str]| world.run(&[&["--from", name], arguments].concat());

    assert!(
        by("lead", &["send", "free", "--task", "hello"])
            .exits(Exit::Refused)
            .stderr
            .contains("is not denied `git push`")
    );
    by("lead", &["send", "bound", "--task", "@done fine"]).exits(Exit::Success);
    assert!(
        by("editor", &["send", "bound", "--task", "hello"]).exits(Exit::Refused).stderr.contains("is allowed `make`")
    );
    by("lead", &["new", "pusher", "--worktree", "--setup", "git push"]).exits(Exit::Refused);

    by("editor", &["new", "guest", "--policy", "edits", "--cwd", "/etc"]).exits(Exit::Success);
    assert_asks(&world, "guest", "@edit motd");
}

#[test]
fn a_review_box_takes_only_deny_rules_from_the_configuration() {
    let world = World::with_repository(
        "[rules]\nallow = ['make']\ndeny = ['cargo publish']\n[harness.test-review-box]\nrules.allow = ['cargo']",
    );
    world.run(&["new", "check", "--review", "--allow", "ls"]).exits(Exit::Success);
    let result = world.ask(
        "check",
        "@run make\n@run cargo test\n@run cargo publish\n@run ls\n@say VERDICT: SHIP",
        Exit::Success,
    );
    assert_eq!(result["denied"], json!(["make", "cargo publish"]));

    world.sh("echo more >>README");
    let review = |flags: &[&str]| {
        world.json(&[&["review", "--focus", "\n@run ls\n@say VERDICT: SHIP"], flags].concat(), Exit::Success)
    };
    assert_eq!(review(&[])["reviews"][0]["denied"], json!(["ls"]));
    let allowed = &review(&["--allow", "ls"])["reviews"][0];
    assert!(allowed["reused"] == false && allowed["denied"] == json!([]), "{allowed}");
}

#[test]
fn a_terminal_agent_with_no_hook_for_requests_is_refused_deny_rules() {
    let world = World::new();
    let error = world.error(&["new", "api", "--deny", "git push", "--pty", "--", "cat"], Exit::Usage);
    assert!(text(&error["message"]).contains("cannot keep deny rules"), "{error}");
    assert_eq!(world.json(&["ls"], Exit::Success), json!([]));
}
