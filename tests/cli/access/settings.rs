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
    text(&world.ask("api", "@settings", Exit::Success)["reply"]).into()
}

#[test]
fn a_refused_policy_grants_nothing_and_a_reset_does_not_apply_it() {
    let world = world();
    world.run(&["new", "api", "-m", "picky"]).exits(Exit::Success);
    world.ask("api", "@ask execute make", Exit::NeedsYou);
    assert!(world.run(&["set", "api", "policy=all"]).exits(Exit::Failure).stderr.contains("is down"));
    assert_eq!(each(&world.json(&["pending"], Exit::Success), "title"), ["make"]);
    assert_eq!(world.listed("api")["policy"], "ask");

    world.run(&["cancel", "api"]).exits(Exit::Success);
    world.run(&["reset", "api"]).exits(Exit::Success);
    assert!(mode(&world).contains("default"));
}

#[test]
fn a_new_policy_ends_a_mode_that_was_set_by_hand() {
    let world = world();
    world.run(&["new", "api", "-m", "unmapped", "--mode", "reckless"]).exits(Exit::Success);
    assert!(mode(&world).contains("reckless"));
    world.run(&["set", "api", "policy=read-only"]).exits(Exit::Success);
    assert!(mode(&world).contains("auto"), "it should be back in the mode that it opened with");
}

#[test]
fn max_children_also_holds_when_a_stopped_child_would_start_again() {
    let world = World::configured("max_children = 1");
    let as_lead = |arguments: &[&str]| world.run(&[&["--from", "lead"], arguments].concat());
    as_lead(&["new", "first"]).exits(Exit::Success);
    as_lead(&["stop", "first"]).exits(Exit::Success);
    as_lead(&["new", "second"]).exits(Exit::Success);
    for wake in [&["send", "first", "--task", "hello"][..], &["resume", "first"]] {
        assert!(as_lead(wake).exits(Exit::Usage).stderr.contains("max_children"));
        assert_eq!(world.listed("first")["state"], "stopped");
    }
}
