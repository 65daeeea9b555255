//! The person's commands, on another machine.

use std::fs;

use crate::support::*;
use crate::terminal::sessions::{submitted, world_with};

#[test]
fn a_session_lives_there_with_that_machines_directory_and_environment() {
    let (there, here) = (World::new(), World::new());
    here.add_host("big", &there);
    fs::create_dir(there.project().join("sub")).unwrap();
    fs::write(here.project().join("task.md"), "@sh echo $WHERE-$SECRET; pwd\n@done ok").unwrap();
    Running::spawn(here.command(&["new", "big/api", "--cwd", "sub"]).env("SECRET", "local"), b"")
        .wait()
        .exits(Exit::Success);

    let result = &here.json(&["send", "big/api", "-f", "task.md"], Exit::Success)["result"];
    assert_eq!(result["session"], "big/api");
    assert!(text(&result["reply"]).starts_with(&format!("there-\n{}/sub\n", there.project().display())), "{result}");
    assert!(here.processes().is_empty(), "the person needs no hub here");
    let missing = here.error(&["new", "big/ui", "--cwd", "nowhere"], Exit::Usage);
    assert!(text(&missing["message"]).starts_with("on big: cannot work in"), "{missing}");
}

#[test]
fn every_command_takes_a_remote_name() {
    let (there, here) = (World::configured("[harness.other]\nargv = ['{agent}']"), World::new());
    here.add_host("big", &there);
    here.session("api");
    here.session("big/api");
    let blocked =
        here.run(&["send", "big/api", "@ask execute make\n@choose Which? | A | B\n@done ok"]).exits(Exit::NeedsYou);
    assert!(blocked.stderr.contains("lanemux allow big/api p1"), "{blocked:?}");
    assert_eq!(here.json(&["--host", "big", "pending"], Exit::Success)[0]["session"], "big/api");
    let queued = here.post("big/api", "@done never");
    assert_eq!(here.json(&["queue", "big/api"], Exit::Success)[0]["id"], queued.as_str());
    here.run(&["queue", "big/api", "rm", &queued]).exits(Exit::Success);
    here.run(&["allow", "big/api"]).exits(Exit::Success);
    eventually("the question is asked", || here.json(&["pending", "big/api"], Exit::Success).get(0).map(drop));
    here.run(&["answer", "big/api", "B"]).exits(Exit::Success);
    assert_eq!(here.json(&["harvest", "big/api", "--message", "m1", "--wait"], Exit::Success)[0]["summary"], "ok");

    here.post("big/api", "@await-cancel");
    there.await_prompt("api", "@await-cancel");
    for command in [
        &["cancel", "big/api"][..],
        &["tag", "big/api", "name=x"],
        &["set", "big/api", "policy=edits", "--add-dir", "."],
        &["reset", "big/api"],
        &["handoff", "big/api", "-m", "other"],
        &["inbox", "big/api", "--digest"],
        &["stop", "api", "big/api"],
        &["resume", "big/api", "api"],
        &["--host", "big", "run", "@done ok"],
        &["--host", "big", "hub", "restart"],
    ] {
        here.run(command).exits(Exit::Success);
    }
    let listed = there.listed("api");
    assert_eq!((&listed["tags"], &listed["policy"]), (&json!({ "name": "x" }), &json!("edits")));
    assert_eq!(listed["harness"], "other");
    assert_eq!(here.listed("api")["policy"], "ask");
    assert!(here.run(&["--host", "big", "usage"]).exits(Exit::Success).stdout.contains("big/api"));
    assert!(here.run(&["--host", "big", "harnesses"]).exits(Exit::Success).stdout.contains("other"));
    assert_eq!(here.error(&["log", "big/nope"], Exit::NotFound)["hint"], "lanemux --host big ls --all");

    assert_eq!(each(&here.json(&["rm", "big/api", "api"], Exit::Success), "name"), ["big/api", "api"]);
    assert_eq!(here.json(&["--host", "big", "hub", "status"], Exit::Success)["pid"], there.hub());
    here.run(&["--host", "big", "hub", "stop"]).exits(Exit::Success);
    assert_eq!(there.json(&["hub", "status"], Exit::Success)["running"], false);
    assert_eq!(here.json(&["hub", "status"], Exit::Success)["running"], true);
}

#[test]
fn one_list_has_all_machines_and_warns_of_one_that_is_down() {
    let (big, gpu, here) = (World::new(), World::new(), World::new());
    here.add_host("big", &big);
    here.add_host("gpu", &gpu);
    [&big, &gpu, &here].iter().for_each(|world| world.session("api"));
    gpu.go_down();
    let ran = here.run(&["ls", "--hosts", "--json"]).exits(Exit::Success);
    assert_eq!(each(&ran.json(), "name"), ["api", "big/api"]);
    assert_eq!(each(&ran.json(), "host"), [&Value::Null, &json!("big")]);
    assert!(
        ran.stderr.starts_with("warning: cannot reach gpu") && ran.stderr.contains("Connection refused"),
        "{ran:?}"
    );
    assert!(here.run(&["ls", "--hosts"]).stdout.contains("\nbig/api\ttest\tidle"));

    let findings = here.json(&["doctor"], Exit::Failure);
    let status =
        |check: &str| findings.as_array().unwrap().iter().find(|one| one["check"] == check).map(|one| &one["status"]);
    assert_eq!(["big", "big/test", "gpu"].map(|check| text(status(check).unwrap())), ["ok", "ok", "failed"]);

    let mut top = Outer::run(&mut here.command(&["top"]), 24, 100);
    top.shows("big/api").shows("gpu is down").types("j").types("m@done from afar\r").shows("done: from afar");
    gpu.come_up();
    top.shows("gpu/api").lacks("gpu is down").types("q").exits(Exit::Success);
    assert_eq!(big.listed("api")["summary"], "from afar");
}

#[test]
fn one_harvest_waits_on_several_machines() {
    let (there, here) = (World::new(), World::new());
    here.add_host("big", &there);
    for (world, name) in [(&here, "near"), (&there, "far"), (&there, "asks")] {
        world.session(name);
        world.occupy(name, name, if name == "asks" { "@state question which?" } else { "@done ok" });
    }
    let any = here.start(&["--json", "harvest", "near", "big/far", "--any"]);
    let all = here.start(&["--json", "harvest", "big/far", "near", "--wait"]);
    let cut_short = here.start(&["--json", "harvest", "near", "big/asks", "--wait"]);
    there.open("far");
    there.open("asks");
    assert_eq!(each(&any.wait().exits(Exit::Success).json(), "session"), ["big/far"]);
    assert_eq!(each(&cut_short.wait().exits(Exit::NeedsYou).json(), "status"), ["running", "question"]);
    here.open("near");
    assert_eq!(each(&all.wait().exits(Exit::Success).json(), "session"), ["big/far", "near"]);
    here.run(&["harvest", "near", "big/far", "--any", "--since", "1"]).exits(Exit::Usage);
}

#[test]
fn worktrees_reviews_and_lanes_use_the_hosts_git() {
    let (there, here) = (World::for_lanes("", "check = 'true'"), World::new());
    here.add_host("big", &there);
    here.run(&["new", "big/api", "--worktree", "@sh echo paging >orders\n@done ok"]).exits(Exit::Success);
    assert!(text(&here.harvest("big/api", Exit::Success)["diffstat"]).contains("orders"));
    let review = here.json(&["review", "big/api", "-m", "judge"], Exit::Success);
    assert!(review["verdict"] == "SHIP" && text(&review["reviews"][0]["session"]).starts_with("big/"), "{review}");
    assert_eq!(there.listed("api")["lastReview"], "SHIP");
    here.run(&["rm", "--force", "big/api"]).exits(Exit::Success);
    assert_eq!(there.worktrees(), [""; 0]);
    assert_eq!(here.error(&["--host", "big", "review", "-m", "judge"], Exit::Failure)["code"], "review.empty");

    there.script("a", "echo a >a");
    there.script("b", "echo b >b");
    here.run(&["lane", "add", "big/a", "Ticket a", "--hold"]).exits(Exit::Success);
    here.run(&["lane", "add", "big/b", "Ticket b", "--after", "big/a"]).exits(Exit::Success);
    assert_eq!(here.await_lane("big/a", Exit::Success)["stage"], "ready");
    assert!(here.run(&["lane", "show", "big/a", "--diff"]).exits(Exit::Success).stdout.contains("+a"));
    here.run(&["land", "big/a"]).exits(Exit::Success);
    here.run(&["--host", "big", "lane", "wait"]).exits(Exit::Success);
    let lanes = here.json(&["lane", "ls", "--hosts"], Exit::Success);
    assert_eq!(
        (&lanes[1]["name"], &lanes[1]["host"], &lanes[1]["after"]),
        (&json!("big/b"), &json!("big"), &json!(["big/a"]))
    );
    assert_eq!(there.files_on("main"), "README a b src/lib.rs");
    here.run(&["lane", "rm", "big/a", "big/b"]).exits(Exit::Success);

    fs::write(there.project().join(".lanemux.toml"), "rules.allow = ['make']").unwrap();
    here.run(&["--from", "lead", "--host", "big", "trust"]).exits(Exit::Refused);
    assert_eq!(
        here.json(&["--host", "big", "trust"], Exit::Success)["path"],
        json!(there.project().join(".lanemux.toml"))
    );
}

#[test]
fn a_terminal_session_is_attached_peeked_at_and_typed_in() {
    let (there, here) = (world_with(&["--kitty"], ""), World::new());
    here.add_host("big", &there);
    here.run(&["new", "big/api", "-m", "tui"]).exits(Exit::Success);
    let mut outer = Outer::run(&mut here.command(&["attach", "big/api"]), 24, 80);
    outer.shows("detaches").types("size\r").shows("size 24 80");
    assert!(outer.screen.screen().bracketed_paste() && outer.has_kitty_keys());
    outer.resize(20, 70);
    eventually("the size follows", || {
        (here.json(&["peek", "big/api"], Exit::Success)["size"]["rows"] == 20).then_some(())
    });
    outer.types("\x1d");
    outer.ends_clean("detached from big/api");

    here.run(&["keys", "big/api", "--text", "say hi"]).exits(Exit::Success);
    here.run(&["keys", "big/api", "enter"]).exits(Exit::Success);
    eventually("the keys are taken", || (submitted(&there) == ["size", "say hi"]).then_some(()));

    let mut outer = Outer::run(&mut here.command(&["attach", "big/api"]), 24, 80);
    outer.shows("detaches");
    there.go_down();
    outer.shows("the agent goes on").exits(Exit::Failure);
}
