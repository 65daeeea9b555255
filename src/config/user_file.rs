//! `config.toml`, the user's settings.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use smart_default::SmartDefault;
use toml::{Spanned, Table};

use super::built_in::harness_tables;
use super::reading::{deserialize, mistake, mistake_at, read_source};
use super::sandbox::SandboxSettings;
use super::values::SpanOrNever;
use super::{Forge, Host, Profile};
use crate::api::wire::{Cap, LaneDefaults, McpServer, OnLimit, Rules, check_name};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Span;

/// The doc comments of the keys are their reference in `docs/configuration.md`.
#[derive(Debug, SmartDefault, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The agent for a command without `-m`. [default: the first built-in on `PATH`]
    #[cfg_attr(test, schemars(with = "String"))]
    pub default_harness: Option<Spanned<String>>,
    /// `rules.allow` and `rules.deny` are [rules](permissions.md#rules) for every session.
    pub rules: Rules,
    /// [A command](dashboard.md#notifications) to run when something needs you.
    pub notify: Vec<String>,
    /// How many lanes may be between their start and the end of their review.
    #[default(NonZeroUsize::new(4).unwrap())]
    pub max_lanes: NonZeroUsize,
    /// How many checks run at once, those of baselines and landing queues included.
    #[default(NonZeroUsize::new(2).unwrap())]
    pub max_checks: NonZeroUsize,
    /// The most that all lanes may cost in any 24 hours. They are then [paused](lanes.md#pausing).
    #[serde(deserialize_with = "crate::api::wire::like_a_flag")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub daily_budget: Option<Cap<f64>>,
    /// The most tokens that they may use in any 24 hours.
    #[serde(deserialize_with = "crate::api::wire::like_a_flag")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub daily_budget_tokens: Option<Cap<u64>>,
    /// A shell line that prints as `env -0` does, from which lanes get their variables [after a reboot](overnight.md#reboots).
    /// [default: it asks your interactive login shell]
    pub env_command: Option<String>,
    /// Keep the machine from sleeping while lanes work.
    #[default(true)]
    pub keep_awake: bool,
    /// How deep agents may start agents.
    #[default(4)]
    pub max_depth: usize,
    /// How many live sessions one agent may have started.
    #[default(64)]
    pub max_children: usize,
    /// The time from a session's first unread mail until it is woken.
    #[default(Span(Duration::from_secs(2)))]
    pub wake_delay: Span,
    /// How many turns a session's peers may cause in 10 minutes.
    #[default(30)]
    pub wake_limit: usize,
    /// What a turn does at a [usage limit](limits.md): `fail` or `wait`. [default: `fail`]
    pub on_limit: Option<OnLimit>,
    /// Added to the time at which a limit resets. [default: `2m`]
    pub limit_margin: Option<Span>,
    /// The first pause for a limit that gives no such time. [default: `5m`]
    pub limit_retry: Option<Span>,
    /// The idle time after which an agent is [parked](limits.md#parking), or `never`. [default: `1h`]
    pub park_after: Option<SpanOrNever>,

    pub lane: LaneDefaults,
    #[cfg_attr(test, schemars(skip))]
    pub sandbox: SandboxSettings,
    #[cfg_attr(test, schemars(skip))]
    pub(super) host: BTreeMap<Spanned<String>, Host>,
    #[cfg_attr(test, schemars(skip))]
    forge: BTreeMap<Spanned<String>, Forge>,
    #[cfg_attr(test, schemars(skip))]
    pub(super) mcp: BTreeMap<Spanned<String>, McpServer>,
    /// These are read as profiles only to check them. What gets merged with the built-ins is `tables`.
    #[cfg_attr(test, schemars(skip))]
    harness: BTreeMap<Spanned<String>, Profile>,
    #[serde(skip)]
    pub(super) tables: Table,
    /// Why the project's settings are not all in force.
    #[serde(skip)]
    pub warning: Option<String>,
    /// The project's file, if it has `[lane]` settings that are not the trusted ones.
    #[serde(skip)]
    pub(super) untrusted_lane_settings: Option<std::path::PathBuf>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        read_source(path)?.map_or_else(|| Ok(Self::default()), |source| Self::parse(&source, path))
    }

    pub(super) fn parse(source: &str, path: &Path) -> Result<Self> {
        let mut config: Self = deserialize(source, path)?;
        config.tables = harness_tables(source).map_err(|error| mistake(path, source, 0, error.message()))?;
        for name in config.harness.keys().chain(&config.default_harness) {
            config.fallbacks(name.get_ref()).map_err(mistake_at(name, source, path))?;
        }
        check_servers(&config.mcp, source, path)?;
        for (name, host) in &config.host {
            host.clone().called(name.get_ref()).check().map_err(mistake_at(name, source, path))?;
        }
        for (name, forge) in &config.forge {
            forge.check().map_err(mistake_at(name, source, path))?;
        }
        Ok(config)
    }

    /// Those of the file, and then github.com.
    pub fn forges(&self) -> Vec<Forge> {
        self.forge.values().cloned().chain([Forge::github()]).collect()
    }

    pub fn forge_at(&self, url: &str) -> Result<Forge> {
        self.forges().into_iter().find(|forge| forge.url() == url).ok_or_else(|| {
            Error::new(Code::ForgeDenied, format!("config.toml no longer has a forge at {url}"))
                .hint("put its table back")
        })
    }
}

pub(super) fn check_servers(servers: &BTreeMap<Spanned<String>, McpServer>, source: &str, path: &Path) -> Result<()> {
    for (name, server) in servers {
        let checked = check_name(name.get_ref()).and_then(|()| server.check(name.get_ref()));
        checked.map_err(mistake_at(name, source, path))?;
    }
    Ok(())
}
