//! The CPU time of this process and its descendants, from Linux's `/proc`. Other systems tell none of this.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use truehz_probe::cpuset::{CpuId, parse_id};
use truehz_probe::sys::SECONDS_PER_TICK;

type ProcessId = u32;

fn seconds(ticks: &str) -> Option<f64> {
    Some(ticks.parse::<u64>().ok()? as f64 * SECONDS_PER_TICK)
}

/// The content of a file in `/proc`. It is empty if the process has ended, or the system is not Linux.
fn read(path: &str) -> String {
    let bytes = if cfg!(target_os = "linux") { fs::read(path).unwrap_or_default() } else { Vec::new() };
    String::from_utf8_lossy(&bytes).into_owned()
}

fn ids_in(folder: &str) -> BTreeSet<ProcessId> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// A process's or a thread's `stat` file.
#[derive(Debug, PartialEq)]
pub struct TaskStat {
    name: String,
    parent: ProcessId,
    /// Its own CPU time, and that of the children that it has waited for.
    cpu_seconds: f64,
    last_cpu: CpuId,
}

pub fn parse_task_stat(stat: &str) -> Option<TaskStat> {
    // The name may hold any character, so it ends at the last parenthesis.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = rest.split_whitespace().collect();
    // The numbers are those of proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3).copied();
    Some(TaskStat {
        name: name.into(),
        parent: field(4)?.parse().ok()?,
        cpu_seconds: (14..=17).map(|number| seconds(field(number)?)).sum::<Option<f64>>()?,
        last_cpu: parse_id(field(39)?).ok()?,
    })
}

/// How long a thread, or several, ran and waited for a CPU, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RunTimes {
    pub ran: f64,
    pub waited: f64,
}

/// Parses a thread's `schedstat` file.
pub fn parse_run_times(schedstat: &str) -> Option<RunTimes> {
    let mut seconds =
        schedstat.split_whitespace().map(|nanoseconds| Some(nanoseconds.parse::<u64>().ok()? as f64 / 1e9));
    Some(RunTimes { ran: seconds.next()??, waited: seconds.next()?? })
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
    members: BTreeMap<ProcessId, TaskStat>,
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
        let (ids, own) = (ids_in("/proc"), std::process::id());
        let wanted = ids.iter().filter(|id| !self.known.contains(id) || self.members.contains_key(id));
        let mut others: BTreeMap<ProcessId, TaskStat> =
            wanted.filter_map(|id| Some((*id, parse_task_stat(&read(&format!("/proc/{id}/stat")))?))).collect();
        let before = std::mem::take(&mut self.members);
        let is_orphan_that_ended =
            |id: &ProcessId, stat: &TaskStat| !others.contains_key(id) && !before.contains_key(&stat.parent);
        self.orphans_seconds += before
            .iter()
            .filter(|(id, stat)| is_orphan_that_ended(id, stat))
            .map(|(_, stat)| stat.cpu_seconds)
            .sum::<f64>();
        // A child's id is lower than its parent's once the ids have wrapped around, so one pass is not enough.
        loop {
            let belongs = |id: &ProcessId, stat: &mut TaskStat| {
                *id == own || before.contains_key(id) || self.members.contains_key(&stat.parent)
            };
            let mut found: BTreeMap<ProcessId, TaskStat> = others.extract_if(.., belongs).collect();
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
        let (mut usage, before) = (FamilyUsage::default(), std::mem::take(&mut self.threads));
        for process in self.members.keys() {
            for thread in ids_in(&format!("/proc/{process}/task")) {
                let folder = format!("/proc/{process}/task/{thread}");
                let Some(now) = parse_run_times(&read(&format!("{folder}/schedstat"))) else { continue };
                self.threads.insert(thread, now);
                let earlier = before.get(&thread).copied().unwrap_or_default();
                if now.ran <= earlier.ran {
                    continue;
                }
                let Some(stat) = parse_task_stat(&read(&format!("{folder}/stat"))) else { continue };
                if stat.name.starts_with(self.ignored_threads) {
                    self.ignored_seconds += now.ran - earlier.ran;
                } else {
                    let on_cpu = usage.by_cpu.entry(stat.last_cpu).or_default();
                    on_cpu.ran += now.ran - earlier.ran;
                    on_cpu.waited += (now.waited - earlier.waited).max(0.0);
                }
            }
        }
        let of_members: f64 = self.members.values().map(|stat| stat.cpu_seconds).sum();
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
    fn a_name_cannot_shift_the_fields() {
        let stat = format!("12 (a) R 9 (b) S 7 {}100 50 25 25 {}5 0\n", "0 ".repeat(9), "0 ".repeat(21));
        let expected = TaskStat { name: "a) R 9 (b".into(), parent: 7, cpu_seconds: 2.0, last_cpu: 5 };
        assert_eq!(parse_task_stat(&stat), Some(expected));
        assert_eq!(parse_run_times("1500000000 500000000 9\n"), Some(RunTimes { ran: 1.5, waited: 0.5 }));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_child_is_of_the_family_and_the_parent_is_not() {
        let mut family = Family::new("none");
        let mut child = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
        family.look();
        child.wait().unwrap();
        assert!(family.members.contains_key(&child.id()));
        assert!(!family.members.contains_key(&std::os::unix::process::parent_id()));
    }
}
