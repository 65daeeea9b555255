//! SIGKILL for the hub, keepers and agents. What was delivered is judged by the agents' own records.
//!
//! The storm has a full form, of 20 sessions, 2,000 messages and 200 kills:
//!
//! ```sh
//! cargo test --test cli processes::crashes -- --ignored --nocapture
//! ```

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use crate::support::*;

const HUB: &str = "lanemux-hub";
const KEEPER: &str = "lanemux-keeper";

/// Runs no command, and so neither starts a hub nor waits for one to be ready.
fn kill_hub(world: &World) {
    // A keeper bears the hub's name for an instant, and is the younger.
    let hub = eventually("a hub runs", || world.processes_named(HUB).into_iter().min());
    kill(hub, "KILL");
    eventually("the hub is gone", || (!is_alive(hub)).then_some(()));
}

/// While the only keeper is stopped, its agent hears nothing, and nobody but a command starts a hub.
fn with_keeper_stopped<T>(world: &World, meanwhile: impl FnOnce() -> T) -> T {
    let [keeper] = world.processes_named(KEEPER)[..] else { panic!("there is not just one keeper") };
    kill(keeper, "STOP");
    let value = meanwhile();
    kill(keeper, "CONT");
    value
}

fn calls(world: &World, name: &str, method: &str) -> usize {
    world.frames(name).iter().filter(|frame| frame["method"] == method).count()
}

/// The marks, like `{7}`, in these texts.
fn marks(texts: &[String]) -> Vec<usize> {
    let lines = texts.iter().flat_map(|text| text.lines());
    lines.filter_map(|line| line.split_once('{')?.1.split_once('}')?.0.parse().ok()).collect()
}

/// Spreads kills over work: each comes at a random moment within its share, and the work never gets far ahead.
struct Killer {
    kills: usize,
    share: usize,
    begun: AtomicUsize,
    killed: AtomicUsize,
}

impl Killer {
    fn new(kills: usize, steps: usize) -> Self {
        Self { kills, share: steps / kills, begun: 0.into(), killed: 0.into() }
    }

    fn next_step(&self) {
        let step = self.begun.fetch_add(1, SeqCst);
        eventually("the kills catch up", || (step / self.share <= self.killed.load(SeqCst) + 1).then_some(()));
    }

    /// Runs `work` once for each of `threads`, all at the same time.
    fn during(&self, world: &World, threads: usize, work: impl Fn(usize) + Sync) {
        thread::scope(|scope| {
            let work = &work;
            let workers: Vec<_> = (0..threads).map(|thread| scope.spawn(move || work(thread))).collect();
            for kill in 0..self.kills {
                let is_due = || self.begun.load(SeqCst) > kill * self.share;
                eventually("the work goes on", || {
                    (is_due() || workers.iter().all(|one| one.is_finished())).then_some(())
                });
                thread::sleep(Duration::from_micros(getrandom::u64().unwrap() % 150_000));
                kill_hub(world);
                self.killed.fetch_add(1, SeqCst);
            }
        });
    }
}

/// The ways in which the storm sends, in turn.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Posted,
    Streamed,
    /// A task from an outside agent, which gets a report.
    Delegated,
    Mailed,
    /// A task in which the agent mails the next session.
    Relayed,
}

const WAYS: [Way; 5] = [Way::Posted, Way::Streamed, Way::Delegated, Way::Mailed, Way::Relayed];

/// Sets the marks of relayed mail apart.
const RELAYED: usize = 1_000_000;

fn way(mark: usize) -> Way {
    WAYS[mark % WAYS.len()]
}

fn whole_reply(mark: usize) -> String {
    let chunks: String = (0..20).map(|chunk| format!("chunk {chunk}\n")).collect();
    format!("{{{mark}}}\n{chunks}[exit 0]\n{chunks}").trim_end().into()
}

fn send_in_storm(world: &World, name: &str, next: &str, mark: usize) {
    let pause = match way(mark) {
        // `\173` is `{`. Written plainly, `marks` would find the relayed mark in this prompt too.
        Way::Relayed => format!(r#"lanemux send {next} "$(printf '\173%s}}' {})" >/dev/null"#, mark + RELAYED),
        _ => "sleep 0.01".into(),
    };
    let script = format!("@say {{{mark}}}\n@flood 20\n@sh {pause}\n@flood 20\n@done {mark}");
    match way(mark) {
        Way::Posted | Way::Relayed => drop(world.post(name, &script)),
        Way::Streamed => {
            assert_eq!(world.run(&["send", name, &script]).exits(Exit::Success).stdout, whole_reply(mark) + "\n")
        }
        Way::Delegated => {
            drop(world.json(&["--from", "boss", "send", name, "--task", "--no-wait", &script], Exit::Success))
        }
        Way::Mailed => drop(world.json(&["--from", "peer", "send", name, &format!("{{{mark}}}")], Exit::Success)),
    }
}

fn storm(sessions: usize, messages: usize, kills: usize) {
    let (world, began) = (World::configured("wake_limit = 100000"), Instant::now());
    let name = |session: usize| format!("s{}", session % sessions);
    let own_marks = |session: usize| session * messages / sessions..(session + 1) * messages / sessions;
    (0..sessions).for_each(|session| drop(world.json(&["new", &name(session), "@done"], Exit::Success)));

    let killer = Killer::new(kills, messages);
    killer.during(&world, sessions, |session| {
        for mark in own_marks(session) {
            killer.next_step();
            send_in_storm(&world, &name(session), &name(session + 1), mark);
        }
    });
    let delegated = messages / WAYS.len();
    eventually("all has run, and all mail is told of", || {
        let is_done = |session: &Value| match text(&session["name"]) {
            "boss" => session["unread"].as_u64() >= Some(delegated as u64),
            _ => session["state"] == "idle" && session["queued"] == 0 && session["unread"] == 0,
        };
        world.json(&["ls"], Exit::Success).as_array().unwrap().iter().all(is_done).then_some(())
    });

    for session in 0..sessions {
        // This agent takes steers only while it waits, which here it never does.
        let had = marks(&world.prompts(&name(session)));
        let relayed = own_marks((session + sessions - 1) % sessions).filter(|mark| way(*mark) == Way::Relayed);
        let sent: Vec<_> = own_marks(session).chain(relayed.map(|mark| mark + RELAYED)).collect();
        for sender in ["person", "boss", "peer", "neighbour"] {
            let from =
                |marks: &[usize]| Vec::from_iter(marks.iter().copied().filter(|mark| sender_of(*mark) == sender));
            assert_eq!(from(&had), from(&sent), "what {} had from {sender}", name(session));
        }
        assert_eq!(calls(&world, &name(session), "initialize"), 1);
        each_reply_is_whole(&world.log(&name(session)));
    }

    let reports = world.json(&["inbox", "boss"], Exit::Success);
    let mut reported: Vec<usize> = Vec::new();
    for result in each(&reports, "result") {
        reported.push(text(&result["summary"]).parse().unwrap());
        assert_eq!(result["reply"], whole_reply(reported[reported.len() - 1]));
    }
    reported.sort();
    assert_eq!(reported, Vec::from_iter((0..messages).filter(|mark| way(*mark) == Way::Delegated)));
    println!(
        "{sessions} sessions, {messages} messages, {delegated} relayed, {delegated} reports, {kills} kills, in {:.0?}",
        began.elapsed()
    );
}

fn sender_of(mark: usize) -> &'static str {
    match way(mark) {
        _ if mark >= RELAYED => "neighbour",
        Way::Posted | Way::Streamed | Way::Relayed => "person",
        Way::Delegated => "boss",
        Way::Mailed => "peer",
    }
}

fn each_reply_is_whole(log: &[Value]) {
    for prompt in log.iter().filter(|record| record["kind"] == "prompt" && record["from"] != "lanemux") {
        let [mark] = marks(&[text(&prompt["text"]).into()])[..] else { continue };
        let of_kind =
            |kind| log.iter().filter(move |record| record["turn"] == prompt["turn"] && record["kind"] == kind);
        let reply: String = of_kind("reply").map(|record| text(&record["text"])).collect();
        assert_eq!(reply.trim_end().rsplit_once('\n').unwrap().0, whole_reply(mark));
        let results: Vec<_> = of_kind("result").map(|end| (text(&end["status"]), text(&end["summary"]))).collect();
        assert_eq!(results, [("done", &*mark.to_string())]);
    }
}

#[test]
fn a_storm_of_hub_kills_loses_and_doubles_nothing() {
    storm(5, 150, 25);
}

#[test]
#[ignore = "takes minutes"]
fn the_full_storm_loses_and_doubles_nothing() {
    storm(20, 2000, 200);
}

#[test]
fn sessions_come_and_go_while_the_hub_is_killed() {
    let (world, rounds) = (World::new(), 5);
    // Its keeper brings the hub back, so that there is always one to kill.
    world.session("anchor");
    let killer = Killer::new(25, 2 * rounds * 5);
    killer.during(&world, 2, |thread| {
        for name in (0..rounds).map(|round| format!("s{thread}-{round}")) {
            let step = |arguments: &[&str]| {
                killer.next_step();
                world.run(arguments).exits(Exit::Success).stdout
            };
            step(&["new", &name, "--no-wait", "@say {1}"]);
            world.await_prompt(&name, "{1}");
            assert_eq!(step(&["send", &name, "@say {2}"]), "{2}\n");
            step(&["reset", &name]);
            assert_eq!(step(&["send", &name, "@say {3}\n@recall"]), "{3}\nrecall:\n");
            step(&["rm", &name]);
            assert_eq!((marks(&world.prompts(&name)), calls(&world, &name, "session/new")), (vec![1, 2, 3], 2));
        }
    });
    assert_eq!(each(&world.json(&["ls", "--all"], Exit::Success), "name"), ["anchor"]);
    eventually("only the anchor's keeper is left", || (world.processes_named(KEEPER).len() == 1).then_some(()));
}

#[test]
fn each_steer_goes_in_once_while_the_hub_is_killed() {
    let world = World::new();
    world.session("api");
    world.occupy("api", "go", "@done");
    let killer = Killer::new(10, 20);
    killer.during(&world, 1, |_| {
        for mark in 0..20 {
            killer.next_step();
            let sent = world.json(&["send", "api", "--steer", "--no-wait", &format!("{{{mark}}}")], Exit::Success);
            assert_eq!(sent["delivery"], "steered");
        }
    });
    world.open("go");
    let reply = text(&world.harvest("api", Exit::Success)["reply"]).to_owned();
    assert_eq!((marks(&world.steers("api")), marks(&[reply])), ((0..20).collect(), (0..20).collect()));
}

#[test]
fn a_queue_drains_after_a_kill_with_no_command_running() {
    let world = World::new();
    world.session("api");
    world.occupy("api", "go", "@say {0}");
    (1..=5).for_each(|mark| drop(world.post("api", &format!("@say {{{mark}}}"))));
    with_keeper_stopped(&world, || {
        kill_hub(&world);
        world.open("go");
    });
    world.await_prompt("api", "{5}");
    assert_eq!(marks(&world.prompts("api")), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn new_rides_out_a_kill_even_one_that_leaves_no_keeper() {
    for keeper_survives in [true, false] {
        let world = World::new();
        let new = world.start(&["new", "api", "@done {1}", "--", AGENT.to_str().unwrap(), "--gate=session/new"]);
        eventually("the agent is starting", || (calls(&world, "api", "session/new") == 1).then_some(()));
        if keeper_survives {
            kill_hub(&world);
        } else {
            kill_at_once(&[HUB, KEEPER, "test-agent"].map(|name| world.processes_named(name)).concat());
        }
        world.open("start");
        new.wait().exits(Exit::Success);
        assert_eq!(world.listed("api")["waiting"], Value::Null);
        assert_eq!(world.harvest("api", Exit::Success)["summary"], "{1}");
        assert_eq!(marks(&world.prompts("api")), [1]);
        assert_eq!(calls(&world, "api", "initialize"), if keeper_survives { 1 } else { 2 });
    }
}

#[test]
fn rm_rides_out_a_kill_and_a_sender_that_is_slow_to_come_back_is_still_answered() {
    let world = World::new();
    world.session("api");
    let send = world.start(&["--json", "send", "api", "@wait never"]);
    world.await_prompt("api", "@wait never");
    world.post("api", "queued");
    let agent = world.listed("api")["pid"].as_i64().unwrap();
    kill(send.pid(), "STOP");
    let rm = with_keeper_stopped(&world, || {
        let rm = world.start(&["rm", "api", "--force"]);
        world.await_listed("api", "queued", 0);
        kill_hub(&world);
        rm
    });
    rm.wait().exits(Exit::Success);
    assert!(world.listed("api").is_null() && !is_alive(agent));
    kill(send.pid(), "CONT");
    assert_eq!(send.wait().exits(Exit::Failure).json()["result"]["status"], "cancelled");
}

#[test]
fn reset_rides_out_a_kill_and_happens_once() {
    let world = World::new();
    world.session("api");
    let old = world.occupy("api", "never", "");
    let reset = with_keeper_stopped(&world, || {
        let reset = world.start(&["reset", "api"]);
        eventually("the reset is stored", || world.log("api").into_iter().find(|record| record["kind"] == "note"));
        kill_hub(&world);
        reset
    });
    reset.wait().exits(Exit::Success);
    assert_eq!(world.result_of(&old, Exit::Failure)["status"], "cancelled");
    assert_eq!(world.ask("api", "@recall", Exit::Success)["reply"], "recall:");
    assert_eq!(["initialize", "session/new"].map(|method| calls(&world, "api", method)), [1, 2]);
}

#[test]
fn a_permission_request_and_its_answer_each_outlive_a_hub() {
    let world = World::new();
    world.session("api");
    let send = world.start(&["send", "api", "--wait-blocked", "@ask execute cargo test"]);
    world.await_listed("api", "state", "blocked");
    let pending = world.json(&["pending"], Exit::Success);
    with_keeper_stopped(&world, || {
        kill_hub(&world);
        assert_eq!(world.json(&["pending"], Exit::Success), pending);
        world.run(&["allow", "api", text(&pending[0]["id"])]).exits(Exit::Success);
        kill_hub(&world);
    });
    assert_eq!(send.wait().exits(Exit::Success).stdout, "answer: yes\n");
    assert_eq!(world.frames("api").iter().filter(|frame| frame["result"]["outcome"].is_object()).count(), 1);
}

#[test]
fn a_signal_is_taken_while_there_is_no_hub() {
    let world = World::new();
    world.session("api");
    world.occupy("api", "go", "@sh lanemux signal done --nonce {nonce} --summary unaided && touch signalled");
    with_keeper_stopped(&world, || {
        kill_hub(&world);
        world.open("go");
        eventually("the agent has signalled", || world.project().join("signalled").exists().then_some(()));
        assert_eq!(world.processes_named(HUB), [0; 0]);
    });
    let result = world.harvest("api", Exit::Success);
    assert_eq!((text(&result["channel"]), text(&result["summary"])), ("signal", "unaided"));
}

#[test]
fn a_turn_whose_agent_keeper_or_machine_dies_fails_and_holds_the_tasks_behind_it() {
    let deaths: [fn(&World); 4] = [
        |world| kill_at_once(&world.processes_named("test-agent")),
        |world| kill_at_once(&world.processes_named(KEEPER)),
        |world| kill_at_once(&[HUB, KEEPER].map(|name| world.processes_named(name)).concat()),
        World::reboot,
    ];
    for die in deaths {
        let world = World::new();
        // It would outlive its keeper, if nothing saw to that.
        world.session_with("api", &["--resume", "--stubborn"]);
        let cut = world.post("api", "@say {0} so far\n@wait never");
        eventually("the turn has spoken", || world.log("api").into_iter().find(|record| record["kind"] == "reply"));
        let behind = [1, 2].map(|mark| world.post("api", &format!("@say {{{mark}}}")));
        let agent = world.listed("api")["pid"].as_i64().unwrap();
        die(&world);

        let result = world.result_of(&cut, Exit::Failure);
        assert_eq!((text(&result["error"]["code"]), text(&result["reply"])), ("agent.exited", "{0} so far"));
        behind.iter().for_each(|task| assert_eq!(world.result_of(task, Exit::NeedsYou)["status"], "held"));
        eventually("the old agent is gone", || (!is_alive(agent)).then_some(()));
        assert_eq!(world.ask("api", "@say {3}", Exit::Success)["contextLost"], false);
        world.run(&["resume", "api"]).exits(Exit::Success);
        world.result_of(&behind[1], Exit::Unstated);
        assert_eq!(marks(&world.prompts("api")), [0, 3, 1, 2]);
        kill_at_once(&world.processes_named("test-agent"));
    }
}

#[test]
fn after_a_reboot_mail_waits_and_ls_says_why_until_a_command_brings_an_environment() {
    let world = World::new();
    world.session_with("api", &["--resume"]);
    world.occupy("api", "never", "@say {0}");
    assert_eq!(world.json(&["--from", "peer", "send", "api", "{1}"], Exit::Success)["delivery"], "inbox");
    world.reboot();

    let listed = eventually("ls says why", || Some(world.listed("api")).filter(|api| api["waiting"].is_string()));
    assert!(text(&listed["waiting"]).contains("lanemux resume api"), "{listed}");
    assert_eq!((text(&listed["state"]), text(&listed["status"]), &listed["unread"]), ("stopped", "failed", &json!(1)));
    assert_eq!(marks(&world.prompts("api")), [0]);
    world.run(&["resume", "api"]).exits(Exit::Success);
    world.await_prompt("api", "[inbox]");
    assert_eq!(marks(&world.prompts("api")), [0, 1]);
}
