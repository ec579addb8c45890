//! What `truehz compare A B...` prints: several machines side by side.

use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::assessment::{Assessment, CpuRow};
use truehz_core::bench::mean;
use truehz_core::rating::{Basis, Confidence};
use truehz_core::warning::{Code, Severity, Warning};
use truehz_core::{SCHEMA, VERSION, text};
use truehz_probe::units::{Mhz, Share, tidy};

#[derive(Serialize, JsonSchema)]
pub struct Comparison {
    pub schema: u32,
    pub version: String,
    /// What `whole_machine_mhz` is based on: `work` if every measured machine has it in one version, else `measured`.
    pub basis: Basis,
    pub machines: Vec<Compared>,
}

/// One machine. Clocks, work and shares are means over its CPUs.
#[derive(Serialize, JsonSchema)]
pub struct Compared {
    /// Its label, or else the name of its file.
    pub name: String,
    pub processor: String,
    pub date: Option<String>,
    pub confidence: Confidence,
    pub cpus: usize,
    /// Null for a copied tree, which has only `reported_mhz`.
    pub clock_mhz: Option<Mhz>,
    pub reported_mhz: Option<Mhz>,
    pub work_mhz: Option<Mhz>,
    pub work_version: Option<u32>,
    /// The part of the time that neither steal nor a quota took.
    pub cpu_time_share: Option<Share>,
    pub steal_share: Option<Share>,
    /// The sum over its CPUs of work, or of the clock, times the CPU time.
    pub whole_machine_mhz: Option<Mhz>,
    pub ratios: Ratios,
    /// Those of its own report that call for action, and the note that its work varies.
    pub warnings: Vec<Warning>,
}

/// Each value divided by the first machine's. Null where either is unknown or the first rounds to 0, and for work of another version.
#[derive(Default, Serialize, JsonSchema)]
pub struct Ratios {
    pub cpus: Option<f64>,
    pub clock: Option<f64>,
    pub work: Option<f64>,
    pub cpu_time: Option<f64>,
    pub steal: Option<f64>,
    pub whole_machine: Option<f64>,
}

fn ratio(own: Option<f64>, first: Option<f64>) -> Option<f64> {
    Some(tidy(own? / first?)).filter(|ratio| ratio.is_finite())
}

/// The time that neither steal nor a quota took. What the machine's own processes used is work that it got done.
fn available_time(cpu: &CpuRow) -> Option<Share> {
    Some(Share::from(cpu.delivered_share?.get() + cpu.other_processes_share.map_or(0.0, Share::get)))
}

fn whole_machine(assessment: &Assessment, basis: Basis) -> Option<Mhz> {
    let of_cpu = |cpu: &CpuRow| {
        let speed = if basis == Basis::Work { cpu.work_mhz } else { cpu.measured_mhz };
        Some(speed?.get() * available_time(cpu).map_or(1.0, Share::get))
    };
    // A CPU without a reading counts as much as the others do.
    let per_cpu = truehz_probe::stats::mean(assessment.cpus.iter().filter_map(of_cpu))?;
    Mhz::new((per_cpu * assessment.cpus.len() as f64).round())
}

impl Compared {
    fn new(file: &str, assessment: &Assessment, basis: Basis) -> Self {
        let cpus = || assessment.cpus.iter();
        let is_relevant = |warning: &&Warning| match warning.code {
            Code::SharedCore => true,
            // What Nomad makes of a machine says nothing of its speed.
            Code::CoresJobs | Code::CpuSharesLimit => false,
            _ => warning.severity == Severity::Warning,
        };
        Self {
            name: text::printable(assessment.label.as_deref().unwrap_or(file)),
            processor: assessment.processor(),
            date: assessment.date.as_deref().and_then(text::name),
            confidence: assessment.confidence,
            cpus: assessment.cpus.len(),
            clock_mhz: mean(cpus().filter_map(|cpu| cpu.measured_mhz)),
            reported_mhz: assessment.mean_per_cpu(|group| group.nominal_source.and(group.nominal_mhz)),
            work_mhz: mean(cpus().filter_map(|cpu| cpu.work_mhz)),
            work_version: assessment.work_version,
            cpu_time_share: Share::mean(cpus().filter_map(available_time)),
            steal_share: Share::mean(cpus().filter_map(|cpu| cpu.steal_share)),
            whole_machine_mhz: whole_machine(assessment, basis),
            ratios: Ratios::default(),
            warnings: assessment.warnings.iter().filter(is_relevant).cloned().collect(),
        }
    }

    fn ratios_to(&self, first: &Self) -> Ratios {
        let of_clocks = |value: fn(&Self) -> Option<Mhz>| ratio(value(self).map(Mhz::get), value(first).map(Mhz::get));
        let of_shares =
            |value: fn(&Self) -> Option<Share>| ratio(value(self).map(Share::get), value(first).map(Share::get));
        let first_has_steal = first.steal_share.is_some_and(|steal| steal.get() >= 0.005);
        Ratios {
            cpus: ratio(Some(self.cpus as f64), Some(first.cpus as f64)),
            clock: of_clocks(|machine| machine.clock_mhz),
            work: if self.work_version == first.work_version { of_clocks(|machine| machine.work_mhz) } else { None },
            cpu_time: of_shares(|machine| machine.cpu_time_share),
            steal: if first_has_steal { of_shares(|machine| machine.steal_share) } else { None },
            whole_machine: of_clocks(|machine| machine.whole_machine_mhz),
        }
    }
}

impl Comparison {
    /// From each report, with the name of its file.
    pub fn of(assessments: &[(String, &Assessment)]) -> Self {
        let measured = assessments.iter().filter(|(_, assessment)| assessment.measurement.is_some());
        let mut versions = measured.map(|(_, assessment)| assessment.work_version);
        let has_work = versions.next().flatten().is_some_and(|first| versions.all(|version| version == Some(first)));
        let basis = if has_work { Basis::Work } else { Basis::Measured };
        let mut machines: Vec<Compared> =
            assessments.iter().map(|(file, assessment)| Compared::new(file, assessment, basis)).collect();
        for index in 0..machines.len() {
            machines[index].ratios = machines[index].ratios_to(&machines[0]);
        }
        Self { schema: SCHEMA, version: VERSION.into(), basis, machines }
    }
}
