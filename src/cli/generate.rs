//! `truehz generate`: what is derived from the types and the argument definitions.

use std::path::PathBuf;

use clap::{CommandFactory, Subcommand, ValueEnum};
use schemars::generate::SchemaSettings;
use truehz_core::gpu;
use truehz_nomad::provision::{apply, status};
use truehz_nomad::{Report, fleet, quota};

use super::help::Detail;
use super::settings::without_variables;
use super::{Arguments, Outcome, help, output};
use crate::{render, report};

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum Document {
    #[default]
    Report,
    Comparison,
    Check,
    Apply,
    Status,
    Sheet,
    Bench,
    Versus,
    Watch,
    Gpu,
    Fleet,
    FleetPlan,
    QuotaUsage,
    QuotaCheck,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Print the JSON schema of a command's --format json
    Schema {
        /// Whose output to describe. truehz, compare and capture print a report; compare with several files, a comparison
        #[arg(value_enum, default_value_t)]
        document: Document,
    },
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command
    Man {
        /// The folder to write them to
        folder: PathBuf,
    },
    /// Write the systemd units and timers for this binary, and Prometheus's alert rules
    Systemd {
        /// The folder to write them to, such as /etc/systemd/system
        folder: PathBuf,
    },
}

fn schema(document: Document) -> schemars::Schema {
    let generator = SchemaSettings::default().for_serialize().into_generator();
    match document {
        Document::Report => generator.into_root_schema_for::<Report>(),
        Document::Comparison => generator.into_root_schema_for::<report::comparison::Comparison>(),
        Document::Check => generator.into_root_schema_for::<report::check::CheckReport>(),
        Document::Apply => generator.into_root_schema_for::<apply::ApplyReport>(),
        Document::Status => generator.into_root_schema_for::<status::StatusReport>(),
        Document::Sheet => generator.into_root_schema_for::<report::sheet::SheetReport>(),
        Document::Bench => generator.into_root_schema_for::<report::bench::BenchReport>(),
        Document::Versus => generator.into_root_schema_for::<truehz_core::versus::VersusReport>(),
        Document::Watch => generator.into_root_schema_for::<truehz_core::watch::WatchReport>(),
        Document::Gpu => generator.into_root_schema_for::<gpu::GpuReport>(),
        Document::Fleet => generator.into_root_schema_for::<fleet::FleetReport>(),
        Document::FleetPlan => generator.into_root_schema_for::<fleet::plan::PlanReport>(),
        Document::QuotaUsage => generator.into_root_schema_for::<quota::UsageReport>(),
        Document::QuotaCheck => generator.into_root_schema_for::<quota::gate::CheckReport>(),
    }
}

pub(super) fn run(command: &Command) -> Outcome {
    let mut bytes = Vec::new();
    match command {
        Command::Schema { document } => bytes = render::json(&schema(*document)).into_bytes(),
        Command::Completions { shell } => {
            clap_complete::generate(*shell, &mut Arguments::command(), "truehz", &mut bytes)
        }
        Command::Systemd { folder } => super::unit_files::write(folder)?,
        Command::Man { folder } => {
            clap_mangen::generate_to(without_variables(help::with_pages(Arguments::command(), Detail::Manual)), folder)
                .map_err(|error| {
                    super::Stop::Failed(format!(
                        "cannot write to {}: {}",
                        folder.display(),
                        truehz_core::sys::files::cause(&error)
                    ))
                })?;
        }
    }
    output::write_all(std::io::stdout(), &bytes)
}
