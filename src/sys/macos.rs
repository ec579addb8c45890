//! macOS, where a thread cannot be bound to a core. Every core is loaded at once instead.

use std::collections::BTreeMap;

pub(crate) use super::posix_clocks::{THREAD_TIME_STEP, monotonic, thread_time};
use crate::model::cpuset::{CpuId, CpuSet};

pub const CAN_PIN: bool = false;

/// Raises the thread's QoS class instead of pinning. A background thread, as under launchd, gets only efficiency cores.
#[allow(unsafe_code)]
pub fn pin(_: CpuId) -> bool {
    // SAFETY: it takes two plain values, and changes only the calling thread.
    unsafe { libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_USER_INTERACTIVE, 0) };
    true
}

pub fn is_on(_: CpuId) -> bool {
    true
}

pub fn move_threads_here(_: &str) {}

pub fn affinity() -> Option<CpuSet> {
    super::numbered_from_zero()
}

pub fn sysctl() -> BTreeMap<String, String> {
    use sysctl::Sysctl;
    let plain = [
        "hw.physicalcpu",
        "hw.packages",
        "hw.model",
        "hw.cpufrequency",
        "machdep.cpu.brand_string",
        "kern.hv_vmm_present",
        "sysctl.proc_translated",
    ];
    let levels = (0..4).flat_map(|level| ["logicalcpu", "name"].map(|key| format!("hw.perflevel{level}.{key}")));
    let ask = |key: String| {
        let value = sysctl::Ctl::new(&key).ok()?.value_string().ok()?;
        Some((key, value))
    };
    plain.into_iter().map(String::from).chain(levels).filter_map(ask).collect()
}
