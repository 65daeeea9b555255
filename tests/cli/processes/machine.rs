//! What lanemux takes from the machine around it: limits, terminals, paths, and files that people type.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::support::*;

/// Runs lanemux from a shell that has run `prelude` first.
fn run_after(world: &World, prelude: &str, arguments: &[&str]) {
    let script = format!(r#"{prelude} && exec "$@""#);
    Running::spawn(world.program("sh").args(["-c", &script, "sh", LANEMUX]).args(arguments), b"")
        .wait()
        .exits(Exit::Success);
}

fn await_line(file: &Path) -> String {
    eventually("the line is written", || fs::read_to_string(file).ok().filter(|line| line.ends_with('\n')))
}

#[test]
fn agents_jobs_and_notify_get_their_creators_umask_and_limits() {
    const SHOW: &str = "echo $(umask) $(ulimit -Sf) $(ulimit -Sn) $(ulimit -Hn) $(ulimit -St) $LANEMUX_LIMITS";
    const CREATOR: &str = "umask 077 && ulimit -Sf 900000 && ulimit -n 300 && ulimit -Sn 200 && ulimit -St 5000";
    const EXPECTED: &str = "0077 900000 200 300 5000\n";
    let world = World::with_repository("");
    let show = |name: &str| format!("{SHOW} > {}", world.path(name).display());
    world.configure(&notify_with(&show("notify")));
    run_after(&world, "umask 000 && ulimit -Sf 500000", &["ls"]);

    run_after(&world, CREATOR, &["new", "api", "--worktree", "--setup", &show("setup")]);
    assert_eq!(await_line(&world.path("setup")), EXPECTED);

    world.run(&["stop", "api"]).exits(Exit::Success);
    world.run(&["hub", "restart"]).exits(Exit::Success);
    world.ask("api", &format!("@sh {}", show("resumed")), Exit::Success);
    assert_eq!(await_line(&world.path("resumed")), EXPECTED);

    world.post("api", "@done nobody waits for this");
    assert_eq!(await_line(&world.path("notify")), EXPECTED);

    let script = format!("{}; exec cat", show("terminal"));
    run_after(&world, CREATOR, &["new", "term", "--pty", "--", "sh", "-c", &script]);
    assert_eq!(await_line(&world.path("terminal")), EXPECTED);
}

#[test]
fn a_limit_above_the_hubs_hard_limit_does_not_keep_an_agent_from_starting() {
    let world = World::new();
    run_after(&world, "ulimit -n 400 && ulimit -Sn 100", &["ls"]);
    run_after(&world, "ulimit -n 500", &["new", "api"]);
    world.ask("api", "@sh ulimit -Sn > limit", Exit::Success);
    // Only a privileged keeper may raise a hard limit.
    assert!(["400\n", "500\n"].contains(&&*await_line(&world.project().join("limit"))));
}

#[test]
fn a_terminal_agent_does_not_inherit_its_creators_pane() {
    const DROPPED: &str = "TMUX TMUX_PANE STY WINDOW TERMCAP ZELLIJ ZELLIJ_PANE_ID WEZTERM_PANE KITTY_WINDOW_ID \
        KITTY_LISTEN_ON ITERM_SESSION_ID LC_TERMINAL TERM_SESSION_ID TERM_PROGRAM GHOSTTY_RESOURCES_DIR \
        ALACRITTY_SOCKET VSCODE_IPC_HOOK_CLI KONSOLE_DBUS_SESSION GNOME_TERMINAL_SCREEN VTE_VERSION WT_SESSION \
        CMUX_SURFACE_ID HERDR_PANE_ID WINDOWID GPG_TTY LINES";
    const KEPT: &str = "TMUX_TMPDIR ZELLIJ_CONFIG_DIR WARP_API_KEY VSCODE_GIT_ASKPASS_MAIN SSH_AUTH_SOCK DISPLAY \
        COLORTERM WINDOWS_SDK";
    let world = World::configured(
        "[harness.shell]\ntransport = 'pty'\nwarm_up = 0\nenv = { COLUMNS = '77', WEZTERM_UNIX_SOCKET = 'mine' }\n\
         argv = ['sh', '-c', 'env > part; mv part variables; echo ready; exec cat']",
    );
    let mut new = world.command(&["new", "api", "-m", "shell"]);
    for name in [DROPPED, KEPT, "COLUMNS WEZTERM_UNIX_SOCKET"].join(" ").split_whitespace() {
        new.env(name, "55");
    }
    Running::spawn(&mut new, b"").wait().exits(Exit::Success);

    let variables = await_line(&world.project().join("variables"));
    let value = |name: &str| variables.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    for name in DROPPED.split_whitespace() {
        assert_eq!(value(name), None, "{name}");
    }
    for name in KEPT.split_whitespace() {
        assert_eq!(value(name), Some("55"), "{name}");
    }
    assert_eq!((value("COLUMNS"), value("WEZTERM_UNIX_SOCKET")), (Some("77"), Some("mine")));
}

#[test]
fn a_home_that_is_not_utf8_is_refused_by_name() {
    let world = World::new();
    let folder = world.project().join(OsStr::from_bytes(b"caf\xe9"));
    let others: &[&str] = if cfg!(target_os = "linux") { &["XDG_STATE_HOME", "XDG_CONFIG_HOME"] } else { &[] };
    for variable in ["LANEMUX_HOME", "HOME"].iter().chain(others) {
        let mut command = world.command(&["--json", "hub", "status"]);
        let error = Running::spawn(command.env_remove("LANEMUX_HOME").env(variable, &folder), b"")
            .wait()
            .exits(Exit::Usage)
            .error();
        let message = text(&error["message"]);
        assert!(message.contains(r"caf\xE9") && message.contains("not UTF-8"), "{error}");
        assert!(text(&error["hint"]).contains("LANEMUX_HOME"), "{error}");
        assert!(!folder.exists());
    }
}

#[test]
fn a_mistake_in_the_configuration_is_named_in_plain_words() {
    let world = World::new();
    let mut wrong = Vec::new();
    for (source, expected) in [
        ("wake_limit = \"30\"", "expected a whole number of 0 or more; write it without quotes"),
        ("max_depth = -1", "expected a whole number of 0 or more"),
        ("[harness.codex]\nfooter = 'false'", "expected true or false; write it without quotes"),
        ("notify = 'notify-me'", "expected a list in square brackets"),
        ("[harness]\nmine = 'agent'", "expected a table"),
        ("[harness.codex]\nsigns = ['a']", "expected a table"),
        ("wake_limit\u{a0}= 30", ":1: `wake_limit`: column 11 has a no-break space (U+00A0)"),
        ("wake_limit =\u{a0}30", "no-break space"),
        ("wake_limit = 30\n\u{200b}max_depth = 3", "an invisible character (U+200B)"),
        ("wake_limit \u{ff1d} 30", "a full-width character"),
        ("default_harness = “codex”", "a curly quote"),
        ("notify = [\"it’s\", \"me”]", "a curly quote"),
        ("notify = [\"it’s\" \"me\"]", "comma"),
        ("```toml\nwake_limit = 30\n```", ":1: this line is a Markdown code fence"),
        ("wake_limit = 30\n~~~", ":2: this line is a Markdown code fence"),
        ("default_harness = 'ｃｏｄｅｘ'", "the name has a full-width character"),
        ("wake_limit = 30\rmax_depth = 3\r", "save the file with LF or CRLF"),
        ("wake_limit = 99999999999999999999", "the number is too large"),
        ("wake_delay = '2\u{a0}s'", "the duration has a no-break space"),
        ("[harness.codex]\npolicy = 3", "expected a word in quotes"),
        ("wake_limit: 30", "`key = value`"),
        ("// the limit\nwake_limit = 30", "a comment starts with `#`"),
    ] {
        fs::write(world.home().join("config.toml"), source).unwrap();
        let error = world.error(&["harnesses"], Exit::Usage);
        if !text(&error["message"]).contains(expected) {
            wrong.push(format!("{source:?}: {}", error["message"]));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    world.configure("# “Any”\u{a0}text\nnotify = ['say', '“it’s\u{a0}done”']");
    world.json(&["harnesses"], Exit::Success);
}
