//! lanemux over real OpenSSH. Run it with `tests/ssh/run`, which gives it a network and a user of its own.

mod server;
#[allow(dead_code, unused_imports, reason = "these tests need only a part of what tests/cli does")]
#[path = "../cli/support/mod.rs"]
mod support;

use std::fs;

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
        self.run(&["host", "add", "big", "--binary", LANEMUX, "--cwd", project.to_str().unwrap()]).exits(0);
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
    machines.run(&["new", "lead", "--policy", "all"]).exits(0);
    fs::write(machines.here.project().join("task"), "@wait end\n@done tests added").unwrap();
    let orders = "@sh lanemux lane add big/paging 'Add paging'\n@sh lanemux new big/api -f task\n@done ok";
    assert_eq!(machines.run(&["send", "lead", orders]).exits(0).stdout.matches("[exit 0]").count(), 2);
    let wait = Running::spawn(&mut machines.command(&["lane", "wait", "big/paging"]), b"");
    wait.await_output("big/paging is working");

    machines.sshd.go_down();
    machines.there.open("end");
    assert_eq!(machines.there.await_lane("paging", 0)["stage"], "landed");
    machines.there.harvest("api", 0);
    assert_eq!(machines.here.json(&["inbox", "lead", "--all"], 0), json!([]));

    machines.sshd.come_up();
    assert!(wait.wait().exits(0).stdout.contains("1 lane: 1 landed"));
    machines.here.await_prompt("lead", "done: tests added");
    machines.here.await_prompt("lead", "from big/paging");
    assert_eq!(machines.here.json(&["inbox", "lead", "--all"], 0).as_array().unwrap().len(), 2);
    assert_eq!(machines.there.files_on("main"), "README orders src/lib.rs");
}

#[test]
fn commands_share_one_connection_and_no_text_or_variable_goes_with_ssh() {
    let machines = Machines::new(World::new(), "");
    fs::write(file("rc"), "printf 'You have mail.'").unwrap();
    machines.add_big();
    Running::spawn(machines.command(&["new", "big/api"]).env("SECRET", "local"), b"").wait().exits(0);
    let reply = machines.run(&["send", "big/api", "@sh echo \"[$SECRET]\" '$(exit); `x`'\n@done ok"]).exits(0).stdout;
    assert!(reply.starts_with("[] $(exit); `x`\n"), "{reply}");
    assert!(machines.run(&["doctor"]).stdout.contains("big/test"));
    assert_eq!(machines.logins(), 1);
}

#[test]
fn the_users_own_shared_connection_is_used() {
    let settings = format!("ControlMaster auto\nControlPath {}\nControlPersist 60", file("mine").display());
    let machines = Machines::new(World::new(), &settings);
    Running::spawn(machines.here.program(openssh("ssh")).args(["big", "true"]), b"").wait().exits(0);
    machines.add_big();
    machines.run(&["--host", "big", "ls"]).exits(0);
    assert_eq!(machines.logins(), 1);
}

#[test]
fn a_refused_key_a_strange_host_key_and_a_missing_binary_are_told_apart_without_a_prompt() {
    let machines = Machines::new(World::new(), "");
    let failure = || machines.run(&["host", "add", "big"]).exits(1).stderr;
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
