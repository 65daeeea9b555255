//! A command of the release that runs after the upgrade replaces no hub, and damages no home.

use std::fs;

use super::{assert_hub_is_current, release_binary, released_world, upgrade};
use crate::support::*;

/// A home that this build has taken over, in which commands run the release again.
fn upgraded_world() -> World {
    let mut world = released_world();
    world.session("api");
    upgrade(&mut world);
    world.switch_to(&release_binary());
    world
}

#[test]
fn it_never_replaces_the_newer_hub() {
    let world = upgraded_world();
    let hub = world.hub();
    world.run(&["ls"]).exits(Exit::Success);
    assert_eq!(world.hub(), hub);
    world.run(&["hub", "restart"]).exits(Exit::Success);
    assert_hub_is_current(&world);
}

#[test]
fn its_own_hub_refuses_the_newer_home_and_leaves_it_as_it_is() {
    let mut world = upgraded_world();
    world.run(&["hub", "stop"]).exits(Exit::Success);
    let database = world.home().join("state/lanemux.db");
    let before = fs::read(&database).unwrap();
    assert_eq!(world.error(&["ls"], Exit::Failure)["code"], "store.newer");
    assert!(fs::read(&database).unwrap() == before);

    upgrade(&mut world);
    assert_eq!(world.listed("api")["state"], "stopped");
}

#[test]
fn a_request_of_0_1_that_is_gone_is_answered_with_a_call_to_restart() {
    let world = upgraded_world();
    let hub = world.hub();
    for command in [["new", "ui"], ["rm", "api"]] {
        let error = world.error(&command, Exit::Usage);
        assert_eq!(error["code"], "usage.request");
        assert!(text(&error["hint"]).starts_with("restart this command"), "{error}");
    }
    assert_eq!(each(&world.json(&["ls"], Exit::Success), "name"), ["api"]);
    assert_eq!(world.hub(), hub);
}
