//! Front matter: YAML between lines of `---`, or TOML between lines of `+++`.
//!
//! Each of lanemux's keys in YAML is parsed by itself. Tickets often have other keys that are not valid YAML, such as
//! `assignee: @ann`, and those must not matter.

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::fields::{Field, KEYS};

pub struct FrontMatter {
    pub fields: Vec<Field>,
    /// How many lines of the text it takes up, to its closing fence.
    pub lines: usize,
}

/// A line's number, and what is wrong there.
type Mistake = (usize, String);

impl FrontMatter {
    pub fn at_start_of(text: &str) -> Result<Option<Self>, Mistake> {
        let mut numbered = (1..).zip(text.lines()).skip_while(|(_, line)| line.trim().is_empty());
        let Some((first, fence @ ("---" | "+++"))) = numbered.next().map(|(number, line)| (number, line.trim())) else {
            return Ok(None);
        };
        let mut inner = Vec::from_iter(numbered);
        let is_closing = |line: &str| line.trim_end() == fence || (fence == "---" && line.trim_end() == "...");
        let Some(end) = inner.iter().position(|(_, line)| is_closing(line)) else {
            // It may be a rule, with no front matter.
            let has_key =
                inner.iter().take_while(|(_, line)| !line.trim().is_empty()).any(|(_, line)| own_key(line).is_some());
            return if has_key { Err((first, format!("the front matter has no closing `{fence}`"))) } else { Ok(None) };
        };
        let lines = inner[end].0;
        inner.truncate(end);
        let fields = if fence == "---" { yaml_fields(&inner) } else { toml_fields(&inner, first + 1)? };
        Ok(Some(Self { fields, lines }))
    }

    pub fn title(&self) -> Option<String> {
        let values = self.fields.iter().find(|field| field.key == "title")?.values.as_ref().ok()?;
        Some(values.join(", ")).filter(|title| !title.trim().is_empty())
    }
}

/// One of lanemux's keys, and the rest of its line.
fn own_key(line: &str) -> Option<(String, &str)> {
    let (key, rest) = line.split_once([':', '='])?;
    let key = key.trim().trim_matches(['"', '\'']).to_lowercase();
    KEYS.contains(&&*key).then_some((key, rest.trim()))
}

fn yaml_fields(lines: &[(usize, &str)]) -> Vec<Field> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let margin = lines.iter().find(|(_, line)| !line.trim().is_empty()).map_or(0, |(_, line)| indent(line));
    let goes_on =
        |line: &str| indent(line) > margin || line.trim().is_empty() || line.trim().starts_with(['-', '#', ']']);
    let field = |entry: &[(usize, &str)]| {
        let (line, (key, rest)) = (entry[0].0, own_key(entry[0].1)?);
        let value = entry[1..].iter().fold(rest.to_owned(), |value, (_, more)| format!("{value}\n  {}", more.trim()));
        Some(Field { values: yaml_values(&key, &value), key, line })
    };
    lines.chunk_by(|_, (_, next)| goes_on(next)).filter_map(field).collect()
}

fn yaml_values(key: &str, value: &str) -> Result<Vec<String>, String> {
    match key {
        // People put colons, brackets and `#12` in a title without quoting it.
        "title" => {
            let parsed = value.starts_with(['"', '\'', '>', '|']).then(|| scalars_of(value).ok()).flatten();
            let typed = value.lines().enumerate().filter(|(at, line)| *at == 0 || !line.trim().starts_with('#'));
            Ok(parsed.unwrap_or_else(|| vec![Vec::from_iter(typed.map(|(_, line)| line.trim())).join(" ")]))
        }
        // `#12` is an issue here, and would be a comment in YAML.
        "after" => scalars_of(
            &(0..10).fold(value.to_owned(), |value, digit| value.replace(&format!("#{digit}"), &digit.to_string())),
        ),
        _ => scalars_of(value),
    }
}

/// The text of a scalar, or of each in a list. Reading events keeps `007` as it is, and expands no alias.
fn scalars_of(value: &str) -> Result<Vec<String>, String> {
    let source = format!("key: {value}\n");
    let (mut parser, mut scalars, mut mappings) = (Parser::new_from_str(&source), Vec::new(), 0);
    loop {
        match parser.next_token().map_err(|error| format!("is not valid YAML: {}", error.info()))?.0 {
            Event::Scalar(text, TScalarStyle::Plain, ..) if matches!(&*text, "" | "~" | "null") => {}
            Event::Scalar(text, ..) => scalars.push(text),
            Event::MappingStart(..) if mappings == 0 => mappings += 1,
            Event::MappingStart(..) | Event::Alias(_) => return Err("has to be a value, or a list of values".into()),
            Event::StreamEnd => return Ok(scalars.into_iter().skip(1).collect()),
            _ => {}
        }
    }
}

fn toml_fields(lines: &[(usize, &str)], first_line: usize) -> Result<Vec<Field>, Mistake> {
    let source = Vec::from_iter(lines.iter().map(|(_, line)| *line)).join("\n");
    let line_at =
        |offset: usize| first_line + source.as_bytes().iter().take(offset).filter(|byte| **byte == b'\n').count();
    let table: std::collections::BTreeMap<toml::Spanned<String>, toml::Value> =
        toml::from_str(&source).map_err(|error| {
            (
                line_at(error.span().map_or(0, |span| span.start)),
                format!("the front matter is not valid TOML: {}", error.message()),
            )
        })?;
    let field = |(key, value): (toml::Spanned<String>, toml::Value)| Field {
        line: line_at(key.span().start),
        key: key.into_inner().to_lowercase(),
        values: serde_json::to_value(value)
            .map_err(|error| error.to_string())
            .and_then(|value| super::fields::texts_of(&value)),
    };
    Ok(table.into_iter().map(field).filter(|field| KEYS.contains(&&*field.key)).collect())
}
