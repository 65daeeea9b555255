//! `new --worktree`, and what `ls`, `harvest` and `rm` make of it.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use crate::support::*;

fn world() -> World {
    World::with_repository("")
}

/// Gives the directory that the session works in.
#[track_caller]
fn branch_off(world: &World, name: &str, flags: &[&str]) -> PathBuf {
    text(&world.json(&[&["new", name, "--worktree"], flags].concat(), Exit::Success)["cwd"]).into()
}

#[track_caller]
fn assert_nothing_is_left(world: &World) {
    assert_eq!((world.branches(), world.worktrees()), ("main".into(), vec![]));
    assert_eq!(world.json(&["ls", "--all"], Exit::Success), json!([]));
}

#[test]
fn a_session_works_on_its_own_branch_outside_the_checkout() {
    let world = world();
    let tree = branch_off(&world, "api", &["@sh echo new >made.rs; git branch --show-current"]);
    assert!(text(&world.harvest("api", Exit::Unstated)["reply"]).starts_with("lanemux/api\n"));
    assert!(!tree.starts_with(world.project()) && tree.join("made.rs").exists() && tree.join("README").exists());
    assert_eq!(world.sh("git status --short --branch"), "## main");
    assert!(world.run(&["ls"]).stdout.contains("\tlanemux/api\t"));
}

/// The checkout is detached one commit after the branch `old`, and has an uncommitted change.
fn detached_after_old() -> World {
    let world = world();
    world.sh("git branch old; echo more >>README; commit second; git checkout -q --detach; echo edit >>README");
    world
}

#[test]
fn a_worktree_starts_from_a_detached_head_in_the_same_subdirectory() {
    let world = detached_after_old();
    let ran = world.run(&["new", "here", "--worktree", "--cwd", "src"]).exits(Exit::Success);
    assert!(ran.stderr.contains("without this checkout's uncommitted changes"), "{ran:?}");
    let here = PathBuf::from(text(&world.listed("here")["cwd"]));
    assert!(here.ends_with("here/src"));
    assert_eq!(world.sh_in(&here, "cat ../README"), "shop\nmore");
}

#[test]
fn a_worktree_starts_from_the_base_that_is_given() {
    let world = detached_after_old();
    assert_eq!(world.sh_in(&branch_off(&world, "there", &["--base", "old"]), "cat README"), "shop");
}

#[test]
fn a_hook_that_calls_lanemux_does_not_lend_the_agent_its_repository() {
    let world = world();
    let mut new = world.command(&["new", "api", "--worktree", "--setup", "git rm -q README", "@sh git status -sb"]);
    new.env("GIT_DIR", world.project().join(".git")).env("GIT_INDEX_FILE", world.project().join(".git/index"));
    Running::spawn(&mut new, b"").wait().exits(Exit::Success);
    assert!(text(&world.harvest("api", Exit::Unstated)["reply"]).starts_with("## lanemux/api\nD  README\n"));
    assert_eq!(world.sh("git status --short"), "");
}

#[test]
fn only_ignored_files_that_are_listed_are_copied_however_the_list_was_saved() {
    let world = world();
    world.sh(r"printf '.env*\ncache/\n*.log\n' >.gitignore; commit ignore; mkdir -p 'cache/a b'; ln -s .env .env.link
              touch .env .env.prod 'cache/a b/tool' build.log notes; chmod +x 'cache/a b/tool'");
    let list = ".env*\r\n# a comment\r\n!.env.prod\r\ncache/\r\nnotes\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{list}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, saved) in [("bom", format!("\u{feff}{list}").into_bytes()), ("utf16", utf16)] {
        fs::write(world.project().join(".worktreeinclude"), saved).unwrap();
        let check = "test -L .env.link; test -x 'cache/a b/tool'; git ls-files --others";
        assert_eq!(world.sh_in(&branch_off(&world, name, &[]), check), ".env\n.env.link\ncache/a b/tool");
    }
}

#[test]
fn setup_runs_in_the_worktree_before_the_agent_and_keeps_off_stdout() {
    let world = world();
    branch_off(&world, "api", &["--setup", "echo chatter; echo ready >state", "@sh cat state"]);
    assert!(text(&world.harvest("api", Exit::Unstated)["reply"]).starts_with("ready\n"));
}

#[test]
fn a_failed_setup_or_start_leaves_nothing_behind() {
    let world = world();
    let setup = "touch half; mkdir -p locked/in; chmod -R a-w locked; exit 3";
    assert_eq!(world.error(&["new", "api", "--worktree", "--setup", setup], Exit::Failure)["code"], "git.setup_failed");
    assert_nothing_is_left(&world);
    assert_eq!(
        world.error(&["new", "api", "--worktree", "task", "--", "false"], Exit::Failure)["code"],
        "agent.exited"
    );
    assert_nothing_is_left(&world);
}

/// Sends this signal to `new --worktree` while its set-up runs.
fn signal_during_setup(world: &World, signal: &str) -> Ran {
    let mut new = world.command(&["new", "api", "--worktree", "--setup", "echo begun; exec sleep 600"]);
    let new = Running::spawn(new.process_group(0), b"");
    new.await_output("begun");
    kill(-new.pid(), signal);
    new.wait()
}

#[test]
fn an_interrupted_setup_is_undone() {
    let world = world();
    signal_during_setup(&world, "INT").exits(Exit::Interrupted);
    assert_nothing_is_left(&world);
}

#[test]
fn a_killed_setup_is_cleared_by_the_next_attempt() {
    let world = world();
    signal_during_setup(&world, "KILL");
    world.error(&["new", "api", "--worktree", "-m", "misspelt"], Exit::Usage);
    branch_off(&world, "api", &[]);
    world.run(&["rm", "api"]).exits(Exit::Success);
    assert_nothing_is_left(&world);
}

#[test]
fn what_cannot_be_made_is_refused_before_anything_is() {
    let world = world();
    for name in ["a..b", "a.lock", "a.", "../up"] {
        world.error(&["new", name, "--worktree"], Exit::Usage);
    }
    assert_eq!(world.error(&["new", "api", "--worktree", "--base", "nope"], Exit::Usage)["code"], "usage.no_commit");
    assert_eq!(world.error(&["new", "api", "--worktree", "--base=--all"], Exit::Usage)["code"], "usage.no_commit");
    assert_nothing_is_left(&world);

    world.sh("git branch lanemux/api");
    assert_eq!(world.error(&["new", "api", "--worktree"], Exit::Failure)["code"], "git.exists");
    assert_eq!((world.branches(), world.worktrees()), ("lanemux/api main".into(), vec![]));

    world.sh("rm -rf .git");
    assert_eq!(world.error(&["new", "api", "--worktree"], Exit::Usage)["code"], "usage.no_repository");
    world.sh("git init -q");
    assert_eq!(world.error(&["new", "api", "--worktree"], Exit::Usage)["code"], "usage.no_commit");
}

#[test]
fn an_agent_cannot_reach_past_its_policy_by_setup() {
    let world = world();
    world.run(&["new", "lead", "--policy", "read-only"]).exits(Exit::Success);
    let reply = world.ask("lead", "@sh lanemux new kid --worktree --setup 'touch $TEST_AGENT_DIR/ran'", Exit::Success);
    assert!(text(&reply["reply"]).ends_with(&Exit::Refused.in_reply()), "{reply}");
    assert!(!world.path("agent/ran").exists());
    assert_eq!(world.branches(), "main");
}

#[test]
fn twenty_are_made_and_removed_at_once() {
    let world = world();
    let names: Vec<_> = (0..20).map(|number| format!("w{number}")).collect();
    for (verb, flags) in [("new", &["--worktree"][..]), ("rm", &[])] {
        let all: Vec<_> = names.iter().map(|name| world.start(&[&[verb, name], flags].concat())).collect();
        all.into_iter().for_each(|one| drop(one.wait().exits(Exit::Success)));
        assert_eq!(world.sh("git worktree list").lines().count(), if verb == "new" { 21 } else { 1 });
    }
    assert_nothing_is_left(&world);
}

#[test]
fn racing_for_one_name_with_if_missing_makes_one_worktree() {
    let world = world();
    let new = ["--json", "new", "api", "--worktree", "--if-missing", "--setup", "echo >>$TEST_AGENT_DIR/setups"];
    let racers: Vec<_> = (0..6).map(|_| world.start(&new)).collect();
    let created =
        racers.into_iter().map(|one| one.wait().exits(Exit::Success).json()).filter(|one| one["created"] == true);
    assert_eq!(created.count(), 1);
    assert_eq!(fs::read_to_string(world.path("agent/setups")).unwrap(), "\n");
    assert_eq!(world.error(&["new", "api", "--worktree"], Exit::Failure)["code"], "session.exists");
    assert!(world.home().join("state/worktrees/api/README").exists());
}

#[test]
fn harvest_shows_what_was_done_beside_what_was_claimed() {
    let world = world();
    let tree = branch_off(&world, "api", &["@done all of it"]);
    let idle = world.harvest("api", Exit::Success);
    assert_eq!([&idle["commits"], &idle["diffstat"], &idle["dirty"]], [&json!([]), &json!(""), &json!(false)]);
    assert!(world.run(&["harvest", "api"]).stdout.contains("git: lanemux/api has 0 commits, and nothing has changed"));

    world.sh("echo theirs >later; commit 'landed since'");
    world.sh_in(&tree, "echo a >paging.rs; commit 'add paging'; echo b >>README; echo c >'to do'");
    let result = world.harvest("api", Exit::Success);
    assert_eq!([&result["summary"], &result["branch"]], ["all of it", "lanemux/api"]);
    assert_eq!(result["commits"], json!([{ "id": world.sh("git rev-parse lanemux/api"), "subject": "add paging" }]));
    let stat = text(&result["diffstat"]);
    assert!(["paging.rs", "README", "to do", "3 files changed"].iter().all(|part| stat.contains(part)), "{stat}");
    assert!(world.run(&["harvest", "api"]).stdout.contains("has 1 commit and uncommitted work\n"));
    assert_eq!(world.sh_in(&tree, "git status --short"), " M README\n?? \"to do\"");
}

#[test]
fn the_tools_make_a_worktree_and_report_on_it() {
    let world = world();
    world.session("lead");
    let new = json!({ "name": "kid", "worktree": true, "base": "main", "text": "@sh touch made\n@done it" });
    let harvest = json!({ "wait": true });
    let reply = world.ask("lead", &format!("@mcp new {new}\n@mcp harvest {harvest}"), Exit::Success);
    let harvested: Value = serde_json::from_str(text(&reply["reply"]).lines().nth(1).unwrap()).unwrap();
    assert_eq!(harvested[0]["branch"], "lanemux/kid");
    assert!(text(&harvested[0]["diffstat"]).contains("made"));
}

#[test]
fn rm_leaves_the_users_own_checkout_alone() {
    let world = world();
    world.sh("git worktree add -q ../mine; echo draft >../mine/draft");
    world.run(&["new", "api", "--cwd", "../mine"]).exits(Exit::Success);
    world.run(&["rm", "--force", "api"]).exits(Exit::Success);
    assert_eq!(world.sh("cd ../mine; git status -sb"), "## mine\n?? draft");
}

#[test]
fn rm_lists_what_would_be_lost_and_force_still_keeps_the_commits() {
    let world = world();
    let (tree, _) = (branch_off(&world, "api", &[]), branch_off(&world, "clean", &[]));
    world.sh("git config status.showUntrackedFiles no");
    world.sh_in(&tree, "echo a >a; commit 'add paging'; echo b >>README; mkdir new; echo c >new/file");
    let refusal = world.error(&["rm", "clean", "api"], Exit::Refused);
    let message = text(&refusal["message"]);
    assert!(["add paging", "changed README", "untracked new/file"].iter().all(|it| message.contains(it)), "{message}");
    assert_eq!([&world.listed("api")["state"], &world.listed("clean")["state"]], ["idle", "idle"]);

    let removed = world.json(&["rm", "--force", "clean", "api"], Exit::Success);
    assert_eq!(each(&removed, "keptBranches"), [&json!([]), &json!(["lanemux/api"])]);
    assert_eq!((world.branches(), world.worktrees()), ("lanemux/api main".into(), vec![]));
}

#[test]
fn a_merged_branch_goes_and_one_that_was_only_pushed_stays() {
    let world = world();
    for name in ["merged", "pushed"] {
        world.sh_in(&branch_off(&world, name, &[]), &format!("touch {name}; commit {name}"));
    }
    world.sh("git merge -q lanemux/merged; git update-ref refs/remotes/origin/pushed lanemux/pushed");
    world.run(&["rm", "merged", "pushed"]).exits(Exit::Success);
    assert_eq!(world.branches(), "lanemux/pushed main");
}

#[test]
fn commits_on_a_detached_head_get_a_branch() {
    let world = world();
    let head = world
        .sh_in(&branch_off(&world, "api", &[]), "git checkout -q --detach; touch a; commit adrift; git rev-parse HEAD");
    assert!(text(&world.error(&["rm", "api"], Exit::Refused)["message"]).contains("adrift"));
    let removed = world.json(&["rm", "--force", "api"], Exit::Success);
    assert_eq!(world.sh(&format!("git rev-parse {}", text(&removed[0]["keptBranches"][0]))), head);
}

#[test]
fn a_commit_that_only_a_submodule_has_is_unsaved_work() {
    let world = world();
    world.sh("git clone -q . ../lib; git submodule -q add ../lib lib; commit vendor");
    let tree = branch_off(&world, "api", &[]);
    world.sh_in(&tree, "git submodule -q update --init; (cd lib; touch fix; commit 'fix lib'); commit bump");
    world.sh("git merge -q lanemux/api");
    assert!(text(&world.error(&["rm", "api"], Exit::Refused)["message"]).contains("fix lib"));
}

#[test]
fn rm_does_not_pull_a_worktree_from_under_another_session() {
    let world = world();
    let tree = branch_off(&world, "api", &[]);
    world.run(&["new", "guest", "--cwd", tree.to_str().unwrap()]).exits(Exit::Success);
    assert_eq!(world.error(&["rm", "api"], Exit::Refused)["hint"], "lanemux rm api guest");
    world.run(&["rm", "api", "guest"]).exits(Exit::Success);
    assert_nothing_is_left(&world);
}

#[test]
fn a_vanished_worktree_is_never_replaced_by_the_checkout() {
    let world = world();
    let tree = branch_off(&world, "api", &["@done it"]);
    world.harvest("api", Exit::Success);
    world.run(&["stop", "api"]).exits(Exit::Success);
    fs::remove_dir_all(tree).unwrap();
    assert_eq!(world.error(&["resume", "api"], Exit::Failure)["code"], "agent.no_directory");
    assert_eq!(world.error(&["review", "api"], Exit::Failure)["code"], "git.no_worktree");
    assert_eq!(world.harvest("api", Exit::Success)["gitError"]["code"], "git.no_worktree");
    world.run(&["rm", "api"]).exits(Exit::Success);
    assert_nothing_is_left(&world);
}

#[test]
fn run_keeps_a_session_only_if_its_worktree_holds_work() {
    let world = world();
    world.run(&["run", "--worktree", "@done nothing"]).exits(Exit::Success);
    assert_nothing_is_left(&world);
    let ran = world.run(&["run", "--worktree", "--name", "job", "@sh touch made\n@done it"]).exits(Exit::Success);
    assert!(ran.stderr.contains("untracked made") && ran.stderr.contains("job is kept"), "{ran:?}");
}

#[test]
fn run_keeps_an_ignored_file_that_the_agent_has_written_and_says_where() {
    let world = world();
    world.sh(r"printf 'out/\n__pycache__/\n' >.git/info/exclude");
    let run = |name, script| {
        world
            .run(&["run", "--worktree", "--setup", "mkdir out; touch out/built", "--name", name, script])
            .exits(Exit::Success)
    };
    run("look", "@sh mkdir __pycache__; touch __pycache__/a.pyc\n@done nothing");
    assert_nothing_is_left(&world);
    let ran = run("job", "@sh touch out/report.csv\n@done the report is in out/report.csv");
    let report = world.home().join("state/worktrees/job/out/report.csv");
    assert!(ran.stderr.contains(report.to_str().unwrap()) && ran.stderr.contains("job is kept"), "{ran:?}");
    assert!(report.exists() && !ran.stderr.contains("out/built"));
    assert!(text(&world.error(&["rm", "job"], Exit::Refused)["message"]).contains("out/report.csv"));
    fs::remove_file(report).unwrap();
    world.run(&["rm", "job"]).exits(Exit::Success);
}

/// Runs `script` in a new worktree, and gives the reason why `rm` then refuses to remove it.
fn refusal_after(script: &str) -> String {
    let world = world();
    world.sh_in(&branch_off(&world, "api", &[]), script);
    text(&world.error(&["rm", "api"], Exit::Refused)["message"]).into()
}

#[test]
fn rm_sees_a_commit_left_on_a_detached_head() {
    let refusal =
        refusal_after("git checkout -q --detach; echo a >a; commit 'an experiment'; git checkout -q lanemux/api");
    assert!(refusal.contains("an experiment"), "{refusal}");
}

#[test]
fn rm_sees_an_edit_that_git_is_told_to_overlook() {
    let refusal = refusal_after("git update-index --assume-unchanged README; echo b >>README");
    assert!(refusal.contains("changed README"), "{refusal}");
}

#[test]
fn rm_sees_work_under_a_gitlink_however_it_got_there() {
    let world = world();
    world.sh("git clone -q . ../lib; (cd ../lib; git submodule -q add $PWD inner; commit nest)
              git submodule -q add ../lib lib; commit vendor; git config status.showUntrackedFiles no");
    let (init, fix) = ("git submodule -q update --init", "(cd lib; touch fix; commit fix); commit bump");
    let clone = format!("git clone -q '{}' lib", world.path("lib").display());
    let cases = [
        ("touch lib/new.c".into(), "files in lib"),
        ("mkdir lib/.git; touch lib/new.c".into(), "lib"),
        (format!("{init}; touch lib/inner/new.c"), "files in lib/inner"),
        ("git init -q 'my äpp'; (cd my*; touch a; commit only; git tag v1); commit app".into(), "commit in my äpp:"),
        (format!("{clone}; {fix}"), "commit in lib:"),
        (format!("{init}; cd lib; echo draft >>README; git stash -q"), "commit in lib:"),
        (format!("{init}; {fix}; git submodule -q deinit -f lib"), "commit in lib:"),
    ];
    for (number, (work, listed)) in cases.iter().enumerate() {
        let name = format!("w{number}");
        world.sh_in(&branch_off(&world, &name, &[]), work);
        world.sh(&format!("git branch merged-{name} lanemux/{name}"));
        let refusal = world.error(&["rm", &name], Exit::Refused);
        assert!(text(&refusal["message"]).contains(listed), "{work}: {refusal}");
    }
}

#[test]
fn a_submodule_that_was_only_checked_out_is_no_work_even_at_a_tag_that_no_branch_has() {
    let world = world();
    world.sh("git clone -q . ../lib; (cd ../lib; git checkout -q --detach; touch a; commit release; git tag v1
              git checkout -q main); git submodule -q add ../lib lib; git -C lib checkout -q v1; commit vendor");
    branch_off(&world, "without", &[]);
    world.sh_in(&branch_off(&world, "with", &[]), "git submodule -q update --init");
    world.run(&["rm", "with", "without"]).exits(Exit::Success);
    assert_nothing_is_left(&world);
}

#[test]
fn every_commit_left_on_a_detached_head_is_listed_and_then_kept() {
    let world = world();
    world.sh("git config core.logAllRefUpdates false");
    let tree = branch_off(&world, "api", &[]);
    let leave = |(subject, how): (&str, &str)| {
        let work = format!("git checkout -q --detach lanemux/api; touch {subject}; commit {subject}");
        world.sh_in(&tree, &format!("{work}; git rev-parse HEAD; {how}"))
    };
    world.sh("touch later; commit later");
    let ways = [
        ("by-checkout", "git checkout -q lanemux/api"),
        ("by-rebase", "git rebase -q main lanemux/api"),
        ("by-idle-rebase", "git rebase -q main lanemux/api"),
        ("by-orphan", "git switch -q --orphan apart; touch a; commit apart"),
        ("still-there", ""),
    ];
    let mut left = ways.map(leave);
    let refusal = world.error(&["rm", "api"], Exit::Refused);
    assert!(ways.iter().all(|(subject, _)| text(&refusal["message"]).contains(subject)), "{refusal}");

    let removed = world.json(&["rm", "--force", "api"], Exit::Success);
    let kept = removed[0]["keptBranches"].as_array().unwrap().iter().map(text).collect::<Vec<_>>().join(" ");
    left.reverse();
    assert_eq!(world.sh(&format!("git rev-parse {kept}")), left.join("\n"));
}

#[test]
fn what_a_branch_was_before_a_rebase_is_no_work() {
    let world = world();
    world.sh("git config core.logAllRefUpdates false");
    let tree = branch_off(&world, "api", &[]);
    world.sh("touch later; commit later");
    world.sh_in(&tree, "touch a; commit paging; git rebase -q main");
    world.sh("git merge -q lanemux/api");
    world.run(&["rm", "api"]).exits(Exit::Success);
    assert_nothing_is_left(&world);
}

#[test]
fn rm_passes_over_a_branch_that_git_lists_and_then_cannot_read() {
    let world = world();
    branch_off(&world, "api", &[]);
    // To git, this is what a branch looks like when another process deletes it at the wrong moment.
    world.sh("touch .git/refs/heads/vanishing");
    assert_eq!(world.json(&["rm", "api"], Exit::Success)[0]["keptBranches"], json!([]));
}

#[test]
fn harvest_tells_a_merged_branch_from_one_that_did_nothing() {
    let world = World::with_repository("");
    let worktrees = ["api", "idle"].map(|name| {
        let started = world.json(&["new", name, "--worktree", "@done ok"], Exit::Success);
        std::path::PathBuf::from(text(&started["cwd"]))
    });
    world.sh_in(&worktrees[0], "echo paging >a; commit paging");
    assert_eq!(world.harvest("api", Exit::Success)["merged"], false);
    world.sh("git merge -q lanemux/api");
    world.sh_in(&worktrees[1], "git merge -q main");
    assert_eq!(
        [&world.harvest("api", Exit::Success)["merged"], &world.harvest("idle", Exit::Success)["merged"]],
        [true, false]
    );
    assert!(world.run(&["harvest", "api"]).stdout.contains("git: lanemux/api is merged\n"));
}

#[test]
fn a_home_under_application_support_has_its_worktrees_where_no_space_is() {
    let world = World::with_repository("");
    let lanemux = |arguments: &[&str]| {
        let mut command = world.command(arguments);
        command.env_remove("LANEMUX_HOME").env("XDG_STATE_HOME", world.path("user/Library/Application Support"));
        Running::spawn(&mut command, b"").wait()
    };
    let made = lanemux(&["--json", "new", "api", "-m", "demo", "--worktree"]);
    let removed = lanemux(&["rm", "api"]);
    lanemux(&["hub", "stop"]).exits(Exit::Success);
    let worktree = world.path("user/.local/state/lanemux/worktrees/api");
    assert_eq!(made.exits(Exit::Success).json()["cwd"], json!(worktree));
    removed.exits(Exit::Success);
    assert!(!worktree.exists());
}
