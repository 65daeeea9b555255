//! Copying the test sections of one version of a manifest into another. The rest stays as it is, since a check may lint it.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use toml_edit::{DocumentMut, Item};

/// `receiver` with the `sections` of `donor`. It is `None` if either cannot be read.
pub fn transplant(path: &str, sections: &[String], donor: &str, receiver: &str) -> Option<String> {
    let one = if path.ends_with(".toml") { transplant_toml } else { transplant_json };
    let [donor, bare] = [donor, receiver].map(|text| text.trim_start_matches('\u{feff}'));
    let result = sections.iter().try_fold(bare.to_owned(), |receiver, section| one(section, donor, &receiver))?;
    Some(if result == bare { receiver.into() } else { result })
}

/// What an absent manifest counts as.
pub fn empty(path: &str) -> &'static str {
    if path.ends_with(".toml") { "" } else { "{}" }
}

fn transplant_json(section: &str, donor: &str, receiver: &str) -> Option<String> {
    let [given, present] = [donor, receiver].map(|text| serde_json::from_str::<BTreeMap<String, &RawValue>>(text).ok());
    let (given, present) = (given?.get(section).map(|raw| raw.get()), present?);
    let value = |text: Option<&str>| text.and_then(|text| serde_json::from_str::<Value>(text).ok());
    let own = present.get(section).map(|raw| raw.get());
    if value(given) == value(own) {
        return Some(receiver.into());
    }
    let given = given.unwrap_or("{}");
    Some(match own {
        Some(own) => {
            let start = own.as_ptr().addr() - receiver.as_ptr().addr();
            [&receiver[..start], given, &receiver[start + own.len()..]].concat()
        }
        None => {
            receiver.replacen('{', &format!("{{\"{section}\": {given}{}", if present.is_empty() { "" } else { "," }), 1)
        }
    })
}

fn transplant_toml(section: &str, donor: &str, receiver: &str) -> Option<String> {
    let value_in = |text: &str| {
        let whole = toml::Value::Table(text.parse().ok()?);
        Some(section.split('.').try_fold(&whole, |table, key| table.get(key)).cloned())
    };
    if value_in(donor)? == value_in(receiver)? {
        return Some(receiver.into());
    }
    let (donor, mut receiver) = (donor.parse::<DocumentMut>().ok()?, receiver.parse::<DocumentMut>().ok()?);
    let given = section.split('.').try_fold(donor.as_item(), |table, key| table.get(key));
    let mut keys: Vec<_> = section.split('.').collect();
    let last = keys.pop()?;
    let mut table = receiver.as_item_mut();
    for key in keys {
        table = table.as_table_like_mut()?.entry(key).or_insert_with(toml_edit::table);
    }
    let table = table.as_table_like_mut()?;
    match given {
        Some(given) => table.insert(last, Item::clone(given)),
        None => table.remove(last),
    };
    Some(receiver.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(path: &str, section: &str, donor: &str, receiver: &str) -> String {
        transplant(path, &[section.into()], donor, receiver).unwrap()
    }

    #[test]
    fn json_keeps_its_order_and_its_new_dependency() {
        let donor = r#"{"scripts": {"test": "jest"}}"#;
        let receiver = r#"{"z": 1, "scripts": {"test": "true"}, "dependencies": {"a": "1"}}"#;
        assert_eq!(with("package.json", "scripts", donor, receiver), receiver.replace("true", "jest"));
        assert_eq!(with("package.json", "scripts", donor, r#"{"a": 1}"#), r#"{"scripts": {"test": "jest"},"a": 1}"#);
        assert_eq!(with("package.json", "scripts", "{}", donor), r#"{"scripts": {}}"#);
        assert_eq!(transplant("package.json", &["scripts".into()], donor, "{"), None);
    }

    #[test]
    fn toml_loses_a_new_test_section_and_gets_a_deleted_one_back() {
        let plain = "[project]\ndependencies = ['a']\n";
        let configured = "[project]\n[tool.pytest.ini_options]\naddopts = '-k nothing'\n";
        assert!(!with("pyproject.toml", "tool.pytest", plain, configured).contains("addopts"));
        let restored = with("pyproject.toml", "tool.pytest", configured, plain);
        assert!(restored.contains("addopts") && restored.contains("['a']") && restored.parse::<toml::Table>().is_ok());
        assert_eq!(with("pyproject.toml", "tool.pytest", "[project]\n", plain), plain);
    }
}
