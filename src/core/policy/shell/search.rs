//! The wide reading, for deny rules: every command that a line might run, through any wrappers.

use std::collections::BTreeMap;

use super::script::{MAX_BYTES, MAX_DEPTH, Script};
use super::shells::{self, Source};
use super::word::{Word, program_name};
use super::wrappers::{self, Inner};

/// Each wrapper makes its arguments be read once more. This bounds the total, so the time stays linear.
const MAX_BYTES_READ_AGAIN: usize = 4 * MAX_BYTES;

/// Builtins that may take an argument for a variable's name or for arithmetic.
const EVALUATING_BUILTINS: [&str; 12] =
    ["[", "declare", "export", "let", "local", "printf", "read", "readonly", "test", "typeset", "unset", "wait"];

#[derive(Debug, Default)]
pub struct Found {
    /// For each program, by `word::program_name`, the arguments of every command that runs it.
    pub arguments_by_program: BTreeMap<String, Vec<Vec<Word>>>,
    pub is_uncertain: bool,
}

/// `wrapper` is a command to record without following it.
pub fn commands(script: Script, wrapper: Option<Vec<Word>>) -> Found {
    let mut search = Search { found: Found::default(), bytes_left: MAX_BYTES_READ_AGAIN };
    if let Some((program, arguments)) = wrapper.as_deref().and_then(<[Word]>::split_first) {
        search.record(&program_name(&program.text), arguments.to_vec());
    }
    search.script(script, "bash");
    search.found
}

struct Search {
    found: Found,
    bytes_left: usize,
}

/// What surrounds a command.
#[derive(Clone, Copy)]
struct Context<'a> {
    /// The shell that reads it.
    shell: &'a str,
    depth: usize,
    /// The here-document on its standard input.
    input: Option<&'a Word>,
}

impl Search {
    fn script(&mut self, script: Script, shell: &str) {
        self.found.is_uncertain |= script.is_uncertain;
        for command in script.commands {
            self.found.is_uncertain |= command.assignments.iter().any(Word::has_code_in_subscript);
            let input = command.input.map(|index| &script.inputs[index]);
            self.command(command.words, Context { shell, depth: script.depth, input });
        }
    }

    fn command(&mut self, mut words: Vec<Word>, context: Context) {
        if words.is_empty() {
            return;
        }
        let first = words.remove(0);
        let Some(program) = first.program().filter(|program| !may_be_syntax(program)) else {
            self.found.is_uncertain = true;
            return;
        };
        self.follow(&program, &words, Context { depth: context.depth + 1, ..context });
        // Git's subcommands are also programs, such as `git-push`.
        if let Some(subcommand) = program.strip_prefix("git-") {
            self.record("git", [&[Word::literal(subcommand)], words.as_slice()].concat());
        }
        self.record(&program, words);
    }

    fn record(&mut self, program: &str, arguments: Vec<Word>) {
        self.found.arguments_by_program.entry(program.into()).or_default().push(arguments);
    }

    /// Looks for the commands that this one runs in turn.
    fn follow(&mut self, program: &str, arguments: &[Word], context: Context) {
        let operands = match arguments.split_first() {
            Some((first, rest)) if first.text == "--" => rest,
            _ => arguments,
        };
        match (program, operands.first()) {
            ("eval", _) => self.text(&Word::join(operands), context),
            ("trap", Some(action)) => self.text(action, context),
            ("source" | ".", Some(file)) => self.source(shells::file_source(file), context),
            ("alias", _) => operands.iter().for_each(|definition| self.alias(definition, context)),
            _ if shells::is_shell(program) => {
                self.source(shells::source(arguments), Context { shell: program, ..context })
            }
            _ if hides_a_command(program, arguments) => self.found.is_uncertain = true,
            _ => wrappers::inner(program, arguments).into_iter().for_each(|inner| self.inner(inner, context)),
        }
    }

    fn inner(&mut self, inner: Inner, context: Context) {
        match inner {
            Inner::Command(words) => {
                if self.spend(words.iter().map(|word| word.text.len() + 1).sum(), context) {
                    self.command(words, context);
                }
            }
            Inner::Script(text) => self.text(&text, Context { shell: "sh", ..context }),
            Inner::Shell => self.source(Source::StandardInput, Context { shell: "sh", ..context }),
            Inner::Unknown => self.found.is_uncertain = true,
        }
    }

    fn source(&mut self, source: Source, context: Context) {
        match (source, context.input) {
            (Source::Text(text), _) | (Source::StandardInput, Some(text)) => self.text(text, context),
            (Source::StandardInput, None) | (Source::Unknown, _) => self.found.is_uncertain = true,
            (Source::Elsewhere, _) => {}
        }
    }

    /// An alias is run with whatever words follow its name.
    fn alias(&mut self, definition: &Word, context: Context) {
        self.found.is_uncertain |= !definition.is_literal();
        if let Some((_, body)) = definition.text.split_once('=') {
            self.text(&Word::literal(&format!("{body} $@")), context);
        }
    }

    /// Reads a word as a script. A computed part of it could hold any command.
    fn text(&mut self, text: &Word, context: Context) {
        self.found.is_uncertain |= !text.is_literal();
        if !self.spend(text.text.len(), context) {
            return;
        }
        match shells::parse_for(context.shell, &text.text, context.depth) {
            Ok(script) => self.script(script, context.shell),
            Err(_) => self.found.is_uncertain = true,
        }
    }

    /// Whether the limits allow reading this many bytes again.
    fn spend(&mut self, bytes: usize, context: Context) -> bool {
        if bytes > self.bytes_left || context.depth > MAX_DEPTH {
            self.found.is_uncertain = true;
            return false;
        }
        self.bytes_left -= bytes;
        true
    }
}

/// Some shells read more into such a name: `a[1 + 1]=x` is an assignment, and `{git push}` is a group in zsh. A name
/// that looks like an option means that a wrapper's arguments were misread.
fn may_be_syntax(program: &str) -> bool {
    let is_option = program.starts_with('-') && program != "-";
    is_option || program.starts_with('{') || (program.contains('[') && !matches!(program, "[" | "[["))
}

/// Whether the command gives a program another name, or runs text in a way that is not followed here.
fn hides_a_command(program: &str, arguments: &[Word]) -> bool {
    let has_option = |letter| arguments.iter().any(|word| word.text.starts_with('-') && word.text.contains(letter));
    match program {
        "hash" => has_option('p') || arguments.iter().any(|word| word.text.contains('=')),
        "compgen" | "mapfile" | "readarray" => has_option('C') || has_option('W'),
        "parallel" => true,
        "printf" if arguments.first().and_then(Word::as_literal).is_some_and(|text| !text.starts_with('-')) => false,
        "git" => arguments.windows(2).any(|pair| {
            pair[0].text == "-c" && pair[1].text.get(..6).is_some_and(|key| key.eq_ignore_ascii_case("alias."))
        }),
        _ => EVALUATING_BUILTINS.contains(&program) && arguments.iter().any(Word::has_code_in_subscript),
    }
}
