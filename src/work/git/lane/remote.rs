//! A target that is a remote's branch: fetching it, and pushing a landing to it. Git uses the person's own credentials.

use std::fs::File;
use std::time::Duration;

use crate::base::error::{Code, Error, Result};
use crate::base::text::{self, count};
use crate::core::gates::secrets::without_logins;
use crate::core::job::{Checkout, Landing, Target};
use crate::work::git::config::Config;
use crate::work::git::names::{find_ref, is_ancestor};
use crate::work::git::{folder, git, git_with};

const LONGEST_TRANSFER: Duration = Duration::from_secs(10 * 60);

/// Git would otherwise wait for ever on a connection that has gone silent.
const SETTINGS: [&str; 3] = ["http.lowSpeedLimit=1", "http.lowSpeedTime=120", folder::WITH_REFLOG];

const FETCH: [&str; 8] = [
    "fetch",
    "--quiet",
    "--refmap=",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--no-auto-gc",
];
const PUSH: [&str; 5] = ["push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-recurse-submodules"];

/// While this lives, no other job fetches or pushes in the repository. A fetch that began before a push and ended after it
/// would otherwise set the target back.
pub struct Remote<'a> {
    target: &'a Target,
    name: &'a str,
    _turn: Option<File>,
}

/// The remote that was asked for, or else that of the branch's upstream, or else `origin`.
pub fn choose(config: &Config, branch: &str, asked_for: Option<&str>) -> Result<String> {
    let upstream = config.get(&format!("branch.{branch}.remote")).filter(|name| *name != ".");
    let name = asked_for.or(upstream).unwrap_or("origin");
    if config.named("remote", "url").any(|(known, _)| known == name) && !name.starts_with('-') {
        return Ok(name.into());
    }
    let why = format!("the repository has no remote `{}`", text::clip(&without_logins(name), 120));
    Err(Error::usage(why).hint("name one of `git remote` with --remote, or add it: git remote add NAME URL"))
}

/// The remote that [`choose`] gives, with its address as it is written, and as `insteadOf` rewrites it.
pub fn addresses(source: &Checkout, branch: &str, asked_for: Option<&str>) -> Result<(String, Vec<String>)> {
    let config = Config::of(&source.root)?;
    let name = choose(&config, branch, asked_for)?;
    let written = config.get(&format!("remote.{name}.url")).unwrap_or_default().to_owned();
    let rewritten = git(&source.root, &["remote", "get-url", &name]).text()?;
    Ok((name, vec![written, rewritten]))
}

/// Fails unless git can fetch that branch, and push. Gives its name.
pub fn try_out(source: &Checkout, branch: &str, asked_for: Option<&str>) -> Result<String> {
    let remote = Some(choose(&Config::of(&source.root)?, branch, asked_for)?);
    let target = Target { source: source.clone(), branch: branch.into(), remote, stacked_on: None };
    Remote::of(&target).iter().try_for_each(|remote| remote.fetch().and_then(|()| remote.try_pushing()))?;
    Ok(target.name())
}

/// Warns if the local branch has commits that a lane which pushes will not see, or lacks some that any other lane will not.
pub fn compare_with_local(target: &Target) -> Option<String> {
    let (branch, root) = (&target.branch, target.source().root);
    let number = |range: String| {
        let counted = git(&root, &["rev-list", "--count", &range, "--"]).text().ok()?;
        counted.parse().ok().filter(|number| *number > 0).map(|number| count(number, "commit"))
    };
    match &target.remote {
        Some(_) => number(format!("{}..refs/heads/{branch}", target.full_name())).map(|commits| {
            format!("warning: the lane starts from {}, without your {commits} on {branch}", target.name())
        }),
        None => number(format!("refs/heads/{branch}..{branch}@{{upstream}}")).map(|commits| {
            format!("warning: {branch} is {commits} behind its upstream; pull first, or add --deliver pr or push")
        }),
    }
}

/// The end of a repository's address, which is the same over https and over ssh.
fn owner_and_name(address: &str) -> Vec<String> {
    let address = address.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
    address.rsplit(['/', ':']).take(2).map(String::from).collect()
}

impl<'a> Remote<'a> {
    pub fn of(target: &'a Target) -> Option<Self> {
        let name = target.remote.as_deref()?;
        Some(Self { target, name, _turn: folder::take_turn(&target.repository().join("objects")) })
    }

    /// The inner error is what git has said of its failure.
    fn ask(&self, command: &[&str], what: &str) -> Result<Result<(), String>> {
        let asking = git_with(&self.target.source().root, &SETTINGS, command).args([self.name, what]);
        let (ending, said) = asking.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C").run_within(LONGEST_TRANSFER)?;
        if ending.is_success() {
            return Ok(Ok(()));
        }
        let is_noise = |line: &&str| {
            ["hint: ", "To ", "error: failed to push"].iter().any(|start| line.starts_with(start)) || *line == "Done"
        };
        // A line on a ref has its flag, its names and its fate, with tabs between them.
        let lines = said.lines().filter(|line| !is_noise(line)).filter_map(|line| line.rsplit('\t').next());
        let said = text::one_line(&without_logins(&Vec::from_iter(lines).join("\n")));
        Ok(Err(if said.is_empty() { format!("git {}", ending.in_words()) } else { text::tail(&said, 2048).into() }))
    }

    /// Git LFS moves its files in a hook and a filter. No hook runs here, and a clone's filter has no credentials.
    fn ask_lfs(&self, verb: &str, commit: &str) -> Result<Result<(), String>> {
        let is_used = self.target.repository().join("lfs/objects").exists()
            && Config::of(&self.target.source().root)?.get("filter.lfs.clean").is_some();
        if is_used { self.ask(&["lfs", verb], commit) } else { Ok(Ok(())) }
    }

    fn unreachable(&self, doing: &str, said: &str) -> Error {
        Error::new(Code::RemoteUnreachable, format!("git cannot {doing} {}: {said}", self.name))
            .hint("see that git reaches it from this machine, without asking for a password")
    }

    fn tracking(&self, branch: &str) -> String {
        format!("refs/remotes/{}/{branch}", self.name)
    }

    /// Gives the branch's commit, or `None` if the remote has no such branch.
    pub(super) fn fetch_branch(&self, branch: &str) -> Result<Option<String>> {
        let tracking = self.tracking(branch);
        let mut fetched = self.ask(&FETCH, &format!("+refs/heads/{branch}:{tracking}"))?;
        if fetched.is_ok() {
            fetched = self.ask_lfs("fetch", &tracking)?;
        }
        match fetched {
            Ok(()) => find_ref(self.target.repository(), &tracking),
            Err(said) if said.contains("couldn't find remote ref") => Ok(None),
            Err(said) => Err(self.unreachable("fetch from", &said)),
        }
    }

    pub fn fetch(&self) -> Result<()> {
        let (name, branch) = (self.name, self.target.base());
        self.fetch_branch(branch)?.map(drop).ok_or_else(|| {
            Error::new(Code::RemoteRefused, format!("{name} has no branch `{branch}`")).hint(
                match branch.strip_prefix(&format!("{name}/")) {
                    Some(bare) => format!("use --into {bare}"),
                    None => format!("add the lane with another --into, or push that branch: git push {name} {branch}"),
                },
            )
        })
    }

    /// Fails unless the person may push at all. The server's hooks are not asked.
    pub fn try_pushing(&self) -> Result<()> {
        let address = |flags: &[&str]| {
            git(&self.target.source().root, &["remote", "get-url"]).args(flags).args([self.name]).text()
        };
        if owner_and_name(&address(&[])?) != owner_and_name(&address(&["--push"])?) {
            return Err(Error::usage(format!("{} fetches from one repository, and pushes to another", self.name))
                .hint("name a remote with --remote that does both with the same"));
        }
        // Any name will do, since nothing is sent. The target's own would be refused if a teammate had just pushed.
        let trial = format!("{}:refs/heads/lanemux-trial-{}", self.target.full_name(), std::process::id());
        self.ask(&[&PUSH[..], &["--dry-run"]].concat(), &trial)?.map_err(|said| self.unreachable("push to", &said))
    }

    /// Moves a branch without force, or makes it if `from` is `None`. Gives why it has not moved, if it has not. If this
    /// fails, that is not known.
    pub(super) fn push(&self, branch: &str, from: Option<&str>, to: &str) -> Result<Option<Landing>> {
        let (repository, tracking) = (self.target.repository(), self.tracking(branch));
        let has_it = |tip: &Option<String>| tip.as_ref().map_or(Ok(false), |tip| is_ancestor(repository, to, tip));
        if let Err(said) = self.ask_lfs("push", to)? {
            return Ok(Some(Landing::Busy(self.unreachable("push the files of Git LFS to", &said))));
        }
        let Err(said) = self.ask(&PUSH, &format!("{to}:refs/heads/{branch}"))? else {
            // Git does this itself only where the remote's settings say so. The next lane starts from it.
            if !has_it(&find_ref(repository, &tracking)?)? {
                git_with(repository, &SETTINGS, &["update-ref", &tracking, to]).run()?;
            }
            return Ok(None);
        };
        // The answer may have been lost on its way, so the branch itself tells what has happened.
        let tip = self.fetch_branch(branch)?;
        Ok(if has_it(&tip)? {
            None
        } else if tip.as_deref() != from {
            Some(Landing::Outrun)
        } else if said.contains("rejected]") {
            let why = format!("{} has refused the push to {branch}: {said}", self.name);
            let hint = "mend that, then: lanemux lane retry --reason remote.refused";
            Some(Landing::Refused(Error::new(Code::RemoteRefused, why).hint(hint)))
        } else {
            Some(Landing::Busy(self.unreachable("push to", &said)))
        })
    }
}
