//! Measures the clock that each CPU really sustains, checks the machine's claims against it, and gives a scheduler
//! one CPU total.
//!
//! ```no_run
//! let figure = truehz::measure(None)?;
//! match figure.total() {
//!     Some(total) if figure.is_confident() => println!("cpu_total_compute = {total}"),
//!     _ => figure.warnings().for_each(|warning| eprintln!("{warning}")),
//! }
//! # Ok::<(), truehz::Error>(())
//! ```
//!
//! [`Options`] chooses the CPUs, the load, the duration and the basis, and can [`Cancel`] a run. [`watch()`] samples
//! the machine lightly while your own code runs.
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

#[cfg(feature = "cli")]
mod bench;
#[cfg(feature = "cli")]
mod cli;
mod error;
#[cfg(all(feature = "cli", any(test, fuzzing)))]
#[doc(hidden)]
pub mod fuzz;
#[cfg(feature = "cli")]
mod gpu;
#[cfg(feature = "cli")]
mod health;
mod host;
mod library;
mod machine;
mod model;
mod nomad;
#[cfg_attr(not(can_measure), allow(dead_code, reason = "this target has no probe to take a request"))]
mod probe;
mod rating;
#[cfg(feature = "cli")]
mod render;
mod report;
#[cfg(feature = "cli")]
mod sheet;
mod sys;
mod watch;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::command_line;
pub use error::{Error, ErrorKind};
pub use library::{Cancel, CoreGroup, CpuFigure, Figure, Options, Watched, measure, replay, watch};
pub use model::measurement::{Doubt, Load, Shares};
pub use model::units::{Mhz, Share};
pub use model::warning::{Code, Severity, Warning};
pub use rating::{Basis, Claim, Source, Totals, Verdict};
pub use watch::WatchVerdict;
