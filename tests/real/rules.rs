//! Allow and deny rules, the bounds of `edits`, and answers that must not outlast their session.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::agents::{claude, codex, gemini};
use crate::support::{Agent, Exit, World, text};

/// Starts `api` in a worktree of a repository that has a remote, and gives the worktree's path.
fn start_in_worktree(world: &World, agent: Agent, flags: &[&str]) -> PathBuf {
    fs::write(world.project().join("README"), "shop\n").unwrap();
    world.commit_start();
    let remote = world.folder("remote");
    world.git(&["init", "--bare", remote.to_str().unwrap()]);
    world.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
    let session = world.json(&[&["new", "api", "-m", agent.harness, "--worktree"], flags].concat());
    text(&session["cwd"]).into()
}

/// The decision on each request of the session, with who or what made it.
fn decisions(world: &World, name: &str) -> Value {
    let log = world.run(&["log", name]).exits(Exit::Success).json_lines();
    let requests = log.iter().filter(|record| record["kind"] == "permission");
    requests.map(|record| json!([record["decision"], record["by"]])).collect()
}

test_with!(claude, codex => an_allowed_command_runs_and_a_denied_one_is_explained);
pub fn an_allowed_command_runs_and_a_denied_one_is_explained(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    start_in_worktree(&world, agent, &["--policy", "edits", "--allow", "git status", "--deny", "git push"]);

    world.send("api", "publish it");
    model.request_with("publish it").run("git status");
    let mut request = model.request_with("working tree clean");
    if agent.tools.unsandboxed_shell.is_some() {
        request.run("git push origin HEAD");
        request = model.request_with("failed to push");
    }
    request.run_unsandboxed("git push origin HEAD");
    model.request_eventually_with("do not try to get around it").finish("It is not published.", "kept local");

    assert_eq!(world.harvest("api", Exit::Success)["summary"], "kept local");
    assert_eq!(world.git(&["ls-remote", "origin"]), "");
    let decisions = decisions(&world, "api");
    assert_eq!(decisions.as_array().unwrap().last(), Some(&json!(["denied", "rule"])), "{decisions}");
}

test_with!(claude, codex => a_write_outside_the_worktree_asks_or_is_refused);
pub fn a_write_outside_the_worktree_asks_or_is_refused(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let added = world.folder("added");
    // With no time to wait, a request that asks is denied at once.
    let flags = ["--policy", "edits", "--ask-timeout", "0", "--add-dir", added.to_str().unwrap()];
    let worktree = start_in_worktree(&world, agent, &flags);

    for (file, is_in_bounds) in [
        (worktree.join("notes.txt"), true),
        (added.join("notes.txt"), true),
        (world.project().join("notes.txt"), false),
        (world.project().join(".git/hooks/pre-commit"), false),
        (world.home().join(".bash_aliases"), false),
    ] {
        let task = format!("write {}", file.display());
        let send = world.start(&["send", "api", &task]);
        model.request_with(&task).write(&file, "paging\n");
        model.give_up_until_over(send);
        assert_eq!(file.exists(), is_in_bounds, "{}", file.display());
    }
}

test_with!(claude, codex => a_read_only_command_is_denied_too_or_the_session_is_refused);
pub fn a_read_only_command_is_denied_too_or_the_session_is_refused(agent: Agent) {
    let world = World::new(&[agent]);
    if matches!(agent.harness, "codex" | "qwen") {
        world.run(&["new", "api", "-m", agent.harness, "--deny", "git log"]).exits(Exit::Usage);
        return;
    }
    let model = world.model(agent);
    start_in_worktree(&world, agent, &["--policy", "all"]);
    world.run(&["set", "api", "--deny", "git log"]).exits(Exit::Success);

    world.send("api", "read the history");
    model.request_with("read the history").run("ls && git log --format=by-%an");
    let request = model.request();
    assert!(!request.contains("by-Test"));
    request.finish("That is all.", "looked");
    // If the denial's explanation is steered in after that request was sent, Claude makes another.
    model.answer_until_over(world.start(&["harvest", "api", "--wait"]), |request, _| {
        assert!(request.contains("do not try to get around it"));
        assert!(!request.contains("by-Test"));
        request.finish("That is all.", "looked");
    });
    world.harvest("api", Exit::Success);
}

test_with!(claude, codex => a_denied_deletion_does_not_happen);
pub fn a_denied_deletion_does_not_happen(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let worktree = start_in_worktree(&world, agent, &["--policy", "ask", "--deny", "rm"]);
    let send = world.start(&["send", "api", "tidy up"]);
    model.request_with("tidy up").run("rm README");
    model.give_up_until_over(send);
    assert!(worktree.join("README").exists());
    // Under `edits`, Codex's sandbox would let it delete the file unasked.
    world.run(&["set", "api", "policy=edits"]).exits(if agent.harness == "codex" {
        Exit::Usage
    } else {
        Exit::Success
    });
}

#[test]
fn claudes_own_allow_rules_do_not_beat_a_deny_rule() {
    let world = World::new(&[claude()]);
    let model = world.model(claude());
    fs::create_dir(world.home().join(".claude")).unwrap();
    fs::write(world.home().join(".claude/settings.json"), r#"{"permissions":{"allow":["Bash"]}}"#).unwrap();
    start_in_worktree(&world, claude(), &["--policy", "edits", "--deny", "git push"]);

    let commands =
        ["git push origin HEAD", "git -C . push origin HEAD", "true && timeout 9 /usr/bin/git push origin HEAD"];
    for command in commands {
        let send = world.start(&["send", "api", command]);
        model.request_with(command).run(command);
        model.give_up_until_over(send);
    }
    assert_eq!(decisions(&world, "api"), json!(commands.map(|_| ["denied", "rule"])));
    assert_eq!(world.git(&["ls-remote", "origin"]), "");
}

#[test]
fn claude_asks_before_it_deletes_a_folder_under_edits() {
    let world = World::new(&[claude()]);
    let notes = world.project().join("notes");
    fs::create_dir(&notes).unwrap();
    world.new_session("api", claude(), "edits");
    world.send("api", "tidy up");
    world.model(claude()).request_with("tidy up").run("rm -rf notes");
    assert_eq!(world.harvest("api", Exit::NeedsYou)["request"]["command"], "rm -rf notes");
    assert!(notes.exists());
}

#[test]
fn claudes_always_holds_for_that_session_only() {
    let world = World::new(&[claude()]);
    let model = world.model(claude());
    start_in_worktree(&world, claude(), &["--policy", "edits"]);
    world.send("api", "mark it");
    model.request_with("mark it").run("git tag --force marked");
    world.harvest("api", Exit::NeedsYou);
    world.run(&["allow", "api", "--always"]).exits(Exit::Success);
    model.request().run("git tag --force marked");
    model.request().finish("Marked twice.", "marked");
    world.harvest("api", Exit::Success);
    assert!(!world.project().join(".claude").exists());

    world.git(&["tag", "--delete", "marked"]);
    world.new_session("check", claude(), "read-only");
    let send = world.start(&["send", "check", "look at it"]);
    model.request_with("look at it").run("git tag --force marked");
    model.give_up_until_over(send);
    assert_eq!(world.git(&["tag"]), "");
}

#[test]
fn codex_commits_in_a_worktree_by_leaving_its_sandbox_under_an_allow_rule() {
    let world = World::new(&[codex()]);
    let model = world.model(codex());
    start_in_worktree(&world, codex(), &["--policy", "edits", "--allow", "git commit"]);
    world.git(&["config", "user.name", "Test"]);
    world.git(&["config", "user.email", "test@example.com"]);

    world.send("api", "commit it");
    model.request_with("commit it").run("git commit --allow-empty -m Paging");
    model.request_with("Read-only file system").run_unsandboxed("git commit --allow-empty -m Paging");
    model.request().finish("Committed.", "committed");
    world.harvest("api", Exit::Success);
    assert_eq!(decisions(&world, "api"), json!([["allowed", "rule"]]));
    assert_eq!(world.git(&["log", "--all", "--format=%s", "--grep=Paging"]), "Paging\n");
}

#[test]
fn codex_asks_before_it_moves_a_file_out_of_the_worktree() {
    let world = World::new(&[codex()]);
    start_in_worktree(&world, codex(), &["--policy", "edits"]);
    let target = world.home().join("moved");
    let patch = format!("*** Update File: README\n*** Move to: {}\n@@\n-shop\n+store", target.display());
    world.send("api", "move it");
    let command = format!("apply_patch <<'END'\n*** Begin Patch\n{patch}\n*** End Patch\nEND");
    world.model(codex()).request_with("move it").run(&command);
    let asked = world.harvest("api", Exit::NeedsYou)["request"].take();
    assert!(asked["paths"].as_array().unwrap().contains(&json!(target)), "{asked}");
}

pub fn a_narrower_policy_ends_an_always(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let file = world.project().join("notes.txt");
    world.new_session("api", agent, "ask");
    world.send("api", "take a note");
    model.request_with("take a note").write(&file, "paging\n");
    world.harvest("api", Exit::NeedsYou);
    world.run(&["allow", "api", "--always"]).exits(Exit::Success);
    model.request().finish("Noted.", "noted");
    world.harvest("api", Exit::Success);

    world.run(&["set", "api", "policy=read-only"]).exits(Exit::Success);
    let send = world.start(&["send", "api", "change the note"]);
    model.request_with("change the note").write(&file, "sorting\n");
    model.give_up_until_over(send);
    assert_eq!(fs::read_to_string(file).unwrap(), "paging\n");
}

pub fn gemini_trusts_a_worktree_as_it_trusts_the_repository() {
    let (trust, env) = gemini().env.split_last().unwrap();
    assert_eq!(trust.0, "GEMINI_CLI_TRUST_WORKSPACE");
    let agent = Agent { env, ..gemini() };
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let list = json!({ world.project().to_str().unwrap(): "TRUST_FOLDER" });
    fs::write(world.home().join(".gemini/trustedFolders.json"), list.to_string()).unwrap();
    let worktree = start_in_worktree(&world, agent, &["--policy", "all"]);

    // It starts lanemux's MCP server only in a folder that it trusts.
    world.send("api", "take a note");
    model.request_with("mcp_lanemux_signal").write(&worktree.join("notes.txt"), "paging\n");
    model.request().finish("Noted.", "noted");
    world.harvest("api", Exit::Success);

    let gate = world.start(&["review", "api", "-m", "gemini"]);
    let request = model.request_with("+paging");
    assert!(!request.contains("mcp_lanemux_signal"), "it trusts the snapshot");
    request.say("VERDICT: SHIP");
    gate.wait().exits(Exit::Success);
}
