//! What to measure, and what a caller is told while a run lasts.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::cpuset::CpuSet;
use crate::measurement::Load;
use crate::units::Mhz;

/// Shorter runs cannot see a ramp, and longer ones could fill a histogram's counters.
pub const DURATIONS: RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(24 * 3600);

/// How long to measure. Between the two, a run ends when every CPU's estimate has converged.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub least: Duration,
    pub most: Duration,
}

impl Span {
    pub const ADAPTIVE: Self = Self { least: Duration::ZERO, most: Duration::from_secs(2) };

    pub fn exactly(duration: Duration) -> Self {
        Self { least: duration, most: duration }
    }
}

/// What the CPU total will be made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    Clock,
    /// Work varies more than a steady clock does, so such a run does not wait for a closer mean of the clock.
    Work,
}

/// What to measure, and how.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub span: Span,
    pub load: Load,
    /// Whether to time the work kernels too.
    pub work: bool,
    pub aim: Aim,
    /// Whether the caller can do without a measurement, so that a failure of the probe is not an error.
    pub is_optional: bool,
    /// A long run also follows steal and the cycle counter, and keeps what it has if a CPU is lost.
    pub is_long: bool,
    /// How long a thread may take to start, or to end.
    pub thread_timeout: Duration,
    /// Keeps the raw samples, and makes each slice at least this long.
    pub kept_slice: Option<Duration>,
}

impl Request {
    /// Work moves with what a sibling thread does, so it is watched for longer than a clock.
    pub(crate) fn least(&self) -> Duration {
        const WORK: Duration = Duration::from_millis(450);
        if self.work { self.span.least.max(WORK) } else { self.span.least }
    }
}

impl Default for Request {
    fn default() -> Self {
        Self {
            span: Span::ADAPTIVE,
            load: Load::default(),
            work: false,
            aim: Aim::Clock,
            is_optional: false,
            is_long: false,
            // A quota can hold a thread back for one period, which is at most 1 s.
            thread_timeout: Duration::from_secs(3),
            kept_slice: None,
        }
    }
}

pub type OnProgress<'a> = &'a mut dyn FnMut(Progress) -> Flow;

pub struct Plan {
    pub cpus: CpuSet,
    pub request: Request,
    /// How many CPUs there are of each core type, fastest first. Used only where threads cannot be pinned.
    pub core_types: Vec<usize>,
}

/// Passed to the caller about every 20 ms, from a thread that is not measuring.
pub struct Progress {
    pub elapsed: Duration,
    /// The mean of the CPUs' latest clocks.
    pub clock: Option<Mhz>,
}

/// The names of the light sampler's threads start so.
pub const LIGHT_THREAD_NAME: &str = "truehz-w";

/// Some samples of one CPU, from the light sampler.
#[derive(Clone, Copy, Default)]
pub struct LightSamples {
    pub count: u32,
    pub sum_of_mhz: f64,
    pub sum_of_adds_per_cycle: f64,
    /// The best that this CPU has shown since the start.
    pub best_adds_per_cycle: f64,
    /// Whether a multiply took no whole number of cycles, so that the clock cannot be trusted.
    pub is_uneven: bool,
}

#[derive(PartialEq)]
pub enum Flow {
    Continue,
    Stop,
}

impl Flow {
    pub fn stop_if(is_over: bool) -> Self {
        if is_over { Self::Stop } else { Self::Continue }
    }
}
