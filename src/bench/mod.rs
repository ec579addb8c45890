//! A long run, and what it shows.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::machine::Machine;
use crate::model::cpuset::CpuId;
use crate::model::measurement::{Load, Measurement, Percentiles, Run};
use crate::model::stats;
use crate::model::units::{Mhz, Share, tidy};
use crate::model::warning::{Code, Warning};
use crate::probe::{ProbeError, Progress, Request, Span, Watch};
use crate::rating::trend::{self, Difference, Trend};
use crate::report::{Report, saved};
use crate::sys;

/// The run of one core alone takes a tenth of the time, within these bounds.
const ALONE: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(1));
/// The cycle counter and the probe may differ this much: the counter's readings include the calls around a slice.
const WITNESS_TOLERANCE: f64 = 0.02;

/// What `truehz bench` prints: a report whose clocks are the steady ones, and the run behind it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct BenchReport {
    #[serde(flatten)]
    pub report: Report,
    pub bench: Bench,
}

/// Clocks are the mean over CPUs, unless they are one CPU's.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Bench {
    pub seconds: f64,
    /// Stopped by a signal before its time.
    pub interrupted: bool,
    pub load: Load,
    pub heavy_kernel: Option<String>,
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

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct SingleCore {
    pub cpu: CpuId,
    pub alone_mhz: Mhz,
    /// The same CPU's steady clock with all of them busy.
    pub with_all_mhz: Option<Mhz>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Baseline {
    #[serde(flatten)]
    pub difference: Difference,
    pub load: Option<Load>,
    pub cpus: usize,
    pub total_compute_mhz: Option<Mhz>,
}

/// Each list has one entry for each interval; null where no slice was undisturbed.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Timeline {
    pub interval_seconds: f64,
    pub mean_mhz: Vec<Option<Mhz>>,
    pub cpus: Vec<CpuTimeline>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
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

/// A saved report, be it from `truehz bench` or from a short run.
#[derive(Deserialize)]
pub(crate) struct Saved {
    #[serde(flatten)]
    report: Report,
    bench: Option<Bench>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BaselineError {
    #[error("{0}")]
    Saved(#[from] saved::SavedError),
    #[error("that run measured no clock")]
    NoClock,
}

impl Saved {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, BaselineError> {
        let saved: Self = saved::parse(bytes)?;
        if saved.clock().is_some() { Ok(saved) } else { Err(BaselineError::NoClock) }
    }

    fn clock(&self) -> Option<(Mhz, Share)> {
        let long = self.bench.as_ref().and_then(|bench| bench.steady_mhz.zip(bench.noise));
        let spread = Share::mean(self.report.cpus.iter().filter_map(|cpu| cpu.spread)).unwrap_or_default();
        long.or_else(|| {
            Some((mean(self.report.cpus.iter().filter_map(|cpu| cpu.measured_mhz))?, (spread.get() / 2.0).into()))
        })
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
                load: saved.report.measurement.as_ref().and_then(|method| method.load),
                cpus: saved.report.cpus.len(),
                total_compute_mhz: saved.report.total_compute_mhz,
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
            heavy_kernel: run.kernel.map(str::to_owned),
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
}

/// The run of all CPUs, and before it, and before any heat, that of the first one alone.
pub(crate) fn run(machine: &Machine, request: Request, watch: Watch) -> Result<(Run, Option<Run>), ProbeError> {
    let mut alone = None;
    if machine.cpus.len() > 1 && sys::CAN_PIN {
        let span = Span::exactly((request.span.most / 10).clamp(ALONE.0, ALONE.1));
        let first = machine.cpus.iter().take(1).collect();
        alone = Some(
            machine.run(first, Request { span, ..request }, &mut |_| watch(Progress { elapsed: Duration::ZERO }))?,
        );
    }
    let run = machine.run(machine.cpus.clone(), Request { counts_cycles: true, ..request }, watch)?;
    if run.interrupted && run.measurement.cpus.iter().all(|cpu| cpu.sustained.is_none()) {
        return Err(ProbeError::Cancelled);
    }
    Ok((run, alone))
}

/// What a machine holds is its steady clock, not its clock over a run that began cold.
pub(crate) fn steady(run: &Run) -> Measurement {
    let mut measurement = run.measurement.clone();
    if sys::CAN_PIN {
        for (cpu, history) in measurement.cpus.iter_mut().zip(&run.histories) {
            cpu.sustained = trend::steady(&history.clocks).or(cpu.sustained);
        }
    }
    measurement
}
