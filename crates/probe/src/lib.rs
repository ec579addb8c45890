//! Measures the clock that each CPU really sustains, and the work that it gets done. It needs no root and no hardware
//! counters, so it works in a VM.
//!
//! ```
//! use truehz_probe::{Flow, Plan, Request};
//!
//! let cpus = truehz_probe::sys::affinity().expect("the system lists this thread's CPUs");
//! let plan = Plan { cpus, request: Request::default(), core_types: Vec::new() };
//! let run = truehz_probe::run(&plan, &mut |_| Flow::Continue)?;
//! for cpu in &run.measurement.cpus {
//!     match cpu.sustained {
//!         Some(clock) if cpu.is_confident() => println!("CPU {}: {clock} MHz", cpu.id),
//!         _ => println!("CPU {}: unsure, because of {:?}", cpu.id, cpu.doubts),
//!     }
//! }
//! # Ok::<(), truehz_probe::ProbeError>(())
//! ```
//!
//! # The method
//!
//! A core cannot start an instruction before the one that it depends on has finished. So a *chain* of dependent
//! instructions takes a fixed number of cycles, and the time that it takes gives the clock.
//!
//! 1. A thread on each CPU times *slices* of about 10 µs: multiplies, then adds, then multiplies again.
//! 2. An add takes one cycle, so the ratio of the two chains tells how many cycles a multiply takes. The clock comes
//!    from the multiplies, because a busy SMT sibling hardly slows those.
//! 3. An interrupt has a random length, so two multiply slices that agree were not disturbed. Other processes
//!    therefore cost samples, and do not change the clock that is read.
//! 4. The run ends when the clock has stopped rising and its mean has settled, usually after a quarter of a second.
//!
//! A reading that the method cannot vouch for has [doubts](measurement::Doubt). Under an emulator, for example, a
//! multiply takes no whole number of cycles.
//!
//! # What is where
//!
//! - [`run`] loads every CPU of a [`Plan`] at once, and gives a [`Measurement`](measurement::Measurement). With
//!   [`Request::work`] it also times five small fixed programs.
//! - [`LightSamplers`] read the clock beside another workload, at under 1% of a CPU.
//! - A [`Recording`] keeps a run's slices, to put them through the estimator again.
//! - [`units`] and [`cpuset`] have the values that all of these use.
//!
//! # Features
//!
//! Both are off by default. `serde` lets results be saved and described by a JSON schema. `cycle-counter` lets a long
//! run on Linux check itself against the hardware cycle counter.

pub mod cpuset;
#[cfg_attr(not(can_measure), path = "no_engine.rs")]
mod engine;
mod error;
pub mod intervals;
pub mod measurement;
#[cfg_attr(not(can_measure), allow(dead_code, reason = "this target has no probe to take a request"))]
mod request;
pub mod stats;
pub mod sys;
pub mod units;
pub mod watch;

pub use engine::{LightSamplers, Recording, run};
pub use error::ProbeError;
pub use request::{Aim, DURATIONS, Flow, LIGHT_THREAD_NAME, LightSamples, OnProgress, Plan, Progress, Request, Span};
