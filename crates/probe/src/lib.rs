//! Reads the clock that a CPU really runs at. It needs no root and no hardware counters, so it works in a VM.
//!
//! ```
//! match truehz_probe::clock() {
//!     Ok(clock) => println!("{:.0} MHz", clock.get()),
//!     Err(error) => println!("{error}"),
//! }
//! ```
//!
//! | Function | Gives | Takes |
//! |---|---|---|
//! | [`clock`] | The calling thread's clock now | Under 1 ms, and no thread |
//! | [`watch()`] | A closure's time and cycles, and whether the machine disturbed it | About 1% of the CPUs |
//! | [`measure`] | The clock that each CPU sustains with all of them busy | A quarter of a second on every CPU |
//!
//! `examples/harness.rs` is a small benchmark harness that compares two commits.
//!
//! # The method
//!
//! A core cannot start an instruction before the one that it depends on has finished. So a *chain* of dependent
//! instructions takes a fixed number of cycles, and the time that it takes gives the clock.
//!
//! 1. A thread times *slices* of about 10 µs: multiplies, then adds, then multiplies again.
//! 2. An add takes one cycle, so the ratio of the two chains tells how many cycles a multiply takes. The clock comes
//!    from the multiplies, because a busy SMT sibling hardly slows those.
//! 3. An interrupt has a random length, so two multiply slices that agree were not disturbed. Other processes
//!    therefore cost samples, and do not change the clock that is read.
//!
//! A reading that the method cannot vouch for is an error, or has a [`Doubt`]. It works on Linux (x86-64, Arm, RISC-V,
//! POWER and s390x), macOS and Windows. `docs/platforms.md` says which of them have met hardware.
//!
//! # Order of the modules
//!
//! Each uses only those before it: `stats`, `units`, `cpuset`, `intervals`, `sys`, `measurement`, `error`, `request`,
//! `engine`, `watch`, `watched`.
//!
//! # Features
//!
//! `serde`, which is off by default, lets results be saved and read back.

#![warn(missing_docs)]

#[cfg_attr(not(can_measure), path = "no_engine.rs")]
mod engine;
mod error;
#[cfg_attr(not(can_measure), allow(dead_code, reason = "this target has no probe to take a request"))]
#[allow(missing_docs, reason = "its items are hidden")]
mod request;
mod watched;

// What is hidden serves the other truehz crates, and may change in any release.
#[doc(hidden)]
pub mod cpuset;
#[doc(hidden)]
pub mod intervals;
#[doc(hidden)]
pub mod measurement;
#[doc(hidden)]
pub mod stats;
#[doc(hidden)]
pub mod sys;
#[doc(hidden)]
pub mod units;
#[doc(hidden)]
pub mod watch;

use std::sync::LazyLock;
use std::time::Duration;

#[doc(hidden)]
pub use engine::{LightSamplers, Recording, run};
pub use error::ProbeError;
#[doc(inline)]
pub use measurement::{CpuClock, Doubt, Load, Measurement, Shares};
#[doc(hidden)]
pub use request::{Aim, DURATIONS, Flow, LIGHT_THREAD_NAME, LightSamples, OnProgress, Plan, Progress, Request, Span};
#[doc(inline)]
pub use units::{Mhz, Share};
#[doc(inline)]
pub use watch::WatchVerdict;
pub use watched::{Watched, watch};

/// Reads the clock of the CPU that the calling thread is on, as it is now.
///
/// It starts no thread, and does not wait for the clock to rise: after a sleep it may give an idle clock. To know the
/// clock of some work, call it straight after that.
///
/// ```
/// // A reading that other processes disturbed is an error, so try a few times.
/// let clock = (0..5).find_map(|_| truehz_probe::clock().ok());
/// println!("{clock:?}");
/// ```
///
/// # Errors
/// Under an emulator, if too many samples were disturbed, or if the target has no probe.
pub fn clock() -> Result<Mhz, ProbeError> {
    check_processor()?;
    engine::clock()
}

fn check_processor() -> Result<(), ProbeError> {
    static IS_UNVERIFIED: LazyLock<bool> = LazyLock::new(sys::has_unverified_cores);
    if sys::is_emulated() {
        Err(ProbeError::Emulated)
    } else if *IS_UNVERIFIED {
        Err(ProbeError::Unsure(Doubt::UnverifiedCore))
    } else {
        Ok(())
    }
}

/// Loads every CPU that the calling thread may use, all at once, and measures the clock that each sustains.
///
/// It ends when every clock has stopped rising and its mean has settled: usually after a quarter of a second, and at the
/// latest after two.
///
/// ```
/// match truehz_probe::measure() {
///     Ok(all) => all.cpus.iter().for_each(|cpu| println!("CPU {}: {:?} {:?}", cpu.id, cpu.sustained, cpu.doubts)),
///     Err(error) => println!("{error}"),
/// }
/// ```
///
/// # Errors
/// Under an emulator, if a thread cannot be started or kept on its CPU, or if the target has no probe.
pub fn measure() -> Result<Measurement, ProbeError> {
    measure_over(Span::ADAPTIVE)
}

/// As [`measure`], for a fixed time of up to 24 hours. Under 0.1 s the readings have [`Doubt::TooShort`].
///
/// # Errors
/// As for [`measure`].
pub fn measure_for(duration: Duration) -> Result<Measurement, ProbeError> {
    measure_over(Span::exactly(duration.clamp(*DURATIONS.start(), *DURATIONS.end())))
}

fn measure_over(span: Span) -> Result<Measurement, ProbeError> {
    check_processor()?;
    let cpus = sys::affinity().ok_or(ProbeError::Unsupported)?;
    let plan = Plan { cpus, request: Request { span, ..Request::default() }, core_types: Vec::new() };
    let mut measurement = run(&plan, &mut |_| Flow::Continue)?.measurement;
    measurement.cpus.iter_mut().for_each(CpuClock::doubt_if_unsteady);
    Ok(measurement)
}
