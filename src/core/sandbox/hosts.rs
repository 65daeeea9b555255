//! Which hosts and addresses the proxy connects to.

use ::core::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::fmt;

use crate::api::wire::is_plain_host;
use crate::config::{HostPattern, Port, SandboxSettings};

const MAX_HOST_BYTES: usize = 253;

/// The IPv4 networks that are not part of the public internet, each with the length of its prefix.
const NOT_PUBLIC: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    // Azure's machines reach their host at this address.
    ([168, 63, 129, 16], 32),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

/// A name that ends in one of these labels means something only on a local network.
const LOCAL_DOMAINS: [&str; 8] = ["arpa", "corp", "home", "internal", "lan", "local", "localdomain", "localhost"];

pub fn is_well_formed(host: &str) -> bool {
    is_plain_host(host) && host.len() <= MAX_HOST_BYTES
}

/// Where a client wants to go.
#[derive(Debug, PartialEq)]
pub struct Destination {
    /// A name in lower case, or an address.
    pub host: String,
    pub port: u16,
}

impl Destination {
    /// Reads `HOST:PORT`, or `HOST` if there is a usual port. An IPv6 address is in brackets.
    pub fn parse(authority: &str, usual_port: Option<u16>) -> Option<Self> {
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (authority, usual_port?),
        };
        if let Some(address) = host.strip_prefix('[') {
            let address: Ipv6Addr = address.strip_suffix(']')?.parse().ok()?;
            return Some(Self { host: address.to_string(), port });
        }
        let host = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
        is_well_formed(&host).then_some(Self { host, port })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// The hosts that one run may reach.
#[derive(Default)]
pub struct Reach {
    pub listed: Vec<HostPattern>,
    /// The run is of the target's own commands, which may reach any public host.
    pub is_open: bool,
}

#[derive(Debug, PartialEq)]
pub enum Admission {
    Always,
    /// The host is admitted if [`is_public_host`] holds for it.
    IfPublic,
    Never,
}

impl Reach {
    /// This comes before a name is resolved, since the query itself could carry data out. A host is remembered if the
    /// repository's own commands have reached it.
    pub fn admission(&self, host: &str, is_remembered: bool) -> Admission {
        if self.listed.iter().any(|pattern| pattern.covers(host)) {
            Admission::Always
        } else if self.is_open || is_remembered {
            Admission::IfPublic
        } else {
            Admission::Never
        }
    }
}

/// `addresses` are all that the name resolves to. Behind a proxy there may be none, and then only the name can tell.
pub fn is_public_host(host: &str, addresses: &[IpAddr]) -> bool {
    let is_public_name = host.rsplit_once('.').is_some_and(|(_, last)| !LOCAL_DOMAINS.contains(&last));
    addresses.iter().all(|address| is_public(*address)) && (is_public_name || !addresses.is_empty())
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !NOT_PUBLIC.iter().any(|&(network, prefix)| {
            (address.to_bits() ^ Ipv4Addr::from(network).to_bits()).leading_zeros() >= prefix
        }),
        IpAddr::V6(address) => match address.segments() {
            // A network without IPv4 reaches an IPv4 address under this prefix.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into()),
            // Tunnels, which can lead to a private address, and the ranges for documents.
            [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x2002 | 0x3fff, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

/// Whether a `NO_PROXY` list has this host, or a domain above it.
pub fn is_exempt_from_proxy(list: &str, host: &str) -> bool {
    list.split([',', ' ']).filter(|entry| !entry.is_empty()).any(|entry| {
        let domain = entry.trim_start_matches(['*', '.']).to_ascii_lowercase();
        entry == "*" || host == domain || host.ends_with(&format!(".{domain}"))
    })
}

/// What lets an agent reach its model at this URL: the port, if that is on this machine's loopback, or else the host.
pub fn settings_for_address(url: &str) -> SandboxSettings {
    let mut settings = SandboxSettings::default();
    let Ok(url) = url.parse::<http::Uri>() else { return settings };
    match url.host() {
        Some("localhost" | "127.0.0.1") => {
            settings.ports.extend(url.port_u16().and_then(|port| Port::try_from(port).ok()))
        }
        host => settings.hosts.extend(
            host.filter(|host| is_plain_host(host)).and_then(|host| HostPattern::try_from(host.to_owned()).ok()),
        ),
    }
    settings
}
