//! Reads this process and its descendants from Linux's `/proc`. The cost follows their active threads, and no other process.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::time::ClockId;
use nix::unistd::Pid;
use procfs_core::FromRead;
use procfs_core::process::{Schedstat, Stat};

use super::account::{Id, Look, Thread};
use crate::LIGHT_THREAD_NAME;
use crate::sys::{self, SECONDS_PER_TICK};

/// Of a process with more threads, those that slept are read again only if the others do not explain its CPU time.
const FEW_THREADS: usize = 32;
/// The CPU time, in seconds, that may stay unexplained. A running thread's count moves while it is read.
const MOST_UNEXPLAINED: f64 = 0.005;

#[derive(Default)]
struct Process {
    parent: Id,
    /// Its own CPU time, and that of the children that it has waited for.
    seconds: f64,
    childrens_seconds: f64,
    /// Its CPU time less that of its threads, when all of them were last read.
    beyond_threads: f64,
    threads: BTreeMap<Id, Thread>,
    /// The threads that ran or were runnable at the last look.
    active: BTreeSet<Id>,
}

#[derive(Default)]
pub(super) struct Reader {
    processes: BTreeMap<Id, Process>,
    /// The CPU time of processes that outlived their parent and then ended, which no member has waited for.
    orphans_seconds: f64,
    /// Whether a read failed for another reason than the end of its process.
    pub has_failed: bool,
}

fn own_id() -> Id {
    std::process::id().cast_signed()
}

fn cpu_seconds_of(id: Id) -> Option<f64> {
    let time = ClockId::pid_cpu_clock_id(Pid::from_raw(id)).and_then(ClockId::now).ok()?;
    Some(std::time::Duration::from(time).as_secs_f64())
}

/// This process can ask for its own more exactly than `/proc` tells.
fn childrens_seconds(stat: &Stat) -> f64 {
    match getrusage(UsageWho::RUSAGE_CHILDREN) {
        Ok(usage) if stat.pid == own_id() => (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6,
        _ => (stat.cutime + stat.cstime) as f64 * SECONDS_PER_TICK,
    }
}

impl Reader {
    /// Returns a reader that has failed on a kernel that lists no children.
    pub(super) fn new() -> Self {
        Self { has_failed: fs::metadata("/proc/thread-self/children").is_err(), ..Self::default() }
    }

    /// `None` if its process has ended, or if the read failed.
    fn checked<T>(&mut self, result: io::Result<T>) -> Option<T> {
        let has_ended = |error: &io::Error| matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH));
        self.has_failed |= result.as_ref().is_err_and(|error| !has_ended(error));
        result.ok()
    }

    fn parsed<T: FromRead>(&mut self, path: &str) -> Option<T> {
        T::from_read(&self.checked(fs::read(path))?[..]).ok()
    }

    fn thread_ids(&mut self, process: Id) -> BTreeSet<Id> {
        let entries = self.checked(fs::read_dir(format!("/proc/{process}/task"))).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    /// Reads one thread into its process, and adds its children to `children`. The state comes before the children, so
    /// that a parent which has just started one is never seen asleep without it.
    fn read_thread(&mut self, stat: &Stat, id: Id, process: &mut Process, children: &mut Vec<Id>) -> Option<()> {
        let folder = format!("/proc/{}/task/{id}", stat.pid);
        let earlier = process.threads.remove(&id);
        let was_active = process.active.remove(&id);
        let times: Schedstat = self.parsed(&format!("{folder}/schedstat"))?;
        let (ran, waited) = (times.sum_exec_runtime as f64 / 1e9, times.run_delay as f64 / 1e9);
        let has_run = earlier.is_none_or(|earlier| earlier.ran != ran);
        let is_one_of_many = stat.num_threads > FEW_THREADS as i64 && id != stat.pid;
        if let Some(earlier) = earlier.filter(|earlier| earlier.is_ours || (is_one_of_many && !has_run && !was_active))
        {
            process.threads.insert(id, Thread { ran, waited, ..earlier });
            process.active.extend(earlier.is_ours.then_some(id));
            return Some(());
        }
        let was_parent = earlier.is_some_and(|earlier| earlier.is_parent);
        // A parent's state must be newer than its count of turns, or it could wake between the two unseen.
        let own = if stat.num_threads == 1 && !was_parent { stat } else { &self.parsed(&format!("{folder}/stat"))? };
        let listed = self.checked(fs::read_to_string(format!("{folder}/children"))).unwrap_or_default();
        let is_parent = was_parent || !listed.is_empty();
        // A parent can wake, reap its child and start the next one while it is being read.
        let has_woken = is_parent
            && self.parsed(&format!("{folder}/schedstat")).is_some_and(|now: Schedstat| now.pcount != times.pcount);
        let thread = Thread {
            is_parent,
            process: stat.pid,
            ran,
            waited,
            is_runnable: own.state == 'R' || has_woken,
            is_zombie: own.state == 'Z',
            is_real_time: own.rt_priority.is_some_and(|priority| priority > 0),
            last_cpu: own.processor.and_then(|cpu| cpu.try_into().ok()),
            is_ours: own.comm.starts_with(LIGHT_THREAD_NAME),
        };
        process.threads.insert(id, thread);
        process.active.extend((has_run || thread.is_runnable).then_some(id));
        children.extend(listed.split_whitespace().filter_map(|id| id.parse::<Id>().ok()));
        Some(())
    }

    fn read_process(&mut self, id: Id, mut process: Process, children: &mut Vec<Id>) -> Option<Process> {
        let stat: Stat = self.parsed(&format!("/proc/{id}/stat"))?;
        process.parent = stat.ppid;
        process.childrens_seconds = childrens_seconds(&stat);
        process.seconds = cpu_seconds_of(id).unwrap_or((stat.utime + stat.stime) as f64 * SECONDS_PER_TICK);
        let beyond_threads =
            |process: &Process| process.seconds - process.threads.values().map(|thread| thread.ran).sum::<f64>();
        if process.threads.len() > FEW_THREADS && process.threads.len() as i64 == stat.num_threads {
            for thread in process.active.iter().copied().chain([id]).collect::<BTreeSet<Id>>() {
                self.read_thread(&stat, thread, &mut process, children);
            }
            if beyond_threads(&process) - process.beyond_threads < MOST_UNEXPLAINED {
                return Some(process);
            }
        }
        let ids = if stat.num_threads == 1 { [id].into() } else { self.thread_ids(id) };
        process.threads.retain(|thread, _| ids.contains(thread));
        process.active.retain(|thread| ids.contains(thread));
        for thread in ids {
            self.read_thread(&stat, thread, &mut process, children);
        }
        process.beyond_threads = beyond_threads(&process);
        Some(process)
    }

    pub(super) fn look(&mut self) -> Look {
        let mut before = std::mem::take(&mut self.processes);
        let known: BTreeMap<Id, (Id, f64)> = before
            .iter()
            .map(|(id, process)| (*id, (process.parent, process.seconds + process.childrens_seconds)))
            .collect();
        let mut look = Look::default();
        // A known process stays a member when its parent has ended.
        let mut to_read: Vec<Id> = known.keys().copied().chain([own_id()]).collect();
        let mut tried = BTreeSet::new();
        while let Some(id) = to_read.pop() {
            if !tried.insert(id) {
                continue;
            }
            match self.read_process(id, before.remove(&id).unwrap_or_default(), &mut to_read) {
                Some(process) => {
                    look.missed += usize::from(process.threads.is_empty() && !known.contains_key(&id));
                    self.processes.insert(id, process);
                }
                None => look.missed += usize::from(!known.contains_key(&id)),
            }
        }
        for (id, (parent, seconds)) in &known {
            if !self.processes.contains_key(id) && !known.contains_key(parent) {
                self.orphans_seconds += seconds;
            }
        }
        look.cpu_seconds = self.orphans_seconds;
        for process in self.processes.values() {
            look.cpu_seconds += process.seconds + process.childrens_seconds;
            look.childrens_seconds += process.childrens_seconds;
            look.threads.extend(&process.threads);
            let working =
                process.active.iter().filter(|id| process.threads.get(id).is_some_and(|thread| !thread.is_ours));
            // Threads mostly share one mask, so a few stand for all.
            look.allowed.extend(
                working
                    .take(FEW_THREADS)
                    .filter_map(|id| sys::affinity_of(*id))
                    .flat_map(|cpus| cpus.iter().collect::<Vec<_>>()),
            );
        }
        look
    }

    pub(super) fn descendants(&self) -> impl Iterator<Item = Id> {
        self.processes.keys().copied().filter(|id| *id != own_id())
    }
}
