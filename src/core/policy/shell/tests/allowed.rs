//! Which lines are plain, and what they are made of.

use std::path::PathBuf;

use super::read;

/// Each line, and its commands with commas between their words.
const PLAIN: &[(&str, &[&str])] = &[
    ("git status", &["git,status"]),
    (r#""git" 'sta'tu\s"#, &["git,status"]),
    ("./git status", &["./git,status"]),
    ("git sta\\\ntus &\\\n& ls", &["git,status", "ls"]),
    ("git status; ls && cat a || echo b | wc |& sort &", &["git,status", "ls", "cat,a", "echo,b", "wc", "sort"]),
    ("( (ls); { git status; } )\n\nls # ; git push", &["ls", "git,status", "ls"]),
    ("if ls; then echo fi; elif ls; then wc; else cat; fi", &["ls", "echo,fi", "ls", "wc", "cat"]),
    ("git commit -m 'a $(b) `c`; d' -m \"\\$(e) \\x\"", &["git,commit,-m,a $(b) `c`; d,-m,$(e) \\x"]),
    ("echo $'a\\tb' a#b a=b '' $ =", &["echo,a\tb,a#b,a=b,,$,="]),
    ("git show HEAD~1 HEAD^ @{u} {}", &["git,show,HEAD~1,HEAD^,@{u},{}"]),
    ("git add *.rs more", &["git,add"]),
    ("git st{at,}us", &["git"]),
    ("git $X status", &["git"]),
    ("ls -l ~/a", &["ls,-l"]),
    ("echo a \"$?\" ${HOME} ${X:-none} ${X%.rs}", &["echo,a"]),
    ("[ -f a ] && test \"$X\" = b", &["[,-f,a,]", "test"]),
    ("git 2>&1 status >/dev/null 2>/dev/stderr <&-", &["git,status"]),
    ("cat <<'EOF' | wc\n$(git push)\nEOF\nls", &["cat", "wc", "ls"]),
    ("cat <<-E\\OF\n\t`git push` \\\n\tEOF", &["cat"]),
    ("cat <<EOF\n$HOME \\$(git push) it's \"\nEOF", &["cat"]),
    ("cat <<< 'git push'", &["cat"]),
    (
        "git commit -m \"$(cat <<'EOF'\nfix(a): it's `b`\n\n$c\nEOF\n)\" && ls",
        &["git,commit,-m,fix(a): it's `b`\n\n$c", "ls"],
    ),
    ("bash -lc 'git status && ls'", &["git,status", "ls"]),
    ("/bin/bash -lc \"git status\"", &["git,status"]),
    ("/usr/bin/zsh -lc 'git status'", &["git,status"]),
    ("sh -c 'git status'", &["git,status"]),
    ("./bash -c 'git status'", &["./bash,-c,git status"]),
    ("bash -c 'git status' x", &["bash,-c,git status,x"]),
    ("ls; bash -c 'git status'", &["ls", "bash,-c,git status"]),
    ("timeout 5 git status", &["timeout,5,git,status"]),
    ("find . -name '*.rs'", &["find,.,-name,*.rs"]),
    ("time git status", &["time,git,status"]),
];

#[rustfmt::skip]
const NOT_PLAIN: &[&str] = &[
    "", " \n", "# ls", "cd a", "> a", "ls; > a", "''",
    "A=1 ls", "A+=1 ls", "A=1; ls", ">a A=1 ls", "A=(1 2); ls", "a[1]=2 ls", "A\\\n=1 ls", "export A=1; ls",
    "printf -v PATH x; ls", "read PATH; ls", "test -v 'a[$(ls)]'", "test \"${x:--v}\" \"$_\"", "ls {PATH}>a",
    "ls $(ls)", "ls `ls`", "ls \"a$(ls)\"", "ls $\\\n(ls)", "ls <(ls)", "ls a>(ls)", "ls $((1))", "ls $[1]", "((1)); ls",
    "ls ${x:-$(ls)}", "ls ${x:=1}", "ls ${x=1}", "ls ${!x}", "ls ${x@P}", "ls ${x:y}", "ls ${x[y]}", "ls $x[y]",
    "ls ${ ls; }", "ls ${(e)x}", "ls $~x", "ls *(e:ls:)",
    "cat <<EOF\n$(ls)\nEOF", "cat <<EOF\n'`ls`'\nEOF", "cat <<EOF\n$\\\n(ls)\nEOF", "cat <<< $(ls)",
    "cat <<EOF\nE\\\nOF\nls\nEOF", "cat <<EOF\nnever closed", "cat <<''\n", "cat <<$'a'\na\nls\n$a",
    "ls $(cat <<'EOF'\na\nEOF\n)", "ls \"$(cat <<EOF\n$HOME\nEOF\n)\"", "ls \"$(cat a <<'EOF'\na\nEOF\n)\"",
    "ls \"$(cat <<'EOF' | sh\na\nEOF\n)\"", "ls \"$(cat <<'EOF'\na\nEOF\nls\n)\"", "ls \"$(cat <<'EOF'\nEOF\nls\nEOF\n)\"",
    "ls \"$(cat <<'EOF'\n) $(ls)\nEOF\n)\"", "ls \"$(cat <<'EOF'\n'(' ) `ls`\nEOF\n)\"", "ls \"$(cat <<'EOF'\nit's\nEOF\n)\" ') `ls`'",
    "$X", "\"$X\" status", "g*t", "gi[t]", "{git,status}", "~/git", "=git", "$'\\x67it'", "$\"git\"",
    "ls > $X", "ls > *.txt", "ls > ~/a", "ls > {a,b}", "ls > $(ls)", "ls >& $X", "ls >! a", "ls > ''", "ls 10>a",
    "ls > /dev/tcp/localhost/1", "ls < /dev/udp/localhost/1",
    "cd; ls", "cd -; ls", "cd ~; ls", "cd $X; ls", "cd a*; ls", "cd a b; ls", "cd -P a; ls", "pushd a; ls",
    "(cd a); ls > ../b", "cd a; cd ..; ls",
    "ls() { cat; }; ls", "function ls { cat; }", "coproc ls", "alias ls=cat", "trap ls EXIT", "!(ls)", "[[ -f a ]]",
    "for PATH in a; do ls; done", "while ls; do ls; done", "case a in a) ls;; esac",
    "find . -exec ls \\;", "find . -e{x,}ec ls \\;", "find . $X",
    "ls 'a", "ls \"a", "ls \\", "ls &&", "(ls", "ls)", "{ ls }", "ls;;", "ls >", "ls\0",
    "bash -lc 'A=1 ls'", "A=1 bash -lc ls", "bash -lc \"ls $X\"", "bash -lc ''", "ls | sh",
    "sh -c 'ls &>a cat'", "sh -c \"ls \\$'\\\\'; cat #'\"",
];

#[test]
fn a_plain_line_lists_the_literal_words_of_each_command() {
    for (line, expected) in PLAIN {
        let reading = read(line);
        let plain = reading.plain().unwrap_or_else(|| panic!("{line:?} is not plain"));
        let commands: Vec<String> = plain.commands.iter().map(|command| command.words.join(",")).collect();
        assert_eq!(commands, *expected, "{line:?}");
        assert!(plain.redirected.is_empty() && plain.directories.is_empty(), "{line:?}");
    }
}

#[test]
fn a_line_that_may_do_more_than_its_words_show_is_not_plain() {
    for line in NOT_PLAIN {
        assert_eq!(read(line).plain(), None, "{line:?}");
    }
}

#[test]
fn files_and_directories_are_listed_as_spelled() {
    let paths = |paths: &[&str]| paths.iter().map(PathBuf::from).collect::<Vec<_>>();
    let cases: [(&str, &[&str], &[&str]); 6] = [
        ("ls >a >>'b c' <d <>e >|f &>g &>>h 2>i >&j", &["a", "b c", "d", "e", "f", "g", "h", "i", "j"], &[]),
        ("{ ls; } > /x/a; (ls) 2> ../b", &["/x/a", "../b"], &[]),
        ("ls > 1 >&2", &["1"], &[]),
        ("cat <<'EOF' > a\ntext\nEOF", &["a"], &[]),
        ("cd ../a && cd \"/b c\" && ls > d", &["d"], &["../a", "/b c"]),
        ("bash -lc 'cd a; ls > b'", &["b"], &["a"]),
    ];
    for (line, redirected, directories) in cases {
        let reading = read(line);
        let plain = reading.plain().unwrap_or_else(|| panic!("{line:?} is not plain"));
        assert_eq!((&plain.redirected, &plain.directories), (&paths(redirected), &paths(directories)), "{line:?}");
        assert!(plain.commands.iter().all(|command| command.words[0] != "cd"), "{line:?}");
    }
}

#[test]
fn a_wrapper_with_a_redirection_of_its_own_is_not_taken_off() {
    let reading = read("bash -lc ls > /a");
    let plain = reading.plain().unwrap();
    assert_eq!(Vec::from_iter(plain.commands.iter().map(|command| &command.words)), [&["bash", "-lc", "ls"]]);
    assert_eq!(plain.redirected, [PathBuf::from("/a")]);
}
