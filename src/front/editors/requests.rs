//! The parameters of the editor's requests, and what they are in lanemux's terms.

use std::path::PathBuf;

use serde::Deserialize;

use crate::api::wire::{
    Attached, Attachment, Base64, McpServer, McpServers, SendMessage, SlashCommand, is_reserved_server_name,
};
use crate::base::error::{Error, Result};

/// For `session/new`, `load` and `resume`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Open {
    pub cwd: PathBuf,
    #[serde(default)]
    mcp_servers: Vec<Server>,
}

#[derive(Deserialize)]
struct Server {
    name: String,
    #[serde(rename = "type")]
    transport: Option<String>,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: Vec<Pair>,
    url: Option<String>,
    #[serde(default)]
    headers: Vec<Pair>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: String,
}

impl Open {
    /// If the editor is set up with `lanemux mcp`, that is left out, since every agent has it already.
    pub fn servers(self) -> Result<McpServers> {
        let map = |pairs: Vec<Pair>| pairs.into_iter().map(|pair| (pair.name, pair.value)).collect();
        let mut servers = McpServers::new();
        for Server { name, transport, command, args, env, url, headers } in self.mcp_servers {
            if is_reserved_server_name(&name) {
                continue;
            }
            if let Some(other) = transport.filter(|transport| transport != "stdio" && transport != "http") {
                let why = format!("the MCP server `{name}` has the type `{other}`, and not stdio or http");
                return Err(Error::usage(why));
            }
            let server = McpServer { command, args, env: map(env), url, headers: map(headers) };
            server.check(&name)?;
            servers.insert(name, server);
        }
        Ok(servers)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct About {
    pub session_id: String,
}

#[derive(Deserialize)]
pub struct List {
    pub cwd: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetMode {
    pub session_id: String,
    pub mode_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetOption {
    pub session_id: String,
    pub config_id: String,
    pub value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prompt {
    pub session_id: String,
    prompt: Vec<Block>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Block {
    Text { text: String },
    Image { data: Base64, mime_type: String, uri: Option<String> },
    ResourceLink { uri: String, name: String },
    Resource { resource: Resource },
}

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Resource {
    Text { uri: String, text: String },
    Blob { uri: String, blob: Base64, mime_type: Option<String> },
}

impl Prompt {
    /// An editor may put texts of its own, such as the project's rules, before what was typed. An agent takes a slash
    /// command only at the start.
    pub fn put_command_first(&mut self, commands: &[SlashCommand]) {
        let [.., Block::Text { .. }, Block::Text { text: typed }] = &self.prompt[..] else { return };
        let word = typed.strip_prefix('/').and_then(|rest| rest.split(char::is_whitespace).next());
        if commands.iter().any(|command| Some(&*command.name) == word) {
            self.prompt.rotate_right(1);
        }
    }
}

impl From<Prompt> for SendMessage {
    /// Editors cut a sentence around each file that it mentions. The attachments follow the text, so the mention is kept
    /// in its place, by the file's address.
    fn from(Prompt { session_id, prompt }: Prompt) -> Self {
        let mut send = Self { name: session_id, task: true, raw: true, wait: true, ..Self::default() };
        let last_text = prompt.iter().rposition(|block| matches!(block, Block::Text { .. }));
        let mut follows_text = false;
        for (index, block) in prompt.into_iter().enumerate() {
            let (uri, content) = match block {
                Block::Text { text } => {
                    send.text += if follows_text { "\n" } else { "" };
                    send.text += &text;
                    follows_text = true;
                    continue;
                }
                Block::Image { data, mime_type, uri } => {
                    (uri.unwrap_or_else(|| "image".into()), Attached::Image { media_type: mime_type, bytes: data })
                }
                Block::ResourceLink { uri, name } => (uri, Attached::Link(name)),
                Block::Resource { resource: Resource::Text { uri, text } } => {
                    (uri, Attached::Text(Base64(text.into())))
                }
                Block::Resource { resource: Resource::Blob { uri, blob, mime_type } } => {
                    (uri, Attached::Binary { media_type: mime_type, bytes: blob })
                }
            };
            if Some(index) < last_text {
                send.text += &format!("[{uri}]");
            }
            follows_text = false;
            send.attachments.push(Attachment { uri, content });
        }
        send
    }
}
