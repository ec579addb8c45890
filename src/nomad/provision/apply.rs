//! `apply`: read what is stored, measure, plan, and carry the plan out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::assess::{Assessment, Inquiry};
use super::decide::{Decision, Reason, Rules};
use super::dmidecode_shim::Shim;
use super::drop_in::{DropIn, Extras, Found, Labels};
use super::execute::{Journal, execute, sweep};
use super::folder::{self, Stored};
use super::hardware::Fit;
use super::other_configs::OtherConfigs;
use super::plan::{Action, Plan, Step, plan};
use super::{ApplyError, Shape, failed_to};
use crate::consult::SheetOptions;
use crate::gpu::{Inventory, Query};
use crate::machine::Machine;
use crate::model::SCHEMA;
use crate::model::units::Mhz;
use crate::model::warning::{Code, Warning};
use crate::nomad::Version;
use crate::probe::{Span, Watch};
use crate::rating::Override;
use crate::report::Report;
use crate::sys::lock::Lock;
use crate::sys::systemd;

/// A boot can spare more time than a person, and goes on until the reading is sure.
const SPAN: Span = Span { least: Duration::from_secs(2), most: Duration::from_secs(10) };

pub(crate) struct Places {
    pub config_dir: PathBuf,
    pub unit_dir: PathBuf,
    /// Plan, and write nothing.
    pub check: bool,
}

pub(crate) struct Options {
    pub shape: Shape,
    /// Whether the CPUs were chosen, rather than left to the affinity mask.
    pub has_chosen_cpus: bool,
    pub duration: Option<Duration>,
    pub with_work: bool,
    pub version: Version,
    pub is_strict: bool,
    pub sheet: Option<SheetOptions>,
    pub tolerance: f64,
    pub force: bool,
    pub per_core: bool,
    pub gpus: Option<Query>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ApplyReport {
    pub schema: u32,
    pub path: String,
    /// With `--check` nothing was written, and the other keys say what would have been.
    pub check: bool,
    /// Whether anything that Nomad acts on changed.
    pub changed: bool,
    /// Files were rewritten in a way that can wait for Nomad's next start, as for a new confidence or after an upgrade.
    pub refreshed: bool,
    /// Nomad reads the figure only when the agent starts.
    pub restart_required: bool,
    /// The Nomad unit's drop-in changed, and truehz has not reloaded systemd, so `systemctl daemon-reload` must come
    /// before the next restart.
    pub daemon_reload_required: bool,
    pub action: Action,
    pub reason: Reason,
    /// How the hardware or the limits differ from those of the stored figure.
    pub differences: Vec<String>,
    /// What was wrong with a damaged drop-in. Its content is kept beside it.
    pub damage: Option<String>,
    pub previous_mhz: Option<Mhz>,
    /// The figure stored now. This run's own is in `report`.
    pub total_compute_mhz: Option<Mhz>,
    pub per_core: bool,
    pub warnings: Vec<Warning>,
    /// Null after `--remove`, and when the run was refused.
    pub report: Option<Report>,
}

/// A run that has been carried out, and can still be taken back. It holds the folder's lock.
pub(crate) struct Applied {
    pub outcome: ApplyReport,
    /// Why the run counts as failed.
    pub failure: Option<ApplyError>,
    journal: Journal,
    has_reloaded: bool,
    _lock: Option<Lock>,
}

impl Applied {
    /// For when nobody could be told of the change: a retry must find it still to be made. Tells whether it worked.
    pub(crate) fn undo(self) -> bool {
        let is_undone = self.journal.undo();
        is_undone && (!self.has_reloaded || systemd::reload())
    }
}

/// The node's files as this run found them.
struct Site {
    config_dir: PathBuf,
    unit_dir: PathBuf,
    check: bool,
    lock: Option<Lock>,
    stored: Stored,
    shim: Shim,
}

fn absolute(path: &Path) -> Result<PathBuf, ApplyError> {
    std::path::absolute(path).map_err(failed_to("open", path))
}

impl Site {
    fn open(places: &Places, may_be_gone: bool) -> Result<Self, ApplyError> {
        let (config_dir, unit_dir) = (absolute(&places.config_dir)?, absolute(&places.unit_dir)?);
        let lock = if may_be_gone && !config_dir.exists() { None } else { Some(folder::lock(&config_dir)?) };
        let stored = Stored::read(&config_dir)?;
        stored.check_replaceable()?;
        Ok(Self { shim: Shim::read(&config_dir, &unit_dir), config_dir, unit_dir, check: places.check, lock, stored })
    }

    /// On a full disk a new figure cannot be written, but one that must not stay can still be removed.
    fn salvage(&self, reason: Reason, error: ApplyError) -> ApplyError {
        let must_go = reason == Reason::OtherHardware || (reason == Reason::Damaged && self.stored.is_cut_short());
        if must_go && execute(&[Step::Remove { path: self.stored.path.clone(), tidies: false }]).is_ok() {
            return ApplyError::RemovedInstead(Box::new(error));
        }
        error
    }

    fn carry_out(self, plan: Plan) -> Result<Applied, ApplyError> {
        let (mut journal, mut has_reloaded) = (Journal::default(), false);
        if !self.check {
            sweep(&self.config_dir);
            journal = execute(&plan.steps).map_err(|error| self.salvage(plan.reason, error))?;
            // At boot, systemd has loaded Nomad's unit already, and would start it without the new drop-in.
            has_reloaded = plan.changes_unit && systemd::is_live(&self.unit_dir) && systemd::reload();
        }
        let changed = plan.action != Action::Unchanged;
        let outcome = ApplyReport {
            schema: SCHEMA,
            path: self.stored.path.display().to_string(),
            check: self.check,
            changed,
            refreshed: !changed && !plan.steps.is_empty(),
            restart_required: changed,
            daemon_reload_required: plan.changes_unit && !has_reloaded,
            action: plan.action,
            reason: plan.reason,
            differences: Vec::new(),
            damage: if let Found::Damaged(cause) = &self.stored.found { Some(cause.clone()) } else { None },
            previous_mhz: self.stored.found.whole().map(|old| old.figure.total),
            total_compute_mhz: plan.drop_in.as_ref().map(|new| new.figure.total),
            per_core: plan.drop_in.is_some_and(|new| new.extras.per_core),
            warnings: Vec::new(),
            report: None,
        };
        Ok(Applied { outcome, failure: None, journal, has_reloaded, _lock: self.lock })
    }
}

/// Undoes all that `apply` has written. Nomad, and its folder, may have been removed first.
pub(crate) fn remove(places: &Places) -> Result<Applied, ApplyError> {
    let site = Site::open(places, true)?;
    let decision = Decision { figure: None, reason: Reason::Removed };
    let plan =
        plan(&site.stored, decision, Extras::default(), Labels::default(), |is_wanted| site.shim.change(is_wanted));
    site.carry_out(plan)
}

fn gpu_meta(
    machine: &Machine,
    query: &Query,
    same: Option<&DropIn>,
    warnings: &mut Vec<Warning>,
) -> BTreeMap<String, String> {
    let inventory = Inventory::take(&machine.root, machine.is_local().then_some(query));
    warnings.extend(inventory.problems.iter().map(|problem| Code::GpuDriver.says(problem)));
    let fresh = crate::nomad::meta::of_gpus(&inventory);
    match same.map(|stored| &stored.extras.gpus) {
        // A driver that is slow at one boot must not erase what is known of the same cards.
        Some(stored) if inventory.is_incomplete && stored.get("on_bus") == fresh.get("on_bus") => stored.clone(),
        _ => fresh,
    }
}

/// Whether the stand-in puts right what `cores-jobs` warns of.
pub(super) fn cures_cores_jobs(drop_in: &DropIn, report: &Report) -> bool {
    let all_cores = drop_in.figure.per_cpu.map(|mhz| mhz.whole().saturating_mul(report.nomad.cpus as u64));
    drop_in.extras.per_core && all_cores.is_some_and(|sum| sum <= drop_in.figure.total.whole())
}

impl Options {
    /// Fails where a figure would be for the wrong CPUs, or an option would do nothing.
    fn vet(&self, machine: &Machine, shim: &Shim, others: &OtherConfigs) -> Result<(), ApplyError> {
        let allowed = &machine.host.topology.allowed;
        if !self.has_chosen_cpus && machine.cpus != *allowed {
            return Err(ApplyError::NarrowMask { mask: machine.cpus.clone(), allowed: allowed.clone() });
        }
        if self.per_core { shim.check(&machine.host, self.version, others) } else { Ok(()) }
    }

    /// Holding a figure is success at a boot, but not when a change was asked for.
    fn ignored_wish(&self, found: &Found, reason: Reason) -> Option<ApplyError> {
        let is_wished = self.force || found.whole().is_some_and(|old| old.figure.policy != self.shape.key());
        match reason {
            Reason::Untrusted if is_wished => Some(ApplyError::NotReplaced),
            Reason::OtherLimits if is_wished => Some(ApplyError::OtherLimits),
            _ => None,
        }
    }

    fn inquiry(&self) -> Inquiry<'_> {
        Inquiry {
            shape: &self.shape,
            span: self.duration.map_or(SPAN, Span::exactly),
            with_work: self.with_work,
            version: self.version,
            is_strict: self.is_strict,
            sheet: self.sheet.as_ref(),
            rules: Rules { tolerance: self.tolerance, force: self.force },
        }
    }
}

pub(crate) fn apply(
    mut machine: Machine,
    places: &Places,
    options: &Options,
    watch: Watch,
) -> Result<Applied, ApplyError> {
    let site = Site::open(places, false)?;
    let others = OtherConfigs::read(&site.config_dir);
    let (found, mut warnings) = (&site.stored.found, others.warnings());
    // A total does not depend on the CPUs that this process happens to have.
    if !options.has_chosen_cpus && matches!(options.shape.policy.fixed, Some(Override::Total(_))) {
        machine.select(machine.host.topology.allowed.clone())?;
    }
    if let Err(refusal) = options.vet(&machine, &site.shim, &others) {
        let plan = Plan::nothing(found, Reason::Untrusted);
        let mut applied = site.carry_out(plan)?;
        (applied.outcome.warnings, applied.failure) = (warnings, Some(refusal));
        return Ok(applied);
    }

    let Assessment { hardware, fit, decision, report, failure, sheet_fault } =
        options.inquiry().assess(&machine, found, watch)?;
    let failure = failure.or_else(|| options.ignored_wish(found, decision.reason));
    let plan = if decision.reason == Reason::OtherLimits || (failure.is_some() && decision.reason.holds()) {
        Plan::nothing(found, decision.reason)
    } else {
        let same = found.whole().filter(|_| fit == Fit::Same);
        let gpus = options.gpus.as_ref().map(|query| gpu_meta(&machine, query, same, &mut warnings));
        let extras = Extras { per_core: options.per_core, gpus: gpus.unwrap_or_default() };
        let kind = report.as_ref().and_then(|report| report.machine.kind.clone());
        plan(&site.stored, decision, extras, Labels { kind, hardware: Some(hardware.description()) }, |is_wanted| {
            site.shim.change(is_wanted)
        })
    };
    if let Some(report) = &report {
        let is_cured = plan.drop_in.as_ref().is_some_and(|new| cures_cores_jobs(new, report));
        warnings
            .extend(report.warnings.iter().filter(|warning| !(is_cured && warning.code == Code::CoresJobs)).cloned());
    }
    warnings.extend(fit.warning().filter(|_| plan.reason == Reason::OtherLimits));

    let mut applied = site.carry_out(plan)?;
    applied.outcome = ApplyReport { differences: fit.differences().to_vec(), warnings, report, ..applied.outcome };
    applied.failure = failure.or(sheet_fault);
    Ok(applied)
}
