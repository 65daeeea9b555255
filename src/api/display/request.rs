//! What a request would act on, as text for the person who has to decide on it.

use crate::api::wire::{Action, Question, ToolKind};

/// The lines under a request's title. They leave out what the title says already.
pub fn details(action: &Action) -> Vec<String> {
    if action.kind == ToolKind::Question {
        return question_lines(action);
    }
    let mut lines = Vec::new();
    let mut add = |label: &str, value: &str| {
        if !action.title.contains(value) {
            lines.push(format!("{label}: {value}"));
        }
    };
    if let Some(command) = &action.command {
        add("command", command);
    } else if let Some(tool) = action.tool.as_ref().filter(|_| action.mcp.is_some()) {
        add("tool", tool);
    }
    if let Some(directory) = &action.directory {
        add("in", &directory.to_string_lossy());
    }
    for path in &action.paths {
        add("file", &path.to_string_lossy());
    }
    for url in &action.urls {
        add("address", url);
    }
    if action.truncated {
        lines.push("(the request is too long to show whole)".into());
    }
    if let Some(text) = action.text.as_ref().filter(|text| !action.title.contains(text.trim())) {
        lines.extend(text.trim_end().lines().map(String::from));
    }
    lines
}

fn question_lines(action: &Action) -> Vec<String> {
    let mut lines = Vec::new();
    let is_new = |text: &str| !action.title.contains(text.trim());
    if let Some(text) = action.text.as_ref().filter(|text| is_new(text))
        && action.questions.iter().all(|question| !text.contains(&question.text))
    {
        lines.extend(text.lines().map(String::from));
    }
    for Question { text, options, multiple, free_text } in &action.questions {
        if action.questions.len() > 1 || is_new(text) {
            lines.extend(text.lines().map(String::from));
        }
        lines.extend((1..).zip(options).map(|(number, label)| format!("  {number}. {label}")));
        if *multiple {
            lines.push("  (you may choose several, with commas between them)".into());
        }
        if *free_text {
            lines.push(if options.is_empty() { "  (in your own words)" } else { "  (or in your own words)" }.into());
        }
    }
    lines
}
