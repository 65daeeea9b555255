//! Characters that pasting leaves behind, and that only look like plain ones.

/// Names the first character of a value that only looks like a plain one, such as a full-width letter.
pub fn first_in(value: &str) -> Option<String> {
    value.chars().find_map(|character| lookalike(character).map(|(kind, plain)| describe(character, kind, plain)))
}

pub fn describe(character: char, name: &str, meant: Option<char>) -> String {
    let advice = match meant {
        None => "remove it".into(),
        Some(' ') => "type a plain space instead".into(),
        Some(plain) => format!("type {plain} instead"),
    };
    format!("{name} (U+{:04X}); {advice}", u32::from(character))
}

/// For a character that is easily taken for another, gives its name and the character that was meant, if any.
pub fn lookalike(character: char) -> Option<(&'static str, Option<char>)> {
    match character {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => Some(("a no-break space", Some(' '))),
        '“' | '”' | '„' | '«' | '»' => Some(("a curly quote", Some('"'))),
        '‘' | '’' | '‚' => Some(("a curly quote", Some('\''))),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some(("a typographic dash", Some('-'))),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}' => {
            Some(("an invisible character", None))
        }
        '\u{ff01}'..='\u{ff5e}' => Some(("a full-width character", char::from_u32(u32::from(character) - 0xfee0))),
        _ if character.is_whitespace() && !character.is_ascii() => Some(("a special space", Some(' '))),
        _ => None,
    }
}
