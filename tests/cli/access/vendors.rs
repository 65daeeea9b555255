//! What lanemux tells an agent, and hears from it, so that policies and rules hold.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn forms_are_offered_unless_nobody_may_be_there_to_answer() {
    let world = World::configured("[harness.curious]\nargv = ['{agent}']\nquestions = true");
    for (name, flags, is_offered) in [
        ("asks", &["--policy", "edits"][..], true),
        ("unattended", &["--policy", "all"], false),
        ("curious", &["--policy", "all", "-m", "curious"], true),
    ] {
        world.run(&[&["new", name], flags].concat()).exits(Exit::Success);
        let capabilities = &world.frames(name)[0]["params"]["clientCapabilities"];
        assert_eq!(capabilities["elicitation"]["form"].is_object(), is_offered, "{name}");
    }
}

#[test]
fn a_pending_request_has_what_its_input_names() {
    let world = World::new();
    for (name, script, field, expected) in [
        ("run", "@run git push", "command", json!("git push")),
        ("edit", "@edit /etc/hosts", "paths", json!(["/etc/hosts"])),
        ("fetch", "@fetch https://docs.rs/a", "urls", json!(["https://docs.rs/a"])),
        ("tool", "@tool db/drop", "mcp", json!({ "server": "db", "tool": "drop" })),
        ("plan", "@plan 1. Page", "text", json!("1. Page")),
        ("choose", "@choose Drop it? | Drop | Keep", "options", json!(["Drop", "Keep"])),
        ("form", "@form Which? | A | B | * && Why?", "title", json!("Which? Why?")),
    ] {
        world.run(&["new", name, script]).exits(Exit::Success);
        assert_eq!(world.harvest(name, Exit::NeedsYou)["request"][field], expected);
    }
}

#[test]
fn a_new_policy_resets_a_mode_that_the_agent_changed_in_silence() {
    let world = World::configured("[harness.rich]\nargv = ['{agent}', '--options']");
    world.run(&["new", "api", "-m", "rich"]).exits(Exit::Success);
    assert_eq!(world.ask("api", "@quiet-mode auto\n@settings", Exit::Success)["reply"], "auto small");
    world.run(&["set", "api", "policy=read-only"]).exits(Exit::Success);
    assert_eq!(world.ask("api", "@settings", Exit::Success)["reply"], "default small");
}

/// The parameters of each request with this method that the session's agent has received.
fn received(world: &World, name: &str, method: &str) -> Vec<Value> {
    let frames = world.frames(name).into_iter().filter(|frame| frame["method"] == method);
    frames.map(|mut frame| frame["params"].take()).collect()
}

#[test]
fn an_approved_plan_ends_plan_mode_and_a_drift_is_undone() {
    let world = World::configured("[harness.rich]\nargv = ['{agent}', '--options', '--resume']");
    world.run(&["new", "api", "-m", "rich", "--mode", "plan", "@plan 1. Page"]).exits(Exit::Success);
    world.harvest("api", Exit::NeedsYou);
    world.run(&["allow", "api"]).exits(Exit::Success);
    world.harvest("api", Exit::Unstated);
    world.run(&["stop", "api"]).exits(Exit::Success);
    assert_eq!(world.ask("api", "@settings", Exit::Success)["reply"], "default small");
    assert_eq!(world.ask("api", "@mode auto\n@await-mode default\n@settings", Exit::Success)["reply"], "default small");
}

#[test]
fn an_agent_is_handed_the_deny_rules_and_the_added_directories() {
    let world = World::configured(
        "[harness.own]\nargv = ['{agent}']\nsession_meta.own.ask = ['kept']\n\
         deny_meta = { field = 'own.ask', command = ['sh:{command}'], mcp = ['{server}.{tool}'], fetch = ['{host}'] }",
    );
    let added = world.path("agent");
    let rules = ["--deny", "git push", "--deny", "mcp:db", "--deny", "fetch:docs.rs"];
    world
        .run(&[&["new", "api", "-m", "own", "--add-dir", added.to_str().unwrap()], &rules[..]].concat())
        .exits(Exit::Success);
    let opening = &received(&world, "api", "session/new")[0];
    assert_eq!(opening["_meta"], json!({ "own": { "ask": ["kept", "sh:git *push", "db.*", "docs.rs"] } }));
    assert_eq!(opening["additionalDirectories"], json!([added]));

    world.run(&["reset", "api"]).exits(Exit::Success);
    assert_eq!(received(&world, "api", "session/new")[1]["_meta"], opening["_meta"]);
}

#[test]
fn a_file_of_deny_rules_lasts_as_long_as_its_agent() {
    let world = World::configured(
        "[harness.own]\nargv = ['{agent}']\ndeny_file = { args = ['--rules={file}'], command = 'ask {command};' }",
    );
    world
        .run(&["new", "api", "-m", "own", "--deny", "git push", "--deny", "mcp:db", "--deny", "rm"])
        .exits(Exit::Success);
    let runs = world.home().join("state/runs");
    assert_eq!(world.sh_in(&runs, "cat *.toml"), r#"ask "git push";ask "rm";"#);
    world.run(&["stop", "api"]).exits(Exit::Success);
    eventually("the run's files are gone", || fs::read_dir(&runs).unwrap().next().is_none().then_some(()));
}

const BOXED: &str = "[harness.boxed]\nargv = ['{agent}']\nruns_unasked = 'what stays in its box'
                     asks_before = { network = 'all', writing = 'ask' }";

#[test]
fn a_deny_rule_that_an_agent_would_not_ask_about_is_refused() {
    let world = World::configured(BOXED);
    for (policy, rule, holds) in [
        ("all", "git push --force", true),
        ("all", "mcp:db", true),
        ("ask", "rm -rf", true),
        ("edits", "rm -rf", false),
        ("read-only", "cat", false),
        ("read-only", "git", false),
    ] {
        let new = world.run(&["new", "api", "-m", "boxed", "--policy", policy, "--deny", rule]);
        let refusal = format!("cannot keep the deny rule `{rule}`: it does not ask about what stays in its box");
        assert_eq!(
            new.exits(if holds { Exit::Success } else { Exit::Usage }).stderr.contains(&refusal),
            !holds,
            "{policy} {rule}"
        );
        world.run(&["rm", "api"]).exits(if holds { Exit::Success } else { Exit::NotFound });
    }
}

#[test]
fn no_later_change_leaves_such_an_agent_with_a_deny_rule_that_does_not_hold() {
    let world = World::configured(BOXED);
    world.run(&["new", "api", "-m", "boxed", "--deny", "rm"]).exits(Exit::Success);
    world.error(&["set", "api", "policy=edits"], Exit::Usage);
    world.error(&["set", "api", "--deny", "cat"], Exit::Usage);
    world.run(&["new", "lead", "--policy", "edits", "--deny", "git push"]).exits(Exit::Success);
    world.ask("lead", "@sh lanemux new child -m boxed --policy edits", Exit::Success);
    world.run(&["set", "lead", "--deny", "rm"]).exits(Exit::Success);
    world.await_listed("child", "state", "stopped");
    assert!(text(&world.error(&["handoff", "lead", "-m", "boxed"], Exit::Usage)["message"]).contains("`rm`"));
}

#[test]
fn an_agent_that_is_handed_its_deny_rules_is_started_again_for_a_new_one() {
    let world = World::configured(
        "[harness.own]\nargv = ['{agent}', '--resume']\ndeny_meta = { field = 'own.ask', command = ['{command}'] }",
    );
    world.run(&["new", "api", "-m", "own"]).exits(Exit::Success);
    world.ask("api", "first", Exit::Success);
    world.run(&["set", "api", "--deny", "cat"]).exits(Exit::Success);
    assert_eq!(world.ask("api", "second", Exit::Success)["contextLost"], false);
    world.ask("api", "third", Exit::Success);
    let resumed = Value::from(world.requests("api", "session/resume"));
    assert_eq!(each(&resumed, "_meta"), [&json!({ "own": { "ask": ["cat"] } })]);
}

#[test]
fn a_file_of_servers_names_variables_in_place_of_their_values() {
    let world = World::configured(
        "[mcp.db]\ncommand = 'cat'\nenv.TOKEN = 'hunter2'\n[harness.own]\nargv = ['{agent}']\nmcp_args = ['--servers={file}']",
    );
    world.run(&["new", "api", "-m", "own", "--mcp", "db"]).exits(Exit::Success);
    let file: Value = serde_json::from_str(&world.sh_in(&world.home().join("state/runs"), "cat *.json")).unwrap();
    assert_eq!(file["mcpServers"]["db"]["env"]["TOKEN"], "${LANEMUX_MCP_1}");
    assert_eq!(world.ask("api", "@sh echo $LANEMUX_MCP_1", Exit::Success)["reply"], "hunter2\n[exit 0]");
}

#[test]
fn a_saved_login_is_taken_up_once_and_no_other_is_tried() {
    let world = World::new();
    for (method, code, tries) in
        [("saved", Exit::Success, 1), ("cached-but-stale", Exit::Failure, 1), ("password", Exit::Failure, 0)]
    {
        let new = world.run(&["new", method, "--", AGENT.to_str().unwrap(), &format!("--login={method}")]);
        assert_eq!(new.exits(code).stderr.contains("not logged in"), code == Exit::Failure, "{method}");
        assert_eq!(received(&world, method, "authenticate"), vec![json!({ "methodId": method }); tries]);
    }
}

#[test]
fn a_tilde_in_a_harness_is_the_home_folder() {
    let world = World::configured("[harness.own]\nargv = ['~/agent']\nenv = { A = '~/a:~/b', B = '~b c/~' }");
    let home = world.path("user");
    fs::create_dir_all(&home).unwrap();
    std::os::unix::fs::symlink(&*AGENT, home.join("agent")).unwrap();
    world.run(&["new", "api", "-m", "own"]).exits(Exit::Success);
    let expected = format!("{0}/a:{0}/b ~b c/~\n[exit 0]", home.display());
    assert_eq!(world.ask("api", r#"@sh echo "$A $B""#, Exit::Success)["reply"], expected);
    let harnesses = world.json(&["harnesses"], Exit::Success);
    assert!(harnesses.as_array().unwrap().iter().any(|one| one["name"] == "own" && one["installed"] == true));
}

#[test]
fn a_worktree_is_trusted_as_its_repository_is_and_nothing_that_it_starts_elsewhere() {
    let world = World::with_repository(
        "[harness.wary]\nargv = ['{agent}']\nfolder_trust = { variable = 'TRUSTS', files = ['$UNSET', '$HOME/list'] }",
    );
    fs::create_dir_all(world.path("user")).unwrap();
    let (project, sibling) = (world.project().display().to_string(), world.path("other").display().to_string());
    let trust_of = |name| world.ask(name, r#"@sh echo "<$TRUSTS>""#, Exit::Success)["reply"].take();
    for (name, list, expected) in [
        ("unlisted", json!({}), "<>"),
        ("refused", json!({ &sibling: "TRUST_PARENT", &project: "DO_NOT_TRUST" }), "<>"),
        ("beside", json!({ &sibling: "TRUST_PARENT" }), "<true>"),
        ("listed", json!({ &project: "TRUST_FOLDER" }), "<true>"),
    ] {
        fs::write(world.path("user/list"), list.to_string()).unwrap();
        world.run(&["new", name, "-m", "wary", "--worktree"]).exits(Exit::Success);
        assert_eq!(trust_of(name), format!("{expected}\n[exit 0]"), "{name}");
    }
    world.ask("listed", r#"@sh cd "$HOME" && lanemux new child -m wary"#, Exit::Success);
    assert_eq!(trust_of("child"), "<>\n[exit 0]");
}

#[test]
fn a_harnesss_fields_join_the_settings_that_a_variable_already_holds() {
    let world = World::configured("[harness.json]\nargv = ['{agent}']\nenv_fields.SETTINGS = { login = false }");
    for (name, given, expected) in [
        ("empty", "", r#"{"login":false}"#),
        ("other", r#"{"model":"m"}"#, r#"{"login":false,"model":"m"}"#),
        ("own", r#"{"login":true}"#, r#"{"login":true}"#),
        ("broken", "{", "{"),
    ] {
        Running::spawn(world.command(&["new", name, "-m", "json"]).env("SETTINGS", given), b"")
            .wait()
            .exits(Exit::Success);
        assert_eq!(
            world.ask(name, &[r#"@sh echo "$SETTINGS""#, "@done ok"].join("\n"), Exit::Success)["reply"],
            format!("{expected}\n[exit 0]")
        );
    }
}
