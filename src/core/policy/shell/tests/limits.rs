//! Long and deeply nested lines.

use super::super::script::{MAX_BYTES, MAX_DEPTH};
use super::{read, words};

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!("{}git push{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn a_line_is_read_up_to_the_limit_of_its_length() {
    let mut line = format!("git push {}", "a".repeat(MAX_BYTES - "git push ".len()));
    assert!(read(&line).plain().is_some() && read(&line).contains(&words("git push")));
    line.push('a');
    assert!(read(&line).plain().is_none() && read(&line).is_uncertain());
}

#[test]
fn a_line_is_read_up_to_the_limit_of_its_depth() {
    let layers = [
        ("( ", " )", true),
        ("{ ", "; }", true),
        ("if ls; then ", "; fi", true),
        ("env ", "", true),
        ("eval ", "", true),
        ("echo $(", ")", false),
        ("echo \"$(", ")\"", false),
        ("cat <(", ")", false),
        ("f() { ", "; }", false),
        ("while ls; do ", "; done", false),
    ];
    for (open, close, is_plain) in layers {
        let deepest = read(&nested(open, close, MAX_DEPTH));
        assert!(deepest.contains(&words("git push")) && !deepest.is_uncertain(), "{open}");
        assert_eq!(deepest.plain().is_some(), is_plain, "{open}");
        let too_deep = read(&nested(open, close, MAX_DEPTH + 1));
        assert!(too_deep.is_uncertain() && too_deep.plain().is_none(), "{open}");
    }
}

/// If any of these took quadratic time or a frame of stack for each repeat, the test would not end.
#[test]
fn no_repeated_piece_hides_a_command_or_exhausts_the_reader() {
    #[rustfmt::skip]
    let pieces = [
        "(", "( ", "((", "{ ", "$(", "$((", "${a:-", "\"$(", "$[", "`", "a=(", "a[", "{a,", "[[ ! ", "! ", "if ", "f() ",
        "case a in a) ", "coproc ", "eval ", "env ", "env -S ", "xargs ", "find -exec ", "sh -c ", "a;", "a|", "a&&", "\n",
        "\\\n", "''", "a=", "~", ">a ", "cat <<E ", "cat <<E\nE\n", "cat <<E\n$(", "git -a ", "alias a=b;", "`a`",
    ];
    for piece in pieces {
        let end = "\ngit push";
        let line = piece.repeat((MAX_BYTES - end.len()) / piece.len()) + end;
        assert!(read(&line).may_contain(&words("git push")), "{piece:?}");
    }
}

#[test]
fn an_error_deep_inside_is_found_without_backtracking() {
    for (open, close) in
        [("( ", " )"), ("{ ", "; }"), ("f() { ", "; }"), ("case a in a) ", "; esac"), ("if ", "; then a; fi")]
    {
        let line = format!("{}a && && b{}", open.repeat(MAX_DEPTH), close.repeat(MAX_DEPTH));
        assert!(read(&line).is_uncertain(), "{open}");
    }
}
