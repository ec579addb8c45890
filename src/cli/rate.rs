//! `truehz` and `truehz compare`, which differ only in their table.

use clap::{Args, ValueEnum};

use super::Outcome;
use super::options::{Choices, Elsewhere, Measuring};
use super::output::{Destination, tell_warnings};
use crate::report::{self, Report};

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
    pub choices: Choices,
    #[command(flatten)]
    pub elsewhere: Elsewhere,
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
            Format::Json => Some(report::json(report)),
            Format::Prometheus => Some(report::prometheus::render(report, None)),
            Format::Mhz => bare(report.total_compute_mhz.map(|total| format!("{total}\n"))),
            Format::Hcl => {
                bare(report.total_compute_mhz.map(|total| report::hcl::render(total, &report::hcl::origin(report))))
            }
        };
        result.map_or(Ok(()), |result| self.destination.deliver(&result))
    }
}

pub(super) fn run(arguments: &Arguments, table: fn(&Report) -> String) -> Outcome {
    arguments.destination.check()?;
    let subject = arguments.measuring.subject(&arguments.elsewhere, false)?;
    let measured = arguments.measuring.measure(&subject, None)?;
    let (_, report) = arguments.choices.rate(&subject.with(measured));
    arguments.deliver(&report, table)?;
    arguments.choices.accept(&report)
}
