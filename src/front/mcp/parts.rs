//! Dividing JSON into parts of bounded size, from which it can be put together again.
//!
//! The first part has the shape of the whole, less the ends of its long strings and arrays. Each later part is
//! `{"continues": POINTER, "with": REST}`, where the rest is text or items to append at that JSON pointer. An object with
//! too many or too long keys to be shortened is `null` at first, and its JSON comes as text, in `"json"`.

use std::io;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::api::display::tool_output::break_before;

/// The least room that a value is given. Any number fits in it, and so does the start of any string.
const LEAST_ROOM: usize = 32;

/// Nothing is cut at a longer pointer, so that a later part has room for its content.
const POINTER_BYTES: usize = 256;

/// What has been cut from the value at a pointer.
enum Rest {
    Text(String),
    /// The items from this index on.
    Items(usize, Vec<Value>),
    Json(String),
}

type Rests = Vec<(String, Rest)>;

/// `room` is in bytes of JSON, and is at least a few KiB.
pub fn divide(mut whole: Value, room: usize) -> Vec<Value> {
    let mut rests = Vec::new();
    shorten(&mut whole, "", room, &mut rests);
    let mut parts = vec![whole];
    // The next rest is the last of these.
    rests.reverse();
    while let Some((at, rest)) = rests.pop() {
        let room = room - size(&json!({ "continues": at, "with": null }), room);
        match rest {
            Rest::Text(text) => parts.extend(slices(&text, room).map(|text| json!({ "continues": at, "with": text }))),
            Rest::Json(text) => parts.extend(slices(&text, room).map(|text| json!({ "continues": at, "json": text }))),
            Rest::Items(first, mut items) => {
                let mut further = Vec::new();
                shorten_array(&mut items, first, &at, room, &mut further);
                parts.push(json!({ "continues": at, "with": items }));
                rests.extend(further.into_iter().rev());
            }
        }
    }
    parts
}

fn shorten(value: &mut Value, at: &str, room: usize, rests: &mut Rests) {
    if size(value, room) <= room {
        return;
    }
    match value {
        Value::String(text) => {
            let rest = text.split_off(head(text, room).len());
            rests.push((at.into(), Rest::Text(rest)));
        }
        Value::Array(items) if at.len() < POINTER_BYTES => shorten_array(items, 0, at, room, rests),
        Value::Object(fields) if can_share(fields, at, room) => shorten_object(fields, at, room, rests),
        _ => rests.push((at.into(), Rest::Json(value.take().to_string()))),
    }
}

/// Keeps the items that fit whole. Only an item that is too long by itself is shortened.
fn shorten_array(items: &mut Vec<Value>, first: usize, at: &str, room: usize, rests: &mut Rests) {
    let mut kept = items_that_fit(items, room);
    if let (0, Some(item)) = (kept, items.first_mut())
        && room >= LEAST_ROOM + 2
    {
        shorten(item, &format!("{at}/{first}"), room - 2, rests);
        kept = 1;
    }
    if kept < items.len() {
        rests.push((at.into(), Rest::Items(first + kept, items.split_off(kept))));
    }
}

/// Keeps every field. The short ones stay whole, and the long ones share the room that is left.
fn shorten_object(fields: &mut Map<String, Value>, at: &str, room: usize, rests: &mut Rests) {
    let mut room = room - size_of_keys(fields, room);
    let mut fields: Vec<_> = fields.iter_mut().collect();
    fields.sort_by_cached_key(|(_, value)| size(value, room));
    let count = fields.len();
    for (done, (key, value)) in fields.into_iter().enumerate() {
        shorten(value, &format!("{at}/{}", key.replace('~', "~0").replace('/', "~1")), room / (count - done), rests);
        room -= size(value, room);
    }
}

fn can_share(fields: &Map<String, Value>, at: &str, room: usize) -> bool {
    fields.keys().all(|key| at.len() + key.len() < POINTER_BYTES)
        && size_of_keys(fields, room) + fields.len() * LEAST_ROOM <= room
}

/// The bytes that an object's keys take, with its braces, colons and commas.
fn size_of_keys(fields: &Map<String, Value>, room: usize) -> usize {
    fields.keys().map(|key| size(key, room) + 2).sum::<usize>() + 1
}

/// How many of the first items an array of this size holds.
pub fn items_that_fit(items: &[impl Serialize], room: usize) -> usize {
    let mut used = 1;
    let fits = |item: &&_| {
        used += size(item, room) + 1;
        used <= room
    };
    items.iter().take_while(fits).count()
}

/// A start of `text` that takes at most `room` bytes as a JSON string. It ends with a line if it can.
pub fn head(text: &str, room: usize) -> &str {
    &text[..break_before(text, bytes_that_fit(text.chars(), room))]
}

/// The longest end of `text` that takes at most `room` bytes as a JSON string.
pub fn tail(text: &str, room: usize) -> &str {
    &text[text.len() - bytes_that_fit(text.chars().rev(), room)..]
}

fn slices(mut text: &str, room: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (slice, rest) = text.split_at(head(text, room).len());
        text = rest;
        Some(slice).filter(|slice| !slice.is_empty())
    })
}

fn bytes_that_fit(characters: impl Iterator<Item = char>, room: usize) -> usize {
    let mut used = "\"\"".len();
    let fits = |character: &char| {
        used += match character {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..' ' => 6,
            other => other.len_utf8(),
        };
        used <= room
    };
    characters.take_while(fits).map(char::len_utf8).sum()
}

/// The bytes of a value's JSON. The count stops once it is past `enough`.
pub fn size(value: &impl Serialize, enough: usize) -> usize {
    struct Counter {
        bytes: usize,
        enough: usize,
    }
    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.bytes += bytes.len();
            if self.bytes > self.enough { Err(io::ErrorKind::StorageFull.into()) } else { Ok(bytes.len()) }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter { bytes: 0, enough };
    let _ = serde_json::to_writer(&mut counter, value);
    counter.bytes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ROOM: usize = 2048;

    fn join(parts: Vec<Value>) -> Value {
        let mut parts = parts.into_iter();
        let mut whole = parts.next().unwrap();
        let mut json = String::new();
        for mut part in parts {
            let place = whole.pointer_mut(part["continues"].as_str().unwrap()).unwrap();
            match (place, part["with"].take()) {
                (Value::String(text), Value::String(rest)) => *text += &rest,
                (Value::Array(items), Value::Array(rest)) => items.extend(rest),
                (place, _) => {
                    json += part["json"].as_str().unwrap();
                    if let Ok(value) = serde_json::from_str(&json) {
                        *place = value;
                        json.clear();
                    }
                }
            }
        }
        whole
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let text = |most: usize| ("[a /~\"\\\\\n\u{1}é超🙂]{0,5}", 0..most).prop_map(|(run, times)| run.repeat(times));
        let leaf = prop_oneof![Just(Value::Null), any::<i64>().prop_map(Value::from), text(600).prop_map(Value::from)];
        leaf.prop_recursive(5, 120, 12, move |inner| {
            let key = prop_oneof![30 => text(3), 1 => text(900)];
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..12).prop_map(Value::from),
                prop::collection::vec((key, inner), 0..12).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #[test]
        fn every_part_fits_and_together_they_are_the_whole(whole in any_json()) {
            let parts = divide(whole.clone(), ROOM);
            prop_assert!(parts.iter().all(|part| part.to_string().len() <= ROOM));
            prop_assert_eq!(parts.len() == 1, whole.to_string().len() <= ROOM);
            prop_assert_eq!(join(parts), whole);
        }
    }

    #[test]
    fn the_first_part_keeps_the_short_fields_and_whole_lines() {
        let result = json!({ "reply": "a line of text\n".repeat(400), "status": "done", "summary": "paging added" });
        let parts = divide(json!([result, { "status": "failed" }]), ROOM);
        assert_eq!((&parts[0][0]["status"], &parts[0][0]["summary"]), (&json!("done"), &json!("paging added")));
        assert!(parts[0][0]["reply"].as_str().unwrap().ends_with("text\n"));
        assert_eq!(parts[1]["continues"], "/0/reply");
        assert_eq!(parts.last(), Some(&json!({ "continues": "", "with": [{ "status": "failed" }] })));
    }
}
