//! Tickets as JSON: objects one after another, or arrays of them, as `gh issue list --json number,title,body` gives.

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::fields::{self, Field, KEYS};
use super::names;
use crate::api::wire::{Fault, ImportedTicket, Origin};
use crate::base::text::one_line;

/// `origin` is where the text starts.
pub fn read(text: &str, origin: &Origin) -> (Vec<ImportedTicket>, Vec<Fault>) {
    let (mut tickets, mut faults) = (Vec::new(), Vec::new());
    let (mut line, mut counted_to) = (origin.line, 0);
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = match value {
            Ok(value) => value,
            Err(error) => {
                let why = error.to_string();
                let why = format!("this is not valid JSON: {}", why.split(" at line ").next().unwrap_or_default());
                faults.push(origin.at_line(origin.line + error.line().saturating_sub(1)).fault(why));
                break;
            }
        };
        for item in serde_json::from_str::<Vec<&RawValue>>(value.get()).unwrap_or(vec![value]) {
            let offset = item.get().as_ptr() as usize - text.as_ptr() as usize;
            line += text[std::mem::replace(&mut counted_to, offset)..offset].matches('\n').count();
            match serde_json::from_str(item.get()) {
                Ok(object) => tickets.push(ticket_of(&object, origin.at_line(line), &mut faults)),
                Err(_) => {
                    faults.push(origin.at_line(line).fault("a ticket has to be an object, with a `title` or a `body`"))
                }
            }
        }
    }
    (tickets, faults)
}

fn ticket_of(object: &Map<String, Value>, origin: Origin, faults: &mut Vec<Fault>) -> ImportedTicket {
    let mut text_of = |key: &str| match object.get(key) {
        Some(Value::String(text)) => text.replace("\r\n", "\n"),
        None | Some(Value::Null) => String::new(),
        Some(_) => {
            faults.push(origin.fault(format!("`{key}` has to be text")));
            String::new()
        }
    };
    let (title, body) = (one_line(&text_of("title")), text_of("body"));
    let text = if title.is_empty() { body.clone() } else { format!("# {title}\n\n{body}") };
    let number = object.get("number").and_then(|number| fields::whole_number(fields::texts_of(number).ok()?.first()?));
    let name = match number {
        Some(number) => names::of_issue(number),
        None => names::slug(text.lines().find(|line| line.contains(char::is_alphanumeric)).unwrap_or_default()),
    };
    let field =
        |key: &str| Some(Field { key: key.into(), line: origin.line, values: fields::texts_of(object.get(key)?) });
    let own = KEYS.into_iter().filter_map(field).collect();
    let mut ticket = ImportedTicket { name, text: Some(text.trim_end().into()), origin, ..ImportedTicket::default() };
    faults.extend(fields::apply(own, &mut ticket));
    if text.trim().is_empty() {
        faults.push(ticket.origin.fault("the ticket has no `title` and no `body`"));
        ticket.text = None;
    }
    ticket
}
