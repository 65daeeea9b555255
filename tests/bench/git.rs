//! Lanes beside plain git.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use crate::lab::Target::AtMost;
use crate::lab::{Lab, compare, medians, row, time};

const LANES: usize = 8;

fn sh(lab: &Lab, script: &str) -> Duration {
    time(&mut lab.command("/bin/sh", &["-ec", script]))
}

/// Writes files of about 1 KB, a hundred to a folder.
fn fill(lab: &Lab, folder: &str, files: usize, word: &str) {
    for number in 0..files {
        let folder = lab.path(&format!("{folder}/d{}", number / 100));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("f{number}")), format!("{word} {number}\n").repeat(100)).unwrap();
    }
}

/// A lab with a repository in `shop`.
fn lab_with(files: usize) -> Lab {
    let lab = Lab::configured("lane = { harness = 'demo', check = 'true', sandbox = false }");
    fill(&lab, "shop", files, "first");
    lab.start_repository("");
    lab
}

/// Each call of what this gives lands one more reviewed lane.
fn lanes(lab: &Lab) -> impl FnMut() -> Duration {
    let mut number = 0;
    move || {
        number += 1;
        let (name, ticket) = (format!("l{number}"), format!("write `1` to file{number}"));
        time(&mut lab.lanemux(&["lane", "add", &name, &ticket, "--cwd", "shop", "--reviewer", "demo"]))
            + time(&mut lab.lanemux(&["lane", "wait", &name]))
    }
}

fn eight(mut one: impl FnMut() -> Duration) -> impl FnMut() -> Duration {
    move || (0..LANES).map(|_| one()).sum()
}

pub fn run() {
    for (files, shown, rounds, most) in [(500, "500", 5, 4.0), (20_000, "20,000", 1, 1.5)] {
        let (ours, theirs) = (lab_with(files), lab_with(files));
        let by_hand = "cd shop; git worktree add -qb lane ../lane; echo 1 >../lane/file$$; git -C ../lane add .
            git -C ../lane commit -qm Change; git merge -q --no-ff lane -m Merge; git worktree remove ../lane; git branch -qd lane";
        let times = medians(rounds, eight(lanes(&ours)), eight(|| sh(&theirs, by_hand)));
        compare(&format!("Eight reviewed lanes in turn, with {shown} files"), "plain git", times, AtMost(most));
    }
    count_processes();
    land_many_files("A landing of 5,000 files", false);
    land_many_files("Repairing and repeating it after a crash", true);
    beside_ignored_files();
}

/// The first lane also has a baseline, so the second is counted.
fn count_processes() {
    let lab = lab_with(500);
    let path = path_with_git(&lab, "#!/bin/sh\necho >>\"$HOME/runs\"\nPATH=${PATH#*:} exec git \"$@\"\n");
    for name in ["first", "second"] {
        fs::write(lab.path("runs"), "").unwrap();
        let mut add =
            lab.lanemux(&["lane", "add", name, &format!("write `1` to {name}"), "--cwd", "shop", "--reviewer", "demo"]);
        time(add.env("PATH", &path));
        time(&mut lab.lanemux(&["lane", "wait"]));
    }
    let runs = fs::read(lab.path("runs")).unwrap().len();
    row(["Git processes for such a lane", &runs.to_string(), "", "", "at most 50"], runs <= 50);
}

/// As `git`, it kills the job of a landing once all files are replaced, just before the branch would move.
const CRASHING_GIT: &str = r#"#!/bin/sh
case $* in *'land refs/heads/main'*) rm "$HOME/crash" 2>/dev/null && exec kill -9 $PPID;; esac
PATH=${PATH#*:} exec git "$@"
"#;

/// The `PATH` on which this script is found as `git`.
fn path_with_git(lab: &Lab, script: &str) -> String {
    fs::create_dir(lab.path("bin")).unwrap();
    fs::write(lab.path("bin/git"), script).unwrap();
    fs::set_permissions(lab.path("bin/git"), fs::Permissions::from_mode(0o755)).unwrap();
    format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap())
}

/// The time runs from `land`, or else from the crash, until the branch has moved, which is after the files have.
fn land_many_files(work: &str, crashes: bool) {
    const FILES: usize = 5000;
    let (ours, theirs) = (lab_with(FILES), lab_with(FILES));
    let path = if crashes { path_with_git(&ours, CRASHING_GIT) } else { std::env::var("PATH").unwrap() };
    let mut round = 0;
    let land = || {
        round += 1;
        let name = format!("l{round}");
        let add = ["lane", "add", &name, &format!("write `1` to {name}"), "--cwd", "shop", "--hold"];
        time(ours.lanemux(&add).env("PATH", &path));
        time(&mut ours.lanemux(&["lane", "wait"]));
        fill(&ours, &format!("state/worktrees/{name}"), FILES, &name);
        time(&mut ours.lanemux(&["send", &name, &format!("write `2` to {name}")]));
        time(&mut ours.lanemux(&["lane", "wait"]));
        if crashes {
            fs::write(ours.path("crash"), "").unwrap();
        }
        let tip = || fs::read(ours.path("shop/.git/refs/heads/main")).ok();
        let (before, mut began) = (tip(), Instant::now());
        let mut landing = ours.lanemux(&["land", &name]).env("PATH", &path).spawn().unwrap();
        while tip() == before {
            began = if ours.path("crash").exists() { Instant::now() } else { began };
            std::thread::sleep(Duration::from_millis(2));
        }
        let taken = began.elapsed();
        assert!(landing.wait().unwrap().success() && !ours.path("crash").exists());
        time(&mut ours.lanemux(&["lane", "wait"]));
        assert!(fs::read_to_string(ours.path("shop/d0/f0")).unwrap().starts_with(&name));
        taken
    };
    let mut round = 0;
    let merge = || {
        round += 1;
        sh(&theirs, &format!("git -C shop worktree add -qb l{round} ../lane"));
        fill(&theirs, "lane", FILES, &format!("l{round}"));
        sh(&theirs, "git -C lane commit -qam Change; git -C shop worktree remove ../lane");
        sh(&theirs, &format!("git -C shop merge -q --ff-only l{round}"))
    };
    compare(work, "`git merge --ff-only`", medians(3, land, merge), AtMost(2.0));
}

fn beside_ignored_files() {
    let [with, without] = [100_000, 0].map(|ignored| {
        let lab = lab_with(500);
        fill(&lab, "shop/node_modules", ignored, "installed");
        sh(&lab, "cd shop; printf '.env\\nnode_modules\\n' >.gitignore; echo .env | tee .worktreeinclude >.env; git add .; git commit -qm Ignore; sync");
        lab
    });
    let times = medians(15, lanes(&with), lanes(&without));
    compare("A lane with `.worktreeinclude`, beside 100,000 ignored files", "without them", times, AtMost(1.2));
}
