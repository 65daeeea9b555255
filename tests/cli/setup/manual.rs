//! The manual's examples, run as they are written, with the scripted agent standing in for the real ones.

use std::fs;
use std::path::Path;

use regex::Regex;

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
    Running::spawn(world.program("sh").args(["-ec", script]).env("PATH", path), b"").wait().exits(Exit::Success)
}

#[test]
fn the_readmes_first_steps_end_in_a_ship() {
    let ran = shell(&project(), &examples("README.md")[1..].concat());
    assert!(ran.stdout.contains("ui: done") && ran.stdout.contains("SHIP"), "{ran:?}");
}

#[test]
fn the_readmes_lanes_land() {
    let world = project();
    let set_up = r#"git config user.name a; git config user.email a@example.com; mkdir tickets ../bin
        ln -s "$(command -v sh)" ../bin/cargo; echo true >test; touch Cargo.toml; git add test Cargo.toml; git commit -qm test
        echo 'write `1` to file1' >tickets/1.md; echo 'write `2` to file2' >tickets/2.md
        PATH=$PWD/../bin:$PATH
    "#;
    // The reader answers yes, and sleeps. An order needs a forge, so `tests/forges` runs that.
    let night = examples("README.md")[0]
        .replace("lanemux lane watch --label agent --deliver pr", "lanemux lane import tickets")
        .replace("lanemux init", "lanemux init --yes")
        .replace("lanemux lane report", "lanemux lane wait; lanemux lane report");
    let ran = shell(&world, &(set_up.to_owned() + &night));
    assert!(ran.stdout.contains("Landed (2)"), "{ran:?}");
}

#[test]
fn the_ticket_script_ships_twelve_and_does_nothing_twice() {
    let (world, script) = (project(), &examples("docs/coordinating.md")[1]);
    let shipped = world.project().join("shipped");
    let turns = || {
        assert!(!shell(&world, script).stderr.contains("needs you"));
        assert_eq!(fs::read_dir(&shipped).unwrap().count(), 12);
        let sessions = world.json(&["ls", "--all"], Exit::Success);
        let prompts = |name: &Value| world.log(text(name)).iter().filter(|record| record["kind"] == "prompt").count();
        each(&sessions, "name").into_iter().map(prompts).sum::<usize>()
    };
    // Each ticket has a task, a review, and the question on its verdict.
    assert_eq!(turns(), 12 * 3);
    // As if every lane had been interrupted just before it recorded its success.
    fs::remove_dir_all(&shipped).unwrap();
    assert_eq!(turns(), 12 * 3);
}

#[test]
fn the_other_coordination_examples_give_their_results() {
    let (world, examples) = (project(), examples("docs/coordinating.md"));
    assert_eq!(examples.len(), 3);
    let results = shell(&world, &examples[2]).stdout;
    assert_eq!(results.matches(r#""status":"done""#).count(), 3, "{results}");
    assert!(shell(&world, &examples[0]).stdout.contains("lead: done"));
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|page| page.unwrap().path());
    for page in
        docs.filter(|page| page.extension().is_some_and(|kind| kind == "md")).chain([Path::new(ROOT).join("README.md")])
    {
        let text = fs::read_to_string(&page).unwrap();
        for link in
            text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()).filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let target = fs::read_to_string(target).unwrap_or_else(|_| panic!("{}: {link}", page.display()));
            let mut anchors = target.lines().filter(|line| line.starts_with('#')).map(anchor_of);
            assert!(anchor.is_empty() || anchors.any(|own| own == anchor), "{}: {link}", page.display());
        }
    }
}

fn anchor_of(heading: &str) -> String {
    let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
    words.chars().filter(|c| c.is_alphanumeric() || *c == '-').collect()
}

/// All of its commands run in one shell. Each line that the page shows after some of them has to be in their output.
#[test]
fn the_tutorial_prints_what_it_says() {
    const END: &str = "(end of the block)";
    let world = World::new();
    fs::remove_file(world.home().join("config.toml")).unwrap();
    let page = fs::read_to_string(Path::new(ROOT).join("docs/tutorial.md")).unwrap();
    // The scratch folder is this world's, so that no process is left if the test fails.
    let mut script =
        format!("set +e; exec 2>&1; mktemp() {{ echo '{}'; }}\n", world.home().parent().unwrap().display());
    script.extend(examples("docs/tutorial.md").iter().map(|block| format!("{block}echo '{END}'\n")));
    let printed = shell(&world, &script).stdout;

    assert!(!printed.contains("error:") && !printed.contains("not found"), "{printed}");
    for (step, output) in page.split("```sh\n").skip(1).zip(printed.split(END)) {
        let shown = step.split_once("```text\n").map_or("", |(_, rest)| rest.split("```").next().unwrap());
        for line in shown.lines() {
            assert!(output.contains(line), "{line:?} is not in:\n{output}");
        }
    }
}

fn mentions(pages: &[&str], word: &str) -> bool {
    let quoted = Regex::new(&format!(r#"[`"\[]{word}[`".\]]|`\{{(\w+, )*{word}(, \w+)*\}}`"#)).unwrap();
    pages.iter().any(|page| quoted.is_match(&fs::read_to_string(Path::new(ROOT).join("docs").join(page)).unwrap()))
}

#[test]
fn the_reference_has_every_field_that_commands_print() {
    let world = World::for_lanes("", "check = 'true'\nreviewers = ['judge']");
    world.add_lane("paging", "touch file", &["--hold"]);
    world.run(&["new", "api", "-m", "judge", "--worktree", "--budget", "1"]).exits(Exit::Success);
    world.run(&["new", "asks", "@think hm\n@edit file\n@form Which? | a | b"]).exits(Exit::Success);
    world.harvest("asks", Exit::NeedsYou);
    let commands = "lane wait; lane ls; lane show paging; lane report; lane pause; lane resume; lane rehearse; \
        usage --by lane; service status; diff paging; harvest paging; review paging -m judge; show api; \
        pending; allow asks; harvest asks --wait; log asks; send api hello; --from lead send asks hello; inbox asks; \
        inbox asks --digest --dry-run; search hello; usage; cancel asks; fork api copy; rm copy; ls; harnesses; \
        doctor test; host add big --no-check; hub status; show nobody";
    let field = Regex::new(r#"[{,]"(\w+)":"#).unwrap();
    for command in commands.split("; ") {
        let ran = world.run(&Vec::from_iter(["--json"].into_iter().chain(command.split(' '))));
        let printed = ran.stdout + &ran.stderr;
        assert_eq!(printed.starts_with(r#"{"error""#), command == "show nobody", "{command}: {printed}");
        for found in field.captures_iter(&printed) {
            assert!(mentions(&["json.md", "git.md"], &found[1]), "{command}: {}", &found[1]);
        }
    }
}
