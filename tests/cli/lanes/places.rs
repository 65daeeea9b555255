//! Which lane goes on when: priorities, pauses, daily budgets, and workers that wait for the person.

use std::fs;

use crate::support::*;

/// A worker's script that notes its turn.
const WORK: &str = r#"echo $LANEMUX_LANE >>"$TEST_AGENT_DIR/order"; echo $TURN >$LANEMUX_LANE"#;

const ASK: &str = "touch $LANEMUX_LANE; printf '@run deploy now\\n@done ok\\n'";

fn order(world: &World) -> String {
    fs::read_to_string(world.path("agent/order")).unwrap_or_default().trim_end().replace('\n', " ")
}

#[test]
fn a_higher_priority_starts_first_and_lifts_the_lanes_that_it_is_after() {
    let world = World::for_lanes("max_lanes = 1", "check = 'true'");
    world.run(&["lane", "pause"]).exits(Exit::Success);
    world.add_lane("low", WORK, &["--priority", "-1"]);
    world.add_lane("plain", WORK, &[]);
    world.add_lane("raised", WORK, &[]);
    world.add_lane("base", WORK, &["--priority", "-5"]);
    world.add_lane("urgent", WORK, &["--priority", "9", "--after", "base"]);
    assert_eq!(world.json(&["lane", "set", "raised", "--priority", "3"], Exit::Success)["priority"], 3);
    world.run(&["lane", "resume"]).exits(Exit::Success);
    world.run(&["lane", "wait"]).exits(Exit::Success);
    // `urgent` can start only once `base` has landed, and by then another has the place.
    assert_eq!(order(&world).replace(" urgent", ""), "base raised plain low");
}

#[test]
fn a_pause_starts_no_lane_and_no_round_and_lets_a_landing_finish() {
    let world = World::for_lanes("", "check = '! grep -qs 1 sloppy'");
    let slow = format!("{WORK}; {}", behind("go"));
    ["good", "sloppy"].iter().for_each(|name| world.add_lane(name, &slow, &[]));
    eventually("both work", || (order(&world).len() == "good sloppy".len()).then_some(()));
    assert_eq!(world.json(&["lane", "pause"], Exit::Success)["reason"]["code"], "lane.paused");
    world.add_lane("late", WORK, &[]);
    kill(world.hub(), "KILL");
    world.open("go");

    let lanes = world.json(&["lane", "wait"], Exit::NeedsYou);
    let standing = |lane: &Value| json!([lane["name"], lane["stage"], lane["reason"]["code"]]);
    let expected =
        json!([["sloppy", "waiting", "lane.paused"], ["late", "waiting", "lane.paused"], ["good", "landed", null]]);
    assert_eq!(Value::from_iter(lanes.as_array().unwrap().iter().map(standing)), expected);
    assert_eq!(world.heard_by("sloppy").len() + world.heard_by("late").len(), 1);
    assert_eq!(world.error(&["--from", "lead", "lane", "resume"], Exit::Refused)["code"], "not_permitted");

    world.run(&["lane", "resume"]).exits(Exit::Success);
    world.run(&["lane", "wait"]).exits(Exit::Success);
    assert!(world.heard_by("sloppy")[1].contains("The check failed") && world.lane("sloppy")["rounds"] == 1);
}

#[test]
fn a_pause_for_later_begins_by_itself_and_can_be_called_off() {
    let world = World::for_lanes("max_lanes = 1", "check = 'true'");
    assert!(world.json(&["lane", "pause", "--at", "8h"], Exit::Success)["pausesAt"].is_string());
    world.add_lane("first", &behind("never"), &[]);
    world.add_lane("second", WORK, &[]);
    world.await_lane_with("first", "/stage", "working");
    assert_eq!(world.json(&["lane", "resume"], Exit::Success), json!({ "reason": null, "pausesAt": null }));
    world.run(&["lane", "pause", "--at", "300ms"]).exits(Exit::Success);
    assert_eq!(world.await_lane("second", Exit::NeedsYou)["reason"]["code"], "lane.paused");
}

#[test]
fn a_daily_budget_counts_reviews_and_removed_lanes_and_pauses_until_it_is_raised() {
    let world = World::for_lanes("max_lanes = 1\ndaily_budget_tokens = 80", "check = 'true'\nreviewers = ['judge']");
    world.add_lane("first", WORK, &[]);
    world.await_landed("first");
    world.run(&["lane", "rm", "first"]).exits(Exit::Success);
    world.run(&["run", "@done no lane's"]).exits(Exit::Success);
    let usage = world.json(&["usage", "--by", "lane"], Exit::Success);
    assert_eq!((each(&usage, "lane"), each(&usage, "tokens")), (vec![&json!("first")], vec![&json!(84)]));

    world.add_lane("second", WORK, &[]);
    let waiting = world.lane("second");
    assert_eq!(json!([waiting["reason"]["code"], waiting["needsPerson"]]), json!(["budget.daily", false]));
    assert_eq!(world.json(&["lane", "resume"], Exit::Success)["reason"]["code"], "budget.daily");
    let config = world.home().join("config.toml");
    fs::write(&config, fs::read_to_string(&config).unwrap().replace("tokens = 80", "tokens = '1k'")).unwrap();
    world.run(&["lane", "resume"]).exits(Exit::Success);
    world.await_landed("second");
}

#[test]
fn a_worker_that_asks_gives_up_its_place_and_needs_one_to_go_on() {
    let world = World::for_lanes("max_lanes = 1", "check = 'true'");
    world.add_lane("asks", ASK, &[]);
    world.add_lane("next", &format!("{WORK}; {}", behind("go")), &[]);
    eventually("the next lane works", || (order(&world) == "next").then_some(()));
    world.run(&["allow", "asks"]).exits(Exit::Success);
    kill(world.hub(), "KILL");
    assert_eq!(world.lane("asks")["reason"]["code"], "lane.no_room");
    assert!(world.frames("asks").iter().all(|frame| frame["result"]["outcome"].is_null()), "it has its answer");
    world.open("go");
    world.run(&["lane", "wait"]).exits(Exit::Success);
    assert!(text(&world.harvest("asks", Exit::Success)["reply"]).contains("answer: yes"));
}

#[test]
fn at_most_twice_max_lanes_workers_are_alive() {
    let world = World::for_lanes("max_lanes = 1", "check = 'true'");
    ["a", "b", "c"].iter().for_each(|name| world.add_lane(name, ASK, &[]));
    world.await_lane_with("b", "/reason/code", "lane.request");
    assert_eq!(world.lane("c")["stage"], "waiting");
    world.run(&["deny", "a"]).exits(Exit::Success);
    world.await_landed("a");
    world.await_lane_with("c", "/reason/code", "lane.request");
}

#[test]
fn the_answer_to_a_stuck_worker_waits_for_a_place() {
    let world = World::for_lanes("max_lanes = 1", "check = 'true'");
    world.add_lane("asks", &format!("{WORK}; test $TURN = 1 && echo '@state question which?'"), &[]);
    world.await_stuck("asks");
    world.add_lane("next", &format!("{WORK}; {}", behind("go")), &[]);
    eventually("the next lane works", || (order(&world) == "asks next").then_some(()));
    assert_eq!(world.json(&["send", "asks", "--no-wait", "this one"], Exit::Success)["delivery"], "queued");
    assert_eq!(world.lane("asks")["reason"]["code"], "lane.no_room");
    world.open("go");
    world.await_landed("asks");
}

#[test]
fn after_one_request_has_timed_out_the_next_are_denied_at_once_until_the_person_writes() {
    let world = World::for_lanes("[rules]\nallow = ['git status']", "check = 'true'\nask_timeout = '200ms'");
    world.add_lane(
        "asks",
        r"case $PROMPT in *Ticket*|*Proceed*) printf '@run npm test -- -u\n@run make | tail\n@run timeout 9 true 2>&1 | tail\n'; esac
          echo @state question hm",
        &[],
    );
    world.await_stuck("asks");
    assert!(world.heard_by("asks")[0].contains("what starts with one of these:\n```text\ngit status\n"));
    let decisions = || Value::from_iter(world.log("asks").iter().filter_map(|record| record.get("decision").cloned()));
    assert_eq!(decisions(), json!(["asked", "denied", "denied", "allowed"]));

    let report = world.run(&["lane", "report"]).exits(Exit::Success).stdout;
    assert!(
        report.contains("npm test -- -u  (once, in asks)") && report.contains(r#"allow = ["make", "npm test -- -u"]"#),
        "{report}"
    );

    world.ask("asks", "Proceed", Exit::NeedsYou);
    assert_eq!(decisions()[4], "asked");
}
