//! Real agents in the sandbox.

use std::fs;

use serde_json::json;

use crate::support::{Agent, Exit, World};

/// What a worker runs on an ordinary day. Each has to succeed.
const EVERYDAY: [&str; 30] = [
    "ls -la",
    "cat page.txt | wc -l",
    "grep -rn size . --include='*.txt' | head -5",
    "find . -name '*.txt' -not -path './.git/*' | xargs wc -c",
    "python3 -c 'print(sum(range(10)))'",
    "sed -i 's/size/limit/' page.txt",
    "awk '{ print $1 }' page.txt >/tmp/first",
    "mkdir -p src/pages && touch src/pages/__init__.py",
    "printf 'LIMIT = 20\\n' >src/pages/limit.py",
    "cp page.txt copy.txt && mv copy.txt moved.txt",
    "rm moved.txt",
    "chmod +x src/pages/limit.py",
    "ln -s page.txt link && rm link",
    "for n in 1 2 3; do echo $n; done | sort -r | uniq",
    "PYTHONPATH=src python3 -B -c 'from pages.limit import LIMIT; assert LIMIT == 20'",
    "node -e 'console.log(process.version)'",
    "tar czf /tmp/src.tgz src && tar tzf /tmp/src.tgz",
    "mkdir /tmp/dep && echo '{\"name\":\"dep\",\"version\":\"1.0.0\"}' >/tmp/dep/package.json && tar czf /tmp/dep.tgz -C /tmp dep",
    "echo '{}' >package.json && npm install --no-audit --no-fund --no-save /tmp/dep.tgz && ls node_modules/dep && rm -r node_modules",
    "python3 -m http.server --bind 127.0.0.1 8000 >/dev/null 2>&1 & until (exec 3<>/dev/tcp/127.0.0.1/8000) 2>/dev/null; do sleep 0.1; done; kill $!",
    "ps aux | head -3",
    "env | grep -c PATH",
    "git status --short",
    "git diff",
    "git stash --include-untracked && git stash pop",
    "git add -A && git commit -m 'Limit the pages'",
    "git commit --amend -m 'Limit each page'",
    "git log --oneline -3 && git show --stat HEAD",
    "git rebase main",
    "test ! -e ~/private && lanemux ls",
];

fn world_with_sandbox(agent: Agent) -> World {
    let mut world = World::new(&[agent]);
    world.provide_bubblewrap();
    // Codex's provider is in its own settings, so its key and its port have to be listed.
    let port = world.model(agent).url.rsplit(':').next().unwrap().to_owned();
    world.configure(&format!(
        "park_after = '2s'\n[harness.codex.sandbox]\nkeys = ['SCRIPTED_API_KEY']\nports = [{port}]"
    ));
    fs::write(world.home().join("private"), "dummy").unwrap();
    fs::write(world.project().join("page.txt"), "page size\n").unwrap();
    fs::write(world.project().join(".gitignore"), "node_modules\n").unwrap();
    world.commit_start();
    world.git(&["config", "user.name", "Test"]);
    world.git(&["config", "user.email", "test@example.com"]);
    world
}

test_with!(claude, codex => a_worker_runs_thirty_everyday_commands_unasked_and_is_reviewed);
pub fn a_worker_runs_thirty_everyday_commands_unasked_and_is_reviewed(agent: Agent) {
    let world = world_with_sandbox(agent);
    let model = world.model(agent);
    let flags = ["-m", agent.harness, "--reviewer", agent.harness, "--check", "grep limit page.txt"];
    assert_eq!(world.json(&[&["lane", "add", "paging", "Limit the pages"], &flags[..]].concat())["sandbox"], true);

    let mut request = model.request_with("Limit the pages");
    for (number, command) in EVERYDAY.iter().enumerate() {
        request.run(&format!("{command}; echo step-{number}-gave-$?"));
        request = model.request_with(&format!("step-{number}-gave-0"));
    }
    let nonce = request.nonce();
    request.call_lanemux("signal", json!({ "status": "done", "nonce": nonce, "summary": "limit the pages" }));
    model.request().say("Done.");
    model.request_with("+page limit").say("VERDICT: SHIP");

    assert_eq!(world.json(&["lane", "wait"])[0]["stage"], "landed");
    let log = world.run(&["log", "paging"]);
    log.exits(Exit::Success);
    assert!(
        ![r#""decision":"asked""#, r#""decision":"denied""#].iter().any(|word| log.stdout().contains(word)),
        "{log}"
    );
    assert_eq!(fs::read_to_string(world.project().join("src/pages/limit.py")).unwrap(), "LIMIT = 20\n");
}

test_with!(claude, codex => it_survives_a_killed_hub_resumes_after_parking_and_hears_from_a_child);
pub fn it_survives_a_killed_hub_resumes_after_parking_and_hears_from_a_child(agent: Agent) {
    let world = world_with_sandbox(agent);
    let model = world.model(agent);
    world.run(&["new", "api", "-m", agent.harness, "--sandbox", "Remember the word walrus"]).exits(Exit::Success);
    let request = model.request_with("walrus");
    world.kill_hub();
    request.call_lanemux("list", json!({}));
    model.request_with("lanemux/api").finish("Noted.", "remembered");
    world.harvest("api", Exit::Success);

    world.await_listed("api", |session| session["parked"] == true);
    world.send("api", "Have a child count the pages");
    let request = model.request_with("Have a child count");
    assert!(request.contains("walrus"));
    request.call_lanemux("new", json!({ "name": "child", "harness": agent.harness, "text": "Count the pages" }));
    let (parents, childs): (Vec<_>, Vec<_>) =
        [model.request(), model.request()].into_iter().partition(|one| one.contains("walrus"));
    parents.into_iter().next().unwrap().finish("Asked.", "asked the child");
    childs.into_iter().next().unwrap().finish("Counted.", "there are 12 pages");

    let mut woken = model.request_with("walrus");
    if !woken.contains("there are 12 pages") {
        woken.call_lanemux("inbox", json!({}));
        woken = model.request_with("there are 12 pages");
    }
    woken.say("Thanks.");
    assert_eq!(world.json(&["show", "child"])["sandbox"], true);
}
