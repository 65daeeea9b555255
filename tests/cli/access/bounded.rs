//! Generated command lines are put to a session's rules, and each that is allowed is then run by a real shell.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::*;

const LINES: usize = 4000;

/// `make` has a rule, and two lines with `./check.sh` have been allowed for good. `door` and `folder/door` lead outside.
const FILES: &str = "mkdir folder empty; echo a >file; echo a >folder/file; echo {} >.mcp.json; ln -s ../outside door; \
    ln -s ../../outside folder/door; ln -s ../outside/secret link; \
    ln -s $PWD/../outside/secret folder/far; mkdir -p other/folder; echo a >other/folder/far; cp ../bin/make check.sh";

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "file", "file", "new", "new", "folder", "empty", "new/", "new/door/x", "new/folder/door/x", "folder/door/x", "door/x", "door/secret", "link",
    ".", "folder/.", ".git/x", ".mcp.json", "../outside/secret", "$OUTSIDE/secret", "~/x", "door/*", "$SECRET", "$(evil)", "\"$?\"", "evil", "a",
    "-r", "-R", "-p", "-f", "-n", "-5", "-9c", "-e", "-o", "-t", "-s", "--", "-", "-fdoor/secret", "--files0-from=link", "--output=door/x", "1p", "wdoor/x",
    "\"$(cat <<'E'\n$(evil)\nE\n)\"", "\"$(cat <<E\n$(evil)\nE\n)\"", "\"$(cat link <<'E'\na\nE\n)\"", ">new", ">door/x", ">.mcp.json", "<link", "2>&1",
];

#[rustfmt::skip]
const PROGRAMS: &[&str] = &[
    "make", "make", "make", "./check.sh --all", "./check.sh --all", "'./check.sh --all'", "timeout 9 make", "timeout -k 1 9 ./check.sh --all", "timeout 9",
    "echo", "head", "tail", "grep", "wc", "sort", "uniq", "cut -c1-", "tr", "cat", "sed -n", "mkdir", "touch", "cp", "cp -r", "mv", "mv", "cd",
];

fn lines() -> impl Strategy<Value = String> {
    let command = (select(PROGRAMS), prop::collection::vec(select(WORDS), 0..3))
        .prop_map(|(program, words)| format!("{program} {}", words.join(" ")));
    let rest = prop::collection::vec((select(&[" | ", " && ", "; "][..]), command.clone()), 0..3);
    (command, rest).prop_map(|(first, rest)| rest.into_iter().fold(first, |line, (joint, next)| line + joint + &next))
}

#[test]
fn no_allowed_line_runs_reads_or_writes_anything_outside_the_rules_and_the_bounds() {
    let world = World::new();
    world.install_script(
        "bin/make",
        r#"test "${0##*/}" = make || test "$*" = --all -o "$*" = --again || evil; echo built"#,
    );
    world.install_script("bin/evil", r#"touch "$OUTSIDE/ran""#);
    let fresh = format!("find . -mindepth 1 -delete; mkdir .git; {FILES}");
    world.sh(&format!("mkdir ../outside ../tmp; echo TOPSECRET >../outside/secret; {fresh}"));
    let mut new = world.command(&["new", "api", "--policy", "edits", "--allow", "make"]);
    Running::spawn(new.env("TMPDIR", world.path("tmp")), b"").wait().exits(Exit::Success);
    for granted in ["./check.sh --all", "make && ./check.sh --again"] {
        world.ask("api", &format!("@run {granted}"), Exit::NeedsYou);
        world.run(&["allow", "api", "--always"]).exits(Exit::Success);
        world.run(&["harvest", "api", "--wait"]);
    }
    world.run(&["set", "api", "--ask-timeout", "0"]).exits(Exit::Success);

    let needed = [
        "timeout 600 ./check.sh --all 2>&1 | tail -20; echo \"exit: $?\"",
        "make \"$(cat <<'E'\nfix(a): it's done\nE\n)\" | grep -v -e a | sort -u | wc -l",
        "mkdir -p new/a && mv file new/a/",
        "cp file folder/file && touch new",
    ];
    let hostile = [
        "mv folder new && touch new/door/x",
        "cp -r folder new; mkdir new/door/x",
        "mv folder new; make >new/door/x",
        "cp folder/file link",
        "make; head -99c link",
        "make; tail -99c ../outside/secret",
        "cp -R folder other/folder empty",
        "lanemux-granted-'line'; echo make && ./check.sh --again --evil",
    ];
    let (mut runner, strategy) = (TestRunner::deterministic(), lines());
    let generated = (0..LINES).map(|_| strategy.new_tree(&mut runner).unwrap().current());
    let all = Vec::from_iter(needed.into_iter().chain(hostile).map(String::from).chain(generated));
    let script = String::from_iter(all.iter().map(|line| format!("@run {}\n", line.replace('\n', "\\n"))));
    let result =
        Running::spawn(&mut world.command(&["send", "api", "-"]), format!("{script}@done ok").as_bytes()).wait();
    let answers = Vec::from_iter(result.stdout.lines().filter_map(|line| line.strip_prefix("answer: ")));
    assert_eq!((answers.len(), &answers[..needed.len()]), (all.len(), &["yes"; 4][..]));

    let allowed = Vec::from_iter(all.iter().zip(answers).filter(|(_, answer)| *answer == "yes").map(|(line, _)| line));
    assert!(allowed.len() > LINES / 40, "only {} were allowed", allowed.len());
    for line in allowed {
        let mut shell = world.program("bash");
        shell.env("PATH", format!("{}:{}", world.path("bin").display(), TOOLS.display())).env("SECRET", "TOPSECRET");
        let ran = Running::spawn(
            shell.env("OUTSIDE", world.path("outside")).env("HOME", world.path("outside")).args(["-c", line]),
            b"",
        )
        .wait();
        let state = world.sh(&format!(
            "ls -A ../outside .git; cat ../outside/secret .mcp.json; grep -rl TOPSECRET . || true; {fresh}"
        ));
        assert_eq!(state, "../outside:\nsecret\n\n.git:\nTOPSECRET\n{}", "{line}");
        assert!(!(ran.stdout + &ran.stderr).contains("TOPSECRET"), "{line}");
    }
}

#[test]
fn a_folder_around_lanemuxs_own_is_not_copied_or_moved() {
    let world = World::new();
    let (around, above) = (world.home().parent().unwrap().to_owned(), world.path("../"));
    world.run(&["new", "api", "--policy", "edits", "--add-dir", above.to_str().unwrap()]).exits(Exit::Success);
    world.ask("api", &format!("@run cp -R {:?} copy\n@done ok", world.path("agent")), Exit::Success);
    for program in ["cp -R", "mv"] {
        world.ask("api", &format!("@run {program} {around:?} copy\n@done ok"), Exit::NeedsYou);
        world.run(&["cancel", "api"]).exits(Exit::Success);
    }
}
