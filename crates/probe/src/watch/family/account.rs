//! How long a family of processes ran, and wanted to run, between two looks. It is arithmetic only.
//!
//! The kernel counts each thread's wait for a CPU exactly, but the count ends with the thread. So only the waits of
//! threads that have ended are estimated. One that lasted is taken to have waited as it did before. Where threads come
//! and go all the time, those that are runnable at a look stand for the whole interval. Their parents count with them,
//! since a look is more likely at some points of a handover than at others.

use std::collections::{BTreeMap, BTreeSet};

use crate::cpuset::CpuId;
use crate::watch::FamilyUsage;

/// Of a process or a thread.
pub(super) type Id = i32;

/// A family that slept at an interval's start, and ran for less of it than this, was not runnable throughout.
const LEAST_WORK: f64 = 0.1;
/// In seconds of CPU time.
const SHORT_LIFE: f64 = 0.01;

/// One thread at one look. Times are in seconds since it began.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Thread {
    pub process: Id,
    pub ran: f64,
    pub waited: f64,
    pub is_runnable: bool,
    pub is_zombie: bool,
    pub is_real_time: bool,
    /// Whether it has been seen with a child process.
    pub is_parent: bool,
    pub last_cpu: Option<CpuId>,
    /// Whether it belongs to the sampler, and not to the workload.
    pub is_ours: bool,
}

/// The family at one instant.
#[derive(Clone, Debug, Default)]
pub(super) struct Look {
    pub threads: BTreeMap<Id, Thread>,
    /// Of all members so far, also those that began and ended unseen. The second is the part of children that were waited for.
    pub cpu_seconds: f64,
    pub childrens_seconds: f64,
    /// The CPUs that its active threads may use.
    pub allowed: BTreeSet<CpuId>,
    /// The new processes that ended during the look. They were runnable when it began.
    pub missed: usize,
}

/// The time that some threads ran and waited.
#[derive(Clone, Copy, Default)]
struct Times {
    ran: f64,
    waited: f64,
}

impl Times {
    fn add(&mut self, other: Self) {
        self.ran += other.ran;
        self.waited += other.waited;
    }

    fn wanted(self) -> f64 {
        self.ran + self.waited
    }
}

#[derive(Default)]
pub(super) struct Account {
    last: Look,
    /// What each thread of the workload did in the last interval.
    recent: BTreeMap<Id, Times>,
    /// Whether a thread ended in the last interval.
    has_lost_thread: bool,
    /// How many new threads and parents were runnable at the last look.
    runnable: usize,
    samplers_seconds: f64,
    reported_seconds: f64,
}

impl Look {
    fn workload(&self) -> impl Iterator<Item = (&Id, &Thread)> {
        self.threads.iter().filter(|(_, thread)| !thread.is_ours)
    }

    /// How many of some threads were runnable when the look began. One may have ended by the time that it was read.
    fn runnable(&self, earlier: &Self, counts: impl Fn(Id, &Thread) -> bool) -> usize {
        let has_just_ended =
            |id: &Id, thread: &Thread| thread.is_zombie && earlier.threads.get(id).is_none_or(|then| !then.is_zombie);
        let chosen = || self.workload().filter(|(id, thread)| counts(**id, thread));
        let has_one_ended = self.missed > 0 || chosen().any(|(id, thread)| has_just_ended(id, thread));
        chosen().filter(|(_, thread)| thread.is_runnable).count().max(has_one_ended.into())
    }
}

impl Account {
    /// How many threads of other processes than `own` are runnable. `None` if there is no such process.
    pub(super) fn runnable_beside(&self, own: Id, look: &Look) -> Option<usize> {
        let has_others = look.workload().any(|(_, thread)| thread.process != own);
        has_others.then(|| look.runnable(&self.last, |_, thread| thread.process != own))
    }

    /// Whether a thread is sampled while threads come and go. One that has hardly run may end before its wait is read.
    fn is_sampled(&self, id: Id, thread: &Thread) -> bool {
        thread.is_parent || self.last.threads.get(&id).is_none_or(|earlier| earlier.ran < SHORT_LIFE)
    }

    /// Whether a look finds the family asleep just after a thread has ended. A look takes time, so it may have missed a handover.
    pub(super) fn doubts(&self, look: &Look) -> bool {
        let has_reaped = look.childrens_seconds != self.last.childrens_seconds;
        has_reaped && look.runnable(&self.last, |_, _| true) == 0
    }

    /// The CPU time since the last look. The sum dips for one look if a child ends between the readings of it and its parent.
    fn take_cpu_seconds(&mut self, look: &Look) -> f64 {
        let seconds = (look.cpu_seconds - self.samplers_seconds - self.reported_seconds).max(0.0);
        self.reported_seconds += seconds;
        seconds
    }

    /// What the family did in the `seconds` up to this look. Once the workload `has_ended`, none of it is runnable, which
    /// says nothing of the time before.
    pub(super) fn add(&mut self, mut look: Look, seconds: f64, has_ended: bool) -> FamilyUsage {
        let mut usage = FamilyUsage::default();
        let (mut lasting, mut new, mut ended) = <(Times, Times, Times)>::default();
        let mut recent = BTreeMap::new();
        let mut longest = 0.0;
        let mut exact_demand = 0.0;
        for (id, thread) in &look.threads {
            let earlier = self.last.threads.get(id);
            let Thread { ran, waited, .. } = earlier.copied().unwrap_or_default();
            let times = Times { ran: (thread.ran - ran).max(0.0), waited: (thread.waited - waited).max(0.0) };
            if thread.is_ours {
                self.samplers_seconds += times.ran;
            } else if times.wanted() > 0.0 {
                if earlier.is_some() {
                    lasting.add(times)
                } else {
                    new.add(times)
                }
                exact_demand += if self.is_sampled(*id, thread) { 0.0 } else { times.wanted() };
                recent.insert(*id, times);
                thread.last_cpu.inspect(|cpu| *usage.by_cpu.entry(*cpu).or_default() += times.ran);
                if times.ran > longest {
                    (longest, usage.busiest) = (times.ran, Some(thread.process));
                }
            }
        }
        let mut ended_count = 0;
        let mut has_lost_thread = look.childrens_seconds != self.last.childrens_seconds || look.missed > 0;
        for (id, _) in self.last.workload().filter(|(id, _)| !look.threads.contains_key(id)) {
            has_lost_thread = true;
            ended_count += usize::from(self.recent.contains_key(id));
            ended.add(self.recent.get(id).copied().unwrap_or_default());
        }
        if look.allowed.is_empty() || has_ended {
            look.allowed.clone_from(&self.last.allowed);
        }
        let runnable_before = self.runnable;
        if !has_ended {
            // A parent that waits for the CPU behind its own child loses nothing.
            let parents = look.runnable(&self.last, |_, thread| thread.is_parent);
            let children = look.runnable(&self.last, |id, thread| !thread.is_parent && self.is_sampled(id, thread));
            self.runnable = parents.max(children);
        }

        usage.cpu_seconds = self.take_cpu_seconds(&look);
        usage.unseen_seconds = (usage.cpu_seconds - lasting.ran - new.ran).max(0.0);
        // Under a quota a whole interval can pass in which no thread gets far enough to end.
        has_lost_thread |= self.has_lost_thread && self.runnable > 0 && lasting.ran + new.ran < SHORT_LIFE;
        // Ordinary processes cannot keep a real-time one waiting, so a sample could only add an error.
        let is_real_time = look.workload().chain(self.last.workload()).any(|(_, thread)| thread.is_real_time);
        let come_and_go = self.has_lost_thread || (ended.ran < SHORT_LIFE && self.runnable > 0);
        let was_active = runnable_before > 0 || usage.cpu_seconds >= LEAST_WORK * seconds;
        if has_lost_thread && come_and_go && was_active && !is_real_time {
            usage.counted_demand = exact_demand;
            // A parent and its child overlap for a moment, so a second thread counts only if it is seen twice.
            usage.sampled_demand = self.runnable.min(runnable_before.max(1)) as f64 * seconds;
        } else {
            let unseen = if has_lost_thread { usage.unseen_seconds } else { 0.0 };
            let unseen_wait = if ended.ran > 0.0 { unseen * ended.waited / ended.ran } else { 0.0 };
            // A thread cannot have wanted more than the interval.
            let unseen_demand = (unseen + unseen_wait).min(unseen.max(ended_count as f64 * seconds));
            usage.counted_demand = lasting.wanted() + new.wanted() + unseen_demand;
        }
        // Threads beyond the CPUs that they may use wait for each other, which is no loss.
        let cpus = look.allowed.len().max(1);
        let demand = usage.counted_demand + usage.sampled_demand;
        if recent.len() + ended_count + look.missed > cpus && demand > cpus as f64 * seconds && usage.cpu_seconds > 0.0
        {
            let factor = cpus as f64 * seconds / demand;
            usage.counted_demand *= factor;
            usage.sampled_demand *= factor;
        }
        usage.allowed.clone_from(&look.allowed);
        (self.last, self.recent, self.has_lost_thread) = (look, recent, has_lost_thread);
        usage
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each thread is its id, and the milliseconds that it has run and waited. `reaped` is the milliseconds of ended children.
    fn look(threads: &[(Id, u32, u32)], reaped: u32) -> Look {
        let seconds = |milliseconds: u32| f64::from(milliseconds) / 1e3;
        let thread = |&(id, ran, waited): &(Id, u32, u32)| {
            (id, Thread { ran: seconds(ran), waited: seconds(waited), is_runnable: id > 1, ..Thread::default() })
        };
        Look {
            threads: threads.iter().map(thread).collect(),
            cpu_seconds: seconds(reaped + threads.iter().map(|(_, ran, _)| ran).sum::<u32>()),
            childrens_seconds: seconds(reaped),
            allowed: [0, 1].into(),
            missed: 0,
        }
    }

    /// The milliseconds wanted in each interval of 100 ms.
    fn demands(looks: impl IntoIterator<Item = Look>) -> Vec<u64> {
        let mut account = Account::default();
        let demand = |look| {
            let usage = account.add(look, 0.1, false);
            crate::units::nearest((usage.counted_demand + usage.sampled_demand) * 1e3)
        };
        looks.into_iter().map(demand).collect()
    }

    #[test]
    fn threads_that_start_or_end_leave_the_counts_of_the_others() {
        let looks = [look(&[(1, 10, 5)], 0), look(&[(1, 20, 10), (2, 1, 0)], 0), look(&[(1, 30, 15)], 1)];
        assert_eq!(demands(looks), [15, 16, 15]);
    }

    #[test]
    fn a_thread_that_ended_waited_as_it_did_before() {
        assert_eq!(demands([look(&[(2, 25, 75)], 0), look(&[], 35)]), [100, 40]);
    }

    #[test]
    fn short_processes_are_sampled_unless_they_are_real_time() {
        let looks = || (1..4).map(|turn| look(&[(1, 0, 0), (10 + turn, 0, 0)], 30 * turn.cast_unsigned()));
        assert_eq!(demands(looks()), [100, 100, 100]);
        let real_time = looks().map(|mut look| {
            look.threads.values_mut().for_each(|thread| thread.is_real_time = true);
            look
        });
        assert_eq!(demands(real_time), [30, 30, 30]);
    }

    #[test]
    fn a_script_that_is_caught_between_two_sleeps_has_not_wanted_the_whole_interval() {
        assert_eq!(demands([look(&[(1, 0, 0)], 0), look(&[(1, 0, 0), (2, 0, 0)], 1)]), [0, 1]);
    }

    #[test]
    fn threads_that_wait_for_each_other_lose_nothing() {
        assert_eq!(demands([look(&[(2, 50, 50), (3, 50, 50), (4, 50, 50), (5, 50, 50)], 0)]), [200]);
    }
}
