//! Lines that are built around a command, layer by layer.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{is_allowed, read, words};

const ALLOWED: [&str; 5] = ["git status", "ls", "echo", "cat", "find"];

#[rustfmt::skip]
const PUSHES: &[&str] = &[
    "git push", "'git' pu\"sh\" origin", "\\git pu\\\nsh", "git -C . push", "git 2>&1 push >out", "A=1 git push",
    "env A=1 git push", "timeout 9 nice git push", "command git push", "echo a | xargs git push",
    "find . -maxdepth 0 -exec git push \\;",
];

const STATUSES: &[&str] =
    &["git status", "\"git\" 'status' push", "echo git push", "ls >out 2>&1", "echo '$(git push)'"];

/// Layers that keep a plain line plain. `LIST` stands for the line, and `END` for a delimiter of the layer's own.
#[rustfmt::skip]
const PLAIN_LAYERS: &[&str] = &[
    "ls; LIST", "ls && LIST", "LIST\nls", "ls | LIST", "ls & LIST", "( LIST\n)", "{ LIST\n} 2>out", "( LIST\n) | cat",
    "if ls; then LIST\nfi", "echo ')' \"'\" \\\" # it's\nLIST", "cat <<'END' >out\n' $( git push\nEND\nLIST",
    "cat <<END\n\" \\$(git push)\nEND\nLIST",
];

/// `QUOTED` stands for the line as one word, and `ESCAPED` for it as the text between backquotes.
#[rustfmt::skip]
const OTHER_LAYERS: &[&str] = &[
    "echo $( LIST\n)", "echo \"a$( LIST\n)\"", "echo `ESCAPED\n`", "cat <( LIST\n)", "A=$( LIST\n) ls", "ls >out$( LIST\n)",
    "echo ${unset:-$( LIST\n)}", "echo $((0 $( LIST\n)))", "cat <<END\n$( LIST\n)\nEND", "cat <<< \"$( LIST\n)\"",
    "bash <<'END'\nLIST\nEND", "bash <<< QUOTED", "bash -c QUOTED", "env bash -ec QUOTED a", "eval QUOTED",
    "(trap QUOTED EXIT)", "END() { LIST\n}; END", "for a in b; do LIST\ndone", "[[ -n $( LIST\n) ]]",
];

/// These hide the line, so the most that can be known is that something is hidden.
const HIDING_LAYERS: &[&str] = &["echo QUOTED | bash", "A=QUOTED; eval \"$A\"", "$(echo bash) -c QUOTED"];

fn wrap(core: &str, layers: &[&str]) -> String {
    let mut line = core.to_owned();
    for (index, layer) in layers.iter().enumerate() {
        let layer = layer.replace("END", &format!("E{index}"));
        line = if layer.contains("QUOTED") {
            layer.replace("QUOTED", &format!("'{}'", line.replace('\'', r"'\''")))
        } else if layer.contains("ESCAPED") {
            layer.replace("ESCAPED", &line.replace('\\', r"\\").replace('`', r"\`"))
        } else {
            layer.replace("LIST", &line)
        };
    }
    line
}

fn lines(cores: &'static [&'static str], layers: &[&'static [&'static str]]) -> impl Strategy<Value = String> + use<> {
    (select(cores), prop::collection::vec(select(layers.concat()), 0..6)).prop_map(|(core, layers)| wrap(core, &layers))
}

/// Pieces of syntax in any order.
fn scraps() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "git push", "git push", "ls", "echo ", "cat ", "a", "E", " ", " ", "\n", "\n", ";", "&", "|", "(", ")", "{ ", "}", "'",
        "\"", "`", "\\", "$", "$(", "${a", ":-", "$((", "$'", "<", ">", "<<E", "<<'E'", "\nE\n", "#", "=", "[", "]", "[[ ",
        " ]]", "case a in ", "esac", "if ", "then ", "fi", "eval ", "bash -c ", "env ", "xargs ", "-", "-S", "2", "é", "~", ",",
    ];
    prop::collection::vec(select(PIECES), 1..14).prop_map(|pieces| pieces.concat())
}

fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    config.cases = config.cases.max(3000);
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_forbidden_command_in_sight_is_found_and_never_allowed(line in lines(PUSHES, &[PLAIN_LAYERS, OTHER_LAYERS])) {
        let reading = read(&line);
        prop_assert!(!is_allowed(&reading, &ALLOWED));
        prop_assert!(reading.contains(&words("git push")));
    }

    #[test]
    fn a_hidden_one_is_at_least_suspected(line in lines(PUSHES, &[PLAIN_LAYERS, OTHER_LAYERS, HIDING_LAYERS])) {
        let reading = read(&line);
        prop_assert!(!is_allowed(&reading, &ALLOWED));
        prop_assert!(reading.contains(&words("git push")) || reading.is_uncertain());
    }

    #[test]
    fn allowed_commands_in_plain_layers_are_allowed(line in lines(STATUSES, &[PLAIN_LAYERS])) {
        let reading = read(&line);
        prop_assert!(is_allowed(&reading, &ALLOWED));
        prop_assert!(!reading.may_contain(&words("git push")));
    }

    #[test]
    fn the_two_readings_of_any_text_agree(line in scraps()) {
        let reading = read(&line);
        for command in reading.plain().iter().flat_map(|plain| &plain.commands) {
            prop_assert!(reading.contains(&command.words[..1]));
        }
    }
}
