//! Where each CPU's time went, from Linux's `/proc/stat`. The procfs crate drops the CPUs' ids, which have gaps.

use std::collections::BTreeMap;

use crate::cpuset::{CpuId, CpuSet, parse_id};

/// The unit of `/proc`'s times. It is the same on every architecture that has a probe.
pub const SECONDS_PER_TICK: f64 = 0.01;

/// One CPU's times since boot, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CpuTimes {
    /// Spent on processes and interrupts.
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
        let [cpu, user, nice, system, _idle, _iowait, irq, softirq, steal, ..] = fields[..] else { return None };
        let busy = seconds(user)? + seconds(nice)? + seconds(system)? + seconds(irq)? + seconds(softirq)?;
        Some((parse_id(cpu).ok()?, CpuTimes { busy, steal: seconds(steal)? }))
    };
    stat.lines().filter_map(of_cpu).collect()
}

/// lxcfs lists only a container's CPUs, and numbers them from 0. If the mask has fewer, it is not known which are which.
fn by_real_ids(times: BTreeMap<CpuId, CpuTimes>, mask: &CpuSet) -> BTreeMap<CpuId, CpuTimes> {
    if mask.iter().all(|cpu| times.contains_key(&cpu)) {
        times
    } else if mask.len() == times.len() {
        mask.iter().zip(times.into_values()).collect()
    } else {
        BTreeMap::new()
    }
}

/// Each CPU's times. It is empty on a system that is not Linux.
pub fn cpu_times() -> BTreeMap<CpuId, CpuTimes> {
    let times = parse_cpu_times(&super::linux_file("/proc/stat"));
    // The first thread is never pinned by the probe.
    #[cfg(target_os = "linux")]
    let mask = super::affinity_of(std::process::id().cast_signed());
    #[cfg(not(target_os = "linux"))]
    let mask = None;
    by_real_ids(times, &mask.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpus_that_lxcfs_renumbered_get_their_real_ids() {
        let ids = |mask: &str| {
            let times = [0, 1].map(|cpu| (cpu, CpuTimes::default())).into();
            by_real_ids(times, &mask.parse().unwrap()).into_keys().collect::<Vec<_>>()
        };
        assert_eq!([ids("1"), ids("1,6"), ids("6")], [vec![0, 1], vec![1, 6], vec![]]);
    }

    #[test]
    fn each_cpus_times_are_read_and_the_sum_is_not() {
        let stat = "cpu  9 9 9 9 9 9 9 9 0 0\ncpu3 100 50 50 7 7 25 25 25 0 0\ncpu4 1 2\nintr 5\n";
        assert_eq!(parse_cpu_times(stat), [(3, CpuTimes { busy: 2.5, steal: 0.25 })].into());
    }
}
