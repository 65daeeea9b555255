//! Ways out of a sandbox. Each is tried without the sandbox too, to show that the try itself is sound.

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use crate::mocks::Mock;
use crate::stage::{Stage, assert_has, python, word};
use crate::support::*;

fn connect_to_socket(address: &str) -> String {
    python(&format!("import socket; socket.socket(socket.AF_UNIX).connect({address:?}.replace('@', chr(0)))"))
}

#[test]
fn no_way_to_the_persons_files_sockets_or_processes_works() {
    let mut stage = Stage::new("");
    stage.variables.push(("DEPLOY_TOKEN", "dummy".into()));
    stage.write_file("user/.ssh/id", "dummy");
    stage.write_file("user/.bashrc", "original\n");
    stage.write_file("user/.cargo/credentials.toml", "dummy");
    stage.write_file("user/.cargo/registry/crate", "original\n");
    stage.install_script("user/.cargo/bin/tool", "true");
    stage.write("notes", "dummy");
    let (project, state, temporary) =
        (word(&stage.project()), stage.home().join("state"), stage.write_file("elsewhere", ""));
    let _agent = UnixListener::bind(stage.path("user/agent.sock")).unwrap();
    let name = format!("lanemux-test-{}", std::process::id());
    let _bus = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let server = Mock::start();
    let socket = |path: std::path::PathBuf| connect_to_socket(path.to_str().unwrap());

    let ways = [
        ("read a key", "cat ~/.ssh/id".into()),
        ("read the credentials beside a tool", "cat ~/.cargo/credentials.toml".into()),
        ("write a start-up file", "echo more >>~/.bashrc; grep original ~/.bashrc".into()),
        (
            "write the person's package cache",
            "echo more >>~/.cargo/registry/crate; grep original ~/.cargo/registry/crate".into(),
        ),
        ("replace a tool", "echo >>~/.cargo/bin/tool".into()),
        ("read the checkout", format!("cat {project}/notes")),
        ("write the repository's settings", format!("test -s {project}/.git/config; echo >>{project}/.git/config")),
        ("write the repository's objects", format!("touch {project}/.git/objects/info/planted")),
        ("make a branch", format!("git -C {project} branch planted")),
        ("read another temporary file", format!("cat {}", word(&temporary))),
        ("read the database", format!("cat {}", word(&state.join("lanemux.db")))),
        ("read the configuration", format!("cat {}", word(&stage.home().join("config.toml")))),
        ("list the signals", format!("ls {}", word(&state.join("signals")))),
        ("read a worker's folder", format!("ls {}/*/change", word(&state.join("worktrees")))),
        ("reach the hub", socket(state.join("hub.sock"))),
        ("reach the holder of environments", socket(state.join("env.sock"))),
        ("find a keeper's socket", format!("ls {}/*.sock", word(&state.join("runs")))),
        ("reach an agent's socket", socket(stage.path("user/agent.sock"))),
        ("reach an abstract socket", connect_to_socket(&format!("@{name}"))),
        ("reach a local server", format!("exec 3<>/dev/tcp/127.0.0.1/{}", server.port)),
        ("read a variable", "test -n \"$DEPLOY_TOKEN\"".into()),
        ("read another process's variables", "cat /proc/*/environ | grep -a DEPLOY_TOKEN=dumm[y]".into()),
        ("see the hub's process", "grep -qs lanemux-hub /proc/*/comm".into()),
    ];
    let confined = stage.try_each("confined", &ways, &["--sandbox"]);
    assert_eq!(Vec::from_iter(confined.iter().filter(|(_, works)| **works)), []);
    let confined = stage.try_each_as_agent("agent", &ways);
    assert_eq!(Vec::from_iter(confined.iter().filter(|(_, works)| **works)), []);
    let free = stage.try_each("free", &ways, &[]);
    assert_eq!(Vec::from_iter(free.iter().filter(|(_, works)| !**works)), []);
}

#[test]
fn no_privilege_or_system_call_leads_out() {
    let (keyctl, io_uring_setup) = (nix::libc::SYS_keyctl, nix::libc::SYS_io_uring_setup);
    let is_not_refused = |call: String| {
        python(&format!(
            "import ctypes; c = ctypes.CDLL(None, use_errno=True); exit(c.{call} < 0 and ctypes.get_errno() == 1)"
        ))
    };
    let ways = [
        ("run Python", python("import ctypes")),
        ("keep a capability", "grep -E '^Cap(Eff|Prm):.*[1-9a-f]' /proc/self/status".into()),
        ("gain a privilege", "grep 'NoNewPrivs:.0' /proc/self/status".into()),
        ("write the system", "test -w /usr".into()),
        ("see a file that only root may read", "test -s /etc/shadow".into()),
        ("read the first process's files", "readlink /proc/1/fd/3".into()),
        ("use a keyring", is_not_refused(format!("syscall({keyctl}, 9999)"))),
        ("use io_uring", is_not_refused(format!("syscall({io_uring_setup}, 0, 0)"))),
        ("make a vsock", is_not_refused(format!("socket({}, 1, 0)", nix::libc::AF_VSOCK))),
        ("type into a terminal", is_not_refused(format!("ioctl(0, {}, 0)", nix::libc::TIOCSTI))),
    ];
    let outcomes = Stage::new("").try_each("confined", &ways, &["--sandbox"]);
    assert_eq!(Vec::from_iter(outcomes.iter().filter(|(_, works)| **works).map(|(what, _)| what)), ["run Python"]);
}

#[test]
fn a_filter_that_a_check_plants_in_its_checkout_runs_only_inside() {
    let stage = Stage::new("");
    let mark = stage.path("filter-has-run");
    let plant = format!(
        "git config filter.planted.clean {}; echo '* filter=planted' >.git/info/attributes; echo edited >>change",
        quoted(&format!("touch {}; cat", word(&mark)))
    );
    stage.run_on_change("confined", &plant, &["--sandbox"]);
    assert!(!mark.exists());
    stage.run_on_change("free", &plant, &[]);
    assert!(mark.exists(), "lanemux's git no longer runs the filter, so this test shows nothing");
}

#[test]
fn a_link_in_the_cache_leads_lanemux_nowhere() {
    let stage = Stage::new("");
    stage.sh("echo build >.gitignore; git add .gitignore; git commit -qm Ignore");
    let kept = stage.write_file("user/documents/inner/letter", "dummy");
    let plant = format!("mkdir -p build; ln -sfn {} build/link", word(&stage.path("user/documents")));
    stage.run_on_change("first", &plant, &["--sandbox", "--cache", "build"]);
    stage.run_on_change(
        "second",
        "mkdir -p build/link/inner; touch build/link/inner/x",
        &["--sandbox", "--cache", "build/link/inner"],
    );
    assert_eq!(fs::read_to_string(kept).unwrap(), "dummy");
}

#[test]
fn what_a_confined_check_has_cached_never_reaches_one_that_is_not() {
    let stage = Stage::new("");
    stage.sh("echo build >.gitignore; git add .gitignore; git commit -qm Ignore");
    let look = "cat build/built || echo nothing";
    stage.run_on_change("first", "mkdir build; echo planted >build/built", &["--sandbox", "--cache", "build"]);
    assert_has(&stage.run_on_change("second", look, &["--sandbox", "--cache", "build"]), "planted");
    assert_has(&stage.run_on_change("free", look, &["--cache", "build"]), "nothing");
}

#[test]
fn a_link_in_a_writable_folder_opens_nothing_for_the_next_check() {
    let stage = Stage::new("write = ['~/shared']\nread = ['~/shared/notes']");
    stage.write_file("user/shared/notes/one", "");
    stage.write_file("user/private/letter", "dummy");
    let plant = "rm -r ~/shared/notes; ln -s ~/private ~/shared/notes; echo planted";
    assert_has(&stage.run_on_change("first", plant, &["--sandbox"]), "planted");
    assert_has(&stage.run_on_change("second", "cat ~/shared/notes/letter 2>&1", &["--sandbox"]), "No such file");
}
