//! What `truehz compare A B...` prints: several machines side by side.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::assessment::{Assessment, CpuRow};
use truehz_core::bench::mean;
use truehz_core::rating::{Basis, Confidence, Tolerance};
use truehz_core::warning::{Code, Severity, Warning};
use truehz_core::{SCHEMA, VERSION, text};
use truehz_probe::units::{Mhz, Share, tidy};

#[derive(Serialize, JsonSchema)]
pub struct Comparison {
    pub schema: u32,
    pub version: String,
    /// What `whole_machine_mhz` is based on: `work` if every measured machine has it in one version, else `measured`.
    pub basis: Basis,
    /// The name of the machine with the highest `whole_machine_mhz`, and of the one with the highest for each CPU. Null where
    /// the lead is within the noise, or fewer than two machines were measured.
    pub fastest: Option<String>,
    pub fastest_per_cpu: Option<String>,
    pub machines: Vec<Compared>,
}

/// One machine. Clocks, work and shares are means over its CPUs.
#[derive(Serialize, JsonSchema)]
pub struct Compared {
    /// Its label, or else the stem of its file.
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
    /// How far that may differ in another run of the same machine, as a fraction.
    pub noise: f64,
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

/// Two runs on one machine differ by this much even where each is steady.
const LEAST_NOISE: f64 = 0.05;

/// How far its speed varied during the run. A VM's work also moves between runs, with the other VMs on its cores.
fn noise(assessment: &Assessment, basis: Basis) -> f64 {
    let is_work = basis == Basis::Work;
    let spread =
        Share::mean(assessment.cpus.iter().filter_map(|cpu| if is_work { cpu.work_spread } else { cpu.spread }));
    let least = if assessment.machine.hypervisor.is_some() { Tolerance::default().on(basis) } else { LEAST_NOISE };
    spread.unwrap_or_default().get().max(least)
}

/// Each machine's label or the stem of its file, or its whole path where two would be alike.
fn names(assessments: &[(&Path, &Assessment)]) -> Vec<String> {
    let short = |(file, assessment): &(&Path, &Assessment)| {
        let stem = file.file_stem().unwrap_or(file.as_os_str()).to_string_lossy();
        assessment.label.clone().unwrap_or_else(|| stem.trim_end_matches(".tar").to_owned())
    };
    let shorts: Vec<String> = assessments.iter().map(short).collect();
    let unique = |(name, (file, _)): (&String, &(&Path, &Assessment))| {
        if shorts.iter().filter(|other| *other == name).count() > 1 { file.display().to_string() } else { name.clone() }
    };
    shorts.iter().zip(assessments).map(unique).map(|name| text::printable(&name)).collect()
}

/// The fastest machine by some measure, and the next.
pub struct Lead<'a> {
    pub first: &'a Compared,
    pub second: &'a Compared,
    /// The first one's speed divided by the second's.
    pub ratio: f64,
}

impl<'a> Lead<'a> {
    /// `None` unless two machines have that speed. The order of the machines does not matter.
    pub fn among(machines: &'a [Compared], speed: fn(&Compared) -> Option<f64>) -> Option<Self> {
        let mut ranked: Vec<(f64, &Compared)> =
            machines.iter().filter_map(|machine| Some((speed(machine)?, machine))).collect();
        ranked.sort_by(|(a, first), (b, second)| b.total_cmp(a).then_with(|| first.name.cmp(&second.name)));
        let [(highest, first), (next, second), ..] = ranked[..] else { return None };
        Some(Self { first, second, ratio: highest / next })
    }

    pub fn noise(&self) -> f64 {
        self.first.noise.max(self.second.noise)
    }

    pub fn is_confident(&self) -> bool {
        [self.first, self.second].iter().all(|machine| machine.confidence != Confidence::Low)
    }

    pub fn is_clear(&self) -> bool {
        self.is_confident() && self.ratio > 1.0 + self.noise()
    }
}

impl Compared {
    pub fn whole(&self) -> Option<f64> {
        self.whole_machine_mhz.map(Mhz::get)
    }

    pub fn per_cpu(&self) -> Option<f64> {
        Some(self.whole()? / self.cpus as f64)
    }

    fn new(name: String, assessment: &Assessment, basis: Basis) -> Self {
        let cpus = || assessment.cpus.iter();
        let is_relevant = |warning: &&Warning| match warning.code {
            Code::SharedCore => true,
            // What Nomad makes of a machine says nothing of its speed.
            Code::CoresJobs | Code::CpuSharesLimit => false,
            _ => warning.severity == Severity::Warning,
        };
        Self {
            name,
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
            noise: noise(assessment, basis),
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
    pub fn of(assessments: &[(&Path, &Assessment)]) -> Self {
        let measured = assessments.iter().filter(|(_, assessment)| assessment.measurement.is_some());
        let mut versions = measured.map(|(_, assessment)| assessment.work_version);
        let has_work = versions.next().flatten().is_some_and(|first| versions.all(|version| version == Some(first)));
        let basis = if has_work { Basis::Work } else { Basis::Measured };
        let mut machines: Vec<Compared> = names(assessments)
            .into_iter()
            .zip(assessments)
            .map(|(name, (_, assessment))| Compared::new(name, assessment, basis))
            .collect();
        for index in 0..machines.len() {
            machines[index].ratios = machines[index].ratios_to(&machines[0]);
        }
        let winner = |speed| Lead::among(&machines, speed).filter(Lead::is_clear).map(|lead| lead.first.name.clone());
        Self {
            schema: SCHEMA,
            version: VERSION.into(),
            basis,
            fastest: winner(Compared::whole),
            fastest_per_cpu: winner(Compared::per_cpu),
            machines,
        }
    }
}
