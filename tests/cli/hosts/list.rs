//! `host add`, `ls` and `rm`, and what they do to `config.toml`.

use std::fs;

use crate::support::*;

#[test]
fn a_host_is_added_and_removed_and_every_comment_stays() {
    let (there, here) = (World::new(), World::new());
    let (link, real) = (here.home().join("config.toml"), here.path("dotfiles.toml"));
    let original = "# Mine.\nwake_limit = 9  # few\n\n# The old server.\n[host.old]\n\n# Careful ones.\n[rules]\ndeny = ['git push']\n# The end.\n";
    fs::write(&real, original).unwrap();
    fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();

    here.add_host("big", &there);
    here.add_host("big", &there);
    assert_eq!(here.error(&["host", "add", "big"], Exit::Failure)["code"], "host.exists");
    let hosts = here.json(&["host", "ls"], Exit::Success);
    assert_eq!(each(&hosts, "name"), ["big", "old"]);
    assert_eq!(hosts[1]["command"], json!(["ssh", "old"]));

    here.run(&["host", "rm", "old"]).exits(Exit::Success);
    here.run(&["host", "rm", "big"]).exits(Exit::Success);
    let comments = |text: &str| text.lines().filter(|line| line.contains('#')).map(String::from).collect::<Vec<_>>();
    let mut left = comments(&fs::read_to_string(&real).unwrap());
    left.sort();
    let mut all = comments(original);
    all.sort();
    assert_eq!(left, all);
    assert!(link.is_symlink());
    assert_eq!(here.json(&["host", "ls"], Exit::Success), json!([]));
    assert_eq!(here.error(&["host", "rm", "big"], Exit::NotFound)["code"], "host.not_found");
    assert!(here.processes().is_empty() && there.processes().is_empty(), "no hub is needed for any of this");
}

#[test]
fn hosts_are_edited_however_the_file_writes_them() {
    let here = World::new();
    for written in ["host = { a = { cwd = 'x' } }\n", "host.a.cwd = 'x'\n", "\u{feff}[host]\r\na = { cwd = 'x' }\r\n"] {
        fs::write(here.home().join("config.toml"), written).unwrap();
        here.run(&["host", "add", "b.example.com", "--no-check"]).exits(Exit::Success);
        assert_eq!(each(&here.json(&["host", "ls"], Exit::Success), "name"), ["a", "b.example.com"], "{written}");
        here.run(&["host", "rm", "a"]).exits(Exit::Success);
        assert_eq!(each(&here.json(&["host", "ls"], Exit::Success), "name"), ["b.example.com"], "{written}");
    }
}

#[test]
fn a_bad_name_a_dead_link_or_an_agent_adds_nothing() {
    let here = World::new();
    let config = here.home().join("config.toml");
    let before = fs::read_to_string(&config).unwrap();
    for name in ["-oProxyCommand=x", "a/b", "me@big", ""] {
        here.run(&["host", "add", "--no-check", name]).exits(Exit::Usage);
    }
    assert_eq!(here.error(&["host", "add", "big", "--", "false"], Exit::Failure)["code"], "host.unreachable");
    assert_eq!(
        here.error(&["--from", "lead", "host", "add", "big", "--no-check"], Exit::Refused)["code"],
        "not_permitted"
    );
    assert_eq!(fs::read_to_string(&config).unwrap(), before);

    fs::write(&config, "[host.'-oProxyCommand=x']\n").unwrap();
    assert!(text(&here.error(&["host", "ls"], Exit::Usage)["message"]).contains("config.toml:1"));
}

#[test]
fn an_unknown_host_is_named_and_nothing_falls_back_to_this_machine() {
    let here = World::new();
    here.add_scripted_host("big", "exit 1");
    here.session("api");
    let error = here.error(&["send", "bog/api", "hello"], Exit::NotFound);
    assert!(text(&error["message"]).contains("no host `bog`; the hosts are big"), "{error}");
    assert_eq!(here.error(&["--host", "bog", "ls"], Exit::NotFound)["code"], "host.not_found");
    assert_eq!(here.error(&["--host", "big", "send", "api", "hello"], Exit::Failure)["code"], "host.unreachable");
    assert_eq!(here.prompts("api"), [""; 0]);
}

#[test]
fn a_command_that_passes_no_input_on_is_refused_and_hangs_nothing() {
    let here = World::new();
    let transports = [r#"exec "$@" </dev/null"#, "echo 'lanemux-relay 0.2.0'"];
    for script in transports {
        let error =
            here.error(&["host", "add", "box", "--binary", LANEMUX, "--", "sh", "-c", script, "sh"], Exit::Failure);
        assert!(
            text(&error["message"]).contains("passes no input on") && text(&error["hint"]).contains("-i"),
            "{error}"
        );
    }
    assert_eq!(here.json(&["host", "ls"], Exit::Success), json!([]));

    here.run(&["host", "add", "box", "--no-check", "--binary", LANEMUX, "--", "sh", "-c", transports[0], "sh"])
        .exits(Exit::Success);
    let error = here.error(&["new", "box/api"], Exit::Failure);
    assert!(error["code"] == "host.unreachable" && text(&error["hint"]).contains("the flag -i"), "{error}");
    assert!(here.run(&["doctor"]).stdout.contains("passes no input on"));
}

#[test]
fn a_path_that_only_a_shell_could_expand_is_explained() {
    let here = World::new();
    for binary in ["~/.cargo/bin/lanemux", "$HOME/.cargo/bin/lanemux"] {
        let error = here
            .error(&["host", "add", "box", "--binary", binary, "--", "sh", "-c", r#"exec "$@""#, "sh"], Exit::Failure);
        assert!(text(&error["message"]).contains("no shell expands it"), "{error}");
        assert!(text(&error["hint"]).contains("its whole path"), "{error}");
    }
}

#[test]
fn an_older_ssh_gets_only_the_options_that_it_knows() {
    /// OpenSSH 8.2, as far as its options go. It notes those of the run that gets through.
    const SSH: &str = r#"
test "$1" = -G && exit
for word; do
    case $word in SessionType=* | StdinNull=* | ForkAfterAuthentication=*)
        echo "command-line: line 0: Bad configuration option: $(echo "${word%=*}" | tr A-Z a-z)" >&2
        exit 255
    esac
done
echo "$@" >"$0.arguments"
shift $(($# - 2))
exec "$@"
"#;
    let here = World::new();
    let ssh = here.install_script("ssh", SSH);
    here.run(&["host", "add", "big", "--binary", LANEMUX, "--", ssh.to_str().unwrap(), "big"]).exits(Exit::Success);
    let arguments = fs::read_to_string(here.path("ssh.arguments")).unwrap();
    assert!(arguments.contains("RemoteCommand=none") && arguments.contains("ClearAllForwardings=yes"), "{arguments}");
}
