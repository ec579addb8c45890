//! Windows. A CPU's id is 64 times its processor group, plus its number in that group.

#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Kernel::PROCESSOR_NUMBER;
use windows_sys::Win32::System::SystemInformation::{GROUP_AFFINITY, GetLogicalProcessorInformationEx, RelationAll};
use windows_sys::Win32::System::Threading::{
    GetActiveProcessorGroupCount, GetCurrentProcess, GetCurrentProcessorNumberEx, GetCurrentThread,
    GetProcessAffinityMask, GetThreadTimes, SetThreadGroupAffinity, SetThreadInformation,
    THREAD_POWER_THROTTLING_CURRENT_VERSION, THREAD_POWER_THROTTLING_EXECUTION_SPEED, THREAD_POWER_THROTTLING_STATE,
    ThreadPowerThrottling,
};

use super::processor_records;
use super::processor_records::GROUP_SIZE;
use crate::cpuset::{CpuId, CpuSet};

pub const CAN_PIN: bool = true;

fn size<T>(value: &T) -> u32 {
    u32::try_from(size_of_val(value)).expect("these structs are small")
}

/// Turns off power throttling, which may slow a service's threads. Windows before 10 neither has nor needs this.
fn ask_for_full_speed() {
    let state = THREAD_POWER_THROTTLING_STATE {
        Version: THREAD_POWER_THROTTLING_CURRENT_VERSION,
        ControlMask: THREAD_POWER_THROTTLING_EXECUTION_SPEED,
        StateMask: 0,
    };
    // SAFETY: it reads a struct of the size given.
    unsafe { SetThreadInformation(GetCurrentThread(), ThreadPowerThrottling, (&raw const state).cast(), size(&state)) };
}

/// Binds the calling thread to one CPU, in whichever group, and confirms that it is there.
pub fn pin(cpu: CpuId) -> bool {
    ask_for_full_speed();
    let affinity = GROUP_AFFINITY { Mask: 1 << (cpu % GROUP_SIZE), Group: cpu / GROUP_SIZE, Reserved: [0; 3] };
    // SAFETY: it reads that struct, and is given nowhere to write the old one.
    let is_accepted = unsafe { SetThreadGroupAffinity(GetCurrentThread(), &raw const affinity, null_mut()) } != 0;
    std::thread::yield_now();
    is_accepted && is_on(cpu)
}

pub fn is_on(cpu: CpuId) -> bool {
    let mut here = PROCESSOR_NUMBER::default();
    // SAFETY: it fills that struct.
    unsafe { GetCurrentProcessorNumberEx(&raw mut here) };
    (here.Group, CpuId::from(here.Number)) == (cpu / GROUP_SIZE, cpu % GROUP_SIZE)
}

/// The performance counter, which time synchronisation does not adjust.
pub fn monotonic() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// Windows charges a whole timer tick to the thread that it finds running.
pub const THREAD_TIME_STEP: Duration = Duration::from_micros(15_625);

/// How long the calling thread has run.
pub fn thread_time() -> Duration {
    let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: it fills those four structs.
    unsafe { GetThreadTimes(GetCurrentThread(), &raw mut created, &raw mut ended, &raw mut kernel, &raw mut user) };
    [kernel, user]
        .iter()
        .map(|time| Duration::from_nanos(100 * (u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime))))
        .sum()
}

pub(crate) fn move_threads_here(_: &str) {}

/// The answer of `GetLogicalProcessorInformationEx`.
pub fn read_processor_records() -> Vec<u8> {
    let mut length = 0;
    // SAFETY: with no buffer, it only tells the length that it needs.
    unsafe { GetLogicalProcessorInformationEx(RelationAll, null_mut(), &raw mut length) };
    let mut words = vec![0u64; (length as usize).div_ceil(8)];
    // SAFETY: the buffer is aligned, and has at least that length.
    if unsafe { GetLogicalProcessorInformationEx(RelationAll, words.as_mut_ptr().cast(), &raw mut length) } == 0 {
        return Vec::new();
    }
    words.into_iter().flat_map(u64::to_le_bytes).take(length as usize).collect()
}

/// The CPUs that this process may use. The mask applies only with one processor group; with more, all are allowed.
pub fn affinity() -> Option<CpuSet> {
    let mut own = 0;
    let mut all = 0;
    // SAFETY: the first takes nothing, and the second fills two integers.
    let is_narrowed = unsafe {
        GetActiveProcessorGroupCount() == 1
            && GetProcessAffinityMask(GetCurrentProcess(), &raw mut own, &raw mut all) != 0
    };
    if is_narrowed {
        processor_records::cpus_of(0, own as u64).collect::<CpuSet>().non_empty()
    } else {
        processor_records::online(&read_processor_records())
    }
}
