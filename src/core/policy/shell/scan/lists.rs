//! Operators and reserved words, which give a list of commands its nesting.

use super::here_documents::HereDocument;
use super::{Scanner, Token, Unreadable, Word};
use crate::core::policy::shell::word::{is_name, is_name_character};

/// Longer ones come before those that they start with.
const OPERATORS: [&str; 24] = [
    ";;&", ";;", ";&", ";", "&&", "&>>", "&>", "&", "||", "|&", "|", "(", ")", "\n", "<<<", "<<-", "<<", "<&", "<>",
    "<", ">>", ">&", ">|", ">",
];
const RESERVED: [&str; 18] = [
    "!", "{", "}", "[[", "if", "then", "elif", "else", "fi", "while", "until", "for", "select", "do", "done", "case",
    "esac", "function",
];
/// The grammar may read the last branch of a `case` twice, so each level of them can double its work.
const MAX_NESTED_CASES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    OfText,
    Parenthesis,
}

/// What the next word would be. A word is reserved only in some of these places.
#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Command,
    Argument,
    FunctionName,
    /// After `for` or `case`.
    Subject,
    AfterSubject,
    /// Before the `)` of a branch of a `case`.
    Pattern,
}

#[derive(Default)]
struct List {
    tokens: Vec<Token>,
    place: Place,
    /// The token that will close each open construct.
    closers: Vec<&'static str>,
    /// Those whose text begins after the next newline.
    here_documents: Vec<HereDocument>,
}

impl Scanner<'_> {
    pub(super) fn list(&mut self, end: End) -> Result<(), Unreadable> {
        let mut list = List::default();
        loop {
            self.skip_blanks_and_comment();
            if self.cursor.peek().is_none() {
                if end != End::OfText {
                    return Err(Unreadable);
                }
                break;
            }
            if end == End::Parenthesis && list.closers.is_empty() && self.cursor.skip(")") {
                break;
            }
            self.token(&mut list, end)?;
        }
        if !list.closers.is_empty() || !list.here_documents.is_empty() {
            return Err(Unreadable);
        }
        self.scanned.lists.push(list.tokens);
        Ok(())
    }

    fn token(&mut self, list: &mut List, end: End) -> Result<(), Unreadable> {
        if matches!(list.place, Place::Command | Place::Subject) && self.cursor.skip("((") {
            self.scanned.features.needs_bash = true;
            self.arithmetic("))")?;
            self.push_word(list, Word::literal(":"));
        } else if self.is_at_word() {
            self.word_or_reserved(list)?;
        } else {
            let operator = self.take_operator().ok_or(Unreadable)?;
            if operator.contains(['<', '>']) {
                self.redirection(list, operator)?;
            } else {
                self.control_operator(list, operator, end)?;
            }
        }
        Ok(())
    }

    fn take_operator(&mut self) -> Option<&'static str> {
        OPERATORS.into_iter().find(|operator| self.cursor.skip(operator))
    }

    fn redirection(&mut self, list: &mut List, operator: &'static str) -> Result<(), Unreadable> {
        list.place = Place::Argument;
        self.skip_blanks();
        if matches!(operator, "<<" | "<<-") {
            // The grammar gets it as a here-string, whose word is filled in at the end of the line.
            list.here_documents.push(self.here_delimiter(operator == "<<-")?);
            list.tokens.push(Token::Operator("<<<"));
            self.push_word(list, Word::default());
            return Ok(());
        }
        list.tokens.push(Token::Operator(operator));
        if operator.starts_with('&') {
            self.scanned.features.needs_bash = true;
        }
        // The dash is a word by itself, so `git >&-push` runs `git push`.
        if operator.ends_with('&') && self.cursor.skip("-") {
            self.push_word(list, Word::literal("-"));
        } else if self.is_at_word() && self.cursor.peek() != Some('#') {
            let target = self.word()?;
            self.push_word(list, target);
        } else {
            return Err(Unreadable);
        }
        Ok(())
    }

    fn control_operator(&mut self, list: &mut List, operator: &'static str, end: End) -> Result<(), Unreadable> {
        if operator == "\n" {
            for document in std::mem::take(&mut list.here_documents) {
                self.here_document(&document, end)?;
            }
        }
        list.place = match (list.place, operator) {
            (Place::Pattern, "(" | "|" | "\n") | (Place::AfterSubject, "\n") => list.place,
            (Place::Pattern, ")") => Place::Command,
            (_, ";;" | ";&" | ";;&") if list.closers.last() == Some(&"esac") => Place::Pattern,
            (_, "(") => {
                // The grammar would take `( (` for arithmetic.
                if list.tokens.last() == Some(&Token::Operator("(")) {
                    list.tokens.push(Token::Operator("\n"));
                }
                self.open(list, ")")?
            }
            (_, ")") => self.close(list, ")")?,
            _ => Place::Command,
        };
        list.tokens.push(Token::Operator(operator));
        Ok(())
    }

    fn word_or_reserved(&mut self, list: &mut List) -> Result<(), Unreadable> {
        let start = self.cursor;
        let word = self.word()?;
        let is_bare = self.is_bare_since(start, &word);
        if is_bare && matches!(self.cursor.peek(), Some('<' | '>')) && self.descriptor(list, &word.text)? {
            return Ok(());
        }
        let candidates: &[&'static str] = match list.place {
            Place::Command if is_bare => &RESERVED,
            Place::AfterSubject if is_bare => &["in", "do"],
            Place::Pattern if is_bare => &["esac"],
            _ => &[],
        };
        match candidates.iter().find(|reserved| **reserved == word.text) {
            Some(&"[[") => {
                self.conditional()?;
                self.push_word(list, word);
            }
            Some(reserved) => self.reserved(list, reserved)?,
            None => self.push_word(list, word),
        }
        Ok(())
    }

    /// Whether the word just read could be reserved or a descriptor: quotes and escapes rule that out.
    fn is_bare_since(&self, start: super::Cursor, word: &Word) -> bool {
        let is_simple = |character| is_name_character(character) || "!{}[]".contains(character);
        word.is_literal()
            && word.text.chars().all(is_simple)
            && self.cursor.raw_since(start).replace("\\\n", "") == word.text
    }

    /// Takes a word that touches a redirection as its descriptor, if it is one.
    fn descriptor(&mut self, list: &mut List, text: &str) -> Result<bool, Unreadable> {
        let is_number = text.bytes().all(|byte| byte.is_ascii_digit());
        let is_variable = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).is_some_and(is_name);
        if !is_number && !is_variable {
            return Ok(false);
        }
        // Other shells take `10>` for a word and a redirection, and `{name}>` assigns a descriptor above 9.
        if text.len() > 1 {
            self.scanned.features.is_intricate = true;
        }
        list.tokens.push(Token::Descriptor(if is_number { text.parse().map_err(|_| Unreadable)? } else { 10 }));
        Ok(true)
    }

    fn reserved(&mut self, list: &mut List, word: &'static str) -> Result<(), Unreadable> {
        if !matches!(word, "{" | "}" | "if" | "then" | "elif" | "else" | "fi") {
            self.scanned.features.is_intricate = true;
        }
        let innermost = list.closers.last().copied();
        list.place = match word {
            "{" => self.open(list, "}")?,
            "if" => self.open(list, "fi")?,
            "while" | "until" => self.open(list, "done")?,
            "for" | "select" | "case" => {
                self.open(list, if word == "case" { "esac" } else { "done" })?;
                Place::Subject
            }
            "}" | "fi" | "done" | "esac" => self.close(list, word)?,
            "in" if innermost == Some("esac") => Place::Pattern,
            "in" => Place::Argument,
            "function" => Place::FunctionName,
            _ => Place::Command,
        };
        // The grammar has no `select`, which has the shape of a `for`.
        list.tokens.push(Token::Reserved(if word == "select" { "for" } else { word }));
        Ok(())
    }

    fn push_word(&mut self, list: &mut List, word: Word) {
        list.tokens.push(self.add_word(word));
        list.place = match list.place {
            Place::Subject => Place::AfterSubject,
            Place::FunctionName => Place::Command,
            Place::Pattern => Place::Pattern,
            _ => Place::Argument,
        };
    }

    fn open(&mut self, list: &mut List, closer: &'static str) -> Result<Place, Unreadable> {
        self.descend()?;
        list.closers.push(closer);
        if list.closers.iter().filter(|closer| **closer == "esac").count() > MAX_NESTED_CASES {
            return Err(Unreadable);
        }
        Ok(Place::Command)
    }

    fn close(&mut self, list: &mut List, closer: &str) -> Result<Place, Unreadable> {
        if list.closers.pop() != Some(closer) {
            return Err(Unreadable);
        }
        self.ascend();
        Ok(Place::Command)
    }
}
