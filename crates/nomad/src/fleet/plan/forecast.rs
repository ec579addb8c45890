//! The CPU that one node will offer once `truehz apply` has run there and Nomad has restarted. Pure functions.

use anyhow::{Context, Result, bail};
use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::rating::{Basis, Confidence, Policy, Scale, Tolerance};
use truehz_core::sheet::{Comparison, Entry, Outcome, Ratings, Sheet};
use truehz_probe::measurement::WORK_VERSION;
use truehz_probe::units::Mhz;

use crate::decide::{Candidate, Rules, decide};
use crate::fleet::Node;
use crate::scheduler::{Capacity, Holding};
use crate::stored::drop_in::Found;
use crate::stored::hardware::Fit;
use crate::stored::record::{Record, StoredTotal};

/// What the operator means to run on the nodes.
pub enum PlannedChange<'a> {
    Apply(Rerating<'a>),
    Remove,
    /// The same on nodes where the total that someone had set by hand is gone too. No API tells whether it is.
    RemoveAll,
}

/// The options of `apply` that change. One that is `None` or off stays as each node has it.
#[derive(Clone, Copy, Default)]
pub struct Rerating<'a> {
    pub sheet: Option<&'a Sheet>,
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
    /// What others of its kind read, in the sheet or the survey. It has no reading of its own.
    Kind,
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
const NO_CPUS: &str = "Nomad does not say how many CPUs it has";

/// What a change does to the `truehz.*` keys of a node's meta.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum MetaChange {
    None,
    Added,
    Rerated,
    Removed,
}

pub(super) struct Forecast {
    pub capacity: Capacity,
    pub origin: Origin,
    pub meta: MetaChange,
    /// The total before any scale. `None` for a total that `--scale` does not change.
    pub unscaled_mhz: Option<f64>,
}

impl Forecast {
    fn unchanged(node: &Node, now: &Capacity) -> Self {
        let is_detected = node.record.is_none() && node.detected_mhz == Some(now.total_mhz);
        let origin = if is_detected { Origin::Detected } else { Origin::Operator };
        Self { capacity: now.clone(), origin, meta: MetaChange::None, unscaled_mhz: None }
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

/// How many CPUs `apply` will count, within the node's cpuset and quota. `held` is what its jobs hold.
fn counted_cpus(node: &Node, held: Holding) -> Result<f64> {
    if let Some(record) = &node.record {
        return record.counted_cpus(node.cpus).context(NO_CPUS);
    }
    let online = node.cpus.context(NO_CPUS)?;
    let Some(survey) = &node.survey else { return Ok(online as f64) };
    let seen = survey.cpus_by_label.values().fold(0, |sum: u64, cpus| sum.saturating_add(*cpus as u64));
    // Nomad keeps the survey's task off the cores that the agent and other jobs reserve. `apply` counts those too.
    let withheld = held.cores.saturating_add(online.saturating_sub(node.reservable_cpus));
    let in_cpuset = if seen == 0 { online } else { online.min(seen.saturating_add(withheld)) } as f64;
    Ok(survey.quota_cpus.map_or(in_cpuset, |quota| quota.min(in_cpuset)))
}

/// What one run of `apply` would rate each CPU at, before the scale.
struct Rated {
    mhz_per_cpu: Mhz,
    origin: Origin,
    sheet: Option<Outcome>,
    /// The entry, if the rating is taken from one.
    entry: Option<Ratings>,
}

impl Rerating<'_> {
    fn policy_of(&self, node: &Node) -> Result<Policy> {
        let old = node.policy();
        let of_sheet = self.sheet.and_then(|sheet| sheet.basis);
        let of_node = node.record.is_some().then_some(old.basis);
        let basis = self.basis.or(of_node).or(of_sheet).unwrap_or_default();
        if let Some(sheet) = of_sheet
            && sheet != basis
        {
            bail!(
                "it is on the {basis} basis and the sheet is on {sheet}, so `apply` would fail. Give --basis {sheet}"
            );
        }
        Ok(Policy { basis, scale: self.scale.unwrap_or(old.scale), ..old })
    }

    /// What a node that has no reading of its own would get, if it is as fast as its kind.
    fn rate_by_kind(&self, node: &Node, basis: Basis) -> Result<Rated> {
        let entry = self.sheet.and_then(|sheet| node.entry_in(sheet));
        let of_entry = entry.and_then(|entry| value_of(entry, node));
        let mhz_per_cpu = of_entry.or(node.kinds_reading.on(basis)).with_context(|| {
            format!("truehz has no confident reading of it on the {basis} basis. Give a --survey that has one")
        })?;
        let entry = if of_entry.is_some() { entry.map(|entry| entry.mhz_per_cpu.clone()) } else { None };
        Ok(Rated { mhz_per_cpu, origin: Origin::Kind, sheet: entry.as_ref().map(|_| Outcome::Adopted), entry })
    }

    /// Without a survey, a node is taken to read what it has stored.
    fn rate(&self, node: &Node, basis: Basis) -> Result<Rated> {
        let held = node.held_on(basis);
        let surveyed = node.survey.as_ref().and_then(|survey| survey.confident.on(basis));
        let Some(reading) = surveyed.or(held.as_ref().map(|held| held.mhz_per_cpu)) else {
            return self.rate_by_kind(node, basis);
        };
        let origin = if surveyed.is_some() { Origin::Survey } else { Origin::Stored };
        let own = |sheet| Rated { mhz_per_cpu: reading, origin, sheet, entry: None };
        let held_entry = held.as_ref().and_then(|held| held.entry.clone());

        let Some(sheet) = self.sheet else {
            // The node goes on using the sheet that it has, which the plan was not given.
            let Some(on_entry) = held.filter(|held| held.entry.is_some()) else { return Ok(own(None)) };
            if reading.distance_from(on_entry.mhz_per_cpu) < -self.tolerance.on(basis) {
                return Ok(own(Some(Outcome::Slower)));
            }
            return Ok(Rated {
                mhz_per_cpu: on_entry.mhz_per_cpu,
                origin: Origin::Stored,
                sheet: Some(Outcome::Adopted),
                entry: held_entry,
            });
        };
        if node.kind_key.is_none() {
            bail!("its kind of machine is not known, and so neither is its entry in the sheet. Give --survey");
        }
        if sheet.fault(&node.entry_keys()).is_some() {
            bail!("its entry in the sheet cannot be read. `truehz sheet show` says why");
        }
        let mut outcome = Outcome::NoEntry;
        if let Some(entry) = node.entry_in(sheet) {
            let value = value_of(entry, node).context(
                "its entry has several types of core, and Nomad does not say how many of each the node has. Give \
                 --survey",
            )?;
            let tolerance = self.tolerance.on(basis);
            outcome =
                Comparison { entry, value, reading: Some(reading), is_confident: true, held: held.as_ref(), tolerance }
                    .outcome(false);
            if outcome.is_adopted() {
                let entry = Some(entry.mhz_per_cpu.clone());
                return Ok(Rated { mhz_per_cpu: value, origin: Origin::Sheet, sheet: Some(outcome), entry });
            }
        }
        if surveyed.is_none() && held_entry.is_some() {
            bail!("this sheet has no entry near the one that it holds, so its own reading will decide. Give --survey");
        }
        Ok(own(Some(outcome)))
    }

    /// Gives `apply`'s own decision what a run on the node would give it.
    fn rerated(&self, node: &Node, now: &Capacity, held: Holding) -> Result<(Forecast, Option<Mhz>)> {
        if node.record.is_some() && !node.is_in_force() {
            bail!(NOT_IN_FORCE);
        }
        let policy = self.policy_of(node)?;
        let rated = self.rate(node, policy.basis)?;
        let cpus = counted_cpus(node, held)?;
        let per_cpu = policy.scale.apply(rated.mhz_per_cpu).context(NO_CPUS)?;
        let old = node.stored();
        let total = match old {
            // The meta has only a mean that is cut to whole MHz, from which the total cannot be worked out exactly.
            Some(old) if old.policy.scale == policy.scale && node.stored_rating() == Some(rated.mhz_per_cpu) => {
                old.total
            }
            // Half a MHz makes up for a hybrid's mean, which is rounded to kHz.
            _ => Mhz::new(per_cpu.get() * cpus + if cpus.fract() == 0.0 { 0.5 } else { 0.0 })
                .and_then(Mhz::truncated)
                .context(NO_CPUS)?,
        };
        let rules = Rules { tolerance: self.tolerance.on(policy.basis), ..Rules::default() };
        let stored = StoredTotal {
            total,
            per_cpu: per_cpu.truncated(),
            nominal: old.and_then(|old| old.nominal),
            basis: policy.basis,
            confidence: Confidence::High,
            fingerprint: old.map(|old| old.fingerprint.clone()).unwrap_or_default(),
            sheet: rated.entry,
            work_version: (policy.basis == Basis::Work).then_some(WORK_VERSION),
            policy,
        };
        let candidate = Candidate { stored, sheet: rated.sheet };
        let found = node.record.clone().map_or(Found::Absent, Found::Whole);
        let decision = decide(&found, &Fit::Same, Some(&candidate), Some(&candidate), rules);
        let new = decision.stored.context("`apply` would store no total there")?;

        let meta = match old {
            None => MetaChange::Added,
            Some(old) if old.total == new.total && old.policy == new.policy => MetaChange::None,
            Some(_) => MetaChange::Rerated,
        };
        let forecast = Forecast {
            capacity: now.with_total(new.total.whole()),
            origin: if decision.reason.keeps_stored() { Origin::Stored } else { rated.origin },
            meta,
            unscaled_mhz: Some(rated.mhz_per_cpu.get() * cpus),
        };
        Ok((forecast, new.per_cpu))
    }

    fn forecast(&self, node: &Node, now: &Capacity, held: Holding) -> Result<Forecast> {
        let (mut forecast, per_cpu) = match node.stored() {
            Some(stored) if stored.basis == Basis::Override => (Forecast::unchanged(node, now), stored.per_cpu),
            _ => self.rerated(node, now, held)?,
        };
        let has_shim =
            node.record.as_ref().is_some_and(|record| record.extras.per_core) || (self.per_core && node.can_use_shim());
        if has_shim && let Some(per_cpu) = per_cpu {
            forecast.capacity.set_core_speed(per_cpu.whole());
        }
        Ok(forecast)
    }
}

/// The forecast for `apply --remove`: back to a total that was set by hand, if that counts, or else to what Nomad detects.
fn without_truehz(node: &Node, now: &Capacity, counts_hand_set: bool) -> Result<Forecast> {
    let Some(Record { extras, labels, .. }) = &node.record else {
        return Ok(Forecast::unchanged(node, now));
    };
    if node.basis() != Some(Basis::Override) && !node.is_in_force() {
        bail!(NOT_IN_FORCE);
    }
    // The shim hides what Nomad detects, so `apply` notes that in the meta.
    let detected = if extras.per_core { labels.detected_mhz } else { node.detected_mhz }.context(NOT_DETECTED)?;
    let (mut capacity, origin) = match labels.overrides_mhz {
        Some(by_hand) if counts_hand_set => (now.with_total(by_hand), Origin::Operator),
        _ => (now.with_detected(detected), Origin::Detected),
    };
    if extras.per_core {
        capacity.set_core_speed(detected / now.cpus.context(NO_CPUS)?);
    }
    Ok(Forecast { capacity, origin, meta: MetaChange::Removed, unscaled_mhz: None })
}

impl PlannedChange<'_> {
    /// `held` is what the node's jobs hold.
    pub(super) fn forecast(&self, node: &Node, now: &Capacity, held: Holding) -> Result<Forecast> {
        if let Some(error) = &node.error {
            bail!("it could not be read: {}", error.replace(&node.id, "ID"));
        }
        match self {
            Self::Apply(rerating) => rerating.forecast(node, now, held),
            Self::Remove => without_truehz(node, now, true),
            Self::RemoveAll => without_truehz(node, now, false),
        }
    }

    /// The forecast for a node that the operator will not touch. If it holds an entry, it reads the sheet at its next boot.
    /// That may be months away, so a higher total is not counted on.
    pub(super) fn outside_selection(&self, node: &Node, now: &Capacity, held: Holding) -> Result<Forecast> {
        if let Self::Apply(Rerating { sheet: Some(sheet), tolerance, .. }) = *self
            && node.stored().is_some_and(|stored| stored.sheet.is_some() && Some(stored.basis) == sheet.basis)
            && node.entry_in(sheet).is_some_and(|entry| !node.holds(entry))
        {
            let at_boot =
                Rerating { sheet: Some(sheet), tolerance, ..Rerating::default() }.forecast(node, now, held)?;
            if at_boot.capacity.total_mhz < now.total_mhz {
                return Ok(Forecast { unscaled_mhz: None, ..at_boot });
            }
        }
        Ok(Forecast::unchanged(node, now))
    }
}
