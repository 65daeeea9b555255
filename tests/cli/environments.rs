//! A session keeps the environment that it was created with, in memory only. `LANEMUX_LOG` never shows one.

use std::fs;

use crate::support::*;

const SECRET: &str = "value-of-my-flag";

fn create_with_flag(world: &World) {
    Running::spawn(world.command(&["new", "api"]).env("MY_FLAG", SECRET), b"").wait().exits(0);
}

fn has_flag(world: &World) -> bool {
    text(&world.ask("api", "@sh test -n \"$MY_FLAG\"", 0)["reply"]).ends_with("[exit 0]")
}

#[test]
fn a_stopped_session_keeps_its_environment_through_a_new_hub() {
    let world = World::new();
    create_with_flag(&world);
    for end_hub in [&(|| drop(world.run(&["hub", "restart"]).exits(0))) as &dyn Fn(), &|| kill_at_once(&[world.hub()])]
    {
        world.run(&["stop", "api"]).exits(0);
        eventually("the keeper is gone", || world.processes_named("lanemux-keeper").is_empty().then_some(()));
        end_hub();
        assert!(has_flag(&world));
    }
    assert!(!world.run(&["log", "api"]).exits(0).stdout.contains("environment"));
    assert_eq!(world.sh(&format!("grep -rl {SECRET} \"$LANEMUX_HOME\" -D skip || true")), "");
}

#[test]
fn the_log_says_when_a_session_goes_on_with_another_environment() {
    let world = World::new();
    create_with_flag(&world);
    world.run(&["hub", "stop"]).exits(0);
    assert!(!has_flag(&world));
    assert!(world.run(&["log", "api"]).exits(0).stdout.contains("environment that it was created with is gone"));
}

#[test]
fn hub_stop_ends_the_holder_of_environments_when_no_hub_runs() {
    let world = World::new();
    create_with_flag(&world);
    world.run(&["stop", "api"]).exits(0);
    eventually("the keeper is gone", || world.processes_named("lanemux-keeper").is_empty().then_some(()));
    kill_at_once(&[world.hub()]);
    assert_eq!(world.processes_named("lanemux-env").len(), 1);
    world.run(&["hub", "stop"]).exits(0);
    eventually("no process is left", || world.processes().is_empty().then_some(()));
}

#[test]
fn the_finest_log_has_the_frames_and_no_environment() {
    let world = World::new();
    let restart = |level| Running::spawn(world.command(&["hub", "restart"]).env("LANEMUX_LOG", level), b"").wait();
    world.run(&["ls"]).exits(0);
    assert!(restart("loud").exits(2).stderr.contains("is not one of"));
    restart("trace").exits(0);
    create_with_flag(&world);
    world.ask("api", "ping", 0);

    let log = fs::read_to_string(world.home().join("state/hub.log")).unwrap();
    assert!(log.contains("to the agent: ") && log.contains("session/new") && log.contains("re: ping"), "{log}");
    assert!(!log.contains(SECRET) && !log.contains("LANEMUX_RUN"), "{log}");
}
