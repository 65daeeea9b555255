//! The MCP tools: their arguments, and the shape of their data.

use std::path::Path;

use super::shape::shape;
use crate::support::*;

pub fn observe() -> Value {
    let world = World::for_build(Path::new(LANEMUX));
    world.run(&["new", "lead", "--policy", "all", "@wait never"]).exits(Exit::Success);
    let nonce = world.await_nonce("lead", "@wait never");
    let lead = McpClient::start(world.command(&["mcp"]).env("LANEMUX_SESSION", "lead"));

    let mut tools = json!({});
    for tool in lead.request("tools/list", json!({}))["tools"].as_array().unwrap() {
        tools[text(&tool["name"])] = describe(&tool["inputSchema"]);
    }

    world.run(&["--from", "peer", "send", "lead", "--class", "fyi", "hello"]).exits(Exit::Success);
    for (tool, arguments) in [
        ("inbox", json!({})),
        ("new", json!({ "name": "api", "policy": "ask", "worktree": true })),
        ("send", json!({ "session": "api", "text": "@ask execute make\n@done built" })),
        ("answer", json!({ "session": "api", "allow": true })),
        ("harvest", json!({ "wait": true })),
        ("log", json!({ "session": "api" })),
        ("diff", json!({ "session": "api" })),
        ("cancel", json!({ "session": "api" })),
        ("signal", json!({ "status": "done", "nonce": nonce, "summary": "delegated" })),
    ] {
        tools[tool]["data"] = shape(&lead.call(tool, arguments));
    }
    let sessions = lead.call("list", json!({}));
    let api = sessions.as_array().unwrap().iter().find(|session| session["name"] == "api");
    tools["list"]["data"] = shape(&json!([api]));
    tools["send"]["failure"] = shape(&lead.call("send", json!({ "session": "nobody", "text": "hello" })));
    tools["stop"]["data"] = shape(&lead.call("stop", json!({ "sessions": ["api"] })));
    tools["rm"]["data"] = shape(&lead.call("rm", json!({ "sessions": ["api"] })));

    let world = World::for_lanes("", "");
    world.script("api", "touch work");
    let lead = McpClient::start(&mut world.command(&["mcp", "--from", "lead"]));
    for (tool, arguments) in [
        ("lane_add", json!({ "name": "api", "text": "Ticket", "hold": true })),
        ("lane_wait", json!({ "lanes": ["api"] })),
        ("lane_cancel", json!({ "lane": "api" })),
    ] {
        tools[tool]["data"] = shape(&lead.call(tool, arguments));
    }
    tools
}

/// The required arguments are one string, since a tool may not gain one either.
fn describe(schema: &Value) -> Value {
    let mut arguments = json!({});
    for (name, argument) in schema["properties"].as_object().into_iter().flatten() {
        arguments[name] = json!(type_of(argument));
    }
    let mut required: Vec<_> = schema["required"].as_array().into_iter().flatten().map(text).collect();
    required.sort();
    json!({ "arguments": arguments, "required": required.join(" ") })
}

/// An optional string may be written `["string", "null"]`, which counts as `"string"`.
fn type_of(schema: &Value) -> String {
    let name = match &schema["type"] {
        Value::Array(names) => names.iter().map(text).filter(|name| *name != "null").collect::<Vec<_>>().join(" or "),
        name => text(name).to_owned(),
    };
    match name.as_str() {
        "array" => format!("array of {}", type_of(&schema["items"])),
        "object" => format!("object of {}", type_of(&schema["additionalProperties"])),
        _ => name,
    }
}
