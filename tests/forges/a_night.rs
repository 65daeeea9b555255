//! Ten labelled issues meet all that a team does, while the hub is killed again and again.

use std::collections::{BTreeMap, BTreeSet};

use crate::site::Kind;
use crate::support::*;
use crate::team::{CHECK, Shown, Team};

on_both_forges!(ten_issues_are_merged_once_each_through_thirty_crashes);

/// Only CI minds a file `flaw`.
const FLAWED: &str =
    "echo $TURN >$LANEMUX_LANE; case $PROMPT in *'test says failure'*) rm flaw;; *) echo $LANEMUX_LANE >flaw;; esac";
const PLAIN: &str = "echo $TURN >$LANEMUX_LANE";

/// The second issue is blocked by the first, and the third by the second.
const WORKERS: [&str; 10] = [
    FLAWED,
    "test -e issue-1 && echo 2 >issue-2",
    "test -e issue-2 && echo 3 >issue-3",
    PLAIN,
    "echo 5 >issue-5; case $PROMPT in *'Add a test'*'Say five'*) echo five >issue-5;; esac",
    "echo 6 >issue-6; if test $TURN = 1; then echo six >README; else echo both >README; fi",
    "echo 7 >issue-7; if test $TURN = 1; then echo seven >README; else echo both >README; fi",
    PLAIN,
    "echo 9 >issue-9; if test $TURN = 1; then echo >left; else rm left; fi",
    "echo 10 >issue-10; if test $TURN = 1; then echo >right; else rm right; fi",
];

/// What CI and the teammates do, once all ten requests are open.
#[derive(Default)]
struct Others {
    has_begun: bool,
    has_approved: bool,
    tested: BTreeSet<String>,
}

impl Others {
    fn act(&mut self, team: &Team, requests: &BTreeMap<String, u64>) {
        let site = &team.site;
        if !std::mem::replace(&mut self.has_begun, true) {
            site.request_changes("mate", requests["issue-5"], "Add a test", ("issue-5", "Say five"));
            team.mate_pushes("lanemux/issue-8", "echo >by-mate");
            team.mate_pushes("main", "echo >on-main");
        }
        if !self.has_approved && !site.posts(requests["issue-5"]).is_empty() {
            site.approve("mate", requests["issue-5"]);
            self.has_approved = true;
        }
        for head in team.on_forge("git for-each-ref --format='%(objectname)' refs/heads/lanemux").lines() {
            if self.tested.insert(head.into()) {
                site.post_status(
                    head,
                    "test",
                    if team.files_at(head).contains("flaw") { "failure" } else { "success" },
                );
            }
        }
    }
}

fn ten_issues_are_merged_once_each_through_thirty_crashes(kind: Kind) {
    let team = Team::new(kind);
    let site = &team.site;
    site.protect();
    for (number, worker) in (1..).zip(WORKERS) {
        team.script(&format!("issue-{number}"), worker);
        site.label(site.open_issue("mate", &format!("Ticket {number}"), "Do it."));
    }
    site.block(2, 1);
    site.block(3, 2);
    assert_eq!(team.watch(&["--auto-merge", "--squash"])["taken"], json!(Vec::from_iter(1..=10)));

    let (mut others, mut kills, mut last) = (Others::default(), 0, Shown(String::new()));
    let mut stages = Vec::new();
    while stages != ["landed"; 10] {
        let lanes = eventually("a lane gets on", || {
            let lanes = team.run(&["--json", "lane", "ls"]).exits(Exit::Success).json();
            last.0 = team.run(&["lane", "ls"]).stdout;
            let request = |lane: &Value| Some((text(&lane["name"]).into(), lane["pullRequest"]["number"].as_u64()?));
            if let Some(requests) = lanes.as_array().unwrap().iter().map(request).collect() {
                others.act(&team, &requests);
            }
            Some(lanes).filter(|lanes| each(lanes, "stage").into_iter().map(text).ne(&stages))
        });
        stages = each(&lanes, "stage").into_iter().map(|stage| text(stage).to_owned()).collect();
        kill(team.hub(), "KILL");
        kills += 1;
    }
    assert!(kills >= 30, "the hub was killed only {kills} times");
    team.run(&["lane", "wait"]).exits(Exit::Success);

    let pulls = site.pulls();
    assert_eq!(pulls.len(), 10);
    for number in 1..=10 {
        let lane = team.lane(&format!("issue-{number}"));
        site.await_post(number, "**landed**");
        assert_eq!(site.posts(number).len(), 1, "{:?}", site.posts(number));
        assert_eq!(site.get(&format!("issues/{number}"))["state"], "closed");
        assert_eq!(lane["concerns"], json!([]), "{lane}");
        let request = lane["pullRequest"]["number"].as_u64().unwrap();
        assert_eq!((&site.pull(request)["merged"], &site.pull(request)["base"]["ref"]), (&json!(true), &json!("main")));
        let turns = team.heard_by(&format!("issue-{number}")).len();
        assert_eq!(site.posts(request).len(), turns - 1, "each fix has one reply: {:?}\n{lane}", site.posts(request));
    }
    let turns =
        |numbers: &[u64]| numbers.iter().map(|number| team.heard_by(&format!("issue-{number}")).len()).sum::<usize>();
    assert_eq!([&[1][..], &[2, 3, 4, 8], &[5], &[6, 7], &[9, 10]].map(turns), [2, 4, 2, 3, 3]);

    let files = team.files_at("main").replace(" left", "").replace(" right", "");
    assert_eq!(
        files,
        "by-mate issue-1 issue-10 issue-2 issue-3 issue-4 issue-5 issue-6 issue-7 issue-8 issue-9 on-main"
    );
    assert_eq!(team.on_forge("git show main:README main:issue-5; git rev-list --count main"), "both\nfive\n12");
    team.sh(&format!(
        "git clone -q {} ../audit; cd ../audit
        for commit in $(git rev-list main); do git checkout -q $commit; {CHECK} && ! test -e flaw || exit 1; done",
        site.bare.display()
    ));
}
