//! `truehz compare`: one machine against its own claims, or saved machines against each other.

use std::path::PathBuf;

use clap::Args;
use truehz_core::report::saved::Saved;
use truehz_probe::units::Mhz;

use super::rate::{Format, Page};
use super::{Outcome, Settings, Stop, output, rate};
use crate::render;
use crate::report::bench::BenchReport;
use crate::report::comparison::Comparison;

/// A table of more machines could not be read, and each file may be large.
const MOST_MACHINES: usize = 200;

#[derive(Args)]
#[group(skip)]
pub(super) struct Arguments {
    /// Machines to set side by side: captures, copied trees, or saved JSON of truehz or truehz bench. With one file, show its report
    #[arg(value_name = "FILE", conflicts_with = "root")]
    files: Vec<PathBuf>,
    /// Also draw the files, as an SVG picture
    #[arg(long, value_name = "FILE.svg", requires = "files")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    rate: rate::Arguments,
}

/// What to print for some saved machines, and their picture.
struct Shown {
    table: String,
    json: String,
    plot: String,
}

fn side_by_side(files: &[PathBuf], saved: &[Saved]) -> Shown {
    let reports: Vec<_> =
        files.iter().zip(saved).map(|(file, saved)| (file.display().to_string(), &saved.report)).collect();
    let comparison = Comparison::of(&reports);
    Shown {
        table: render::comparison::table(&comparison),
        json: render::json(&comparison),
        plot: render::comparison::svg(&comparison),
    }
}

fn show(files: &[PathBuf], per_cpu: bool, expected: Option<Mhz>) -> Result<Shown, Stop> {
    let mut saved = files.iter().map(|file| Saved::load(file)).collect::<Result<Vec<_>, _>>()?;
    if let Some(mhz) = expected {
        saved.iter_mut().for_each(|saved| saved.report.expect(mhz));
    }
    let together = side_by_side(files, &saved);
    Ok(match saved.pop().filter(|_| saved.is_empty()) {
        None => together,
        Some(Saved { report, bench: None }) => {
            Shown { table: render::claims::render(&report, per_cpu), json: render::json(&report), ..together }
        }
        Some(Saved { report, bench: Some(bench) }) => {
            let whole = BenchReport { report, bench };
            Shown { table: render::bench::table(&whole), json: render::json(&whole), plot: render::bench::svg(&whole) }
        }
    })
}

pub(super) fn run(Arguments { files, plot, rate }: &Arguments, settings: &Settings) -> Outcome {
    if files.is_empty() {
        return rate::run(rate, settings, Page::Claims);
    }
    if files.len() > MOST_MACHINES {
        return Err(Stop::Usage(format!("compare takes at most {MOST_MACHINES} files")));
    }
    if !matches!(rate.format, Format::Table | Format::Json) {
        return Err(Stop::Usage(
            "with files, --format must be table or json. For one machine's total, give it with --root".into(),
        ));
    }
    rate.destination.check()?;
    output::check_plot(plot.as_deref())?;
    let shown = show(files, rate.per_cpu, rate.measuring.expect)?;
    rate.destination.deliver(if matches!(rate.format, Format::Json) { &shown.json } else { &shown.table })?;
    plot.as_ref().map_or(Ok(()), |path| output::save(path, shown.plot.as_bytes()))
}
