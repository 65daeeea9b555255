//! What is read from the disk is what git says, however a repository keeps it.

use std::path::Path;
use std::process::Command;

use super::objects::{Objects, empty_tree_beside};
use super::refs;
use crate::work::git::entries::{Entry, between};

/// Two commits that differ in every way, with refs of every kind.
const HISTORY: &str = r#"
    mkdir -p a/b gone same; for file in a/b/c a.txt a0 becomes-folder gone/x run same/x; do echo 1 >$file; done
    git add .; git commit -qm One; git tag -am Tag first; git tag tree 'HEAD^{tree}'; git branch old; git branch main-2
    rm -r gone becomes-folder a; mkdir becomes-folder; echo 2 | tee becomes-folder/x a a.txt 'é "x' >a0; chmod +x run; ln -s run link
    git add .; git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),module"; git commit -qm Two
    git update-ref refs/remotes/origin/main HEAD; git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
    git symbolic-ref refs/heads/nowhere refs/heads/unborn"#;

fn sh(folder: &Path, script: &str) -> Option<String> {
    let mut command = Command::new("/bin/sh");
    command.args(["-ec", script]).current_dir(folder).env_clear().env("PATH", std::env::var("PATH").unwrap());
    command.env("HOME", folder.parent().unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    let output = command.output().unwrap();
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().into())
}

fn assert_reads_as_git(folder: &Path) {
    let git = |line: &str| sh(folder, &format!("git -c core.quotePath=false {line}"));
    for name in ["refs", "refs/heads/", "refs/heads/main", "refs/heads/mai", "refs/heads/Main", "refs/heads/main/x"] {
        let listed = refs::list(folder, name).unwrap();
        let listed = Vec::from_iter(listed.iter().map(|(name, id)| format!("{} {id}", name.display())));
        assert_eq!(Some(listed.join("\n")), git(&format!("for-each-ref --format='%(refname) %(objectname)' {name}")));
    }
    for name in ["HEAD", "refs/remotes/origin/HEAD", "refs/heads/main"] {
        assert_eq!(refs::link_of(folder, name).unwrap(), git(&format!("symbolic-ref -q {name}")));
    }
    assert_eq!(refs::head(folder).unwrap(), git("rev-parse -q --verify HEAD"));
    assert_eq!(refs::find(folder, "refs/heads/main/").unwrap(), None);

    let (objects, id) = (Objects::of(folder), |name: &str| git(&format!("rev-parse '{name}'")).unwrap());
    let (old, new) = (id("first^{commit}"), id("main"));
    assert_eq!(objects.commit(&id("first")).unwrap().unwrap().commit, old);
    assert_eq!(objects.tree_of(&old).unwrap(), id("first^{tree}"));
    for no_commit in [id("first^{tree}"), "1".repeat(40), "1".repeat(64)] {
        assert!(objects.commit(&no_commit).unwrap().is_none());
    }
    assert!(objects.is_straight_line(&old, &new) && !objects.is_straight_line(&new, &old));
    let blobs = [id("main:a0"), id("first:a0"), id("main:link")];
    let (contents, sizes) = (objects.contents(blobs.iter().map(|id| &**id)), objects.sizes([&*blobs[2]]));
    assert_eq!(
        blobs.each_ref().map(|id| contents.as_ref().unwrap()[id].clone()),
        [b"2\n".to_vec(), b"1\n".into(), b"run".into()]
    );
    assert_eq!(sizes.unwrap()[&blobs[2]], 3);
    assert!(objects.sizes([&*"1".repeat(new.len())]).is_err());

    for (before, after) in [(&old, &new), (&new, &id("first^{tree}")), (&empty_tree_beside(&new), &new)] {
        let absent = || Entry { mode: "000000".into(), object: "0".repeat(new.len()) };
        let lines = between(folder, before, after).unwrap().into_iter().map(|change| {
            let [before, after] = [change.before, change.after].map(|entry| entry.unwrap_or_else(absent));
            format!(":{} {} {} {} \0{}\0", before.mode, after.mode, before.object, after.object, change.path.display())
        });
        let of_git = git(&format!("diff-tree -r -z {before} {after}")).unwrap();
        assert_eq!(
            String::from_iter(lines),
            of_git.replace(" A\0", " \0").replace(" D\0", " \0").replace(" M\0", " \0")
        );
    }
}

/// `init` has the options of `git init`, and `then` gives the folder to read if it is not the first.
fn assert_for(init: &str, then: &str) {
    let top = tempfile::tempdir().unwrap();
    let first = top.path().join("first");
    std::fs::create_dir(&first).unwrap();
    let identity = "git config --global user.name A; git config --global user.email a@example.com";
    if sh(&first, &format!("{identity}; git init -qb main {init}")).is_none() {
        return assert!(init.contains("reftable"), "only a recent git has reftables");
    }
    let folder = sh(&first, &format!("{HISTORY}\n{then}")).expect(then);
    assert_reads_as_git(&first.join(folder));
}

#[test]
fn refs_and_objects_are_read_as_git_reads_them() {
    for init in ["", "--object-format=sha256", "--ref-format=reftable"] {
        for then in [
            "",
            "echo .git",
            "git gc -q; git branch -f old main",
            "git worktree add -q ../linked old; echo ../linked",
            "git checkout -q --detach old",
            "git checkout -q --orphan new",
            "git symbolic-ref refs/heads/alias refs/heads/main; git symbolic-ref HEAD refs/heads/alias",
            "git -c core.preferSymlinkRefs=true symbolic-ref HEAD refs/heads/old",
            "git clone -q --shared . ../borrower; echo ../borrower",
            "git tag -d tree >&2; git config uploadpack.allowFilter true; git clone -qn --filter=tree:0 \"file://$PWD\" ../partial; echo ../partial",
        ] {
            assert_for(init, then);
        }
    }
}

#[test]
fn a_lock_and_a_damaged_ref_are_no_refs() {
    assert_for("", "cd .git/refs/heads; cp old other.lock; : >empty; echo junk >junk");
}
