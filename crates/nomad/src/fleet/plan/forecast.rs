//! The CPU that one node will offer once `truehz apply` has run there and Nomad has restarted. Pure functions.

use anyhow::{Context, Result, bail};
use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::rating::{Basis, Scale, Tolerance};
use truehz_core::sheet::{Comparison, Entry, Sheet};
use truehz_probe::units::Mhz;

use crate::fleet::Node;
use crate::scheduler::Capacity;
use crate::stored::record::Record;

/// What the operator means to run on the nodes.
pub enum Change {
    Apply(Rerating),
    Remove,
}

/// The options of `apply` that change. One that is `None` or off stays as each node has it.
#[derive(Default)]
pub struct Rerating {
    pub sheet: Option<Sheet>,
    pub basis: Option<Basis>,
    pub scale: Option<Scale>,
    pub per_core: bool,
    pub tolerance: Tolerance,
}

/// Where a node's planned total comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// Its kind's entry in the sheet.
    Sheet,
    /// Its own reading in the survey.
    Survey,
    /// The rating that it has stored.
    Stored,
    /// A value that an operator set by hand.
    Operator,
    /// What Nomad detects by itself.
    Detected,
}

// Reasons why a node's total after the change cannot be told.
const NOT_IN_FORCE: &str = "its total is not the one that truehz stored there. `truehz status` on the node says why";
const NOT_DETECTED: &str =
    "Nomad does not say what it would detect there. `truehz apply --remove --check` on the node does";

pub(super) struct Forecast {
    pub capacity: Capacity,
    pub origin: Origin,
    /// The node's `truehz.mhz_per_cpu` afterwards.
    pub mhz_per_cpu: Option<Mhz>,
    /// The total before any scale. `None` for a total that `--scale` does not change.
    pub unscaled_mhz: Option<f64>,
}

impl Forecast {
    pub(super) fn unchanged(node: &Node, now: &Capacity) -> Self {
        let is_detected = node.record.is_none() && node.detected_mhz == Some(now.total_mhz);
        let origin = if is_detected { Origin::Detected } else { Origin::Operator };
        Self {
            capacity: now.clone(),
            origin,
            mhz_per_cpu: node.stored().and_then(|stored| stored.per_cpu),
            unscaled_mhz: None,
        }
    }
}

/// What an entry gives the node, as a mean over its CPUs.
fn value_of(entry: &Entry, node: &Node) -> Option<Mhz> {
    let ratings = &entry.mhz_per_cpu;
    if let Some(for_all) = ratings.single() {
        return Some(for_all);
    }
    if node.holds(entry) {
        return node.stored_rating();
    }
    let groups = &node.survey.as_ref()?.cpus_by_label;
    let sum = Mhz::sum(groups.iter().map(|(label, cpus)| ratings.of(label)?.times(*cpus as f64)))?;
    sum.times(1.0 / groups.values().map(|cpus| *cpus as f64).sum::<f64>())
}

impl Rerating {
    fn basis_of(&self, node: &Node) -> Result<Basis> {
        let of_sheet = self.sheet.as_ref().and_then(|sheet| sheet.basis);
        let of_node = node.basis().map(|_| node.policy().basis);
        let basis = self.basis.or(of_node).or(of_sheet).unwrap_or_default();
        match of_sheet {
            Some(sheet) if sheet != basis => bail!(
                "it is on the {basis} basis and the sheet is on {sheet}, so `apply` would fail. Give --basis {sheet}"
            ),
            _ => Ok(basis),
        }
    }

    fn scale_of(&self, node: &Node) -> Scale {
        self.scale.unwrap_or(node.policy().scale)
    }

    /// The node's per-CPU rating afterwards, before the scale. It follows the rules of `apply`.
    fn rating(&self, node: &Node) -> Result<(Mhz, Origin)> {
        let basis = self.basis_of(node)?;
        let tolerance = self.tolerance.on(basis);
        let held = node.held_on(basis);
        let surveyed = node.survey.as_ref().and_then(|survey| survey.confident.on(basis));
        let mut without_reading = format!(
            "it has no confident reading on the {basis} basis, and no entry in a sheet. Give --survey or --sheet"
        );
        if self.sheet.as_ref().is_some_and(|sheet| sheet.fault(&node.entry_keys()).is_some()) {
            bail!("its entry in the sheet cannot be read. `truehz sheet show` says why");
        }
        if let Some(entry) = self.sheet.as_ref().and_then(|sheet| node.entry_in(sheet)) {
            let value = value_of(entry, node).context("its entry has several types of core, and Nomad does not say how many of each the node has. Give --survey")?;
            let reading = surveyed.or(held.as_ref().map(|held| held.mhz_per_cpu));
            let comparison = Comparison { entry, value, reading, is_confident: true, held: held.as_ref(), tolerance };
            if comparison.outcome(false).is_adopted() {
                return Ok((value, Origin::Sheet));
            }
            without_reading =
                "its entry is far from the rating that it has, so its own reading will decide. Give --survey".into();
        }
        // With another sheet, a rating from the old one no longer counts.
        let stored = held.as_ref().filter(|held| held.entry.is_none() || self.sheet.is_none());
        let Some(stored) = stored else { return surveyed.map(|mhz| (mhz, Origin::Survey)).context(without_reading) };
        // A node measures again when its options change, unless its sheet gives the rating.
        let measures_again = self.scale_of(node) != node.policy().scale && stored.entry.is_none();
        match surveyed {
            Some(mhz) if measures_again || !mhz.is_within(tolerance, stored.mhz_per_cpu) => Ok((mhz, Origin::Survey)),
            _ => Ok((stored.mhz_per_cpu, Origin::Stored)),
        }
    }

    /// The forecast for a node whose total no operator has fixed.
    fn rerated(&self, node: &Node, now: &Capacity) -> Result<Forecast> {
        if node.record.is_some() && !node.is_in_force() {
            bail!(NOT_IN_FORCE);
        }
        let (rating, origin) = self.rating(node)?;
        let scale = self.scale_of(node);
        let counted = match &node.record {
            Some(record) => record.counted_cpus(node.cpus),
            None => node.cpus.map(|cpus| cpus as f64),
        };
        let (per_cpu, cpus) = scale.apply(rating).zip(counted).context(NOT_DETECTED)?;
        let stays = node.stored_rating() == Some(rating) && scale == node.policy().scale;
        // Half a MHz makes up for a hybrid's mean, which is rounded to kHz.
        let exact = per_cpu.get() * cpus + if cpus.fract() == 0.0 { 0.5 } else { 0.0 };
        let total_mhz = if stays { now.total_mhz } else { Mhz::new(exact).map_or(0, Mhz::whole) };
        Ok(Forecast {
            capacity: now.with_total(total_mhz),
            origin,
            mhz_per_cpu: per_cpu.truncated(),
            unscaled_mhz: Some(rating.get() * cpus),
        })
    }

    fn forecast(&self, node: &Node, now: &Capacity) -> Result<Forecast> {
        let is_fixed = node.basis() == Some(Basis::Override);
        let mut forecast = if is_fixed { Forecast::unchanged(node, now) } else { self.rerated(node, now)? };
        let has_shim =
            node.record.as_ref().is_some_and(|record| record.extras.per_core) || (self.per_core && node.can_use_shim());
        if has_shim && let Some(per_cpu) = forecast.mhz_per_cpu {
            forecast.capacity.set_core_speed(per_cpu.whole());
        }
        Ok(forecast)
    }
}

/// The forecast for `apply --remove`: back to a total that was set by hand, or else to what Nomad detects.
fn without_truehz(node: &Node, now: &Capacity) -> Result<Forecast> {
    let Some(Record { extras, labels, .. }) = &node.record else {
        return Ok(Forecast::unchanged(node, now));
    };
    if node.basis() != Some(Basis::Override) && !node.is_in_force() {
        bail!(NOT_IN_FORCE);
    }
    // The shim hides what Nomad detects, so `apply` notes that in the meta.
    let has_shim = extras.per_core;
    let detected = if has_shim { labels.detected_mhz } else { node.detected_mhz };
    let (total_mhz, origin) = match labels.overrides_mhz {
        Some(by_hand) => (by_hand, Origin::Operator),
        None => (detected.context(NOT_DETECTED)?, Origin::Detected),
    };
    let mut capacity = now.with_total(total_mhz);
    if has_shim {
        let (detected, cpus) = detected.zip(now.cpus).context(NOT_DETECTED)?;
        capacity.set_core_speed(detected / cpus);
    }
    Ok(Forecast { capacity, origin, mhz_per_cpu: None, unscaled_mhz: None })
}

impl Change {
    pub(super) fn forecast(&self, node: &Node, now: &Capacity) -> Result<Forecast> {
        if let Some(error) = &node.error {
            bail!("it could not be read: {}", error.replace(&node.id, "ID"));
        }
        match self {
            Self::Apply(rerating) => rerating.forecast(node, now),
            Self::Remove => without_truehz(node, now),
        }
    }
}
