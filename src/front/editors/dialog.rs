//! An agent's request or question as a `session/request_permission`, and what each of its options means.

use serde_json::{Value, json};

use super::habits::Habits;
use super::updates;
use crate::api::display::request::details;
use crate::api::wire::{Choice, Pending};

/// The option that the person has picked. It is encoded whole in the option's id, so nothing has to be remembered.
pub enum Picked {
    Decision(Choice),
    Answer(String),
    /// The question is to be asked again, offering the choice with this index.
    Offer(usize),
}

impl Picked {
    pub fn from_id(id: &str) -> Option<Self> {
        match id.split_once(':').unwrap_or((id, "")) {
            ("allow", "") => Some(Self::Decision(Choice::Allow)),
            ("always", "") => Some(Self::Decision(Choice::AllowAlways)),
            ("deny", "") => Some(Self::Decision(Choice::Deny)),
            ("answer", label) => Some(Self::Answer(label.into())),
            ("offer", index) => index.parse().ok().map(Self::Offer),
            _ => None,
        }
    }

    fn option(&self, name: &str) -> Value {
        let (id, kind) = match self {
            Self::Decision(Choice::Allow) => ("allow".into(), "allow_once"),
            Self::Decision(Choice::AllowAlways) => ("always".into(), "allow_always"),
            Self::Decision(Choice::Deny) => ("deny".into(), "reject_once"),
            Self::Answer(label) => (format!("answer:{label}"), "allow_once"),
            Self::Offer(index) => (format!("offer:{index}"), "reject_once"),
        };
        json!({ "optionId": id, "name": name, "kind": kind })
    }
}

/// The choices of a request that asks one question. A dialog has no room for the answers to several.
fn choices(request: &Pending) -> &[String] {
    if let [only] = &request.action.questions[..] { &only.options } else { &[] }
}

/// If a dialog cannot take the answer to this request, gives a remark that says how to answer it.
pub fn remark(request: &Pending) -> Option<Value> {
    if request.answerable && !(request.is_question() && choices(request).is_empty()) {
        return None;
    }
    Some(updates::remark(&format!("{}\nTo answer: {}", whole_text(request), request.how_to_answer())))
}

fn whole_text(request: &Pending) -> String {
    [vec![request.action.title.clone()], details(&request.action)].concat().join("\n")
}

/// An editor that cannot tell choices apart is offered one at a time: that with the index `offered`.
pub fn params(session: &str, request: &Pending, habits: Habits, offered: usize) -> Value {
    let choices = choices(request);
    let answer = |label: &String| Picked::Answer(label.clone()).option(label);
    let decline = Picked::Decision(Choice::Deny).option("Decline");
    let mut title = if habits.has_key_for_each_kind { whole_text(request) } else { request.action.title.clone() };
    let options = match choices.get(offered) {
        _ if !request.is_question() => vec![
            Picked::Decision(Choice::Allow).option("Allow"),
            Picked::Decision(Choice::AllowAlways).option("Always allow, in this session"),
            Picked::Decision(Choice::Deny).option("Deny"),
        ],
        None => vec![decline],
        Some(label) if habits.has_key_for_each_kind => {
            let (otherwise, other_option) = match choices.get(offered + 1) {
                Some(next) => (format!("go on to \"{next}\""), Picked::Offer(offered + 1).option("Next choice")),
                None => ("decline the question".into(), decline),
            };
            title += &format!("\n\nAccept to answer \"{label}\", or reject to {otherwise}.");
            vec![answer(label), other_option]
        }
        Some(_) => {
            let numbered = (1..).zip(choices).map(|(number, label)| format!("{number}. {label}"));
            title += &format!(" ({})", Vec::from_iter(numbered).join("; "));
            choices.iter().map(answer).chain([decline]).collect()
        }
    };
    json!({ "sessionId": session, "toolCall": tool_call(request, &title), "options": options })
}

/// Describes the call. If the editor already has its diffs, the content is left out, so that they are not replaced.
fn tool_call(request: &Pending, title: &str) -> Value {
    let action = &request.action;
    let id = action.call.clone().unwrap_or(request.id.to_string());
    let mut call = json!({ "toolCallId": id, "title": title, "kind": updates::tool_kind(&action.kind.to_string()) });
    let lines = details(action).join("\n");
    if !lines.is_empty() && (action.call.is_none() || !action.kind.changes_files()) {
        call["content"] = json!([updates::text_content(&lines)]);
    }
    call
}
