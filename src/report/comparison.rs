//! What `truehz compare A B...` prints: several machines side by side.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::assessment::{Assessment, CpuRow};
use truehz_core::bench::{Bench, mean};
use truehz_core::rating::{Basis, Confidence, Tolerance};
use truehz_core::warning::{Code, Severity, Warning};
use truehz_core::{SCHEMA, VERSION, text};
use truehz_probe::measurement::Load;
use truehz_probe::stats;
use truehz_probe::units::{Mhz, Share, tidy};

#[derive(Serialize, JsonSchema)]
pub struct Comparison {
    pub schema: u32,
    pub version: String,
    /// What `whole_machine_mhz` is based on: `work` if two or more machines have it in one version, else `measured`.
    pub basis: Basis,
    /// The name of the machine with the highest `whole_machine_mhz`, and of the one with the highest for each CPU. Null where
    /// the lead is within the noise, or fewer than two machines were measured.
    pub fastest: Option<String>,
    pub fastest_per_cpu: Option<String>,
    pub machines: Vec<Compared>,
}

/// One file to compare.
#[derive(Clone, Copy)]
pub struct Contender<'a> {
    pub file: &'a Path,
    pub assessment: &'a Assessment,
    pub bench: Option<&'a Bench>,
}

/// How far a machine is behind the others with its processor and number of CPUs.
#[derive(Clone, Copy, Serialize, JsonSchema)]
pub struct Behind {
    pub others: usize,
    /// From their median, as a fraction of it.
    pub distance: f64,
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
    /// False for a paste that does not show their number.
    pub counts_cpus: bool,
    /// Null for a copied tree, which has only `reported_mhz`.
    pub clock_mhz: Option<Mhz>,
    pub reported_mhz: Option<Mhz>,
    pub work_mhz: Option<Mhz>,
    pub work_version: Option<u32>,
    pub load: Option<Load>,
    /// In a run of `bench`, the CPU time that was left after a lasting fall.
    pub fell_to_share: Option<Share>,
    /// Null unless it is clearly slower than its like.
    pub behind: Option<Behind>,
    /// The part of the time that neither steal nor a quota took, or that was left after a lasting fall.
    pub cpu_time_share: Option<Share>,
    pub steal_share: Option<Share>,
    /// The sum over its CPUs of work, or of the clock, times the CPU time. Null if it lacks that basis.
    pub whole_machine_mhz: Option<Mhz>,
    /// How far that may differ in another run of the same machine, as a fraction.
    pub noise: f64,
    #[serde(skip)]
    pub noise_source: NoiseSource,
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
/// After a lasting fall, whatever took the time, only the part that was `kept` counts.
fn available_time(cpu: &CpuRow, kept: Option<Share>) -> Option<Share> {
    let available = cpu.delivered_share?.get() + cpu.other_processes_share.map_or(0.0, Share::get);
    Some(available.min(kept.map_or(1.0, Share::get)).into())
}

fn whole_machine(assessment: &Assessment, basis: Basis, kept: Option<Share>) -> Option<Mhz> {
    let of_cpu = |cpu: &CpuRow| {
        let speed = if basis == Basis::Work { cpu.work_mhz } else { cpu.measured_mhz };
        Some(speed?.get() * available_time(cpu, kept).map_or(1.0, Share::get))
    };
    // A CPU without a reading counts as much as the others do.
    let per_cpu = stats::mean(assessment.cpus.iter().filter_map(of_cpu))?;
    Mhz::new((per_cpu * assessment.cpus.len() as f64).round())
}

/// Two runs on one machine differ by this much even where each is steady.
const LEAST_NOISE: f64 = 0.05;

/// Where a machine's noise comes from.
#[derive(Clone, Copy)]
pub enum NoiseSource {
    ThisRun,
    AnyVm,
    AnyMachine,
}

/// How far its speed varied during the run. A VM's work also moves between runs, with the other VMs on its cores.
fn noise(assessment: &Assessment, basis: Basis) -> (f64, NoiseSource) {
    let is_work = basis == Basis::Work;
    let spread =
        Share::mean(assessment.cpus.iter().filter_map(|cpu| if is_work { cpu.work_spread } else { cpu.spread }));
    let (least, source) = match assessment.machine.hypervisor {
        Some(_) => (Tolerance::default().on(basis), NoiseSource::AnyVm),
        None => (LEAST_NOISE, NoiseSource::AnyMachine),
    };
    match spread.map(Share::get) {
        Some(spread) if spread > least => (spread, NoiseSource::ThisRun),
        _ => (least, source),
    }
}

/// Each machine's label or the stem of its file, or its whole path where two would be alike.
fn names(contenders: &[Contender]) -> Vec<String> {
    let short = |Contender { file, assessment, .. }: &Contender| {
        let stem = file.file_stem().unwrap_or(file.as_os_str()).to_string_lossy();
        assessment.label.clone().unwrap_or_else(|| stem.trim_end_matches(".tar").to_owned())
    };
    let shorts: Vec<String> = contenders.iter().map(short).collect();
    let unique = |(name, Contender { file, .. }): (&String, &Contender)| {
        if shorts.iter().filter(|other| *other == name).count() > 1 { file.display().to_string() } else { name.clone() }
    };
    shorts.iter().zip(contenders).map(unique).map(|name| text::printable(&name)).collect()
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

    pub fn noisier(&self) -> &Compared {
        if self.first.noise >= self.second.noise { self.first } else { self.second }
    }

    pub fn is_confident(&self) -> bool {
        [self.first, self.second].iter().all(|machine| machine.confidence != Confidence::Low)
    }

    pub fn is_clear(&self) -> bool {
        self.is_confident() && self.ratio > 1.0 + self.noisier().noise
    }
}

impl Compared {
    pub fn whole(&self) -> Option<f64> {
        self.whole_machine_mhz.map(Mhz::get)
    }

    pub fn per_cpu(&self) -> Option<f64> {
        Some(self.whole()? / self.cpus as f64)
    }

    /// `work_version` is that of the work which machines are ranked by, if they are.
    fn new(name: String, Contender { assessment, bench, .. }: Contender, work_version: Option<u32>) -> Self {
        let basis = if work_version.is_some() { Basis::Work } else { Basis::Measured };
        let (noise, noise_source) = noise(assessment, basis);
        let is_ranked = work_version.is_none() || assessment.work_version == work_version;
        let fall = bench.and_then(|bench| bench.cpu_time_collapse.as_ref());
        let kept = fall.map(|fall| Share::from(fall.to_share.get() / fall.from_share.get()));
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
            counts_cpus: assessment.counts_cpus(),
            work_mhz: mean(cpus().filter_map(|cpu| cpu.work_mhz)),
            work_version: assessment.work_version,
            cpu_time_share: Share::mean(cpus().filter_map(|cpu| available_time(cpu, kept))),
            fell_to_share: fall.map(|fall| fall.to_share),
            behind: None,
            load: assessment.measurement.as_ref().and_then(|method| method.load),
            steal_share: Share::mean(cpus().filter_map(|cpu| cpu.steal_share)),
            whole_machine_mhz: whole_machine(assessment, basis, kept).filter(|_| is_ranked),
            noise,
            noise_source,
            ratios: Ratios::default(),
            warnings: assessment.warnings.iter().filter(is_relevant).cloned().collect(),
        }
    }

    /// Against at least two others, so that it is known which one is the exception.
    fn behind_its_like(&self, all: &[Self]) -> Option<Behind> {
        let is_alike = |other: &&Self| {
            !std::ptr::eq(*other, self)
                && (&other.processor, other.cpus, other.load) == (&self.processor, self.cpus, self.load)
        };
        let confident = all.iter().filter(is_alike).filter(|other| other.confidence != Confidence::Low);
        let others: Vec<f64> = confident.filter_map(Self::whole).collect();
        let usual = stats::lower_median(others.iter().filter_map(|mhz| Mhz::new(*mhz)))?.get();
        let is_behind =
            others.len() >= 2 && self.confidence != Confidence::Low && usual > self.whole()? * (1.0 + self.noise);
        is_behind.then_some(Behind { others: others.len(), distance: tidy(self.whole()? / usual - 1.0) })
    }

    fn ratios_to(&self, first: &Self) -> Ratios {
        let of_clocks = |value: fn(&Self) -> Option<Mhz>| ratio(value(self).map(Mhz::get), value(first).map(Mhz::get));
        let of_shares =
            |value: fn(&Self) -> Option<Share>| ratio(value(self).map(Share::get), value(first).map(Share::get));
        let first_has_steal = first.steal_share.is_some_and(|steal| steal.get() >= 0.005);
        Ratios {
            cpus: ratio(Some(self.cpus as f64), Some(first.cpus as f64))
                .filter(|_| self.counts_cpus && first.counts_cpus),
            clock: of_clocks(|machine| machine.clock_mhz),
            work: if self.work_version == first.work_version { of_clocks(|machine| machine.work_mhz) } else { None },
            cpu_time: of_shares(|machine| machine.cpu_time_share),
            steal: if first_has_steal { of_shares(|machine| machine.steal_share) } else { None },
            whole_machine: of_clocks(|machine| machine.whole_machine_mhz),
        }
    }
}

impl Comparison {
    /// A machine without work is left out of a ranking by work, so that it cannot change the order of the others.
    pub fn of(contenders: &[Contender]) -> Self {
        let versions = || contenders.iter().filter_map(|one| one.assessment.work_version);
        let is_shared = |version: &u32| versions().filter(|other| other == version).count() >= contenders.len().min(2);
        let work_version = versions().filter(is_shared).max();
        let basis = if work_version.is_some() { Basis::Work } else { Basis::Measured };
        let mut machines: Vec<Compared> = names(contenders)
            .into_iter()
            .zip(contenders)
            .map(|(name, one)| Compared::new(name, *one, work_version))
            .collect();
        for index in 0..machines.len() {
            machines[index].ratios = machines[index].ratios_to(&machines[0]);
            machines[index].behind = machines[index].behind_its_like(&machines);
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
