//! Works out on which CPUs a command ran between two polls.
//!
//! The kernel tells the command's whole CPU time, but only the last CPU of each thread, and nothing of a thread that has
//! ended. Each CPU's busy time shows where the rest must have run.

use std::collections::BTreeMap;

use super::FamilyUsage;
use crate::cpuset::CpuId;
use crate::sys::CpuTimes;

/// The seconds that the command ran on each CPU.
pub(super) type Placement = BTreeMap<CpuId, f64>;

/// A CPU's busy time can be this much too low, in seconds: one step each of its user and its system time.
const BUSY_ROUNDING: f64 = 0.02;

/// Takes from each CPU what exceeds its busy time, and gives that to the CPUs that were busier than the command explains.
fn fit_to_busy(placement: &mut Placement, cpu_times: &BTreeMap<CpuId, CpuTimes>) {
    let unexplained: Placement =
        cpu_times.iter().map(|(cpu, times)| (*cpu, times.busy - placement.get(cpu).unwrap_or(&0.0))).collect();
    let room: f64 = unexplained.values().filter(|seconds| **seconds > 0.0).sum();
    if room <= BUSY_ROUNDING {
        return;
    }
    let excess: f64 = -unexplained.values().filter(|seconds| **seconds < -BUSY_ROUNDING).sum::<f64>();
    for (cpu, seconds) in unexplained {
        if seconds < -BUSY_ROUNDING {
            *placement.entry(cpu).or_default() += seconds;
        } else if seconds > 0.0 {
            *placement.entry(cpu).or_default() += excess * seconds / room;
        }
    }
}

/// The command's time on each CPU. `seen_before` is where its threads were at the last poll that saw any.
pub(super) fn place(usage: &FamilyUsage, seen_before: &Placement, cpu_times: &BTreeMap<CpuId, CpuTimes>) -> Placement {
    let seen: f64 = usage.by_cpu.values().sum();
    let ever_seen = seen + seen_before.values().sum::<f64>();
    let mut placement = Placement::new();
    if ever_seen <= 0.0 {
        return placement;
    }
    // The whole time is counted in coarser steps, so it can be less than what was seen.
    for (cpu, ran) in &usage.by_cpu {
        placement.insert(*cpu, ran * (usage.cpu_seconds / seen).min(1.0));
    }
    // Threads that have ended probably ran where the command's threads were seen, now or the last time.
    let unseen = (usage.cpu_seconds - seen).max(0.0);
    for (cpu, ran) in usage.by_cpu.iter().chain(seen_before) {
        *placement.entry(*cpu).or_default() += unseen * ran / ever_seen;
    }
    fit_to_busy(&mut placement, cpu_times);
    placement
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Milliseconds on CPUs 0 and 1.
    fn seen(milliseconds: [u32; 2]) -> Placement {
        (0..).zip(milliseconds).filter(|(_, ran)| *ran > 0).map(|(cpu, ran)| (cpu, f64::from(ran) / 1e3)).collect()
    }

    /// One poll, in milliseconds on CPUs 0 and 1.
    struct Poll {
        total: u32,
        seen_now: [u32; 2],
        seen_before: [u32; 2],
        busy: [u32; 2],
    }

    #[track_caller]
    fn assert_placed(poll: &Poll, expected: [f64; 2]) {
        let usage = FamilyUsage {
            cpu_seconds: f64::from(poll.total) / 1e3,
            by_cpu: seen(poll.seen_now),
            ..FamilyUsage::default()
        };
        let cpu_times = (0..).zip(poll.busy.map(|busy| CpuTimes { busy: f64::from(busy) / 1e3, steal: 0.0 })).collect();
        let placement = place(&usage, &seen(poll.seen_before), &cpu_times);
        for (cpu, expected) in (0..).zip(expected) {
            let ran = placement.get(&cpu).copied().unwrap_or_default();
            assert!((ran * 1e3 - expected).abs() < 0.01, "{placement:?}");
        }
    }

    #[test]
    fn a_thread_that_ended_ran_where_it_was_last_seen_and_not_where_its_parent_woke() {
        // Another process keeps CPU 0 busy.
        assert_placed(&Poll { total: 401, seen_now: [1, 0], seen_before: [0, 99], busy: [400, 400] }, [5.0, 396.0]);
    }

    #[test]
    fn a_cpu_gets_no_more_than_it_was_busy() {
        assert_placed(&Poll { total: 400, seen_now: [1, 0], seen_before: [50, 0], busy: [0, 400] }, [0.0, 400.0]);
        // One thread moved in the middle.
        assert_placed(&Poll { total: 400, seen_now: [0, 400], seen_before: [50, 0], busy: [300, 100] }, [300.0, 100.0]);
    }

    #[test]
    fn rounding_moves_nothing_to_the_cpu_of_another_process() {
        assert_placed(&Poll { total: 50, seen_now: [52, 0], seen_before: [50, 0], busy: [40, 50] }, [50.0, 0.0]);
    }

    #[test]
    fn without_busy_times_the_threads_that_were_seen_decide() {
        assert_placed(&Poll { total: 400, seen_now: [0, 100], seen_before: [0, 0], busy: [0, 0] }, [0.0, 400.0]);
        assert_placed(&Poll { total: 400, seen_now: [0, 0], seen_before: [0, 0], busy: [0, 400] }, [0.0, 0.0]);
    }
}
