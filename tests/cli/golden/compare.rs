//! Whether what a build does contains what a golden file records.

use crate::support::*;

/// An object may have more fields than the golden one, and an array more items between the golden ones. A required
/// argument may become optional. All else must be equal.
pub fn differences(golden: &Value, actual: &Value) -> Vec<String> {
    let mut found = Vec::new();
    compare("", golden, actual, &mut found);
    found
}

pub fn contains(actual: &Value, golden: &Value) -> bool {
    differences(golden, actual).is_empty()
}

fn compare(path: &str, golden: &Value, actual: &Value, found: &mut Vec<String>) {
    match (golden, actual) {
        (Value::Object(golden), Value::Object(actual)) => {
            for (name, golden) in golden {
                match actual.get(name) {
                    Some(actual) => compare(&format!("{path}/{name}"), golden, actual, found),
                    None => found.push(format!("{path}/{name} is missing")),
                }
            }
        }
        (Value::Array(golden), Value::Array(actual)) => compare_items(path, golden, actual, found),
        _ if golden == actual => {}
        (Value::String(golden), Value::String(actual)) if requires_less(path, golden, actual) => {}
        _ => found.push(format!("{path} was {golden}, and is {actual}")),
    }
}

/// A tool lists its required arguments, and help writes `<NAME>` for a required one and `[NAME]` for an optional one.
fn requires_less(path: &str, golden: &str, actual: &str) -> bool {
    if path.ends_with("/required") {
        return actual.split_whitespace().all(|name| golden.split(' ').any(|old| old == name));
    }
    golden.starts_with('<') && golden.replace('<', "[").replace('>', "]") == actual
}

fn compare_items(path: &str, golden: &[Value], actual: &[Value], found: &mut Vec<String>) {
    let mut unmatched = actual;
    for (index, golden) in golden.iter().enumerate() {
        if let Some(position) = unmatched.iter().position(|item| contains(item, golden)) {
            unmatched = &unmatched[position + 1..];
            continue;
        }
        let closest = unmatched.iter().min_by_key(|item| differences(golden, item).len());
        match closest {
            Some(closest) if golden.is_object() => compare(&format!("{path}/{index}"), golden, closest, found),
            _ => found.push(format!("{path} lacks {golden}")),
        }
    }
}

#[test]
fn additions_pass_and_losses_do_not() {
    let golden = json!({ "exit": 0, "items": [{ "id": "<string>" }], "error": null });
    assert!(contains(&json!({ "exit": 0, "items": [1, { "id": "<string>", "new": 1 }], "error": null }), &golden));
    for changed in [
        json!({ "exit": 1, "items": [{ "id": "<string>" }], "error": null }),
        json!({ "exit": 0, "items": [{ "id": "<integer>" }], "error": null }),
        json!({ "exit": 0, "items": [{ "key": "<string>" }], "error": null }),
        json!({ "exit": 0, "items": [], "error": null }),
        json!({ "exit": 0, "items": [{ "id": "<string>" }] }),
    ] {
        assert!(!contains(&changed, &golden), "{changed}");
    }
}

#[test]
fn an_argument_may_become_optional_but_not_required() {
    let more = json!({ "required": "allow session", "arguments": ["<NAME>"] });
    let less = json!({ "required": "session", "arguments": ["[NAME]"] });
    assert!(contains(&less, &more));
    assert_eq!(differences(&less, &more).len(), 2);
}
