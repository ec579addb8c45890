//! Watches the machine around a closure.

use std::time::{Duration, Instant};

use crate::units::{Mhz, Share};
use crate::watch::verdict::SpeedChange;
use crate::watch::{Conditions, Setup, Subject, WatchVerdict, Watcher};
use crate::{ProbeError, engine, sys};

/// How long the share of interrupts is measured for, before the closure and again after it. A kernel ticks 100 to 1000
/// times a second.
const INTERRUPT_SURVEY: Duration = Duration::from_millis(20);

/// The watcher's own start takes about 0.3 ms of CPU time, so a closure needs this many seconds for a count of cycles.
const LEAST_COUNTED: f64 = 0.1;

/// What a closure took, and what the machine gave it on the CPUs where it ran.
///
/// With the feature `serde` it can be saved and read back, to compare two commits.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Watched {
    wall_time: Duration,
    cpu_time: Option<Duration>,
    cycles: Option<f64>,
    verdict: Option<WatchVerdict>,
    conditions: Conditions,
}

/// Runs `work` on the calling thread, and samples the machine lightly until it returns.
///
/// All threads of this process, and the processes that it starts, count as the workload. It starts one sleeping thread
/// for each CPU, and changes neither the caller's affinity nor its signal handlers. It adds about 60 ms around `work`,
/// and costs about 1% while that runs, so give it half a second of work or more.
///
/// ```
/// let sum = || (0..20_000_000u64).fold(0, |sum, n| std::hint::black_box(sum ^ n));
/// let (_, watched) = truehz_probe::watch(sum)?;
/// println!("{:?}, and {:?} cycles", watched.wall_time(), watched.cycles());
/// # Ok::<(), truehz_probe::ProbeError>(())
/// ```
///
/// # Errors
/// If a thread cannot be started or kept on its CPU, or the target has no probe. `work` has then not run.
pub fn watch<T>(work: impl FnOnce() -> T) -> Result<(T, Watched), ProbeError> {
    let cpus = sys::affinity().ok_or(ProbeError::Unsupported)?;
    // Which cores are alike is not known here, so each is compared only with itself.
    let core_types = (0..cpus.len()).collect();
    Watched::of(
        Setup { cpus, subject: Subject::Command, core_types, is_guest: false, is_emulated: sys::is_emulated() },
        work,
    )
}

impl Watched {
    #[doc(hidden)]
    pub fn of<T>(setup: Setup, work: impl FnOnce() -> T) -> Result<(T, Self), ProbeError> {
        let interrupts_before = engine::interrupt_share(INTERRUPT_SURVEY)?;
        let mut watcher = Watcher::start(setup)?;
        let timed = || {
            let began = Instant::now();
            (work(), began.elapsed())
        };
        let (result, wall_time) = watcher.around(timed, |_| ())?;
        let summary = watcher.finish();
        let interrupts =
            interrupts_before.midpoint(engine::interrupt_share(INTERRUPT_SURVEY).unwrap_or(interrupts_before));

        let mut conditions = summary.whole.conditions;
        if summary.notes.contains(&crate::watch::Note::NoClock) {
            conditions = Conditions { clock_mhz: None, speed: None, ..conditions };
        }
        let cycles = summary
            .cpu_seconds
            .filter(|seconds| *seconds >= LEAST_COUNTED && summary.verdict.is_some())
            .zip(conditions.clock_mhz)
            .map(|(seconds, clock)| (seconds * (1.0 - interrupts) * clock.hz()).round());
        let cpu_time = summary.cpu_seconds.map(Duration::from_secs_f64);
        Ok((result, Self { wall_time, cpu_time, cycles, verdict: summary.verdict, conditions }))
    }

    /// How long the closure took.
    pub fn wall_time(&self) -> Duration {
        self.wall_time
    }

    /// The CPU time of all of its threads and processes, without that of the sampling. Only Linux tells it.
    pub fn cpu_time(&self) -> Option<Duration> {
        self.cpu_time
    }

    /// An estimate of the cycles that it ran for: its CPU time, less what interrupts took of that, times the clock.
    ///
    /// Unlike a time, this moves neither with the clock nor with other processes. It does rise while another thread
    /// shares the core, as a hardware counter would. `None` if it ran for under 0.1 s, or the run has no verdict.
    pub fn cycles(&self) -> Option<f64> {
        self.cycles
    }

    /// Steady or disturbed. `None` if the closure took under 0.2 s, under an emulator, and on macOS.
    pub fn verdict(&self) -> Option<WatchVerdict> {
        self.verdict
    }

    /// The clock, the sharing of the core and the lost time as one number. It is comparable only on identical machines.
    pub fn speed(&self) -> Option<f64> {
        self.conditions.speed
    }

    /// The mean clock. `None` under an emulator, or if the samples could not be trusted.
    pub fn clock(&self) -> Option<Mhz> {
        self.conditions.clock_mhz
    }

    /// The part of the core that its other hardware thread took.
    pub fn shared_core(&self) -> Option<Share> {
        self.conditions.shared_core_share
    }

    /// The time lost to steal, a CPU quota and other processes. Only Linux tells it.
    pub fn lost(&self) -> Option<Share> {
        self.conditions.lost_share
    }

    /// How the machine's speed changed: -0.1 is 10% slower. `None` if either run has no verdict.
    pub fn speed_change_since(&self, earlier: &Self) -> Option<f64> {
        self.verdict.and(earlier.verdict)?;
        SpeedChange::between(&earlier.conditions, &self.conditions).map(|change| change.speed)
    }
}
