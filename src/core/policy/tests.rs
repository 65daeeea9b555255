use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::*;
use crate::api::wire::McpTool;
use crate::base::path_names::Names;

/// `/repo` is a checkout, and `/repo/out` a link to `/etc`.
struct Fixture;

impl crate::core::files::Files for Fixture {
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        for part in path {
            match part.to_str() {
                Some("..") => real = real.parent()?.into(),
                Some("out") if real == Path::new("/repo") => real = "/etc".into(),
                _ => real.push(part),
            }
        }
        Some(real)
    }

    fn is_present(&self, path: &Path) -> bool {
        path == Path::new("/repo/.git")
    }
}

/// Judges a request of a session in `/repo/src`, and gives `allow`, `deny` or `ask`.
fn judge(policy: Policy, allow: &[&str], deny: &[&str], action: Action) -> &'static str {
    let parse = |rules: &[&str]| rules.iter().map(|rule| rule.parse().unwrap()).collect::<Vec<Rule>>();
    let (allow, deny) = (parse(allow), parse(deny));
    let settings = BTreeSet::from([".git", ".agent", ".github/skills"].map(String::from));
    let bounds = Bounds {
        files: &Fixture,
        cwd: Path::new("/repo/src"),
        workplaces: vec![Path::new("/repo/src")],
        added: vec![Path::new("/data")],
        temporary: Path::new("/tmp"),
        not_temporary: vec![Path::new("/tmp/home")],
        lanemux: &["/data/lanemux".into()],
        settings: &Names::new(&settings),
    };
    let permits = Permits { policy, allow: allow.iter().collect(), deny: deny.iter().collect(), grants: &[], bounds };
    match permits.judge(&action) {
        Ruling::Allow(_) => "allow",
        Ruling::Deny(_) => "deny",
        Ruling::Ask => "ask",
    }
}

fn command(line: &str) -> Action {
    Action { kind: ToolKind::Execute, command: Some(line.into()), ..Action::default() }
}

#[test]
fn edits_reach_the_checkout_added_directories_and_the_temporary_one() {
    let edit = |paths: &[&str]| {
        let paths = paths.iter().map(PathBuf::from).collect();
        judge(Policy::Edits, &[], &[], Action { kind: ToolKind::Edit, paths, ..Action::default() })
    };
    for path in ["lib.rs", "../README", "/repo/.github/workflows/ci.yml", "/repo/.gitignore", "/data/a", "/tmp/a"] {
        assert_eq!(edit(&[path]), "allow", "{path}");
    }
    let outside = ["../../etc/passwd", "/repository/a", "/repo/out/passwd", "~/.bashrc", "/tmp/home/.bashrc"];
    let protected = ["/repo", "/repo/.git", "/repo/.GIT/hooks/x", ".agent/a", "/repo/.github", "/data/lanemux/a"];
    for path in outside.into_iter().chain(protected) {
        assert_eq!(edit(&[path]), "ask", "{path}");
        assert_eq!(edit(&["lib.rs", path]), "ask", "{path}");
    }
    assert_eq!(edit(&[]), "ask");
}

#[test]
fn a_read_is_allowed_only_within_the_bounds() {
    for kind in [ToolKind::Read, ToolKind::Search] {
        let read = |paths: &[&str]| Action {
            kind: kind.clone(),
            paths: paths.iter().map(PathBuf::from).collect(),
            ..Action::default()
        };
        let rulings = |action: Action| {
            [Policy::ReadOnly, Policy::Ask, Policy::Edits, Policy::All]
                .map(|policy| judge(policy, &[], &[], action.clone()))
        };
        for paths in [&[][..], &["lib.rs", "/repo/.git/HEAD", "/data/a", "/tmp/a", "/repo"]] {
            assert_eq!(rulings(read(paths)), ["allow"; 4], "{paths:?}");
        }
        let outside = ["/tmp/home/.ssh/id", "~/.ssh/id", "/repo/out/passwd", "../../etc", "/data/lanemux/a", "/"];
        let cut = Action { truncated: true, ..read(&["lib.rs"]) };
        let address = Action { urls: vec!["https://example.com/".into()], ..read(&[]) };
        for action in outside.map(|path| read(&["lib.rs", path])).into_iter().chain([cut, address]) {
            assert_eq!(rulings(action.clone()), ["deny", "ask", "ask", "allow"], "{action:?}");
        }
    }
}

#[test]
fn a_name_that_could_be_another_servers_is_denied_but_not_allowed_by_the_rule_for_a_server() {
    let joined = |joined: &str| McpTool::Joined { joined: joined.into() };
    let split_early = McpTool::Named { server: "db".into(), tool: "admin__drop".into() };
    for tool in [joined("db_admin_drop_table"), joined("db-admin-drop"), split_early] {
        let action = Action { mcp: Some(tool), ..Action::default() };
        assert_eq!(judge(Policy::Ask, &["mcp:db"], &[], action.clone()), "ask", "{action:?}");
        assert_eq!(judge(Policy::All, &[], &["mcp:db"], action.clone()), "deny", "{action:?}");
    }
    let spelt_out = Action { mcp: Some(joined("db_list_tables")), ..Action::default() };
    assert_eq!(judge(Policy::Ask, &["mcp:db/list_tables"], &[], spelt_out), "allow");
}

#[test]
fn a_fetch_that_names_no_address_asks_if_a_host_is_denied() {
    let fetch = Action { kind: ToolKind::Fetch, ..Action::default() };
    assert_eq!(judge(Policy::All, &[], &["fetch:example.com"], fetch.clone()), "ask");
    assert_eq!(judge(Policy::All, &[], &["git push"], fetch), "allow");
}

#[test]
fn a_command_is_allowed_only_if_all_of_it_is() {
    for (line, ruling) in [
        ("cargo test --all", "allow"),
        ("cargo test 2>&1 | tail -5 && git status", "allow"),
        ("cd /repo && cargo test >/tmp/log", "allow"),
        ("cargo test >log", "allow"),
        ("cargo testy", "ask"),
        ("cargo test; rm -rf /", "ask"),
        ("./cargo test", "ask"),
        ("A=1 cargo test", "ask"),
        ("cargo test $(whoami)", "ask"),
        ("cargo test >/etc/passwd", "ask"),
        ("cargo test >/repo/out/passwd", "ask"),
        ("tail </etc/shadow", "ask"),
        ("cd /repo/.git && cargo test >config", "ask"),
        ("cd /elsewhere && cargo test", "ask"),
        ("git status && git push", "deny"),
        ("env A=1 /usr/bin/git -C x push", "deny"),
    ] {
        let allow = ["cargo test", "tail", "git"];
        assert_eq!(judge(Policy::Edits, &allow, &["git push"], command(line)), ruling, "{line}");
    }
    let elsewhere = Action { directory: Some("/elsewhere".into()), ..command("cargo test") };
    assert_eq!(judge(Policy::Edits, &["cargo test"], &[], elsewhere), "ask");
}

#[test]
fn what_a_deny_rule_may_have_missed_asks_even_under_all() {
    let titled = Action { kind: ToolKind::Execute, title: "git status".into(), ..Action::default() };
    let cut = Action { truncated: true, ..command("git status") };
    for action in [command("$GIT push"), command("git $VERB"), command("git status 'unclosed"), titled, cut] {
        assert_eq!(judge(Policy::All, &["git"], &["git push"], action.clone()), "ask", "{action:?}");
        assert_eq!(judge(Policy::ReadOnly, &["git"], &["git push"], action.clone()), "deny", "{action:?}");
        assert_eq!(judge(Policy::All, &[], &[], action.clone()), "allow", "{action:?}");
    }
}

#[test]
fn rules_beat_the_policy_and_never_answer_a_question() {
    assert_eq!(judge(Policy::ReadOnly, &["cargo test"], &[], command("cargo test")), "allow");
    let reading = Action { kind: ToolKind::Read, ..command("cat .env") };
    assert_eq!(judge(Policy::All, &[], &["cat"], reading), "deny");
    let question = Action { kind: ToolKind::Question, ..command("cargo test") };
    for policy in [Policy::ReadOnly, Policy::All] {
        assert_eq!(judge(policy, &["cargo test"], &[], question.clone()), "ask");
    }
}

#[test]
fn tools_and_hosts_are_matched_whole() {
    let named = |server: &str, tool: &str| McpTool::Named { server: server.into(), tool: tool.into() };
    let joined = |joined: &str| McpTool::Joined { joined: joined.into() };
    for (tool, ruling) in [
        (named("my-db", "query"), "allow"),
        (named("my_db", "query"), "allow"),
        (joined("my_db_query"), "allow"),
        (named("my-db", "drop"), "deny"),
        (joined("my-db_drop"), "deny"),
        (named("my-dbs", "query"), "ask"),
        (joined("my-dbé"), "ask"),
    ] {
        let action = Action { mcp: Some(tool.clone()), ..Action::default() };
        assert_eq!(judge(Policy::Ask, &["mcp:my-db"], &["mcp:my-db/drop"], action), ruling, "{tool:?}");
    }
    for (url, ruling) in [
        ("https://DOCS.rs:443/a", "allow"),
        ("https://docs.rs.example.org/", "ask"),
        ("https://docs.rs@example.org/", "ask"),
        ("https://example.org\\@docs.rs/", "ask"),
        ("https://example.com./", "deny"),
        ("https://docs.rs@www.example.com/", "deny"),
    ] {
        let action = Action { kind: ToolKind::Fetch, urls: vec![url.into()], ..Action::default() };
        assert_eq!(judge(Policy::Ask, &["fetch:docs.rs"], &["fetch:example.com"], action), ruling, "{url}");
    }
}

#[test]
fn a_malformed_rule_is_named_and_a_sound_one_survives_storing() {
    let malformed = [
        "",
        "  ",
        "''",
        "git 'push",
        "git push && ls",
        "git *",
        "Bash(git push:*)",
        "A=1 make",
        "'git push'",
        "mcp:",
        "mcp:a/",
        "mcp:a/b/c",
        "fetch:",
        "fetch:https://a.b",
        "fetch:*.a.b",
        "http:x",
        "git\u{a0}push",
        "git –force",
        "a\nb",
    ];
    for rule in malformed {
        assert!(rule.parse::<Rule>().is_err_and(|why| why.starts_with("the rule `")), "{rule:?}");
    }
    for rule in ["git  push", "npm run test:unit", "git commit -m 'a; b'", r"echo it\'s a=b", "mcp:a/b", "fetch:A.b."] {
        let rule: Rule = rule.parse().unwrap();
        assert_eq!(rule.to_string().parse(), Ok(rule));
    }
}

#[test]
fn updating_a_ref_is_known_to_write() {
    let rule = Rule::Command(vec!["git".into(), "update-ref".into()]);
    assert_eq!(effect_of(&rule), Some(crate::api::wire::Effect::Writing));
}
