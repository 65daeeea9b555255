//! `--ephemeral`: however the command ends, no process and no file of its home is left.

use std::fs;
use std::os::unix::process::CommandExt;

use crate::support::*;

/// The agent leaves a process in a session of its own, says who it is, and waits.
const LINGER: &str = "@sh setsid sleep 600 >/dev/null 2>&1 & echo $PPID $! >$TEST_AGENT_DIR/pids; \
                      mv $TEST_AGENT_DIR/pids $TEST_AGENT_DIR/ready\n@wait go\n@say VERDICT: SHIP";

fn world() -> World {
    let world = World::with_repository("");
    world.sh("echo change >a; mkdir ../tmp");
    world
}

fn start(world: &World, arguments: &[&str]) -> Running {
    Running::spawn(world.command(arguments).arg("--ephemeral").env("TMPDIR", world.path("tmp")).process_group(0), b"")
}

/// The agent's process, and the one that it left.
fn await_agent(world: &World) -> Vec<i64> {
    let pids = eventually("the agent runs", || fs::read_to_string(world.path("agent/ready")).ok());
    pids.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

fn is_clean(world: &World, agents: &[i64]) -> bool {
    let has_files = fs::read_dir(world.path("tmp")).unwrap().next().is_some() || !world.worktrees().is_empty();
    !has_files && world.processes().is_empty() && !agents.iter().any(|pid| is_alive(*pid))
}

#[track_caller]
fn await_clean(world: &World, agents: &[i64]) {
    eventually("nothing is left", || is_clean(world, agents).then_some(()));
    assert!(!world.home().join("state").exists(), "the user's home was used");
}

#[test]
fn it_uses_the_users_config_and_has_cleaned_up_when_it_returns() {
    let world = world();
    world.open("go");
    for command in [&["run", LINGER][..], &["review", "--focus", LINGER]] {
        assert!(start(&world, command).wait().exits(Exit::Success).stdout.contains("VERDICT: SHIP"));
        assert!(is_clean(&world, &await_agent(&world)));
    }
    assert!(world.home().join("config.toml").exists() && !world.home().join("state").exists());
}

#[test]
fn a_turn_that_fails_is_blocked_or_times_out_is_not_said_to_be_kept() {
    let world = world();
    let commands: [(&[&str], Exit); 4] = [
        (&["run", "@exit 3"], Exit::Failure),
        (&["run", "@ask execute make"], Exit::NeedsYou),
        (&["run", "@wait go", "--timeout", "0"], Exit::Unfinished),
        (&["review", "--focus", "@wait go", "--timeout", "0"], Exit::Unfinished),
    ];
    for (command, code) in commands {
        let said = start(&world, command).wait().exits(code).stderr;
        assert!(["kept", "goes on", "hint: lanemux"].iter().all(|claim| !said.contains(claim)), "{said}");
        assert!(is_clean(&world, &[]));
    }
}

#[test]
fn everything_dies_with_the_commands_process_group() {
    let world = world();
    let review = start(&world, &["review", "--focus", LINGER]);
    let agents = await_agent(&world);
    kill(-review.pid(), "KILL");
    await_clean(&world, &agents);
}

#[test]
fn everything_dies_with_the_command_after_its_hub_was_replaced() {
    let world = world();
    let run = start(&world, &["run", LINGER]);
    let agents = await_agent(&world);
    let first = world.processes_named("lanemux-hub")[0];
    kill(first, "KILL");
    eventually("another hub runs", || world.processes_named("lanemux-hub").into_iter().find(|hub| *hub != first));
    kill(run.pid(), "KILL");
    await_clean(&world, &agents);
}

#[test]
fn everything_dies_when_the_command_and_its_hub_are_killed_together() {
    let world = world();
    let review = start(&world, &["review", "--focus", LINGER]);
    let agents = await_agent(&world);
    let both = [world.processes_named("lanemux-hub")[0], review.pid()];
    ["STOP", "KILL"].iter().for_each(|signal| both.iter().for_each(|pid| kill(*pid, signal)));
    await_clean(&world, &agents);
}

#[test]
fn an_interrupt_does_not_claim_that_the_turn_goes_on() {
    let world = world();
    let run = start(&world, &["run", LINGER]);
    let agents = await_agent(&world);
    kill(-run.pid(), "INT");
    assert_eq!(run.wait().exits(Exit::Interrupted).stderr.trim(), "Interrupted. Its agents are being stopped.");
    await_clean(&world, &agents);
}

#[test]
fn it_is_no_way_to_lose_a_worktree_or_to_escape_a_policy() {
    let world = world();
    start(&world, &["run", "--worktree", "task"]).wait().exits(Exit::Usage);
    world.run(&["new", "lead", "--policy", "read-only"]).exits(Exit::Success);
    let reply = world.ask("lead", "@sh lanemux run --ephemeral --policy all task", Exit::Success);
    assert!(text(&reply["reply"]).ends_with(&Exit::Refused.in_reply()), "{reply}");
}
