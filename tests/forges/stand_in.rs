//! Starting the stand-in for GitHub, which is in `github/`.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

/// Where the run script has installed the tests' tools.
pub fn installed(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("LANEMUX_REAL_INSTALL").expect("start this with its run script")).join(path)
}

/// Gives the status, and the answer if it is JSON. A null `body` is none.
pub fn http(method: &str, url: &str, authorization: &str, body: &Value) -> (u16, Value) {
    let agent = ureq::Agent::config_builder().http_status_as_error(false).build().new_agent();
    let request = http::Request::builder().method(method).uri(url).header("Authorization", authorization);
    let response = match body {
        Value::Null => agent.run(request.body(()).unwrap()),
        _ => agent.run(request.header("Content-Type", "application/json").body(body.to_string()).unwrap()),
    };
    let mut response = match response {
        Ok(response) => response,
        Err(error) => return (0, error.to_string().into()),
    };
    let answer = serde_json::from_slice(&response.body_mut().read_to_vec().unwrap()).unwrap_or_default();
    (response.status().as_u16(), answer)
}

/// Dropping it fails the test if any request or answer has not fitted GitHub's descriptions.
pub struct StandIn {
    node: Child,
    pub url: String,
}

impl StandIn {
    pub fn start(bare: &Path) -> Self {
        let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/forges/github/server.mjs");
        let mut node = Command::new(installed("bin/node"));
        let mut node = node.arg(server).arg(bare).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(node.stdout.take().unwrap()).lines().next().expect("the stand-in has failed").unwrap();
        Self { node, url }
    }

    pub fn token_of(user: &str) -> String {
        format!("ghp_secret-of-{user}")
    }

    pub fn control(&self, settings: Value) -> Value {
        let (status, answer) = http("POST", &format!("{}/control", self.url), "none", &settings);
        assert!(status == 200 || std::thread::panicking(), "{status} {answer}");
        answer
    }

    /// The calls that lanemux has made, like `GET /api/v3/user`, each with the status of its answer.
    pub fn calls(&self) -> Vec<(String, u64)> {
        let call = |call: &Value| (call["line"].as_str().unwrap().into(), call["status"].as_u64().unwrap());
        self.control(json!({}))["calls"].as_array().unwrap().iter().map(call).collect()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let faults = self.control(json!({}))["faults"].take();
        self.node.wait().unwrap();
        if std::thread::panicking() {
            eprintln!("the stand-in's faults: {faults:#}");
        } else {
            assert_eq!(faults, json!([]));
        }
    }
}
