//! Checking the remote and the forge of the repository that `doctor` runs in.

use std::path::Path;

use crate::api::wire::Deliver;
use crate::base::error::Result;
use crate::client::Client;
use crate::config::{Config, GITHUB, Project};
use crate::core::job::{Checkout, ForgeRequest, FoundForge};
use crate::work::forge::vetting;
use crate::work::git::lane::remote;

/// Nothing is reached unless the configuration shows that lanes will use it.
pub fn examine(client: &Client) -> Vec<(&'static str, Result<String>)> {
    let here = client.locate(Path::new(".")).canonicalize().ok().and_then(|here| Checkout::around(&here).ok());
    let Some(source) = here else { return Vec::new() };
    let Ok(config) = Config::for_project(&client.home, Some(&Project(source.top()))) else { return Vec::new() };
    let Some(branch) = config.lane.into.clone().or_else(|| source.branch().ok()?) else { return Vec::new() };
    let (deliver, remote) = (config.lane.deliver.unwrap_or_default(), config.lane.remote.clone());
    let request = ForgeRequest { source, branch, remote, proposes: true, ..ForgeRequest::default() };
    let has_table =
        |forge: &str| forge != GITHUB || config.forges().iter().filter(|own| own.url() == GITHUB).count() > 1;
    let uses_forge = deliver == Deliver::PullRequest
        || vetting::locate(&config, &request).is_ok_and(|found| has_table(&found.forge));

    let mut findings = Vec::new();
    if uses_forge || deliver == Deliver::Push {
        let tried = remote::try_out(&request.source, &request.branch, request.remote.as_deref());
        findings.push(("remote", tried.map(|name| format!("git can fetch {name}, and push"))));
    }
    let describe = |FoundForge { repository, login, warnings, .. }| {
        let (user, place) = (login.unwrap_or("the token".into()), format!("{}/{}", repository.forge, repository.path));
        [vec![format!("{user} may open pull requests and write to issues in {place}")], warnings].concat().join("; ")
    };
    findings.extend(uses_forge.then(|| ("forge", vetting::vet(&client.home, &request).map(describe))));
    findings
}
