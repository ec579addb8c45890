//! `truehz` with no command, and the flags that `compare`, `capture` and `apply` share with it.

use clap::{Args, ValueEnum};
use truehz_core::machine::Machine;
use truehz_core::rating;
use truehz_core::rating::Policy;
use truehz_core::report::Report;
use truehz_core::sheet::SheetError;
use truehz_core::sheet::consult::Lookup;
use truehz_nomad::stored_policy;
use truehz_probe::Span;
use truehz_probe::measurement::Measured;
use truehz_probe::units::Mhz;

use super::interrupt::Interrupt;
use super::options::{Measuring, PolicyArgs, ReplayArgs, SettingsArgs, SheetArgs};
use super::output::{Destination, tell_warnings};
use super::{Outcome, Settings, Stop, places};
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
    /// A client block for Nomad's configuration
    Hcl,
    /// Metrics for node_exporter's textfile collector
    Prometheus,
}

#[derive(Args)]
#[group(skip)]
pub(super) struct Arguments {
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    pub format: Format,
    /// Show one row for each CPU
    #[arg(long)]
    pub per_cpu: bool,
    #[command(flatten)]
    pub destination: Destination,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    pub measuring: Measuring,
    #[command(flatten)]
    pub policy: PolicyArgs,
    #[command(flatten)]
    pub replay: ReplayArgs,
    #[command(flatten)]
    pub sheet: SheetArgs,
}

/// What a run found, as a report and as the typed values that set its exit code.
pub(super) struct Rated {
    report: Report,
    total: anyhow::Result<Mhz>,
    sheet_fault: Option<SheetError>,
}

impl Arguments {
    pub(super) fn policy(&self) -> Policy {
        self.policy.resolve(&self.measuring)
    }

    pub(super) fn measure(&self, machine: &Machine, with_work: bool) -> Result<Measured, Stop> {
        let span = self.measuring.duration.map_or(Span::ADAPTIVE, Span::exactly);
        let request = self.policy().request(span, with_work || self.measuring.work);
        Ok(Interrupt::during(|on_progress| machine.measure(request, on_progress))??)
    }

    pub(super) fn rate(&self, machine: &Machine, measured: &Measured, settings: &Settings) -> Rated {
        let evidence = machine.with(measured);
        let mut rating = rating::rate(evidence, &self.policy());
        let (store, tolerance) = (self.sheet.open_for_node(settings), self.sheet.tolerance.get().on(self.policy.basis));
        let lookup = store.as_deref().map(|store| Lookup::new(store, &rating, tolerance, false));
        let standing = lookup.as_ref().map(|lookup| lookup.apply_to(&mut rating, None, false));
        Rated {
            report: truehz_nomad::report(evidence, &rating, self.policy.nomad_version, None)
                .with_sheet(standing.as_ref()),
            total: rating.usable_total(self.policy.strict),
            sheet_fault: lookup.and_then(|lookup| lookup.fault()),
        }
    }

    fn next_command(&self, report: &Report) -> Option<String> {
        if let Some(root) = &self.replay.root {
            return Some(format!("truehz compare --root {}", root.display()));
        }
        if report.total_compute_mhz.is_none() || !places::has_nomad() {
            return Some("truehz compare, to see each clock that the machine reports".into());
        }
        let mut command = format!("{}truehz apply", if cfg!(windows) { "" } else { "sudo " });
        let defaults = stored_policy::options(&Policy::default());
        for (name, value) in stored_policy::options(&self.policy()).iter().filter(|option| !defaults.contains(option)) {
            command += &format!(" --{name} {value}");
        }
        command.extend(self.sheet.sheet.as_ref().map(|place| format!(" --sheet {place}")));
        Some(command)
    }

    pub(super) fn deliver(&self, rated: &Rated, page: Page) -> Outcome {
        let report = &rated.report;
        // A script uses these two formats unread, so they print nothing unless the total may be used.
        let usable = || {
            tell_warnings(&report.warnings);
            if rated.sheet_fault.is_none() { rated.total.as_ref().ok().copied() } else { None }
        };
        let result = match (self.format, page) {
            (Format::Table, Page::Total) => {
                Some(render::table::render(report, &View { per_cpu: self.per_cpu, next: self.next_command(report) }))
            }
            (Format::Table, Page::Claims) => Some(render::claims::render(report, self.per_cpu)),
            (Format::Json, _) => Some(render::json(report)),
            (Format::Prometheus, _) => Some(render::prometheus::render(report)),
            (Format::Mhz, _) => usable().map(|total| format!("{total}\n")),
            (Format::Hcl, _) => usable().map(|total| render::hcl::render(total, &render::hcl::origin(report))),
        };
        result.map_or(Ok(()), |result| self.destination.deliver(&result))
    }
}

pub(super) fn run(arguments: &Arguments, settings: &Settings, page: Page) -> Outcome {
    arguments.destination.check()?;
    let machine = arguments.measuring.machine(&arguments.replay, false)?;
    let rated = arguments.rate(&machine, &arguments.measure(&machine, false)?, settings);
    arguments.deliver(&rated, page)?;
    if let Some(fault) = rated.sheet_fault {
        return Err(fault.into());
    }
    rated.total?;
    Ok(())
}
