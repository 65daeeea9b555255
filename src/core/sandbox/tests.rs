use std::net::IpAddr;
use std::path::Path;

use proptest::prelude::*;

use super::hosts::{Admission, Destination, Reach, is_exempt_from_proxy, is_public_host};
use super::paths::{Access, PrivatePaths};
use super::variables::is_always_passed;
use crate::config::HostPattern;

fn addresses(list: &str) -> Vec<IpAddr> {
    list.split_whitespace().map(|address| address.parse().unwrap()).collect()
}

#[test]
fn private_and_local_addresses_are_not_public() {
    let refused = "0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254 \
        172.16.0.1 172.31.255.255 192.0.0.192 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 \
        :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:169.254.169.254 64:ff9b::a00:1 64:ff9b:1::1 2001::1 2001:db8::1 \
        2002:a00:1:: fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
    for address in addresses(refused) {
        assert!(!is_public_host("example.org", &[address]), "{address}");
    }
    let admitted = "1.1.1.1 9.255.255.255 11.0.0.0 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 \
        ::ffff:1.1.1.1 64:ff9b::101:101 2001:4860:4860::8888 2606:4700::1111";
    for address in addresses(admitted) {
        assert!(is_public_host("example.org", &[address]), "{address}");
    }
}

#[test]
fn one_private_address_among_several_refuses_the_host() {
    assert!(!is_public_host("example.org", &addresses("1.1.1.1 10.0.0.1")));
}

#[test]
fn a_name_that_does_not_resolve_is_judged_by_its_form() {
    assert!(is_public_host("registry.example.org", &[]));
    for name in ["intranet", "printer.local", "a.localhost", "build.internal", "nas.home.arpa"] {
        assert!(!is_public_host(name, &[]), "{name}");
    }
}

#[test]
fn a_destination_is_a_plain_host_and_a_port() {
    let parse = |text| Destination::parse(text, Some(80)).map(|found| found.to_string());
    assert_eq!(parse("Example.ORG.:443").unwrap(), "example.org:443");
    assert_eq!(parse("example.org").unwrap(), "example.org:80");
    assert_eq!(parse("[0:0::1]").unwrap(), "[::1]:80");
    let long = "a.".repeat(200) + "org";
    for bad in
        ["", ":80", "a:b", "a:65536", "a..b", "good.org@evil.org", "evil.org\0.good.org", "a b", "::1", "[a]", &long]
    {
        assert_eq!(parse(bad), None, "{bad:?}");
    }
    assert_eq!(Destination::parse("example.org", None), None);
}

#[test]
fn a_host_is_admitted_if_it_is_listed_or_remembered() {
    let listed = ["Docs.example.com", "*.example.org"].map(|text| HostPattern::try_from(text.to_owned()).unwrap());
    let mut reach = Reach { listed: listed.into(), is_open: false };
    for (host, admission) in [
        ("docs.example.com", Admission::Always),
        ("a.b.example.org", Admission::Always),
        ("registry.test", Admission::IfPublic),
        ("a.docs.example.com", Admission::Never),
        ("example.org", Admission::Never),
        ("badexample.org", Admission::Never),
        ("a.registry.test", Admission::Never),
    ] {
        assert_eq!(reach.admission(host, host == "registry.test"), admission, "{host}");
    }
    reach.is_open = true;
    assert_eq!(reach.admission("badexample.org", false), Admission::IfPublic);
}

#[test]
fn no_proxy_covers_a_domain_and_the_names_below_it() {
    assert!(is_exempt_from_proxy("localhost, .Example.org", "a.example.org"));
    assert!(is_exempt_from_proxy("*", "example.org"));
    assert!(!is_exempt_from_proxy("example.org,", "badexample.org"));
    assert!(!is_exempt_from_proxy("", "example.org"));
}

#[test]
fn a_path_that_would_open_too_much_has_an_objection() {
    let private = PrivatePaths {
        programs: vec!["/opt/tools/bin".into()],
        home: "/home/ada".into(),
        checkout: vec!["/srv/code/shop".into()],
        lanemux: vec!["/home/ada/.local/state/lanemux".into()],
    };
    let objects = |path: &str, access| private.objection(Path::new(path), access).is_some();
    for path in
        ["/", "/home", "/home/ada", "/home/bob", "/root", "/home/ada/.local", "/home/ada/.local/state/lanemux/runs"]
    {
        assert!(objects(path, Access::Read), "{path}");
    }
    for path in ["/srv/code", "/srv/code/shop", "/srv/code/shop/.git/hooks", "/opt/tools"] {
        assert!(objects(path, Access::Write) && !objects(path, Access::Read), "{path}");
    }
    assert!(!objects("/home/ada/toolchains", Access::Write) && !objects("/srv/code/shop-data", Access::Write));
    assert!(!private.may_open_unlisted(Path::new("/srv/code")));
}

#[test]
fn no_login_is_passed_unlisted() {
    assert!(["PATH", "LC_ALL", "RUSTUP_HOME"].into_iter().all(is_always_passed));
    assert!(!["", "GITHUB_TOKEN", "SSH_AUTH_SOCK", "HTTPS_PROXY", "LANEMUX_HOME"].into_iter().any(is_always_passed));
}

proptest! {
    /// A destination goes into a request to the person's own proxy, and into the file of remembered hosts.
    #[test]
    fn whatever_parses_is_one_plain_word_that_parses_again(text in r"[a-fA-F0-9.:\[\]@/ \r\n%_-]{0,24}") {
        if let Some(destination) = Destination::parse(&text, Some(80)) {
            let shown = destination.to_string();
            prop_assert!(!shown.contains([' ', '\r', '\n', '/', '@', '%']));
            prop_assert_eq!(Destination::parse(&shown, None), Some(destination));
        }
    }
}
