//! `[sandbox]`, and what is refused before a lane is made.

use std::fs;

use crate::stage::{Stage, assert_has, word};
use crate::support::*;

#[track_caller]
fn refusal(stage: &Stage, exit: Exit) -> Value {
    let error = stage
        .person_runs(&["--json", "lane", "add", "a", "Ticket", "--check", "true", "--sandbox"])
        .exits(exit)
        .error();
    assert_eq!(stage.sh("git branch --list 'lanemux/*'"), "");
    error
}

#[test]
fn what_is_listed_or_given_is_there() {
    let mut stage = Stage::new("read = ['~/toolchains', '~/absent']\nwrite = ['~/output/']\nenv = ['DATABASE_URL']");
    stage.variables.push(("DATABASE_URL", "listed".into()));
    stage.write_file("user/toolchains/version", "seven\n");
    stage.write_file("user/output/old", "");
    let added = stage.write_file("added/old", "");
    let script = format!(
        "cat ~/toolchains/version; test -w ~/toolchains || echo read-only; touch ~/output/new {}; echo $DATABASE_URL $MODE",
        word(&added.with_file_name("new"))
    );
    let flags = ["--sandbox", "--env", "MODE=given", "--add-dir", added.parent().unwrap().to_str().unwrap()];
    assert_eq!(stage.run_on_change("listed", &script, &flags), "seven\nread-only\nlisted given");
    assert!(stage.path("user/output/new").exists() && stage.path("added/new").exists());
}

#[test]
fn a_tool_on_the_path_runs_with_its_installation() {
    let stage = Stage::new("");
    stage.write_file("user/apps/tool/lib/words", "installed\n");
    let tool =
        stage.install_script("user/apps/tool/bin/tool", r#"cat "$(dirname "$(readlink -f "$0")")/../lib/words""#);
    fs::create_dir_all(stage.path("user/.cargo/bin")).unwrap();
    std::os::unix::fs::symlink(tool, stage.path("user/.cargo/bin/tool")).unwrap();
    assert_eq!(stage.run_on_change("tool", "tool", &["--sandbox"]), "installed");
}

#[test]
fn the_package_caches_last_from_one_check_to_the_next_and_the_rest_of_the_home_does_not() {
    let stage = Stage::new("");
    stage.run_on_change("first", "touch ~/.npm/kept ~/.cargo/config.toml /tmp/dropped", &["--sandbox"]);
    let said = stage.run_on_change(
        "second",
        "ls -d ~/.npm/* ~/.cargo/*.toml /tmp/dropped 2>/dev/null || true",
        &["--sandbox"],
    );
    assert_eq!(said, stage.path("user/.npm/kept").to_str().unwrap());
    assert!(!stage.path("user/.npm").exists());
}

#[test]
fn a_path_that_would_open_too_much_is_refused_by_name() {
    for (key, path, what) in [
        ("read", "~", "a whole home folder"),
        ("read", "~/to-home", "a whole home folder"),
        ("read", "~/to-state", "lanemux's own files"),
        ("write", "~/to-checkout", "your checkout for writing"),
        ("write", "~/.cargo", "a folder on your PATH for writing"),
        ("write", "~/missing", "does not exist"),
    ] {
        let stage = Stage::new(&format!("{key} = ['{path}']"));
        for (link, target) in
            [("home", stage.path("user")), ("state", stage.home()), ("checkout", stage.project().join("src"))]
        {
            std::os::unix::fs::symlink(target, stage.path(&format!("user/to-{link}"))).unwrap();
        }
        let message = refusal(&stage, Exit::Usage)["message"].take();
        assert_has(text(&message), &path.replace('~', stage.path("user").to_str().unwrap()));
        assert_has(text(&message), what);
        assert_has(&stage.person_runs(&["doctor", "test"]).exits(Exit::Failure).stdout, what);
    }
}

#[test]
fn a_malformed_entry_is_refused_with_its_line() {
    for (keys, named) in [
        ("hosts = ['https://docs.example.com/']", "`https://docs.example.com/` is no host"),
        ("hosts = ['*']", "`*` is no host"),
        ("read = ['toolchains']", "`toolchains` has to start with"),
        ("ports = [80]", "80 is below 1024"),
        ("env = ['TOKEN=dummy']", "names of variables"),
    ] {
        let error = refusal(&Stage::new(keys), Exit::Usage);
        assert_has(text(&error["message"]), named);
        assert_has(text(&error["message"]), "config.toml");
    }
}

#[test]
fn a_project_opens_nothing_until_it_is_trusted() {
    let stage = Stage::new("");
    stage.write_file("user/toolchains/version", "seven\n");
    stage.write(".lanemux.toml", "[sandbox]\nread = ['~/toolchains']\n");
    let look = "cat ~/toolchains/version 2>/dev/null || echo absent";
    assert_eq!(stage.run_on_change("before", look, &["--sandbox"]), "absent");
    stage.run(&["trust"]).exits(Exit::Success);
    assert_eq!(stage.run_on_change("after", look, &["--sandbox"]), "seven");
}

#[test]
fn a_bwrap_that_is_missing_gives_the_cure() {
    let stage = Stage::new("");
    fs::remove_file(stage.path("tools/bwrap")).unwrap();
    let error = refusal(&stage, Exit::Failure);
    assert_eq!(error["code"], "sandbox.unavailable");
    assert_has(text(&error["hint"]), "install bubblewrap");
}

#[test]
fn a_bwrap_that_is_not_allowed_gives_the_cause_and_the_cure() {
    let stage = Stage::new("");
    stage.install_script("user/.cargo/bin/bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
    let error = refusal(&stage, Exit::Failure);
    assert_has(text(&error["message"]), "setting up uid map");
    assert_has(text(&error["hint"]), "apparmor_parser");
}

#[test]
fn doctor_tries_the_sandbox() {
    let stage = Stage::new("");
    let status = || {
        let findings = stage.person_runs(&["--json", "doctor", "test"]).json();
        findings.as_array().unwrap().iter().find(|finding| finding["check"] == "sandbox").unwrap()["status"].clone()
    };
    assert_eq!(status(), "ok");
    fs::remove_file(stage.path("tools/bwrap")).unwrap();
    assert_eq!(status(), "absent");
}
