//! Reads what a machine claims of its CPUs, rates it by a measurement, and judges it. This crate is a part of `truehz`,
//! whose library is the stable interface. It knows no scheduler.
//!
//! ```
//! use truehz_core::assess::assess;
//! use truehz_core::judge::Thresholds;
//! use truehz_core::machine::Machine;
//! use truehz_core::rating::Policy;
//! use truehz_probe::{Flow, Request};
//!
//! let machine = Machine::local(None, false)?;
//! let measured = machine.measure(Request::default(), &mut |_| Flow::Continue)?;
//! let judged = assess(machine.with(&measured), &Policy::default(), &Thresholds::DEFAULT, None);
//! println!("{}: {}", judged.finding.health, judged.finding.why);
//! println!("CPU total: {:?}", judged.assessment.total_compute_mhz);
//! # Ok::<(), anyhow::Error>(())
//! ```
//!
//! # The modules
//!
//! Each uses only those before it. From `rating` to `assess` they are pure functions, so tests give them any machine
//! without timing anything.
//!
//! 1. [`text`], [`words`], [`json`] and [`sys`] handle outside text and files.
//! 2. [`advice`] and [`warning`] are what a run tells its user. This crate names no flag: the command words the advice.
//! 3. [`host`] reads what a machine states through one replaceable root, so no later step can tell a copy from this machine.
//! 4. [`gpu`] lists the cards. With the feature `gpu` it also asks NVIDIA's driver.
//! 5. [`causes`] reads the settings and alarms that can hold a CPU down, and says which of them do.
//! 6. [`machine`] joins those to a measurement, as the [`Evidence`](machine::Evidence).
//! 7. [`rating`] sorts the CPUs into groups of alike cores, holds each *claim* (a clock that cpuid, SMBIOS or cpufreq
//!    states) against the measurement, and sums a CPU total on the *basis* that the [`Policy`](rating::Policy) asks for.
//! 8. [`assessment`] is the report's data. A saved report reads back as the same type.
//! 9. A [`sheet`] gives all machines of one *kind* the same MHz per CPU.
//! 10. The [`judge`] finds the CPUs that are too slow. The verdict and the warnings both come from that.
//! 11. [`assess`] runs steps 7 to 10. [`check`] confirms a bad verdict with a second reading.
//! 12. A [`series`] is a run over time: of [`bench`](mod@bench), which loads the CPUs, or of [`watch`], which samples them.
//! 13. [`versus`] compares two commands.
//! 14. [`stored`] encodes and decodes every format that users keep.
//! 15. [`input`] opens the files that a user names.

pub mod advice;
pub mod assess;
pub mod assessment;
pub mod bench;
pub mod causes;
pub mod check;
pub mod gpu;
pub mod host;
pub mod input;
pub mod json;
pub mod judge;
pub mod machine;
pub mod rating;
pub mod series;
pub mod sheet;
pub mod stored;
pub mod sys;
pub mod text;
pub mod versus;
pub mod warning;
pub mod watch;
pub mod words;

/// An error that comes from what was asked for, and not from the machine or a file. The command exits 2 for it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadUsage(pub String);

/// The version of every JSON document that truehz prints. Keys may be added without a new one.
pub const SCHEMA: u32 = 1;
/// This release, as reports name it.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
