//! This build against a real release: its homes, its hub and its keepers.
//!
//! Run it with `tests/release/run`, which builds each release in turn and names it in `LANEMUX_RELEASE`.

mod home;
mod lanes;
mod leftovers;
mod mid_turn;
#[allow(dead_code, unused_imports, reason = "these tests need only a part of what tests/cli does")]
#[path = "../cli/support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};

use support::*;

fn release_binary() -> PathBuf {
    let path = std::env::var_os("LANEMUX_RELEASE").expect("run tests/release/run, which sets LANEMUX_RELEASE");
    std::fs::canonicalize(path).expect("LANEMUX_RELEASE names no file")
}

/// A world whose commands run the release.
fn released_world() -> World {
    let world = World::for_build(&release_binary());
    let version = std::env::var("LANEMUX_RELEASE_VERSION").unwrap();
    assert_eq!(world.run(&["--version"]).exits(Exit::Success).stdout, format!("lanemux {version}\n"));
    world
}

/// Runs this build for the first time, and checks that the hub is then its own. Later commands run this build too.
#[track_caller]
fn upgrade(world: &mut World) {
    world.switch_to(Path::new(LANEMUX));
    world.run(&["ls"]).exits(Exit::Success);
    assert_hub_is_current(world);
}

#[track_caller]
fn assert_hub_is_current(world: &World) {
    assert_eq!(world.json(&["hub", "status"], Exit::Success)["version"], env!("CARGO_PKG_VERSION"));
}
