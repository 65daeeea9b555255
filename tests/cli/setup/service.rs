//! `service`, against stand-ins for systemd's commands.

use std::fs;
use std::path::Path;

use crate::support::*;

#[track_caller]
fn service(world: &World, action: &str, exit: Exit) -> Ran {
    let mut command = world.command(&["--json", "service", action]);
    Running::spawn(command.env("PATH", format!("{}:{}", world.path("bin").display(), TOOLS.display())), b"")
        .wait()
        .exits(exit)
}

#[test]
fn it_is_installed_enabled_and_uninstalled_and_says_what_would_keep_it_from_starting() {
    let world = World::new();
    assert_eq!(service(&world, "install", Exit::Failure).error()["code"], "service.failed");
    assert_eq!(service(&world, "status", Exit::Success).json()["installed"], false);

    world.install_script("bin/systemctl", r#"echo $2 >>"$TEST_AGENT_DIR/calls""#);
    world.install_script("bin/loginctl", "echo Linger=no");
    let status = service(&world, "install", Exit::Success).json();
    let file = Path::new(text(&status["path"]));
    assert!(
        file.starts_with(world.path("user/.config/systemd/user"))
            && status["problems"].to_string().contains("enable-linger"),
        "{status}"
    );
    assert_eq!(fs::read_to_string(file).unwrap(), world.run(&["service", "install", "--print"]).stdout);
    assert_eq!(service(&world, "uninstall", Exit::Success).json()["installed"], false);
    assert_eq!(fs::read_to_string(world.path("agent/calls")).unwrap(), "enable\nis-enabled\ndisable\n");
}

#[test]
fn systemd_accepts_the_unit_whatever_the_homes_path() {
    let Some(analyze) =
        ["/usr/bin/systemd-analyze", "/bin/systemd-analyze"].into_iter().find(|path| Path::new(path).exists())
    else {
        return skip_for_lack_of("systemd-analyze");
    };
    let world = World::new();
    let mut print = world.command(&["service", "install", "--print"]);
    let unit =
        Running::spawn(print.env("LANEMUX_HOME", world.path("my \"100%\" $home")), b"").wait().exits(Exit::Success);
    world.write("lanemux.service", &unit.stdout);
    let mut verify = world.program(analyze);
    verify.args(["--user", "verify", "./lanemux.service"]).env("XDG_RUNTIME_DIR", world.path("agent"));
    let verified = Running::spawn(&mut verify, b"").wait().exits(Exit::Success);
    assert!(!verified.stderr.contains("lanemux.service"), "{verified:?}");
}
