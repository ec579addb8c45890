//! A long run, and what it shows.

pub(crate) mod baseline;
mod timeline;

use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use baseline::{Baseline, Earlier};
pub(crate) use timeline::Timeline;

use crate::machine::Machine;
use crate::model::cpuset::CpuId;
use crate::model::measurement::{Load, Measurement, Percentiles, Run};
use crate::model::units::{Mhz, Share, tidy};
use crate::model::warning::{Code, Warning};
use crate::probe::{ProbeError, Progress, Request, Span, Watch};
use crate::rating::trend::{self, Trend};
use crate::report::Report;
use crate::sys;
use timeline::mean;

/// The run of one core alone takes a tenth of the time, within these bounds.
const ALONE: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(1));
const ENOUGH_TIME: f64 = 0.9;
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
    /// When it ended, in RFC 3339.
    pub date: Option<String>,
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
    /// The part of the time in which the CPUs ran the load.
    pub cpu_time_share: Option<Share>,
    /// While they ran, in reference MHz; and that times `cpu_time_share`, which is what a workload got.
    pub work_mhz: Option<Mhz>,
    pub delivered_work_mhz: Option<Mhz>,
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

fn lost_cpu(run: &Run) -> Option<Warning> {
    let (cpu, _) = run.measurement.cpus.iter().zip(&run.histories).find(|(_, history)| history.is_lost)?;
    Some(
        Code::CpuLost
            .says(format!("CPU {} went offline, or was taken from this process. This is the run until then.", cpu.id)),
    )
}

/// Lost time leaves the figure alone, but a long run is there to show what a workload gets.
fn little_time(share: Share) -> Option<Warning> {
    (share.get() < ENOUGH_TIME).then(|| {
        Code::Contended.says(format!(
            "The CPUs ran this load for only {share} of the time, so a workload gets that part of the clock. Look for other processes, a quota, steal, or a pause of the whole machine."
        ))
    })
}

impl BenchReport {
    /// `alone` is a short run of one CPU, made first.
    pub(crate) fn new(mut report: Report, run: &Run, alone: Option<&Run>, earlier: Option<&Earlier>) -> Self {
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
        let cpu_time_share = Share::mean(report.cpus.iter().filter_map(|cpu| cpu.delivered_share));
        let work_mhz = mean(report.cpus.iter().filter_map(|cpu| cpu.work_mhz));
        let baseline = earlier.zip(trend).map(|(earlier, trend)| Baseline::new(earlier, trend, work_mhz));
        let ramps = run
            .histories
            .iter()
            .chain(alone.iter().flat_map(|alone| &alone.histories))
            .filter_map(|history| history.ramp);

        report.warnings.extend(witness_warning(run));
        report.warnings.extend(lost_cpu(run));
        if let Some(warning) = cpu_time_share.and_then(little_time) {
            report.warnings.retain(|other| other.code != Code::Contended);
            report.warnings.push(warning);
        }
        report.warnings.extend(trend.zip(droop_began_seconds).map(|(trend, began)| {
            Code::Droop.says(format!(
                "The clock fell {:.1} after {began:.1} s, which a short run would miss. Give `truehz apply` the same --load and a --duration well past twice that.",
                trend.droop
            ))
        }));
        let bench = Bench {
            date: Some(humantime::format_rfc3339_seconds(SystemTime::now()).to_string()),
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
            cpu_time_share,
            work_mhz,
            delivered_work_mhz: work_mhz
                .zip(cpu_time_share)
                .and_then(|(work, share)| work.times(share.get())?.rounded_to(1.0)),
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
    let run = machine.run(machine.cpus.clone(), Request { is_long: true, work: true, ..request }, watch)?;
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
