//! Hearing of changes: the `events` stream, and the `notify` command.

use std::fs;

use crate::support::*;

/// The events printed up to the one that holds `last`.
fn events_until(stream: &Running, last: &str) -> Vec<Value> {
    stream.await_output(last);
    let printed = eventually("the last line is whole", || Some(stream.stdout()).filter(|text| text.ends_with('\n')));
    let end = printed.lines().position(|line| line.contains(last)).unwrap();
    printed.lines().take(end + 1).map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn events_tell_a_sessions_life_in_order() {
    let world = World::new();
    let stream = world.start(&["events", "--since", "0"]);
    world.session("api");
    let result = world.ask("api", "@done paging added", Exit::Success);
    world.run(&["rm", "api"]).exits(Exit::Success);

    let events = events_until(&stream, "\"removed\"");
    let kinds: Vec<_> = events.iter().map(|event| text(&event["event"])).filter(|kind| *kind != "state").collect();
    assert_eq!(kinds, ["created", "message", "result", "removed"]);
    assert!(events.windows(2).all(|pair| pair[0]["seq"].as_u64() < pair[1]["seq"].as_u64()));
    let told = events.iter().find(|event| event["event"] == "result").unwrap();
    assert_eq!((&told["seq"], &told["result"]["summary"]), (&result["seq"], &json!("paging added")));
}

#[test]
fn events_resume_with_no_gap_and_no_repeat() {
    let world = World::new();
    world.session("api");
    let unbroken = world.start(&["events", "--since", "0"]);
    let seen = world.ask("api", "@done first", Exit::Success)["seq"].clone();
    unbroken.await_output("first");
    world.run(&["hub", "restart"]).exits(Exit::Success);
    world.ask("api", "@done second", Exit::Success);
    kill(world.hub(), "KILL");
    world.ask("api", "@done third", Exit::Success);

    let whole = events_until(&world.start(&["events", "--since", "0"]), "third");
    assert_eq!(events_until(&unbroken, "third"), whole);
    let later: Vec<_> = whole.into_iter().filter(|event| event["seq"].as_u64() > seen.as_u64()).collect();
    assert_eq!(events_until(&world.start(&["events", "--since", &seen.to_string()]), "third"), later);
}

#[test]
fn events_start_from_now_and_end_with_the_hub() {
    let world = World::new();
    world.session("api");
    world.ask("api", "@done long ago", Exit::Success);
    let stream = world.start(&["events"]);
    eventually("it is listening", || {
        world.run(&["tag", "api", "k=v"]).exits(Exit::Success);
        stream.stdout().contains("tagged").then_some(())
    });
    world.run(&["hub", "stop"]).exits(Exit::Success);
    let ran = stream.wait().exits(Exit::Failure);
    assert!(!ran.stdout.contains("long ago") && ran.stderr.contains("the hub was stopped"), "{ran:?}");
    assert_eq!(world.json(&["hub", "status"], Exit::Success)["running"], false);
}

/// A world whose `notify` command writes a line for each call.
fn notifying() -> World {
    let script = r#"echo "$LANEMUX_EVENT|$LANEMUX_EVENT_SESSION|$LANEMUX_EVENT_TEXT" >>"$TEST_AGENT_DIR/told""#;
    World::configured(&notify_with(script))
}

fn await_told(world: &World, count: usize) -> Vec<String> {
    eventually(&format!("notify has run {count} times"), || {
        let told = fs::read_to_string(world.path("agent/told")).ok()?;
        Some(told.lines().map(String::from).collect::<Vec<_>>()).filter(|lines| lines.len() >= count)
    })
}

#[test]
fn notify_runs_when_a_session_needs_the_person_or_ends_unheard() {
    let world = notifying();
    world.session("api");
    world.ask("api", "@done somebody waited for this", Exit::Success);
    world.post("api", "@ask execute cargo test\n@done tests pass");
    await_told(&world, 1);
    world.run(&["allow", "api"]).exits(Exit::Success);
    await_told(&world, 2);
    world.ask("api", "@state question which index?", Exit::NeedsYou);
    await_told(&world, 3);
    world.ask("api", "@state failed no disk", Exit::Failure);
    assert_eq!(
        await_told(&world, 4),
        ["blocked|api|cargo test", "finished|api|tests pass", "question|api|which index?", "failed|api|no disk"]
    );
}

#[test]
fn an_agents_words_reach_notify_only_as_data() {
    let world = notifying();
    world.session("api");
    let words = format!("$(touch {0}); `touch {0}` '", world.path("touched").display());
    world.post("api", &format!("@done {words}"));
    assert_eq!(await_told(&world, 1), [format!("finished|api|{words}")]);
    assert!(!world.path("touched").exists());
}

#[test]
fn a_missing_notify_command_is_logged_and_fails_no_turn() {
    let world = World::configured("notify = ['no-such-notifier']");
    world.session("api");
    world.ask("api", "@state question which index?", Exit::NeedsYou);
    world.ask("api", "@done fine", Exit::Success);
    assert!(fs::read_to_string(world.home().join("state/hub.log")).unwrap().contains("no-such-notifier"));
}
