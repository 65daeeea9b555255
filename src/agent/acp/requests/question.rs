//! Questions that come as a form (`elicitation/create`), and the content that answers them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::agent::acp::frame::as_text;
use crate::api::wire::{Action, Question, ToolKind};
use crate::base::text::{self, clip};

/// An open form is stored with its connection, so a larger one is declined.
const MAX_FORM_BYTES: usize = 256 << 10;
const MAX_TEXT_BYTES: usize = 60 << 10;
const MAX_TITLE_BYTES: usize = 4 << 10;

/// The one choice of a form that has no fields.
const ACCEPT: &str = "Accept";

/// Where the answer to one question goes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Field {
    key: String,
    /// Each label, with the value that the agent wants for it.
    choices: Vec<(String, Value)>,
    is_list: bool,
    is_number: bool,
    /// The field that takes an answer which is none of the choices.
    other_key: Option<String>,
}

/// What the form asks, and its fields in the order of those questions. `None` for a form that cannot be filled in.
pub fn read_form(params: &Value) -> Option<(Action, Vec<Field>)> {
    let is_a_form = params["mode"].is_null() || params["mode"] == "form";
    if !is_a_form || params.to_string().len() > MAX_FORM_BYTES {
        return None;
    }
    let message = params["message"].as_str().unwrap_or_default();
    let no_properties = Map::new();
    let properties = params["requestedSchema"]["properties"].as_object().unwrap_or(&no_properties);
    let fields = fields_of(properties);

    let mut questions = Vec::new();
    let mut lines = vec![message.to_owned()];
    // The message may be the one question, or have a line for each.
    let own_messages: Vec<_> = if fields.len() == 1 { vec![message] } else { message.lines().collect() };
    for (index, field) in fields.iter().enumerate() {
        let property = &properties[&field.key];
        let own_message = if own_messages.len() == fields.len() { own_messages[index] } else { "" };
        let text = wording(&field.key, property, own_message);
        if text != own_message {
            lines.push(text.to_owned());
        }
        for choice in listed_choices(property) {
            if let Some(description) = choice["description"].as_str() {
                lines.push(format!("{}: {description}", label(choice)));
            }
        }
        questions.push(Question {
            text: text.into(),
            options: field.choices.iter().map(|(label, _)| label.clone()).collect(),
            multiple: field.is_list,
            free_text: field.choices.is_empty() || field.other_key.is_some(),
        });
    }
    if questions.is_empty() {
        questions.push(Question { text: message.into(), options: vec![ACCEPT.into()], ..Question::default() });
    }
    Some((action(questions, lines.join("\n").trim()), fields))
}

/// What a permission request's list of questions asks. Each has a `question`, `options` with a `label` and a
/// `description`, and perhaps `multiSelect`. Any text is an answer too.
pub fn read_list(listed: &[Value]) -> Option<Action> {
    let mut questions = Vec::new();
    let mut lines = Vec::new();
    for item in listed {
        let text = item["question"].as_str()?;
        lines.push(text.to_owned());
        let mut options = Vec::new();
        for option in item["options"].as_array().into_iter().flatten() {
            let label = option["label"].as_str()?;
            options.push(label.to_owned());
            if let Some(description) = option["description"].as_str() {
                lines.push(format!("{label}: {description}"));
            }
        }
        questions.push(Question { text: text.into(), options, multiple: item["multiSelect"] == true, free_text: true });
    }
    let fits = !questions.is_empty() && json!(listed).to_string().len() <= MAX_FORM_BYTES;
    if fits { Some(action(questions, &lines.join("\n"))) } else { None }
}

/// The labels of all the choices, in the order of the questions.
pub fn labels(action: &Action) -> Vec<String> {
    action.questions.iter().flat_map(|question| question.options.clone()).collect()
}

/// The action that asks these questions. `text` is their full wording, with any descriptions.
pub fn action(questions: Vec<Question>, text: &str) -> Action {
    let texts: Vec<_> = questions.iter().map(|question| question.text.as_str()).collect();
    Action {
        kind: ToolKind::Question,
        title: clip(&text::one_line(&texts.join(" ")), MAX_TITLE_BYTES).into(),
        text: Some(clip(text, MAX_TEXT_BYTES).into()),
        questions,
        ..Action::default()
    }
}

/// The `content` of an accepted form.
pub fn fill_in(fields: &[Field], answers: &[Vec<String>]) -> Value {
    let mut content = Map::new();
    for (field, answer) in fields.iter().zip(answers) {
        let mut values = Vec::new();
        for given in answer {
            if let Some((_, value)) = field.choices.iter().find(|(label, _)| label == given) {
                values.push(value.clone());
            } else if let Some(other_key) = &field.other_key {
                content.insert(other_key.clone(), json!(given));
            } else if field.is_number
                && let Ok(number) = given.trim().parse()
            {
                values.push(Value::Number(number));
            } else {
                values.push(json!(given));
            }
        }
        if let Some(first) = values.first() {
            content.insert(field.key.clone(), if field.is_list { json!(values) } else { first.clone() });
        }
    }
    Value::Object(content)
}

fn fields_of(properties: &Map<String, Value>) -> Vec<Field> {
    let others: BTreeMap<_, _> =
        properties.keys().filter_map(|key| Some((question_completed_by(key, properties)?, key))).collect();
    let field = |(key, property): (&String, &Value)| Field {
        key: key.clone(),
        choices: choices(property),
        is_list: property["type"] == "array",
        is_number: property["type"] == "number" || property["type"] == "integer",
        other_key: others.get(key.as_str()).copied().cloned(),
    };
    properties.iter().filter(|(key, _)| question_completed_by(key, properties).is_none()).map(field).collect()
}

/// The key of the question for which this text field is the "other" answer. Its `_meta` or its own key says so.
fn question_completed_by<'a>(key: &'a str, properties: &'a Map<String, Value>) -> Option<&'a str> {
    let property = &properties[key];
    if !listed_choices(property).is_empty() {
        return None;
    }
    let mut sections = property["_meta"].as_object().into_iter().flat_map(Map::values);
    let stated = sections.find_map(|section| section["questionId"].as_str());
    let question = stated.or_else(|| ["__other", "_other", "_custom"].iter().find_map(|end| key.strip_suffix(end)))?;
    if listed_choices(properties.get(question)?).is_empty() { None } else { Some(question) }
}

/// Agents put the question in the title, the description or the form's message, and a short heading in another of them.
fn wording<'a>(key: &'a str, property: &'a Value, message: &'a str) -> &'a str {
    let title = property["title"].as_str().unwrap_or_default();
    match property["description"].as_str() {
        Some(description) if description.len() > title.len() => description,
        None if !message.is_empty() => message,
        _ if title.is_empty() => key,
        _ => title,
    }
}

fn choices(property: &Value) -> Vec<(String, Value)> {
    if property["type"] == "boolean" {
        return vec![("Yes".into(), json!(true)), ("No".into(), json!(false))];
    }
    let value = |choice: &Value| choice.get("const").unwrap_or(choice).clone();
    listed_choices(property).iter().map(|choice| (label(choice), value(choice))).collect()
}

/// Each is a plain value, or an object with a `const`.
fn listed_choices(property: &Value) -> &[Value] {
    let holder = property.get("items").unwrap_or(property);
    ["oneOf", "anyOf", "enum"].iter().find_map(|key| holder[key].as_array()).map_or(&[], Vec::as_slice)
}

fn label(choice: &Value) -> String {
    choice["title"].as_str().map_or_else(|| as_text(choice.get("const").unwrap_or(choice)), String::from)
}
