//! What only a process on the machine can learn. Captures store this type.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::cpuid::Leaves;
use crate::model::cpuset::CpuSet;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Live {
    /// What the binary was built for, by Rust's names.
    pub os: Option<String>,
    pub arch: Option<String>,
    pub affinity: Option<CpuSet>,
    pub cpuid: Option<Leaves>,
    /// Only on macOS and Windows.
    #[serde(default)]
    pub sysctl: BTreeMap<String, String>,
}

impl Live {
    /// The affinity is the calling thread's, so this comes before any pinning.
    pub(super) fn ask() -> Self {
        Self {
            os: Some(std::env::consts::OS.into()),
            arch: Some(std::env::consts::ARCH.into()),
            affinity: crate::sys::affinity(),
            cpuid: Leaves::ask(),
            sysctl: crate::sys::sysctl(),
        }
    }

    /// Trees do not say, and are Linux's.
    pub(crate) fn is_linux(&self) -> bool {
        self.os.as_deref().is_none_or(|os| os == "linux")
    }
}
