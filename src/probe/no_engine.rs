//! Replaces `engine` on a target that has no probe.

use super::{LightSamples, OnProgress, Plan, ProbeError};
use crate::model::cpuset::CpuSet;
use crate::model::measurement::Run;

pub(crate) fn run(_: &Plan, _: OnProgress) -> Result<Run, ProbeError> {
    Err(ProbeError::Unsupported)
}

pub(crate) struct LightSamplers;

impl LightSamplers {
    pub(crate) fn start(_: &CpuSet) -> Result<Self, ProbeError> {
        Err(ProbeError::Unsupported)
    }

    pub(crate) fn collect(&self, _: usize) -> Option<LightSamples> {
        None
    }

    pub(crate) fn set_idle(&self, _: usize, _: bool) {}
}
