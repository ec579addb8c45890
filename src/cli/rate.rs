//! `truehz` with no command, and the flags that `compare`, `capture` and `apply` share with it.

use clap::{Args, ValueEnum};
use truehz_core::advice::Problem;
use truehz_core::assess::assess;
use truehz_core::machine::{Machine, Measured};
use truehz_core::rating::Policy;
use truehz_core::sheet::consult::Lookup;
use truehz_nomad::Report;
use truehz_nomad::stored::policy;
use truehz_probe::units::Mhz;
use truehz_probe::{Flow, Span};

use super::interrupt::Interrupt;
use super::options::{Measuring, PolicyArgs, ReplayArgs, SettingsArgs, SheetArgs};
use super::output::{Destination, tell_warnings};
use super::sheet_place::SheetPlace;
use super::{Outcome, Settings, Stop, places, saved_run};
use crate::cli::options::{PerCpuFlag, StrictFlag, WorkFlag};
use crate::render;
use crate::render::table::View;

#[derive(Clone, Copy)]
pub(super) enum Page {
    Total,
    Claims,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum Format {
    /// A report to read
    #[default]
    Table,
    /// Every detail
    Json,
    /// Only the CPU total, in MHz
    Mhz,
    /// Lines of name=value, for eval, a CI job's output or labels
    Env,
    /// A client block for Nomad's configuration
    Hcl,
    /// Metrics for node_exporter's textfile collector
    Prometheus,
}

#[derive(Args)]
#[group(skip)]
pub(super) struct Output {
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    pub format: Format,
    #[command(flatten)]
    pub destination: Destination,
}

#[derive(Args)]
#[group(skip)]
pub(super) struct Common {
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    pub measuring: Measuring,
    #[command(flatten)]
    pub policy: PolicyArgs,
    #[command(flatten)]
    pub strict: StrictFlag,
    #[command(flatten)]
    pub replay: ReplayArgs,
    #[command(flatten)]
    pub sheet: SheetArgs,
}

/// The flags of `truehz` and of `truehz compare`.
#[derive(Args)]
#[group(skip)]
pub(super) struct Arguments {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub per_cpu: PerCpuFlag,
    #[command(flatten)]
    pub work: WorkFlag,
}

/// What a run found.
pub(super) struct Rated {
    pub report: Report,
    pub sheet_fault: Option<Problem>,
    pub is_local: bool,
}

impl Common {
    /// Refuses what cannot work or would have no effect, for a command that only reports.
    pub(super) fn check(&self, settings: &Settings) -> Outcome {
        if matches!(self.output.format, Format::Mhz | Format::Env | Format::Hcl) {
            settings.typed.among::<PerCpuFlag>().refuse("has no place in this --format. Use table or json")?;
        }
        self.policy.check(settings)?;
        self.sheet.check(settings)?;
        self.output.destination.check()
    }

    pub(super) fn policy(&self) -> Policy {
        self.policy.resolve(&self.measuring)
    }

    pub(super) fn measure(&self, machine: &Machine, with_work: bool) -> Result<Measured, Stop> {
        let span = self.measuring.duration.time.map_or(Span::ADAPTIVE, Span::exactly);
        let request = self.policy().request(span, with_work);
        if !machine.is_local() {
            return Ok(machine.measure(request, &mut |_| Flow::Continue)?);
        }
        Ok(Interrupt::during(|on_progress| {
            machine.measure_with_one_core(request, self.measuring.expect.clock, on_progress)
        })??)
    }

    pub(super) fn rate(&self, machine: &Machine, measured: &Measured, settings: &Settings) -> Rated {
        let evidence = machine.with(measured);
        let policy = self.policy();
        let store = self.sheet.open_for_node(settings);
        let lookup =
            store.as_deref().map(|store| Lookup::new(store, evidence, &policy, self.sheet.tolerance.get(), false));
        let mut assessment = assess(evidence, &policy, &self.measuring.thresholds(), lookup.as_ref()).assessment;
        render::advice::spell_out(&mut assessment.warnings);
        Rated {
            report: Report::new(assessment, &machine.host, self.policy.version(), None),
            sheet_fault: lookup.and_then(|lookup| lookup.fault()),
            is_local: machine.is_local(),
        }
    }

    /// Measures a machine, or takes the measurement from its capture, and rates it.
    pub(super) fn measure_and_rate(
        &self,
        machine: &Machine,
        with_work: bool,
        settings: &Settings,
    ) -> Result<Rated, Stop> {
        Ok(self.rate(machine, &self.measure(machine, with_work)?, settings))
    }

    /// The CPU total, or the reason why the run counts as failed.
    pub(super) fn usable_total(&self, rated: &Rated) -> Result<Mhz, Stop> {
        if let Some(fault) = &rated.sheet_fault {
            return Err(fault.clone().into());
        }
        Ok(rated.report.assessment.usable_total(self.strict.is_set)?)
    }

    /// Whether Nomad is on this machine, or an option is about it. What is installed here says nothing of another machine.
    fn is_for_nomad(&self, rated: &Rated) -> bool {
        let is_sheet_in_nomad = matches!(self.sheet.sheet, Some(SheetPlace::Nomad(_)));
        self.policy.nomad.version.is_some() || is_sheet_in_nomad || (rated.is_local && places::has_nomad())
    }

    fn next_command(&self, report: &Report) -> Option<String> {
        if let Some(root) = &self.replay.root {
            return Some(format!("truehz compare --root {}", root.display()));
        }
        if report.assessment.total_compute_mhz.is_none() || !places::has_nomad() {
            return Some("truehz compare, to see each clock that the machine reports".into());
        }
        let mut command = format!("{}truehz apply", if cfg!(windows) { "" } else { "sudo " });
        let defaults = policy::options(&Policy::default());
        for (name, value) in policy::options(&self.policy()).iter().filter(|option| !defaults.contains(option)) {
            command += &format!(" --{name} {value}");
        }
        command.extend(self.sheet.sheet.as_ref().map(|place| format!(" --sheet {place}")));
        Some(command)
    }

    pub(super) fn deliver(&self, rated: &Rated, page: Page, per_cpu: bool) -> Outcome {
        let report = &rated.report;
        let view = View { per_cpu, is_for_nomad: self.is_for_nomad(rated), next: self.next_command(report) };
        // A script uses some formats unread, so they print nothing unless the total may be used.
        let usable = || {
            tell_warnings(&report.assessment.warnings);
            self.usable_total(rated).ok()
        };
        let result = match (self.output.format, page) {
            (Format::Table, Page::Total) => Some(render::table::render(report, &view)),
            (Format::Table, Page::Claims) => Some(render::claims::render(report, &view)),
            (Format::Json, _) => Some(render::json(report)),
            (Format::Prometheus, _) => Some(render::prometheus::render(report)),
            (Format::Mhz, _) => usable().map(|total| format!("{total}\n")),
            (Format::Env, _) => usable().map(|_| render::env::render(&report.assessment)),
            (Format::Hcl, _) => {
                usable().map(|total| render::hcl::render(total, &render::hcl::origin(&report.assessment)))
            }
        };
        let flaw = self.usable_total(rated).is_err().then_some("this one failed");
        result.map_or(Ok(()), |result| saved_run::deliver(&self.output.destination, &result, flaw))
    }
}

pub(super) fn run(Arguments { common, per_cpu, work }: &Arguments, settings: &Settings, page: Page) -> Outcome {
    common.check(settings)?;
    let machine = common.measuring.machine(&common.replay, false)?;
    let rated = common.measure_and_rate(&machine, work.is_set, settings)?;
    let delivered = common.deliver(&rated, page, per_cpu.is_set);
    saved_run::conclude(common.usable_total(&rated).map(drop), delivered)
}
