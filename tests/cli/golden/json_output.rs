//! What commands print with `--json`, and how they exit. Each public function fills one golden file.

use std::fs;
use std::path::Path;

use super::recorder::Recorder;
use crate::support::*;

/// A task whose transcript has a thought, a plan, a shell command, an edit, a reply and a cost.
const BUSY_TASK: &str = r#"@think hm
@update {"sessionUpdate":"plan","entries":[{"content":"test","status":"completed"}]}
@update {"sessionUpdate":"tool_call","toolCallId":"1","kind":"execute","rawInput":{"command":"make"},"status":"completed","rawOutput":{"output":"ok","exitCode":0}}
@update {"sessionUpdate":"tool_call","toolCallId":"2","kind":"edit","title":"Edit a","status":"completed","content":[{"type":"diff","path":"a","oldText":"x","newText":"y"}]}
@update {"sessionUpdate":"usage_update","cost":{"amount":0.25,"currency":"USD"}}
@say Looked around.
@done fixed"#;

/// A result of each status and each channel.
pub fn results() -> Value {
    let mut recorder = Recorder::new(World::for_build(Path::new(LANEMUX)));
    recorder.prepare("new api");
    recorder.record("harvest: none", "harvest api");
    recorder.record("send: done, with a cost", &format!("send api '{BUSY_TASK}'"));
    recorder.record("send: done by a prefix", "send api '@say DONE: ok'");
    recorder.record("send: done by a signal", "send api '@sh lanemux signal done --nonce {nonce} --summary ok'");
    recorder.record("send: review", "send api '@state review ready'");
    recorder.record("send: question", "send api '@state question why'");
    recorder.record("send: failed", "send api '@state failed broken'");
    recorder.record("send: failed with an error", r#"send api '@error {"code":-32603,"message":"down"}'"#);
    recorder.record("send: failed by the error pattern", "send api '@say API error 500'");
    recorder.record("send: replied", "send api hello");
    recorder.record("harvest: replied", "harvest api");

    recorder.record("send: blocked", "send api '@ask execute make\n@done built'");
    recorder.record("pending", "pending");
    recorder.record("allow", "allow api");
    recorder.record("harvest: done", "harvest api --wait");
    recorder.run("send api '@ask execute make\n@say fine'").exits(Exit::NeedsYou);
    recorder.record("deny", "deny api");
    recorder.run("harvest api --wait");

    recorder.record("send: not waiting", "send api --no-wait '@wait never'");
    let nonce = recorder.world.await_nonce("api", "@wait never");
    recorder.record("harvest: running", "harvest api");
    recorder.record("signal", &format!("signal done --nonce {nonce} --summary ok --verdict SHIP"));
    recorder.prepare("send api --no-wait later");
    recorder.record("harvest: queued", "harvest api");
    recorder.prepare("hub stop");
    recorder.record("harvest: held", "harvest api");

    recorder.prepare("new ui '@wait never'");
    recorder.world.await_prompt("ui", "@wait never");
    recorder.record("cancel", "cancel ui");
    recorder.record("harvest: cancelled", "harvest ui --wait");
    recorder.record("run: done", "run '@done ok'");
    recorder.record("run: stalled", "run -m impatient '@wait never'");
    recorder.record("run: SHIP", "run --review '@say VERDICT: SHIP'");
    recorder.record("run: BLOCK", "run --review '@say VERDICT: BLOCK'");
    recorder.cases
}

/// The commands that manage sessions, terminals and the hub.
pub fn sessions() -> Value {
    let mut recorder = Recorder::new(World::for_build(Path::new(LANEMUX)));
    recorder.record("hub status: stopped", "hub status");
    recorder.record("ls: empty", "ls");
    recorder.record("new", "--from lead new api --model large --tag batch=7");
    recorder.record("new: exists", "--from lead new api --if-missing");
    recorder.prepare(&format!("send api '{BUSY_TASK}'"));
    recorder.record("ls", "ls");
    recorder.record("tag", "tag api ticket=1");
    recorder.record("set", "set api policy=edits");
    recorder.record("reset", "reset api");
    recorder.record("stop", "stop api");
    recorder.record("resume", "resume api");

    recorder.world.occupy("api", "never", "");
    let first = recorder.world.post("api", "first");
    let second = recorder.world.post("api", "second");
    recorder.record("ls: running", "ls --state running");
    recorder.record("queue", "queue api");
    recorder.record("queue rm", &format!("queue api rm {first}"));
    recorder.record("queue now", &format!("queue api now {second}"));
    recorder.record("send: steered", "send api --steer-only --no-wait more");
    recorder.prepare("stop api");
    recorder.record("rm", "rm api");

    recorder.record("new: terminal", "new term -m tui");
    recorder.record("peek", "peek term --explain");
    recorder.record("send: terminal", "send term 'say hello; sentinel'");
    recorder.record("keys", "keys term ctrl-u");

    recorder.record("hub status", "hub status");
    recorder.record("hub restart", "hub restart");
    recorder.record("guide", "guide");
    recorder.record("harnesses", "harnesses");
    let harnesses = recorder.prepare("--json harnesses").json();
    let mut names: Vec<_> = each(&harnesses, "name").into_iter().map(text).collect();
    names.sort();
    recorder.keep("harnesses: names", json!(names));
    recorder.record("doctor", "doctor test");
    recorder.record("doctor: not installed", "doctor absent");
    recorder.record("hub stop", "hub stop");
    recorder.cases
}

/// Each kind of log record and of event, and mail.
pub fn streams() -> Value {
    let mut recorder = Recorder::new(World::for_build(Path::new(LANEMUX)));
    recorder.prepare("new api");
    recorder.prepare(&format!("--from lead send api '{BUSY_TASK}'"));
    recorder.run("send api '@ask execute make\n@wait go\n@done built'").exits(Exit::NeedsYou);
    recorder.prepare("allow api");
    recorder.prepare("send api --steer-only --no-wait more");
    recorder.world.open("go");
    recorder.prepare("harvest api --wait");
    recorder.prepare("reset api");
    recorder.prepare("tag api ticket=1");
    recorder.record_lines("log", "kind", &recorder.world.log("api"));

    recorder.record("send: mail", "--from api send lead --class question --thread plan why");
    recorder.prepare("--from lead new child '@done ok'");
    recorder.world.await_listed("lead", "unread", 2);
    recorder.record("inbox", "--from lead inbox --peek");
    recorder.record("inbox: digest, dry run", "--from lead inbox --digest --dry-run");
    recorder.record("inbox: digest", "--from lead inbox --digest");
    recorder.record("inbox: empty", "--from lead inbox");
    recorder.record("inbox: timeout", "--from lead inbox --wait --timeout 1ms");

    recorder.world.occupy("api", "never", "");
    recorder.prepare("send api --no-wait later");
    recorder.prepare("hub stop");
    recorder.prepare("rm child");
    let events = recorder.world.start(&["events", "--since", "0"]);
    eventually("the last event is printed", || {
        let printed = events.stdout();
        (printed.contains("\"removed\"") && printed.ends_with('\n')).then_some(())
    });
    let mut lines: Vec<Value> = events.stdout().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    // The order of two sessions' events depends on timing, and so does a session's state as `hub stop` ends its turn.
    lines.sort_by_key(|line| line["session"].to_string());
    lines.retain(|line| line["result"]["status"] != "cancelled");
    recorder.record_lines("events", "event", &lines);
    recorder.cases
}

/// Worktrees, the review gate, and the columns of a piped `ls`.
pub fn git() -> Value {
    let mut recorder = Recorder::new(World::for_build(Path::new(LANEMUX)));
    recorder.record("review: no change", "review");
    recorder.record("new: failed setup", "new bad --worktree --setup false");
    recorder.record("new", "new api --worktree --setup true");
    let worktree = recorder.world.listed("api")["cwd"].take();
    recorder.world.sh_in(Path::new(text(&worktree)), "echo one >a; commit one; echo two >b");
    recorder.prepare("send api '@done built'");
    recorder.record("harvest", "harvest api");

    recorder.prepare("--from peer send api --class fyi hello");
    recorder.prepare("new busy '@wait never'");
    recorder.world.await_prompt("busy", "@wait never");
    recorder.prepare("send busy --no-wait later");
    let listing = recorder.prepare("ls").stdout;
    for row in listing.lines().map(|line| line.split('\t').collect::<Vec<_>>()) {
        let cells = row.iter().enumerate().map(|(index, cell)| (format!("column {}", index + 1), json!(cell)));
        // The last column of a running session says for how long it has been silent.
        let steady = if row[0] == "busy" { 7 } else { row.len() };
        recorder.keep(&format!("piped ls: {}", row[0]), cells.take(steady).collect());
    }

    recorder.record("review: SHIP", "review api --focus '@say VERDICT: SHIP'");
    recorder.record("review: reused", "review api --focus '@say VERDICT: SHIP'");
    recorder.record("review: BLOCK", "review api --focus '@say VERDICT: BLOCK'");
    recorder.record("review: no verdict", "review api --focus '@say no opinion'");
    recorder.record("rm: unsaved work", "rm api");
    recorder.prepare("stop api");
    recorder.record("rm: forced", "rm --force api");
    recorder.cases
}

pub fn errors() -> Value {
    let mut recorder = Recorder::new(World::for_build(Path::new(LANEMUX)));
    recorder.record("nothing to harvest", "harvest");
    recorder.prepare("new api");
    recorder.prepare("send api --id once hello");
    recorder.prepare("new check --review '@wait never'");
    recorder.world.await_prompt("check", "@wait never");
    for line in [
        "ls --no-such-flag",
        "new 'bad name'",
        "new api",
        "new other -m unknown",
        "new other -- /no/such/agent",
        "new other -- false",
        "new other --cwd /no/such/folder",
        "new other --worktree --base no-such-ref",
        "send nobody hello",
        "send api --steer-only hello",
        "send api --id once different",
        "--from peer send check --steer-only hello",
        "--from peer stop api",
        "inbox check --digest",
        "harvest --message m999",
        "allow api",
        "set api model=unknown",
        "set api colour=blue",
        "signal done --nonce 00000000",
        "peek api",
        "attach api",
        "top",
    ] {
        recorder.record(line, line);
    }
    fs::write(recorder.world.home().join("config.toml"), "no_such_key = 1").unwrap();
    recorder.record("a mistake in config.toml", "new other");
    recorder.cases
}

/// A lane at each stage that it can rest in, and each command that moves it.
pub fn lanes() -> Value {
    let mut recorder = Recorder::new(World::for_lanes("", "check = 'test ! -e broken'\nrounds = 0"));
    recorder.record("ls: empty", "lane ls");
    recorder.world.script("api", "echo one >api");
    recorder.record("add", "lane add api Ticket --reviewer judge --hold");
    recorder.record("wait: held", "lane wait api");
    recorder.record("add: exists", "lane add api Ticket --reviewer judge --hold");
    recorder.record("add: another ticket", "lane add api Another --hold");
    recorder.prepare("land api");
    recorder.record("wait: landed", "lane wait api");
    recorder.record("show: landed", "lane show api");

    recorder.world.add_lane("bad", "touch broken", &[]);
    recorder.record("wait: stuck", "lane wait bad");
    recorder.record("add: after another", "lane add later Ticket --after bad");
    recorder.record("ls", "lane ls");
    recorder.record("cancel", "lane cancel later");
    recorder.record("rm: unfinished", "lane rm bad");
    recorder.world.script("bad", "rm broken; touch mended");
    recorder.record("retry", "lane retry bad");
    recorder.prepare("lane wait bad");
    recorder.record("rm", "lane rm later");
    recorder.record("show: unknown", "lane show nobody");
    recorder.cases
}

/// The commands that look at a session's work, or start from it.
pub fn work() -> Value {
    let mut recorder = Recorder::new(World::for_build(Path::new(LANEMUX)));
    recorder.prepare("new api --worktree --budget 5 --allow make --deny 'git push'");
    recorder.prepare(&format!("send api '{BUSY_TASK}'"));
    recorder.prepare("send api '@sh echo one >a\n@done written'");
    recorder.record("show", "show api");
    recorder.record("diff", "diff api");
    recorder.record("search", "search written");
    recorder.record("usage", "usage");
    recorder.record("retry", "retry api");
    recorder.record("fork", "fork api copy");
    recorder.record("handoff", "handoff api test");
    recorder.record("answer: no question", "answer api yes");
    recorder.record("trust: no file", "trust");
    recorder.cases
}

pub fn hosts() -> Value {
    let (mut recorder, big) = (Recorder::new(World::new()), World::new());
    recorder.world.add_host("big", &big);
    recorder.record("host ls", "host ls");
    recorder.record("new", "new big:api");
    recorder.record("send", "send big:api '@done ok'");
    recorder.record("ls", "ls --host big");
    recorder.record("send: unknown session", "send big:nobody hello");
    recorder.record("send: unknown host", "send small:api hello");
    recorder.record("rm", "rm big:api");
    recorder.record("host rm", "host rm big");
    recorder.cases
}
