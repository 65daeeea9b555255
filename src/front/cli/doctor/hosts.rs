//! Checking another machine: its link and its version from here, and the rest by its own `doctor`.

use super::{Args, Finding, Health};
use crate::api::wire::from_host::mark_commands;
use crate::api::wire::{HubStatus, version_numbers};
use crate::base::error::{Code, Error};
use crate::base::text::{clip, one_line};
use crate::client::Client;
use crate::client::remote::protocol::Chore;
use crate::config::Host;

const VERSION: &str = env!("CARGO_PKG_VERSION");

impl Args {
    pub(super) fn examine_host(&self, client: &Client, host: &Host) -> Vec<Finding> {
        let mut client = client.clone();
        // No password is asked for, since reports and the dashboard need a link that opens unattended.
        client.tell_person = None;
        let name = &host.name;
        let version = match client.try_host(host) {
            Ok(version) => version,
            Err(error) => return vec![Finding::of(name, Err(error))],
        };
        let mut link = Finding::of(name, Ok(format!("lanemux {version} answers")));
        if version != VERSION {
            link.fix = Some(format!("this machine has {VERSION}; install the same version on both"));
        }
        let mut findings = vec![link];

        let hub = client.have_done::<HubStatus>(name, Chore::HubStatus).ok().and_then(|status| status.version);
        if let Some(hub) = hub.filter(|hub| version_numbers(hub) < version_numbers(&version)) {
            let old =
                Error::new(Code::UsageRequest, format!("its hub is still {hub}, and a relay never replaces that"));
            findings.push(Finding::of(name, Err(old.hint(format!("lanemux --host {name} hub restart")))));
        }

        let chore = Chore::Doctor { harnesses: self.harnesses.clone(), timeout: self.timeout };
        let own: Vec<Finding> =
            client.have_done(name, chore).unwrap_or_else(|error| vec![Finding::of("doctor", Err(error))]);
        for mut finding in own {
            // Most harnesses are missing on most machines, so only this machine lists the missing ones.
            if finding.status == Health::Absent && !matches!(&*finding.check, "git" | "default") {
                continue;
            }
            finding.check = format!("{name}/{}", one_line(&clip(&finding.check, 80)));
            if let Some(fix) = &mut finding.fix {
                mark_commands(fix, name);
            }
            findings.push(finding);
        }
        findings
    }
}
