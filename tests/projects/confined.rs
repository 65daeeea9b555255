//! Confined lanes whose dependencies come from a mock registry. `tests/sandbox/run` runs these, with a real bubblewrap.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};

use crate::project::{Cost, Kind, Project};

struct Registry(Child);

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn a_new_dependency_lands(kind: Kind) {
    let mut project = Project::new(kind);
    let bubblewrap = std::env::var_os("LANEMUX_BUBBLEWRAP").expect("run tests/sandbox/run");
    project.more_tools.push(Path::new(&bubblewrap).with_file_name(""));
    let (files, log) = (project.world.path("registry"), project.world.path("registry.log"));
    fs::create_dir(&files).unwrap();
    let mut serve = project.program("python3");
    serve.args(["-um", "http.server", "--bind", "127.0.0.1", "0"]).current_dir(&files);
    let mut registry = Registry(serve.stdout(Stdio::piped()).stderr(fs::File::create(&log).unwrap()).spawn().unwrap());
    let greeting = BufReader::new(registry.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let port = greeting.split(' ').nth(5).unwrap();
    project.sh(&format!("publish {files:?} http://127.0.0.1:{port}\ncommit Publish"));

    // The harness's table is for the scripted worker's own files.
    let (config, scripts) = (project.world.home().join("config.toml"), project.world.path("agent"));
    let tables = format!(
        "[sandbox]\nports = [{port}]\n[harness.worker.sandbox]\nwrite = [{scripts:?}]\nenv = ['TEST_AGENT_DIR']"
    );
    fs::write(&config, fs::read_to_string(&config).unwrap() + &tables).unwrap();

    let logged_before = fs::read_to_string(&log).unwrap().len();
    project.add_lane("tax", &["add_dependency tax; write_feature discount tax; check; commit Tax"]);
    project.await_landing("tax", Cost::ONE_TURN);
    assert_eq!(project.world.lane("tax")["sandbox"], true);
    assert!(project.sh(&format!("git show main:{}", kind.lock_file)).contains("tax"));
    assert!(fs::read_to_string(&log).unwrap()[logged_before..].contains("GET /tax"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_cargo() {
    a_new_dependency_lands(crate::cargo::CARGO);
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_npm() {
    a_new_dependency_lands(crate::npm::NPM);
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_python() {
    a_new_dependency_lands(crate::python::PYTHON);
}
