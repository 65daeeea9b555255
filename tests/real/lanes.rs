//! A lane with a real worker and a real reviewer of another make.

use std::fs;
use std::path::PathBuf;

use crate::support::agents::{claude, codex};
use crate::support::{Agent, Exit, World, text};

const CHECK: &str = "grep -H size paging.txt";

#[test]
fn claude_works_and_codex_reviews() {
    a_lane_lands_after_a_failed_check_a_block_and_a_conflict(claude(), codex());
}

#[test]
fn codex_works_and_claude_reviews() {
    a_lane_lands_after_a_failed_check_a_block_and_a_conflict(codex(), claude());
}

fn a_lane_lands_after_a_failed_check_a_block_and_a_conflict(worker: Agent, reviewer: Agent) {
    let world = World::new(&[worker, reviewer]);
    let (works, reviews) = (world.model(worker), world.model(reviewer));
    fs::write(world.project().join("paging.txt"), "pages = all\n").unwrap();
    world.commit_start();
    world.git(&["config", "user.name", "Test"]);
    world.git(&["config", "user.email", "test@example.com"]);
    let flags = ["-m", worker.harness, "--reviewer", reviewer.harness, "--check", CHECK];
    world.run(&[&["lane", "add", "paging", "Count the pages"], &flags[..]].concat()).exits(Exit::Success);

    let request = works.request_with("Count the pages");
    let session = world.await_listed("paging", |session| session["policy"] == "edits");
    let file = PathBuf::from(text(&session["cwd"])).join("paging.txt");
    // Agents overwrite only a file that they have read, and the edit tools differ, so the old one is taken away first.
    let rewrite = |request: crate::support::Request, content: &str| {
        fs::remove_file(&file).unwrap();
        request.write(&file, content);
        works.request()
    };
    rewrite(request, "pages = 1\n").finish("Counted.", "first try");

    let request = rewrite(works.request_with("The check failed (exit status: 1)"), "pages = total / size\n");
    request.run(CHECK);
    works.request_with("paging.txt:pages = total / size").finish("It passes.", "second try");
    let review = reviews.request_with("+pages = total / size");
    assert!(review.contains("Count the pages"));
    review.say("The last page is dropped.\nVERDICT: BLOCK");

    let request = works.request_with("The last page is dropped.");
    rewrite(request, "pages = ceil(total / size)\n").finish("Rounded up.", "third try");
    let review = reviews.request_with("+pages = ceil(total / size)");
    assert!(review.contains("The last page is dropped."));
    fs::write(world.project().join("paging.txt"), "pages = all, by size\n").unwrap();
    world.git(&["commit", "--all", "--message=Meanwhile"]);
    review.say("VERDICT: SHIP");

    let request = works.request_with("These files have conflicts");
    assert!(fs::read_to_string(&file).unwrap().contains("<<<<<<<"));
    rewrite(request, "pages = ceil(all / size)\n").finish("Merged.", "resolved");
    reviews.request_with("+pages = ceil(all / size)").say("VERDICT: SHIP");

    let lane = &world.json(&["lane", "wait"])[0];
    assert_eq!([&lane["stage"], &lane["verdict"]], ["landed", "SHIP"]);
    assert_eq!(lane["rounds"], 2);
    assert_eq!(fs::read_to_string(world.project().join("paging.txt")).unwrap(), "pages = ceil(all / size)\n");
    assert_eq!(world.git(&["branch", "--format=%(refname:short)"]), "main\n");
}
