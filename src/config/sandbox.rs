//! `[sandbox]` and `[harness.NAME.sandbox]`: what a confined command or agent gets besides its own folder.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::api::wire::is_plain_host;
use crate::base::text::clip;

/// The doc comments of the keys are their reference in `docs/configuration.md`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// Files and folders to read, such as `"~/toolchains"`.
    pub read: Vec<ListedPath>,
    /// Files and folders to read and write.
    pub write: Vec<ListedPath>,
    /// The names of variables to pass in, such as `"DATABASE_URL"` or `"PIP_*"`.
    pub env: Vec<VariableName>,
    /// Hosts to reach, even at a private address. `"*.example.org"` stands for every name below that one.
    pub hosts: Vec<HostPattern>,
    /// Ports of this machine's loopback to pass in, from 1024 up.
    pub ports: Vec<Port>,
}

impl SandboxSettings {
    pub fn add(&mut self, more: Self) {
        self.read.extend(more.read);
        self.write.extend(more.write);
        self.env.extend(more.env);
        self.hosts.extend(more.hosts);
        self.ports.extend(more.ports);
    }
}

/// What an agent needs inside. The doc comments of the keys are their reference in `docs/configuration.md`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct AgentSandbox {
    /// As under `[sandbox]`, for this agent alone.
    read: Vec<ListedPath>,
    /// Likewise.
    write: Vec<ListedPath>,
    /// Likewise.
    env: Vec<VariableName>,
    /// Likewise.
    hosts: Vec<HostPattern>,
    /// Likewise.
    ports: Vec<Port>,
    /// Variables that hold a key or a long-lived token. If there are any, one has to be set, or `lanemux login` has to
    /// have been run.
    pub keys: Vec<VariableName>,
    /// Variables that hold the URL of its model. It may reach that host, or that port of the loopback.
    pub addresses: Vec<VariableName>,
    /// Folders in its private home that outlive the process. The first is its own folder.
    pub state: Vec<HomePath>,
    /// The variable that says where its own folder is.
    pub state_variable: Option<VariableName>,
    /// Files in your own folder for it that it gets copies of.
    pub copy: Vec<HomePath>,
    /// The file in its own folder that its `login` command writes. It has to follow a link there.
    pub login_file: Option<HomePath>,
    /// The method of ACP's `authenticate` that makes it use its key.
    pub auth_method: Option<String>,
    /// The mode that turns its own sandbox off, which it then has under every policy. It cannot keep deny rules there.
    pub mode: Option<String>,
    /// Added to `session_meta`.
    pub meta: Option<serde_json::Value>,
}

impl AgentSandbox {
    pub fn settings(&self) -> SandboxSettings {
        let Self { read, write, env, hosts, ports, keys, addresses, .. } = self.clone();
        SandboxSettings { read, write, env: [env, keys, addresses].concat(), hosts, ports }
    }
}

/// A path that stays below the folder that it is relative to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct HomePath(pub PathBuf);

impl TryFrom<String> for HomePath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.split('/').all(|part| !["", ".", "..", "~"].contains(&part)) {
            return Ok(Self(text.into()));
        }
        Err(format!("the path `{}` has to be relative, like .mine/sessions", clip(&text, 200)))
    }
}

/// An absolute path, or one that starts with `~`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ListedPath(PathBuf);

impl ListedPath {
    pub fn expand(&self, home: &Path) -> PathBuf {
        self.0.strip_prefix("~").map_or_else(|_| self.0.clone(), |rest| home.join(rest))
    }
}

impl TryFrom<String> for ListedPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = Path::new(&text);
        if (path.is_absolute() || path.starts_with("~")) && !path.iter().any(|part| part == "..") {
            return Ok(Self(path.into()));
        }
        Err(format!("the path `{}` has to start with / or ~/, and have no `..` in it", clip(&text, 200)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct VariableName(pub String);

impl VariableName {
    pub fn covers(&self, name: &str) -> bool {
        self.0.strip_suffix('*').map_or(name == self.0, |start| name.starts_with(start))
    }
}

impl TryFrom<String> for VariableName {
    type Error = String;

    /// The error does not quote the text, which may have a secret after an equals sign.
    fn try_from(name: String) -> Result<Self, String> {
        let start = name.strip_suffix('*').unwrap_or(&name);
        let is_name = !start.is_empty() && start.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if is_name { Ok(Self(name)) } else { Err("`env` takes the names of variables, like DATABASE_URL".into()) }
    }
}

/// A host's name or IPv4 address in lower case, or `*.` and a name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct HostPattern(String);

impl HostPattern {
    pub fn covers(&self, host: &str) -> bool {
        match self.0.strip_prefix('*') {
            Some(ending) => host.ends_with(ending),
            None => host == self.0,
        }
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pattern = text.strip_suffix('.').unwrap_or(&text).to_ascii_lowercase();
        if is_plain_host(pattern.strip_prefix("*.").unwrap_or(&pattern)) {
            return Ok(Self(pattern));
        }
        Err(format!("`{}` is no host; write it like docs.example.com or *.example.org", clip(&text, 200)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "u16")]
pub struct Port(pub u16);

impl TryFrom<u16> for Port {
    type Error = String;

    /// Nothing inside has the privilege to listen on a lower one.
    fn try_from(port: u16) -> Result<Self, String> {
        if port >= 1024 {
            Ok(Self(port))
        } else {
            Err(format!("the port {port} is below 1024, and cannot be passed in"))
        }
    }
}
