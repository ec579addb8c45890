//! A long run, and what it shows.

mod baseline;
mod timeline;

use std::time::Duration;

pub use baseline::{Baseline, Earlier};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use timeline::{Timeline, mean};
use truehz_probe::cpuset::CpuId;
use truehz_probe::measurement::{Load, Measurement, Percentiles, Run};
use truehz_probe::units::{Mhz, Share, tidy};
use truehz_probe::{OnProgress, ProbeError, Progress, Request, Span, sys};

use crate::advice::Advice;
use crate::assess::assess;
use crate::assessment::Assessment;
use crate::causes::Events;
use crate::judge::Thresholds;
use crate::machine::{Alone, Evidence, Machine, Measured};
use crate::rating::{Basis, Policy};
use crate::series::trend::{self, Trend};
use crate::series::{Collapse, Gate};
use crate::warning::{Code, Warning};

/// The run of one core alone takes a tenth of the time, within these bounds.
const ALONE: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(1));
/// The cycle counter and the probe may differ this much: the counter's readings include the calls around a slice.
const CYCLE_COUNTER_TOLERANCE: f64 = 0.02;

/// Clocks are the mean over CPUs, unless they are one CPU's.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Bench {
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
    /// The mean of the CPUs' steady clocks. Each is the median of the run's last quarter.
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
    /// As `noise`, for work.
    pub work_noise: Option<Share>,
    /// Null unless the CPU time fell during the run and stayed down, as when CPU credits run out.
    pub cpu_time_collapse: Option<Collapse>,
    pub single_core: Option<SingleCore>,
    /// By the processor's cycle counter, where it can be read.
    pub witness_mhz: Option<Mhz>,
    pub baseline: Option<Baseline>,
    pub timeline: Timeline,
    /// A CPU that went offline, which ended the run.
    #[serde(skip)]
    lost_cpu: Option<CpuId>,
    #[serde(skip)]
    disagreement: Option<Disagreement>,
}

/// A CPU on which the hardware cycle counter and the probe give different clocks.
#[derive(Debug)]
struct Disagreement {
    cpu: CpuId,
    probe: Mhz,
    counter: Mhz,
}

/// The fastest CPU.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SingleCore {
    pub cpu: CpuId,
    pub alone_mhz: Mhz,
    /// The same CPU's steady clock with all of them busy.
    pub with_all_mhz: Option<Mhz>,
    /// Its work alone, and with all of them busy. Work that falls while the clock does not shows SMT siblings.
    pub alone_work_mhz: Option<Mhz>,
    pub with_all_work_mhz: Option<Mhz>,
    /// How many CPUs, each working alone, would do the work of the whole machine.
    pub effective_cpus: Option<f64>,
}

fn disagreement(run: &Run) -> Option<Disagreement> {
    let cpus = run.measurement.cpus.iter().zip(&run.histories);
    let mut both = cpus.filter_map(|(cpu, history)| {
        Some(Disagreement { cpu: cpu.id, probe: cpu.sustained?, counter: history.counted_clock? })
    });
    both.find(|both| !both.counter.is_within(CYCLE_COUNTER_TOLERANCE, both.probe))
}

impl Bench {
    pub fn new(runs: &Runs, earlier: Option<&Earlier>) -> Self {
        let Runs { whole: run, first, alone, .. } = runs;
        let steady = steady(run);
        let timeline = Timeline::of(run);
        let trend = Trend::of(&timeline.mean_mhz);
        let trend = trend.as_ref();
        let droop_began_seconds =
            trend.and_then(|trend| trend.droop_from).map(|index| tidy(index as f64 * timeline.interval_seconds));
        let single_core = alone.as_ref().and_then(|alone| {
            let cpu = alone.run.measurement.cpus.first()?;
            let with_all = steady.of(cpu.id)?;
            Some(SingleCore {
                cpu: cpu.id,
                alone_mhz: cpu.sustained?,
                with_all_mhz: with_all.sustained,
                alone_work_mhz: cpu.work,
                with_all_work_mhz: with_all.work,
                effective_cpus: with_all
                    .work
                    .zip(cpu.work)
                    .map(|(with_all, alone)| tidy(steady.cpus.len() as f64 * with_all.get() / alone.get())),
            })
        });
        let cpu_time_share = steady.mean_share(|shares| shares.delivered);
        let work_mhz = mean(steady.cpus.iter().filter_map(|cpu| cpu.work));
        let ramps = run
            .histories
            .iter()
            .chain(first.iter().flat_map(|first| &first.histories))
            .filter_map(|history| history.ramp);

        let bench = Self {
            date: run.measurement.date.clone(),
            seconds: run.measurement.seconds.unwrap_or_default(),
            interrupted: run.interrupted,
            load: run.measurement.load,
            heavy_kernel: run.kernel.map(str::to_owned),
            ramp_seconds: ramps.max().map(|ramp| tidy(ramp.as_secs_f64())),
            peak_mhz: trend.map(|trend| trend.peak),
            steady_mhz: trend.and(mean(steady.cpus.iter().filter_map(|cpu| cpu.sustained))),
            droop: trend.map(|trend| trend.droop),
            droop_began_seconds,
            noise: trend.map(|trend| trend.noise),
            clock_percentiles_mhz: run.clock_percentiles,
            stalls: run.stalls,
            stall_percentiles_us: run.stall_percentiles,
            steal_share: steady.mean_share(|shares| shares.steal),
            cpu_time_share,
            work_mhz,
            delivered_work_mhz: work_mhz
                .zip(cpu_time_share)
                .and_then(|(work, share)| work.times(share.get())?.rounded_to(1.0)),
            single_core,
            witness_mhz: mean(run.histories.iter().filter_map(|history| history.counted_clock)),
            baseline: None,
            work_noise: Trend::of(&timeline.work_mhz).map(|trend| trend.noise),
            cpu_time_collapse: Collapse::of(&timeline.series().column("cpu_time_share").collect::<Vec<_>>()),
            timeline,
            lost_cpu: steady
                .cpus
                .iter()
                .zip(&run.histories)
                .find(|(_, history)| history.is_lost)
                .map(|(cpu, _)| cpu.id),
            disagreement: disagreement(run),
        };
        Self { baseline: earlier.and_then(|earlier| Baseline::new(earlier, &bench)), ..bench }
    }

    /// The CPU time that a longer run would get: that after any collapse.
    pub fn lasting_cpu_time(&self) -> Option<Share> {
        self.cpu_time_collapse.as_ref().map(|collapse| collapse.to_share).or(self.cpu_time_share)
    }

    fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if let Some(Disagreement { cpu, probe, counter }) = self.disagreement {
            let message = format!(
                "On CPU {cpu} the hardware cycle counter gives {counter} MHz and the probe {probe} MHz. One of them \
                 misreads this processor: check with a vendor's tool."
            );
            warnings.push(Code::WitnessDisagrees.warning(message).advising(Advice::RateByHand));
        }
        if let Some(cpu) = self.lost_cpu {
            warnings.push(Code::CpuLost.warning(format!(
                "CPU {cpu} went offline, or was taken from this process. The results cover the time before that."
            )));
        }
        if let Some((droop, began)) = self.droop.zip(self.droop_began_seconds) {
            let message = format!(
                "The clock fell {droop:.1} after {began:.1} s, as it does at a power or heat limit. A short run \
                 misses that."
            );
            warnings.push(Code::Droop.warning(message).advising(Advice::MeasurePastDroop));
        }
        if let Some(Collapse { began_seconds, from_share, to_share }) = &self.cpu_time_collapse {
            warnings.push(Code::Droop.warning(format!(
                "The CPU time received fell from {from_share} to {to_share} after {began_seconds:.1} s, and stayed \
                 there."
            )));
        }
        warnings
    }

    pub fn is_cut_short(&self) -> bool {
        self.interrupted || self.lost_cpu.is_some()
    }

    /// Judges the run against its baseline.
    pub fn gate(&self, assessment: &Assessment, basis: Basis, max_drop: f64) -> Gate {
        if self.lost_cpu.is_some() {
            return Gate::Undecided("a CPU was lost");
        }
        if self.interrupted {
            return Gate::Undecided("the run was interrupted");
        }
        if !assessment.is_confident() {
            return Gate::Undecided("this run has low confidence");
        }
        Gate::of(self.baseline.as_ref().and_then(|baseline| baseline.gated(basis)), max_drop)
    }
}

/// The runs of one `truehz bench`.
pub struct Runs {
    /// A short run of all CPUs from cold, which finds the fastest.
    pub first: Option<Run>,
    /// That CPU alone, before any heat.
    pub alone: Option<Alone>,
    pub whole: Run,
    pub events: Events,
}

impl Runs {
    pub fn make(machine: &Machine, request: Request, on_progress: OnProgress) -> Result<Self, ProbeError> {
        let mut first = None;
        let mut alone = None;
        if machine.cpus.len() > 1 && sys::CAN_PIN {
            let mut before_start = |progress| on_progress(Progress { elapsed: Duration::ZERO, ..progress });
            let all = machine.run(
                machine.cpus.clone(),
                Request { span: Span::exactly(ALONE.0), ..Request::default() },
                &mut before_start,
            )?;

            let span = Span::exactly((request.span.most / 10).clamp(ALONE.0, ALONE.1));
            alone = Some(machine.run_alone(
                &all.measurement,
                Request { span, work: true, ..request },
                &mut before_start,
            )?);
            first = Some(all);
        }
        let mut monitor = machine.monitor();
        let whole =
            machine.run(machine.cpus.clone(), Request { is_long: true, work: true, ..request }, &mut |progress| {
                monitor.follow(&machine.root, &machine.host, &machine.controls, progress.elapsed);
                on_progress(progress)
            })?;
        if whole.interrupted && whole.measurement.cpus.iter().all(|cpu| cpu.sustained.is_none()) {
            return Err(ProbeError::Cancelled);
        }
        Ok(Self { events: monitor.finish(&machine.root, whole.measurement.seconds), first, alone, whole })
    }

    /// The machine's assessment by its steady clocks.
    pub fn assess(&self, machine: &Machine, policy: &Policy, thresholds: &Thresholds, bench: &Bench) -> Assessment {
        let mut measurement = steady(&self.whole);
        // Vector code lowers the boost by design.
        if measurement.load == Load::Light {
            measurement.one_core = self.alone.as_ref().and_then(|alone| alone.reading);
        }
        let measured = Measured { measurement: Ok(measurement), events: self.events.clone() };
        let evidence = Evidence { is_long_run: true, ..machine.with(&measured) };
        let mut assessment = assess(evidence, policy, thresholds, None).assessment;
        if let Some(collapse) = &bench.cpu_time_collapse {
            collapse.date(&mut assessment.limits);
        }
        assessment.warnings.extend(bench.warnings());
        assessment
    }
}

/// What a machine holds is its steady clock, not its clock over a run that began cold.
fn steady(run: &Run) -> Measurement {
    let mut measurement = run.measurement.clone();
    if sys::CAN_PIN {
        for (cpu, history) in measurement.cpus.iter_mut().zip(&run.histories) {
            cpu.sustained = trend::steady(&history.clocks).or(cpu.sustained);
        }
    }
    measurement
}
