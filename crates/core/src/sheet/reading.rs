//! What one machine measured by itself, and whether that may count for its kind.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use truehz_probe::measurement::{Load, WORK_VERSION};
use truehz_probe::units::Mhz;

use super::entry::SANE_MHZ;
use super::{Entry, Ratings};
use crate::assessment::Assessment;
use crate::rating::{Basis, Totals};
use crate::rating::{LONGEST_KEY, is_key};

/// A machine must count more than this part of its CPUs. With fewer of them busy, turbo gives each a higher clock.
const ENOUGH_CPUS: f64 = 0.75;

/// One machine's own measurement, wherever its total came from.
#[derive(Clone, Debug)]
pub struct Reading {
    /// From [`entry_keys`].
    pub keys: Vec<String>,
    pub name: Option<String>,
    pub groups: Vec<GroupReading>,
    pub online_cpus: usize,
    pub is_assumed: bool,
    pub is_throttled: bool,
}

/// One group of cores in a [`Reading`]. Clocks are per CPU.
#[derive(Clone, Debug)]
pub struct GroupReading {
    pub label: String,
    pub cpus: usize,
    pub clock: Option<Mhz>,
    /// Its rating on each basis on which the confidence is high.
    pub confident: Totals,
}

/// The keys under which a machine looks for its entry, in order. It writes only under the first.
///
/// Heavy load lowers the clock, so such readings have an entry of their own. `former_kind` is the key that release 0.2
/// gave the machine, where that differs.
pub fn entry_keys(kind: &str, former_kind: Option<&str>, load: Load) -> Vec<String> {
    let mut keys = Vec::new();
    if load != Load::Light {
        let (name, digest) = kind.rsplit_once('-').unwrap_or((kind, ""));
        let end = format!("-{load}-{digest}");
        keys.push(name.chars().take(LONGEST_KEY.saturating_sub(end.len())).chain(end.chars()).collect());
    }
    keys.push(kind.to_owned());
    keys.extend(former_kind.map(str::to_owned));
    keys
}

fn mean<'a>(
    groups: impl IntoIterator<Item = &'a GroupReading>,
    value: impl Fn(&GroupReading) -> Option<Mhz>,
) -> Option<Mhz> {
    Mhz::mean_over_cpus(groups.into_iter().map(|group| (value(group), group.cpus)))
}

impl Reading {
    pub fn of(assessment: &Assessment) -> Result<Self> {
        const NO_KIND: &str =
            "it is from a truehz that did not record the kind of machine. Make the report again, or give a capture";
        let machine = &assessment.machine;
        let kind = machine.kind.as_deref().filter(|kind| is_key(kind)).context(NO_KIND)?;
        let former_kind = machine.former_kind.as_deref().filter(|kind| is_key(kind));
        let method = assessment.measurement.as_ref().context("it has no measurement")?;
        let mut groups = Vec::new();
        for row in &assessment.groups {
            let mut confident = row.confident;
            if assessment.work_version != Some(WORK_VERSION) {
                confident.work_mhz = None;
            }
            groups.push(GroupReading {
                label: row.label.clone().context(NO_KIND)?,
                cpus: row.count,
                clock: row.measured_mhz,
                confident,
            });
        }
        Ok(Self {
            keys: entry_keys(kind, former_kind, method.load.unwrap_or_default()),
            name: machine.kind_name.clone(),
            groups,
            online_cpus: machine.online_cpus,
            is_assumed: method.assumed,
            is_throttled: assessment.is_throttled,
        })
    }

    /// What some ratings give this machine, as a mean over its CPUs.
    pub(super) fn mean_of(&self, ratings: &Ratings) -> Option<Mhz> {
        mean(&self.groups, |group| ratings.of(&group.label))
    }

    /// Its rating on a basis as a mean over the CPUs, if the confidence is high.
    pub fn mean_on(&self, basis: Basis) -> Option<Mhz> {
        if self.is_assumed { None } else { mean(&self.groups, |group| group.confident.on(basis)) }
    }

    fn check_fit(&self) -> Result<()> {
        let counted: f64 = self.groups.iter().map(|group| group.cpus as f64).sum();
        ensure!(!self.is_assumed, "its clock was assumed, not measured");
        ensure!(!self.is_throttled, "its CPUs are throttled");
        ensure!(
            counted > self.online_cpus as f64 * ENOUGH_CPUS,
            "it counts too few of the machine's CPUs: a sheet needs more than three quarters"
        );
        Ok(())
    }

    /// The entry that this reading would make alone. Every path into a sheet goes through this.
    pub fn entry(&self, basis: Basis) -> Result<Entry> {
        self.check_fit()?;
        let unconfident = if basis == Basis::Work {
            "its work was not measured, or has low confidence. A report has work only if that was asked for"
        } else {
            "its measurement has low confidence"
        };
        let mut by_label: BTreeMap<&String, Vec<&GroupReading>> = BTreeMap::new();
        for group in &self.groups {
            by_label.entry(&group.label).or_default().push(group);
        }
        let mut ratings = Ratings::default();
        for (label, groups) in by_label {
            let rating = mean(groups, |group| group.confident.on(basis)).context(unconfident)?;
            ensure!(
                SANE_MHZ.contains(&rating.whole()),
                "its rating is outside the 100 to 20000 MHz that a sheet holds"
            );
            ratings.0.insert(label.clone(), rating);
        }
        Ok(Entry {
            name: self.name.clone(),
            mhz_per_cpu: ratings,
            clock_mhz: mean(&self.groups, |group| group.clock),
            work_mhz: self.mean_on(Basis::Work),
            readings: self.mean_on(basis).into_iter().collect(),
            ..Entry::default()
        })
    }
}
