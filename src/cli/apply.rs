//! `truehz apply`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;

use super::gpu::Driver;
use super::output::{tell, tell_warnings};
use super::rate::{self, Format};
use super::{Outcome, Stop, values};
use crate::gpu::Inventory;
use crate::machine::Machine;
use crate::model::SCHEMA;
use crate::model::warning::{Code, Warning};
use crate::provision::{
    ApplyError, Decision, DropIn, Extras, Folder, Found, HeldFigure, OtherConfigs, Reason, Rules, Shim, decide,
    fingerprint, policy_key,
};
use crate::render;
use crate::render::apply::{Action, ApplyReport};
use crate::report::Report;

const DURATION: Duration = Duration::from_secs(2);

#[derive(Args)]
#[group(skip)]
pub(super) struct Arguments {
    /// Nomad's configuration folder, where zz-truehz.json goes
    #[arg(long, env = "TRUEHZ_CONFIG_DIR", value_name = "DIR", default_value = "/etc/nomad.d")]
    config_dir: PathBuf,
    /// How far a new measurement may be from the stored figure and leave it standing
    #[arg(long, env = "TRUEHZ_TOLERANCE", value_name = "PERCENT", default_value = "15%", value_parser = values::percent)]
    tolerance: f64,
    /// Replace the stored figure even if this run is within the tolerance
    #[arg(long)]
    force: bool,
    /// Write nothing: show what would change, and exit 3 if anything would
    #[arg(long)]
    check: bool,
    /// Undo everything that apply has written
    #[arg(long, conflicts_with = "force")]
    remove: bool,
    /// Also set Nomad's per-core speed, through a stand-in for dmidecode on its unit's PATH
    #[arg(long, env = "TRUEHZ_PER_CORE", value_parser = BoolishValueParser::new())]
    per_core: bool,
    /// The Nomad unit's drop-in folder, for --per-core
    #[arg(long, env = "TRUEHZ_UNIT_DIR", value_name = "DIR", default_value = "/etc/systemd/system/nomad.service.d")]
    unit_dir: PathBuf,
    /// Add the GPUs' totals to the node's meta
    #[arg(long, env = "TRUEHZ_GPUS", value_parser = BoolishValueParser::new())]
    gpus: bool,
    #[command(flatten)]
    driver: Driver,
    #[command(flatten)]
    rate: rate::Arguments,
}

/// What should be in force after this run.
struct Target {
    drop_in: Option<DropIn>,
    reason: Reason,
    report: Option<Report>,
    warnings: Vec<Warning>,
    /// Why the run counts as failed. The target is carried out all the same.
    failure: Option<Stop>,
}

impl Arguments {
    /// Fails where a figure would be for the wrong CPUs, or a flag would do nothing.
    fn vet(&self, machine: &mut Machine, stand_in: &Shim, neighbours: &OtherConfigs) -> Outcome {
        self.rate.measuring.select(machine)?;
        let allowed = &machine.host.topology.allowed;
        if self.rate.measuring.cpus.is_none() && machine.cpus != *allowed {
            return Err(format!("this process may run only on CPU {} of {allowed}, so the figure would be too low. Give --cpus all, or the CPUs that you mean", machine.cpus).into());
        }
        if self.per_core {
            stand_in.check(&machine.host, self.rate.choices.nomad_version, neighbours)?;
        }
        Ok(())
    }

    fn gpu_meta(
        &self,
        machine: &Machine,
        stored: Option<&DropIn>,
        warnings: &mut Vec<Warning>,
    ) -> BTreeMap<String, String> {
        if !self.gpus {
            return BTreeMap::new();
        }
        let inventory = Inventory::take(&machine.root, machine.is_local().then(|| self.driver.query()).as_ref());
        warnings.extend(inventory.problems.iter().map(|problem| Code::GpuDriver.says(problem)));
        let fresh = inventory.meta();
        // A driver that is slow at one boot must not erase what is known of the same cards.
        let known = stored
            .map(|stored| &stored.extras.gpus)
            .filter(|known| inventory.is_incomplete && known.get("on_bus") == fresh.get("on_bus"));
        known.cloned().unwrap_or(fresh)
    }

    fn measure(&self, folder: &Folder, found: &Found, stand_in: &Shim) -> Result<Target, Stop> {
        let rate::Arguments { measuring, choices, elsewhere, .. } = &self.rate;
        let mut machine = measuring.open(elsewhere, false)?;
        let neighbours = OtherConfigs::read(folder.path());
        let fingerprint = fingerprint(&machine.host);
        let same_hardware = found.whole().filter(|stored| stored.figure.fingerprint == fingerprint);
        let mut warnings = neighbours.warnings();

        let measured =
            self.vet(&mut machine, stand_in, &neighbours).and_then(|()| measuring.measure(&machine, Some(DURATION)));
        let (fresh, extras, report, failure) = match measured {
            Err(Stop::Interrupted) => return Err(Stop::Interrupted),
            Err(failure) => {
                (None, same_hardware.map(|stored| stored.extras.clone()).unwrap_or_default(), None, Some(failure))
            }
            Ok(measured) => {
                let extras =
                    Extras { per_core: self.per_core, gpus: self.gpu_meta(&machine, same_hardware, &mut warnings) };
                let (rating, report) = choices.rate(machine.with(&measured));
                let failure = choices.accept(&report).err();
                let policy = policy_key(&choices.policy(), measuring.load, measuring.listed_cpus());
                let fresh = HeldFigure::of(&rating, fingerprint.clone(), policy).filter(|_| failure.is_none());
                warnings.extend(
                    report
                        .warnings
                        .iter()
                        .filter(|warning| !(self.per_core && warning.code == Code::CoresJobs))
                        .cloned(),
                );
                (fresh, extras, Some(report), failure)
            }
        };
        let policy_differs =
            fresh.as_ref().zip(same_hardware).is_some_and(|(fresh, stored)| fresh.policy != stored.figure.policy);
        let Decision { figure, reason } =
            decide(found, fresh, &fingerprint, &Rules { tolerance: self.tolerance, force: self.force });
        // Holding a figure is success at a boot, but not when a change was asked for.
        let was_ignored = reason == Reason::Untrusted && (self.force || policy_differs);
        let failure = failure.or_else(|| {
            was_ignored.then(|| {
                "the confidence is low, so the stored figure was not replaced. Run again, or give --total-mhz".into()
            })
        });
        Ok(Target { drop_in: figure.map(|figure| DropIn { figure, extras }), reason, report, warnings, failure })
    }

    fn carry_out(&self, folder: &Folder, found: &Found, stand_in: &Shim, target: &Target) -> Result<(), ApplyError> {
        folder.sweep();
        if self.remove {
            folder.remove_damaged_copy()?;
        } else if let Found::Damaged(cause) = found {
            let copy = folder
                .keep_damaged_copy()
                .map_or_else(|error| error.to_string(), |copy| format!("its content is kept as {}", copy.display()));
            tell(&format!("{} was damaged ({cause}); {copy}", folder.drop_in_path().display()));
        }
        // The stand-in answers only while the drop-in asks for it, so it comes first and goes last.
        let per_core = target.drop_in.as_ref().is_some_and(|drop_in| drop_in.extras.per_core);
        if per_core {
            stand_in.install()?;
        }
        match &target.drop_in {
            Some(drop_in) if found.whole() != Some(drop_in) => folder.write(drop_in)?,
            Some(_) => {}
            None => drop(folder.remove()?),
        }
        if per_core { Ok(()) } else { stand_in.uninstall() }
    }

    fn deliver(&self, outcome: &ApplyReport) -> Outcome {
        let total = outcome.total_compute_mhz;
        let result = match self.rate.format {
            Format::Table => return self.rate.destination.deliver(&render::apply::table(outcome)),
            Format::Json => return self.rate.destination.deliver(&render::json(outcome)),
            Format::Mhz => total.map(|total| format!("{total}\n")),
            Format::Hcl => total.map(|total| render::hcl::render(total, "the figure in force")),
            Format::Prometheus => outcome.report.as_ref().map(|report| {
                render::prometheus::render(report, if self.check { outcome.previous_mhz } else { total })
            }),
        };
        tell(&render::apply::summary(outcome));
        tell_warnings(&outcome.warnings);
        result.map_or(Ok(()), |result| self.rate.destination.deliver(&result))
    }
}

fn action(found: &Found, wanted: Option<&DropIn>, stand_in_changes: bool) -> Action {
    match (found, wanted) {
        (Found::Absent, None) if !stand_in_changes => Action::Unchanged,
        (_, None) => Action::Removed,
        (Found::Absent, Some(_)) => Action::Created,
        (Found::Whole(stored), Some(wanted)) if stored == wanted && !stand_in_changes => Action::Unchanged,
        (Found::Whole(stored), Some(wanted)) if stored.figure == wanted.figure => Action::Updated,
        (_, Some(_)) => Action::Replaced,
    }
}

/// Nomad may have been removed first, which leaves at most the unit's drop-in.
fn remove_without_folder(arguments: &Arguments) -> Outcome {
    let stand_in = Shim::new(&std::path::absolute(&arguments.config_dir)?, &arguments.unit_dir);
    tell(&format!("{} does not exist, so there is no drop-in to remove", arguments.config_dir.display()));
    match arguments.check {
        true if stand_in.needs_change(false) => Err(Stop::Difference),
        true => Ok(()),
        false => Ok(stand_in.uninstall()?),
    }
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    if arguments.remove && !arguments.config_dir.exists() {
        return remove_without_folder(arguments);
    }
    let folder = Folder::lock(&arguments.config_dir)?;
    let stand_in = Shim::new(folder.path(), &arguments.unit_dir);
    let found = folder.read()?;
    let target = match arguments.remove {
        true => Target { drop_in: None, reason: Reason::Removed, report: None, warnings: Vec::new(), failure: None },
        false => arguments.measure(&folder, &found, &stand_in)?,
    };

    let per_core = target.drop_in.as_ref().is_some_and(|drop_in| drop_in.extras.per_core);
    let stand_in_changes = stand_in.needs_change(per_core);
    let action = action(&found, target.drop_in.as_ref(), stand_in_changes);
    if !arguments.check
        && let Err(error) = arguments.carry_out(&folder, &found, &stand_in, &target)
    {
        // On a full disk the new figure cannot be written, but one that must not stay can still be removed.
        let is_removed = matches!(target.reason, Reason::OtherHardware | Reason::Damaged)
            && folder.read().is_ok_and(|now| now == found)
            && folder.remove().is_ok();
        return Err(format!(
            "{error}{}",
            if is_removed {
                format!(". The old drop-in was removed, since {}", target.reason.in_words())
            } else {
                String::new()
            }
        )
        .into());
    }

    let changed = action != Action::Unchanged;
    arguments.deliver(&ApplyReport {
        schema: SCHEMA,
        path: folder.drop_in_path().display().to_string(),
        check: arguments.check,
        changed,
        restart_required: changed,
        daemon_reload_required: stand_in_changes,
        action,
        reason: target.reason,
        previous_mhz: found.whole().map(|stored| stored.figure.total),
        total_compute_mhz: target.drop_in.map(|drop_in| drop_in.figure.total),
        per_core,
        warnings: target.warnings,
        report: target.report,
    })?;
    match target.failure {
        Some(failure) => Err(failure),
        None if arguments.check && changed => Err(Stop::Difference),
        None => Ok(()),
    }
}
