//! lanemux over real OpenSSH. Run it with `tests/ssh/run`, which gives it a network and a user of its own.

mod server;
#[allow(dead_code, unused_imports, reason = "these tests need only a part of what tests/cli does")]
#[path = "../cli/support/mod.rs"]
mod support;

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use server::{Sshd, file, openssh};
use support::*;

/// The server is dropped first, which ends the connections that ssh keeps open.
struct Machines {
    sshd: Sshd,
    here: World,
    there: World,
}

impl Machines {
    fn new(there: World, client_settings: &str) -> Self {
        let (home, agent) = (there.home(), there.path("agent"));
        let variables = [("LANEMUX_HOME", &*home), ("TEST_AGENT_DIR", &agent), ("PATH", &TOOLS)];
        Self { sshd: Sshd::start(&variables, client_settings), here: World::new(), there }
    }

    /// With the default transport, which finds `ssh` on the PATH.
    #[track_caller]
    fn run(&self, arguments: &[&str]) -> Ran {
        Running::spawn(&mut self.command(arguments), b"").wait()
    }

    fn command(&self, arguments: &[&str]) -> std::process::Command {
        let mut command = self.here.command(arguments);
        command.env("PATH", std::env::join_paths([&*TOOLS, &openssh("")]).unwrap());
        command
    }

    #[track_caller]
    fn add_big(&self) {
        let project = self.there.project();
        self.run(&["host", "add", "big", "--binary", LANEMUX, "--cwd", project.to_str().unwrap()]).exits(Exit::Success);
    }

    /// The process ids of the masters that lanemux has started.
    fn own_masters(&self) -> Vec<i64> {
        let pid_of = |socket: fs::DirEntry| {
            let mut check = self.here.program(openssh("ssh"));
            let said = check.args(["-O", "check", "big", "-S"]).arg(socket.path()).output().unwrap().stderr;
            String::from_utf8(said).unwrap().split_once("pid=")?.1.split_once(')')?.0.parse().ok()
        };
        fs::read_dir("/tmp/lanemux-4321").unwrap().flatten().filter_map(pid_of).collect()
    }

    fn logins(&self) -> usize {
        self.sshd.log().matches("Accepted publickey").count()
    }
}

#[test]
fn a_lane_lands_while_the_link_is_down_and_a_coordinator_gets_its_reports_afterwards() {
    let mut machines = Machines::new(World::for_lanes("", "check = 'true'"), "");
    machines.add_big();
    machines.there.script("paging", &format!("{}; echo paging >orders", behind("end")));
    machines.run(&["new", "lead", "--policy", "all"]).exits(Exit::Success);
    fs::write(machines.here.project().join("task"), "@wait end\n@done tests added").unwrap();
    let orders = "@sh lanemux lane add big/paging 'Add paging'\n@sh lanemux new big/api -f task\n@done ok";
    assert_eq!(machines.run(&["send", "lead", orders]).exits(Exit::Success).stdout.matches("[exit 0]").count(), 2);
    let wait = Running::spawn(&mut machines.command(&["lane", "wait", "big/paging"]), b"");
    wait.await_output("big/paging is working");

    machines.sshd.go_down();
    machines.there.open("end");
    assert_eq!(machines.there.await_lane("paging", Exit::Success)["stage"], "landed");
    machines.there.harvest("api", Exit::Success);
    assert_eq!(machines.here.json(&["inbox", "lead", "--all"], Exit::Success), json!([]));

    machines.sshd.come_up();
    assert!(wait.wait().exits(Exit::Success).stdout.contains("1 lane: 1 landed"));
    machines.here.await_prompt("lead", "done: tests added");
    machines.here.await_prompt("lead", "from big/paging");
    assert_eq!(machines.here.json(&["inbox", "lead", "--all"], Exit::Success).as_array().unwrap().len(), 2);
    assert_eq!(machines.there.files_on("main"), "README orders src/lib.rs");
}

#[test]
fn commands_share_one_connection_and_no_text_or_variable_goes_with_ssh() {
    let machines = Machines::new(World::new(), "");
    fs::write(file("rc"), "printf 'You have mail.'").unwrap();
    machines.add_big();
    Running::spawn(machines.command(&["new", "big/api"]).env("SECRET", "local"), b"").wait().exits(Exit::Success);
    let reply = machines
        .run(&["send", "big/api", "@sh echo \"[$SECRET]\" '$(exit); `x`'\n@done ok"])
        .exits(Exit::Success)
        .stdout;
    assert!(reply.starts_with("[] $(exit); `x`\n"), "{reply}");
    assert!(machines.run(&["doctor"]).stdout.contains("big/test"));
    assert_eq!(machines.logins(), 1);
}

#[test]
fn the_users_own_shared_connection_is_used() {
    let settings = format!("ControlMaster auto\nControlPath {}\nControlPersist 60", file("mine").display());
    let machines = Machines::new(World::new(), &settings);
    Running::spawn(machines.here.program(openssh("ssh")).args(["big", "true"]), b"").wait().exits(Exit::Success);
    machines.add_big();
    machines.run(&["--host", "big", "ls"]).exits(Exit::Success);
    assert_eq!(machines.logins(), 1);
}

#[test]
fn a_refused_key_a_strange_host_key_and_a_missing_binary_are_told_apart_without_a_prompt() {
    let machines = Machines::new(World::new(), "");
    let failure = || machines.run(&["host", "add", "big"]).exits(Exit::Failure).stderr;
    let known = fs::read(file("known_hosts")).unwrap();
    fs::write(file("known_hosts"), "").unwrap();
    assert!(failure().contains("its host key is unknown"));
    assert_eq!(fs::read(file("known_hosts")).unwrap(), b"");
    fs::write(file("known_hosts"), known).unwrap();

    fs::write(file("authorized_keys"), "").unwrap();
    let refused = failure();
    assert!(refused.contains("refused the login") && refused.contains("Permission denied"), "{refused}");
    fs::copy(file("id_ed25519.pub"), file("authorized_keys")).unwrap();
    assert!(failure().contains("`lanemux` was not found there"));
}

#[test]
fn at_a_terminal_the_person_is_asked_about_a_new_host_key() {
    let machines = Machines::new(World::new(), "");
    fs::write(file("known_hosts"), "").unwrap();
    let mut outer = Outer::run(&mut machines.command(&["host", "add", "big", "--binary", LANEMUX]), 24, 120);
    outer.shows("Are you sure").types("yes\r");
    outer.ends_clean("added big");
}

#[test]
fn settings_that_are_meant_for_a_login_neither_break_the_link_nor_hold_a_port() {
    let mark = file("local-command-ran");
    let settings = format!(
        "RemoteCommand tmux attach\nRequestTTY force\nSessionType none\nStdinNull yes\nForkAfterAuthentication yes\n\
         LocalForward 127.0.0.1:2300 127.0.0.1:2222\nRemoteForward 127.0.0.1:2301 127.0.0.1:2222\n\
         DynamicForward 127.0.0.1:2302\nExitOnForwardFailure yes\nPermitLocalCommand yes\nLocalCommand touch {}",
        mark.display()
    );
    let machines = Machines::new(World::new(), &settings);
    machines.add_big();
    machines.run(&["--host", "big", "ls"]).exits(Exit::Success);
    assert_eq!((machines.logins(), machines.own_masters().len()), (1, 1));
    for port in 2300..=2302 {
        TcpListener::bind(("127.0.0.1", port)).expect("the shared connection holds a port");
    }
    assert!(!mark.exists());
}

#[test]
fn a_link_does_not_become_a_master_that_would_end_with_it() {
    let settings = format!("ControlMaster auto\nControlPath {}", file("mine").display());
    let machines = Machines::new(World::new(), &settings);
    machines.add_big();
    machines.there.session("api");
    let send = Running::spawn(&mut machines.command(&["send", "big/api", "@wait end\n@done ok"]), b"");
    machines.there.await_prompt("api", "@wait end");
    assert!(!file("mine").exists(), "the user's logins would join this link");
    machines.there.open("end");
    send.wait().exits(Exit::Success);
}

/// With these, ssh itself takes half an hour to notice that a connection is dead.
const RARE_KEEP_ALIVES: &str = "ServerAliveInterval 600";

#[test]
fn a_shared_connection_that_has_died_in_silence_is_dropped() {
    let machines = Machines::new(World::new(), RARE_KEEP_ALIVES);
    machines.add_big();
    let [dead] = machines.own_masters()[..] else { panic!("there is no shared connection") };
    machines.sshd.freeze_connections();
    machines.run(&["--host", "big", "ls"]).exits(Exit::Success);
    eventually("the dead master has ended", || (!is_alive(dead)).then_some(()));

    (0..3).for_each(|_| drop(machines.run(&["--host", "big", "ls"]).exits(Exit::Success)));
    assert_eq!(machines.logins(), 3, "the commands share a connection again");
}

#[test]
fn the_users_own_dead_connection_is_passed_by_and_left_alone() {
    let settings =
        format!("{RARE_KEEP_ALIVES}\nControlMaster auto\nControlPath {}\nControlPersist 60", file("mine").display());
    let machines = Machines::new(World::new(), &settings);
    let ssh = |arguments: &[&str]| Running::spawn(machines.here.program(openssh("ssh")).args(arguments), b"").wait();
    ssh(&["big", "true"]).exits(Exit::Success);
    machines.add_big();
    let master = ssh(&["-O", "check", "big"]).exits(Exit::Success).stderr;
    machines.sshd.freeze_connections();
    machines.run(&["--host", "big", "ls"]).exits(Exit::Success);
    assert_eq!(ssh(&["-O", "check", "big"]).exits(Exit::Success).stderr, master);
}

#[test]
fn a_shared_connection_to_a_host_that_is_only_slow_is_kept() {
    let machines = Machines::new(World::new(), "");
    machines.add_big();
    let masters = machines.own_masters();
    // The first login goes on once a second has begun, and the second once the command is over.
    let (first, second, over) = (file("first"), file("second"), file("over"));
    let until = |path: &Path| format!("until test -e {}; do sleep 0.02; done", path.display());
    let (first, mark) = (first.display(), second.display());
    let login =
        format!("if mkdir {first} 2>/dev/null; then {}; else touch {mark}; {}; fi", until(&second), until(&over));
    fs::write(file("rc"), login).unwrap();
    machines.run(&["--host", "big", "ls"]).exits(Exit::Success);
    fs::write(over, "").unwrap();
    machines.run(&["--host", "big", "ls"]).exits(Exit::Success);
    assert_eq!((machines.own_masters(), machines.logins()), (masters, 2));
}
