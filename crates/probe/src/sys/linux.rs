//! Linux.

pub use super::affinity::current as affinity;
pub(crate) use super::affinity::of_thread as affinity_of;
pub use super::posix_clocks::{THREAD_TIME_STEP, monotonic, thread_time};
use crate::cpuset::CpuId;

pub const CAN_PIN: bool = true;

/// Binds the calling thread to one CPU, and confirms that it is there.
pub fn pin(cpu: CpuId) -> bool {
    let id = usize::from(cpu);
    // core_affinity stops at 1024 CPUs.
    let accepted = if id < nix::sched::CpuSet::count() {
        core_affinity::set_for_current(core_affinity::CoreId { id })
    } else {
        super::affinity::confine(0, cpu)
    };
    accepted && is_on(cpu)
}

pub fn is_on(cpu: CpuId) -> bool {
    nix::sched::sched_getcpu() == Ok(usize::from(cpu))
}

/// Moves the threads whose names start with `name` to the calling thread's CPU. A thread that a real-time task starves
/// on its own CPU cannot even end, and would keep the process from exiting.
pub(crate) fn move_threads_here(name: &str) {
    let Some(here) = nix::sched::sched_getcpu().ok().and_then(|cpu| CpuId::try_from(cpu).ok()) else { return };
    let is_named = |task: &std::fs::DirEntry| {
        std::fs::read_to_string(task.path().join("comm")).is_ok_and(|comm| comm.starts_with(name))
    };
    let tasks = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter(is_named);
    for id in tasks.filter_map(|task| task.file_name().to_str()?.parse().ok()) {
        super::affinity::confine(id, here);
    }
}
