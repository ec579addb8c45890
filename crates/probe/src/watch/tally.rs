//! Turns samples and the system's times into what the machine gave. It is arithmetic only.

use std::ops::AddAssign;

use crate::LightSamples;
use crate::units::{Mhz, Share, tidy};

/// Programs slow down as the rate of parallel adds, to a power between 0.2 and 1.2 that depends on the program and the core.
const SHARING_POWER: f64 = 0.6;
/// A core that does this many adds in a cycle, and loses no time, has a speed equal to its clock.
const USUAL_ADDS_PER_CYCLE: f64 = 4.0;
/// A core that is this little below its best is within the scatter of the samples.
const LEAST_SHARING: f64 = 0.03;
/// A command that kept a CPU busy for less of the time than this says too little about where it ran.
const LEAST_COMMAND_LOAD: f64 = 0.1;

/// What a machine, or one of its CPUs, gave over some time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema))]
pub struct Conditions {
    /// The clock, the sharing of the core and the lost time as one number. It is comparable only within a kind of machine.
    pub speed: Option<f64>,
    pub clock_mhz: Option<Mhz>,
    /// How many independent adds the core did in a cycle. It falls while the core's other thread runs.
    pub adds_per_cycle: Option<f64>,
    /// How far `adds_per_cycle` was below the best that such a core showed in this run.
    pub shared_core_share: Option<Share>,
    /// The sum of the next three. Like each of them, it is null where the system does not tell.
    pub lost_share: Option<Share>,
    pub steal_share: Option<Share>,
    pub quota_share: Option<Share>,
    pub other_processes_share: Option<Share>,
}

/// How much of its speed a core keeps, when its rate of parallel adds is multiplied by this factor.
pub(super) fn speed_factor_of_core(factor: f64) -> f64 {
    factor.powf(SHARING_POWER)
}

/// A weighted mean of samples, as sums.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Means {
    weight: f64,
    mhz: f64,
    adds_per_cycle: f64,
}

impl Means {
    fn of(mhz: f64, adds_per_cycle: f64, weight: f64) -> Self {
        Self { weight, mhz: mhz * weight, adds_per_cycle: adds_per_cycle * weight }
    }

    fn since(self, earlier: Self) -> Self {
        Self {
            weight: self.weight - earlier.weight,
            mhz: self.mhz - earlier.mhz,
            adds_per_cycle: self.adds_per_cycle - earlier.adds_per_cycle,
        }
    }

    pub(super) fn of_samples(samples: &LightSamples, weight: f64) -> Self {
        if samples.count == 0 {
            return Self::default();
        }
        let count = f64::from(samples.count);
        Self::of(samples.sum_of_mhz / count, samples.sum_of_adds_per_cycle / count, weight)
    }
}

impl AddAssign for Means {
    fn add_assign(&mut self, other: Self) {
        self.weight += other.weight;
        self.mhz += other.mhz;
        self.adds_per_cycle += other.adds_per_cycle;
    }
}

/// What happened on one CPU over some time. Times are in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CpuTally {
    pub wall: f64,
    /// The time of all processes, and the command's part of it.
    pub busy: f64,
    pub command: f64,
    /// The time of other processes, if the command may use this CPU.
    pub rivals: f64,
    /// How long the command would have run here, had nothing been in its way.
    pub wanted: f64,
    pub steal: f64,
    pub throttled: f64,
    /// The samples, weighted by wall time and by the command's time.
    pub by_wall: Means,
    pub by_command: Means,
    /// The best rate that a core of this type has shown so far.
    pub best_adds_per_cycle: f64,
}

impl CpuTally {
    /// The part of this CPU's steal that fell on the command.
    pub(super) fn commands_steal(&self) -> f64 {
        if self.command > 0.0 { self.steal * self.command / self.busy.max(self.command) } else { 0.0 }
    }

    /// What was added to a running tally since it was `earlier`.
    pub(super) fn since(&self, earlier: &Self) -> Self {
        Self {
            wall: self.wall - earlier.wall,
            busy: self.busy - earlier.busy,
            command: self.command - earlier.command,
            rivals: self.rivals - earlier.rivals,
            wanted: self.wanted - earlier.wanted,
            steal: self.steal - earlier.steal,
            throttled: self.throttled - earlier.throttled,
            by_wall: self.by_wall.since(earlier.by_wall),
            by_command: self.by_command.since(earlier.by_command),
            best_adds_per_cycle: self.best_adds_per_cycle,
        }
    }
}

impl AddAssign for CpuTally {
    fn add_assign(&mut self, later: Self) {
        self.wall += later.wall;
        self.busy += later.busy;
        self.command += later.command;
        self.rivals += later.rivals;
        self.wanted += later.wanted;
        self.steal += later.steal;
        self.throttled += later.throttled;
        self.by_wall += later.by_wall;
        self.by_command += later.by_command;
        self.best_adds_per_cycle = later.best_adds_per_cycle;
    }
}

/// Whose conditions are wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    /// All CPUs count alike, and every process is another process.
    Machine,
    /// This process and its descendants. A CPU counts for as long as they ran on it.
    Command,
}

/// What the system tells of where its time went.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Told {
    Nothing,
    AllButSteal,
    All,
}

/// The parts of [`Conditions`] as sums, which can be added up over CPUs and over time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sums {
    samples: Means,
    /// The best rate, weighted as the samples are.
    best_adds_per_cycle: f64,
    /// The time that the subject had or lost.
    pub wanted: f64,
    steal: f64,
    quota: f64,
    other_processes: f64,
}

impl AddAssign for Sums {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.best_adds_per_cycle += other.best_adds_per_cycle;
        self.wanted += other.wanted;
        self.steal += other.steal;
        self.quota += other.quota;
        self.other_processes += other.other_processes;
    }
}

impl Sums {
    fn of_machine(cpu: &CpuTally, other_processes: f64) -> Self {
        let steal = cpu.steal.min(cpu.wall);
        let other_processes = other_processes.min(cpu.wall - steal);
        Self {
            samples: cpu.by_wall,
            best_adds_per_cycle: cpu.best_adds_per_cycle * cpu.by_wall.weight,
            wanted: cpu.wall,
            steal,
            quota: cpu.throttled.min(cpu.wall - steal - other_processes),
            other_processes,
        }
    }

    pub(super) fn total(parts: &[Self]) -> Self {
        let mut total = Self::default();
        parts.iter().for_each(|part| total += *part);
        total
    }

    pub(super) fn conditions(&self, told: Told) -> Conditions {
        let share = |time: f64| (told != Told::Nothing && self.wanted > 0.0).then(|| Share::from(time / self.wanted));
        let lost_share = share(self.steal + self.quota + self.other_processes);
        let clock_mhz = Mhz::new((self.samples.mhz / self.samples.weight * 10.0).round() / 10.0);
        let adds_per_cycle = clock_mhz.map(|_| self.samples.adds_per_cycle / self.samples.weight);
        let sharing = 1.0 - self.samples.adds_per_cycle / self.best_adds_per_cycle;
        let kept = 1.0 - lost_share.map_or(0.0, Share::get);
        Conditions {
            speed: clock_mhz
                .zip(adds_per_cycle)
                .map(|(clock, adds)| (clock.get() * speed_factor_of_core(adds / USUAL_ADDS_PER_CYCLE) * kept).round()),
            clock_mhz,
            adds_per_cycle: adds_per_cycle.map(tidy),
            shared_core_share: clock_mhz.map(|_| Share::from(if sharing >= LEAST_SHARING { sharing } else { 0.0 })),
            lost_share,
            steal_share: if told == Told::All { share(self.steal) } else { None },
            quota_share: share(self.quota),
            other_processes_share: share(self.other_processes),
        }
    }
}

/// Whether a command wanted enough time for its CPUs to be weighted by it.
pub(super) fn has_command_run(cpus: &[CpuTally]) -> bool {
    let wanted: f64 = cpus.iter().map(|cpu| cpu.wanted).sum();
    cpus.first().is_some_and(|cpu| wanted > LEAST_COMMAND_LOAD * cpu.wall)
}

/// Each CPU's sums, for this subject.
pub(super) fn sums(cpus: &[CpuTally], subject: Subject) -> Vec<Sums> {
    if subject == Subject::Machine {
        return cpus.iter().map(|cpu| Sums::of_machine(cpu, cpu.busy)).collect();
    }
    // The work may be done elsewhere, as with `docker run`. So the processes that ran are not counted as others.
    if !has_command_run(cpus) {
        return cpus.iter().map(|cpu| Sums::of_machine(cpu, 0.0)).collect();
    }
    sums_of_command(cpus)
}

/// A command loses the time that it wanted and did not get, as far as steal, a quota or other processes can explain that.
fn sums_of_command(cpus: &[CpuTally]) -> Vec<Sums> {
    let sum = |part: fn(&CpuTally) -> f64| cpus.iter().map(part).sum::<f64>();
    let ran = sum(|cpu| cpu.command);
    let wanted = sum(|cpu| cpu.wanted);
    let steal = sum(CpuTally::commands_steal);
    let waited = (wanted - ran - steal).max(0.0);
    let quota = waited.min(sum(|cpu| cpu.throttled));
    let other_processes = (waited - quota).min(sum(|cpu| cpu.rivals).max(0.0));
    // Without CONFIG_PARAVIRT_TIME_ACCOUNTING a thread's time includes steal, and so exceeds its CPU's busy time.
    let ran = ran - sum(|cpu| (cpu.command - cpu.busy).clamp(0.0, cpu.commands_steal()));
    // A command that sleeps for half of the time loses half as much of its time.
    let time = cpus.iter().map(|cpu| cpu.wall).fold(ran + steal + quota + other_processes, f64::max);
    let of_cpu = |cpu: &CpuTally| {
        let part = cpu.wanted / wanted;
        Sums {
            samples: cpu.by_command,
            best_adds_per_cycle: cpu.best_adds_per_cycle * cpu.by_command.weight,
            wanted: time * part,
            steal: cpu.commands_steal(),
            quota: quota * part,
            other_processes: other_processes * part,
        }
    };
    cpus.iter().map(of_cpu).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One second on a core that does four adds in a cycle at its best.
    fn cpu(mhz: f64, busy: f64, command: f64, wanted: f64) -> CpuTally {
        let by_wall = Means::of(mhz, 4.0, 1.0);
        let by_command = Means::of(mhz, 4.0, command);
        CpuTally {
            wall: 1.0,
            busy,
            command,
            rivals: busy - command,
            wanted,
            by_wall,
            by_command,
            best_adds_per_cycle: 4.0,
            ..CpuTally::default()
        }
    }

    fn overall(cpus: &[CpuTally], subject: Subject) -> Conditions {
        Sums::total(&sums(cpus, subject)).conditions(Told::All)
    }

    fn lost(cpus: &[CpuTally]) -> f64 {
        overall(cpus, Subject::Command).lost_share.unwrap().get()
    }

    #[test]
    fn only_the_cpus_that_the_command_ran_on_count() {
        let elsewhere = CpuTally { steal: 0.5, ..cpu(800.0, 0.5, 0.0, 0.0) };
        let found = overall(&[cpu(3000.0, 1.0, 1.0, 1.0), elsewhere], Subject::Command);
        assert_eq!(
            (found.speed, found.clock_mhz, found.lost_share),
            (Some(3000.0), Mhz::new(3000.0), Some(0.0.into()))
        );
    }

    #[test]
    fn time_is_lost_only_as_far_as_something_else_took_it() {
        assert_eq!(lost(&[cpu(3000.0, 0.8, 0.8, 1.0)]), 0.0);
        // All of its time was counted on the CPU that it moved to.
        assert_eq!(lost(&[cpu(3000.0, 1.0, 0.2, 1.0), cpu(3000.0, 1.0, 1.8, 1.0)]), 0.0);
        assert_eq!(lost(&[cpu(3000.0, 1.0, 0.75, 1.0)]), 0.25);
        assert_eq!(lost(&[cpu(3000.0, 1.0, 0.05, 1.0), cpu(3000.0, 1.0, 0.0, 0.0)]), 0.95);
    }

    #[test]
    fn a_process_that_runs_while_the_command_sleeps_costs_it_nothing() {
        assert_eq!(lost(&[cpu(3000.0, 1.0, 0.5, 0.5)]), 0.0);
        assert_eq!(lost(&[cpu(3000.0, 1.0, 0.1, 0.2)]), 0.1);
    }

    #[test]
    fn a_cpu_that_the_command_may_not_use_explains_nothing() {
        assert_eq!(lost(&[cpu(3000.0, 0.7, 0.7, 1.0), CpuTally { rivals: 0.0, ..cpu(3000.0, 1.0, 0.0, 0.0) }]), 0.0);
    }

    #[test]
    fn steal_counts_once_whether_or_not_a_threads_time_includes_it() {
        for (command, wanted) in [(0.6, 1.0), (1.0, 1.4)] {
            assert_eq!(lost(&[CpuTally { steal: 0.4, ..cpu(3000.0, 0.6, command, wanted) }]), 0.4);
        }
    }

    #[test]
    fn lost_time_is_split_by_cause() {
        let found = overall(&[CpuTally { steal: 0.2, throttled: 0.6, ..cpu(3000.0, 0.5, 0.5, 1.0) }], Subject::Command);
        let shares =
            [found.steal_share, found.quota_share, found.other_processes_share].map(|share| share.unwrap().get());
        assert_eq!((shares, found.speed), ([0.2, 0.3, 0.0], Some(1500.0)));
    }

    #[test]
    fn a_shared_core_lowers_the_speed_by_less_than_its_share() {
        let shared = CpuTally { by_wall: Means::of(3000.0, 2.0, 1.0), ..cpu(3000.0, 0.0, 0.0, 0.0) };
        let found = overall(&[shared], Subject::Machine);
        assert_eq!((found.shared_core_share, found.speed), (Some(0.5.into()), Some(1979.0)));
    }

    #[test]
    fn without_a_command_every_process_is_another() {
        let cpus = [cpu(3000.0, 1.0, 0.0, 0.0), cpu(1000.0, 0.0, 0.0, 0.0)];
        assert_eq!(overall(&cpus, Subject::Machine).other_processes_share, Some(0.5.into()));
        assert_eq!((lost(&cpus), overall(&cpus, Subject::Command).clock_mhz), (0.0, Mhz::new(2000.0)));
    }

    #[test]
    fn what_is_not_known_is_none() {
        assert_eq!(overall(&[CpuTally::default()], Subject::Command), Conditions::default());
        assert_eq!(
            Sums::total(&sums(&[cpu(3000.0, 0.0, 0.0, 0.0)], Subject::Machine)).conditions(Told::Nothing).lost_share,
            None
        );
    }
}
