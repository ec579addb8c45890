//! Made-up machines, on either side of each of the judge's limits.

mod boost;
mod random;
mod slow;
mod warnings;

use truehz_probe::cpuset::CpuId;
use truehz_probe::measurement::{CpuClock, Doubt, Measurement, OneCore, Shares};
use truehz_probe::units::Mhz;

use super::Thresholds;
use crate::assess::{Judged, assess};
use crate::host::{Root, cpufreq_file};
use crate::machine::{Evidence, Machine};
use crate::rating::Policy;
use crate::warning::Code;

fn mhz(value: u32) -> Mhz {
    Mhz::from_whole(value.into()).unwrap()
}

/// A machine whose name states 2000 MHz, with one reading of it.
struct Scene {
    machine: Machine,
    measurement: Measurement,
    policy: Policy,
    thresholds: Thresholds,
    is_long_run: bool,
}

impl Scene {
    /// `lines` gives more of each CPU's block in cpuinfo, and `cpufreq` its files there.
    fn new(
        clocks: &[u32],
        lines: impl Fn(CpuId) -> String,
        cpufreq: impl Fn(CpuId) -> Vec<(&'static str, &'static str)>,
    ) -> Self {
        let ids = 0..CpuId::try_from(clocks.len()).unwrap();
        let block = |id| format!("processor : {id}\nmodel name : Example @ 2.00GHz\n{}\n\n", lines(id));
        let mut files = vec![("proc/cpuinfo".to_owned(), ids.clone().map(block).collect::<String>())];
        for id in ids {
            files.extend(cpufreq(id).into_iter().map(|(name, value)| (cpufreq_file(id, name), value.to_owned())));
        }
        let files: Vec<(&str, &String)> = files.iter().map(|(path, content)| (path.as_str(), content)).collect();
        let readings = (0..).zip(clocks).map(|(id, clock)| CpuClock::at(id, Some(mhz(*clock))));
        Self {
            machine: Machine::of_files(Root::of(&files)).unwrap(),
            measurement: Measurement::of_cpus(readings.collect()),
            policy: Policy::default(),
            thresholds: Thresholds::DEFAULT,
            is_long_run: false,
        }
    }

    fn guest(clocks: &[u32]) -> Self {
        Self::new(clocks, |_| "flags : fpu hypervisor".into(), |_| Vec::new())
    }

    /// Bare metal with a maximum of 3200 MHz.
    fn metal(clocks: &[u32]) -> Self {
        Self::metal_with(clocks, |_| Vec::new())
    }

    /// These files of cpufreq replace the usual ones.
    fn metal_with(clocks: &[u32], cpufreq: impl Fn(CpuId) -> Vec<(&'static str, &'static str)>) -> Self {
        let usual =
            [("scaling_driver", "intel_pstate"), ("base_frequency", "2000000"), ("cpuinfo_max_freq", "3200000")];
        Self::new(clocks, |_| "flags : fpu".into(), |id| [usual.to_vec(), cpufreq(id)].concat())
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn each_cpu(self, change: impl FnMut(&mut CpuClock)) -> Self {
        self.with(|scene| scene.measurement.cpus.iter_mut().for_each(change))
    }

    fn expecting(self, clock: u32) -> Self {
        self.with(|scene| scene.thresholds.expected = Some(mhz(clock)))
    }

    fn alone_at(self, clock: u32) -> Self {
        self.with(|scene| scene.measurement.one_core = Some(OneCore { cpu: 0, mhz: mhz(clock), others_idle: true }))
    }

    fn doubting(self, cpus: std::ops::Range<CpuId>, doubt: Doubt) -> Self {
        self.each_cpu(|cpu| cpu.doubts.extend(cpus.contains(&cpu.id).then_some(doubt)))
    }

    /// Each CPU loses these shares of its time.
    fn losing(self, other_processes: f64, quota: f64, steal: impl Fn(CpuId) -> f64) -> Self {
        self.each_cpu(|cpu| {
            cpu.shares = Some(Shares {
                delivered: (1.0 - other_processes - quota - steal(cpu.id)).into(),
                other_processes: other_processes.into(),
                quota: quota.into(),
                steal: steal(cpu.id).into(),
            });
        })
    }

    fn working(self, work: &[u32]) -> Self {
        let scene = self.each_cpu(|cpu| cpu.work = Some(mhz(work[usize::from(cpu.id)])));
        scene.with(|scene| scene.measurement.work_version = Some(1))
    }

    fn judged(&self) -> Judged {
        let measured = Ok(self.measurement.clone()).into();
        let evidence = Evidence { is_long_run: self.is_long_run, ..self.machine.with(&measured) };
        assess(evidence, &self.policy, &self.thresholds, None)
    }

    /// The line that `check` prints.
    fn line(&self) -> String {
        let finding = self.judged().finding;
        format!("{}: {}", finding.health, finding.why)
    }

    fn warning(&self, code: Code) -> Option<String> {
        let warnings = self.judged().assessment.warnings;
        warnings.into_iter().find(|warning| warning.code == code).map(|warning| warning.message)
    }

    fn warns(&self, code: Code) -> bool {
        self.warning(code).is_some()
    }

    #[track_caller]
    fn says(&self, code: Code, words: &str) {
        let message = self.warning(code);
        assert!(message.as_ref().is_some_and(|message| message.contains(words)), "{message:?}");
    }

    #[track_caller]
    fn is(&self, start: &str) {
        assert!(self.line().starts_with(start), "{}", self.line());
    }
}
