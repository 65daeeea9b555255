//! Links that break, and hosts that misbehave.

use std::fs;

use crate::support::*;

/// A host that greets, reads the request, and then says this.
fn add_host_that_says(here: &World, name: &str, frames: &[Value]) {
    let file = here.path(&format!("{name}.frames"));
    fs::write(&file, frames.iter().map(|frame| format!("{frame}\n")).collect::<String>()).unwrap();
    here.add_scripted_host(name, &format!("echo 'lanemux-relay 0.2.0'; read -r request; cat {}", file.display()));
}

#[test]
fn a_thousand_messages_over_links_cut_at_random_bytes_each_run_once_and_print_once() {
    const SENDERS: usize = 4;
    const EACH: usize = 250;
    let (there, here) = (World::new(), World::new());
    here.add_host("big", &there);
    let send_all = |sender: usize| {
        let name = format!("big/s{sender}");
        here.session(&name);
        let mut random = sender as u64;
        for number in 0..EACH {
            let script = format!("@say first of {number}\n@part é\n@say last of {number}\n@done ok");
            let mut send = here.command(&["send", &name, &script]);
            if number % 4 == 0 {
                random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
                // A request and its answer are each longer than this.
                let bytes = (random >> 33) % 380;
                send.env("CUT", here.path(&format!("cut-{sender}-{number}")));
                send.env(if number % 12 == 0 { "CUT_IN" } else { "CUT_OUT" }, bytes.to_string());
            }
            let ran = Running::spawn(&mut send, b"").wait().exits(Exit::Success);
            assert_eq!(ran.stdout, format!("first of {number}\nélast of {number}\n"));
        }
        let prompts = there.prompts(&format!("s{sender}"));
        assert_eq!(prompts.len(), EACH);
        assert!(prompts.iter().enumerate().all(|(number, prompt)| prompt.contains(&format!("first of {number}\n"))));
    };
    std::thread::scope(|scope| (0..SENDERS).for_each(|sender| _ = scope.spawn(move || send_all(sender))));
    assert!(there.link_count() >= SENDERS * EACH + 200, "only {} links were opened", there.link_count());
}

#[test]
fn a_send_waits_out_an_outage_or_says_how_to_rejoin() {
    let (there, here) = (World::new(), World::new());
    here.add_host("big", &there);
    here.session("big/api");
    let script = "@say before\n@wait end\n@say after\n@done ok";
    let patient = here.start(&["send", "big/api", script]);
    patient.await_output("before");
    there.go_down();
    patient.await_output("the link is down");
    there.open("end");
    there.harvest("api", Exit::Success);
    there.come_up();
    assert_eq!(patient.wait().exits(Exit::Success).stdout, "before\nafter\n");

    let script = "@wait later\n@done second";
    let hasty = here.start(&["send", "big/api", script, "--timeout", "5s", "--json"]);
    there.await_prompt("api", "@wait later");
    there.go_down();
    let error = hasty.wait().exits(Exit::Unfinished).error();
    let id = text(&error["hint"]).split("--id ").nth(1).unwrap();
    assert_eq!(here.error(&["send", "big/api", "never sent"], Exit::Failure)["code"], "host.unreachable");
    there.come_up();
    there.open("later");
    assert_eq!(here.json(&["send", "big/api", script, "--id", id], Exit::Success)["result"]["summary"], "second");
    assert_eq!(there.prompts("api").len(), 2);
}

#[test]
fn a_link_that_falls_silent_is_given_up_for_a_new_one() {
    let (there, here) = (World::new(), World::new());
    here.add_host("big", &there);
    here.session("big/api");
    let send = here.start(&["send", "big/api", "@say before\n@wait end\n@done ok"]);
    send.await_output("before");
    let relays: Vec<_> = there.processes_named("lanemux");
    relays.iter().for_each(|relay| kill(*relay, "STOP"));
    there.open("end");
    assert_eq!(send.wait().exits(Exit::Success).stdout, "before\n");
    relays.iter().for_each(|relay| kill(*relay, "KILL"));
}

#[test]
fn streams_go_on_after_an_outage_with_no_gap_and_no_repeat() {
    let (there, here) = (World::new(), World::new());
    here.add_host("big", &there);
    there.session("api");
    there.ask("api", "@say one\n@done first", Exit::Success);
    let log = here.start(&["log", "big/api", "--follow"]);
    let events = here.start(&["--host", "big", "events", "--since", "0"]);
    log.await_output("done: first");
    events.await_output("\"summary\":\"first\"");
    there.go_down();
    there.ask("api", "@say two\n@done second", Exit::Success);
    there.come_up();
    log.await_output("done: second");
    events.await_output("\"summary\":\"second\"");
    assert_eq!(log.stdout(), there.run(&["log", "api"]).stdout);
    for (index, line) in events.stdout().lines().enumerate() {
        let event: Value = serde_json::from_str(line).unwrap();
        assert_eq!((&event["seq"], &event["session"]), (&json!(index + 1), &json!("big/api")));
    }
}

#[test]
fn a_broken_link_does_not_undo_a_new_worktree_and_an_interrupt_does() {
    let (there, here) = (World::with_repository(""), World::new());
    here.add_host("big", &there);
    let new = |name: &str| {
        let setup = format!("echo preparing; {}", behind(name));
        let running = here.start(&["new", &format!("big/{name}"), "--worktree", "--setup", &setup]);
        running.await_output("preparing");
        running
    };
    let interrupted = new("ui");
    kill(interrupted.pid(), "INT");
    interrupted.wait().exits(Exit::Interrupted);
    assert_eq!(there.worktrees(), [""; 0]);

    let cut = new("api");
    there.go_down();
    cut.await_output("the link is down");
    there.come_up();
    there.open("api");
    assert_eq!(cut.wait().exits(Exit::Success).stderr.matches("preparing").count(), 1);
    assert_eq!(there.listed("api")["branch"], "lanemux/api");
}

#[test]
fn each_cause_of_a_dead_link_has_its_own_message_and_hint() {
    let here = World::new();
    let cases = [
        ("nobinary", r#""$@""#, "`lanemux` was not found there", "--binary"),
        (
            "refused",
            "echo 'me@big: Permission denied (publickey).' >&2",
            "refused the login (me@big: Permission",
            "ssh-add",
        ),
        ("newkey", "echo 'Host key verification failed.' >&2", "host key is unknown", "fingerprint"),
        ("old", r#"echo "error: unrecognized subcommand 'relay'" >&2"#, "older than 0.2.0", "install lanemux"),
        ("tty", r"printf 'lanemux-relay 0.2.0\r\n'", "a terminal", "--tty"),
        ("silent", "echo 'waking the VM' >&2; sleep 600", "does not answer (waking the VM)", "is up"),
        ("chatty", "yes", "ended before lanemux answered", "--version"),
    ];
    for (name, script, message, hint) in cases {
        here.add_scripted_host(name, script);
        let error = here.error(&["--host", name, "ls"], Exit::Failure);
        assert_eq!(error["code"], "host.unreachable");
        assert!(text(&error["message"]).contains(message) && text(&error["hint"]).contains(hint), "{error}");
    }
    here.run(&["host", "add", "none", "--no-check", "--", "no-such-transport"]).exits(Exit::Success);
    assert!(
        here.run(&["--host", "none", "ls"]).exits(Exit::Failure).stderr.contains("`no-such-transport` cannot be run")
    );
}

#[test]
fn what_a_host_sends_is_bounded_and_cannot_act_on_the_terminal() {
    let here = World::new();
    here.session("api");
    let evil = "x\u{1b}]0;owned\u{7}\n\u{9b}2J";
    let mut session = here.listed("api");
    for field in ["name", "harness", "summary", "branch", "waiting", "model"] {
        session[field] = evil.into();
    }
    add_host_that_says(&here, "list", &[json!({ "data": { "sessions": [session], "shown": 1, "hidden": 0 } })]);
    add_host_that_says(&here, "error", &[json!({ "error": { "code": evil, "message": evil, "hint": evil } })]);
    add_host_that_says(&here, "junk", &[json!({ "data": evil })]);
    for flags in [&["ls", "--hosts"][..], &["ls", "--hosts", "--json"]] {
        let ran = here.run(flags).exits(Exit::Success);
        let all = ran.stdout.clone() + &ran.stderr;
        assert!(ran.stdout.contains("list/x") && ran.stdout.lines().count() <= 2, "{ran:?}");
        assert!(!all.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{ran:?}");
    }
    assert_eq!(here.error(&["--host", "junk", "ls"], Exit::Failure)["code"], "host.protocol");

    here.add_scripted_host("flood", "echo 'lanemux-relay 0.2.0'; cat /dev/zero");
    assert!(text(&here.error(&["--host", "flood", "ls"], Exit::Failure)["message"]).contains("more than 128 MiB"));
}

#[test]
fn a_relay_reads_deadlines_by_the_senders_clock_and_says_what_it_does_not_know() {
    let there = World::new();
    there.session("api");
    there.occupy("api", "end", "@done ok");
    let relay = |ask: Value| {
        let crossing =
            json!({ "key": "k", "sentAt": "2001-01-01T00:00:00Z", "cwd": null, "visitor": null, "ask": ask });
        let script = format!("(echo '{crossing}'; {}) | {LANEMUX} relay", behind("answered"));
        Running::spawn(there.program("sh").args(["-c", &script]), b"")
    };
    let harvest =
        relay(json!({ "hub": { "harvest": { "names": ["api"], "wait": "all", "until": "2001-01-01T01:00:00Z" } } }));
    harvest.await_output("waiting");
    there.open("end");
    harvest.await_output("\"status\":\"done\"");
    let unknown = relay(json!({ "hub": "teleport" }));
    unknown.await_output("does not understand the request");
    there.open("answered");
    harvest.wait().exits(Exit::Success);
    unknown.wait().exits(Exit::Success);
}
