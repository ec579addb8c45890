//! The probe itself, for the targets that `build.rs` lists.

mod arch;
mod bands;
mod counter;
mod cycle_counter;
mod distribution;
mod estimator;
mod here;
mod light;
mod recording;
mod run;
mod sampler;
mod shares;
mod summary;
mod timeline;
mod turns;
mod warmup;
mod work;
mod worker;

pub use here::{clock, interrupt_share};
pub use light::LightSamplers;
pub use recording::Recording;
pub use run::run;

use super::{Aim, Flow, OnProgress, Plan, ProbeError, Progress, Request};
use crate::measurement::{CpuClock, Doubt, History, Load, Measurement, Percentiles, Run, Shares};
