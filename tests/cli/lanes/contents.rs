//! What lands is the worker's work: all of it, and nothing else.

use crate::support::*;

const TOKEN: [(&str, &str); 1] = [("SHOP_TOKEN", "tok-4f9a77c1")];

#[test]
fn the_commits_of_a_lanes_rounds_never_reach_the_target() {
    let world = World::for_lanes("", "reviewers = ['judge']");
    world.script("judge", "test $TURN = 1 && echo '@say VERDICT: BLOCK'");
    world.add_lane(
        "api",
        "if test $TURN = 1; then echo AKIA; else echo fine; fi >work; git add -A; git commit -qm try",
        &[],
    );
    let verdicts = world.await_landed("api")["verdicts"].take();
    assert_ne!(verdicts[0]["commit"], verdicts[1]["commit"]);
    assert_eq!(world.sh("git log -p --all | grep -c AKIA || true; git rev-list --count main"), "0\n3");
}

#[test]
fn what_the_check_writes_in_the_workers_folder_stays_out_unasked() {
    let check = "echo $$ >test-run.log; mkdir -p out; echo >out/report";
    let world = World::for_lanes("", &format!("check = '{check}'"));
    world.add_lane("api", &format!("touch work; {check}"), &[]);
    assert_eq!(world.await_landed("api")["leftOut"], json!(["out/report", "test-run.log"]));
    assert_eq!((world.files_on("main"), world.heard_by("api").len()), ("README src/lib.rs work".into(), 1));
    world.await_no_worktrees();
}

#[test]
fn a_tracked_file_that_the_set_up_rewrites_is_no_change() {
    let world = World::for_lanes("", "check = 'true'\nsetup = 'echo token >.npmrc; date +%N >stamp; echo >local.env'");
    world.sh("touch .npmrc stamp; commit tracked");
    world.add_lane("idle", "", &[]);
    assert_eq!(world.await_stuck("idle")["code"], "lane.no_change");
    world.add_lane("api", "mv src lib", &[]);
    assert_eq!(world.await_landed("api")["rounds"], 0);
    assert_eq!(world.sh("git diff --name-only --no-renames main^ main"), "lib/lib.rs\nsrc/lib.rs");
}

#[test]
fn by_products_that_the_worker_commits_are_asked_about_once_and_stay_out() {
    let world = World::for_lanes(
        "",
        "check = 'true'\nsetup = 'mkdir -p node_modules; touch node_modules/a .env a.pyc; echo x >README'",
    );
    world.sh(r"printf 'node_modules\n.env\n*.pyc\n' >.gitignore; commit ignore");
    let script = "test $TURN = 1 && { echo build >.gitignore; touch node_modules/b src/new.pyc; git add -A; git commit -qm all; }; true";
    world.add_lane("api", script, &[]);
    let lane = world.await_landed("api");
    assert_eq!([&lane["rounds"], &lane["concerns"]], [&json!(0), &json!([])]);
    assert_eq!(world.sh("git diff --name-only main^ main"), ".gitignore");
    let prompts = world.heard_by("api");
    assert!(
        prompts.len() == 2 && prompts[1].contains(".env\nREADME\na.pyc\nnode_modules/\nsrc/new.pyc"),
        "{prompts:?}"
    );
}

#[test]
fn an_ignored_file_of_the_workers_own_lands_if_it_says_so() {
    let world = World::for_lanes("", "check = 'true'");
    world.sh("echo lib/ >.gitignore; commit ignore");
    for (name, keep) in [("listed", "echo listed/lib/api.ts >.lanemux-keep"), ("forced", "git add -f forced")] {
        world.add_lane(
            name,
            &format!("mkdir -p {name}/lib; touch {name}/lib/api.ts {name}/main.ts; test $TURN = 1 || {keep}"),
            &[],
        );
        assert_eq!(world.await_landed(name)["rounds"], 0);
        assert!(world.heard_by(name)[1].contains(&format!("{name}/lib/")));
    }
    assert_eq!(
        world.files_on("main"),
        ".gitignore README forced/lib/api.ts forced/main.ts listed/lib/api.ts listed/main.ts src/lib.rs"
    );
}

#[test]
fn own_files_and_a_stash_that_stay_out_are_listed_and_kept() {
    let world = World::for_lanes("", "check = 'true'");
    world.sh("echo lib/ >.gitignore; commit ignore");
    let script =
        "test $TURN = 1 && { echo fix >README; git stash -q; mkdir lib; echo draft >lib/a; touch work; }; true";
    world.add_lane("api", script, &[]);
    let left_out = world.await_landed("api")["leftOut"].take();
    assert!(left_out[0] == "lib/" && text(&left_out[1]).starts_with("stash@{0}"), "{left_out}");
    assert!(world.heard_by("api")[1].contains("Your stash or your other branches have these"));
    assert!(world.run(&["lane", "show", "api"]).stdout.contains("left out   lib/, stash@{0}"));
    assert_eq!(world.sh("cd ../home/state/left-out/api-*; cat lib/a; grep fix stash-0.patch"), "draft\n+fix");

    world.sh("touch -d '8 days ago' ../home/state/left-out/*");
    world.run(&["hub", "restart"]).exits(Exit::Success);
    eventually("they have expired", || world.sh("ls ../home/state/left-out").is_empty().then_some(()));
}

#[test]
fn a_source_file_is_asked_about_even_under_the_ignore_rule_of_a_by_product_or_an_included_file() {
    let world = World::for_lanes("", "check = 'mkdir -p lib __pycache__; touch lib/main.js __pycache__/a.pyc'");
    world.sh(r"printf 'lib/\n__pycache__/\n.env*\n' >.gitignore; echo /.env >.worktreeinclude; commit ignore; echo A=1 >.env");
    let script =
        "mkdir -p web/lib web/__pycache__; touch web/main.ts web/lib/api.ts web/__pycache__/b.pyc .env.example";
    world.add_lane("api", script, &[]);
    assert_eq!(world.await_landed("api")["leftOut"], json!([".env.example", "web/lib/"]));
    assert!(world.heard_by("api")[1].contains(".env.example\nweb/lib/"));
}

#[test]
fn a_new_file_beside_a_by_product_is_asked_about() {
    let world = World::for_lanes("", "check = 'mkdir -p docs; echo >docs/api.md'");
    world.add_lane(
        "api",
        "mkdir -p docs; touch docs/api.md docs/guide.md; test $TURN = 1 || echo docs/guide.md >.lanemux-keep",
        &[],
    );
    assert_eq!(world.await_landed("api")["concerns"], json!([]));
    assert_eq!(world.files_on("main"), "README docs/guide.md src/lib.rs");
}

#[test]
fn an_included_file_never_reaches_the_targets_history() {
    let world = World::for_lanes("", "check = 'true'\ninto = 'dev'\nrounds = 0");
    world.sh("echo .env >.gitignore; echo .env >.worktreeinclude; commit ignore; echo SECRET >.env");
    world.add_lane("commits", "git add -f .env; git commit -qm oops; echo .env >.lanemux-keep; echo b >b", &[]);
    world.add_lane("stages", "echo build >.gitignore; git add -A", &[]);
    world.run(&["lane", "wait"]).exits(Exit::Success);
    assert_eq!(world.sh("git log --oneline dev -- .env .lanemux-keep"), "");
}

#[test]
fn a_marker_a_secret_and_a_large_file_each_go_back_by_name() {
    let world = World::for_lanes("", "check = 'true'\nmax_file_size = '1kB'");
    world.sh(
        "echo '.env*' >.gitignore; echo /.env >.worktreeinclude; commit ignore; echo 'DB=pg://a:pass-12345@db' >.env",
    );
    for (name, script, said) in [
        ("marker", "echo '>>>>>>>>> main'", "bad has a conflict marker in line 1"),
        ("token", r#"echo "key = $SHOP_TOKEN""#, "bad has a secret: SHOP_TOKEN"),
        ("password", "echo pass-12345", "bad has a secret: the password in .env"),
        ("copy", "cat .env", "bad has a secret"),
        ("large", "seq 1000", "bad is a new file of 3.9 kB, and the limit is 1 kB"),
    ] {
        world.add_lane_with(
            &TOKEN,
            name,
            &format!("touch {name}; if test $TURN = 1; then {script} >bad; else rm bad; fi"),
            &[],
        );
        assert_eq!(world.await_landed(name)["rounds"], 1);
        assert!(world.heard_by(name)[1].contains(said), "{}", world.heard_by(name)[1]);
    }
    assert_eq!(world.sh("git log main -- bad"), "");
}

#[test]
fn a_value_that_the_target_has_already_is_no_secret_and_a_false_alarm_can_be_overruled() {
    let world = World::for_lanes("", "check = 'true'\nrounds = 0");
    world.sh("echo tok-4f9a77c1 >example; commit example");
    world.add_lane_with(&TOKEN, "public", r#"echo "use $SHOP_TOKEN" >docs"#, &[]);
    world.await_landed("public");
    world.add_lane("fixture", "echo '<<<<<<< ours' >fixture", &[]);
    assert!(text(&world.await_stuck("fixture")["hint"]).contains("lanemux land fixture"));
    world.run(&["land", "fixture"]).exits(Exit::Success);
    world.await_landed("fixture");
}

#[test]
fn a_secret_is_masked_in_a_checks_output_and_in_the_commits_message() {
    let world = World::for_lanes("", "");
    let script = r#"test $TURN = 1 || touch work; touch other; echo "@done used $SHOP_TOKEN""#;
    world.add_lane_with(&TOKEN, "api", script, &["--check", r#"echo "token $SHOP_TOKEN"; test -e work"#]);
    world.await_landed("api");
    assert!(world.heard_by("api")[1].contains("token [secret]"));
    assert!(world.sh("git log -1 --format=%B").contains("used [secret]"));
}

#[test]
fn a_line_of_equals_signs_that_is_left_of_a_conflict_goes_back() {
    let world = World::for_lanes("", "check = 'true'");
    let script = "case $TURN in 1) echo mine >README; echo '@wait go'; echo '@done ok';; 2) sed -i '/^[<>]/d' README;; 3) sed -i /==/d README;; esac";
    world.add_lane("api", script, &[]);
    eventually("it has begun", || world.heard_by("api").pop());
    world.sh("echo theirs >README; commit theirs");
    world.open("go");
    assert_eq!(world.await_landed("api")["rounds"], 1);
    assert_eq!(world.sh("cat README"), "mine\ntheirs");
}

#[test]
fn a_repository_inside_the_folder_goes_back_to_the_worker() {
    let world = World::for_lanes("", "check = 'true'");
    let nest =
        "git init -q app; echo x >app/x; git -C app add x; git -C app -c user.name=a -c user.email=a@b commit -qm x";
    world.add_lane("api", &format!("if test $TURN = 1; then {nest}; else rm -rf app/.git; fi"), &[]);
    assert_eq!(world.await_lane("api", Exit::Success)["rounds"], 1);
    assert_eq!(world.files_on("main"), "README app/x src/lib.rs");

    world.add_lane("link", &format!("rm -r app; git add -A; {nest}; git add app 2>/dev/null"), &["--rounds", "0"]);
    assert!(text(&world.await_stuck("link")["message"]).contains("app"));
}

/// The project has the submodule `sub` at the first of its two commits.
fn with_submodule(lane: &str) -> World {
    let world = World::for_lanes("", &format!("check = 'true'\n{lane}"));
    world.sh(r#"git config protocol.file.allow always; mkdir -p $HOME; git config --global protocol.file.allow always
              git init -qb main ../sub; cd ../sub; echo 1 >v; commit one; echo 2 >v; commit two
              cd ../project; git submodule -q add "$PWD/../sub" sub; git -C sub checkout -q HEAD~; commit sub"#);
    world
}

#[test]
fn work_within_a_submodule_goes_back() {
    let world = with_submodule("rounds = 0");
    let init = "git submodule -q update --init";
    for (name, script, said) in [
        ("edits", format!("{init}; echo 3 >sub/v"), "sub/v is an uncommitted change within a submodule"),
        ("absent", "echo 3 >sub/new".into(), "sub/new is an uncommitted change"),
        (
            "commits",
            format!("{init}; git -C sub -c user.name=a -c user.email=a@b commit -qm x --allow-empty"),
            "its remote lacks",
        ),
    ] {
        world.add_lane(name, &format!("touch work; {script}"), &[]);
        let reason = world.await_stuck(name);
        assert!(text(&reason["message"]).contains(said), "{reason}");
    }
    world.add_lane("moves", &format!("{init}; git -C sub checkout -q main"), &[]);
    world.await_landed("moves");
    assert_eq!(world.sh("git rev-parse main:sub"), world.sh("git -C ../sub rev-parse main"));
    assert!(!world.folder_of("moves").exists());
}

#[test]
fn a_submodule_that_the_worker_never_moved_is_never_moved() {
    let world = with_submodule("");
    let first = "git submodule -q update --init; echo mine >README; echo '@wait go'; echo '@done ok'";
    world.add_lane(
        "api",
        &format!("if test $TURN = 1; then {first}; else echo both >README; git commit -qam both; fi"),
        &[],
    );
    eventually("it has begun", || world.folder_of("api").join("sub/v").exists().then_some(()));
    world.sh("git -C sub checkout -q main; echo theirs >README; commit theirs");
    world.open("go");
    world.await_landed("api");
    assert_eq!(world.sh("git diff --name-only main^ main"), "README");
}

#[test]
fn a_file_that_an_ignore_rule_makes_an_exception_of_lands() {
    let world = World::for_lanes("", "check = 'touch app'");
    world.sh(r"printf '*\n!*/\n!*.go\n' >.gitignore; git add -f .gitignore; commit ignore");
    world.add_lane("api", "touch main.go; git add -A; git commit -qm main; touch src/more.go app", &[]);
    assert_eq!(world.await_landed("api")["leftOut"], json!([]));
    assert_eq!(world.sh("git diff --name-only main^ main"), "main.go\nsrc/more.go");
}

#[test]
fn what_a_check_writes_only_once_it_passes_stays_out_too() {
    let world = World::for_lanes("", "");
    let check = "echo >run-$$.log; test -e feature; echo passed >report";
    world.add_lane("api", &format!("test $TURN = 1 && {{ touch feature; {check}; }}; true"), &["--check", check]);
    assert_eq!(world.await_landed("api")["rounds"], 0);
    assert_eq!(world.files_on("main"), "README feature src/lib.rs");
}

#[test]
fn a_commit_on_another_branch_of_the_workers_is_asked_about() {
    let world = World::for_lanes("", "check = 'true'");
    let first = "git switch -qc side; touch fix; git add fix; git commit -qm 'The fix'; git switch -q -; touch work";
    world.add_lane("api", &format!("if test $TURN = 1; then {first}; else git merge -q side >&2; fi"), &[]);
    world.await_landed("api");
    assert!(world.heard_by("api")[1].contains("The fix"));
    assert_eq!(world.files_on("main"), "README fix src/lib.rs work");
}

#[test]
fn a_submodule_that_the_set_up_moves_is_no_change() {
    let world = with_submodule("setup = 'git submodule update --init --remote'");
    world.add_lane("idle", "", &[]);
    assert_eq!(world.await_stuck("idle")["code"], "lane.no_change");
}

#[test]
fn a_submodule_that_a_merge_has_left_behind_is_no_new_work_at_the_next_merge() {
    let world = with_submodule("");
    let later = "echo $TURN >README; echo '@wait again'; echo '@done ok'";
    world.add_overtaken_lane(
        "api",
        "git submodule -q update --init; echo mine >README",
        "git -C sub checkout -q main; echo theirs >README; commit theirs",
        later,
    );
    eventually("it resolves the conflict", || (world.heard_by("api").len() == 2).then_some(()));
    world.sh("echo again >README; commit again");
    world.open("again");
    world.await_landed("api");
    assert_eq!(world.sh("git diff --name-only main^ main"), "README");
}

#[test]
fn a_submodules_files_in_the_persons_checkout_are_in_the_way_of_one_lane_only() {
    let world = with_submodule("");
    world.add_lane("api", "git rm -q sub; echo file >sub", &[]);
    assert!(
        text(&world.await_lane_with("api", "/reason/code", "target.busy")["reason"]["message"])
            .contains("would overwrite")
    );
    world.add_lane("other", "touch other", &[]);
    world.await_landed("other");
}

#[test]
fn litter_is_asked_about_and_a_tools_own_cache_is_not() {
    let world = World::for_lanes("", "check = 'true'");
    let cache = "mkdir -p .lint; echo '*' >.lint/.gitignore; touch .lint/CACHEDIR.TAG";
    world.add_lane("api", &format!("touch work README.orig nohup.out; {cache}"), &[]);
    assert_eq!(world.await_landed("api")["leftOut"], json!(["README.orig", "nohup.out"]));
    assert_eq!(world.files_on("main"), "README src/lib.rs work");
}
