//! The person's own proxy, through which the sandbox's proxy goes if they have one.

use base64::prelude::*;
use percent_encoding::percent_decode_str;

use crate::base::error::{Code, Error, Result};
use crate::core::sandbox::hosts::{Destination, is_exempt_from_proxy};

#[derive(Default)]
pub struct Upstream {
    pub for_tunnels: Option<Hop>,
    pub for_plain_http: Option<Hop>,
    /// The value of `NO_PROXY`.
    pub exempt: String,
}

pub struct Hop {
    pub destination: Destination,
    /// A whole header line with the proxy's login, or nothing.
    pub authorization: String,
}

impl Upstream {
    pub fn from_environment() -> Result<Self> {
        let variable = |name: &str| {
            let mut values = [name.to_lowercase(), name.into()].into_iter().filter_map(|name| std::env::var(name).ok());
            values.find(|value| !value.is_empty())
        };
        // The error does not quote the value, which may have a password in it.
        let unusable = |name| {
            Error::new(Code::SandboxUnavailable, format!("the sandbox needs {name} to be like http://HOST:PORT"))
        };
        let hop = |name| variable(name).map(|url| Hop::parse(&url).ok_or_else(|| unusable(name))).transpose();
        let exempt = variable("NO_PROXY").unwrap_or_default();
        Ok(Self { for_tunnels: hop("HTTPS_PROXY")?, for_plain_http: hop("HTTP_PROXY")?, exempt })
    }

    pub fn hop_to(&self, host: &str, is_tunnel: bool) -> Option<&Hop> {
        let hop = if is_tunnel { &self.for_tunnels } else { &self.for_plain_http };
        hop.as_ref().filter(|_| !is_exempt_from_proxy(&self.exempt, host))
    }
}

impl Hop {
    pub fn parse(url: &str) -> Option<Self> {
        let authority = url.strip_prefix("http://").unwrap_or(url).trim_end_matches('/');
        let (login, place) = authority.rsplit_once('@').unwrap_or(("", authority));
        let encoded = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(login)));
        let authorization =
            if login.is_empty() { String::new() } else { format!("Proxy-Authorization: Basic {encoded}\r\n") };
        let destination = Destination::parse(place, Some(80)).filter(|_| !authority.contains("://"))?;
        Some(Self { destination, authorization })
    }
}
