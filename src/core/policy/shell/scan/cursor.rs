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
        text.chars().all(|character| ahead.take() == Some(character))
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
