//! The report on one machine, as plain data.

mod rows;

use std::collections::BTreeSet;

pub use rows::{Authority, CpuRow, Expected, GroupRow, MachineRow, Method, SheetRow, SmbiosCounts, Top};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{As, DefaultOnError, Same, VecSkipError};
use truehz_probe::units::{Mhz, Share};

use crate::advice::{Advice, Problem};
use crate::causes::Limit;
use crate::rating::{self, Basis, Claim, Confidence, Totals};
use crate::text::printable;
use crate::warning::Warning;

/// All that truehz concludes about one machine. Unknown is null, never 0.
///
/// A saved report holds all of it, so the same code serves a machine and a report on one.
// A later release may write names and codes that this one does not know. Those are passed over.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Assessment {
    /// The release of truehz that made the report.
    pub version: Option<String>,
    /// When the measurement was taken, in RFC 3339. A replay keeps it.
    pub date: Option<String>,
    /// From `--label`.
    pub label: Option<String>,
    /// The CPU total for a scheduler.
    pub total_compute_mhz: Option<Mhz>,
    #[serde(deserialize_with = "As::<DefaultOnError>::deserialize")]
    pub basis: Basis,
    pub confidence: Confidence,
    /// The factor of `--scale`, which is in the CPU total and in `rated_mhz` only. Null without one.
    pub scale: Option<f64>,
    pub totals: Totals,
    /// With an operator's own value: the measured total above (positive) or below it, as a fraction.
    pub measured_from_override: Option<f64>,
    /// Null without `--expect`.
    pub expected: Option<Expected>,
    #[serde(flatten)]
    pub top: Top,
    /// Whether some CPUs run far below their base clock, or a governor holds them at their lowest.
    #[serde(default, rename = "throttled")]
    pub is_throttled: bool,
    /// Null unless a sheet was given.
    pub sheet: Option<SheetRow>,
    /// Of the workload behind `work_mhz`. Null where work was not measured.
    pub work_version: Option<u32>,
    pub machine: MachineRow,
    pub measurement: Option<Method>,
    /// The groups of cores.
    #[serde(rename = "kinds")]
    pub groups: Vec<GroupRow>,
    /// The CPUs that are counted.
    pub cpus: Vec<CpuRow>,
    /// In the order of the groups.
    #[serde(deserialize_with = "As::<VecSkipError<Same>>::deserialize")]
    pub claims: Vec<Claim>,
    /// What holds these CPUs down. The confirmed ones come first.
    #[serde(default, deserialize_with = "As::<VecSkipError<Same>>::deserialize")]
    pub limits: Vec<Limit>,
    #[serde(deserialize_with = "As::<VecSkipError<Same>>::deserialize")]
    pub warnings: Vec<Warning>,
}

impl Assessment {
    /// Whether the number of its CPUs is certain.
    pub fn counts_cpus(&self) -> bool {
        self.machine.pasted.as_ref().is_none_or(|pasted| pasted.counts_cpus)
    }

    pub fn why_no_total(&self) -> &'static str {
        if !self.counts_cpus() {
            "the paste does not show how many CPUs there are"
        } else if self.measurement.is_none() {
            "nothing was measured, and the machine reports no credible clock"
        } else if self.basis == Basis::Work {
            "the clock was measured, but work was not"
        } else {
            "the measurement cannot be used, and the machine reports no credible clock"
        }
    }

    /// The total, if it may be used. With `is_strict`, one of low confidence may not.
    pub fn usable_total(&self, is_strict: bool) -> Result<Mhz, Problem> {
        let total = self
            .total_compute_mhz
            .ok_or_else(|| Advice::GiveTotal.for_cause(format!("no CPU total: {}", self.why_no_total())))?;
        if is_strict && !self.is_confident() {
            return Err(Advice::Strict.for_cause("the confidence is low"));
        }
        Ok(total)
    }

    /// What each CPU counts for in the total, as a mean in whole MHz.
    pub fn mhz_per_cpu(&self) -> Option<Mhz> {
        self.mean_per_cpu(|group| group.rated_mhz)
    }

    /// What was measured for a basis, as a mean over the CPUs, whatever its confidence. For the nominal basis that is the clock.
    pub fn reading_per_cpu(&self, basis: Basis) -> Option<Mhz> {
        let clock = self.mean_per_cpu(|group| group.measured_mhz);
        match basis {
            Basis::Work => self.mean_per_cpu(|group| group.work_mhz),
            Basis::Delivered => {
                let steal = Share::mean(self.cpus.iter().filter_map(|cpu| cpu.steal_share)).unwrap_or_default();
                clock?.times(1.0 - steal.get())
            }
            _ => clock,
        }
    }

    /// Whether the total may be relied on. An assumed clock counts, since the operator gave it.
    pub fn is_confident(&self) -> bool {
        self.confidence != Confidence::Low
    }

    /// The names of its processors, each once.
    pub fn processor(&self) -> String {
        let mut seen = BTreeSet::new();
        let names: Vec<&str> =
            self.groups.iter().map(|group| &*group.model).filter(|name| seen.insert(*name)).collect();
        printable(&names.join(" + "))
    }

    /// The claims about the group with this index.
    pub fn claims_of(&self, group: usize) -> &[Claim] {
        let start_of = |group| self.claims.partition_point(|claim| claim.kind < group);
        &self.claims[start_of(group)..start_of(group + 1)]
    }

    /// The clock that the machine states for the group with this index.
    pub fn stated_mhz(&self, group: usize) -> Option<Mhz> {
        rating::stated_clock(self.claims_of(group))
    }

    /// The base clock that the machine states, as a mean over the CPUs.
    pub fn base_mhz(&self) -> Option<Mhz> {
        let of_group = |index| rating::lowest_base(self.claims_of(index));
        Mhz::mean_over_cpus(self.groups.iter().enumerate().map(|(index, group)| (of_group(index), group.count)))
    }

    /// How far the measured clocks together are above (positive) or below the stated ones, as a fraction.
    pub fn distance_from_stated(&self) -> Option<f64> {
        let stated = self.groups.iter().enumerate().map(|(index, group)| (self.stated_mhz(index), group.count));
        Some(self.mean_per_cpu(|group| group.measured_mhz)?.distance_from(Mhz::mean_over_cpus(stated)?))
    }

    pub fn is_assumed(&self) -> bool {
        self.measurement.as_ref().is_some_and(|method| method.assumed)
    }

    /// The mean over the CPUs of a value that each group has, in whole MHz.
    pub fn mean_per_cpu(&self, value: impl Fn(&GroupRow) -> Option<Mhz>) -> Option<Mhz> {
        Mhz::mean_over_cpus(self.groups.iter().map(|group| (value(group), group.count)))
    }

    pub fn is_on_sheet(&self) -> bool {
        self.sheet.as_ref().is_some_and(|sheet| sheet.adopted)
    }
}
