//! From many nodes' readings to the figure that they agree on.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Entry, Figures, Sheet};
use crate::model::stats::lower_median;
use crate::model::units::Mhz;

/// What one node surely measured, on the sheet's basis.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    pub kind: String,
    pub name: Option<String>,
    pub figures: Figures,
    /// These three are means over the CPUs.
    pub mhz_per_cpu: Mhz,
    pub clock: Option<Mhz>,
    pub work: Option<Mhz>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Change {
    Added,
    /// The new readings are within the tolerance, so the figure stays.
    Kept,
    Replaced,
}

/// A figure that most nodes reach: the lower quartile. Nodes that are beyond the tolerance below the middle one keep
/// their own figure anyway, so they do not pull the others down.
pub(crate) fn agreed(figures: impl IntoIterator<Item = Mhz>, tolerance: f64) -> Option<Mhz> {
    let mut figures: Vec<Mhz> = figures.into_iter().collect();
    figures.sort_unstable();
    let middle = *figures.get(figures.len() / 2)?;
    figures.retain(|figure| figure.distance_from(middle) >= -tolerance);
    Some(figures[(figures.len() - 1) / 4])
}

impl Entry {
    /// Of one kind's readings.
    pub(crate) fn of(readings: &[&Reading], tolerance: f64) -> Self {
        let mut by_label: BTreeMap<&String, Vec<Mhz>> = BTreeMap::new();
        for (label, mhz) in readings.iter().flat_map(|reading| &reading.figures.0) {
            by_label.entry(label).or_default().push(*mhz);
        }
        let figures = by_label.into_iter().filter_map(|(label, all)| Some((label.clone(), agreed(all, tolerance)?)));
        Self {
            name: readings.iter().find_map(|reading| reading.name.clone()),
            mhz_per_cpu: Figures(figures.collect()),
            clock_mhz: lower_median(readings.iter().filter_map(|reading| reading.clock)),
            work_mhz: lower_median(readings.iter().filter_map(|reading| reading.work)),
            lowest_mhz: readings.iter().map(|reading| reading.mhz_per_cpu).min(),
            highest_mhz: readings.iter().map(|reading| reading.mhz_per_cpu).max(),
            readings: Some(readings.len() as u64),
        }
    }

    fn is_borne_out_by(&self, fresh: &Self, tolerance: f64) -> bool {
        fresh
            .mhz_per_cpu
            .0
            .iter()
            .all(|(label, mhz)| self.mhz_per_cpu.of(label).is_some_and(|old| mhz.is_within(tolerance, old)))
    }
}

impl Sheet {
    /// Takes in readings, and tells what became of each of their kinds. An entry that they bear out is not touched,
    /// except to learn its work.
    pub(crate) fn absorb(&mut self, readings: &[Reading], tolerance: f64) -> BTreeMap<String, Change> {
        let mut by_kind: BTreeMap<&String, Vec<&Reading>> = BTreeMap::new();
        readings.iter().for_each(|reading| by_kind.entry(&reading.kind).or_default().push(reading));
        let mut changes = BTreeMap::new();
        for (kind, readings) in by_kind {
            let fresh = Entry::of(&readings, tolerance);
            let change = match self.entries.get_mut(kind) {
                Some(old) if old.is_borne_out_by(&fresh, tolerance) => {
                    old.work_mhz = old.work_mhz.or(fresh.work_mhz);
                    Change::Kept
                }
                Some(old) => {
                    *old = Entry { name: old.name.take().or(fresh.name), ..fresh };
                    Change::Replaced
                }
                None => {
                    self.entries.insert(kind.clone(), fresh);
                    Change::Added
                }
            };
            changes.insert(kind.clone(), change);
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::mhz;

    fn agreed_of(figures: &[u32]) -> Option<u64> {
        agreed(figures.iter().copied().map(mhz), 0.15).map(Mhz::whole)
    }

    #[test]
    fn it_is_the_lower_quartile_of_the_sound_nodes() {
        assert_eq!(agreed_of(&[3450, 3650, 3600, 3600, 3500, 3600, 3600, 3550, 3750, 3500]), Some(3500));
        assert_eq!(agreed_of(&[1500, 3000, 3050]), Some(3000));
        assert_eq!(agreed_of(&[3000, 3050, 9000]), Some(3000));
        assert_eq!(agreed_of(&[]), None);
    }
}
