//! Programs that run the command in their arguments, and where that command starts.

use super::word::{Spread, Word};

/// The arguments that come before the command.
struct Syntax {
    programs: &'static [&'static str],
    /// The short options that take a value.
    letters: &'static str,
    /// The long options that take a value.
    names: &'static str,
    /// The number of words between the options and the command, such as the duration of `timeout`.
    operands: usize,
}

const fn syntax(programs: &'static [&str], letters: &'static str, names: &'static str, operands: usize) -> Syntax {
    Syntax { programs, letters, names, operands }
}

const WRAPPERS: &[Syntax] = &[
    syntax(&["builtin", "command", "coproc", "noglob", "nocorrect", "-", "nohup", "setsid"], "", "", 0),
    syntax(&["busybox", "toybox", "chronic", "unbuffer", "valgrind"], "", "", 0),
    syntax(&["repeat", "taskset"], "", "", 1),
    syntax(&["caffeinate"], "tw", "", 0),
    syntax(&["chroot"], "", "groups userspec", 1),
    syntax(&["chrt"], "DPT", "sched-deadline sched-period sched-runtime", 1),
    syntax(&["doas"], "aCu", "", 0),
    syntax(&["env", "genv"], "aCPSu", "argv0 chdir split-string unset", 0),
    syntax(&["exec"], "a", "", 0),
    syntax(&["flock"], "cEw", "command conflict-exit-code timeout wait", 1),
    syntax(&["ionice"], "cn", "class classdata", 0),
    syntax(&["nice"], "n", "adjustment", 0),
    syntax(&["su"], "cgGsw", "command group shell supp-group", 1),
    syntax(&["script"], "BcEImoOT", "command echo log-in log-io log-out log-timing", 1),
    syntax(&["stdbuf"], "eio", "error input output", 0),
    syntax(&["strace", "ltrace"], "abeEIoOpPsSuUX", "output", 0),
    syntax(&["sudo"], "aCcDgpRrTtUu", "chdir chroot close-from command-timeout group host prompt role type user", 0),
    syntax(&["time", "gtime"], "fo", "format output", 0),
    syntax(&["timeout", "gtimeout"], "ks", "kill-after signal", 1),
    syntax(&["unshare"], "GRSw", "map-group map-user propagation root setgid setgroups setuid wd", 0),
    syntax(&["watch"], "nq", "equexit interval", 0),
    syntax(&["xargs"], "adEIJLnPRSs", "arg-file delimiter max-args max-chars max-procs process-slot-var", 0),
];

/// The arguments of `find` that a command follows.
pub const FIND_ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];

pub enum Inner {
    Command(Vec<Word>),
    /// Text for a shell to read.
    Script(Word),
    /// A shell that reads its standard input.
    Shell,
    Unknown,
}

/// An option as it was given: a letter, or a long name that may be abbreviated.
struct Given<'a> {
    name: &'a str,
    is_long: bool,
    value: Option<Word>,
    /// The arguments after it and its value.
    after: &'a [Word],
}

impl Given<'_> {
    fn is(&self, letter: &str, name: &str) -> bool {
        if self.is_long { name.starts_with(self.name) } else { self.name == letter }
    }
}

/// What this program runs, if it is a wrapper.
pub fn inner(program: &str, arguments: &[Word]) -> Vec<Inner> {
    if program == "find" {
        return find_actions(arguments);
    }
    let Some(syntax) = WRAPPERS.iter().find(|syntax| syntax.programs.contains(&program)) else { return Vec::new() };
    let (options, mut rest) = split_options(syntax, arguments);
    rest = rest.get(syntax.operands..).unwrap_or_default();
    while rest.first().is_some_and(|word| is_setting(program, word)) {
        rest = &rest[1..];
    }
    let mut inner = Vec::new();
    // A word before the command may turn into several, and so hold another command.
    if arguments[..arguments.len() - rest.len()].iter().any(|word| word.spread != Spread::One) {
        inner.push(Inner::Unknown);
    }
    let option = |letter, name| options.iter().find(|option| option.is(letter, name));
    let wants_shell = option("s", "shell").is_some() || option("i", "login").is_some();
    inner.push(match program {
        "command" if option("v", "").is_some() || option("V", "").is_some() => return inner,
        "env" | "genv" => match option("S", "split-string") {
            Some(Given { value: Some(text), after, .. }) => split_string(text, after),
            _ => Inner::Command(rest.to_vec()),
        },
        "flock" | "script" | "su" => match command_option(&options, syntax, rest) {
            Some(script) => Inner::Script(script),
            None if program == "su" || (program == "script" && rest.is_empty()) => Inner::Shell,
            None => Inner::Command(rest.to_vec()),
        },
        "sudo" | "doas" if rest.is_empty() && wants_shell => Inner::Shell,
        "watch" if option("x", "exec").is_none() => Inner::Script(Word::join(rest)),
        "xargs" => xargs_command(&options, rest),
        _ => Inner::Command(rest.to_vec()),
    });
    inner
}

/// The options at the start of the arguments, and the words after them.
fn split_options<'a>(syntax: &Syntax, arguments: &'a [Word]) -> (Vec<Given<'a>>, &'a [Word]) {
    let mut options = Vec::new();
    let mut words = arguments.iter();
    while let Some(word) = words.as_slice().first().filter(|word| word.known_start().starts_with('-')) {
        words.next();
        if word.text == "--" {
            break;
        }
        if let Some(long) = word.text.strip_prefix("--") {
            let (name, value) = match long.split_once('=') {
                Some((name, _)) => (name, Some(word.tail(name.len() + 3))),
                None if syntax.names.split(' ').any(|name| name.starts_with(long)) => (long, words.next().cloned()),
                None => (long, None),
            };
            options.push(Given { name, is_long: true, value, after: words.as_slice() });
            continue;
        }
        for (start, letter) in word.text.char_indices().skip(1) {
            let end = start + letter.len_utf8();
            let name = &word.text[start..end];
            // The value of `xargs -i` is optional, and so cannot be the next word.
            let has_attached_value = end < word.text.len() && (letter == 'i' && syntax.programs == ["xargs"]);
            if !syntax.letters.contains(letter) && !has_attached_value {
                options.push(Given { name, is_long: false, value: None, after: words.as_slice() });
                continue;
            }
            let value = if end < word.text.len() { Some(word.tail(end)) } else { words.next().cloned() };
            options.push(Given { name, is_long: false, value, after: words.as_slice() });
            break;
        }
    }
    (options, words.as_slice())
}

/// Whether a word after the options still comes before the command.
fn is_setting(program: &str, word: &Word) -> bool {
    match program {
        "env" | "genv" | "sudo" => word.known_start().contains('='),
        "time" | "coproc" | "nocorrect" | "repeat" => word.is_assignment || word.text == "!",
        _ => false,
    }
}

/// The value of `-c` or `--command`, which these programs also take after an operand.
fn command_option(options: &[Given], syntax: &Syntax, rest: &[Word]) -> Option<Word> {
    let (later_options, _) = split_options(syntax, rest);
    options.iter().chain(&later_options).rfind(|option| option.is("c", "command"))?.value.clone()
}

/// `env -S TEXT` splits the text into more arguments for itself.
fn split_string(text: &Word, after: &[Word]) -> Inner {
    let is_simple = text.is_literal() && !text.text.contains(['\\', '$', '#']);
    let Some(split) = shlex::split(&text.text).filter(|_| is_simple) else { return Inner::Unknown };
    let mut words = vec![Word::literal("env")];
    words.extend(split.iter().map(|word| Word::literal(word)));
    words.extend_from_slice(after);
    Inner::Command(words)
}

fn xargs_command(options: &[Given], command: &[Word]) -> Inner {
    let mut words = command.to_vec();
    match options.iter().rfind(|option| option.is("I", "replace") || option.is("i", "replace") || option.is("J", "")) {
        Some(Given { value: Some(marker), .. }) if !marker.is_literal() => return Inner::Unknown,
        Some(Given { value: Some(marker), .. }) => mark_replaced(&mut words, &marker.text),
        Some(_) => mark_replaced(&mut words, "{}"),
        None if words.is_empty() => {}
        None => words.push(Word::unknown()),
    }
    Inner::Command(words)
}

fn find_actions(arguments: &[Word]) -> Vec<Inner> {
    let mut inner = Vec::new();
    let mut rest = arguments.iter();
    while rest.any(|word| FIND_ACTIONS.contains(&word.text.as_str())) {
        let mut words: Vec<Word> = Vec::new();
        for word in rest.by_ref() {
            if word.text == ";" || (word.text == "+" && words.last().is_some_and(|last| last.text == "{}")) {
                break;
            }
            words.push(word.clone());
        }
        mark_replaced(&mut words, "{}");
        inner.push(Inner::Command(words));
    }
    inner
}

/// Marks as computed the places where the wrapper puts its input.
fn mark_replaced(words: &mut [Word], marker: &str) {
    for word in words {
        if word.text.len() >= marker.len()
            && let (Some(first), Some(last)) = (word.text.find(marker), word.text.rfind(marker))
        {
            word.mark_computed(first..last + marker.len(), Spread::One);
        }
    }
}
