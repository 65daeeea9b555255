//! Work at ten times its usual size, in five places where one item's cost could come to depend on all the others.

use std::fs;
use std::time::Duration;

use crate::lab::Target::AtMost;
use crate::lab::{Lab, agent, compare, medians, time};

const ROUNDS: usize = 3;

/// Its worker runs the script `work`. Its repository starts with what `start` writes.
fn lab_with(start: &str, work: &str) -> Lab {
    let lab = Lab::configured(&format!(
        "lane = {{ harness = 'worker', sandbox = false, check = 'true' }}
         harness.worker.argv = [{:?}, '--sh=bash ~/work >&2; echo @done ok']",
        agent()
    ));
    fs::write(lab.path("work"), work).unwrap();
    lab.start_repository(start);
    lab
}

fn one_lane(start: &str, work: &str, check: &str) -> Duration {
    let lab = lab_with(start, work);
    time(&mut lab.lanemux(&["lane", "add", "a", "A ticket", "--cwd", "shop", "--check", check]))
        + time(&mut lab.lanemux(&["lane", "wait"]))
}

/// `verb` is applied to this many lanes that have yet to start.
fn on_backlog(verb: &str, lanes: usize) -> Duration {
    let lab =
        lab_with(&format!("mkdir ../tickets; for n in $(seq {lanes}); do echo Ticket >../tickets/t$n.md; done"), "");
    time(&mut lab.lanemux(&["lane", "pause"]));
    time(&mut lab.lanemux(&["lane", "import", "tickets", "--cwd", "shop", "--tag", "batch=1"]));
    time(&mut lab.lanemux(&["lane", verb, "--tag", "batch=1"]))
}

fn with_ignored_folders(folders: usize) -> Duration {
    let work = format!("mkdir pkg/m{{1..{folders}}}.gen; touch pkg/m{{1..{folders}}}.gen/a.js new");
    one_lane("mkdir pkg; touch pkg/a.ts; echo '*.gen' >.gitignore", &work, "mkdir -p a.gen; touch a.gen/a.js")
}

fn with_public_values(values: usize) -> Duration {
    let start = format!(
        "echo .env | tee .gitignore >.worktreeinclude; mkdir src; for n in $(seq 2000); do echo $n >src/$n; done
        for n in $(seq {values}); do echo KEY_$n=s3cr3t-$n-abcdef; done | tee .env >z.example"
    );
    one_lane(&start, "echo '# More' >>z.example", "true")
}

fn with_rewritten_files(files: usize) -> Duration {
    let write = |text| format!("for n in $(seq {files}); do echo {text} >out$n; done");
    one_lane(&write("old"), &format!("{}; touch new", write("new")), &write("new"))
}

fn tenfold(work: &str, usual: usize, most: f64, measure: impl Fn(usize) -> Duration) {
    compare(work, "a tenth", medians(ROUNDS, || measure(usual * 10), || measure(usual)), AtMost(most));
}

pub fn run() {
    tenfold("`lane cancel` of 2,000 lanes", 200, 12.0, |lanes| on_backlog("cancel", lanes));
    tenfold("`lane rm` of 2,000 lanes", 200, 12.0, |lanes| on_backlog("rm", lanes));
    tenfold("A lane whose worker leaves 2,000 ignored folders", 200, 12.0, with_ignored_folders);
    tenfold("A lane whose check rewrites 10,000 tracked files", 1000, 12.0, with_rewritten_files);
    tenfold("A lane that edits a file with 200 values of `.env`", 20, 1.5, with_public_values);
}
