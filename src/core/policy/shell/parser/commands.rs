//! The grammar of commands: lists, pipelines, compound commands and functions.

use super::super::script::{Command, Unreadable};
use super::{Parsed, Parser, require};

/// The reserved words that end a list.
const CLOSERS: [&str; 8] = ["}", "then", "elif", "else", "fi", "do", "done", "esac"];
const OPENERS: [&str; 7] = ["{", "if", "while", "until", "for", "select", "case"];
const BRANCH_ENDS: [&str; 3] = [";;&", ";;", ";&"];

impl Parser<'_, '_> {
    pub(super) fn whole_text(&mut self) -> Parsed {
        self.list()?;
        require(self.cursor.peek().is_none() && self.here_documents.is_empty())
    }

    /// The rest of `$(…)`, `<(…)` or `>(…)`. It has here-documents of its own.
    pub(super) fn substitution(&mut self) -> Parsed {
        self.script.is_intricate = true;
        self.nested(|outer| {
            let mut inner = Parser { is_in_substitution: true, ..Parser::new(outer.cursor, outer.depth, outer.script) };
            inner.list()?;
            outer.cursor = inner.cursor;
            require(inner.here_documents.is_empty() && outer.cursor.skip(")"))
        })
    }

    /// Any number of commands. It stops before what cannot continue the list, which the caller checks.
    fn list(&mut self) -> Parsed {
        loop {
            self.skip_empty_lines()?;
            if self.is_at_end_of_list() {
                return Ok(());
            }
            self.pipelines()?;
            let is_separated = self.cursor.is_at("\n") || self.cursor.skip("&");
            if !is_separated && (self.is_at_end_of_list() || !self.cursor.skip(";")) {
                return Ok(());
            }
        }
    }

    fn is_at_end_of_list(&mut self) -> bool {
        matches!(self.cursor.peek(), None | Some(')'))
            || BRANCH_ENDS.iter().any(|end| self.cursor.is_at(end))
            || CLOSERS.iter().any(|closer| self.cursor.is_at_reserved(closer))
    }

    /// A list of at least one command, and then one of the `closers`, which it gives.
    fn body(&mut self, closers: &[&'static str]) -> Parsed<&'static str> {
        self.skip_empty_lines()?;
        require(!self.is_at_end_of_list())?;
        self.list()?;
        let closes =
            |closer: &&str| if *closer == ")" { self.cursor.skip(")") } else { self.cursor.skip_reserved(closer) };
        closers.iter().copied().find(closes).ok_or(Unreadable)
    }

    /// Commands that are joined by `&&`, `||` and pipes.
    fn pipelines(&mut self) -> Parsed {
        loop {
            while self.cursor.skip_reserved("!") {
                self.script.is_intricate = true;
            }
            require(!self.is_at_end_of_list())?;
            if self.cursor.skip_reserved("function") {
                self.required_word()?;
                self.function_body()?;
            } else if !self.compound_command()? {
                self.simple_command()?;
            }
            if !["&&", "||", "|&", "|"].iter().any(|joint| self.cursor.skip(joint)) {
                return Ok(());
            }
            self.skip_empty_lines()?;
        }
    }

    fn simple_command(&mut self) -> Parsed {
        let mut command = Command::default();
        let mut part_count = 0;
        loop {
            if self.redirection(&mut command)? {
                part_count += 1;
            } else if self.cursor.is_at_word() {
                part_count += 1;
                let word = self.word()?;
                let is_assignment = word.is_assignment && command.words.is_empty();
                if is_assignment { command.assignments.push(word) } else { command.words.push(word) }
            } else if part_count == 1 && command.words.len() == 1 && self.cursor.is_at("(") {
                require(self.cursor.skip_empty_parentheses())?;
                return self.function_body();
            } else {
                self.script.commands.push(command);
                return require(part_count > 0);
            }
        }
    }

    fn function_body(&mut self) -> Parsed {
        self.script.is_intricate = true;
        self.cursor.skip_empty_parentheses();
        self.skip_empty_lines()?;
        require(self.compound_command()?)
    }

    /// Gives `false` if no compound command begins here.
    fn compound_command(&mut self) -> Parsed<bool> {
        if self.cursor.skip("((") {
            self.script.needs_bash = true;
            self.arithmetic("))")?;
        } else if self.cursor.skip("(") {
            self.nested(|parser| parser.body(&[")"]))?;
        } else if self.cursor.skip_reserved("[[") {
            self.conditional()?;
        } else if let Some(opener) = OPENERS.into_iter().find(|opener| self.cursor.skip_reserved(opener)) {
            self.script.is_intricate |= !matches!(opener, "{" | "if");
            self.nested(|parser| match opener {
                "{" => parser.body(&["}"]).map(drop),
                "if" => parser.if_branches(),
                "case" => parser.case_branches(),
                "while" | "until" => parser.body(&["do"]).and_then(|_| parser.body(&["done"])).map(drop),
                _ => parser.for_loop(),
            })?;
        } else {
            return Ok(false);
        }
        let mut redirected = Command::default();
        while self.redirection(&mut redirected)? {}
        Ok(true)
    }

    fn if_branches(&mut self) -> Parsed {
        loop {
            self.body(&["then"])?;
            match self.body(&["elif", "else", "fi"])? {
                "elif" => {}
                "else" => return self.body(&["fi"]).map(drop),
                _ => return Ok(()),
            }
        }
    }

    fn for_loop(&mut self) -> Parsed {
        if self.cursor.skip("((") {
            self.script.needs_bash = true;
            self.arithmetic("))")?;
        } else {
            self.required_word()?;
            self.skip_empty_lines()?;
            if self.cursor.skip_reserved("in") {
                while self.cursor.is_at_word() {
                    self.required_word()?;
                }
            }
        }
        self.cursor.skip_blanks_and_comment();
        self.cursor.skip(";");
        self.skip_empty_lines()?;
        require(self.cursor.skip_reserved("do"))?;
        self.body(&["done"]).map(drop)
    }

    fn case_branches(&mut self) -> Parsed {
        self.required_word()?;
        self.skip_empty_lines()?;
        require(self.cursor.skip_reserved("in"))?;
        loop {
            self.skip_empty_lines()?;
            if self.cursor.skip_reserved("esac") {
                return Ok(());
            }
            self.cursor.skip("(");
            self.required_word()?;
            while self.cursor.skip("|") {
                self.required_word()?;
            }
            require(self.cursor.skip(")"))?;
            self.list()?;
            if !BRANCH_ENDS.iter().any(|end| self.cursor.skip(end)) {
                return require(self.cursor.skip_reserved("esac"));
            }
        }
    }

    /// A word that matters only for its substitutions, with the blanks around it.
    fn required_word(&mut self) -> Parsed {
        self.cursor.skip_blanks_and_comment();
        require(self.cursor.is_at_word())?;
        self.word()?;
        self.cursor.skip_blanks_and_comment();
        Ok(())
    }

    /// Also reads the here-documents that begin on those lines.
    fn skip_empty_lines(&mut self) -> Parsed {
        self.cursor.skip_blanks_and_comment();
        while self.cursor.skip("\n") {
            for document in std::mem::take(&mut self.here_documents) {
                self.here_document(&document)?;
            }
            self.cursor.skip_blanks_and_comment();
        }
        Ok(())
    }
}
