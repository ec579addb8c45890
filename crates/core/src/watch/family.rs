//! The CPU time of this process and its descendants, from Linux's `/proc`. Other systems tell none of this.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use procfs_core::FromRead;
use procfs_core::process::{Schedstat, Stat};
use truehz_probe::cpuset::CpuId;
use truehz_probe::sys::SECONDS_PER_TICK;

type ProcessId = i32;

fn ids_in(folder: &str) -> BTreeSet<ProcessId> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The CPU time of a process, and of the children that it has waited for.
fn cpu_seconds(stat: &Stat) -> f64 {
    ((stat.utime + stat.stime) as f64 + (stat.cutime + stat.cstime) as f64) * SECONDS_PER_TICK
}

/// `None` if the thread has ended.
fn run_times(folder: &str) -> Option<RunTimes> {
    let times = Schedstat::from_file(format!("{folder}/schedstat")).ok()?;
    Some(RunTimes { ran: times.sum_exec_runtime as f64 / 1e9, waited: times.run_delay as f64 / 1e9 })
}

/// How long a thread, or several, ran and waited for a CPU, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RunTimes {
    pub ran: f64,
    pub waited: f64,
}

/// What a family of processes did between two looks.
#[derive(Default)]
pub struct FamilyUsage {
    /// All of its CPU time, also that of processes that began and ended unseen.
    pub cpu_seconds: f64,
    /// The times of the threads that were seen, by the CPU on which each last ran.
    pub by_cpu: BTreeMap<CpuId, RunTimes>,
}

/// This process and its descendants.
pub struct Family {
    /// Threads whose names start so are left out.
    ignored_threads: &'static str,
    ignored_seconds: f64,
    members: BTreeMap<ProcessId, Stat>,
    /// All processes at the last look. Only a new one needs to be asked for its parent.
    known: BTreeSet<ProcessId>,
    threads: BTreeMap<ProcessId, RunTimes>,
    /// The CPU time of members that outlived their parent and then ended, which no member has waited for.
    orphans_seconds: f64,
    reported_seconds: f64,
}

impl Family {
    pub fn new(ignored_threads: &'static str) -> Self {
        let mut family = Self {
            ignored_threads,
            ignored_seconds: 0.0,
            members: BTreeMap::new(),
            known: BTreeSet::new(),
            threads: BTreeMap::new(),
            orphans_seconds: 0.0,
            reported_seconds: 0.0,
        };
        family.look();
        family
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

    /// What the family did since the last look.
    pub(crate) fn look(&mut self) -> FamilyUsage {
        self.update_members();
        let mut usage = FamilyUsage::default();
        let before = std::mem::take(&mut self.threads);
        for process in self.members.keys() {
            for thread in ids_in(&format!("/proc/{process}/task")) {
                let folder = format!("/proc/{process}/task/{thread}");
                let Some(now) = run_times(&folder) else { continue };
                self.threads.insert(thread, now);
                let earlier = before.get(&thread).copied().unwrap_or_default();
                if now.ran <= earlier.ran {
                    continue;
                }
                let Ok(stat) = Stat::from_file(format!("{folder}/stat")) else { continue };
                let Some(last_cpu) = stat.processor.and_then(|cpu| CpuId::try_from(cpu).ok()) else { continue };
                if stat.comm.starts_with(self.ignored_threads) {
                    self.ignored_seconds += now.ran - earlier.ran;
                } else {
                    let on_cpu = usage.by_cpu.entry(last_cpu).or_default();
                    on_cpu.ran += now.ran - earlier.ran;
                    on_cpu.waited += (now.waited - earlier.waited).max(0.0);
                }
            }
        }
        let of_members: f64 = self.members.values().map(cpu_seconds).sum();
        // The sum dips for one look if a child ends between the readings of its parent and of itself.
        usage.cpu_seconds = (of_members + self.orphans_seconds - self.ignored_seconds - self.reported_seconds).max(0.0);
        self.reported_seconds += usage.cpu_seconds;
        usage
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn a_child_is_of_the_family_and_the_parent_is_not() {
        let mut family = Family::new("none");
        let mut child = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
        family.look();
        child.wait().unwrap();
        assert!(family.members.contains_key(&child.id().cast_signed()));
        assert!(!family.members.contains_key(&std::os::unix::process::parent_id().cast_signed()));
    }
}
