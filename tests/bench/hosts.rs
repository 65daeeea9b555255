//! What another machine adds.

use crate::lab::Target::AtMost;
use crate::lab::{LANEMUX, Lab, compare, medians, time};
use crate::server::{Sshd, file, openssh};

const ROUNDS: usize = 200;

pub fn run() {
    over_ssh();
    many_slow_hosts();
}

fn over_ssh() {
    let (here, there) = (Lab::new(), Lab::with_sessions(1));
    let shared = format!("ControlMaster auto\nControlPath {}\nControlPersist 600", file("shared").display());
    let _sshd = Sshd::start(&[("LANEMUX_HOME", &there.path(""))], &shared);
    let ssh = openssh("ssh");
    time(&mut here.lanemux(&["host", "add", "big", "--binary", LANEMUX, "--", ssh.to_str().unwrap(), "big"]));
    let remote = || time(&mut here.lanemux(&["send", "big/s0", "hello"]));
    let parts = || time(&mut there.lanemux(&["send", "s0", "hello"])) + time(&mut here.command(&ssh, &["big", "true"]));
    compare("`send` over ssh", "a local `send` and `ssh HOST true`", medians(ROUNDS, remote, parts), AtMost(1.2));
}

fn many_slow_hosts() {
    let here = Lab::with_sessions(10);
    let hosts: Vec<_> = (0..10).map(|_| Lab::with_sessions(10)).collect();
    for (number, host) in hosts.iter().enumerate() {
        let transport = format!("sleep 0.2; LANEMUX_HOME={} exec \"$@\"", host.path("").display());
        let name = format!("h{number}");
        time(&mut here.lanemux(&["host", "add", &name, "--binary", LANEMUX, "--", "sh", "-c", &transport, "sh"]));
    }
    let all = || time(&mut here.lanemux(&["ls", "--hosts"]));
    let one = || time(&mut here.lanemux(&["--host", "h0", "ls"]));
    compare("`ls --hosts`, 10 hosts that each add 200 ms", "one of them", medians(15, all, one), AtMost(1.5));
}
