//! Measures the clock that each CPU really sustains, checks the machine's claims against it, and gives a scheduler
//! one compute figure.
//!
//! ```no_run
//! let figure = truehz::measure(None)?;
//! match figure.total() {
//!     Some(total) if figure.is_confident() => println!("cpu_total_compute = {total}"),
//!     _ => figure.warnings().for_each(|warning| eprintln!("{warning}")),
//! }
//! # Ok::<(), truehz::Error>(())
//! ```

#[cfg(target_os = "linux")]
mod affinity;
mod cli;
mod cpuset;
mod figure;
mod files;
mod gpu;
mod host;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod hostile;
mod nomad;
mod probe;
mod rating;
mod report;
mod stats;
mod subject;
mod text;
mod units;

#[doc(hidden)]
pub use cli::command_line;
pub use figure::{CpuFigure, Error, Figure, measure, replay};
pub use units::Mhz;
