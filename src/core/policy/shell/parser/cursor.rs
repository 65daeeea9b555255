//! A position in the text. Outside single quotes, a shell drops a backslash and a newline wherever they stand, even in
//! the middle of an operator. So does the cursor, except in its `raw` methods.

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }

    pub fn peek(&mut self) -> Option<char> {
        while let Some(rest) = self.rest.strip_prefix("\\\n") {
            self.rest = rest;
        }
        self.rest.chars().next()
    }

    pub fn take(&mut self) -> Option<char> {
        self.peek();
        self.take_raw()
    }

    pub fn take_raw(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let character = characters.next();
        self.rest = characters.as_str();
        character
    }

    pub fn is_at(&self, text: &str) -> bool {
        let mut ahead = *self;
        ahead.skip(text)
    }

    /// Moves past `text` if that comes next.
    pub fn skip(&mut self, text: &str) -> bool {
        let mut ahead = *self;
        let is_next = text.chars().all(|character| ahead.take() == Some(character));
        if is_next {
            *self = ahead;
        }
        is_next
    }

    pub fn is_at_word(mut self) -> bool {
        match self.peek() {
            None | Some(' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')') => false,
            Some('<' | '>') => self.is_at("<(") || self.is_at(">("),
            Some(_) => true,
        }
    }

    /// Whether the next word is exactly this, with no quote or escape.
    pub fn is_at_reserved(mut self, word: &str) -> bool {
        self.skip(word) && !self.is_at_word()
    }

    /// Moves past a reserved word and the blanks after it, if that comes next.
    pub fn skip_reserved(&mut self, word: &str) -> bool {
        let is_next = self.is_at_reserved(word) && self.skip(word);
        if is_next {
            self.skip_blanks_and_comment();
        }
        is_next
    }

    /// Moves past the `()` of a function, if that comes next.
    pub fn skip_empty_parentheses(&mut self) -> bool {
        let mut ahead = *self;
        let is_open = ahead.skip("(");
        ahead.skip_blanks();
        let is_next = is_open && ahead.skip(")");
        if is_next {
            *self = ahead;
        }
        is_next
    }

    pub fn skip_blanks(&mut self) {
        while matches!(self.peek(), Some(' ' | '\t')) {
            self.take();
        }
    }

    pub fn skip_blanks_and_comment(&mut self) {
        self.skip_blanks();
        if self.peek() == Some('#') {
            self.take_raw_until('\n');
        }
    }

    pub fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> String {
        let mut taken = String::new();
        while self.peek().is_some_and(&is_wanted) {
            taken.extend(self.take());
        }
        taken
    }

    /// Everything before the next `end`, or all the rest if there is none.
    pub fn take_raw_until(&mut self, end: char) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(end).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// The text that was passed since the cursor was at `start`.
    pub fn raw_since(&self, start: Self) -> &'a str {
        &start.rest[..start.rest.len() - self.rest.len()]
    }
}
