//! `truehz apply`.

use std::path::PathBuf;

use clap::Args;

use super::gpu::Driver;
use super::interrupt::Interrupt;
use super::output::{tell, tell_warnings};
use super::rate::{self, Format};
use super::{Outcome, Settings, Stop, places};
use crate::consult::Publish;
use crate::nomad::provision::apply::{self, Applied, ApplyReport, Options, Places};
use crate::render;

#[derive(Args)]
#[group(skip)]
pub(super) struct Arguments {
    /// Nomad's configuration folder, where zz-truehz.json goes
    #[arg(long, env = "TRUEHZ_CONFIG_DIR", value_name = "DIR", default_value_os_t = places::config_dir())]
    config_dir: PathBuf,
    /// Replace the stored figure even if this run is within the tolerance
    #[arg(long)]
    force: bool,
    /// Write nothing: show what would change, and exit 3 if anything would
    #[arg(long)]
    check: bool,
    /// Undo everything that apply has written
    #[arg(long, conflicts_with = "force")]
    remove: bool,
    /// Add this machine's kind to the sheet, if it is missing
    #[arg(long, env = "TRUEHZ_PUBLISH")]
    publish: bool,
    /// Also set Nomad's per-core speed, through a stand-in for dmidecode on its unit's PATH
    #[arg(long, env = "TRUEHZ_PER_CORE")]
    per_core: bool,
    /// The Nomad unit's drop-in folder, for --per-core
    #[arg(long, env = "TRUEHZ_UNIT_DIR", value_name = "DIR", default_value = "/etc/systemd/system/nomad.service.d")]
    unit_dir: PathBuf,
    /// Add the GPUs' totals to the node's meta
    #[arg(long, env = "TRUEHZ_GPUS")]
    gpus: bool,
    #[command(flatten)]
    driver: Driver,
    #[command(flatten)]
    rate: rate::Arguments,
}

impl Arguments {
    fn options(&self, settings: &Settings) -> Result<Options, Stop> {
        let rate::Arguments { measuring, rating, sheet, .. } = &self.rate;
        if self.publish && sheet.sheet.is_none() {
            return Err(Stop::Usage("--publish (TRUEHZ_PUBLISH) needs a --sheet (TRUEHZ_SHEET) to publish to".into()));
        }
        let publish = match (self.publish, self.check) {
            (false, _) => Publish::No,
            (true, false) => Publish::Yes,
            (true, true) => Publish::Pretend,
        };
        Ok(Options {
            shape: measuring.shape(rating),
            has_chosen_cpus: measuring.cpus.is_some(),
            duration: measuring.duration,
            with_work: measuring.work,
            version: rating.nomad_version,
            is_strict: rating.strict,
            sheet: sheet.options(settings, publish),
            tolerance: sheet.tolerance,
            force: self.force,
            per_core: self.per_core,
            gpus: self.gpus.then(|| self.driver.query()),
        })
    }

    fn carry_out(&self, settings: &Settings) -> Result<Applied, Stop> {
        let places = Places { config_dir: self.config_dir.clone(), unit_dir: self.unit_dir.clone(), check: self.check };
        if self.remove {
            return Ok(apply::remove(&places)?);
        }
        let options = self.options(settings)?;
        let machine = self.rate.measuring.machine(&self.rate.replay, false)?;
        let mut applied = Interrupt::during(|watch| apply::apply(machine, &places, &options, watch))??;
        applied.outcome.warnings.extend(settings.departure());
        Ok(applied)
    }

    fn deliver(&self, outcome: &ApplyReport) -> Outcome {
        if let Some(damage) = outcome.damage.as_ref().filter(|_| outcome.changed && !outcome.check) {
            tell(&format!("{0} was damaged ({damage}); whatever else it held is kept as {0}.damaged", outcome.path));
        }
        let total = outcome.total_compute_mhz;
        let result = match self.rate.format {
            Format::Table => return self.rate.destination.deliver(&render::apply::table(outcome)),
            Format::Json => return self.rate.destination.deliver(&render::json(outcome)),
            Format::Mhz => total.map(|total| format!("{total}\n")),
            Format::Hcl => total.map(|total| render::hcl::render(total, "the stored figure")),
            Format::Prometheus => Some(render::apply::prometheus(outcome)),
        };
        tell(&render::apply::summary(outcome));
        tell_warnings(&outcome.warnings);
        result.map_or(Ok(()), |result| self.rate.destination.deliver(&result))
    }
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    arguments.rate.destination.check()?;
    let applied = arguments.carry_out(settings)?;
    if let Err(stop) = arguments.deliver(&applied.outcome) {
        if applied.outcome.changed && !arguments.check {
            tell(if applied.undo() {
                "the change was taken back, since it could not be reported"
            } else {
                "the change stands: restart the Nomad agent"
            });
        }
        return Err(stop);
    }
    match applied.failure {
        Some(failure) => Err(failure.into()),
        None if arguments.check && applied.outcome.changed => Err(Stop::Difference),
        None => Ok(()),
    }
}
