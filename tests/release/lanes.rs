//! A lane that the release began lands under this build.

use super::{release_binary, upgrade};
use crate::support::*;

fn released_world_for_lanes() -> World {
    let mut world = World::for_lanes("", "");
    world.switch_to(&release_binary());
    world
}

/// The migration ends that release's jobs, as the changelog says.
#[test]
fn a_lane_whose_check_is_running_is_checked_again_and_lands() {
    let mut world = released_world_for_lanes();
    // The baseline has no file `a`, so only the check of the change is counted and held.
    let check = format!("if test -e a; then {COUNT}; {}; fi", behind("pass"));
    world.add_lane("api", "echo paging >a", &["--check", &check, "--reviewer", "judge"]);
    eventually("the check is running", || (world.counted() == 1).then_some(()));

    upgrade(&mut world);
    assert_eq!(world.lane("api")["stage"], "checking");
    world.open("pass");
    assert_eq!(world.await_landed("api")["verdict"], "SHIP");
    assert_eq!(world.sh("git show main:a"), "paging");
    assert_eq!((world.counted(), world.heard_by("api").len()), (2, 1));
}

#[test]
fn a_held_lane_of_a_stopped_home_is_kept_and_can_be_landed() {
    let mut world = released_world_for_lanes();
    world.add_lane("api", "echo paging >a", &["--check", "true", "--hold"]);
    let before = world.await_lane_with("api", "/stage", "ready");
    world.run(&["hub", "stop"]).exits(Exit::Success);

    upgrade(&mut world);
    let after = world.lane("api");
    for field in ["stage", "ticket", "checks", "history", "change"] {
        assert_eq!(after[field], before[field], "{field}");
    }
    world.run(&["land", "api"]).exits(Exit::Success);
    world.await_landed("api");
    assert_eq!(world.sh("git show main:a"), "paging");
}
