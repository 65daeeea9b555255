//! Finding the processes that a test has caused, and signalling them by id.

use std::fs;

use nix::unistd::Pid;
pub use system::{is_alive, with_variable};

#[cfg(target_os = "linux")]
mod system {
    use std::fs;
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    /// A zombie has no environment left, so it is not found.
    pub fn with_variable(name: &str, value: &Path) -> Vec<(i64, String)> {
        let wanted = [name.as_bytes(), b"=", value.as_os_str().as_bytes()].concat();
        let found = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let environment = fs::read(entry.path().join("environ")).ok()?;
            environment.split(|byte| *byte == 0).find(|variable| *variable == wanted)?;
            Some((pid, fs::read_to_string(entry.path().join("comm")).ok()?.trim().into()))
        });
        found.collect()
    }

    pub fn is_alive(pid: i64) -> bool {
        fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    }
}

#[cfg(target_os = "macos")]
mod system {
    use std::ffi::OsString;
    use std::path::Path;

    use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

    fn look_at(processes: ProcessesToUpdate) -> System {
        let details = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_environ(UpdateKind::Always);
        let mut system = System::new();
        system.refresh_processes_specifics(processes, false, details);
        system
    }

    /// A process's name is that in its first argument, since it can set no other.
    pub fn with_variable(name: &str, value: &Path) -> Vec<(i64, String)> {
        let mut wanted = OsString::from(format!("{name}="));
        wanted.push(value);
        let system = look_at(ProcessesToUpdate::All);
        let found = system.processes().values().filter(|process| process.environ().contains(&wanted));
        let named = found.filter_map(|process| {
            let name = Path::new(process.cmd().first()?).file_name()?;
            Some((process.pid().as_u32().into(), name.to_string_lossy().into()))
        });
        named.collect()
    }

    pub fn is_alive(pid: i64) -> bool {
        let pid = Pid::from_u32(pid.try_into().unwrap());
        let system = look_at(ProcessesToUpdate::Some(&[pid]));
        system.process(pid).is_some_and(|process| process.status() != ProcessStatus::Zombie)
    }
}

/// The number after `label` in the process's `/proc` status, which only Linux has.
pub fn status_figure(pid: i64, label: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()).unwrap().parse().unwrap()
}

/// `signal` is a name like `KILL`.
pub fn kill(pid: i64, signal: &str) {
    let signal: nix::sys::signal::Signal = format!("SIG{signal}").parse().unwrap();
    let _ = nix::sys::signal::kill(Pid::from_raw(pid as i32), signal);
}

/// All are stopped first, so that none sees another go.
pub fn kill_at_once(pids: &[i64]) {
    for signal in ["STOP", "KILL"] {
        for pid in pids {
            kill(*pid, signal);
        }
    }
    super::eventually("they are gone", || (!pids.iter().any(|pid| is_alive(*pid))).then_some(()));
}
