//! How each agent is pointed at the scripted model, and what it calls its tools.

use serde_json::{Value, json};

pub use super::terminal::{claude_tui, codex_tui, gemini_tui, kimi_tui};

/// In `env` and `files`, `$URL` stands for the model server.
#[derive(Clone, Copy)]
pub struct Agent {
    pub harness: &'static str,
    pub program: &'static str,
    pub env: &'static [(&'static str, &'static str)],
    /// Paths under the agent's `HOME`, with their contents.
    pub files: &'static [(&'static str, &'static str)],
    pub tools: Tools,
}

/// A tool's name and its arguments.
pub type ToolCall = (String, Value);

/// How the model asks the agent for each thing that the tests have it do.
#[derive(Clone, Copy)]
pub struct Tools {
    pub shell: fn(command: &str) -> ToolCall,
    /// Only for an agent with a sandbox: a command that asks to leave it.
    pub unsandboxed_shell: Option<fn(command: &str) -> ToolCall>,
    pub write: fn(path: &str, content: &str) -> ToolCall,
    /// One of lanemux's MCP tools.
    pub lanemux: fn(tool: &str, arguments: Value) -> ToolCall,
}

impl Agent {
    /// The agent as it is right after installation, with no key and no settings.
    pub fn logged_out(self) -> Self {
        Self { env: &[], files: &[], ..self }
    }
}

pub fn claude() -> Agent {
    Agent {
        harness: "claude",
        program: "claude-agent-acp",
        env: &[
            ("ANTHROPIC_BASE_URL", "$URL"),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "false"),
        ],
        files: &[],
        tools: Tools {
            shell: |command| ("Bash".into(), json!({ "command": command })),
            unsandboxed_shell: None,
            write: |path, content| ("Write".into(), json!({ "file_path": path, "content": content })),
            lanemux: |tool, arguments| (format!("mcp__lanemux__{tool}"), arguments),
        },
    }
}

pub fn codex() -> Agent {
    // A model that codex knows would have to call its tools from JavaScript.
    const CONFIG: &str = r#"
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false

[model_providers.scripted]
name = "scripted"
base_url = "$URL/v1"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"
"#;
    Agent {
        harness: "codex",
        program: "codex-acp",
        env: &[("SCRIPTED_API_KEY", "dummy")],
        files: &[(".codex/config.toml", CONFIG)],
        tools: Tools {
            shell: |command| ("exec_command".into(), json!({ "cmd": command })),
            unsandboxed_shell: Some(|command| {
                let (escalated, why) = ("require_escalated", "It writes a file.");
                (
                    "exec_command".into(),
                    json!({ "cmd": command, "sandbox_permissions": escalated, "justification": why }),
                )
            }),
            write: |path, content| {
                let patch = format!("*** Begin Patch\n*** Add File: {path}\n+{}\n*** End Patch", content.trim_end());
                ("exec_command".into(), json!({ "cmd": format!("apply_patch <<'END'\n{patch}\nEND") }))
            },
            lanemux: |tool, arguments| (format!("mcp__lanemux::{tool}"), arguments),
        },
    }
}

pub fn gemini() -> Agent {
    const SETTINGS: &str = r#"{
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false}
    }"#;
    Agent {
        harness: "gemini",
        program: "gemini",
        env: &[
            ("GOOGLE_GEMINI_BASE_URL", "$URL"),
            ("GEMINI_API_KEY", "dummy"),
            // With none named, gemini first asks a model which model to use.
            ("GEMINI_MODEL", "gemini-2.5-flash"),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
        ],
        files: &[(".gemini/settings.json", SETTINGS)],
        tools: Tools {
            shell: |command| ("run_shell_command".into(), json!({ "command": command })),
            unsandboxed_shell: None,
            write: |path, content| ("write_file".into(), json!({ "file_path": path, "content": content })),
            lanemux: |tool, arguments| (format!("mcp_lanemux_{tool}"), arguments),
        },
    }
}

pub fn kimi() -> Agent {
    const CONFIG: &str = r#"
default_model = "scripted"

[providers.scripted]
type = "openai"
base_url = "$URL/v1"
api_key = "dummy"

[models.scripted]
provider = "scripted"
model = "scripted"
max_context_size = 200000
"#;
    Agent {
        harness: "kimi",
        program: "kimi",
        env: &[],
        files: &[(".kimi-code/config.toml", CONFIG)],
        tools: Tools {
            shell: |command| ("Bash".into(), json!({ "command": command })),
            unsandboxed_shell: None,
            write: |path, content| ("Write".into(), json!({ "path": path, "content": content })),
            lanemux: |tool, arguments| (format!("mcp__lanemux__{tool}"), arguments),
        },
    }
}

pub fn opencode() -> Agent {
    const CONFIG: &str = r#"{
        "model": "scripted/scripted",
        "autoupdate": false,
        "provider": {"scripted": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": "$URL/v1", "apiKey": "dummy"},
            "models": {"scripted": {}}
        }}
    }"#;
    Agent {
        harness: "opencode",
        program: "opencode",
        env: &[("OPENCODE_DISABLE_MODELS_FETCH", "1"), ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1")],
        files: &[(".config/opencode/opencode.json", CONFIG)],
        tools: Tools {
            shell: |command| ("bash".into(), json!({ "command": command })),
            unsandboxed_shell: None,
            write: |path, content| ("write".into(), json!({ "filePath": path, "content": content })),
            lanemux: |tool, arguments| (format!("lanemux_{tool}"), arguments),
        },
    }
}

pub fn omp() -> Agent {
    const MODELS: &str = "
providers:
  scripted:
    baseUrl: $URL/v1
    apiKey: dummy
    api: openai-completions
    models:
      - id: scripted
";
    const CONFIG: &str = "
modelRoles:
  default: scripted/scripted
";
    Agent {
        harness: "omp",
        program: "omp",
        env: &[],
        files: &[(".omp/agent/models.yml", MODELS), (".omp/agent/config.yml", CONFIG)],
        tools: Tools {
            shell: |command| ("bash".into(), json!({ "command": command })),
            unsandboxed_shell: None,
            write: |path, content| ("write".into(), json!({ "path": path, "content": content })),
            lanemux: |tool, arguments| {
                let path = format!("xd://mcp__lanemux_{tool}");
                ("write".into(), json!({ "path": path, "content": arguments.to_string() }))
            },
        },
    }
}

pub fn qwen() -> Agent {
    // Memory and suggestions make model requests that look like a turn's own.
    const SETTINGS: &str = r#"{
        "security": {"auth": {"selectedType": "openai"}},
        "privacy": {"usageStatisticsEnabled": false},
        "memory": {"enableManagedAutoMemory": false},
        "ui": {"enableFollowupSuggestions": false}
    }"#;
    Agent {
        harness: "qwen",
        program: "qwen",
        env: &[("OPENAI_BASE_URL", "$URL/v1"), ("OPENAI_API_KEY", "dummy"), ("OPENAI_MODEL", "scripted")],
        files: &[(".qwen/settings.json", SETTINGS)],
        tools: Tools {
            shell: |command| ("run_shell_command".into(), json!({ "command": command })),
            unsandboxed_shell: None,
            write: |path, content| ("write_file".into(), json!({ "file_path": path, "content": content })),
            lanemux: |tool, arguments| {
                ("tool_call".into(), json!({ "name": format!("mcp__lanemux__{tool}"), "arguments": arguments }))
            },
        },
    }
}

pub fn copilot() -> Agent {
    Agent {
        harness: "copilot",
        program: "copilot",
        env: &[
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_PROVIDER_TYPE", "openai"),
            ("COPILOT_PROVIDER_BASE_URL", "$URL/v1"),
            ("COPILOT_PROVIDER_API_KEY", "dummy"),
            ("COPILOT_MODEL", "scripted"),
        ],
        files: &[],
        tools: Tools {
            shell: |command| ("bash".into(), json!({ "command": command, "description": "Run it" })),
            unsandboxed_shell: None,
            write: |path, content| ("create".into(), json!({ "path": path, "file_text": content })),
            lanemux: |tool, arguments| (format!("lanemux-{tool}"), arguments),
        },
    }
}

pub fn pi() -> Agent {
    const MODELS: &str = r#"{"providers": {"scripted": {
        "baseUrl": "$URL/v1", "apiKey": "dummy", "api": "openai-completions", "models": [{"id": "scripted"}]
    }}}"#;
    const SETTINGS: &str = r#"{"defaultProvider": "scripted", "defaultModel": "scripted"}"#;
    Agent {
        harness: "pi",
        program: "pi-acp",
        env: &[],
        files: &[(".pi/agent/models.json", MODELS), (".pi/agent/settings.json", SETTINGS)],
        tools: Tools {
            shell: |command| ("bash".into(), json!({ "command": command })),
            unsandboxed_shell: None,
            write: |path, content| ("write".into(), json!({ "path": path, "content": content })),
            lanemux: |_, _| panic!("pi takes no MCP servers"),
        },
    }
}
