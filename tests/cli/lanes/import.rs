//! `lane import`.

use std::fs;

use crate::support::*;

/// Its lanes are paused, and the folder `tickets` has these files.
fn world_with(tickets: &[(&str, &[u8])]) -> World {
    let world = World::for_lanes("", "check = 'true'");
    fs::create_dir(world.project().join("tickets")).unwrap();
    tickets.iter().for_each(|(name, text)| fs::write(world.project().join("tickets").join(name), text).unwrap());
    world.run(&["lane", "pause"]).exits(Exit::Success);
    world
}

#[test]
fn tickets_are_read_as_people_save_them_and_a_second_import_changes_nothing() {
    let world = world_with(&[
        (
            "10 Café menu.md",
            "\u{feff}---\r\nafter: 2-base, Paging\r\nassignee: @ann\r\nhold: yes\r\n---\r\n# The menu\r\n".as_bytes(),
        ),
        ("2-base.md", b"The base"),
        ("x.MD", b"---\nname: paging\ntitle: Fix: paging #3\npriority: high\n---\nMore"),
        ("._x.md", b"\0\xff"),
        ("notes.txt", b"No ticket"),
    ]);
    let planned = world.json(&["lane", "import", "tickets", "--into", "night", "--dry-run"], Exit::Success);
    assert_eq!(each(&planned, "name"), ["2-base", "paging", "10-cafe-menu"]);
    assert_eq!((world.json(&["lane", "ls"], Exit::Success), world.branches()), (json!([]), "main".into()));

    let lanes = world.json(&["lane", "import", "tickets", "--tag", "batch=7"], Exit::Success);
    assert_eq!(each(&lanes, "title"), ["The base", "Fix: paging #3", "The menu"]);
    assert_eq!(
        json!([lanes[1]["priority"], lanes[2]["after"], lanes[2]["tags"]]),
        json!([1, ["2-base", "paging"], { "batch": "7" }])
    );
    assert_eq!(each(&world.json(&["lane", "import", "tickets"], Exit::Success), "created"), [false; 3]);

    ["2-base", "paging", "10-cafe-menu"].iter().for_each(|name| world.script(name, "touch $LANEMUX_LANE"));
    world.run(&["lane", "resume"]).exits(Exit::Success);
    assert_eq!(each(&world.json(&["lane", "wait"], Exit::Success), "stage"), ["ready", "landed", "landed"]);
}

#[test]
fn every_fault_is_named_with_its_file_and_line_and_nothing_is_made() {
    let world = world_with(&[
        ("a.md", b"---\nafter: b\n---\nA"),
        ("b.md", b"---\nid: 7\nafter: [a, latin]\n---\nB"),
        ("c.md", b"---\n\nafter: nothing\npriority: soon\n---\nC"),
        ("d.md", b"---\nid: 1\nname: C\n---\nD"),
        ("empty.md", b"\n"),
        ("fine.md", b"Fine"),
        ("latin.md", b"One\ncaf\xe9\n"),
    ]);
    let error = world.error(&["lane", "import", "tickets", "missing.json", "--into", "night"], Exit::Usage);
    let faults = Vec::from_iter(text(&error["message"]).lines().skip(1));
    let expected = [
        "missing.json:1: it cannot be read",
        "tickets/a.md:2: it is in a cycle: a after b after a",
        "tickets/b.md:3: it is in a cycle",
        "tickets/c.md:3: it is after `nothing`",
        "tickets/c.md:4: `priority` is `soon`",
        "tickets/d.md:3: the name `C` is also that of tickets/c.md:1",
        "tickets/empty.md:1: the ticket is empty",
        "tickets/latin.md:2: invalid UTF-8",
    ];
    assert!(
        faults.len() == expected.len() && faults.iter().zip(expected).all(|(fault, start)| fault.starts_with(start)),
        "{faults:#?}"
    );
    assert_eq!((world.json(&["lane", "ls"], Exit::Success), world.branches()), (json!([]), "main".into()));
}

#[test]
fn a_name_that_is_taken_refuses_the_whole_import() {
    let world = world_with(&[("a.md", b"A"), ("b.md", b"B")]);
    let refusal = || text(&world.error(&["lane", "import", "tickets"], Exit::Usage)["message"]).to_owned();
    world.sh("git branch lanemux/b");
    assert!(refusal().contains("tickets/b.md:1: the branch `lanemux/b`"));
    world.sh("git branch -D lanemux/b");
    world.run(&["lane", "add", "b", "Another"]).exits(Exit::Success);
    assert!(refusal().contains("tickets/b.md:1: there is already a lane `b`, with another ticket; give this one"));
    assert_eq!(each(&world.json(&["lane", "ls"], Exit::Success), "name"), ["b"]);
}

#[test]
fn issues_come_from_a_pipe_and_go_to_another_machine() {
    let (there, here) = (world_with(&[]), World::new());
    here.add_host("big", &there);
    let issues =
        br##"[{"number":12,"title":"Docs","body":"","after":["#7"]},{"number":7,"title":"Paging","body":"a\r\nb"}]"##;
    let mut import = here.command(&["--json", "--host", "big", "lane", "import", "-"]);
    let lanes = Running::spawn(&mut import, issues).wait().exits(Exit::Success).json();
    assert_eq!(each(&lanes, "name"), ["big/issue-7", "big/issue-12"]);
    assert_eq!(there.lane("issue-7")["ticket"], "# Paging\n\na\nb");

    there.script("issue-7", "echo paging >paging");
    here.run(&["--host", "big", "lane", "cancel", "--reason", "lane.paused", "big/issue-12"]).exits(Exit::Success);
    here.run(&["--host", "big", "lane", "resume"]).exits(Exit::Success);
    here.await_landed("big/issue-7");
    here.run(&["--host", "big", "lane", "report", "--html", "night.html"]).exits(Exit::Success);
    assert!(fs::read_to_string(here.project().join("night.html")).unwrap().contains("+paging"));
}

#[test]
fn a_repeated_import_leaves_changed_lanes_as_they_are_but_does_not_seem_to_hold_one() {
    let world = world_with(&[("a.md", b"A"), ("README.md", b"How to write a ticket")]);
    world.run(&["lane", "import", "tickets"]).exits(Exit::Success);
    world.run(&["lane", "set", "a", "--check", "test -e a"]).exits(Exit::Success);
    fs::write(world.project().join("tickets/b.md"), "B").unwrap();
    let refusal = world.error(&["lane", "import", "tickets", "--hold"], Exit::Usage);
    assert!(text(&refusal["message"]).ends_with("lanemux lane set a --hold"), "{refusal}");
    assert_eq!(each(&world.json(&["lane", "import", "tickets"], Exit::Success), "created"), [false, true]);
}

#[test]
fn front_matter_means_the_same_to_lane_add_and_lane_set() {
    let ticket = b"---\nafter: base.md\npriority: P1\nhold: true\n---\nWork";
    let world = world_with(&[("held.md", ticket), ("bad.md", b"---\nhold: soon\n---\nWork")]);
    ["base", "changed"].iter().for_each(|name| world.add_lane(name, "touch $LANEMUX_LANE", &[]));
    world.script("added", "touch added");
    for (verb, name) in [("add", "added"), ("set", "changed")] {
        let refusal = world.error(&["lane", verb, name, "-f", "tickets/bad.md"], Exit::Usage);
        assert!(text(&refusal["message"]).starts_with("line 2 of the ticket: `hold`"), "{refusal}");
        let lane = world.json(&["lane", verb, name, "-f", "tickets/held.md"], Exit::Success);
        assert_eq!(json!([lane["after"], lane["priority"]]), json!([["base"], 1]));
    }
    world.run(&["lane", "resume"]).exits(Exit::Success);
    assert_eq!(each(&world.json(&["lane", "wait", "added", "changed"], Exit::Success), "stage"), ["ready"; 2]);
}

#[test]
fn the_demo_agent_does_a_ticket_that_has_front_matter_or_a_heading() {
    let world = World::for_lanes("", "check = 'true'");
    world.sh(r"mkdir ../tickets; printf '# write `1` to one\n' >../tickets/a.md
        printf -- '---\nafter: a\n---\nwrite `2` to two\n' >../tickets/b.md");
    world.run(&["lane", "import", "../tickets", "-m", "demo"]).exits(Exit::Success);
    world.run(&["lane", "wait"]).exits(Exit::Success);
    assert_eq!(world.sh("cat one two"), "1\n2");
}
