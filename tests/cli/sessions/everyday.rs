//! `diff`, and acting on many sessions at once.

use std::path::Path;

use crate::support::*;

fn names(world: &World, flags: &[&str]) -> String {
    world.run(&[&["ls", "-q"], flags].concat()).exits(Exit::Success).stdout.replace('\n', " ")
}

#[test]
fn a_diff_has_all_of_the_work_and_applies() {
    let world = World::with_repository("");
    world.run(&["new", "api", "--worktree"]).exits(Exit::Success);
    assert!(world.run(&["diff", "api"]).exits(Exit::Success).stderr.contains("changed nothing"));
    let worktree = world.listed("api")["cwd"].take();
    world.sh_in(Path::new(text(&worktree)), "echo a >a; commit a; echo more >>README; echo new >'un tracked'");
    world.sh("echo elsewhere >other; commit other");

    let stat = world.run(&["diff", "api", "--stat"]).exits(Exit::Success).stdout;
    assert!(stat.contains("3 files changed") && !stat.contains("other"), "{stat}");
    assert_eq!(world.sh(&format!("{LANEMUX} diff api | git apply; cat a README 'un tracked'")), "a\nshop\nmore\nnew");
    assert_eq!(world.sh_in(Path::new(text(&worktree)), "git status --short"), " M README\n?? \"un tracked\"");

    let here = World::new();
    here.add_host("big", &world);
    assert_eq!(here.run(&["diff", "big/api", "--stat"]).exits(Exit::Success).stdout, stat);
}

#[test]
fn a_diff_needs_a_repository() {
    let world = World::new();
    world.session("plain");
    assert!(text(&world.error(&["diff", "plain"], Exit::Usage)["message"]).contains("git"));
}

#[test]
fn a_filter_removes_what_it_safely_can_and_lists_the_rest() {
    let world = World::with_repository("");
    for name in ["busy", "clean", "unsaved"] {
        world.run(&["new", name, "--worktree", "--tag", "night=1"]).exits(Exit::Success);
    }
    world.session("other");
    world.occupy("busy", "go", "@done ok");
    world.ask("unsaved", "@sh echo work >file", Exit::Success);

    let rehearsed = world.run(&["rm", "--tag", "night", "--dry-run"]).exits(Exit::Refused).stdout;
    assert!(rehearsed.contains("would remove clean\n") && rehearsed.contains("would keep unsaved"), "{rehearsed}");
    assert_eq!(names(&world, &["--tag", "night"]), "busy clean unsaved ");
    assert_eq!(each(&world.json(&["rm", "--tag", "night=1"], Exit::Refused), "removed"), [false, true, false]);
    assert_eq!(names(&world, &[]), "busy unsaved other ");
    world.run(&["rm", "--tag", "night", "--force"]).exits(Exit::Success);
    assert_eq!(names(&world, &[]), "other ");
}

#[test]
fn rm_or_stop_with_no_name_or_filter_is_a_mistake() {
    let world = World::new();
    world.session("idle");
    world.run(&["rm"]).exits(Exit::Usage);
    world.run(&["stop", "--dry-run"]).exits(Exit::Usage);
    assert_eq!(world.listed("idle")["state"], "idle");
}

#[test]
fn filters_add_up() {
    let world = World::new();
    world.session("busy");
    world.session("idle");
    world.occupy("busy", "go", "@done ok");
    assert_eq!(world.json(&["stop", "--state", "idle", "--older-than", "1h"], Exit::Success), json!([]));
    assert_eq!(world.run(&["stop", "--state", "idle", "--dry-run"]).exits(Exit::Success).stdout, "would stop idle\n");
    assert_eq!(
        world.run(&["stop", "--state", "idle", "--older-than", "0s"]).exits(Exit::Success).stdout,
        "idle is stopped\n"
    );
    world.run(&["rm", "--state", "stopped"]).exits(Exit::Success);
    assert_eq!(names(&world, &[]), "busy ");
}
