//! A person whose repository is on a forge, and whose shell has its token.

use std::fs;
use std::ops::Deref;

use crate::site::{Kind, LABEL, Site};
use crate::support::*;

/// It fails for a file `broken`, and for `left` and `right` together.
pub const CHECK: &str = "! test -e broken && ! { test -e left && test -e right; }";

pub struct Team {
    // The hub is stopped before the forge.
    pub world: World,
    pub site: Site,
}

impl Deref for Team {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Team {
    /// Its lanes open pull requests. `notify` writes its events to a file.
    pub fn new(kind: Kind) -> Self {
        let notify = notify_with(r#"echo "$LANEMUX_EVENT $LANEMUX_EVENT_TEXT" >>"$TEST_AGENT_DIR/notified""#);
        let world = World::for_lanes(&notify, &format!("deliver = 'pr'\nsandbox = false\ncheck = '{CHECK}'"));
        let team = Self { site: Site::new(kind, &world), world };
        let Site { url, path, bare, .. } = &team.site;
        let name = team.site.either("gitea", "github");
        team.configure_more(&format!("[forge.work]\nkind = '{name}'\nurl = '{url}'\npoll = '250ms'"));
        if kind == Kind::GitHub {
            team.sh(&format!(
                "git remote add origin {url}/{path}; git config url.{}.insteadOf {url}/{path}",
                bare.display()
            ));
        } else {
            team.sh(&format!("git remote add origin {}", team.address_for("bot-git")));
        }
        team.sh("git push -qu origin main");
        eventually("the forge has the branch", || {
            (team.site.ask("owner", "GET", "branches/main", Value::Null).0 == 200).then_some(())
        });
        team
    }

    fn address_for(&self, user: &str) -> String {
        let Site { url, path, bare, .. } = &self.site;
        let with_login = url.replace("//", &format!("//user:{}@", self.site.token_of(user)));
        self.site.either(format!("{with_login}/{path}.git"), bare.display().to_string())
    }

    pub fn token_variable(&self) -> &'static str {
        self.site.either("GITEA_TOKEN", "GH_ENTERPRISE_TOKEN")
    }

    #[track_caller]
    pub fn run_with(&self, variables: &[(&str, &str)], arguments: &[&str]) -> Ran {
        let mut command = self.command(arguments);
        command.env(self.token_variable(), self.site.token_of("bot")).envs(variables.iter().copied());
        Running::spawn(&mut command, b"").wait()
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.run_with(&[], arguments)
    }

    #[track_caller]
    pub fn add_lane(&self, name: &str, script: &str, flags: &[&str]) {
        self.script(name, script);
        self.run(&[&["lane", "add", name, &format!("Ticket {name}")], flags].concat()).exits(Exit::Success);
    }

    /// Adds a lane, and gives the number of its pull request.
    #[track_caller]
    pub fn propose(&self, name: &str, script: &str, flags: &[&str]) -> u64 {
        self.add_lane(name, script, flags);
        self.await_request(name)
    }

    #[track_caller]
    pub fn await_request(&self, name: &str) -> u64 {
        self.await_stage(name, "proposed")["pullRequest"]["number"].as_u64().unwrap()
    }

    #[track_caller]
    pub fn watch(&self, flags: &[&str]) -> Value {
        let order = ["--json", "lane", "watch", "--label", LABEL, "--no-sandbox"];
        self.run(&[&order, flags].concat()).exits(Exit::Success).json()
    }

    /// The lane need not exist yet. A failure shows it as it was last seen.
    #[track_caller]
    pub fn await_that(&self, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut last = Shown(String::new());
        eventually(&format!("{name} {what}"), || {
            last.0 = self.run(&["--json", "lane", "show", name]).stdout;
            serde_json::from_str(&last.0).ok().filter(&holds)
        })
    }

    #[track_caller]
    pub fn await_stage(&self, name: &str, stage: &str) -> Value {
        self.await_that(name, &format!("is {stage}"), |lane| lane["stage"] == stage)
    }

    /// Waits for a reason with this in its message, and gives its code.
    #[track_caller]
    pub fn await_reason(&self, name: &str, part: &str) -> Value {
        let says_it = |lane: &Value| lane["reason"]["message"].as_str().is_some_and(|said| said.contains(part));
        self.await_that(name, &format!("says {part:?}"), says_it)["reason"]["code"].take()
    }

    #[track_caller]
    pub fn await_notice(&self, start: &str) -> String {
        eventually(&format!("the person is told {start:?}"), || {
            let all = fs::read_to_string(self.path("agent/notified")).ok()?;
            all.lines().find(|line| line.starts_with(start)).map(String::from)
        })
    }

    /// Runs a script in the forge's own repository.
    #[track_caller]
    pub fn on_forge(&self, script: &str) -> String {
        self.sh_in(&self.site.bare, script)
    }

    pub fn head_of(&self, name: &str) -> String {
        self.on_forge(&format!("git rev-parse lanemux/{name}"))
    }

    #[track_caller]
    pub fn await_push(&self, name: &str, earlier: &str) -> String {
        eventually(&format!("{name} pushes"), || Some(self.head_of(name)).filter(|head| head != earlier))
    }

    /// The files of a commit on the forge, besides those that every repository starts with.
    pub fn files_at(&self, commit: &str) -> String {
        self.on_forge(&format!("git ls-tree --name-only {commit} | grep -vx 'README\\|src' || true")).replace('\n', " ")
    }

    /// A teammate commits what the script does, and pushes it. Gives their commit.
    pub fn mate_pushes(&self, branch: &str, script: &str) -> String {
        let address = self.address_for("mate");
        self.sh(&format!(
            "rm -rf ../mate; git clone -qb {branch} {address} ../mate; cd ../mate; {script}; commit 'By a teammate'
            until git push -q; do git pull -q --rebase; done; git rev-parse HEAD"
        ))
    }
}

/// Its text is printed if the test fails.
pub struct Shown(pub String);

impl Drop for Shown {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0);
        }
    }
}
