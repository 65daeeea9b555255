//! What the first process of a sandbox gives up, for itself and for all that it starts.

use std::io;

/// Keeps other processes from reading this one's memory or files, and refuses the system calls that lead past a
/// sandbox's namespaces.
#[cfg(target_os = "linux")]
pub fn restrict_this_process() -> io::Result<()> {
    nix::sys::prctl::set_dumpable(false)?;
    seccompiler::apply_filter(&filter().map_err(io::Error::other)?).map_err(io::Error::other)
}

#[cfg(not(target_os = "linux"))]
pub fn restrict_this_process() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
fn filter() -> Result<seccompiler::BpfProgram, seccompiler::BackendError> {
    use nix::libc;
    use seccompiler::{SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule};

    /// On x86-64, a call has a second number with this bit set. That of `ioctl` differs in more than the bit.
    const X32: i64 = 0x4000_0000;
    const X32_IOCTL: i64 = X32 | 514;

    let with_argument = |index, value| {
        SeccompRule::new(vec![SeccompCondition::new(index, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value)?])
    };
    // A call with no rules is refused whatever its arguments are.
    let refused = [
        // No namespace covers the sockets that lead to a virtual machine's host. io_uring could open one unseen.
        (libc::SYS_socket, vec![with_argument(0, libc::AF_VSOCK as u64)?]),
        (libc::SYS_io_uring_setup, Vec::new()),
        // The kernel's keyrings may hold the person's credentials.
        (libc::SYS_add_key, Vec::new()),
        (libc::SYS_keyctl, Vec::new()),
        (libc::SYS_request_key, Vec::new()),
        // These two type into a terminal.
        (libc::SYS_ioctl, vec![with_argument(1, libc::TIOCSTI as _)?, with_argument(1, libc::TIOCLINUX as _)?]),
    ];
    let under_both_numbers = refused.into_iter().flat_map(|(call, rules)| [(call | X32, rules.clone()), (call, rules)]);
    let rules = under_both_numbers.chain([(X32_IOCTL, Vec::new())]).collect();
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}
