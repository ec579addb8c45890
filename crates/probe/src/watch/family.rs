//! How long this process and its descendants ran, and wanted to run, from Linux's `/proc`.
//!
//! The kernel counts each thread's wait for a CPU, but the count ends with the thread. So where threads came or went
//! between two looks, the time wanted is estimated instead, from how many are runnable at the look.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use procfs_core::FromRead;
use procfs_core::process::{Schedstat, Stat};

use super::{Demand, FamilyUsage};
use crate::LIGHT_THREAD_NAME;
use crate::cpuset::CpuId;
use crate::sys::{self, SECONDS_PER_TICK};

type ProcessId = i32;

/// A family that ran for less of an interval than this, and slept at its start, is not taken to have been runnable
/// throughout because it is at its end.
const LEAST_WORK: f64 = 0.1;

/// How many threads stand for an interval, from those runnable at its start and at its end. A parent and its child
/// overlap for a moment, so a second thread counts only if it is seen twice.
fn lasting(earlier: usize, now: usize) -> usize {
    now.min(earlier.max(1))
}

fn ids_in(folder: &str) -> BTreeSet<ProcessId> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The CPU time of the children that a process has waited for.
fn childrens_seconds(stat: &Stat) -> f64 {
    (stat.cutime + stat.cstime) as f64 * SECONDS_PER_TICK
}

fn cpu_seconds(stat: &Stat) -> f64 {
    (stat.utime + stat.stime) as f64 * SECONDS_PER_TICK + childrens_seconds(stat)
}

/// One thread at one look. Times are in seconds since it began.
#[derive(Clone, Copy, Default)]
struct Thread {
    ran: f64,
    waited: f64,
    is_runnable: bool,
    last_cpu: Option<CpuId>,
    /// Whether it belongs to the sampler, and not to the workload.
    is_ours: bool,
}

impl Thread {
    /// `None` if it has ended.
    fn read(process: &Stat, id: ProcessId, earlier: Option<&Self>) -> Option<Self> {
        let folder = format!("/proc/{}/task/{id}", process.pid);
        let times = Schedstat::from_file(format!("{folder}/schedstat")).ok()?;
        let ran = times.sum_exec_runtime as f64 / 1e9;
        let waited = times.run_delay as f64 / 1e9;
        if earlier.is_some_and(|earlier| earlier.is_ours) {
            return Some(Self { ran, waited, is_ours: true, ..Self::default() });
        }
        let stat = if process.num_threads == 1 { process } else { &Stat::from_file(format!("{folder}/stat")).ok()? };
        let last_cpu = stat.processor.and_then(|cpu| cpu.try_into().ok());
        Some(Self {
            ran,
            waited,
            is_runnable: stat.state == 'R',
            last_cpu,
            is_ours: stat.comm.starts_with(LIGHT_THREAD_NAME),
        })
    }
}

/// This process and its descendants.
#[derive(Default)]
pub(super) struct Family {
    members: BTreeMap<ProcessId, Stat>,
    /// All processes at the last look. Only a new one needs to be asked for its parent.
    known: BTreeSet<ProcessId>,
    threads: BTreeMap<ProcessId, Thread>,
    /// How many threads were runnable at the last look.
    runnable: usize,
    samplers_seconds: f64,
    /// The CPU time of members that outlived their parent and then ended, which no member has waited for.
    orphans_seconds: f64,
    childrens_seconds: f64,
    reported_seconds: f64,
}

impl Family {
    /// `None` on a system that does not tell.
    pub(super) fn new() -> Option<Self> {
        let mut family = Self::default();
        family.look(0.0, false);
        Some(family)
    }

    fn update_members(&mut self) {
        let ids = ids_in("/proc");
        let own = std::process::id().cast_signed();
        let wanted = ids.iter().filter(|id| !self.known.contains(id) || self.members.contains_key(id));

        let mut others: BTreeMap<ProcessId, Stat> =
            wanted.filter_map(|id| Some((*id, Stat::from_file(format!("/proc/{id}/stat")).ok()?))).collect();

        let before = std::mem::take(&mut self.members);
        let is_orphan_that_ended =
            |id: &ProcessId, stat: &Stat| !others.contains_key(id) && !before.contains_key(&stat.ppid);
        self.orphans_seconds += before
            .iter()
            .filter(|(id, stat)| is_orphan_that_ended(id, stat))
            .map(|(_, stat)| cpu_seconds(stat))
            .sum::<f64>();
        // A child's id is lower than its parent's once the ids have wrapped around, so one pass is not enough.
        loop {
            let belongs = |id: &ProcessId, stat: &mut Stat| {
                *id == own || before.contains_key(id) || self.members.contains_key(&stat.ppid)
            };
            let mut found: BTreeMap<ProcessId, Stat> = others.extract_if(.., belongs).collect();
            if found.is_empty() {
                break;
            }
            self.members.append(&mut found);
        }
        self.known = ids;
    }

    /// Whether a process began or ended during the look, which takes long enough for a short one to be missed.
    fn has_moved_on(&self) -> bool {
        self.members.values().any(|stat| stat.state == 'Z') || ids_in("/proc") != self.known
    }

    /// Reads every thread, and gives the process whose thread ran longest since the last look.
    fn read_threads(&self) -> (BTreeMap<ProcessId, Thread>, Option<ProcessId>) {
        let mut threads = BTreeMap::new();
        let mut busiest = None;
        let mut longest = 0.0;
        for process in self.members.values() {
            let ids = if process.num_threads == 1 {
                [process.pid].into()
            } else {
                ids_in(&format!("/proc/{}/task", process.pid))
            };
            for id in ids {
                let earlier = self.threads.get(&id);
                let Some(thread) = Thread::read(process, id, earlier) else { continue };
                let ran = thread.ran - earlier.map_or(0.0, |earlier| earlier.ran);
                if ran > longest && !thread.is_ours {
                    longest = ran;
                    busiest = Some(process.pid);
                }
                threads.insert(id, thread);
            }
        }
        (threads, busiest)
    }

    /// The CPU time of the whole family since the last look, also that of processes that began and ended unseen.
    fn take_cpu_seconds(&mut self) -> f64 {
        let own = std::process::id().cast_signed();
        let of_member = |stat: &Stat| {
            if stat.pid == own {
                sys::process_time().as_secs_f64() + childrens_seconds(stat)
            } else {
                cpu_seconds(stat)
            }
        };
        let so_far = self.members.values().map(of_member).sum::<f64>() + self.orphans_seconds - self.samplers_seconds;
        // The sum dips for one look if a child ends between the readings of its parent and of itself.
        let seconds = (so_far - self.reported_seconds).max(0.0);
        self.reported_seconds += seconds;
        seconds
    }

    /// What the family did in the `seconds` since the last look. Once the workload `has_ended`, none of it is runnable,
    /// which says nothing of the time before.
    pub(super) fn look(&mut self, seconds: f64, has_ended: bool) -> FamilyUsage {
        self.update_members();
        let (threads, busiest) = self.read_threads();
        let before = std::mem::replace(&mut self.threads, threads);
        let mut usage = FamilyUsage { busiest, ..FamilyUsage::default() };
        let mut counted = 0.0;
        let mut runnable = 0;
        let mut active = 0;
        let mut allowed: BTreeSet<CpuId> = BTreeSet::new();
        for (id, thread) in &self.threads {
            let earlier = before.get(id).copied().unwrap_or_default();
            let ran = (thread.ran - earlier.ran).max(0.0);
            if thread.is_ours {
                self.samplers_seconds += ran;
            } else if ran > 0.0 || thread.is_runnable {
                counted += ran + (thread.waited - earlier.waited).max(0.0);
                active += 1;
                runnable += usize::from(thread.is_runnable);
                allowed.extend(sys::affinity_of(*id).iter().flat_map(|cpus| cpus.iter()));
                if let Some(cpu) = thread.last_cpu {
                    *usage.by_cpu.entry(cpu).or_default() += ran;
                }
            }
        }

        usage.cpu_seconds = self.take_cpu_seconds();
        let has_worked = usage.cpu_seconds >= LEAST_WORK * seconds;
        if runnable == 0 && (has_worked || self.runnable > 0) && !has_ended && self.has_moved_on() {
            runnable = 1;
        }
        // Threads beyond the CPUs that they may use wait for each other, which is no loss.
        let cpus = allowed.len().max(1);
        if active > cpus {
            counted = f64::min(counted, cpus as f64 * seconds);
        }
        let earlier = self.runnable;
        if !has_ended {
            self.runnable = runnable.min(cpus);
        }

        let childrens: f64 = self.members.values().map(childrens_seconds).sum();
        let has_reaped = std::mem::replace(&mut self.childrens_seconds, childrens) != childrens;
        let has_turnover = has_reaped || !workload(&before).eq(workload(&self.threads));
        usage.demand = if has_turnover && (has_worked || earlier > 0) {
            Demand::Sampled(lasting(earlier, self.runnable) as f64 * seconds)
        } else {
            Demand::Counted(counted)
        };
        usage
    }
}

fn workload(threads: &BTreeMap<ProcessId, Thread>) -> impl Iterator<Item = &ProcessId> {
    threads.iter().filter(|(_, thread)| !thread.is_ours).map(|(id, _)| id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_is_of_the_family_and_the_parent_is_not() {
        let mut family = Family::new().unwrap();
        let mut child = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
        family.look(0.1, false);
        child.wait().unwrap();
        assert!(family.members.contains_key(&child.id().cast_signed()));
        assert!(!family.members.contains_key(&std::os::unix::process::parent_id().cast_signed()));
    }

    #[test]
    fn a_second_runnable_thread_counts_only_when_it_is_seen_twice() {
        assert_eq!([lasting(0, 1), lasting(1, 0), lasting(1, 2), lasting(4, 8)], [1, 0, 1, 4]);
    }
}
