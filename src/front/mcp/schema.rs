//! Tool schemas that every model provider accepts. Some agents pass them on as they are, and providers reject a list of
//! types, a `format` that they do not know, and an object with no `properties`.

use rmcp::model::Tool;
use schemars::JsonSchema;
use serde_json::{Map, Value};

/// Describes the tool whose arguments are a `T`.
pub fn describe<T: JsonSchema>(name: &'static str) -> Tool {
    let mut schema = std::mem::take(schemars::schema_for!(T).ensure_object());
    let description = schema.remove("description").unwrap_or_default();
    schema.remove("title");
    simplify(&mut schema);
    Tool::new(name, description.as_str().unwrap_or_default().to_owned(), schema)
}

fn simplify(schema: &mut Map<String, Value>) {
    schema.remove("$schema");
    schema.remove("format");
    // These say nothing that a model needs, and every agent pays for them in each request.
    schema.remove("default");
    schema.remove("minimum");
    // An optional field is simply not required. A `null` that a client sends for one is still accepted.
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(plain) = types.iter().find(|name| *name != "null")
    {
        schema.insert("type".into(), plain.clone());
    }
    if schema.get("type").is_some_and(|name| name == "object") {
        let properties = schema.entry("properties").or_insert_with(|| Map::new().into());
        for property in properties.as_object_mut().into_iter().flat_map(Map::values_mut) {
            if let Value::Object(property) = property {
                simplify(property);
            }
        }
    }
}
