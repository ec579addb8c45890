//! The estimator's constants, and where each comes from.
//!
//! "Measured" means seen on the KVM guests that `docs/platforms.md` lists. "Chosen" means a judgement, which the named
//! simulation in `tests.rs` holds to an error of 0.5%.

use std::ops::RangeInclusive;
use std::time::Duration;

/// Two multiply slices that agree this well were not disturbed, since a disturbance has a random length. It is half of
/// the 0.5% that the estimate may be off, and above the 1/600 of a slice that one step of the counter can cost.
pub(super) const AGREEMENT: f64 = 0.0025;
/// The largest part of a slice that one step of the counter may be. It is about twice the 1/600 that slices are sized
/// for, so only a counter too coarse for the longest slice exceeds it.
pub(super) const COARSEST_STEP: f64 = 0.003;
/// The part of the samples in which the counter may stall or run backwards. Chosen: `a_counter_that_stalls`.
pub(super) const MAX_FAULTY_SHARE: f64 = 0.01;

/// The time over which the clock is averaged into one point. Hardware ramps up in 2 to 17 ms, so this still shows a ramp.
pub(super) const WINDOW: Duration = Duration::from_millis(10);
/// A window's clock stands for at most this much of the timeline: two periods of clock and work. Beyond that the CPU was
/// not running the probe, and the timeline shows a gap.
pub(super) const LONGEST_WINDOW_SHOWN: Duration = Duration::from_millis(50);
/// The agreeing samples in a window. The most bounds the memory, and is above the 333 that the shortest slices give.
pub(super) const WINDOW_SIZES: RangeInclusive<usize> = 5..=512;

/// A run that is still rising before this was too short, not on a slow ramp. A governor can wait 100 ms before a step.
pub(super) const YOUNG: Duration = Duration::from_millis(100);
/// The agreeing samples that high confidence needs. With 40, four lie beyond the quantile that gives the latency.
pub(super) const SAMPLES_TO_TRUST: u64 = 40;
/// The agreeing samples that an early end needs. Chosen: `coarse_counters`, whose 1 ms slices give few samples.
pub(super) const SAMPLES_TO_CONVERGE: u64 = 150;
/// A run may end when its mean has moved less than this over `STEADY_WINDOWS` windows. It is the target for the median
/// error.
pub(super) const CONVERGED: f64 = 0.002;
pub(super) const STEADY_WINDOWS: u32 = 3;
/// After this a run ends even if its mean still moves, as on a shared host it always does. Chosen so that a default run
/// on an idle machine takes under half a second.
pub(super) const PATIENCE: Duration = Duration::from_millis(330);
/// A floating clock is timed for at least this long, which an idle CPU has done by the end of the warm-up. Measured: beside
/// compilers, a run that ends without it misses the target for the median error.
pub(super) const LEAST_TIMED: Duration = Duration::from_millis(150);
/// How long a run waits for that on a busy CPU. Chosen so that it takes under a second.
pub(super) const PATIENCE_WHEN_BUSY: Duration = Duration::from_millis(750);
/// A clock that spreads further than this is watched for `PATIENCE_WHEN_WIDE`. Measured: a floating clock spreads by 1
/// to 8%, and one that a neighbour's vector code pulls down in bursts by more.
pub(super) const WIDE_SPREAD: f64 = 0.06;
/// Three quarters of the 2 s that a default run may take.
pub(super) const PATIENCE_WHEN_WIDE: Duration = Duration::from_millis(1500);

/// The quantile of the add-to-multiply ratio that gives the latency. A sibling thread only ever slows the adds, so a
/// high one is the undisturbed one. Chosen: `a_busy_sibling`.
pub(super) const RATIO_QUANTILE: f64 = 0.9;
/// How far that ratio may be from a whole number. Measured: beside a busy sibling the adds read 1 to 3% low. Above the
/// whole number there is only the noise of three slices.
pub(super) const RATIO_ERRORS: RangeInclusive<f64> = -0.045..=0.007;
/// How many cycles it may be below, whatever the latency. It is 4.5% of 3 cycles. With 4.5% of s390x's 8 cycles, two of
/// five arbitrary ratios would pass.
pub(super) const MOST_CYCLES_BELOW: f64 = 0.14;
/// The agreeing samples of a thread's own turn that count. With 5, one or two interrupted ones cannot move the median.
pub(super) const SAMPLES_ALONE: RangeInclusive<usize> = 5..=64;
/// What the adds may lose to another guest's thread where the least latency is known. From a sixth on, the ratio of a
/// 3-cycle multiply is nearer to 2 than to 3, and might be an emulator's.
pub(super) const STRANGERS_LOSS: f64 = 0.16;
/// A clock that moves within a sample scatters the ratio to both sides. Then its median is this near a whole number,
/// and its high quantile at most `SCATTERED_HIGH` above it. Chosen: `a_clock_that_changes_within`.
pub(super) const SCATTERED_MEDIAN: RangeInclusive<f64> = -0.025..=0.01;
pub(super) const SCATTERED_HIGH: f64 = 0.06;
/// A sibling takes from the multiplies at most this part of what it takes from the adds. Measured: the multiplies are
/// nearly immune. Chosen from that: `every_trouble_at_once`.
pub(super) const SIBLINGS_SHARE: f64 = 0.25;
/// Adds that lose more than this show a sibling busy enough to make two slices agree by chance. It lies just above the
/// measured 1 to 3%.
pub(super) const BUSY_SIBLING: f64 = 0.04;
/// Adds can lose this much to a sibling that costs the multiplies nothing. It lies just beyond `RATIO_ERRORS`.
pub(super) const HARMLESS_ADD_LOSS: f64 = 0.05;
/// An add slice that lost more than this was interrupted, and says nothing of a sibling. Chosen: `preemption`.
pub(super) const MOST_ADD_LOSS: f64 = 0.25;

/// The agreeing samples that the clock of one instant needs. With 6, two that agree by chance cannot set the latency.
pub(super) const SAMPLES_FOR_AN_INSTANT: u64 = 6;

/// A clock that rises this far after the warm-up has changed its level. A floating one spreads by up to 14%.
pub(super) const LATE_RISE: f64 = 0.15;
/// How long it must stay there. A default run is no longer, so a neighbour that pauses cannot raise its reading.
pub(super) const LATE_RISE_LASTS: Duration = Duration::from_secs(2);
