//! From a request for a review to the exact question, and the names of the boxes that would answer it.

use super::shield::Shield;
use crate::api::review_box::HARNESS_SUFFIX;
use crate::api::wire::{Env, Files, GateRequest, ReviewedChange, Worktree};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::Home;
use crate::base::platform::real_or_given;
use crate::base::text::short_id;
use crate::config::{Config, Project};
use crate::core::gates::digest;
use crate::core::job::Confinement;
use crate::core::job::{Brief, Change, Checkout, Question, Seat};
use crate::work::git::{self, Base};
use crate::work::sandbox::{self, Enclosure};

/// Raised whenever a verdict that an earlier release stored can no longer be trusted.
const GATE_VERSION: u32 = 3;

impl Question {
    /// `warn` is given lines about work that the review cannot cover.
    pub(in crate::work) fn frame(home: &Home, request: &GateRequest, mut warn: impl FnMut(&str)) -> Result<Self> {
        let config = Config::for_project(home, request.origin.clone().map(Project).as_ref())?;
        let Subject { checkout, worktree, rev, head_below } = locate(request)?;
        if rev.is_none() {
            checkout.require_nothing_in_progress()?;
        }
        if request.sandbox {
            let confinement = Confinement { variables: Vec::new(), writable: request.rules.add_dirs.clone() };
            sandbox::require_usable(home, &checkout, &confinement)?;
        }
        let mut base = match (&request.base, worktree) {
            (Some(name), _) => Some(Base::named(&checkout, name)?),
            (None, Some(worktree)) => Some(Base::of(worktree)?),
            (None, None) => Base::usual(&checkout)?,
        };
        if let Some(base) = &mut base
            && let Some(note) = base.follow_upstream(&checkout, worktree, rev.as_deref())?
        {
            warn(&note);
        }
        let mut change = Change::measure(checkout, base.as_ref(), rev.as_deref())?;
        if head_below.is_some() {
            head_below.as_deref().map(git::clone::require_id).transpose()?;
            (change.head, change.dirty) = (head_below, true);
        }
        if rev.is_none() {
            change = change.with_staged()?;
        }
        if let Some(base) = &base {
            base.require_one_fork(&change)?;
        }
        for submodule in &change.left_out {
            warn(&format!("warning: uncommitted work inside the submodule {submodule} is not reviewed"));
        }
        let summary = summarise(&change, base.as_ref())?;
        let shield = Shield::build(&change, &config.agent_files()?)?;
        require_home_outside(home, &change, &shield)?;

        let focus = request.focus.as_deref().map(str::trim).filter(|focus| !focus.is_empty()).map(String::from);
        let brief = Brief::write(change, focus, request.background.clone(), &shield)?;
        let seats = seats(home, &config, &brief, request)?;
        let change = ReviewedChange {
            base: brief.change.base.clone(),
            head: brief.change.head.clone(),
            dirty: brief.change.dirty,
            snapshot: brief.commit.clone(),
            from_base: shield.from_base,
            withheld: shield.withheld,
        };
        let is_nested_repository = matches!(request.files, Files::Inside(..)) && worktree.is_none();
        let session = if is_nested_repository { None } else { request.session.clone() };
        Ok(Self { brief, change, summary, session, seats })
    }
}

/// The files to review.
struct Subject<'a> {
    checkout: Checkout,
    /// The session's worktree, if that is what they are.
    worktree: Option<&'a Worktree>,
    rev: Option<String>,
    /// If `rev` only carries uncommitted work out of a confined folder, that folder's HEAD.
    head_below: Option<String>,
}

/// A confined agent's files are brought to the person's repository as a commit, and reviewed there.
fn locate(request: &GateRequest) -> Result<Subject<'_>> {
    let (path, worktree) = match &request.files {
        Files::Around(directory) | Files::Repository(directory, _) => (directory, None),
        Files::Worktree(worktree) | Files::Inside(worktree, _) => (&worktree.path, Some(worktree)),
    };
    let Some(enclosure) = Enclosure::around(path) else {
        let (checkout, worktree) = locate_unconfined(&request.files)?;
        return Ok(Subject { checkout, worktree, rev: request.rev.clone(), head_below: None });
    };
    let Checkout { root, repository } = enclosure.terms()?.source;
    let (commit, head_below) = git::export::import_files(&enclosure.folder, &repository, request.rev.as_deref())?;
    Ok(Subject { checkout: Checkout::or_repository(&root, &repository), worktree, rev: Some(commit), head_below })
}

fn locate_unconfined(files: &Files) -> Result<(Checkout, Option<&Worktree>)> {
    match files {
        Files::Around(directory) => Ok((Checkout::around(directory)?, None)),
        Files::Repository(root, repository) => Ok((Checkout::or_repository(root, repository), None)),
        Files::Worktree(worktree) => Ok((Checkout::of(worktree)?, Some(worktree))),
        Files::Inside(worktree, directory) => {
            let checkout = Checkout::around(directory)?;
            let worktree = if checkout.root == worktree.path { Some(worktree) } else { None };
            Ok((checkout, worktree))
        }
    }
}

/// An empty change is an error, so that it can never pass for a SHIP.
fn summarise(change: &Change, base: Option<&Base>) -> Result<String> {
    let since = match (base, &change.base) {
        (Some(base), Some(commit)) => format!("{} ({})", base.name, short_id(commit)),
        _ => "the start".into(),
    };
    if change.is_empty() {
        return Err(Error::new(Code::ReviewEmpty, format!("there is nothing to review: no change since {since}"))
            .hint("to compare with something else: lanemux review --base REF"));
    }
    let stat = change.stat(1)?;
    let totals = stat.lines().last().unwrap_or_default().trim();
    let dirty = if change.dirty { ", uncommitted work included" } else { "" };
    let staged = change.staged_tree.as_ref().map(|_| "staged files that differ from yours");
    let parts: Vec<_> = [Some(totals), staged].into_iter().flatten().filter(|part| !part.is_empty()).collect();
    Ok(format!("reviewing the change since {since}{dirty}: {}", parts.join("; ")))
}

/// Refuses a review whose snapshot would lie within the checkout, since agents load files from the folders above
/// theirs.
fn require_home_outside(home: &Home, change: &Change, shield: &Shield) -> Result<()> {
    let state = real_or_given(&home.state);
    let touched = shield.from_base.iter().chain(&shield.withheld).next();
    let Some(file) = touched.filter(|_| state.starts_with(change.checkout.top())) else { return Ok(()) };
    let why =
        format!("the change touches {file}, which a reviewer would load, since lanemux's home is inside this checkout");
    Err(Error::new(Code::UsageHomeInCheckout, why).hint("add --ephemeral, or set LANEMUX_HOME to a folder outside it"))
}

/// Makes a seat for each harness that is named, or else one for the default harness.
fn seats(home: &Home, config: &Config, brief: &Brief, request: &GateRequest) -> Result<Vec<Seat>> {
    let mut harnesses = request.harnesses.clone();
    if harnesses.is_empty() {
        harnesses.push(config.default_name(&Env::for_child(), &brief.change.checkout.top())?);
    }
    let change = &brief.change;
    let trees = (&change.tree, &change.staged_tree, &brief.tree);
    let material = (&change.checkout.repository, &change.base, trees, &brief.focus, &brief.background);
    let mut seats: Vec<Seat> = Vec::new();
    for reviewer in &harnesses {
        let (harness, model) = config.reviewer(reviewer)?;
        let namesakes = seats.iter().filter(|other| other.harness == harness && other.model == model).count();
        // The harness and the rules count as they are today, so that another model behind the same name is asked anew.
        let profile = config.resolve(&format!("{harness}{HARNESS_SUFFIX}"))?;
        let question =
            (GATE_VERSION, material, &harness, &model, namesakes, profile, &request.rules, &config.rules.deny);
        let mut described = serde_json::to_vec(&question).context("describe the review")?;
        described.extend(request.sandbox.then_some(b'+'));
        let digest = digest(described);
        let label: String = harness.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(24).collect();
        let stem = format!("review-{label}-{}", &digest[..16]);
        let snapshot = Worktree { is_clone: request.sandbox, ..git::plan_snapshot(home, change, &brief.commit)? };
        seats.push(Seat { stem, snapshot, harness, model });
    }
    Ok(seats)
}
