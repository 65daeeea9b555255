//! A change of settings takes effect only as far as the agent has confirmed it.

use crate::support::*;

/// The agent of `picky` refuses the mode that the policy `all` selects. `unmapped` has no mode for any policy.
fn world() -> World {
    World::configured(
        "[harness.picky]\nargv = ['{agent}', '--options', '--modes=auto,default,broken']\nmodes = { ask = 'default', all = 'broken' }\n\
         [harness.unmapped]\nargv = ['{agent}', '--options', '--modes=auto,reckless']",
    )
}

fn mode(world: &World) -> String {
    text(&world.ask("api", "@settings", 0)["reply"]).into()
}

#[test]
fn a_refused_policy_grants_nothing_and_a_reset_does_not_apply_it() {
    let world = world();
    world.run(&["new", "api", "-m", "picky"]).exits(0);
    world.ask("api", "@ask execute make", 5);
    assert!(world.run(&["set", "api", "policy=all"]).exits(1).stderr.contains("is down"));
    assert_eq!(each(&world.json(&["pending"], 0), "title"), ["make"]);
    assert_eq!(world.listed("api")["policy"], "ask");

    world.run(&["cancel", "api"]).exits(0);
    world.run(&["reset", "api"]).exits(0);
    assert!(mode(&world).contains("default"));
}

#[test]
fn a_new_policy_ends_a_mode_that_was_set_by_hand() {
    let world = world();
    world.run(&["new", "api", "-m", "unmapped", "--mode", "reckless"]).exits(0);
    assert!(mode(&world).contains("reckless"));
    world.run(&["set", "api", "policy=read-only"]).exits(0);
    assert!(mode(&world).contains("auto"), "it should be back in the mode that it opened with");
}

#[test]
fn max_children_also_holds_when_a_stopped_child_would_start_again() {
    let world = World::configured("max_children = 1");
    let as_lead = |arguments: &[&str]| world.run(&[&["--from", "lead"], arguments].concat());
    as_lead(&["new", "first"]).exits(0);
    as_lead(&["stop", "first"]).exits(0);
    as_lead(&["new", "second"]).exits(0);
    for wake in [&["send", "first", "--task", "hello"][..], &["resume", "first"]] {
        assert!(as_lead(wake).exits(2).stderr.contains("max_children"));
        assert_eq!(world.listed("first")["state"], "stopped");
    }
}
