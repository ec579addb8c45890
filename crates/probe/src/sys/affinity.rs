//! Linux's affinity calls with masks of any size. The wrappers in crates stop at 1024 CPUs.

#![allow(unsafe_code)]

use libc::c_ulong;

use crate::cpuset::{CpuId, CpuSet, MAX_CPUS};

const WORD_BITS: usize = c_ulong::BITS as usize;
type Mask = [c_ulong; MAX_CPUS as usize / WORD_BITS];
const EMPTY: Mask = [0; _];

/// The CPUs that the calling thread may run on.
pub fn current() -> Option<CpuSet> {
    of_thread(0)
}

/// The CPUs that any thread may run on.
pub(crate) fn of_thread(id: libc::pid_t) -> Option<CpuSet> {
    let mut mask = EMPTY;
    // SAFETY: the kernel writes at most the size given, which is that of `mask`.
    if unsafe { libc::sched_getaffinity(id, size_of::<Mask>(), mask.as_mut_ptr().cast()) } != 0 {
        return None;
    }
    let words = (0..MAX_CPUS).step_by(WORD_BITS).zip(mask).filter(|(_, word)| *word != 0);
    let cpus =
        words.flat_map(|(first, word)| (first..).take(WORD_BITS).filter(move |cpu| word >> (cpu - first) & 1 == 1));
    cpus.collect::<CpuSet>().non_empty()
}

/// Pins a thread to one CPU, and returns whether the kernel accepted that. The id 0 is the calling thread.
#[cfg_attr(not(can_measure), allow(dead_code))]
pub(crate) fn confine(id: libc::pid_t, cpu: CpuId) -> bool {
    let mut mask = EMPTY;
    mask[usize::from(cpu) / WORD_BITS] = 1 << (usize::from(cpu) % WORD_BITS);
    // SAFETY: the kernel reads at most the size given, which is that of `mask`.
    unsafe { libc::sched_setaffinity(id, size_of::<Mask>(), mask.as_ptr().cast()) == 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_confined_thread_has_a_mask_of_one() {
        let last = current().unwrap().iter().last().unwrap();
        let seen = std::thread::spawn(move || (confine(0, last), current())).join().unwrap();
        assert_eq!(seen, (true, Some([last].into_iter().collect())));
    }
}
