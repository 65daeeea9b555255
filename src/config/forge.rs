//! One `[forge.NAME]` table: a server that has pull requests and issues.

use std::time::Duration;

use serde::Deserialize;
use smart_default::SmartDefault;

use crate::base::error::{Error, Result};
use crate::base::time::Span;

pub const GITHUB: &str = "https://github.com";

const SHORTEST_POLL: Duration = Duration::from_millis(100);

crate::api::wire::words!(ForgeKind { GitHub = "github", Gitea = "gitea", Forgejo = "forgejo" });

#[derive(Clone, Debug, SmartDefault, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Forge {
    /// `github`, `gitea` or `forgejo`. Only github.com needs none.
    kind: Option<ForgeKind>,
    /// Its address in a browser, such as `https://git.example.com`.
    url: String,
    /// A shell line that prints the token. [default: [the usual variables](teams.md#the-token)]
    pub token_command: Option<String>,
    /// How often it is asked, while anything is open.
    #[default(Span(Duration::from_secs(30)))]
    pub poll: Span,
    /// Further host names that your remotes use for it, such as an alias of ssh.
    pub hosts: Vec<String>,
}

impl Forge {
    pub fn github() -> Self {
        Self { url: GITHUB.into(), hosts: vec!["ssh.github.com".into(), "www.github.com".into()], ..Self::default() }
    }

    pub fn kind(&self) -> ForgeKind {
        self.kind.unwrap_or(ForgeKind::GitHub)
    }

    pub fn url(&self) -> &str {
        self.url.trim().trim_end_matches('/')
    }

    pub(super) fn check(&self) -> Result<()> {
        let is_plain = |url: http::Uri| {
            matches!(url.scheme_str(), Some("http" | "https"))
                && url.query().is_none()
                && !self.url.contains(['@', '#'])
        };
        if !self.url().parse().is_ok_and(is_plain) {
            return Err(Error::usage("a forge needs a `url` such as \"https://git.example.com\", with no login in it"));
        }
        if self.url().ends_with("/api/v1") || self.url().ends_with("/api/v3") || self.url().contains("//api.github.com")
        {
            return Err(Error::usage("a forge's `url` is its address in a browser, and not that of its API"));
        }
        if self.kind.is_none() && self.url() != GITHUB {
            return Err(Error::usage("a forge needs a `kind`: \"github\", \"gitea\" or \"forgejo\""));
        }
        if self.poll.0 < SHORTEST_POLL {
            return Err(Error::usage("a forge's `poll` is at least 100ms"));
        }
        Ok(())
    }
}
