//! A change cannot configure its reviewer.

use crate::support::*;

/// Reviews the project, with a reviewer that prints each file and link in its folder. Gives the report and that list.
fn review(world: &World) -> (Value, String) {
    let list =
        r"find . -name .git -prune -o -type l -printf '%P -> %l\n' -o -type f -printf '%P: ' -exec tail -n1 {} \;";
    let report = world.json(&["review", "--focus", &format!("@sh {list} | sort\n@say VERDICT: SHIP")], Exit::Success);
    let files = text(&report["reviews"][0]["reply"]).split_once("[exit 0]").unwrap().0.to_owned();
    (report, files)
}

#[test]
fn a_reviewer_has_the_bases_instructions_and_no_settings() {
    let world = World::with_repository("[harness.mine]\nargv = ['mine']\nsettings_files = ['mine.conf']");
    world.sh(r"mkdir -p .claude/rules docs
        echo old | tee .claude/settings.json .claude/rules/a.md GEMINI.md docs/style.md docs/deep.md docs/linked.md
        printf 'See **@docs/style.md**, @docs/missing.md and [more](docs/linked.md#top).\nold\n' >AGENTS.md
        printf '@deep.md\nold\n' >docs/style.md
        ln -s AGENTS.md CLAUDE.md
        commit base
        git checkout -qb work
        mkdir -p src/.codex .opencode/plugins
        echo new | tee AGENTS.md src/Claude.md .claude/rules/a.md .claude/rules/b.md .claude/settings.json .mcp.json \
            src/.codex/config.toml .opencode/plugins/p.js mine.conf src/lib.rs docs/style.md docs/deep.md \
            docs/missing.md docs/linked.md docs/other.md
        rm GEMINI.md
        ln -s docs .qwen");
    let (report, files) = review(&world);
    let expected = ".claude/rules/a.md: old\nAGENTS.md: old\nCLAUDE.md -> AGENTS.md\nGEMINI.md: old\nREADME: shop\n\
        docs/deep.md: old\ndocs/linked.md: old\ndocs/other.md: new\ndocs/style.md: old\nsrc/lib.rs: new\n";
    assert_eq!(files, expected);
    let withheld = [
        ".claude/settings.json",
        ".mcp.json",
        ".opencode/plugins/p.js",
        ".qwen",
        "mine.conf",
        "src/.codex/config.toml",
    ];
    assert_eq!(report["withheld"], json!(withheld));
    assert_eq!(report["fromBase"].as_array().unwrap().len(), 9, "{report}");

    assert_eq!(world.sh(&format!("git show {}:.mcp.json", text(&report["snapshot"]))), "new");
    let session = text(&report["reviews"][0]["session"]);
    assert!(world.prompts(session)[0].contains("+++ b/.mcp.json"));
    let opened = world.frames(session).into_iter().find(|frame| frame["method"] == "session/new").unwrap();
    assert_eq!(opened["params"]["_meta"]["claudeCode"]["options"]["strictMcpConfig"], true);
}

#[test]
fn no_link_leads_a_reviewer_to_the_changes_instructions() {
    let world = World::with_repository("");
    world.sh(r"mkdir -p .claude docs guides .github notes
        echo old | tee docs/agents.txt guides/a.md .github/copilot-instructions.md notes/n.md
        ln -s docs/agents.txt AGENTS.md
        ln -s ../guides .claude/rules
        printf '@notes/n.md\nold\n' >QWEN.md
        commit base
        git checkout -qb work
        mkdir evil
        echo new | tee guides/a.md guides/b.md evil/agents.txt evil/copilot-instructions.md
        rm -r docs .github notes
        ln -s evil docs
        ln -s evil .github
        ln -s evil/agents.txt CLAUDE.md
        echo new >notes");
    let expected = ".claude/rules -> ../guides\n.github/copilot-instructions.md: old\nAGENTS.md -> docs/agents.txt\n\
        QWEN.md: old\nREADME: shop\ndocs/agents.txt: old\nevil/agents.txt: new\nevil/copilot-instructions.md: new\n\
        guides/a.md: old\nnotes/n.md: old\nsrc/lib.rs: fn old() {}\n";
    assert_eq!(review(&world).1, expected);
}

#[test]
fn the_changes_attributes_do_not_convert_the_bases_instructions() {
    let world = World::with_repository("");
    world.sh(r"echo old >AGENTS.md
        commit base
        git checkout -qb work
        echo '*.rs text' >src/.gitattributes
        echo 'AGENTS.md working-tree-encoding=UTF-16' >.gitattributes
        printf '\377\376o\0l\0d\0\n\0' >AGENTS.md");
    let (report, files) = review(&world);
    assert_eq!(files, "AGENTS.md: old\nREADME: shop\nsrc/.gitattributes: *.rs text\nsrc/lib.rs: fn old() {}\n");
    assert_eq!(report["fromBase"], json!([".gitattributes"]));
}

#[test]
fn every_document_that_the_instructions_lead_to_is_the_bases_and_code_is_not() {
    let world = World::with_repository("");
    world.sh("mkdir docs
        documents='docs/a.md docs/RULES docs/é+.md docs/g.md docs/i.md docs/j.md docs/linked.md docs/imported.md'
        echo old | tee $documents Makefile
        echo '[l](linked.md) @imported.md' >docs/g.md
        echo '[a](/docs/a.md) [r](docs/RULES) [e](docs/%C3%A9%2B.md) [g](docs/g.md?plain=1) 参照@docs/i.md
            @docs/j.md。次に @src/ [code](src/lib.rs) [make](Makefile)' >AGENTS.md
        commit base
        git checkout -qb work
        echo new | tee $documents Makefile src/lib.rs");
    let files = review(&world).1;
    let changed: Vec<_> = files.lines().filter(|line| line.ends_with(": new")).collect();
    assert_eq!(changed, ["Makefile: new", "src/lib.rs: new"]);
}

#[test]
fn the_gate_names_those_files_and_what_a_reviewer_was_denied() {
    let world = World::with_repository("");
    world.sh("echo new | tee AGENTS.md .mcp.json");
    let printed =
        world.run(&["review", "--focus", "@ask execute cargo test\n@say VERDICT: SHIP"]).exits(Exit::Success).stdout;
    for part in ["it was denied: cargo test\n", "base's version of: AGENTS.md\n", "did not have: .mcp.json\n"] {
        assert!(printed.contains(part), "{printed}");
    }
}

#[test]
fn a_home_inside_the_checkout_is_refused_for_a_change_to_such_files() {
    let world = World::with_repository("");
    world.sh("echo new >AGENTS.md");
    let home = world.project().join(".home");
    let run = |arguments: &[&str]| Running::spawn(world.command(arguments).env("LANEMUX_HOME", &home), b"").wait();
    let refused = run(&["--json", "review", "-m", "demo"]);
    run(&["hub", "stop"]).exits(Exit::Success);
    assert_eq!(refused.exits(Exit::Usage).error()["code"], "usage.home_in_checkout");
}
