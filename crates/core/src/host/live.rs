//! Facts that only a process running on the machine can query. This type is part of the capture format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use truehz_probe::cpuset::CpuSet;

use super::cpuid::Leaves;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Live {
    #[serde(skip)]
    pub pasted: Option<super::paste::Pasted>,
    /// The OS and architecture that the binary was built for, as Rust names them.
    pub os: Option<String>,
    pub arch: Option<String>,
    pub affinity: Option<CpuSet>,
    pub cpuid: Option<Leaves>,
    /// sysctl values by key. Empty except on macOS and Windows.
    #[serde(default)]
    pub sysctl: BTreeMap<String, String>,
}

impl Live {
    /// Queries this machine. Call it before any pinning, because it reads the calling thread's affinity.
    pub(super) fn ask() -> Self {
        Self {
            pasted: None,
            os: Some(std::env::consts::OS.into()),
            arch: Some(std::env::consts::ARCH.into()),
            affinity: truehz_probe::sys::affinity(),
            cpuid: Leaves::ask(),
            sysctl: cfg_select! {
                any(target_os = "macos", all(windows, target_arch = "x86_64")) => super::native::sysctl(),
                _ => BTreeMap::new(),
            },
        }
    }

    /// Whether the OS is Linux. A copied file tree names no OS, and counts as Linux.
    pub fn is_linux(&self) -> bool {
        self.os.as_deref().is_none_or(|os| os == "linux")
    }
}
