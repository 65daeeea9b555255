//! Lanes whose workers and reviewers are shell scripts.

use std::fs;
use std::path::PathBuf;

use super::{Exit, Ran, Running, Value, World, eventually};

/// Each turn runs the session's script, with its number in `$TURN`. A worker is done unless that prints something else,
/// and a reviewer says SHIP.
const HARNESSES: &str = r#"
[lane]
harness = 'worker'
{lane}
[harness.worker]
argv = ['{agent}', '--resume', '--sh=. "$TEST_AGENT_DIR/play"; play "$LANEMUX_SESSION" "@done ok"']
[harness.judge]
argv = ['{agent}', '--options', '--sh=. "$TEST_AGENT_DIR/play"; play judge "@say VERDICT: SHIP"']
"#;

const PLAY: &str = r#"play() {
    printf '%s\0' "$PROMPT" >>"$TEST_AGENT_DIR/$1.prompts"
    TURN=$(tr -cd '\0' <"$TEST_AGENT_DIR/$1.prompts" | wc -c)
    said=$(test -e "$TEST_AGENT_DIR/$1.sh" && . "$TEST_AGENT_DIR/$1.sh")
    printf '%s\n' "${said:-$2}"
}"#;

impl World {
    /// Like [`Self::with_repository`], with a git identity. `top` and `lane` are more keys, at the top and under `[lane]`.
    pub fn for_lanes(top: &str, lane: &str) -> Self {
        let world = Self::with_repository(&format!("{top}\n{}", HARNESSES.replace("{lane}", lane)));
        world.sh("git config user.name Person; git config user.email person@example.com");
        fs::write(world.path("agent/play"), PLAY).unwrap();
        world
    }

    /// What the worker of this name, or `judge`, does in each turn.
    pub fn script(&self, name: &str, script: &str) {
        fs::write(self.path(&format!("agent/{name}.sh")), script).unwrap();
    }

    /// The prompts that this worker, or all reviewers, have had.
    pub fn heard_by(&self, name: &str) -> Vec<String> {
        let all = fs::read_to_string(self.path(&format!("agent/{name}.prompts"))).unwrap_or_default();
        all.split_terminator('\0').map(String::from).collect()
    }

    #[track_caller]
    pub fn add_lane(&self, name: &str, script: &str, flags: &[&str]) {
        self.script(name, script);
        self.run(&[&["lane", "add", name, &format!("Ticket {name}")], flags].concat()).exits(Exit::Success);
    }

    /// Waits for the lane, and gives it.
    #[track_caller]
    pub fn await_lane(&self, name: &str, exit: Exit) -> Value {
        self.json(&["lane", "wait", name], exit)[0].take()
    }

    /// The lane with its history.
    #[track_caller]
    pub fn lane(&self, name: &str) -> Value {
        self.json(&["lane", "show", name], Exit::Success)
    }

    #[track_caller]
    pub fn await_lane_with(&self, name: &str, pointer: &str, value: &str) -> Value {
        eventually(&format!("the lane {name} has {value} at {pointer}"), || {
            Some(self.lane(name)).filter(|lane| lane.pointer(pointer).is_some_and(|found| found == value))
        })
    }

    /// Waits for the lane to be stuck, and gives the reason.
    #[track_caller]
    pub fn await_stuck(&self, name: &str) -> Value {
        let mut lane = self.await_lane(name, Exit::NeedsYou);
        assert_eq!(lane["stage"], "stuck", "{lane}");
        lane["reason"].take()
    }

    /// Waits for the lane to land, and gives it.
    #[track_caller]
    pub fn await_landed(&self, name: &str) -> Value {
        let lane = self.await_lane(name, Exit::Success);
        assert_eq!(lane["stage"], "landed", "{lane}");
        lane
    }

    /// Like [`Self::add_lane`], from a shell that has these variables too.
    #[track_caller]
    pub fn add_lane_with(&self, variables: &[(&str, &str)], name: &str, script: &str, flags: &[&str]) -> Ran {
        self.script(name, script);
        let mut add = self.command(&[&["lane", "add", name, &format!("Ticket {name}")], flags].concat());
        Running::spawn(add.envs(variables.iter().copied()), b"").wait().exits(Exit::Success)
    }

    /// The lane's first turn runs `first`, and is over only once the person has run `meanwhile`. Later turns run `later`.
    #[track_caller]
    pub fn add_overtaken_lane(&self, name: &str, first: &str, meanwhile: &str, later: &str) {
        let wait = format!(r#"touch "$TEST_AGENT_DIR/{name}.began"; echo '@wait {name}'; echo '@done ok'"#);
        self.add_lane(name, &format!("if test $TURN = 1; then {first}; {wait}; else {later}; fi"), &[]);
        eventually("it has begun", || self.path(&format!("agent/{name}.began")).exists().then_some(()));
        self.sh(meanwhile);
        self.open(name);
    }

    /// The worker's folder.
    pub fn folder_of(&self, name: &str) -> PathBuf {
        self.home().join("state/worktrees").join(name)
    }

    /// How often [`COUNT`] has run.
    pub fn counted(&self) -> usize {
        fs::read_to_string(self.path("agent/count")).unwrap_or_default().lines().count()
    }

    /// The files on a branch.
    pub fn files_on(&self, branch: &str) -> String {
        self.sh(&format!("git ls-tree -r --name-only {branch}")).replace('\n', " ")
    }
}

/// A shell command that waits for a gate.
pub fn behind(gate: &str) -> String {
    format!(r#"until test -e "$TEST_AGENT_DIR/{gate}.gate"; do sleep 0.02; done"#)
}

/// A shell command that counts its runs.
pub const COUNT: &str = r#"echo >>"$TEST_AGENT_DIR/count""#;
