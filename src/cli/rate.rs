//! `truehz` and `truehz compare`, which differ only in their table.

use clap::{Args, ValueEnum};

use super::interrupt::Interrupt;
use super::options::{Measuring, PolicyArgs, ReplayArgs, SettingsArgs, SheetArgs};
use super::output::{Destination, tell_warnings};
use super::{Outcome, Settings, Stop};
use crate::consult::{Consulted, Publish, consult};
use crate::machine::Machine;
use crate::model::measurement::Measured;
use crate::probe::{Request, Span};
use crate::render;
use crate::report::Report;

#[derive(Clone, Copy)]
pub(super) enum Page {
    Figure,
    Claims,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum Format {
    /// For people
    #[default]
    Table,
    /// Everything, by `truehz generate schema`
    Json,
    /// The bare total
    Mhz,
    /// A client block for Nomad's configuration
    Hcl,
    /// For node_exporter's textfile collector
    Prometheus,
}

#[derive(Args)]
#[group(skip)]
pub(super) struct Arguments {
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    pub format: Format,
    #[command(flatten)]
    pub destination: Destination,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    pub measuring: Measuring,
    #[command(flatten)]
    pub rating: PolicyArgs,
    #[command(flatten)]
    pub replay: ReplayArgs,
    #[command(flatten)]
    pub sheet: SheetArgs,
}

impl Arguments {
    pub(super) fn measure(&self, machine: &Machine, with_work: bool) -> Result<Measured, Stop> {
        let request = Request {
            span: self.measuring.duration.map_or(Span::ADAPTIVE, Span::exactly),
            load: self.measuring.load,
            ..self.rating.basis.request(with_work || self.measuring.work)
        };
        Ok(self.rating.policy().excuse(Interrupt::during(|watch| machine.measure(request, watch))?)?)
    }

    pub(super) fn rate(&self, machine: &Machine, measured: &Measured, settings: &Settings) -> Consulted {
        let sheet = self.sheet.options(settings, Publish::No);
        consult(machine.with(measured), &self.rating.policy(), self.rating.nomad_version, sheet.as_ref())
    }

    fn next_command(&self, report: &Report) -> String {
        if let Some(root) = &self.replay.root {
            return format!("truehz compare --root {}", root.display());
        }
        if report.total_compute_mhz.is_none() {
            return "truehz compare".into();
        }
        let mut command = format!("{}truehz apply", if cfg!(windows) { "" } else { "sudo " });
        for option in self.measuring.shape(&self.rating).key().split(' ').filter(|option| *option != "basis=measured") {
            command += &format!(" --{}", option.replace('=', " "));
        }
        command.extend(self.sheet.sheet.as_ref().map(|place| format!(" --sheet {place}")));
        command
    }

    pub(super) fn deliver(&self, Consulted { report, fault, .. }: &Consulted, page: Page) -> Outcome {
        // These two would be used unread, so they print nothing unless the figure may be used.
        let usable = || {
            tell_warnings(&report.warnings);
            report.accepted(self.rating.strict).ok().filter(|_| fault.is_none())
        };
        let result = match (self.format, page) {
            (Format::Table, Page::Figure) => Some(render::table::render(report, &self.next_command(report))),
            (Format::Table, Page::Claims) => Some(render::compare::render(report)),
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
    let consulted = arguments.rate(&machine, &arguments.measure(&machine, false)?, settings);
    arguments.deliver(&consulted, page)?;
    if let Some(fault) = consulted.fault {
        return Err(fault.into());
    }
    consulted.report.accepted(arguments.rating.strict)?;
    Ok(())
}
