//! `apply`: read what is stored, measure, plan, and carry the plan out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::SCHEMA;
use truehz_core::gpu::{Inventory, Query};
use truehz_core::host::Host;
use truehz_core::machine::Machine;
use truehz_core::rating::Override;
use truehz_core::sheet::consult::Lookup;
use truehz_core::sys::atomic;
use truehz_core::sys::lock::Lock;
use truehz_core::warning::{Code, Warning};
use truehz_probe::OnProgress;
use truehz_probe::units::Mhz;

use super::dmidecode_shim::{Shim, why_needless};
use super::execute::{Journal, execute, sweep};
use super::folder::DropInFile;
use super::other_configs::OtherConfigs;
use super::plan::{Action, Plan, Step, plan};
use super::review::Reviewer;
use super::{failed_to, folder};
use crate::decide::{Decision, Reason};
use crate::provision::guard::{Occupancy, TotalChange, Verdict};
use crate::provision::occupancy::{Guard, Past};
use crate::provision::{guard, systemd};
use crate::stored::drop_in;
use crate::stored::drop_in::Found;
use crate::stored::hardware::{Fit, Hardware};
use crate::stored::record::{Extras, Labels, Record};
use crate::{Report, Version};

pub struct Places {
    pub config_dir: PathBuf,
    pub unit_dir: PathBuf,
    /// Plan, and write nothing.
    pub check: bool,
    pub guard: Guard,
}

pub struct Options {
    pub reviewer: Reviewer,
    /// Whether the CPUs were chosen, rather than left to the affinity mask.
    pub has_chosen_cpus: bool,

    pub per_core: bool,
    pub gpus: Option<Query>,
}

#[derive(Serialize, JsonSchema)]
pub struct ApplyReport {
    pub schema: u32,
    pub path: String,
    /// With `--check` nothing was written, and the other keys say what would have been.
    pub check: bool,
    /// Whether anything that Nomad acts on changed.
    pub changed: bool,
    /// Files were rewritten in a way that can wait for Nomad's next start, as for a new confidence or after an upgrade.
    pub refreshed: bool,
    /// Nomad reads the CPU total only when the agent starts.
    pub restart_required: bool,
    /// The Nomad unit's drop-in changed, and truehz has not reloaded systemd, so `systemctl daemon-reload` must come
    /// before the next restart.
    pub daemon_reload_required: bool,
    pub action: Action,
    pub reason: Reason,
    /// How the hardware or the limits differ from those of the stored total.
    pub differences: Vec<String>,
    /// What was wrong with a damaged drop-in. Its content is kept beside it.
    pub damage: Option<String>,
    pub previous_mhz: Option<Mhz>,
    /// The CPU total stored now. This run's own is in `report`.
    pub total_compute_mhz: Option<Mhz>,
    /// What each CPU counts for in it.
    pub mhz_per_cpu: Option<Mhz>,
    /// The total that Nomad takes from its folder when it starts, before and after this run: truehz's, one set by hand, or
    /// what it detects. Null if that is unknown. It can be 0.
    pub nomad_before_mhz: Option<u64>,
    pub nomad_after_mhz: Option<u64>,
    pub per_core: bool,
    pub warnings: Vec<Warning>,
    /// Null after `--remove`, and when the run was refused.
    pub report: Option<Report>,
    /// All that is stored now, or with `--check` would be.
    #[serde(skip)]
    pub record: Option<Record>,
    /// The total on disk after this run, unless another file overrides it.
    #[serde(skip)]
    pub applied_mhz: Option<Mhz>,
    /// Whether the total fell without a count of the jobs.
    #[serde(skip)]
    pub is_unchecked_lowering: bool,
}

/// A run that has been carried out, and can still be taken back. It holds the folder's lock.
pub struct Applied<'a> {
    pub outcome: ApplyReport,
    /// Why the run counts as failed.
    pub failure: Option<anyhow::Error>,
    journal: Journal,
    lookup: Option<Lookup<'a>>,
    has_reloaded: bool,
    _lock: Option<Lock>,
}

impl Applied<'_> {
    /// Takes the run back when its report cannot be written, so that a retry finds the change still to be made. Returns
    /// whether the files are as they were.
    pub fn undo(self) -> bool {
        retract(self.lookup.as_ref());
        let is_undone = self.journal.undo();
        is_undone && (!self.has_reloaded || systemd::reload())
    }
}

/// Takes a failed run's reading out of the sheet.
fn retract(lookup: Option<&Lookup>) {
    if let Some(Err(error)) = lookup.map(Lookup::retract) {
        log::warn!("this node's reading stays in the sheet: {error}");
    }
}

/// The node's files as this run found them.
struct Site<'a> {
    config_dir: PathBuf,
    unit_dir: PathBuf,
    check: bool,
    guard: &'a Guard,
    lock: Option<Lock>,
    file: DropInFile,
    shim: Shim,
    others: OtherConfigs,
    /// The total that Nomad detects by itself, if that is known.
    detected_mhz: Option<u64>,
    hardware: Option<Hardware>,
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(failed_to("open", path))
}

impl<'a> Site<'a> {
    fn open(places: &'a Places, host: Option<&Host>, version: Version, may_be_gone: bool) -> Result<Self> {
        let config_dir = absolute(&places.config_dir)?;
        let unit_dir = absolute(&places.unit_dir)?;
        let lock = if may_be_gone && !config_dir.exists() { None } else { Some(folder::lock(&config_dir)?) };
        let file = DropInFile::read(&config_dir)?;
        file.check_replaceable()?;
        let shim = Shim::read(&config_dir, &unit_dir);
        let others = OtherConfigs::read(&config_dir);
        let detected_mhz = host.and_then(|host| others.detected(host, version));
        Ok(Self {
            config_dir,
            unit_dir,
            check: places.check,
            guard: &places.guard,
            lock,
            file,
            shim,
            others,
            detected_mhz,
            hardware: host.map(Hardware::of),
        })
    }

    /// Whether a drop-in could be written now.
    fn has_room(&self) -> bool {
        self.check || atomic::check_room_beside(&self.file.path).is_ok()
    }

    /// Removes a drop-in that must not stay, when a full disk kept it from being replaced. Returns the run's error.
    fn salvage(&self, reason: Reason, error: anyhow::Error) -> anyhow::Error {
        let must_go = reason == Reason::OtherHardware || (reason == Reason::Damaged && self.file.is_cut_short());
        let may_go = || !self.judge(self.change_to(None)).is_refusal();
        if must_go && may_go() && execute(&[Step::Remove { path: self.file.path.clone(), tidies: false }]).is_ok() {
            return anyhow!("{error:#}. The stored total was removed, since it was not for this machine");
        }
        error
    }

    /// The total that Nomad takes when it starts with the other files and a drop-in of this total, or none.
    fn total_with(&self, stored: Option<Mhz>) -> Option<u64> {
        self.others.total_with(stored, self.detected_mhz)
    }

    /// The change to a drop-in of this total, or to none.
    fn change_to(&self, total: Option<Mhz>) -> TotalChange {
        let loadable = drop_in::loadable_total(&self.file.content);
        TotalChange {
            before_mhz: self.total_with(loadable),
            after_mhz: self.total_with(total),
            is_predicted: loadable.is_none(),
            returns_to_detection: total.is_none() && self.others.total_set().is_none(),
        }
    }

    fn change(&self, plan: &Plan) -> TotalChange {
        let change = self.change_to(plan.drop_in.as_ref().map(|new| new.stored.total));
        if plan.steps.is_empty() { TotalChange { after_mhz: change.before_mhz, ..change } } else { change }
    }

    fn occupancy(&self) -> Occupancy {
        let past = match (&self.file.found, &self.hardware) {
            (Found::Absent, _) => Past::NoDropIn,
            // Nomad does not start beside a file that it cannot load.
            (Found::Damaged(_), _) if drop_in::loadable_total(&self.file.content).is_none() => {
                return Occupancy::NothingToKeep;
            }
            (Found::Whole(old), Some(now)) if matches!(old.fit(now), Fit::OtherHardware(_)) => {
                if old.counts_more_cpus_than(now) {
                    return Occupancy::NothingToKeep;
                }
                Past::OtherHardware
            }
            _ => Past::OwnTotal,
        };
        self.guard.ask(&self.config_dir, &self.others, past)
    }

    fn judge(&self, change: TotalChange) -> Verdict {
        // Beside a file that loads later, the drop-in has no effect.
        if self.guard.allows_over_allocation || self.others.winner().is_some() {
            return Verdict::Passed;
        }
        guard::judge(change, || self.occupancy())
    }

    /// Carries the plan out, unless the guard refuses it.
    fn carry_out<'l>(self, mut plan: Plan, mut lookup: Option<Lookup<'l>>) -> Result<Applied<'l>> {
        let verdict = if plan.steps.is_empty() { Verdict::Passed } else { self.judge(self.change(&plan)) };
        log::debug!("guard: {verdict:?}");
        self.guard.interruption.defer().inspect_err(|_| retract(lookup.as_ref()))?;
        let warning = verdict.warning(self.change(&plan), self.guard.is_boot);
        if verdict.is_refusal() {
            plan = Plan::nothing(&self.file.found, Reason::WouldOverAllocate);
            retract(lookup.take().as_ref());
        }
        let change = self.change(&plan);

        let mut journal = Journal::default();
        let mut has_reloaded = false;
        if !self.check {
            sweep(&self.config_dir);
            journal = execute(&plan.steps).map_err(|error| {
                retract(lookup.as_ref());
                self.salvage(plan.reason, error)
            })?;
            // At boot, systemd has loaded Nomad's unit already, and would start it without the new drop-in.
            has_reloaded = plan.changes_unit && systemd::is_live(&self.unit_dir) && systemd::reload();
        }
        let changed = plan.action != Action::Unchanged;
        let on_disk = if self.check { self.file.found.whole() } else { plan.drop_in.as_ref() };
        let on_disk_mhz = on_disk.map(|drop_in| drop_in.stored.total);
        let of_other_files =
            if plan.reason == Reason::Removed { Vec::new() } else { self.others.warnings(on_disk_mhz) };

        let outcome = ApplyReport {
            nomad_before_mhz: change.before_mhz,
            nomad_after_mhz: change.after_mhz,
            is_unchecked_lowering: verdict == Verdict::Passed && change.lowers_total() == Some(true),
            applied_mhz: if self.others.winner().is_none() { on_disk_mhz } else { None },
            schema: SCHEMA,
            path: self.file.path.display().to_string(),
            check: self.check,
            changed,
            refreshed: !changed && !plan.steps.is_empty(),
            restart_required: changed,
            daemon_reload_required: plan.changes_unit && !has_reloaded,
            action: plan.action,
            reason: plan.reason,
            differences: Vec::new(),
            damage: if let Found::Damaged(cause) = &self.file.found { Some(cause.clone()) } else { None },
            previous_mhz: self.file.found.whole().map(|old| old.stored.total),
            total_compute_mhz: plan.drop_in.as_ref().map(|new| new.stored.total),
            mhz_per_cpu: plan.drop_in.as_ref().and_then(|new| new.stored.per_cpu),
            per_core: plan.drop_in.as_ref().is_some_and(|new| new.extras.per_core),
            record: plan.drop_in,
            warnings: warning.into_iter().chain(of_other_files).collect(),
            report: None,
        };
        Ok(Applied { outcome, failure: None, journal, lookup, has_reloaded, _lock: self.lock })
    }
}

/// Undoes all that `apply` has written. Nomad, and its folder, may have been removed first.
pub fn remove(places: &Places, host: Option<&Host>, version: Version) -> Result<Applied<'static>> {
    let site = Site::open(places, host, version, true)?;
    let decision = Decision { stored: None, reason: Reason::Removed };
    let plan = plan(&site.file, decision, Extras::default(), Labels::default(), &site.shim);
    site.carry_out(plan, None)
}

fn gpu_meta(
    machine: &Machine,
    query: &Query,
    same: Option<&Record>,
    warnings: &mut Vec<Warning>,
) -> BTreeMap<String, String> {
    let inventory = Inventory::take(&machine.root, machine.is_local().then_some(query));
    warnings.extend(inventory.warnings.iter().cloned());
    let fresh = crate::stored::meta::of_gpus(&inventory);
    match same.map(|stored| &stored.extras.gpus) {
        // A driver that is slow at one boot must not erase what is known of the same cards.
        Some(stored) if inventory.is_incomplete && stored.get("on_bus") == fresh.get("on_bus") => stored.clone(),
        _ => fresh,
    }
}

impl Options {
    /// Fails where the total would be for the wrong CPUs, or the shim is needed and would not work.
    fn vet(&self, machine: &Machine, shim: Option<&Shim>) -> Result<()> {
        let allowed = &machine.host.topology.allowed;
        if !self.has_chosen_cpus && machine.cpus != *allowed {
            bail!(
                "this process may run only on CPU {} of {allowed}, so the CPU total would be too low. Give --cpus \
                 all, or the CPUs that you mean",
                machine.cpus
            );
        }
        shim.map_or(Ok(()), Shim::check)
    }

    /// Keeping the stored total is success at a boot, but a failure when the operator asked for a change.
    fn unmet_request(&self, found: &Found, decision: &Decision) -> Option<anyhow::Error> {
        let Reviewer { force, policy, .. } = &self.reviewer;
        let asks_for_change = *force || found.whole().is_some_and(|old| old.stored.policy != *policy);
        match decision.reason {
            _ if decision.stored.is_none() => Some(anyhow!(
                "the confidence is low, and the total is lower than Nomad's own, so it was not stored. Run again when \
                 the machine is quieter, or give --total-mhz"
            )),
            Reason::SheetUnreachable if asks_for_change => Some(anyhow!(
                "the sheet cannot be read or is empty, so the node keeps the total that it took from there. Run again \
                 when it is back"
            )),
            Reason::Untrusted if asks_for_change => Some(anyhow!(
                "the confidence is low, so the stored total was not replaced. Run again, or give --total-mhz"
            )),
            Reason::OtherLimits if asks_for_change => Some(anyhow!(
                "this process has other limits than the stored total was made under, so that was not replaced. Run it \
                 outside this cgroup, or give --force"
            )),
            _ => None,
        }
    }
}

pub fn apply<'a>(
    mut machine: Machine,
    places: &Places,
    options: &'a Options,
    on_progress: OnProgress,
) -> Result<Applied<'a>> {
    let reviewer = &options.reviewer;
    let site = Site::open(places, Some(&machine.host), reviewer.version, false)?;
    let found = &site.file.found;
    let mut warnings = Vec::new();
    // One settings file serves a mixed fleet, so a machine that needs no shim still gets its total.
    let no_effect = if options.per_core { why_needless(&machine.host, reviewer.version, &site.others) } else { None };
    let per_core = options.per_core && no_effect.is_none();
    warnings.extend(
        no_effect.map(|why| Code::CoresJobs.warning(format!("--per-core has no effect here: {why}. Leave it out."))),
    );
    // A total that the operator gave does not depend on the CPUs that this process happens to have.
    if !options.has_chosen_cpus && matches!(reviewer.policy.fixed, Some(Override::Total(_))) {
        machine.select(machine.host.topology.allowed.clone())?;
    }
    if let Err(refusal) = options.vet(&machine, per_core.then_some(&site.shim)) {
        let plan = Plan::nothing(found, Reason::Untrusted);
        let mut applied = site.carry_out(plan, None)?;
        applied.outcome.warnings.extend(warnings);
        return Ok(Applied { failure: Some(refusal), ..applied });
    }

    let may_publish = || site.has_room() && places.guard.interruption.defer().is_ok();
    let mut review = reviewer.review(&machine, found, site.total_with(None), &may_publish, on_progress)?;
    let reason = review.decision.reason;
    let failure = review.failure.take().or_else(|| options.unmet_request(found, &review.decision));
    let plan = if reason == Reason::OtherLimits || (failure.is_some() && reason.keeps_stored()) {
        Plan::nothing(found, reason)
    } else {
        let same = if review.fit == Fit::Same { found.whole() } else { None };
        let gpus = options.gpus.as_ref().map(|query| gpu_meta(&machine, query, same, &mut warnings));
        let extras = Extras { per_core, gpus: gpus.unwrap_or_default() };
        let labels = Labels {
            detected_mhz: if per_core { site.detected_mhz } else { None },
            overrides_mhz: site.others.total_set(),
            ..review.labels(same)
        };
        plan(&site.file, review.decision.clone(), extras, labels, &site.shim)
    };
    let mut report = review.report(&machine, reviewer.version, plan.drop_in.as_ref());
    warnings.extend(report.iter().flat_map(|report| report.assessment.warnings.iter().cloned()));
    if reason == Reason::OtherLimits {
        warnings.extend(review.fit.warning());
    }

    let differences = review.fit.differences().to_vec();
    let mut applied = site.carry_out(plan, review.lookup)?;
    if applied.outcome.reason == Reason::WouldOverAllocate
        && let Some(sheet) = report.as_mut().and_then(|report| report.assessment.sheet.as_mut())
    {
        sheet.published = false;
    }
    applied.outcome.warnings.extend(warnings);
    Ok(Applied { outcome: ApplyReport { differences, report, ..applied.outcome }, failure, ..applied })
}
