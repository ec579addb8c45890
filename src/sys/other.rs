//! Systems without a probe, on which truehz reads other machines and talks to Nomad.

use std::collections::BTreeMap;

use crate::model::cpuset::CpuSet;

pub const CAN_PIN: bool = false;

pub fn affinity() -> Option<CpuSet> {
    super::numbered_from_zero()
}

pub fn sysctl() -> BTreeMap<String, String> {
    BTreeMap::new()
}
