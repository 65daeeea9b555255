//! A process's umask and resource limits, as text that another process can apply to its child.
//!
//! The text is a list of words such as `umask=77 nofile=1024:4096`. A reader skips the words that it does not know.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

use nix::libc::{mode_t, rlim_t};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, umask};

const RESOURCES: &[(&str, Resource)] = &[
    ("as", Resource::RLIMIT_AS),
    ("core", Resource::RLIMIT_CORE),
    ("cpu", Resource::RLIMIT_CPU),
    ("data", Resource::RLIMIT_DATA),
    ("fsize", Resource::RLIMIT_FSIZE),
    ("nofile", Resource::RLIMIT_NOFILE),
    ("stack", Resource::RLIMIT_STACK),
    #[cfg(target_os = "linux")]
    ("locks", Resource::RLIMIT_LOCKS),
    #[cfg(target_os = "linux")]
    ("memlock", Resource::RLIMIT_MEMLOCK),
    #[cfg(target_os = "linux")]
    ("msgqueue", Resource::RLIMIT_MSGQUEUE),
    #[cfg(target_os = "linux")]
    ("nice", Resource::RLIMIT_NICE),
    #[cfg(target_os = "linux")]
    ("nproc", Resource::RLIMIT_NPROC),
    #[cfg(target_os = "linux")]
    ("rss", Resource::RLIMIT_RSS),
    #[cfg(target_os = "linux")]
    ("rtprio", Resource::RLIMIT_RTPRIO),
    #[cfg(target_os = "linux")]
    ("rttime", Resource::RLIMIT_RTTIME),
    #[cfg(target_os = "linux")]
    ("sigpending", Resource::RLIMIT_SIGPENDING),
];

/// The umask can only be read by setting it. This does so once, to a mask that is safe for another thread's files.
static OWN_UMASK: LazyLock<Mode> = LazyLock::new(|| {
    let own = umask(Mode::S_IRWXG | Mode::S_IRWXO);
    umask(own);
    own
});

/// Describes this process's umask and resource limits.
pub fn own_limits() -> String {
    let mut words = vec![format!("umask={:o}", OWN_UMASK.bits())];
    for (name, resource) in RESOURCES {
        if let Ok((soft, hard)) = getrlimit(*resource) {
            words.push(format!("{name}={soft}:{hard}"));
        }
    }
    words.join(" ")
}

/// Gives the child what [`own_limits`] has described, as far as this process's hard limits allow.
pub fn apply_limits(command: &mut Command, description: &str) {
    let mut mask = None;
    let mut limits = Vec::new();
    for (name, value) in description.split(' ').filter_map(|word| word.split_once('=')) {
        if name == "umask" {
            mask = mode_t::from_str_radix(value, 8).ok().map(Mode::from_bits_truncate);
        } else if let Some(limit) = parse_limit(name, value) {
            limits.push(limit);
        }
    }
    // SAFETY: between fork and exec this only makes system calls, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(move || {
            if let Some(mask) = mask {
                umask(mask);
            }
            for &(resource, soft, hard) in &limits {
                if setrlimit(resource, soft, hard).is_err()
                    && let Ok((_, ceiling)) = getrlimit(resource)
                {
                    let _ = setrlimit(resource, soft.min(ceiling), hard.min(ceiling));
                }
            }
            Ok(())
        });
    }
}

fn parse_limit(name: &str, value: &str) -> Option<(Resource, rlim_t, rlim_t)> {
    let (_, resource) = RESOURCES.iter().find(|(known, _)| *known == name)?;
    let (soft, hard) = value.split_once(':')?;
    Some((*resource, soft.parse().ok()?, hard.parse().ok()?))
}
