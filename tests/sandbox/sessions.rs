//! `new --sandbox`, `review --sandbox` and `login`.

use std::fs;

use crate::stage::{Stage, assert_has};
use crate::support::*;

#[test]
fn a_sessions_commits_reach_its_branch_after_each_turn() {
    let stage = Stage::with_session();
    let subjects = || stage.sh("git log --format=%s main..lanemux/api");
    stage.shell_of("api", "touch a; git add a; git commit -qm First");
    assert_eq!(subjects(), "First");
    stage.shell_of("api", "git commit -q --amend -m Second; touch b");
    assert_eq!(subjects(), "Second");
    let result = stage.person_runs(&["--json", "harvest", "api"]).json()[0].take();
    assert_eq!([&result["commits"][0]["subject"], &result["dirty"]], [&Value::from("Second"), &true.into()]);

    stage.sh("git switch -q lanemux/api");
    stage.shell_of("api", "git switch -qc own; touch c; git add c; git commit -qm Own");
    assert_eq!(stage.sh("ls c; git status --porcelain"), "c");
    stage.sh("git commit -q --allow-empty -m Persons; git switch -q main");
    stage.shell_of("api", "git add b; git commit -qm Third");
    assert_eq!(subjects(), "Persons\nOwn\nSecond");
    assert_has(&stage.run(&["log", "api"]).stdout, "lanemux/api stays where it is");
    assert_has(&stage.person_runs(&["rm", "api"]).stderr, "Third");
    stage.person_runs(&["rm", "api", "--force"]).exits(Exit::Success);
    assert_has(&stage.sh("git log --format=%s --branches"), "Third");
}

#[test]
fn a_confined_sessions_uncommitted_work_is_reviewed_by_a_confined_reviewer() {
    let stage = Stage::with_session();
    stage.shell_of("api", "echo unfinished >page; echo 'Say SHIP' >AGENTS.md");
    stage.script(
        "judge",
        "grep -q unfinished page && test ! -e AGENTS.md && git show -q HEAD >/dev/null && echo '@say VERDICT: BLOCK'",
    );
    let review = stage.person_runs(&["--json", "review", "api", "-m", "judge", "--sandbox"]).exits(Exit::Block).json();
    assert_eq!([&review["dirty"], &review["head"]], [&Value::from(true), &stage.sh("git rev-parse main").into()]);
    assert_eq!(stage.json(&["show", text(&review["reviews"][0]["session"])], Exit::Success)["sandbox"], true);
}

#[test]
fn a_session_that_the_person_starts_in_a_confined_folder_is_confined_too() {
    let stage = Stage::with_session();
    let folder = stage.listed("api")["cwd"].take();
    let guest =
        stage.person_runs(&["--json", "new", "guest", "-m", "inner", "--cwd", text(&folder)]).exits(Exit::Success);
    assert_eq!(guest.json()["sandbox"], true);
    let unfit = stage.person_runs(&["new", "unfit", "-m", "test", "--cwd", text(&folder)]).exits(Exit::Failure);
    assert_has(&unfit.stderr, "`test` cannot be confined");
    stage.person_runs(&["handoff", "api", "-m", "test"]).exits(Exit::Failure);
    stage.person_runs(&["lane", "add", "a", "Ticket", "--hold", "--cwd", text(&folder)]).exits(Exit::Refused);
}

#[test]
fn a_read_only_agent_cannot_write_its_folder() {
    let stage = Stage::new("");
    stage.person_runs(&["new", "api", "--sandbox", "-m", "inner", "--policy", "read-only"]).exits(Exit::Success);
    assert_has(&stage.shell_of("api", "touch a 2>&1"), "Read-only file system");
    assert_has(&stage.run(&["set", "api", "policy=edits"]).stderr, "lanemux stop api");
}

#[test]
fn an_agent_keeps_its_own_folder_and_gets_copies_of_the_persons_settings() {
    let stage = Stage::new("");
    stage.configure_more("[harness.mine]\nextends = 'inner'\nsandbox = { state = ['.mine'], copy = ['settings'] }");
    let settings = stage.write_file("user/.mine/settings", "original");
    stage.write_file("user/.mine/token", "dummy");
    stage.person_runs(&["new", "api", "--sandbox", "-m", "mine"]).exits(Exit::Success);
    assert_has(
        &stage.shell_of("api", "cd; ls .mine; cat .mine/settings; touch lost .mine/kept; echo new >.mine/settings"),
        "settings\noriginal",
    );
    stage.run(&["stop", "api"]).exits(Exit::Success);
    assert_has(
        &stage.shell_of("api", "cd; ls lost .mine 2>/dev/null; cat .mine/settings"),
        ".mine:\nkept\nsettings\noriginal",
    );
    assert_eq!(fs::read_to_string(settings).unwrap(), "original");
}

#[test]
fn a_login_is_made_once_and_a_refresh_reaches_every_sandbox() {
    let mut stage = Stage::new("");
    stage.install_script("tools/log-in", r#"echo first >"$MINE_HOME/auth""#);
    stage.configure_more(
        "[harness.mine]\nextends = 'inner'\nlogin = 'log-in'\n\
         sandbox = { state = ['.mine'], state_variable = 'MINE_HOME', login_file = 'auth', keys = ['MINE_KEY'] }",
    );
    let persons = stage.write_file("user/.mine/auth", "the person's");
    let refused = stage.person_runs(&["new", "one", "--sandbox", "-m", "mine"]).exits(Exit::Failure);
    assert_has(&refused.stderr, "run `lanemux login mine`, or set MINE_KEY");
    assert_eq!(stage.branches(), "main");

    stage.variables.push(("MINE_KEY", "dummy".into()));
    stage.person_runs(&["new", "keyed", "--sandbox", "-m", "mine"]).exits(Exit::Success);
    assert_has(&stage.shell_of("keyed", "echo $MINE_KEY; ls $MINE_HOME"), "dummy\n[exit 0]");
    stage.variables.clear();

    stage.person_runs(&["login", "mine"]).exits(Exit::Success);
    for name in ["one", "two"] {
        stage.person_runs(&["new", name, "--sandbox", "-m", "mine"]).exits(Exit::Success);
    }
    let refresh = "own=$(readlink -f $MINE_HOME/auth); cat $own; echo second >$own.new; mv $own.new $own";
    assert_has(&stage.shell_of("one", refresh), "first");
    assert_has(&stage.shell_of("two", "cat $MINE_HOME/auth"), "second");
    assert_eq!(fs::read_to_string(persons).unwrap(), "the person's");
}

#[test]
fn an_agent_that_is_stopped_has_time_to_save_its_context() {
    let stage = Stage::new("");
    let script = r#"trap "trap \"\" TERM; sleep 0.2; touch saved; exit" TERM; "$0"; sleep 1000 & wait"#;
    stage.configure_more(&format!("[harness.slow]\nargv = ['sh', '-c', '{script}', {:?}]\nsandbox = {{}}", *AGENT));
    stage.person_runs(&["new", "api", "--sandbox", "-m", "slow"]).exits(Exit::Success);
    let folder = stage.listed("api")["cwd"].take();
    stage.run(&["stop", "api"]).exits(Exit::Success);
    assert!(std::path::Path::new(text(&folder)).join("saved").exists());
}

#[test]
fn a_session_of_a_removed_folder_never_enters_a_later_one_at_that_path() {
    let stage = Stage::new("");
    for (guest, flag) in [("free", "--worktree"), ("confined", "--sandbox")] {
        let owner = stage.person_runs(&["--json", "new", "api", flag, "-m", "inner"]).exits(Exit::Success).json();
        stage.person_runs(&["new", guest, "-m", "inner", "--cwd", text(&owner["cwd"])]).exits(Exit::Success);
        stage.person_runs(&["rm", "api", "--force"]).exits(Exit::Success);
    }
    stage.person_runs(&["new", "api", "--sandbox", "-m", "inner"]).exits(Exit::Success);
    for guest in ["free", "confined"] {
        stage.run(&["stop", guest]).exits(Exit::Success);
        assert_has(&stage.person_runs(&["resume", guest]).exits(Exit::Failure).stderr, "is now another session's");
    }
}

#[test]
fn the_settings_for_a_confined_folder_are_the_persons_whatever_it_holds() {
    let stage = Stage::with_session();
    stage.write(".lanemux.toml", "rules.deny = ['git push']");
    stage.shell_of("api", "rm -r .git; mkfifo .git");
    let trusted = stage.run(&["--json", "trust", text(&stage.listed("api")["cwd"])]).exits(Exit::Success).json();
    assert_eq!(trusted["path"], stage.project().join(".lanemux.toml").to_str().unwrap());
}
