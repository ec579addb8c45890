//! macOS, where a thread cannot be bound to a core. Every core is loaded at once instead.

pub use super::posix_clocks::{THREAD_TIME_STEP, monotonic, thread_time};
use crate::cpuset::{CpuId, CpuSet};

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

pub(crate) fn move_threads_here(_: &str) {}

pub fn affinity() -> Option<CpuSet> {
    super::numbered_from_zero()
}
