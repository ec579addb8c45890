//! The report of a long run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use super::csv::render as csv;
use super::layout::{Grid, PLAIN, Page, or_dash};
pub(crate) use super::svg::render as svg;
use super::{Report, SCHEMA, chart, table};
use crate::cpuset::CpuId;
use crate::probe::{Load, Percentiles, Run};
use crate::rating::trend::{Difference, Trend};
use crate::rating::{Code, Warning};
use crate::stats;
use crate::text::{self, counted};
use crate::units::{Mhz, Share, signed_percent, tidy};

/// The cycle counter and the probe may differ this much: the counter's readings include the calls around a slice.
const WITNESS_TOLERANCE: f64 = 0.02;

/// What `truehz bench` prints: a report whose clocks are the steady ones, and the run behind it.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct BenchReport {
    #[serde(flatten)]
    pub report: Report,
    pub bench: Bench,
}

/// Clocks are the mean over CPUs, unless they are one CPU's.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Bench {
    pub seconds: f64,
    /// Stopped by a signal before its time.
    pub interrupted: bool,
    pub load: Load,
    pub heavy_kernel: Option<&'static str>,
    /// Until the slowest CPU was within 3% of its level. Calibration hides the first 4 ms.
    pub ramp_seconds: Option<f64>,
    pub peak_mhz: Option<Mhz>,
    /// The median of the last quarter.
    pub steady_mhz: Option<Mhz>,
    /// How far the steady clock is below the peak.
    pub droop: Option<Share>,
    /// Null if the clock only wandered.
    pub droop_began_seconds: Option<f64>,
    pub noise: Option<Share>,
    /// Of every undisturbed slice.
    pub clock_percentiles_mhz: Option<Percentiles>,
    pub stalls: u64,
    pub stall_percentiles_us: Option<Percentiles>,
    pub steal_share: Option<Share>,
    pub single_core: Option<SingleCore>,
    /// By the processor's cycle counter, where it can be read.
    pub witness_mhz: Option<Mhz>,
    pub baseline: Option<Baseline>,
    pub timeline: Timeline,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct SingleCore {
    pub cpu: CpuId,
    pub alone_mhz: Mhz,
    /// The same CPU's steady clock with all of them busy.
    pub with_all_mhz: Option<Mhz>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Baseline {
    #[serde(flatten)]
    pub difference: Difference,
    pub load: Option<Load>,
    pub cpus: usize,
    pub total_compute_mhz: Option<Mhz>,
}

/// Each list has one entry for each interval; null where no slice was undisturbed.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Timeline {
    pub interval_seconds: f64,
    pub mean_mhz: Vec<Option<Mhz>>,
    pub cpus: Vec<CpuTimeline>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct CpuTimeline {
    pub id: CpuId,
    pub mhz: Vec<Option<Mhz>>,
}

fn mean(clocks: impl Iterator<Item = Mhz>) -> Option<Mhz> {
    Mhz::new(stats::mean(clocks.map(Mhz::get))?)?.rounded_to(0.1)
}

impl Timeline {
    fn of(run: &Run) -> Self {
        let cpus: Vec<CpuTimeline> = run
            .measurement
            .cpus
            .iter()
            .zip(&run.histories)
            .map(|(cpu, history)| CpuTimeline { id: cpu.id, mhz: history.clocks.clone() })
            .collect();
        // A CPU that missed an interval keeps its last clock, or the mean of a hybrid would jump.
        let mut latest: Vec<Option<Mhz>> = cpus.iter().map(|cpu| cpu.mhz.iter().find_map(|mhz| *mhz)).collect();
        let mean_at = |index: usize| {
            latest.iter_mut().zip(&cpus).for_each(|(latest, cpu)| *latest = cpu.mhz[index].or(*latest));
            mean(latest.iter().flatten().copied()).filter(|_| cpus.iter().any(|cpu| cpu.mhz[index].is_some()))
        };
        let mean_mhz = (0..cpus.first().map_or(0, |cpu| cpu.mhz.len())).map(mean_at).collect();
        Self { interval_seconds: run.interval.as_secs_f64(), mean_mhz, cpus }
    }
}

/// What is needed of a saved report, be it from `truehz bench` or from a short run.
#[derive(Deserialize)]
pub(crate) struct Saved {
    total_compute_mhz: Option<Mhz>,
    measurement: Option<SavedMethod>,
    cpus: Vec<SavedCpu>,
    bench: Option<SavedBench>,
}

#[derive(Deserialize)]
struct SavedMethod {
    load: Option<Load>,
}

#[derive(Deserialize)]
struct SavedCpu {
    measured_mhz: Option<Mhz>,
    spread: Option<Share>,
}

#[derive(Deserialize)]
struct SavedBench {
    steady_mhz: Option<Mhz>,
    noise: Option<Share>,
}

impl Saved {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let not_ours =
            |why: String| format!("it is not a report from `truehz bench --format json`: {}", text::printable(&why));
        let document: serde_json::Value =
            serde_json::from_str(&text::decode(bytes)).map_err(|error| not_ours(error.to_string()))?;
        match document["schema"].as_u64() {
            None => return Err(not_ours("it has no schema number".into())),
            Some(schema) if schema > SCHEMA.into() => {
                return Err(format!("it has schema {schema}, and this truehz reads up to {SCHEMA}. Upgrade truehz"));
            }
            Some(_) => {}
        }
        let saved = Self::deserialize(document).map_err(|error| not_ours(error.to_string()))?;
        if saved.clock().is_some() { Ok(saved) } else { Err("that run measured no clock".into()) }
    }

    fn clock(&self) -> Option<(Mhz, Share)> {
        let long = self.bench.as_ref().and_then(|bench| bench.steady_mhz.zip(bench.noise));
        let spread = Share::mean(self.cpus.iter().filter_map(|cpu| cpu.spread)).unwrap_or_default();
        long.or_else(|| Some((mean(self.cpus.iter().filter_map(|cpu| cpu.measured_mhz))?, (spread.get() / 2.0).into())))
    }
}

fn witness_warning(run: &Run) -> Option<Warning> {
    let pairs = run
        .measurement
        .cpus
        .iter()
        .zip(&run.histories)
        .filter_map(|(cpu, history)| Some((cpu.id, cpu.sustained?, history.witness?)));
    let (cpu, probe, witness) =
        pairs.into_iter().find(|(_, probe, witness)| !witness.is_within(WITNESS_TOLERANCE, *probe))?;
    Some(Code::WitnessDisagrees.says(format!(
        "On CPU {cpu} the cycle counter gives {witness} MHz and the probe {probe}. One of them misreads this processor: check with a vendor's tool, and set --mhz-per-cpu."
    )))
}

impl BenchReport {
    /// `alone` is a short run of one CPU, made first.
    pub(crate) fn new(mut report: Report, run: &Run, alone: Option<&Run>, saved: Option<&Saved>) -> Self {
        let timeline = Timeline::of(run);
        let trend = Trend::of(&timeline.mean_mhz);
        let trend = trend.as_ref();
        let droop_began_seconds =
            trend.and_then(|trend| trend.droop_from).map(|index| tidy(index as f64 * timeline.interval_seconds));
        let single_core = alone.and_then(|alone| {
            let cpu = alone.measurement.cpus.first()?;
            let with_all_mhz = report.cpus.iter().find(|row| row.id == cpu.id)?.measured_mhz;
            Some(SingleCore { cpu: cpu.id, alone_mhz: cpu.sustained?, with_all_mhz })
        });
        let baseline = saved.zip(trend).and_then(|(saved, trend)| {
            Some(Baseline {
                difference: Difference::between((trend.steady, trend.noise), saved.clock()?),
                load: saved.measurement.as_ref().and_then(|method| method.load),
                cpus: saved.cpus.len(),
                total_compute_mhz: saved.total_compute_mhz,
            })
        });
        let ramps = run
            .histories
            .iter()
            .chain(alone.iter().flat_map(|alone| &alone.histories))
            .filter_map(|history| history.ramp);

        report.warnings.extend(witness_warning(run));
        report.warnings.extend(trend.zip(droop_began_seconds).map(|(trend, began)| {
            Code::Droop.says(format!(
                "The clock fell {:.1} after {began:.1} s, which a short run would miss. Give `truehz apply` the same --load and a --duration well past twice that.",
                trend.droop
            ))
        }));
        let bench = Bench {
            seconds: run.measurement.seconds.unwrap_or_default(),
            interrupted: run.interrupted,
            load: run.measurement.load,
            heavy_kernel: run.kernel,
            ramp_seconds: ramps.max().map(|ramp| tidy(ramp.as_secs_f64())),
            peak_mhz: trend.map(|trend| trend.peak),
            steady_mhz: trend.map(|trend| trend.steady),
            droop: trend.map(|trend| trend.droop),
            droop_began_seconds,
            noise: trend.map(|trend| trend.noise),
            clock_percentiles_mhz: run.clock_percentiles,
            stalls: run.stalls,
            stall_percentiles_us: run.stall_percentiles,
            steal_share: Share::mean(report.cpus.iter().filter_map(|cpu| cpu.steal_share)),
            single_core,
            witness_mhz: mean(run.histories.iter().filter_map(|history| history.witness)),
            baseline,
            timeline,
        };
        Self { report, bench }
    }

    /// Such as "30 s of heavy load (AVX2 FMA) on 2 CPUs".
    pub(super) fn title(&self) -> String {
        let bench = &self.bench;
        let kernel = bench.heavy_kernel.map(|name| format!(" ({name})")).unwrap_or_default();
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
        "{} from {steady_mhz:.1} MHz, {} the noise of {noise:.1}{}",
        signed_percent(*difference),
        if *exceeds_noise { "beyond" } else { "within" },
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
    page.gap();
    percentiles(&mut page, bench);
    page.gap();
    table::headline(&mut page, report);
    page.warnings(&report.warnings);
    page.finish()
}

#[cfg(test)]
mod tests;
