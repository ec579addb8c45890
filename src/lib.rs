//! Measures the clock that each CPU really sustains, checks the machine's claims against it, and gives a scheduler
//! one CPU total.
//!
//! ```
//! let figure = truehz::measure(None)?;
//! match figure.total() {
//!     Some(total) if figure.is_confident() => println!("cpu_total_compute = {total}"),
//!     _ => figure.warnings().for_each(|warning| eprintln!("{warning}")),
//! }
//! # Ok::<(), truehz::Error>(())
//! ```
//!
//! [`Options`] chooses the CPUs, the load, the duration and the basis, and can [`Cancel`] a run. [`watch()`] samples
//! the machine lightly while your own code runs. For only a clock, the crate `truehz-probe` is far smaller.
//!
//! # Features
//!
//! All are on by default, and only the command needs them: `cli` builds it, `nomad-api` lets it reach Nomad, and `gpu`
//! lets it ask NVIDIA's driver. With `default-features = false` the library still measures and rates.
//!
//! # Caveats
//!
//! - A measurement keeps every chosen CPU busy while it lasts.
//! - On a shared host the clock moves with the neighbours, so two runs differ by what the host did between them.
//! - Under an emulator, and on a target without a probe, the CPU total rests on claims and has low confidence.
//!
//! # Order of the modules
//!
//! Each uses only those before it: `error`, `library`, `report`, `render`, `cli`.
#![warn(missing_docs)]

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod error;
mod library;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod render;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod report;

pub use error::{Error, ErrorKind};
pub use library::{Cancel, CoreGroup, CpuFigure, Figure, Options, measure, replay, watch};
pub use truehz_core::rating::{Basis, Claim, Source, Totals, Verdict};
pub use truehz_core::warning::{Code, Severity, Warning};
pub use truehz_core::watch::WatchVerdict;
pub use truehz_probe::Watched;
pub use truehz_probe::measurement::{Doubt, Load, Shares};
pub use truehz_probe::units::{Mhz, Share};
