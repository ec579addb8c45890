//! What can be wrong with a node or a cluster, and the checks that need only one node.

use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, VariantArray};
use truehz_core::host::{brand, instance};
use truehz_core::rating::{Basis, QEMU_MHZ};
use truehz_core::sheet::{Entry, Sheet};

use super::Node;
use crate::DetectedFrom;
use crate::detect::OLD_FALLBACK_MHZ;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, VariantArray, Display, strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Flag {
    Unread,
    Zero,
    Fallback,
    Placeholder,
    Outlier,
    Mismeasured,
    PerCore,
    Burstable,
    OffSheet,
    NotOnSheet,
    Slow,
    OverAllocated,
    Unmeasured,
    MixedBases,
    MixedScales,
}

impl Flag {
    /// Whether it is about the cluster as a whole, and not about one node.
    pub fn is_of_cluster(self) -> bool {
        matches!(self, Self::MixedBases | Self::MixedScales)
    }
}

/// Whether the total is known to be no real measure of the node.
pub(super) fn of_total(node: &Node) -> Option<Flag> {
    if node.error.is_some() {
        return Some(Flag::Unread);
    }
    let total = node.total_compute_mhz?;
    let is_as_detected = node.detected_mhz.is_none_or(|detected| detected == total) && node.record.is_none();
    let really_has_that_clock =
        node.kind.as_deref().and_then(brand::clock).is_some_and(|clock| clock.whole() == QEMU_MHZ);
    let is_qemus = node.cpus.map(|cpus| cpus * QEMU_MHZ) == Some(total) && !really_has_that_clock;
    match node.detected_source {
        _ if total == 0 => Some(Flag::Zero),
        Some(DetectedFrom::Fallback) | None if total == OLD_FALLBACK_MHZ && is_as_detected => Some(Flag::Fallback),
        Some(DetectedFrom::SmbiosCurrent) if is_as_detected && is_qemus => Some(Flag::Placeholder),
        _ => None,
    }
}

/// A speed above the total's keeps a job for all cores out, by however little. One below only undercharges, and is
/// flagged where it can be put right, which it cannot where it comes from cpufreq.
pub(super) fn has_wrong_core_speed(node: &Node, tolerance: f64) -> bool {
    let (Some(detected), Some(total)) = (node.detected_mhz, node.total_compute_mhz) else { return false };
    let is_too_low = (detected as f64) < total as f64 * (1.0 - tolerance) && node.can_use_shim();
    !node.core_speeds.is_empty() && (detected > total || is_too_low)
}

pub(super) fn is_over_allocated(node: &Node) -> bool {
    node.is_ready()
        && node.capacity().zip(node.allocated_mhz).is_some_and(|(capacity, allocated)| !capacity.fits(allocated))
}

/// Whether a survey gave no reading for a node that takes jobs.
pub(super) fn is_unmeasured(node: &Node) -> bool {
    node.is_schedulable() && node.survey.as_ref().is_some_and(|survey| survey.error.is_some())
}

/// Whether the total rests on a clock that the instance holds only while it has CPU credits.
pub(super) fn counts_on_burst(node: &Node) -> bool {
    node.instance_type.as_deref().is_some_and(instance::is_burstable) && node.basis() != Some(Basis::Override)
}

fn is_on(node: &Node, entry: &Entry) -> bool {
    let Some(total) = node.total_compute_mhz else { return false };
    let all_cpus = |mhz: truehz_probe::units::Mhz| mhz.whole().saturating_mul(node.cpus.unwrap_or(0));
    if entry.mhz_per_cpu.single().and_then(|mhz| node.policy().scale.apply(mhz)).map(all_cpus) == Some(total) {
        return true;
    }
    // A hybrid's total, or one under a quota, cannot be worked out from here. Its meta tells what it rests on.
    node.is_in_force() && node.holds(entry)
}

pub(super) fn against_sheet(node: &Node, sheet: &Sheet) -> Option<Flag> {
    if node.basis() == Some(Basis::Override) {
        return None;
    }
    match node.entry_in(sheet) {
        Some(entry) => (!is_on(node, entry)).then_some(Flag::OffSheet),
        None => Some(Flag::NotOnSheet),
    }
}
