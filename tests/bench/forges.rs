//! How much of GitHub's rate limit lanemux uses. It polls a hundred times as often as by default, so an hour takes 36 s.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::lab::{Lab, row, time};
use crate::lanes::lab_with_lanes;
use crate::stand_in::{StandIn, http};

const REQUESTS: usize = 50;
const POLLS_IN_AN_HOUR: usize = 120;
const POLL: Duration = Duration::from_millis(300);

/// The calls that count, from the start of `begin` until an hour's polls are over.
fn in_an_hour(github: &StandIn, begin: impl FnOnce()) -> usize {
    let before = github.calls().len();
    begin();
    loop {
        let calls = github.calls().split_off(before);
        let mut polls = calls.iter().enumerate().filter(|(_, (line, _))| line == "POST /api/graphql");
        if let Some((end, _)) = polls.nth(POLLS_IN_AN_HOUR) {
            return calls[..end].iter().filter(|(_, status)| *status != 304).count();
        }
        sleep(POLL);
    }
}

fn lab_on_github() -> (Lab, StandIn) {
    let lab = lab_with_lanes(4, Duration::ZERO, "true");
    time(&mut lab.command("git", &["clone", "-q", "--bare", "shop", "shop.git"]));
    let github = StandIn::start(&lab.path("shop.git"));
    let (url, token, config) = (&github.url, StandIn::token_of("bot"), lab.path("config.toml"));
    let forge =
        format!("[forge.own]\nkind = 'github'\nurl = '{url}'\npoll = '{POLL:?}'\ntoken_command = 'echo {token}'");
    fs::write(&config, fs::read_to_string(&config).unwrap() + &forge).unwrap();
    let remote = format!("git remote add origin {url}/owner/shop; git config url.$PWD.git.insteadOf {url}/owner/shop");
    time(&mut lab.command("/bin/sh", &["-ec", &format!("cd shop; {remote}")]));
    (lab, github)
}

pub fn run() {
    let (lab, github) = lab_on_github();
    let names = Vec::from_iter((0..REQUESTS).map(|number| format!("l{number}")));
    for name in &names {
        time(&mut lab.lanemux(&["lane", "add", name, "A ticket", "--cwd", "shop", "--deliver", "pr"]));
    }
    time(&mut lab.lanemux(&["lane", "wait"]));
    let count = |hour: &str, calls: usize| {
        let work = format!("Calls that count against GitHub's limit, for {REQUESTS} open requests in {hour}");
        row([&work, &calls.to_string(), "", "", "at most 500"], calls <= 500);
    };
    count("a quiet hour", in_an_hour(&github, || ()));

    let heads = std::process::Command::new("git").arg("ls-remote").arg(lab.path("shop.git")).arg("lanemux/*").output();
    let heads = String::from_utf8(heads.unwrap().stdout).unwrap();
    let run_ci = || {
        for state in ["pending", "success"] {
            for head in heads.lines().map(|line| &line[..40]) {
                let (url, token) =
                    (format!("{}/api/v3/repos/owner/shop/statuses/{head}", github.url), StandIn::token_of("ci"));
                http("POST", &url, &format!("token {token}"), &json!({ "context": "test", "state": state }));
            }
            sleep(POLL * 10);
        }
    };
    count("an hour in which CI runs on each", in_an_hour(&github, run_ci));
    count(
        "the hour after a restart of the hub",
        in_an_hour(&github, || _ = time(&mut lab.lanemux(&["hub", "restart"]))),
    );

    time(lab.lanemux(&["lane", "cancel"]).args(&names));
    sleep(POLL * 2);
    let before = github.calls().len();
    sleep(POLL * POLLS_IN_AN_HOUR as u32);
    let calls = github.calls().len() - before;
    row(["Calls in an hour with nothing open, and no order", &calls.to_string(), "", "", "none"], calls == 0);
}
