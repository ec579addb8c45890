//! `truehz apply`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use truehz_core::warning::{Code, Warning};
use truehz_nomad::api::Connection;
use truehz_nomad::provision::apply::{Applied, ApplyReport, Options, Places};
use truehz_nomad::provision::{Guard, Reason, Reviewer, SheetOptions, apply};
use truehz_probe::{Flow, Span};

use super::gpu::Driver;
use super::interrupt::Interrupt;
use super::output::{tell, tell_warnings};
use super::rate::Format;
use super::{Outcome, Settings, Stop, places, rate};
use crate::cli::options::{DurationFlag, PolicyArgs, VersionFlag, WorkFlag};
use crate::render;

/// A boot can spare more time than a person, and goes on until the confidence is high.
const SPAN: Span = Span { least: Duration::from_secs(2), most: Duration::from_secs(10) };

#[derive(Args)]
#[group(skip)]
#[command(
    after_help = "On a node that may run jobs, it lowers a total only if Nomad has the node as ready, and shows \
                  that its jobs fit. Otherwise it changes nothing, and exits 3."
)]
#[command(mut_arg("duration", |arg| arg.help("How long to measure [default: 2s to 10s]")))]
pub(super) struct Arguments {
    /// Nomad's configuration folder, where zz-truehz.json goes
    #[arg(long, env = "TRUEHZ_CONFIG_DIR", value_name = "DIR", default_value_os_t = places::config_dir())]
    config_dir: PathBuf,
    /// For a run before Nomad starts: keep the total where a lower one is refused, and exit 0
    #[arg(long, conflicts_with = "remove")]
    boot: bool,
    /// Replace the stored total even if this reading is close to it
    #[arg(long)]
    force: bool,
    /// Write nothing: show what would change, and exit 3 if anything would
    #[arg(long)]
    check: bool,
    /// Write a lower total even if the running jobs do not fit it, or Nomad cannot be asked
    #[arg(long, env = "TRUEHZ_ALLOW_OVER_ALLOCATION")]
    allow_over_allocation: bool,
    /// Undo everything that apply has written
    #[arg(long, conflicts_with = "force")]
    remove: bool,
    /// Add this reading to the sheet, until it has nine from identical machines
    #[arg(long, env = "TRUEHZ_PUBLISH")]
    publish: bool,
    /// Also correct the MHz per core that `cores` jobs are counted at, through a dmidecode shim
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
    rate: rate::Common,
    #[command(flatten)]
    work: WorkFlag,
}

/// What a run is to do.
enum Request {
    Store(Box<Options>),
    Remove,
}

impl Arguments {
    fn request(&self, nomad: &Connection, settings: &Settings) -> Result<Request, Stop> {
        let destination = &self.rate.output.destination;
        destination.check()?;
        destination.check_outside_config(&self.config_dir)?;
        destination.check_outside(&self.unit_dir)?;
        if !self.gpus {
            settings.typed.among::<Driver>().refuse("needs --gpus")?;
        }
        if self.remove {
            let why = "shapes a total, and --remove stores none";
            settings.typed.among::<PolicyArgs>().except::<VersionFlag>().refuse(why)?;
            settings.typed.among::<DurationFlag>().refuse(why)?;
            return Ok(Request::Remove);
        }
        self.rate.policy.check(settings)?;
        Ok(Request::Store(Box::new(self.options(nomad)?)))
    }

    fn options(&self, nomad: &Connection) -> Result<Options, Stop> {
        let rate::Common { measuring, policy, strict, sheet, .. } = &self.rate;
        if self.publish && sheet.sheet.is_none() {
            return Err(Stop::Usage("--publish (TRUEHZ_PUBLISH) needs a --sheet (TRUEHZ_SHEET) to publish to".into()));
        }
        Ok(Options {
            reviewer: Reviewer {
                policy: self.rate.policy(),
                thresholds: measuring.thresholds(),
                span: measuring.duration.time.map_or(SPAN, Span::exactly),
                with_work: self.work.is_set,
                version: policy.version(),
                is_strict: strict.is_set,
                sheet: sheet
                    .sheet
                    .as_ref()
                    .map(|place| SheetOptions { store: place.open_on(nomad.clone()), publish: self.publish }),
                tolerance: sheet.tolerance.get(),
                force: self.force,
                is_boot: self.boot,
                is_dry_run: self.check,
            },
            has_chosen_cpus: measuring.cpus.is_some(),
            per_core: self.per_core,
            gpus: self.gpus.then(|| self.driver.query()),
        })
    }

    /// The flags in which two runs would store different things.
    fn differences_from(&self, other: &Self) -> Vec<&'static str> {
        let own = self.rate.policy();
        let others = other.rate.policy();
        let all = [
            ("--basis", own.basis != others.basis),
            ("--scale", own.scale != others.scale),
            ("--sources", own.sources != others.sources),
            ("--mhz-per-cpu or --total-mhz", own.fixed != others.fixed),
            ("--load", own.load != others.load),
            ("--cpus", own.cpus != others.cpus),
            ("--sheet", self.rate.sheet.sheet != other.rate.sheet.sheet),
            ("--per-core", self.per_core != other.per_core),
            ("--gpus", self.gpus != other.gpus),
        ];
        all.into_iter().filter_map(|(flag, differs)| differs.then_some(flag)).collect()
    }

    /// Warns if the next boot, which has only the settings file, will undo this run.
    fn differs_from_settings(&self, settings: &Settings) -> Option<Warning> {
        let path = settings.file()?.display();
        let message = match settings.of_file_alone().map(|boot| self.differences_from(&boot)) {
            None => format!(
                "{path} is not valid without this run's options, so the next boot will fail. Correct that file."
            ),
            Some(flags) if flags.is_empty() => return None,
            Some(flags) => format!(
                "This run differs from {path} in {}, so a later run or boot will undo that. To keep it, put it in that \
                 file.",
                flags.join(", ")
            ),
        };
        Some(Code::DiffersFromSettings.warning(message))
    }

    fn finish(&self, applied: Applied) -> Outcome {
        let is_change = applied.outcome.changed;
        if let Err(stop) = self.deliver(&applied.outcome) {
            match (applied.undo(), is_change && !self.check) {
                (true, true) => tell("the change was taken back, since it could not be reported"),
                (false, true) => tell("the change stands: restart the Nomad agent"),
                (_, false) => {}
            }
            return Err(stop);
        }
        match applied.failure {
            Some(failure) => Err(failure.into()),
            None if applied.outcome.reason == Reason::WouldOverAllocate && !self.boot => Err(Stop::Difference),
            None if self.check && is_change => Err(Stop::Difference),
            None => Ok(()),
        }
    }

    fn deliver(&self, outcome: &ApplyReport) -> Outcome {
        if outcome.changed
            && !outcome.check
            && let Some(damage) = &outcome.damage
        {
            tell(&format!(
                "{0} was damaged ({damage}); whatever else it held is kept as {0}.damaged, or with a number after that",
                outcome.path
            ));
        }
        let total = outcome.total_compute_mhz;
        let rate::Output { format, destination } = &self.rate.output;
        let result = match format {
            Format::Table => return destination.deliver(&render::apply::table(outcome)),
            Format::Json => return destination.deliver(&render::json(outcome)),
            Format::Mhz => total.map(|total| format!("{total}\n")),
            Format::Hcl => total.map(|total| render::hcl::render(total, "the stored total")),
            Format::Env => outcome
                .report
                .as_ref()
                .zip(outcome.record.as_ref())
                .map(|(report, record)| render::env::render_stored(&report.assessment, record)),
            Format::Prometheus => Some(render::apply::prometheus(outcome)),
        };
        tell(&render::apply::summary(outcome));
        tell_warnings(&outcome.warnings);
        result.map_or(Ok(()), |result| destination.deliver(&result))
    }
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    let Arguments { config_dir, unit_dir, rate, .. } = arguments;
    let nomad = rate.sheet.cluster.for_node(settings);
    let request = arguments.request(&nomad, settings)?;
    let interrupt = Interrupt::catch()?;
    let guard = Guard {
        interruption: interrupt.clone(),
        nomad,
        allows_over_allocation: arguments.allow_over_allocation,
        is_local: rate.replay.root.is_none(),
        is_boot: arguments.boot,
    };
    let places = Places { config_dir: config_dir.clone(), unit_dir: unit_dir.clone(), check: arguments.check, guard };
    let Request::Store(options) = request else {
        // The machine only tells what Nomad will detect afterwards, so the removal goes on without it.
        let machine = rate.measuring.machine(&rate.replay, false).ok();
        let host = machine.as_ref().map(|machine| &machine.host);
        return arguments.finish(apply::remove(&places, host, rate.policy.version())?);
    };
    let machine = rate.measuring.machine(&rate.replay, false)?;
    let mut applied = apply::apply(machine, &places, &options, &mut |_| Flow::stop_if(interrupt.has_come()))?;
    if applied.outcome.reason != Reason::WouldOverAllocate {
        applied.outcome.warnings.extend(arguments.differs_from_settings(settings));
    }
    let ApplyReport { warnings, report, .. } = &mut applied.outcome;
    render::advice::spell_out_with(warnings, report.as_mut());
    arguments.finish(applied)
}
