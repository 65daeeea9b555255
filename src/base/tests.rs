//! What the tests that generate the manual's references share.
//!
//! A page marks a generated table with the line `<!-- Generated: NAME -->`. The rest of the page is written by hand.

use std::path::Path;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

/// Gives each type a schema that holds only what the reference calls it.
macro_rules! called {
    ($($type:ty => $words:literal),+ $(,)?) => {$(
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "called": $words })
            }
        }
    )+};
}
pub(crate) use called;

pub fn schema<T: JsonSchema>(settings: SchemaSettings) -> Value {
    settings.into_generator().into_root_schema_for::<T>().into()
}

/// A doc comment on one line.
pub fn description(schema: &Value) -> String {
    Vec::from_iter(schema["description"].as_str().unwrap_or_default().split_whitespace()).join(" ")
}

pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = format!("| {} |\n|{}\n", headings.join(" | "), " --- |".repeat(headings.len()));
    for row in rows {
        let cells = row.iter().map(|cell| cell.trim().trim_end_matches('.'));
        table += &format!("| {} |\n", Vec::from_iter(cells).join(" | ")).replace("|  |", "| |");
    }
    table
}

/// Fails unless the page has these tables under their marks. With `LANEMUX_REGENERATE` set, it puts them there.
#[track_caller]
pub fn check_page(name: &str, tables: &[(&str, String)]) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name);
    let present = std::fs::read_to_string(&path).unwrap();
    let mut page = present.clone();
    for (title, table) in tables {
        let mark = format!("<!-- Generated: {title} -->\n");
        let (above, below) = page.split_once(&mark).unwrap_or_else(|| panic!("{name} lacks {mark}"));
        let rest: String = below.split_inclusive('\n').skip_while(|line| line.starts_with('|')).collect();
        page = format!("{above}{mark}{table}{rest}");
    }
    if std::env::var_os("LANEMUX_REGENERATE").is_some() {
        return std::fs::write(path, page).unwrap();
    }
    assert!(page == present, "{name} is stale; run: LANEMUX_REGENERATE=1 cargo test --bin lanemux reference");
}
