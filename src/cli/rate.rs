//! `truehz` and `truehz compare`, which differ only in their table.

use clap::{Args, ValueEnum};

use super::Outcome;
use super::options::{Measuring, PolicyArgs, ReplayArgs};
use super::output::{Destination, tell_warnings};
use crate::render;
use crate::report::Report;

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
    pub measuring: Measuring,
    #[command(flatten)]
    pub choices: PolicyArgs,
    #[command(flatten)]
    pub elsewhere: ReplayArgs,
}

impl Arguments {
    pub(super) fn deliver(&self, report: &Report, table: fn(&Report) -> String) -> Outcome {
        // These two would be used unread, so they print nothing unless the figure may be used.
        let bare = |text: Option<String>| {
            tell_warnings(&report.warnings);
            text.filter(|_| self.choices.accept(report).is_ok())
        };
        let result = match self.format {
            Format::Table => Some(table(report)),
            Format::Json => Some(render::json(report)),
            Format::Prometheus => Some(render::prometheus::render(report, None)),
            Format::Mhz => bare(report.total_compute_mhz.map(|total| format!("{total}\n"))),
            Format::Hcl => {
                bare(report.total_compute_mhz.map(|total| render::hcl::render(total, &render::hcl::origin(report))))
            }
        };
        result.map_or(Ok(()), |result| self.destination.deliver(&result))
    }
}

pub(super) fn run(arguments: &Arguments, table: fn(&Report) -> String) -> Outcome {
    arguments.destination.check()?;
    let machine = arguments.measuring.machine(&arguments.elsewhere, false)?;
    let measured = arguments.measuring.measure(&machine, None)?;
    let (_, report) = arguments.choices.rate(machine.with(&measured));
    arguments.deliver(&report, table)?;
    arguments.choices.accept(&report)
}
