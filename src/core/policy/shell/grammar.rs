//! Parses the scanned tokens with `brush-parser`, and lists the simple commands in its tree.
//!
//! The parser gets a short label in place of each word. It therefore sees the very nesting that the scan has bounded.

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item, CompoundCommand, IoFileRedirectKind, IoRedirect};
use brush_parser::{ParserOptions, SourceInfo, TokenLocation};

use super::Unreadable;
use super::scan::{self, Features, Token};
use super::word::Word;
use crate::base::panics;

#[derive(Default)]
pub struct Script {
    /// Every simple command, also those in substitutions and functions.
    pub commands: Vec<Command>,
    /// The target of every redirection that opens a file.
    pub files: Vec<Word>,
    pub features: Features,
}

#[derive(Default)]
pub struct Command {
    pub assignments: Vec<Word>,
    pub words: Vec<Word>,
    /// The here-document or here-string that is its standard input.
    pub input: Option<Word>,
}

/// `depth` is the number of levels around the text.
pub fn parse(text: &str, depth: usize) -> Result<Script, Unreadable> {
    let scanned = scan::scan(text, depth)?;
    let mut walk = Walk { words: scanned.words, script: Script { features: scanned.features, ..Script::default() } };
    let location = TokenLocation::default();
    for list in &scanned.lists {
        let tokens = list.iter().map(|token| for_parser(token, location.clone())).collect();
        let parse = || brush_parser::parse_tokens(&tokens, &ParserOptions::default(), &SourceInfo::default());
        let Some(Ok(program)) = panics::survive(parse) else { return Err(Unreadable) };
        for list in &program.complete_commands {
            walk.list(list)?;
        }
    }
    Ok(walk.script)
}

fn for_parser(token: &Token, location: TokenLocation) -> brush_parser::Token {
    match token {
        Token::Operator(operator) => brush_parser::Token::Operator((*operator).into(), location),
        Token::Reserved(word) => brush_parser::Token::Word((*word).into(), location),
        Token::Descriptor(number) => brush_parser::Token::Word(number.to_string(), location),
        Token::Word(index) => brush_parser::Token::Word(format!(":{index}"), location),
    }
}

struct Walk {
    words: Vec<Word>,
    script: Script,
}

impl Walk {
    fn list(&mut self, list: &ast::CompoundList) -> Result<(), Unreadable> {
        for ast::CompoundListItem(chain, _) in &list.0 {
            for (_, pipeline) in chain {
                for command in &pipeline.seq {
                    self.command(command)?;
                }
            }
        }
        Ok(())
    }

    fn command(&mut self, command: &ast::Command) -> Result<(), Unreadable> {
        let (compound, redirections) = match command {
            ast::Command::Simple(simple) => return self.simple(simple),
            ast::Command::Compound(compound, redirections) => (compound, redirections),
            ast::Command::Function(function) => {
                self.script.features.is_intricate = true;
                (&function.body.0, &function.body.1)
            }
            ast::Command::ExtendedTest(_) => return Err(Unreadable),
        };
        for redirection in redirections.iter().flat_map(|list| &list.0) {
            self.redirection(redirection, &mut Command::default())?;
        }
        bodies(compound)?.into_iter().try_for_each(|body| self.list(body))
    }

    fn simple(&mut self, simple: &ast::SimpleCommand) -> Result<(), Unreadable> {
        let mut command = Command::default();
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.item(item, &mut command)?;
        }
        if let Some(label) = &simple.word_or_name {
            self.add_word(label, &mut command)?;
        }
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut command)?;
        }
        self.script.commands.push(command);
        Ok(())
    }

    fn item(&mut self, item: &Item, command: &mut Command) -> Result<(), Unreadable> {
        match item {
            Item::Word(label) => self.add_word(label, command),
            Item::IoRedirect(redirection) => self.redirection(redirection, command),
            Item::AssignmentWord(..) | Item::ProcessSubstitution(..) => Err(Unreadable),
        }
    }

    fn add_word(&mut self, label: &ast::Word, command: &mut Command) -> Result<(), Unreadable> {
        let word = self.take_word(label)?;
        if word.is_assignment && command.words.is_empty() {
            command.assignments.push(word);
        } else {
            command.words.push(word);
        }
        Ok(())
    }

    fn redirection(&mut self, redirection: &IoRedirect, command: &mut Command) -> Result<(), Unreadable> {
        match redirection {
            IoRedirect::HereString(descriptor, label) => {
                if descriptor.unwrap_or(0) == 0 {
                    // Zsh feeds a command all of its inputs, and bash only the last.
                    self.script.features.is_uncertain |= command.input.is_some();
                    command.input = Some(self.take_word(label)?);
                }
            }
            IoRedirect::OutputAndError(label, _) => {
                let file = self.take_word(label)?;
                self.script.files.push(file);
            }
            IoRedirect::File(descriptor, kind, target) => {
                use IoFileRedirectKind::{DuplicateInput, Read, ReadAndWrite};
                if *descriptor == Some(0) || matches!(kind, Read | ReadAndWrite | DuplicateInput) {
                    command.input = None;
                }
                self.file(target)?;
            }
            IoRedirect::HereDocument(..) => return Err(Unreadable),
        }
        Ok(())
    }

    fn file(&mut self, target: &ast::IoFileRedirectTarget) -> Result<(), Unreadable> {
        let (label, may_be_descriptor) = match target {
            ast::IoFileRedirectTarget::Filename(label) => (label, false),
            ast::IoFileRedirectTarget::Duplicate(label) => (label, true),
            ast::IoFileRedirectTarget::Fd(_) => return Ok(()),
            ast::IoFileRedirectTarget::ProcessSubstitution(..) => return Err(Unreadable),
        };
        let file = self.take_word(label)?;
        let is_descriptor = matches!(file.as_literal().map(str::as_bytes), Some([b'-' | b'0'..=b'9']));
        if !(may_be_descriptor && is_descriptor) {
            self.script.files.push(file);
        }
        Ok(())
    }

    fn take_word(&mut self, label: &ast::Word) -> Result<Word, Unreadable> {
        let index: usize = label.value.strip_prefix(':').and_then(|index| index.parse().ok()).ok_or(Unreadable)?;
        self.words.get_mut(index).map(std::mem::take).ok_or(Unreadable)
    }
}

/// The lists of commands directly inside a compound command.
fn bodies(compound: &CompoundCommand) -> Result<Vec<&ast::CompoundList>, Unreadable> {
    Ok(match compound {
        CompoundCommand::BraceGroup(group) => vec![&group.list],
        CompoundCommand::Subshell(subshell) => vec![&subshell.list],
        CompoundCommand::ForClause(clause) => vec![&clause.body.list],
        CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => vec![&clause.0, &clause.1.list],
        CompoundCommand::CaseClause(clause) => clause.cases.iter().filter_map(|case| case.cmd.as_ref()).collect(),
        CompoundCommand::IfClause(clause) => {
            let mut lists = vec![&clause.condition, &clause.then];
            for branch in clause.elses.iter().flatten() {
                lists.extend(&branch.condition);
                lists.push(&branch.body);
            }
            lists
        }
        // The scan has replaced arithmetic with a word.
        CompoundCommand::Arithmetic(_) | CompoundCommand::ArithmeticForClause(_) => return Err(Unreadable),
    })
}
