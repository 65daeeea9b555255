//! A whole night, in which all goes wrong that can, and nobody types anything.

use std::fs;

use crate::support::*;

const TICKETS: usize = 30;

/// It fails on a target that has the file `broken`, and on a change that has `bad`. It fails once by chance, too.
const CHECK: &str =
    r#"test ! -e broken; test ! -e bad; if test -e t3 && mkdir "$TEST_AGENT_DIR/flaked"; then exit 1; fi"#;

/// What the worker of a ticket does besides writing its file.
fn mishap(number: usize) -> String {
    let failing =
        |turns, error: Value| format!("test $TURN -gt {turns} || echo {}", quoted(&format!("@error {error}")));
    match number {
        5 => failing(3, json!({ "code": -32603, "message": "Internal error: API Error: 529 Overloaded" })),
        8 => failing(
            1,
            json!({ "code": -32603, "message": "You have hit your limit", "data": { "errorKind": "rate_limit" } }),
        ),
        12 => format!("test $TURN -gt 1 || {}", behind("broken")),
        20 => format!("test $TURN -gt 1 || {}", behind("never")),
        27 => "touch bad; echo $TURN >>t27".into(),
        28 => "echo '@state question Which currency?'".into(),
        _ => String::new(),
    }
}

#[test]
fn thirty_tickets_land_or_are_stuck_for_their_own_reasons() {
    let world =
        World::for_lanes("limit_retry = '50ms'", &format!("check = '''{CHECK}'''\nreviewers = ['judge']\nrounds = 1"));
    fs::create_dir(world.path("user")).unwrap();
    let profile = format!("export PATH={:?} TEST_AGENT_DIR={:?}", *TOOLS, world.path("agent"));
    fs::write(world.path("user/.profile"), profile).unwrap();
    fs::create_dir(world.path("tickets")).unwrap();
    for number in 0..TICKETS {
        // There are four chains, and the later half of the night waits for the lane that meets the broken target.
        let earlier = number.checked_sub(4).into_iter().chain((number > 15).then_some(12));
        let after = Vec::from_iter(earlier.map(|earlier| format!("t{earlier}")));
        let ticket = format!("---\nafter: {}\n---\n# Ticket {number}\n", after.join(", "));
        fs::write(world.path(&format!("tickets/t{number}.md")), ticket).unwrap();
        let needs =
            String::from_iter(after.iter().map(|file| format!("test -e {file} || echo '@state failed no {file}'\n")));
        world.script(&format!("t{number}"), &format!("{needs}touch t{number}\n{}", mishap(number)));
    }
    let unit = world.run(&["service", "install", "--print"]).exits(Exit::Success).stdout;
    let stuck_on_target = world.path("stuck-on-target");
    let given_up = world.path("given-up");
    let config = world.home().join("config.toml");
    let notify = notify_with(&format!(
        "case $LANEMUX_EVENT_TEXT in *'t12 is stuck: on main alone'*) touch {stuck_on_target:?};; *'t27 is stuck'*) touch {given_up:?}; esac"
    ));
    fs::write(&config, format!("{notify}\n{}", fs::read_to_string(&config).unwrap())).unwrap();
    world.run(&["lane", "import", "../tickets"]).exits(Exit::Success);

    // From here on no command of lanemux is run but the service's. A teammate breaks the target, and mends it.
    let landed = || world.files_on("main").split(' ').filter(|file| file.starts_with('t')).count();
    eventually("the first lanes have landed", || (landed() == 15).then_some(()));
    world.sh("touch broken; commit Break");
    world.open("broken");
    eventually("a lane has met the broken target", || stuck_on_target.exists().then_some(()));
    world.sh("rm broken; commit Mend");
    eventually("a worker is in mid-turn", || world.heard_by("t20").pop());
    // A git that is killed within `update-ref` leaves its lock, which only a person may delete. So the others finish first.
    let branches = || world.sh("git for-each-ref refs/heads/lanemux").lines().count();
    let is_settled = || {
        landed() == TICKETS - 4
            && given_up.exists()
            && branches() == 2
            && world.sh("find .git -name '*.lock'").is_empty()
    };
    eventually("only that worker is at work", || is_settled().then_some(()));
    world.reboot();
    boot(&world, &unit);
    eventually("all have landed that can", || (landed() == TICKETS - 2).then_some(()));

    let lanes = world.json(&["lane", "wait"], Exit::NeedsYou);
    let stuck = Value::from_iter(
        lanes.as_array().unwrap()[..3].iter().map(|lane| json!([lane["name"], lane["reason"]["code"]])),
    );
    assert_eq!(stuck, json!([["t27", "lane.out_of_rounds"], ["t28", "worker.question"], ["t0", null]]));
    assert!(each(&lanes, "rounds")[1..].iter().all(|rounds| *rounds == 0), "only a lane's own fault costs a round");
    for (name, cause) in
        [("t5", "An outage of your provider"), ("t8", "A usage limit"), ("t20", "A restart of the machine")]
    {
        assert!(world.prompts(name)[1].contains(cause), "{name}");
    }
    assert_eq!(world.sh("git log --first-parent --format=%B main | grep -c '^Reviewed-by: judge'"), "28");
    assert_eq!(each(&world.json(&["lane", "report"], Exit::Success)["flaky"], "times"), [1]);
}

/// Runs the unit's command line, with only what systemd would give it.
fn boot(world: &World, unit: &str) {
    let setting = |key: &str| shlex::split(unit.lines().find_map(|line| line.strip_prefix(key)).unwrap()).unwrap();
    let mut service = world.program("env");
    service.arg("-i").args([format!("HOME={}", world.path("user").display()), format!("PATH={}", TOOLS.display())]);
    service.args(setting("Environment=")).args(setting("ExecStart=")).current_dir("/");
    Running::spawn(&mut service, b"").wait().exits(Exit::Success);
}
