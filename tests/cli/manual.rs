//! The manual's examples, run as they are written, with the scripted agent standing in for the real ones.

use std::fs;
use std::path::Path;

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn examples(page: &str) -> Vec<String> {
    let page = fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
    page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().into()).collect()
}

/// A repository with one commit, and a change for a review to look at.
fn project() -> World {
    let scripted = ["claude", "codex"].map(|name| format!("[harness.{name}]\nargv = ['lanemux', 'demo-agent']\n"));
    let world = World::configured(&scripted.concat());
    shell(
        &world,
        "git init -qb main; git -c user.name=a -c user.email=a@example.com commit -qm start --allow-empty; echo paging > orders",
    );
    world
}

#[track_caller]
fn shell(world: &World, script: &str) -> Ran {
    let path = format!("{}:{}", Path::new(LANEMUX).parent().unwrap().display(), TOOLS.display());
    Running::spawn(world.program("sh").args(["-ec", script]).env("PATH", path), b"").wait().exits(0)
}

#[test]
fn the_readmes_first_steps_end_in_a_ship() {
    let ran = shell(&project(), &examples("README.md")[1..].concat());
    assert!(ran.stdout.contains("ui: done") && ran.stdout.contains("SHIP"), "{ran:?}");
}

#[test]
fn the_readmes_lanes_land() {
    let world = project();
    world.configure("harness.codex.argv = ['lanemux', 'demo-agent']\nlane.harness = 'demo'");
    let set_up = "git config user.name a; git config user.email a@example.com; mkdir tickets ../bin; \
        ln -s \"$(command -v sh)\" ../bin/cargo; echo true >test; git add test; git commit -qm test; \
        for n in 1 2; do echo \"write \\`$n\\` to file$n\" >tickets/$n.md; done; PATH=$PWD/../bin:$PATH\n";
    let ran = shell(&world, &(set_up.to_owned() + &examples("README.md")[0]));
    assert!(ran.stdout.contains("2 lanes: 2 landed"), "{ran:?}");
}

#[test]
fn the_ticket_script_ships_twelve_and_does_nothing_twice() {
    let (world, script) = (project(), &examples("docs/coordinating.md")[0]);
    let shipped = world.project().join("shipped");
    let turns = || {
        assert!(!shell(&world, script).stderr.contains("needs you"));
        assert_eq!(fs::read_dir(&shipped).unwrap().count(), 12);
        let sessions = world.json(&["ls", "--all"], 0);
        let prompts = |name: &Value| world.log(text(name)).iter().filter(|record| record["kind"] == "prompt").count();
        each(&sessions, "name").into_iter().map(prompts).sum::<usize>()
    };
    assert_eq!(turns(), 12 + 12);
    // As if every lane had been interrupted just before it recorded its success.
    fs::remove_dir_all(&shipped).unwrap();
    assert_eq!(turns(), 12 + 12);
}

#[test]
fn the_other_coordination_examples_give_their_results() {
    let (world, examples) = (project(), examples("docs/coordinating.md"));
    assert_eq!(examples.len(), 3);
    let results = shell(&world, &examples[1]).stdout;
    assert_eq!(results.matches(r#""status":"done""#).count(), 3, "{results}");
    assert!(shell(&world, &examples[2]).stdout.contains("lead: done"));
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|page| page.unwrap().path());
    for page in
        docs.filter(|page| page.extension().is_some_and(|kind| kind == "md")).chain([Path::new(ROOT).join("README.md")])
    {
        for link in
            fs::read_to_string(&page).unwrap().split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap())
        {
            assert!(link.contains("://") || page.with_file_name(link).exists(), "{}: {link}", page.display());
        }
    }
}
