//! `lane rehearse`: doing what a lane would do before any model is asked, and saying how each step went.

use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

use tokio::task::spawn_local;

use super::vetting::{self, Vetted};
use crate::api::wire::StepStatus::{Failed, Passed, Warning};
use crate::api::wire::{Env, LaneRehearse, NewSession, Rehearsal, RehearsedStep, Workplace};
use crate::base::error::Result;
use crate::config::{Config, PROJECT_FILE};
use crate::core::job::{CheckRequest, Checked, ClearCheckout, FIRST_TRIAL_SLOT, HookRun, Job, JobResult, Target};
use crate::core::lane::{Fingerprint, LaneServices, steps_of_baseline, with_identity};
use crate::core::operation::{Answer, OperationKind};
use crate::core::session::Caller;
use crate::hub::agents::configured::project_of;
use crate::hub::connection::{Call, Connection, Serve};
use crate::hub::{Hub, complain_of};
use crate::work::login_env;

impl Serve for LaneRehearse {
    async fn serve(self, call: &Call<Self>) -> Result<Rehearsal> {
        let began = Instant::now();
        let new = vetting::under_a_trial_name(&self.lane)?;
        let mut config = vetting::config_for(call, &new)?;
        if let Some(text) = &self.project_file {
            call.hub.read(|core, _| core.require_person(call.caller, "decide what is trusted"))?;
            config.add_trusted(text, Path::new(PROJECT_FILE))?;
        }
        let mut vetted = vetting::vet(call, &config, &new, true, Default::default()).await?;
        let checkout =
            call.hub.read(|core, _| project_of(core, &new.worker.cwd)).unwrap_or(vetted.found.target.origin().into());
        let given = vetted.env.clone();
        let (env, warnings) = call.hub.detachment(&checkout, &vetted.settings).apply(&given);
        vetted.env = Rc::new(env);

        let place = if vetted.settings.is_confined() { "in the sandbox" } else { "with no sandbox" };
        let settings = format!("a lane would land on {}, {place}", vetted.found.target.name());
        let mut steps = vec![RehearsedStep::new("settings", Passed, settings).taking(began.elapsed())];
        let as_step =
            |warning: &String| RehearsedStep::new("settings", Warning, warning.trim_start_matches("warning: "));
        steps.extend(vetted.warnings.iter().chain(&warnings).map(as_step));
        let target = target_to_try(&vetted);
        match run_baseline(call, &vetted, &target).await {
            Ok(checked) => steps.extend(steps_of_baseline(&checked, &vetted.settings, &target.branch)),
            Err(error) => steps.push(RehearsedStep::of_error("baseline", Failed, error)),
        }
        steps.extend(try_signing(call, &vetted, &target).await);
        steps.push(try_reboot(&call.hub, &vetted, &given, &checkout).await);
        Ok(Rehearsal { steps, agents: agents_to_try(&config, &vetted, &target)? })
    }
}

/// A target that `--into` would make does not exist yet, so the branch that it would start from stands in.
fn target_to_try(Vetted { found, .. }: &Vetted) -> Target {
    Target { branch: found.start_branch.clone().unwrap_or(found.target.branch.clone()), ..found.target.clone() }
}

async fn run_baseline(call: &Connection, vetted: &Vetted, target: &Target) -> Result<Checked> {
    let Vetted { settings, env, .. } = vetted;
    let JobResult::Look(tip) = vetting::run(call, "look", env.clone(), Job::Look(target.clone())).await? else {
        return Err(Answer::of_another_kind());
    };
    let port = call.hub.free_ports(&call.hub.lanes.borrow().taken_ports());
    let env = settings.without_token(Rc::new(with_identity(env, "rehearsal", port)));
    // A repeat of the request has to find the same slot.
    let slot =
        FIRST_TRIAL_SLOT + call.key.bytes().fold(0, |sum, byte| (sum * 31 + usize::from(byte)) % FIRST_TRIAL_SLOT);
    let hooks = if settings.hooks { HookRun::OnTarget } else { HookRun::Never };
    let check = CheckRequest {
        target: target.clone(),
        onto: tip.rev.clone(),
        rev: tip.rev,
        recipe: settings.recipe(),
        hooks,
        slot,
    };
    let clearing = Some((ClearCheckout { target: target.clone(), slot }, env.clone()));
    let mut tidier =
        Tidier { hub: call.hub.clone(), caller: call.caller, key: vetting::key_of(call, "baseline"), clearing };
    let JobResult::Check(checked) = vetting::run(call, "baseline", env, Job::Check(check)).await? else {
        return Err(Answer::of_another_kind());
    };
    tidier.clearing = None;
    Ok(checked)
}

/// Stops a check whose command has gone, and removes the checkout of one that has broken off.
struct Tidier {
    hub: Rc<Hub>,
    caller: Caller,
    key: String,
    clearing: Option<(ClearCheckout, Rc<Env>)>,
}

impl Drop for Tidier {
    fn drop(&mut self) {
        let Some((clearing, env)) = self.clearing.take() else { return };
        let (hub, caller, key) = (self.hub.clone(), self.caller, self.key.clone());
        spawn_local(async move {
            hub.stop_operation(&key).await;
            let job = OperationKind::OneJob(Box::new(Job::ClearCheckout(clearing)));
            complain_of(hub.begin_operation(&format!("{key}.clear"), caller, env, |_| Ok(job)));
        });
    }
}

async fn try_signing(call: &Connection, vetted: &Vetted, target: &Target) -> Option<RehearsedStep> {
    if !vetted.settings.sign {
        return None;
    }
    let began = Instant::now();
    let step = match vetting::run(call, "sign", vetted.env.clone(), Job::TrySigning(target.clone())).await {
        Ok(JobResult::TrySigning(true)) => RehearsedStep::new("signing", Passed, "git has signed a commit"),
        Ok(_) => return None,
        Err(error) => RehearsedStep::of_error(
            "signing",
            Failed,
            error.hint("unlock or mend your signing key, or set sign = false under [lane]"),
        ),
    };
    Some(step.taking(began.elapsed()))
}

/// Makes the comparison that a new hub would make at boot.
async fn try_reboot(hub: &Hub, Vetted { settings, env, .. }: &Vetted, given: &Env, checkout: &Path) -> RehearsedStep {
    let began = Instant::now();
    let fingerprint = Fingerprint::of(env, given, String::new());
    let lost = hub.run_env_command(login_env::as_at_boot(given)).await.map(|offered| {
        let (offered, _) = hub.detachment(checkout, settings).apply(&offered);
        fingerprint.restore(&offered).err().map(|names| names.join(", "))
    });
    let why = match lost {
        Ok(None) => {
            return RehearsedStep::new("reboot", Passed, "a lane would go on by itself").taking(began.elapsed());
        }
        Ok(Some(names)) => format!("env_command does not give the same {names}"),
        Err(error) => error.message,
    };
    let hint = "set them in your shell's start-up files, unset them here, or set env_command in config.toml";
    let step = RehearsedStep::new("reboot", Warning, format!("a lane would wait for `lane retry`, since {why}"));
    RehearsedStep { hint: Some(hint.into()), ..step.taking(began.elapsed()) }
}

fn agents_to_try(
    config: &Config,
    Vetted { settings, .. }: &Vetted,
    target: &Target,
) -> Result<Vec<(String, NewSession)>> {
    let mut agents = vec![("worker".to_owned(), settings.worker.clone())];
    for (number, reviewer) in (1..).zip(&settings.reviewers) {
        let name = format!("{}-{number}", settings.worker.name);
        agents.push(("reviewer".into(), NewSession { name, ..vetting::reviewer_like(config, reviewer, settings)? }));
    }
    for (_, new) in &mut agents {
        new.workplace = Workplace::NewWorktree { base: Some(target.full_name()), setup: None };
    }
    Ok(agents)
}
