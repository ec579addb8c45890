//! What a report adds to a sheet.

use std::collections::BTreeMap;

use super::{GroupRow, Report};
use crate::model::measurement::WORK_VERSION;
use crate::model::units::Mhz;
use crate::rating::Basis;
use crate::sheet::{Figures, Reading};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(crate) enum NotReading {
    #[error("it is from a truehz that did not record the kind of machine. Make the report again, or give a capture")]
    NoKind,
    #[error("its figure is an operator's override")]
    Override,
    #[error("its figure came from a sheet")]
    FromSheet,
    #[error("its clock was assumed")]
    Assumed,
    #[error("it has no measurement")]
    NotMeasured,
    #[error("it has no reading of this release's workload")]
    NoWork,
    #[error("its reading is unsure")]
    Unsure,
}

pub(super) fn mean(groups: &[&GroupRow], figure: impl Fn(&GroupRow) -> Option<Mhz>) -> Option<Mhz> {
    let sum = Mhz::sum(groups.iter().map(|group| figure(group)?.times(group.count as f64)))?;
    let count = groups.iter().try_fold(0u64, |count, group| count.checked_add(group.count as u64))?;
    Mhz::from_whole(sum.whole().checked_div(count)?)
}

impl Report {
    /// Whether the machine's own reading on a basis is sure, whatever the figure rests on.
    pub(crate) fn is_sure_on(&self, basis: Basis) -> bool {
        self.kinds.iter().all(|group| group.sure.on(basis).is_some())
    }

    fn obstacle(&self, basis: Basis) -> Option<NotReading> {
        if self.basis == Basis::Override {
            Some(NotReading::Override)
        } else if self.is_on_sheet() {
            Some(NotReading::FromSheet)
        } else if self.is_assumed() {
            Some(NotReading::Assumed)
        } else if self.measurement.is_none() {
            Some(NotReading::NotMeasured)
        } else if basis == Basis::Work && self.work_version != Some(WORK_VERSION) {
            Some(NotReading::NoWork)
        } else {
            None
        }
    }

    pub(crate) fn reading(&self, basis: Basis) -> Result<Reading, NotReading> {
        let kind = self.machine.kind.clone().ok_or(NotReading::NoKind)?;
        if let Some(obstacle) = self.obstacle(basis) {
            return Err(obstacle);
        }
        let mut by_label: BTreeMap<String, Vec<&GroupRow>> = BTreeMap::new();
        for group in &self.kinds {
            by_label.entry(group.label.clone().ok_or(NotReading::NoKind)?).or_default().push(group);
        }
        let mut figures = Figures::default();
        for (label, groups) in by_label {
            figures.0.insert(label, mean(&groups, |group| group.sure.on(basis)).ok_or(NotReading::Unsure)?);
        }
        Ok(Reading {
            kind,
            name: self.machine.kind_name.clone(),
            figures,
            mhz_per_cpu: self.mean_per_cpu(|group| group.sure.on(basis)).ok_or(NotReading::Unsure)?,
            clock: self.mean_per_cpu(|group| group.measured_mhz),
            work: self.mean_per_cpu(|group| group.sure.work_mhz).filter(|_| self.work_version == Some(WORK_VERSION)),
        })
    }
}
