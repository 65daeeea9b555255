//! Keys: from their names to the bytes that a terminal sends, and from those bytes back.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub const PASTE_START: &str = "\x1b[200~";
pub const PASTE_END: &str = "\x1b[201~";

/// This also bounds the recursion for a name such as `alt-alt-alt-x`.
const MAX_NAME_BYTES: usize = 31;

const NAMED: [(&str, &str); 30] = [
    ("enter", "\r"),
    ("return", "\r"),
    ("esc", "\x1b"),
    ("escape", "\x1b"),
    ("tab", "\t"),
    ("shift-tab", "\x1b[Z"),
    ("space", " "),
    ("backspace", "\x7f"),
    ("up", "\x1b[A"),
    ("down", "\x1b[B"),
    ("right", "\x1b[C"),
    ("left", "\x1b[D"),
    ("home", "\x1b[H"),
    ("end", "\x1b[F"),
    ("insert", "\x1b[2~"),
    ("delete", "\x1b[3~"),
    ("pageup", "\x1b[5~"),
    ("pagedown", "\x1b[6~"),
    ("f1", "\x1bOP"),
    ("f2", "\x1bOQ"),
    ("f3", "\x1bOR"),
    ("f4", "\x1bOS"),
    ("f5", "\x1b[15~"),
    ("f6", "\x1b[17~"),
    ("f7", "\x1b[18~"),
    ("f8", "\x1b[19~"),
    ("f9", "\x1b[20~"),
    ("f10", "\x1b[21~"),
    ("f11", "\x1b[23~"),
    ("f12", "\x1b[24~"),
];

/// A key by its name, or a single character.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Key {
    name: String,
    sends: String,
}

impl Key {
    pub fn control(letter: u8) -> Self {
        Self { name: format!("ctrl-{}", char::from(letter)), sends: char::from(letter & 0x1f).into() }
    }

    /// Programs can ask for the cursor keys in another form.
    pub fn bytes(&self, application_cursor: bool) -> Vec<u8> {
        match self.sends.as_bytes() {
            [0x1b, b'[', key @ (b'A'..=b'D' | b'H' | b'F')] if application_cursor => vec![0x1b, b'O', *key],
            bytes => bytes.into(),
        }
    }
}

fn bytes_for_name(name: &str) -> Option<String> {
    if name.chars().count() == 1 {
        return Some(name.into());
    }
    let lower = name.to_ascii_lowercase().replacen('+', "-", 1);
    match lower.split_once('-') {
        Some(("ctrl" | "c", key)) => match key.as_bytes() {
            [key @ (b'a'..=b'z' | b'@' | b'['..=b'_')] => Some(char::from(key & 0x1f).into()),
            _ => None,
        },
        Some((modifier @ ("alt" | "m"), _)) => Some(format!("\x1b{}", bytes_for_name(&name[modifier.len() + 1..])?)),
        _ => NAMED.iter().find(|(known, _)| *known == lower).map(|(_, sends)| (*sends).into()),
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let sends = if name.len() <= MAX_NAME_BYTES { bytes_for_name(name) } else { None };
        sends.map(|sends| Self { name: name.into(), sends }).ok_or_else(|| {
            format!("`{name}` is not a key; write one character, or a name like enter, esc, tab, up, f2, ctrl-c, alt-x")
        })
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.name
    }
}

/// What the person pressed, as far as it matters here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Press {
    /// Control keys are their control characters, in whichever protocol they came.
    Char(char),
    Up,
    PasteStart,
    PasteEnd,
    Other,
}

/// The presses in what a terminal sent, each with the offset of its first byte.
pub fn presses(bytes: &[u8]) -> impl Iterator<Item = (usize, Press)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let (press, length) = match bytes.get(offset..)? {
            [] => return None,
            // A mouse report in the oldest encoding has three bytes after its end.
            [0x1b, b'[', b'M', ..] => (Press::Other, 6),
            [0x1b, b'[', rest @ ..] => match rest.iter().position(|byte| (0x40..0x7f).contains(byte)) {
                Some(end) => (press_for_sequence(str::from_utf8(&rest[..end]).unwrap_or_default(), rest[end]), end + 3),
                None => (Press::Other, rest.len() + 2),
            },
            [0x1b, b'O', key, ..] => (if *key == b'A' { Press::Up } else { Press::Other }, 3),
            [0x1b, b' '..=0x7f | b'\r', ..] => (Press::Other, 2),
            rest => match rest[..rest.len().min(4)].utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next())
            {
                Some(c) => (Press::Char(c), c.len_utf8()),
                None => (Press::Other, 1),
            },
        };
        offset += length;
        Some((offset - length, press))
    })
}

/// Reads a control sequence, given what stands between its `ESC [` and its last byte.
fn press_for_sequence(parameters: &str, last: u8) -> Press {
    const SHIFT: u32 = 1;
    const CONTROL: u32 = 4;
    const LOCKS: u32 = 64 | 128;
    const RELEASE: u32 = 3;
    let number = |field, part| parameters.split(';').nth(field)?.split(':').nth(part)?.parse::<u32>().ok();
    let code = match (last, number(0, 0)) {
        _ if number(1, 1) == Some(RELEASE) => None,
        (b'A', _) => return Press::Up,
        (b'~', Some(200)) => return Press::PasteStart,
        (b'~', Some(201)) => return Press::PasteEnd,
        // The kitty protocol, and xterm's modifyOtherKeys.
        (b'u', code) => code,
        (b'~', Some(27)) => number(2, 0),
        _ => None,
    };
    // The kitty protocol puts keys that have no character in the private use area.
    let Some(key) = code.and_then(char::from_u32).filter(|key| !('\u{e000}'..='\u{f8ff}').contains(key)) else {
        return Press::Other;
    };
    match number(1, 0).unwrap_or(1).saturating_sub(1) & !LOCKS {
        0 => Press::Char(key),
        SHIFT if !key.is_control() => Press::Char(key.to_ascii_uppercase()),
        CONTROL if matches!(key, '@'..='z') => Press::Char(char::from(key as u8 & 0x1f)),
        _ => Press::Other,
    }
}
