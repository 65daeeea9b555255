//! Who is asking, and where their messages go.

use crate::support::*;

/// Sends as an agent without waiting, and gives the delivery.
fn tell(world: &World, from: &str, to: &str, rest: &[&str]) -> String {
    text(&world.json(&[&["--from", from, "send", to, "--no-wait"], rest].concat(), Exit::Success)["delivery"]).into()
}

#[test]
fn sends_that_do_not_wait_run_once_each_and_in_order() {
    let world = World::new();
    world.session("api");
    (0..200).for_each(|number| drop(world.post("api", &format!("job {number}"))));
    world.harvest("api", Exit::Unstated);
    let ran: Vec<_> = world.prompts("api").iter().map(|prompt| prompt.lines().next().unwrap().to_owned()).collect();
    assert_eq!(ran, (0..200).map(|number| format!("job {number}")).collect::<Vec<_>>());
}

#[test]
fn twenty_waiting_senders_each_get_their_own_answer() {
    let world = World::new();
    world.session("api");
    world.occupy("api", "go", "@done ok");
    let senders: Vec<_> = (0..20).map(|number| world.start(&["send", "api", &format!("job {number}")])).collect();
    world.await_listed("api", "queued", 20);
    world.open("go");
    for (number, sender) in senders.into_iter().enumerate() {
        assert_eq!(sender.wait().exits(Exit::Success).stdout, format!("re: job {number}\n"));
    }
}

#[test]
fn a_repeated_id_runs_nothing_and_other_text_is_refused() {
    let world = World::new();
    world.session("api");
    let first = world.json(&["send", "api", "--id", "t1", "@done ok"], Exit::Success);
    assert_eq!(world.json(&["send", "api", "--id", "t1", "@done ok"], Exit::Success), first);
    assert_eq!(world.error(&["send", "api", "--id", "t1", "other"], Exit::Usage)["code"], "usage.id_reused");
    assert_eq!(world.prompts("api").len(), 1);
}

#[test]
fn a_timeout_or_an_interrupt_stops_only_the_waiting() {
    let world = World::new();
    world.session("api");
    assert_eq!(
        world.json(&["send", "api", "--timeout", "10ms", "@wait go\n@done one"], Exit::Unfinished)["result"]["status"],
        "running"
    );
    let second = world.start(&["send", "api", "@done two"]);
    world.await_listed("api", "queued", 1);
    kill(second.pid(), "INT");
    second.wait().exits(Exit::Interrupted);
    world.open("go");
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "two");
}

#[test]
fn the_persons_messages_run_before_agents_and_an_interrupt_before_both() {
    let world = World::new();
    world.session("api");
    let running = world.occupy("api", "never", "");
    assert_eq!(tell(&world, "peer", "api", &["--task", "third"]), "queued");
    let dropped = world.post("api", "dropped");
    world.post("api", "second");
    world.run(&["queue", "api", "rm", &dropped]).exits(Exit::Success);
    assert_eq!(each(&world.json(&["queue", "api"], Exit::Success), "from"), [&Value::Null, &json!("peer")]);

    world.run(&["send", "api", "--interrupt", "first"]).exits(Exit::Success);
    world.await_prompt("api", "[task from agent peer]\nthird");
    assert!(world.prompts("api")[1].starts_with("first") && world.prompts("api")[2].starts_with("second"));
    for message in [running, dropped] {
        assert_eq!(world.result_of(&message, Exit::Failure)["status"], "cancelled");
    }
}

#[test]
fn a_steer_and_send_now_join_the_running_turn_and_share_its_result() {
    let world = World::new();
    world.session("api");
    let task = world.occupy("api", "go", "@done ok");
    let queued = world.post("api", "queued first");
    let steer = world.start(&["--json", "send", "api", "--steer", "turn left"]);
    eventually("the steer is in", || world.steers("api").pop());
    assert_eq!(world.json(&["queue", "api", "now", &queued], Exit::Success)["delivery"], "steered");
    world.open("go");

    let steered = steer.wait().exits(Exit::Success).json();
    assert_eq!((text(&steered["delivery"]), text(&steered["result"]["message"])), ("steered", &*task));
    assert_eq!(steered["result"]["reply"], "steered: turn left\nsteered: queued first");
    assert_eq!(world.harvest("api", Exit::Success), steered["result"]);
    assert_eq!(world.prompts("api").len(), 1);
}

#[test]
fn a_steer_that_cannot_go_in_becomes_a_task_and_steer_only_an_error() {
    let world = World::new();
    for (name, flags, code) in
        [("plain", &[][..], "steer.unsupported"), ("declines", &["--steer=promptRequired"], "steer.no_turn")]
    {
        world.session_with(name, flags);
        assert_eq!(world.error(&["send", name, "--steer-only", "lost"], Exit::Refused)["code"], "steer.no_turn");
        world.occupy(name, name, "@done ok");
        assert_eq!(world.error(&["send", name, "--steer-only", "lost"], Exit::Refused)["code"], code);
        assert_eq!(
            world.json(&["send", name, "--steer", "--no-wait", "@done kept"], Exit::Success)["delivery"],
            "queued"
        );
        world.open(name);
        assert_eq!(world.harvest(name, Exit::Success)["summary"], "kept");
        assert_eq!(world.prompts(name).len(), 2);
    }
}

#[test]
fn an_agent_that_makes_a_turn_of_a_steer_is_not_steered_again() {
    let world = World::new();
    world.session_with("api", &["--steer=startedNewTurn"]);
    world.occupy("api", "never", "");
    assert_eq!(world.json(&["send", "api", "--steer", "--no-wait", "one"], Exit::Success)["delivery"], "steered");
    assert_eq!(world.json(&["send", "api", "--steer", "--no-wait", "two"], Exit::Success)["delivery"], "queued");
    assert_eq!(world.steers("api"), ["one"]);
}

#[test]
fn no_turn_starts_while_a_steer_is_unanswered() {
    let world = World::new();
    world.session_with("api", &["--steer=silent"]);
    let task = world.occupy("api", "go", "@done ok");
    assert_eq!(
        world.error(&["send", "api", "--steer", "--timeout", "50ms", "lost in the post"], Exit::Unfinished)["code"],
        "timeout"
    );
    world.post("api", "next");
    world.open("go");
    world.result_of(&task, Exit::Success);
    assert_eq!((world.listed("api")["queued"].as_u64(), world.prompts("api").len()), (Some(1), 1));
}

#[test]
fn an_agents_message_is_a_task_only_when_first_or_from_an_ancestor_to_a_quiet_session() {
    let world = World::new();
    world.run(&["--from", "lead", "new", "api"]).exits(Exit::Success);
    assert_eq!(tell(&world, "peer", "api", &["first"]), "started");
    world.harvest("api", Exit::Unstated);
    assert_eq!(tell(&world, "peer", "api", &["--class", "fyi", "second"]), "inbox");
    assert_eq!(tell(&world, "lead", "api", &["@wait never"]), "started");
    assert_eq!(tell(&world, "lead", "api", &["--steer", "while busy"]), "inbox");
    assert_eq!(tell(&world, "api", "lead", &["--task", "an external session takes anything as mail"]), "inbox");
}

#[test]
fn a_peer_may_look_and_send_but_not_control() {
    let world = World::new();
    world.run(&["--from", "lead", "new", "api", "@ask execute make"]).exits(Exit::Success);
    world.harvest("api", Exit::NeedsYou);
    let persons = world.post("api", "the person's");
    for command in [
        &["cancel", "api"][..],
        &["reset", "api"],
        &["stop", "api"],
        &["rm", "--force", "api"],
        &["tag", "api", "a=b"],
        &["set", "api", "policy=all"],
        &["allow", "api"],
        &["send", "api", "--interrupt", "x"],
        &["send", "api", "--raw", "x"],
        &["send", "api", "--task", "/clear"],
        &["queue", "api", "rm", &persons],
        &["queue", "api", "now", &persons],
        &["hub", "stop"],
    ] {
        assert_eq!(
            world.error(&[&["--from", "peer"], command].concat(), Exit::Refused)["code"],
            "not_permitted",
            "{command:?}"
        );
    }
    world.error(&["--from", "lead", "queue", "api", "now", &persons], Exit::Refused);
    let own = world.json(&["--from", "peer", "send", "api", "--task", "--no-wait", "mine"], Exit::Success);
    world.run(&["--from", "peer", "queue", "api", "rm", text(&own["message"])]).exits(Exit::Success);
    world.run(&["--from", "peer", "log", "api"]).exits(Exit::Success);
    world.run(&["--from", "lead", "cancel", "api"]).exits(Exit::Success);
}

#[test]
fn an_agent_is_known_with_a_scrubbed_environment_and_cannot_take_another_name() {
    let world = World::new();
    world.session("other");
    world.session("lead");
    let bare = format!("env -i LANEMUX_HOME={} LANEMUX_FROM= {LANEMUX}", world.home().display());
    let script =
        format!("@sh {bare} stop other\n@sh lanemux --from other ls\n@sh {bare} new child '@done from the child'");
    let reply = world.ask("lead", &script, Exit::Success)["reply"].take();
    assert_eq!(text(&reply).matches(&Exit::Refused.in_reply()).count(), 2, "{reply}");
    assert_eq!(world.listed("child")["parent"], "lead");
    eventually("lead hears of its child", || {
        [world.prompts("lead"), world.steers("lead")]
            .concat()
            .into_iter()
            .find(|heard| heard.contains("> done: from the child"))
    });
}

#[test]
fn a_known_agents_marker_or_another_homes_session_stands_for_from() {
    let (world, elsewhere) = (World::new(), World::new());
    let new = |name, variables: &[(&str, &str)]| {
        Running::spawn(world.command(&["--json", "new", name]).envs(variables.iter().copied()), b"")
            .wait()
            .exits(Exit::Success)
            .json()["parent"]
            .take()
    };
    assert_eq!(new("a", &[("CLAUDECODE", "1")]), "claude");
    assert_eq!(new("b", &[("CLAUDECODE", "1"), ("LANEMUX_FROM", "")]), Value::Null);
    assert_eq!(new("c", &[("CLAUDECODE", "1"), ("LANEMUX_FROM", "lead")]), "lead");
    assert_eq!(world.listed("claude")["transport"], "external");

    elsewhere.session("visitor");
    elsewhere.ask("visitor", &format!("@sh LANEMUX_HOME={} lanemux new d", world.home().display()), Exit::Success);
    assert_eq!(world.listed("d")["parent"], "visitor");
}

#[test]
fn a_hub_that_an_agent_started_outlives_that_agent() {
    let (world, elsewhere) = (World::new(), World::new());
    elsewhere.session("visitor");
    elsewhere.ask("visitor", &format!("@sh LANEMUX_HOME={} lanemux new api", world.home().display()), Exit::Success);
    let (hub, agent) = (world.hub(), world.listed("api")["pid"].as_i64().unwrap());
    elsewhere.run(&["stop", "visitor"]).exits(Exit::Success);
    assert!(is_alive(hub) && is_alive(agent));
}

#[test]
fn a_wait_that_would_close_a_cycle_is_refused_and_delivers_nothing() {
    let world = World::new();
    world.session("a");
    world.session("b");
    assert!(
        text(&world.ask("a", "@sh lanemux send a --task hello", Exit::Success)["reply"])
            .contains("would wait for itself")
    );
    let back_to_a = quoted("@sh lanemux --json send a --task hello");
    let reply = world.ask("a", &format!("@sh lanemux send b --task {back_to_a}"), Exit::Success)["reply"].take();
    assert!(
        text(&reply).contains(r#""code":"deadlock""#) && text(&reply).contains(&Exit::Refused.in_reply()),
        "{reply}"
    );
    assert_eq!((world.listed("a")["queued"].as_u64(), world.prompts("a").len()), (Some(0), 2));
}

#[test]
fn agents_start_sessions_only_four_deep() {
    let world = World::new();
    world.session("s0");
    (1..=4).for_each(|depth| {
        drop(world.run(&["--from", &format!("s{}", depth - 1), "new", &format!("s{depth}")]).exits(Exit::Success))
    });
    assert!(text(&world.error(&["--from", "s4", "new", "s5"], Exit::Usage)["message"]).contains("4 deep"));
}

#[test]
fn an_agent_has_at_most_max_children_that_are_not_stopped() {
    let world = World::configured("max_children = 2");
    world.session("s0");
    world.run(&["--from", "s0", "new", "first"]).exits(Exit::Success);
    world.run(&["--from", "first", "new", "grandchild"]).exits(Exit::Success);
    world.run(&["--from", "s0", "new", "second"]).exits(Exit::Success);
    assert_eq!(world.error(&["--from", "s0", "new", "third"], Exit::Usage)["code"], "limit.exceeded");
    world.run(&["stop", "second"]).exits(Exit::Success);
    world.run(&["--from", "s0", "new", "third"]).exits(Exit::Success);
}

#[test]
fn an_outside_agent_is_not_taken_for_a_session_that_has_its_name() {
    let world = World::new();
    world.session("claude");
    let new = Running::spawn(world.command(&["--json", "new", "api"]).env("CLAUDECODE", "1"), b"")
        .wait()
        .exits(Exit::Success);
    assert_eq!(new.json()["parent"], "claude.outside");
}
