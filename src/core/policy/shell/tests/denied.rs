//! What a deny rule finds.

use super::{is_allowed, read, words};

#[rustfmt::skip]
const PUSHES: &[&str] = &[
    "git push", "git push origin main", "'git' \"pu\"sh", "g\\it pu\\\nsh", "git $'push'", "/usr/bin/git push", "GIT push",
    "~/bin/git push", "git-push", "A=1 git push", ">a git 2>&1 push", "git >&-push", "git {fd}>a push",
    "ls; git push", "ls && git push", "false || git push", "ls | git push", "ls & git push", "ls # a \\\ngit push",
    "( (git push) )", "{ git push; }", "! git push", "if git push; then ls; fi", "if false; then ls; else git push; fi",
    "for a in b; do git push; done", "for ((i = 0; i < 1; i++)); do git push; done", "until git push; do ls; done",
    "case a in (b|c) ls;; a) git push; esac", "f() { git push; }; f", "function f { git push; }; f", "coproc git push",
    "echo $(git push)", "echo \"a `git push`\"", "echo `echo \\`git push\\``", "cat <(git push)", "ls > >(git push)",
    "A=$(git push)", "A=(b $(git push))", "echo ${a:-$(git push)}", "echo \"${a:-\"$(git push)\"}\"",
    "echo $((1 + $(git push)))", "(( $(git push) ))", "[[ -n $(git push) ]]", "[[ a < b ]] && git push",
    "for a in $(git push); do ls; done", "case $(git push) in a) ls;; esac", "echo $(case a in a) git push;; esac)",
    "echo $(ls # )\ngit push)", "ls > \"a$(git push)\"",
    "cat <<EOF\n'$(git push)'\nEOF", "cat <<A; git push\nb\nA", "cat <<A $(git push)\nb\nA", "cat <<'A'\nb\\\nA\ngit push",
    "bash <<'EOF'\ngit push\nEOF", "sh -s a <<EOF\ngit push\nEOF", "bash <<< 'git push'", "env bash <<< 'git push'",
    "source /dev/stdin <<< 'git push'", "trap 'git push' EXIT", "alias p='git push'",
    "env git push", "env -u A B=1 git push", "env -S 'git push'", "env -u git -Sgit push", "env --unset A -- git push",
    "sh -c 'git push'", "bash -lc 'ls; git push'", "bash -eo pipefail -c 'git push' a", "bash -c -- 'git push'",
    "bash -c \"git push $A\"", "bash -c 'sh -c \"git push\"'", "eval git push", "eval 'ls;' git push", "exec -a b git push",
    "command git push", "builtin eval git push", "time git push", "time -p A=1 git push", "timeout -k 1 5 git push",
    "timeout --sig KILL 5s git push", "nice -n 5 git push", "nice -5 git push", "nohup git push", "setsid -w git push",
    "stdbuf -o L -eL git push", "sudo -Eu me A=1 git push", "doas -u me git push", "su - me -c 'git push'",
    "echo a | xargs -n 1 git push", "echo a | xargs -I{} git push {}", "echo a | xargs sh -c 'git push'",
    "find . -exec ls {} + -exec git push \\;", "watch -n 1 'git push'", "watch -x git push", "flock a git -c b=c push",
    "flock -w 5 a -c 'git push'", "busybox sh -c 'git push'", "env nice timeout 5 env git push",
    "git -C a push", "git -c a=b --no-pager push", "git --git-dir=a --work-tree b push", "git -C \"$A\" push",
];

#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "git status", "git", "git pushy", "gitk push", "git commit -m push", "git log --grep push", "git stash push",
    "git --no-pager stash push", "git -C push status", "echo git push", "echo 'git push'", "echo '$(git push)'",
    "echo \"\\$(git push)\"", "ls # git push", "cat <<'EOF'\n$(git push)\nEOF", "cat <<EOF\ngit push\nEOF",
    "git commit -m \"$(cat <<'EOF'\nDon't (ever) `git push`\nEOF\n)\"", "git add $A", "git -C \"$A\" status", "git log-$A",
    "command -v git push", "timeout 5 echo git push", "echo a | xargs -0 echo git push", "echo a | xargs git add",
    "find . -name git -exec echo git push \\;", "bash script.sh git push", "bash -c 'echo $0 $1' git push",
    "bash --version", "source ~/env.sh", "~/bin/cargo test", "for git in push; do ls; done", "A=(git push)",
    "echo $((1 << 2)) ${#A} ${A//b/c}", "[[ $A =~ ^(b|c)$ ]]", "case git in git) ls;; esac", "printf '[%s] `a`' b",
];

#[rustfmt::skip]
const COMPUTED_ARGUMENTS: &[&str] = &[
    "git $A", "git \"$A\"", "git pu{sh,}", "git pus?", "git $(echo push)", "git $'\\x70ush'", "git $A push", "git -C $A",
    "git \"$@\"", "git {-p,push}", "echo push | xargs git", "echo push | xargs -I % git %", "find push -exec git {} \\;",
    "alias g=git", "f() { git \"$1\"; }; f push",
];

#[rustfmt::skip]
const UNCERTAIN: &[&str] = &[
    "$A push", "$(echo git) push", "g?t push", "{git,push}", "env $A", "timeout $A ls", "eval \"$A\"", "bash -c \"ls $A\"",
    "echo git push | sh", "echo git push | bash -s", "echo git push | sh 3<<< ls", "bash < a", "bash <(echo git push)",
    "source <(echo git push)", "echo git push | xargs env", "echo git push | xargs -I{} sh -c {}", "env -S 'git\\_push'",
    "git -c alias.p=push p", "hash -p /bin/git g; g push", "a[1 + 1]=b git push", "A='b[$(git push)]'; echo $((A))",
    "let 'a[$(git push)]'", "echo ${A@P}", "echo \"${A:-'$(git push)'}\"", "echo $((git push) )", "sh -c '((git push))'",
    "echo $(cat <<A\nA)\ngit push\nA\n)", "git push\n)", "echo 'a",
    "cat <<A; [[ b &&\nA\nc ]]\ngit push\nA", "cat <<A; b=(\nA\n)\ngit push\nA",
];

#[test]
fn a_denied_command_is_found_wherever_it_stands() {
    for line in PUSHES {
        let reading = read(line);
        assert!(reading.contains(&words("git push")) && reading.may_contain(&words("git push")), "{line:?}");
        assert!(!is_allowed(&reading, &["git status", "ls", "echo", "cat", "false"]), "{line:?}");
    }
}

#[test]
fn a_line_that_only_mentions_it_is_not_suspected() {
    for line in HARMLESS {
        let reading = read(line);
        assert!(!reading.is_uncertain(), "{line:?}");
        assert!(!reading.contains(&words("git push")) && !reading.may_contain(&words("git push")), "{line:?}");
    }
}

#[test]
fn a_computed_argument_casts_doubt_only_on_its_own_program() {
    for line in COMPUTED_ARGUMENTS {
        let reading = read(line);
        assert!(!reading.contains(&words("git push")) && reading.may_contain(&words("git push")), "{line:?}");
        assert!(!reading.may_contain(&words("cargo publish")), "{line:?}");
    }
}

#[test]
fn a_line_that_may_run_anything_is_uncertain() {
    for line in UNCERTAIN {
        let reading = read(line);
        assert!(reading.is_uncertain() && reading.may_contain(&words("cargo publish")), "{line:?}");
        assert_eq!(reading.plain(), None, "{line:?}");
    }
}

#[test]
fn options_and_flags_match_in_any_place() {
    // The rule, the line, whether it contains the rule, and whether it may.
    let cases = [
        ("cargo publish", "cargo +nightly publish", true, true),
        ("cargo publish", "cargo --color never -q publish", true, true),
        ("cargo publish", "cargo +nightly test publish", false, false),
        ("kubectl delete pod", "kubectl -n delete delete --now pod", true, true),
        ("git push --force", "git push origin main --force", true, true),
        ("git push --force", "git push --force-with-lease", false, false),
        ("git push --force", "git fetch --force", false, false),
        ("git push --force", "git push --forc", false, true),
        ("git push --force", "git push origin \"$A\"", false, true),
        ("git push -f", "git push -uf origin", true, true),
        ("git log --output", "git log --output=a", true, true),
        ("git commit --no-verify", "git commit -m \"$(cat a)\"", false, false),
        ("rm -rf", "rm -f a -vr", true, true),
        ("rm -rf", "rm -f *.o", false, false),
        ("rm -rf ~", "rm -fr a ~", true, true),
        ("find -delete", "find . -depth -type l", false, false),
        ("rm", "ls | xargs rm", true, true),
        ("sudo", "env sudo ls", true, true),
        ("./deploy.sh", "/a/deploy.sh now", true, true),
        ("bash", "bash -lc ls", false, false),
        ("bash", "bash -c ls", true, true),
        ("bash", "bash -lc 'bash a.sh'", true, true),
    ];
    for (rule, line, contains, may_contain) in cases {
        let (reading, rule) = (read(line), words(rule));
        assert_eq!((reading.contains(&rule), reading.may_contain(&rule)), (contains, may_contain), "{rule:?} {line:?}");
    }
}
