//! Reads what a machine claims of its CPUs, rates it by a measurement, and judges it. This crate is a part of `truehz`,
//! whose library is the stable interface. It knows no scheduler.
//!
//! ```
//! use truehz_core::assessment::assess;
//! use truehz_core::machine::Machine;
//! use truehz_core::rating::Policy;
//! use truehz_probe::{Flow, Request};
//!
//! let machine = Machine::local(None, false)?;
//! let measured = machine.measure(Request::default(), &mut |_| Flow::Continue)?;
//! let judged = assess(machine.with(&measured), &Policy::default(), None);
//! println!("{}: {}", judged.finding.health, judged.finding.why);
//! println!("CPU total: {:?}", judged.assessment.total_compute_mhz);
//! # Ok::<(), anyhow::Error>(())
//! ```
//!
//! # One path from input to verdict
//!
//! 1. A [`Machine`](machine::Machine) is this one, a capture or a copied tree. [`host`] reads what it states through one
//!    replaceable root, so no later step can tell which it is. With a measurement, that is the
//!    [`Evidence`](machine::Evidence).
//! 2. [`rating`] sorts the CPUs into groups of alike cores, holds each *claim* (a clock that cpuid, SMBIOS or cpufreq
//!    states) against the measurement, and sums a CPU total on the *basis* that the [`Policy`](rating::Policy) asks for.
//! 3. A [`sheet`], if there is one, gives all machines of one *kind* the same MHz per CPU.
//! 4. The [`judge`] finds the CPUs that are too slow. The verdict and the warnings both come from that. It then
//!    names each [`limit`] that explains the loss, from the machine's settings and from what the [`monitor`] saw.
//! 5. The result is an [`Assessment`](assessment::Assessment). A saved report reads back as the same type.
//!
//! [`assess`](assessment::assess) runs steps 2 to 5. They are pure functions, so tests give them any machine without
//! timing anything.
//!
//! # Beside that path
//!
//! - [`check`] confirms a bad verdict with a second reading.
//! - [`bench`](mod@bench) loads the CPUs for minutes, and [`watch`] samples them beside other work. Both give a [`series`].
//! - [`gpu`] lists the cards. With the feature `gpu` it also asks NVIDIA's driver.
//! - [`stored`] has every format that users keep, with its migrations.
//!
//! An error that is only shown is an [`anyhow::Error`], whose message gives the cause and then the remedy.

pub mod assessment;
pub mod bench;
pub mod check;
pub mod gpu;
pub mod host;
pub mod input;
pub mod json;
pub mod judge;
pub mod limit;
pub mod machine;
pub mod monitor;
pub mod rating;
pub mod series;
pub mod sheet;
pub mod stored;
pub mod sys;
pub mod text;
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
