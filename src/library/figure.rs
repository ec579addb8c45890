//! What a program may read of a rating.

use truehz_core::rating::{Basis, Claim, Totals};
use truehz_core::text;
use truehz_core::warning::Warning;
use truehz_nomad::Report;
use truehz_probe::measurement::{Doubt, Shares};
use truehz_probe::units::{Mhz, Share};

/// A machine's rating.
#[derive(Debug)]
pub struct Figure {
    report: Report,
}

/// One logical CPU of a [`Figure`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CpuFigure {
    /// The kernel's number for it.
    pub id: usize,
    /// The clock that it sustained; `None` if it was not measured.
    pub measured: Option<Mhz>,
    /// What it counts for in the total, before any cgroup quota.
    pub rated: Option<Mhz>,
    /// What it got done, in reference MHz; `None` if work was not measured.
    pub work: Option<Mhz>,
    /// Where its time went; `None` if it was not measured.
    pub shares: Option<Shares>,
    /// The highest clock that it held for 10 ms.
    pub peak: Option<Mhz>,
    /// How its clock varied over time: from the 5th to the 95th percentile, as a share of `measured`.
    pub variation: Option<Share>,
    /// One bit for each [`Doubt`], so that this type stays `Copy`.
    doubts: u32,
}

impl CpuFigure {
    /// Why its reading has low confidence. There are none if it has high confidence.
    pub fn doubts(&self) -> impl Iterator<Item = Doubt> + '_ {
        Doubt::ALL.iter().copied().filter(|doubt| self.doubts >> *doubt as u32 & 1 == 1)
    }
}

/// CPUs that share one rating, such as a hybrid's efficiency cores. Clocks are per CPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CoreGroup {
    /// The processor's name, and on a hybrid the type of core.
    pub name: String,
    /// The kernel's numbers for them.
    pub cpus: Vec<usize>,
    /// The middle of their sustained clocks.
    pub measured: Option<Mhz>,
    /// What each counts for.
    pub rated: Option<Mhz>,
    /// What each source says of them.
    pub claims: Vec<Claim>,
}

impl Figure {
    pub(super) fn new(report: Report) -> Self {
        Self { report }
    }

    /// The CPU total for Nomad's `cpu_total_compute`; `None` with no measurement and no credible claim.
    pub fn total(&self) -> Option<Mhz> {
        self.report.assessment.total_compute_mhz
    }

    /// What the total rests on. With no measurement it is nominal, whatever was asked for.
    pub fn basis(&self) -> Basis {
        self.report.assessment.basis
    }

    /// The key of this kind of machine, which identical nodes share.
    pub fn kind(&self) -> &str {
        self.report.assessment.machine.kind.as_deref().unwrap_or_default()
    }

    /// The total on each basis.
    pub fn totals(&self) -> Totals {
        self.report.assessment.totals
    }

    /// Whether the total rests on a measurement that truehz trusts. If not, [`Self::warnings`] says why.
    pub fn is_confident(&self) -> bool {
        self.report.assessment.is_confident()
    }

    /// The CPUs that are counted, in order of id.
    pub fn cpus(&self) -> impl Iterator<Item = CpuFigure> + '_ {
        self.report.assessment.cpus.iter().map(|cpu| CpuFigure {
            id: cpu.id.into(),
            measured: cpu.measured_mhz,
            rated: cpu.rated_mhz,
            work: cpu.work_mhz,
            shares: cpu.shares(),
            peak: cpu.peak_mhz,
            variation: cpu.spread,
            doubts: cpu.doubts.iter().fold(0, |bits, doubt| bits | 1 << *doubt as u32),
        })
    }

    /// The groups of cores, in order of their first CPU.
    pub fn core_groups(&self) -> impl Iterator<Item = CoreGroup> + '_ {
        self.report.assessment.groups.iter().enumerate().map(|(index, group)| CoreGroup {
            name: group.name.clone(),
            cpus: group.cpus.iter().map(usize::from).collect(),
            measured: group.measured_mhz,
            rated: group.rated_mhz,
            claims: self.report.assessment.claims_of(index).to_vec(),
        })
    }

    /// Each gives a cause, then the remedy.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.coded_warnings().iter().map(|warning| warning.message.as_str())
    }

    /// The same warnings, each with its code.
    pub fn coded_warnings(&self) -> &[Warning] {
        &self.report.assessment.warnings
    }

    /// The whole report, as `truehz --format json` prints it.
    pub fn to_json(&self) -> String {
        text::json(&self.report)
    }
}
