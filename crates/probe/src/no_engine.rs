//! Replaces `engine` on a target that has no probe.
#![allow(missing_docs)]

use super::{LightSamples, OnProgress, Plan, ProbeError};
use crate::cpuset::CpuSet;
use crate::measurement::Run;

pub fn run(_: &Plan, _: OnProgress) -> Result<Run, ProbeError> {
    Err(ProbeError::Unsupported)
}

pub fn clock() -> Result<crate::Mhz, ProbeError> {
    Err(ProbeError::Unsupported)
}

pub fn interrupt_share(_: std::time::Duration) -> Result<f64, ProbeError> {
    Err(ProbeError::Unsupported)
}

pub struct LightSamplers;

impl LightSamplers {
    pub fn start(_: &CpuSet) -> Result<Self, ProbeError> {
        Err(ProbeError::Unsupported)
    }

    pub fn collect(&self, _: usize) -> Option<LightSamples> {
        None
    }

    pub fn set_idle(&self, _: usize, _: bool) {}
}

#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Recording {}

impl Recording {
    pub const MOST_CPUS: usize = 16;

    pub fn make(_: CpuSet, _: crate::Request, _: OnProgress) -> Result<Self, ProbeError> {
        Err(ProbeError::Unsupported)
    }

    pub fn is_valid(&self) -> bool {
        true
    }

    pub fn replay(&self) -> Result<Vec<crate::measurement::CpuClock>, ProbeError> {
        Err(ProbeError::Unsupported)
    }
}
