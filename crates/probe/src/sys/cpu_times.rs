//! Where each CPU's time went, from Linux's `/proc/stat`. The procfs crate drops the CPUs' ids, which have gaps.

use std::collections::BTreeMap;

use crate::cpuset::{CpuId, parse_id};

/// The unit of `/proc`'s times. It is the same on every architecture that has a probe.
pub const SECONDS_PER_TICK: f64 = 0.01;

/// One CPU's times since boot, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CpuTimes {
    /// Spent on processes.
    pub busy: f64,
    /// Taken by the hypervisor.
    pub steal: f64,
}

fn seconds(ticks: &str) -> Option<f64> {
    Some(ticks.parse::<u64>().ok()? as f64 * SECONDS_PER_TICK)
}

/// Parses `/proc/stat`.
pub fn parse_cpu_times(stat: &str) -> BTreeMap<CpuId, CpuTimes> {
    let of_cpu = |line: &str| {
        let fields: Vec<&str> = line.strip_prefix("cpu")?.split(' ').collect();
        let [cpu, user, nice, system, _idle, _iowait, _irq, _softirq, steal, ..] = fields[..] else { return None };
        let busy = seconds(user)? + seconds(nice)? + seconds(system)?;
        Some((parse_id(cpu).ok()?, CpuTimes { busy, steal: seconds(steal)? }))
    };
    stat.lines().filter_map(of_cpu).collect()
}

/// Each CPU's times. It is empty on a system that is not Linux.
pub fn cpu_times() -> BTreeMap<CpuId, CpuTimes> {
    parse_cpu_times(&super::linux_file("/proc/stat"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cpus_times_are_read_and_the_sum_is_not() {
        let stat = "cpu  9 9 9 9 9 9 9 9 0 0\ncpu3 100 50 50 7 7 7 7 25 0 0\ncpu4 1 2\nintr 5\n";
        assert_eq!(parse_cpu_times(stat), [(3, CpuTimes { busy: 2.0, steal: 0.25 })].into());
    }
}
