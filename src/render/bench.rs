//! The report of a long run.

pub(crate) use super::csv::render as csv;
use super::layout::{Grid, PLAIN, Page, or_dash};
pub(crate) use super::svg::render as svg;
use super::{chart, table};
use crate::bench::trend::Difference;
use crate::bench::{Baseline, Bench, SingleCore};
use crate::model::measurement::Load;
use crate::model::text::{self, counted};
use crate::model::units::{Share, signed_percent};
use crate::report::bench::BenchReport;

impl BenchReport {
    /// Such as "30 s of heavy load (AVX2 FMA) on 2 CPUs".
    pub(super) fn title(&self) -> String {
        let bench = &self.bench;
        let kernel = bench.heavy_kernel.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let cut = if bench.interrupted { ", interrupted" } else { "" };
        format!(
            "{:.1} s of {} load{kernel} on {}{cut}",
            bench.seconds,
            text::label(&bench.load),
            counted(self.report.cpus.len(), "CPU")
        )
    }
}

fn percentiles(page: &mut Page, bench: &Bench) {
    let mut grid = Grid::new(&["", ">p1", ">p5", ">p50", ">p95", ">p99", ">max"]);
    for (name, found) in [
        ("Clock, MHz".into(), bench.clock_percentiles_mhz),
        (format!("Stalls ({}), us", bench.stalls), bench.stall_percentiles_us),
    ] {
        let values = found.map_or([None; 6], |at| [at.p1, at.p5, at.p50, at.p95, at.p99, at.max].map(Some));
        grid.row(
            PLAIN,
            [name].into_iter().chain(values.map(|value| or_dash(value.map(|value| format!("{value:.0}"))))),
        );
    }
    grid.print(page);
}

fn against_baseline(baseline: &Baseline, load: Load) -> String {
    let Difference { steady_mhz, difference, noise, exceeds_noise } = &baseline.difference;
    let other_load = baseline
        .load
        .filter(|other| *other != load)
        .map(|other| format!("; that run was under {} load", text::label(&other)));
    format!(
        "{} from {steady_mhz:.1} MHz, {} the noise of {noise:.1}{}{}",
        signed_percent(*difference),
        if *exceeds_noise { "beyond" } else { "within" },
        baseline.work_difference.map(|difference| format!("; work {}", signed_percent(difference))).unwrap_or_default(),
        other_load.unwrap_or_default()
    )
}

pub(crate) fn table(whole: &BenchReport) -> String {
    let BenchReport { report, bench } = whole;
    let mut page = Page::default();
    page.paragraph(&format!("MHz over {}", whole.title()));
    page.gap();
    chart::draw(&mut page, &bench.timeline);
    page.gap();
    let droop = |droop: Share| match bench.droop_began_seconds {
        Some(began) => format!("{droop:.1}, from {began:.1} s"),
        None => "none".into(),
    };
    let single = |core: &SingleCore| {
        format!(
            "CPU {}: {:.1} MHz alone, {} with all busy",
            core.cpu,
            core.alone_mhz,
            or_dash(core.with_all_mhz.map(|mhz| format!("{mhz:.1}")))
        )
    };
    let fields = [
        (
            "Steady",
            bench
                .steady_mhz
                .zip(bench.noise)
                .map(|(steady, noise)| format!("{steady:.1} MHz, with noise of {noise:.1}")),
        ),
        ("Work", bench.work_mhz.map(|work| format!("{work:.0} reference MHz a CPU, while it ran"))),
        (
            "CPU time",
            bench.cpu_time_share.map(|share| {
                let got =
                    bench.delivered_work_mhz.map(|work| format!(", so a workload got {work} reference MHz a CPU"));
                format!("{share:.1}{}", got.unwrap_or_default())
            }),
        ),
        ("Peak", bench.peak_mhz.map(|peak| format!("{peak:.1} MHz"))),
        ("Droop", bench.droop.map(droop)),
        ("Ramp", bench.ramp_seconds.map(|ramp| format!("at most {:.0} ms", (ramp * 1e3).ceil()))),
        ("One core", bench.single_core.as_ref().map(single)),
        ("Steal", bench.steal_share.map(|steal| format!("{steal:.1}"))),
        (
            "Witness",
            bench.witness_mhz.map(|witness| format!("{witness:.1} MHz by the cycle counter, over the whole run")),
        ),
        ("Baseline", bench.baseline.as_ref().map(|baseline| against_baseline(baseline, bench.load))),
    ];
    for (label, text) in fields {
        text.inspect(|text| page.field(label, text));
    }
    table::machine(&mut page, report);
    if let Some(date) = &bench.date {
        page.field("Date", date);
    }
    page.gap();
    percentiles(&mut page, bench);
    page.gap();
    table::headline(&mut page, report);
    page.warnings(&report.warnings);
    page.finish()
}

#[cfg(test)]
mod tests;
