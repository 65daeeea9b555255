//! An sshd on loopback with throwaway keys, for the ssh suite and the benchmark. Run it only under `tests/ssh/as-user`.

use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const FOLDER: &str = "/tmp/user/.ssh";

/// Dropping it ends the server, every connection to it, and the keys.
pub struct Sshd(Option<Child>);

pub fn openssh(program: &str) -> PathBuf {
    let install = std::env::var_os("LANEMUX_REAL_INSTALL").expect("start this with its `run` script");
    Path::new(&install).join("openssh/bin").join(program)
}

pub fn file(name: &str) -> PathBuf {
    Path::new(FOLDER).join(name)
}

impl Sshd {
    /// `ssh big` then logs in, to a shell with these variables. `client_settings` go under `Host big`.
    pub fn start(variables: &[(&str, &Path)], client_settings: &str) -> Self {
        assert_eq!(nix::unistd::getuid().as_raw(), 4321, "this would touch a real user's keys");
        fs::create_dir_all(FOLDER).unwrap();
        for key in ["host_key", "id_ed25519"] {
            let mut generate = Command::new(openssh("ssh-keygen"));
            assert!(generate.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(file(key)).status().unwrap().success());
        }
        fs::copy(file("id_ed25519.pub"), file("authorized_keys")).unwrap();
        let host_key = fs::read_to_string(file("host_key.pub")).unwrap();
        fs::write(file("known_hosts"), format!("[127.0.0.1]:2222 {host_key}")).unwrap();
        fs::write(file("config"), format!("Host big\nHostName 127.0.0.1\nPort 2222\n{client_settings}\n")).unwrap();
        let variables: Vec<_> = variables.iter().map(|(name, value)| format!("{name}={}", value.display())).collect();
        let settings = format!(
            "ListenAddress 127.0.0.1:2222\nHostKey {FOLDER}/host_key\nPidFile none\nStrictModes no\nPerSourcePenalties no\nSetEnv {}\n",
            variables.join(" ")
        );
        fs::write(file("sshd_config"), settings).unwrap();
        let mut sshd = Self(None);
        sshd.come_up();
        sshd
    }

    pub fn come_up(&mut self) {
        let mut sshd = Command::new(openssh("sshd"));
        sshd.args(["-D", "-E"]).arg(file("log")).arg("-f").arg(file("sshd_config")).stdin(Stdio::null());
        let sshd = self.0.insert(sshd.spawn().unwrap());
        while TcpStream::connect("127.0.0.1:2222").is_err() {
            assert!(sshd.try_wait().unwrap().is_none(), "sshd has exited: {:?}", fs::read_to_string(file("log")));
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    /// Kills the server, with the processes that hold its connections.
    pub fn go_down(&mut self) {
        let Some(mut sshd) = self.0.take() else { return };
        with_sshd_descendants(sshd.id()).into_iter().for_each(|pid| signal(pid, Signal::SIGKILL));
        sshd.wait().unwrap();
    }

    /// Makes the open connections fall silent without closing, as a change of network does. New ones work.
    #[allow(dead_code, reason = "the benchmark has no use for it")]
    pub fn freeze_connections(&self) {
        let connections = self.0.iter().flat_map(|sshd| with_sshd_descendants(sshd.id()).into_iter().skip(1));
        connections.for_each(|pid| signal(pid, Signal::SIGSTOP));
    }

    pub fn log(&self) -> String {
        fs::read_to_string(file("log")).unwrap_or_default()
    }
}

fn signal(pid: u32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid as i32), signal);
}

fn with_sshd_descendants(pid: u32) -> Vec<u32> {
    let read = |file: String| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    if !read("comm".into()).starts_with("sshd") {
        return Vec::new();
    }
    let children = read(format!("task/{pid}/children"));
    let below = children.split_whitespace().flat_map(|child| with_sshd_descendants(child.parse().unwrap()));
    std::iter::once(pid).chain(below).collect()
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.go_down();
        for folder in [FOLDER, "/tmp/lanemux-4321"] {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
