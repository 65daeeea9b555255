//! Which repository of which forge a git remote is.

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::text::clip;
use crate::config::{Forge, ForgeKind, GITHUB};
use crate::core::gates::secrets::without_logins;

/// This shape is stored. How to get the token is not, since that may hold the token.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Repository {
    /// The forge's address in a browser.
    pub forge: String,
    pub kind: ForgeKind,
    /// `owner/name`
    pub path: String,
}

/// The parts of an address, as git reads one.
struct Address<'a> {
    is_web: bool,
    host: String,
    port: Option<&'a str>,
    path: &'a str,
}

impl<'a> Address<'a> {
    fn read(text: &'a str) -> Option<Self> {
        let (scheme, authority, path) = match text.split_once("://") {
            Some((scheme, rest)) => {
                rest.split_once('/').map_or((scheme, rest, ""), |(front, path)| (scheme, front, path))
            }
            None => text.split_once(':').map(|(front, path)| ("ssh", front, path))?,
        };
        let server = authority.rsplit('@').next()?;
        let with_port = server.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        let (host, port) = with_port.map_or((server, None), |(host, port)| (host, Some(port)));
        let port = port.filter(|port| !matches!((scheme, *port), ("https", "443") | ("http", "80")));
        Some(Self { is_web: scheme.starts_with("http"), host: host.to_lowercase(), port, path: path.trim_matches('/') })
    }

    /// Gives `owner/name`, if this is the address of a repository on that forge.
    fn path_on(&self, forge: &Forge) -> Option<String> {
        let own = Address::read(forge.url())?;
        let is_there = self.host == own.host && (!self.is_web || self.port == own.port);
        if !is_there && !forge.hosts.iter().any(|host| host.eq_ignore_ascii_case(&self.host)) {
            return None;
        }
        let path =
            self.path.strip_prefix(&format!("{}/", own.path)).filter(|rest| rest.contains('/')).unwrap_or(self.path);
        let (owner, name) = path.strip_suffix(".git").unwrap_or(path).split_once('/')?;
        let is_name = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        (is_name(owner) && is_name(name)).then(|| format!("{owner}/{name}"))
    }
}

impl Repository {
    /// `addresses` are the remote's, as it is written and as `insteadOf` rewrites it.
    pub fn of_remote(remote: &str, addresses: &[String], forges: &[Forge]) -> Result<Self> {
        for address in addresses.iter().filter_map(|address| Address::read(address)) {
            if let Some((forge, path)) = forges.iter().find_map(|forge| Some((forge, address.path_on(forge)?))) {
                return Ok(Self { forge: forge.url().into(), kind: forge.kind(), path });
            }
        }
        let address = without_logins(addresses.first().map_or("", String::as_str));
        Err(Error::usage(format!("the remote {remote}, at {}, is on no forge that lanemux knows", clip(&address, 200)))
            .hint("for GitHub Enterprise, Gitea or Forgejo, add [forge.NAME] with `kind` and `url` to config.toml; any other server takes --deliver push"))
    }

    pub fn owner_and_name(&self) -> (&str, &str) {
        self.path.split_once('/').unwrap_or_default()
    }

    pub fn host(&self) -> String {
        Address::read(&self.forge).map(|address| address.host).unwrap_or_default()
    }

    /// Where the forge's REST API is.
    pub fn api(&self) -> String {
        match self.kind {
            ForgeKind::GitHub if self.is_in_githubs_cloud() => format!("https://api.{}", self.host()),
            ForgeKind::GitHub => format!("{}/api/v3", self.forge),
            ForgeKind::Gitea | ForgeKind::Forgejo => format!("{}/api/v1", self.forge),
        }
    }

    fn is_in_githubs_cloud(&self) -> bool {
        self.forge == GITHUB || self.forge.ends_with(".ghe.com")
    }

    /// The variables that may have its token. That of one forge is never sent to another.
    pub fn token_variables(&self) -> [&'static str; 2] {
        match self.kind {
            ForgeKind::GitHub if self.is_in_githubs_cloud() => ["GH_TOKEN", "GITHUB_TOKEN"],
            ForgeKind::GitHub => ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
            ForgeKind::Gitea | ForgeKind::Forgejo => ["GITEA_TOKEN", "FORGEJO_TOKEN"],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(address: &str) -> Option<String> {
        let own = "kind = 'gitea'\nurl = 'https://example.com:8443/git/'\nhosts = ['work']";
        let forges = [toml::from_str(own).unwrap(), Forge::github()];
        let repository = Repository::of_remote("origin", &[address.into()], &forges).ok()?;
        Some(format!("{} {}", repository.api(), repository.path))
    }

    #[test]
    fn a_remote_is_known_however_its_address_is_written() {
        for address in [
            "https://github.com/acme/shop",
            "https://me:pass@GitHub.com:443/acme/shop.git/",
            "git@github.com:acme/shop.git",
            "ssh://git@ssh.github.com:443/acme/shop.git",
        ] {
            assert_eq!(found(address).unwrap(), "https://api.github.com acme/shop");
        }
        for address in
            ["https://example.com:8443/git/acme/shop", "ssh://git@example.com:2222/acme/shop", "work:acme/shop"]
        {
            assert_eq!(found(address).unwrap(), "https://example.com:8443/git/api/v1 acme/shop");
        }
    }

    #[test]
    fn any_other_address_is_no_forge() {
        for address in [
            "../shop.git",
            "https://example.com/git/acme/shop",
            "https://github.com.example.org/acme/shop",
            "https://github.com@example.org/acme/shop",
            "https://github.com/acme/shop/../../user",
            "https://github.com/acme",
        ] {
            assert_eq!(found(address), None, "{address}");
        }
    }
}
