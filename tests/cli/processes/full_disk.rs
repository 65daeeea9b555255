//! A home on a real small disk that fills up: a tmpfs, in a mount namespace of the test's own.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use crate::support::*;

const DISK_BYTES: u64 = 48 << 20;

/// This is set for a test that runs in its namespace.
const INSIDE: &str = "LANEMUX_TEST_IN_NAMESPACE";

/// An agent that takes every block as soon as it is free, and ignores a cancel.
const HOG: &str = "@sh while :; do cat /dev/zero >>hog 2>/dev/null; done";

/// Gives a world whose home is a small disk. Outside a namespace, it runs this test again in one and gives `None`.
fn on_small_disk(config: &str) -> Option<World> {
    if std::env::var_os(INSIDE).is_none() {
        run_in_namespace();
        return None;
    }
    let world = World::with_repository("");
    let size = format!("size={DISK_BYTES}");
    let mounted = Command::new("mount").args(["-t", "tmpfs", "-o", &size, "tmpfs"]).arg(world.home()).status();
    assert!(mounted.unwrap().success());
    world.configure(config);
    Some(world)
}

fn run_in_namespace() {
    // The test's own temporary folder cannot be deleted while its disk is mounted, so this one holds it.
    let scratch = tempfile::tempdir().unwrap();
    let can_mount = |flags: &&str| {
        let tried = Command::new("unshare").args([flags, "mount", "-t", "tmpfs", "tmpfs"]).arg(scratch.path()).output();
        tried.is_ok_and(|tried| tried.status.success())
    };
    let Some(flags) = ["-m", "-rm"].into_iter().find(can_mount) else {
        return skip_for_lack_of("`unshare`, and the right to make a mount namespace");
    };
    assert!(AGENT.exists());
    let mut again = Command::new("unshare");
    again.arg(flags).arg(std::env::current_exe().unwrap()).args(["--exact", &test_name()]);
    let ran = again.env(INSIDE, "1").env("TMPDIR", scratch.path()).output().unwrap();
    let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    assert!(ran.status.success() && said.contains(" 1 passed;"), "{said}");
}

fn free_bytes(world: &World) -> u64 {
    let disk = nix::sys::statvfs::statvfs(&world.home()).unwrap();
    u64::try_from(u128::from(disk.blocks_available()) * u128::from(disk.fragment_size())).unwrap()
}

fn fill(world: &World) {
    let mut filler = File::options().create(true).append(true).open(world.home().join("filler")).unwrap();
    assert_eq!(io::copy(&mut io::repeat(0), &mut filler).unwrap_err().kind(), io::ErrorKind::StorageFull);
}

/// Starts the session `hog`, which fills the disk from its worktree. Gives its agent's process id.
fn start_hog(world: &World) -> i64 {
    world.run(&["new", "hog", "--worktree"]).exits(Exit::Success);
    let agent = pid_of(world, "hog");
    world.post("hog", HOG);
    eventually("the disk is full", || (free_bytes(world) == 0).then_some(()));
    agent
}

fn pid_of(world: &World, name: &str) -> i64 {
    world.listed(name)["pid"].as_i64().unwrap()
}

fn await_disk_named(world: &World, name: &str) {
    eventually("`ls` names the disk", || {
        let session = world.listed(name);
        assert_eq!(session["status"], "running", "{session}");
        session["waiting"].as_str().filter(|why| why.contains("disk is full")).map(|_| ())
    });
}

#[test]
fn a_turn_that_ends_meanwhile_is_done_once_there_is_room() {
    let config = "[harness.brisk]\nargv = ['{agent}']\nstall_timeout = '2s'";
    let Some(world) = on_small_disk(config) else { return };
    // The short reply fits in its spool's last block, and the long one is left in its keeper's memory.
    for (name, script) in [("short", "@say all\n@done ok"), ("long", "@flood 20000\n@done ok")] {
        world.run(&["new", name, "-m", "brisk"]).exits(Exit::Success);
        world.post(name, &format!("@ask execute begin\n@wait go\n{script}"));
        world.await_listed(name, "state", "blocked");
    }
    // Silence counts once the requests are answered, so most of the disk is filled before that.
    fs::write(world.home().join("most"), vec![0; (free_bytes(&world) - (4 << 20)) as usize]).unwrap();
    for name in ["short", "long"] {
        world.run(&["allow", name]).exits(Exit::Success);
    }
    fill(&world);
    world.open("go");
    for name in ["short", "long"] {
        await_disk_named(&world, name);
    }
    assert!(world.run(&["ls"]).exits(Exit::Success).stdout.contains("disk is full"));
    world.run(&["harvest", "short", "long", "--wait", "--timeout", "3s"]).exits(Exit::Unfinished);
    kill_at_once(&[world.hub()]);
    world.run(&["harvest", "short", "long", "--wait", "--timeout", "3s"]).exits(Exit::Unfinished);
    await_disk_named(&world, "long");

    fs::remove_file(world.home().join("most")).unwrap();
    assert!(text(&world.harvest("short", Exit::Success)["reply"]).contains("all"));
    assert_eq!(text(&world.harvest("long", Exit::Success)["reply"]).lines().count(), 20_001);
    for name in ["short", "long"] {
        assert_eq!(world.listed(name)["waiting"], Value::Null);
        assert!(world.frames(name).iter().all(|frame| frame["method"] != "session/cancel"));
    }
}

#[test]
fn what_was_acknowledged_is_kept_and_a_refusal_names_the_disk() {
    let Some(world) = on_small_disk("") else { return };
    world.session("api");
    world.occupy("api", "never", "");
    fs::write(world.project().join("task"), "x".repeat(3 << 20)).unwrap();
    let mut accepted = Vec::new();
    let refused = loop {
        let sent = world.run(&["--json", "send", "api", "--no-wait", "-f", "task"]);
        if sent.code != Exit::Success.code() {
            break sent.exits(Exit::Failure).error();
        }
        accepted.push(sent.json()["message"].take());
    };
    assert!(refused["code"] == "store.full" && text(&refused["message"]).contains("disk is full"), "{refused}");
    fill(&world);
    world.run(&["hub", "stop"]).exits(Exit::Success);
    fill(&world);
    assert!(accepted.len() > 5);
    assert_eq!(each(&world.json(&["queue", "api"], Exit::Success), "id"), accepted.iter().collect::<Vec<_>>());

    world.run(&["rm", "--force", "api"]).exits(Exit::Success);
    eventually("the space has come back", || (free_bytes(&world) > DISK_BYTES / 2).then_some(()));
    world.run(&["new", "next", "@done ok"]).exits(Exit::Success);
    world.harvest("next", Exit::Success);
}

#[test]
fn agents_can_be_cancelled_and_stopped_while_one_takes_all_space() {
    let Some(world) = on_small_disk("") else {
        return;
    };
    for (name, rest) in [("quiet", ""), ("loud", "@flood 20000\n@wait never"), ("last", "")] {
        world.session(name);
        world.occupy(name, name, rest);
    }
    let hog = start_hog(&world);
    world.open("loud");
    await_disk_named(&world, "loud");

    assert_eq!(world.json(&["cancel", "quiet"], Exit::Success)["cancelled"], true);
    assert_eq!(world.harvest("quiet", Exit::Failure)["status"], "cancelled");
    assert_eq!(world.listed("quiet")["state"], "idle");
    for name in ["quiet", "loud"] {
        let agent = pid_of(&world, name);
        assert_eq!(world.json(&["stop", name], Exit::Success)[0]["state"], "stopped");
        assert!(!is_alive(agent));
    }

    world.run(&["hub", "stop"]).exits(Exit::Success);
    assert!(!is_alive(hog));
    assert_eq!(world.harvest("last", Exit::Failure)["status"], "cancelled");
}

#[test]
fn stop_drops_output_that_the_reserve_cannot_hold() {
    let Some(world) = on_small_disk("") else { return };
    world.session("api");
    world.occupy("api", "go", "@flood 20000\n@sh touch flooded\n@wait never");
    let hub = world.hub();
    kill(hub, "STOP");
    world.open("go");
    eventually("the flood is in the spool", || world.project().join("flooded").exists().then_some(()));
    fill(&world);
    kill(hub, "CONT");
    await_disk_named(&world, "api");

    assert_eq!(world.json(&["stop", "api"], Exit::Success)[0]["state"], "stopped");
    assert_eq!(world.harvest("api", Exit::Failure)["status"], "cancelled");
    assert!(world.run(&["log", "api"]).exits(Exit::Success).stdout.contains("the rest of its output was dropped"));
}

#[test]
fn cancel_kills_an_agent_that_ignores_it() {
    let Some(world) = on_small_disk("") else { return };
    let hog = start_hog(&world);
    world.run(&["cancel", "hog"]).exits(Exit::Success);
    assert!(!is_alive(hog));
}

#[test]
fn rm_frees_space_while_an_agent_takes_it() {
    let Some(world) = on_small_disk("") else { return };
    world.run(&["new", "talker", "@messages 30000\n@done ok"]).exits(Exit::Success);
    world.harvest("talker", Exit::Success);
    world.run(&["new", "tidy", "--worktree"]).exits(Exit::Success);
    let hog = start_hog(&world);
    let database_bytes = || world.home().join("state/lanemux.db").metadata().unwrap().blocks() * 512;
    assert!(database_bytes() > 2 << 20);

    world.run(&["rm", "talker", "tidy"]).exits(Exit::Success);
    eventually("the database has shrunk", || (database_bytes() < 1 << 20).then_some(()));
    eventually("the disk is full again", || (free_bytes(&world) == 0).then_some(()));
    world.run(&["rm", "--force", "hog"]).exits(Exit::Success);
    assert!(!is_alive(hog));
    assert_eq!(world.worktrees(), [""; 0]);
    assert!(free_bytes(&world) > DISK_BYTES / 2);
}

#[test]
fn rm_frees_a_worktree_when_no_hub_is_running() {
    let Some(world) = on_small_disk("") else { return };
    world.run(&["new", "api", "--worktree"]).exits(Exit::Success);
    world.run(&["hub", "stop"]).exits(Exit::Success);
    world.sh("echo build >.git/info/exclude");
    fill(&world);
    fs::rename(world.home().join("filler"), world.home().join("state/worktrees/api/build")).unwrap();

    world.run(&["rm", "api"]).exits(Exit::Success);
    assert_eq!(world.worktrees(), [""; 0]);
    assert!(free_bytes(&world) > DISK_BYTES / 2);
}

#[test]
fn a_landing_on_a_checkout_whose_disk_is_full_cuts_no_file_short() {
    if std::env::var_os(INSIDE).is_none() {
        return run_in_namespace();
    }
    let world = World::for_lanes("", "check = 'true'");
    world.sh("mv ../project ../first; mkdir ../project");
    let mounted = Command::new("mount").args(["-t", "tmpfs", "-o", "size=4m", "tmpfs"]).arg(world.project()).status();
    assert!(mounted.unwrap().success());
    world.sh("cp -a ../first/. .; for n in $(seq 20); do echo old >f$n; done; commit files");
    world.add_lane("api", "for n in $(seq 20); do yes | head -c 100000 >f$n; done", &["--hold"]);
    world.await_lane("api", Exit::Success);
    world.sh("dd if=/dev/zero of=.git/filler bs=1k count=2500 2>&1");
    world.run(&["land", "api"]).exits(Exit::Success);
    world.await_lane_with("api", "/reason/code", "target.busy");
    world.run(&["lane", "cancel", "api"]).exits(Exit::Success);
    assert_eq!(world.sh("git status --porcelain; cat f* | sort -u"), "old");

    world.sh("rm .git/filler");
    world.run(&["lane", "retry", "api"]).exits(Exit::Success);
    world.await_landed("api");
    assert_eq!(world.sh("git status --porcelain; cat f* | wc -c"), "2000000");
}
