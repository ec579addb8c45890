//! Gives each thread a short turn in which its SMT siblings sleep, so that it can time the multiply undisturbed.
//!
//! A hypervisor may hide which CPUs are siblings, so the schedule does not ask. Siblings are numbered next to each other,
//! or a fixed distance apart that divides the number of CPUs. Threads share a turn only if their distance is a multiple of
//! a prime that is larger than any core's thread count, and does not divide the number of CPUs.

use std::ops::Range;
use std::time::Duration;

/// The turns begin when every thread has calibrated its counter.
const FIRST_BEGINS: Duration = Duration::from_millis(5);
/// Long enough for a late wake-up and about 30 samples. All the turns fit into the warm-up, so a run is no longer for them.
const LENGTH: Duration = Duration::from_micros(1500);
/// Their product is above any number of CPUs, so one of them always serves.
const PRIMES: [usize; 4] = [11, 13, 17, 19];

/// One thread's part of the schedule, in time from the start of the run.
pub(super) struct Turn {
    pub own: Range<Duration>,
    pub all_end: Duration,
}

impl Turn {
    /// For the thread at this position among all.
    pub(super) fn of(position: usize, threads: usize) -> Self {
        let prime = PRIMES.into_iter().find(|prime| !threads.is_multiple_of(*prime)).unwrap_or(PRIMES[0]);
        let turns = prime.min(threads);
        let start_of = |turn: usize| FIRST_BEGINS + LENGTH.mul_f64(turn as f64);
        Self { own: start_of(position % turns)..start_of(position % turns + 1), all_end: start_of(turns) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn siblings_never_share_a_turn_however_they_are_numbered() {
        for threads in (2..=1024).step_by(2) {
            let first = Turn::of(0, threads);
            assert!(first.all_end <= Duration::from_millis(31));
            for per_core in [2, 4, 8].into_iter().filter(|per_core| threads.is_multiple_of(*per_core)) {
                // Next to each other; one block of all the cores after another; and the same within each of two sockets.
                let distances = [1, threads / per_core, threads / per_core / 2];
                for distance in distances.into_iter().filter(|distance| threads.is_multiple_of(*distance)) {
                    let mut siblings = (1..per_core).map(|thread| Turn::of(thread * distance, threads));
                    assert!(siblings.all(|sibling| sibling.own != first.own), "{threads} {per_core} {distance}");
                }
            }
        }
    }
}
