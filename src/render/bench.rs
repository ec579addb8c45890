//! The report of a long run.

use truehz_core::assessment::Assessment;
use truehz_core::assessment::Expected;
use truehz_core::bench::{Baseline, Bench, SingleCore};
use truehz_core::words::{above_or_below, counted, in_ghz, signed_percent};
use truehz_nomad::Report;
use truehz_probe::units::{Mhz, Share};

use super::layout::{BOLD, Page, or_dash};
pub use super::svg::render as svg;
use super::{chart, table};
use crate::report::bench::BenchReport;

impl BenchReport {
    /// Such as "2.50 GHz sustained, 17% below the expected 3.00 GHz".
    pub(super) fn result(&self) -> String {
        let assessment = &self.report.assessment;
        let Some(steady) = self.bench.steady_mhz else { return "no clock measured".into() };
        if let Some(fall) = &self.bench.cpu_time_collapse {
            return format!(
                "the CPU time fell from {} to {} at {:.0} s, with the clock at {}",
                fall.from_share,
                fall.to_share,
                fall.began_seconds,
                in_ghz(steady)
            );
        }
        let against = match &assessment.expected {
            Some(expected) if assessment.groups.len() == 1 => Some(format!(
                "{} the expected {}",
                above_or_below(steady.distance_from(expected.mhz)),
                in_ghz(expected.mhz)
            )),
            Some(Expected { mhz, distance: Some(distance), .. }) => Some(format!(
                "the fastest CPUs {} the expected {}",
                above_or_below(1.0 / (1.0 + distance) - 1.0),
                in_ghz(*mhz)
            )),
            _ => table::against_stated(assessment, false),
        };
        format!("{} sustained{}", in_ghz(steady), against.map(|against| format!(", {against}")).unwrap_or_default())
    }

    /// Such as "30.0 s of heavy load".
    pub(super) fn load(&self) -> String {
        let cut = if self.bench.interrupted { ", interrupted" } else { "" };
        format!("{:.1} s of {} load{cut}", self.bench.seconds, self.bench.load)
    }
}

fn stalls(bench: &Bench) -> Option<String> {
    let lengths = bench.stall_percentiles_us?;
    Some(format!(
        "{} times off the CPU, usually for {:.0} µs and at most for {:.0} µs",
        bench.stalls, lengths.p50, lengths.max
    ))
}

fn against_noise(noise: Share, exceeds: bool) -> String {
    format!("{} the noise of {noise:.1}", if exceeds { "beyond" } else { "within" })
}

fn baseline(page: &mut Page, whole: &BenchReport, baseline: &Baseline) {
    let BenchReport { report: Report { assessment, .. }, bench } = whole;
    let clock = &baseline.difference;
    let date = baseline.date.as_ref().map(|date| format!(" of {date}")).unwrap_or_default();
    page.styled(BOLD, &format!("From the baseline{date} to this run:"));
    let change = |before: Option<Mhz>, after: Option<Mhz>, fraction| {
        format!("{} -> {} MHz ({})", or_dash(before), or_dash(after), signed_percent(fraction))
    };
    let noise = against_noise(clock.noise, clock.exceeds_noise);
    page.field("Clock", &format!("{}, {noise}", change(Some(clock.steady_mhz), bench.steady_mhz, clock.difference)));
    if let (Some(fraction), Some(noise), Some(exceeds)) =
        (baseline.work_difference, baseline.work_noise, baseline.work_exceeds_noise)
    {
        page.field(
            "Work",
            &format!("{}, {}", change(baseline.work_mhz, bench.work_mhz, fraction), against_noise(noise, exceeds)),
        );
    }
    if let Some((before, after)) = baseline.cpu_time_share.zip(bench.lasting_cpu_time()) {
        page.field("CPU time", &format!("{before:.1} -> {after:.1}"));
    }
    if let Some(other) = baseline.processor.as_ref().filter(|other| **other != assessment.processor()) {
        page.note(&format!(
            "The baseline is from another processor, {other}. Clocks do not compare processors; work does."
        ));
    }
    if let Some(other) = baseline.load.filter(|other| *other != bench.load) {
        page.note(&format!("The baseline was measured under {other} load."));
    }
}

fn one_cpu_alone(core: &SingleCore) -> String {
    let clock = format!(
        "CPU {} runs at {} MHz alone, and at {} MHz with all CPUs busy.",
        core.cpu,
        core.alone_mhz,
        or_dash(core.with_all_mhz)
    );
    let work = core.with_all_work_mhz.zip(core.alone_work_mhz).map(|(with_all, alone)| {
        format!(" Its work with all busy is {} its work alone.", above_or_below(with_all.distance_from(alone)))
    });
    clock + &work.unwrap_or_default()
}

/// The fastest CPU's own clock, and how much less the CPUs do together, if that is much.
fn beside_all(core: &SingleCore, assessment: &Assessment) -> String {
    const MUCH_LESS: f64 = 0.8;
    let mut words = format!("Alone, its fastest CPU runs at {}.", in_ghz(core.alone_mhz));
    let count = assessment.cpus.len();
    if let Some(effective) = core.effective_cpus.filter(|effective| *effective < count as f64 * MUCH_LESS) {
        let noun = if assessment.machine.hypervisor.is_some() { "vCPUs" } else { "CPUs" };
        words += &format!(" With all busy, its {count} {noun} do the work of {effective:.1}.");
    }
    words
}

fn clock_over_time(bench: &Bench) -> Option<String> {
    let steady = bench.steady_mhz?;
    let noise = bench.noise?;
    let peak = bench.peak_mhz?;
    let trend = match bench.droop.zip(bench.droop_began_seconds) {
        Some((droop, began)) => format!("It fell {droop:.1} from its peak of {peak} MHz, starting at {began:.1} s."),
        None => format!("The highest level that it held was {peak} MHz, with no lasting fall."),
    };
    Some(format!("{steady} MHz in the last quarter of the run, varying by ±{noise:.1}. {trend}"))
}

fn cpu_time(bench: &Bench) -> Option<String> {
    let steal = bench.steal_share.map(|steal| format!("; the hypervisor took {steal:.1}")).unwrap_or_default();
    let collapse = bench
        .cpu_time_collapse
        .as_ref()
        .map(|fall| format!(". It fell to {} at {:.1} s", fall.to_share, fall.began_seconds));
    Some(format!("{:.1} received{steal}{}", bench.cpu_time_share?, collapse.unwrap_or_default()))
}

fn work(bench: &Bench) -> Option<String> {
    let got = bench.delivered_work_mhz.map(|got| format!("; {got} when lost time is counted")).unwrap_or_default();
    Some(format!("{} reference MHz per CPU on a fixed workload{got}", bench.work_mhz?))
}

pub fn table(whole: &BenchReport) -> String {
    let BenchReport { report: Report { assessment, .. }, bench } = whole;
    let mut page = Page::default();
    let cpus = counted(assessment.cpus.len(), "CPU");
    page.styled(BOLD, &format!("{}, {cpus}: {}, after {}.", table::subject(assessment), whole.result(), whole.load()));
    table::expectation(&mut page, assessment);
    if let Some(core) = &bench.single_core {
        page.paragraph(&beside_all(core, assessment));
    }
    table::limits(&mut page, assessment);
    page.gap();
    chart::draw(&mut page, &bench.timeline);
    page.gap();
    let fields = [
        ("Clock", clock_over_time(bench)),
        ("Work", work(bench)),
        ("CPU time", cpu_time(bench)),
        ("Stalls", stalls(bench)),
        ("One CPU", bench.single_core.as_ref().map(one_cpu_alone)),
        (
            "Warm-up",
            bench
                .ramp_seconds
                .map(|ramp| format!("the CPUs reached their full clock within {:.0} ms", (ramp * 1e3).ceil())),
        ),
        (
            "Cycle count",
            bench.witness_mhz.map(|clock| format!("{clock} MHz by the hardware cycle counter, over the whole run")),
        ),
        ("Heavy load", bench.heavy_kernel.clone()),
    ];
    for (label, text) in fields {
        text.inspect(|text| page.field(label, text));
    }
    table::machine_and_run(&mut page, assessment);
    page.gap();

    bench.baseline.iter().for_each(|found| baseline(&mut page, whole, found));
    page.gap();
    table::total(&mut page, assessment, false);
    table::warnings(&mut page, assessment, false);
    page.finish()
}

#[cfg(test)]
mod tests;
