//! Replaces `engine` on a target that has no probe.

use super::{Plan, ProbeError, Watch};
use crate::model::measurement::Run;

pub(crate) fn run(_: &Plan, _: Watch) -> Result<Run, ProbeError> {
    Err(ProbeError::Unsupported)
}
