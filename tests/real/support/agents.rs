//! How each agent is pointed at the scripted model, and what it calls its tools.

use serde_json::{Value, json};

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

/// Only the tools that some test calls are filled in.
#[derive(Clone, Copy, Default)]
pub struct Tools {
    pub shell: Option<ShellTool>,
    /// What stands before the name of one of lanemux's MCP tools.
    pub mcp_prefix: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub struct ShellTool {
    pub name: &'static str,
    pub arguments: fn(command: &str) -> Value,
    /// For a command that the agent's own sandbox would refuse.
    pub unsandboxed_arguments: fn(command: &str) -> Value,
}

impl ShellTool {
    fn without_sandbox(name: &'static str) -> Self {
        let arguments = |command: &str| json!({ "command": command });
        Self { name, arguments, unsandboxed_arguments: arguments }
    }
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
        tools: Tools { shell: Some(ShellTool::without_sandbox("Bash")), mcp_prefix: Some("mcp__lanemux__") },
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
            shell: Some(ShellTool {
                name: "exec_command",
                arguments: |command| json!({ "cmd": command }),
                unsandboxed_arguments: |command| {
                    json!({
                        "cmd": command,
                        "sandbox_permissions": "require_escalated",
                        "justification": "It writes a file.",
                    })
                },
            }),
            mcp_prefix: Some("mcp__lanemux::"),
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
        tools: Tools::default(),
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
        tools: Tools::default(),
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
        tools: Tools::default(),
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
        tools: Tools { shell: Some(ShellTool::without_sandbox("bash")), mcp_prefix: None },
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
        tools: Tools::default(),
    }
}
