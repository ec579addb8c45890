//! A node's record: its CPU total and what that rests on. The drop-in holds it, and Nomad shows it as the node's meta.

use std::collections::BTreeMap;

use truehz_core::rating::{Basis, Confidence, Policy, Scale};
use truehz_core::sheet::{Ratings, StoredRating};
use truehz_probe::units::Mhz;

use super::hardware::{Fit, Hardware};
use super::meta::{self, Key, Meta};
use super::{hardware, policy};
use crate::detect::Shimmed;

pub(super) const FORMAT: u64 = 1;

/// A CPU total and what it rests on: the part of the record that stays the same from boot to boot.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredTotal {
    pub total: Mhz,
    pub per_cpu: Option<Mhz>,
    pub nominal: Option<Mhz>,
    pub basis: Basis,
    pub confidence: Confidence,
    pub fingerprint: String,
    pub policy: Policy,
    /// The sheet's entry, if the total was taken from one.
    pub sheet: Option<Ratings>,
    /// Only on the work basis.
    pub work_version: Option<u32>,
}

impl StoredTotal {
    /// The per-CPU rating without any `--scale`, so that it can be compared with a reading.
    pub(crate) fn unscaled_rating(&self) -> Option<Mhz> {
        self.policy.scale.undo(self.per_cpu?)
    }
}

/// The part of the record that follows each run's options, without changing the total.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extras {
    pub per_core: bool,
    /// By the keys below `truehz.gpu.`.
    pub gpus: BTreeMap<String, String>,
}

/// The part of the record that only describes the machine. A change here needs no restart of Nomad.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    pub kind: Option<String>,
    pub former_kind: Option<String>,
    pub hardware: Option<String>,
    /// The reading that this node added to its sheet's entry.
    pub vote: Option<Mhz>,
    /// The total that Nomad would detect by itself. It is stored only with the dmidecode shim, which hides it.
    pub detected_mhz: Option<u64>,
    /// The total that an earlier file of Nomad's sets, and that would hold again without the drop-in.
    pub overrides_mhz: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub stored: StoredTotal,
    pub extras: Extras,
    pub labels: Labels,
}

impl Record {
    /// A value that is missing or wrong gets its default.
    fn parse(meta: &Meta, total: Mhz) -> Option<Self> {
        let text = |key| meta.get(key).map(str::to_owned);
        let basis = meta.get(Key::Basis).map_or(Ok(Basis::default()), str::parse).ok()?;
        let scale = meta.parsed(Key::Scale).unwrap_or(Scale::ONE);
        // Release 0.2 recorded no vote, so a node that holds an entry from then may be the one that published it.
        let is_from_before_votes = meta.get(Key::Sheet).is_some() && meta.get(Key::Vote).is_none();
        Some(Self {
            stored: StoredTotal {
                total,
                per_cpu: meta.mhz(Key::MhzPerCpu),
                nominal: meta.mhz(Key::NominalMhz),
                basis,
                confidence: meta.parsed(Key::Confidence).unwrap_or(Confidence::Low),
                fingerprint: text(Key::Fingerprint).unwrap_or_default(),
                policy: meta.get(Key::Policy).and_then(policy::parse).unwrap_or(Policy {
                    basis,
                    scale,
                    ..Policy::default()
                }),
                sheet: meta.parsed(Key::Sheet),
                work_version: meta.parsed(Key::WorkVersion),
            },
            extras: Extras { per_core: meta.get(Key::PerCore).is_some(), gpus: meta.gpus() },
            labels: Labels {
                kind: text(Key::Kind),
                former_kind: text(Key::FormerKind),
                hardware: text(Key::Hardware),
                vote: meta.mhz(if is_from_before_votes { Key::MhzPerCpu } else { Key::Vote }),
                detected_mhz: meta.parsed(Key::DetectedMhz),
                overrides_mhz: meta.parsed(Key::OverridesMhz),
            },
        })
    }

    /// `None` if a value that every drop-in has is missing or wrong.
    pub(super) fn of_drop_in(meta: &Meta, total: Mhz) -> Option<Self> {
        let has_all = [Key::Basis, Key::Confidence, Key::Fingerprint].into_iter().all(|key| meta.get(key).is_some());
        let is_whole = has_all
            && meta.parsed::<u64>(Key::Format).is_some()
            && meta.get(Key::Policy).and_then(policy::parse).is_some();
        if is_whole { Self::parse(meta, total) } else { None }
    }

    /// The record that a node's agent has loaded, if truehz has rated the node. `nomads_total` is what Nomad schedules by.
    pub(crate) fn of_node(meta: &Meta, nomads_total: Option<u64>, cpus: Option<u64>) -> Option<Self> {
        let per_cpu = meta.mhz(Key::MhzPerCpu)?;
        let mut record = Self::parse(meta, per_cpu)?;
        // The meta has no total, only a mean that is cut to whole MHz. So Nomad's total is the stored one if it is that close.
        let cpus = record.counted_cpus(cpus).unwrap_or(1.0);
        let estimate = per_cpu.times(cpus)?;
        let is_close = |total: &Mhz| (total.get() - estimate.get()).abs() <= cpus + 1.0;
        record.stored.total = nomads_total.and_then(Mhz::from_whole).filter(is_close).unwrap_or(estimate);
        Some(record)
    }

    /// Whether Nomad schedules by the stored total.
    pub(crate) fn is_in_force(&self, nomads_total: u64) -> bool {
        self.stored.total.whole() == nomads_total
    }

    /// How many CPUs the total is for, before any quota.
    pub fn cpu_count(&self) -> Option<usize> {
        hardware::cpu_count(self.labels.hardware.as_ref()?, self.stored.policy.cpus.as_ref())
    }

    pub(crate) fn fit(&self, now: &Hardware) -> Fit {
        now.fit(&self.stored.fingerprint, self.labels.hardware.as_deref())
    }

    /// Whether the machine now has fewer CPUs than the total counts, after its cpuset and quota.
    pub(crate) fn counts_more_cpus_than(&self, now: &Hardware) -> bool {
        // The first release did not describe the hardware. Its rating per CPU is cut to whole MHz.
        let at_least = self.stored.per_cpu.map(|per_cpu| self.stored.total.get() / (per_cpu.get() + 1.0));
        self.counted_cpus(None).or(at_least).is_some_and(|before| now.nodes_cpus < before)
    }

    /// How many CPUs the total counts. A quota makes it a fraction. `nodes_cpus` serves where the record does not say.
    pub(crate) fn counted_cpus(&self, nodes_cpus: Option<u64>) -> Option<f64> {
        let described = self
            .labels
            .hardware
            .as_ref()
            .and_then(|facts| hardware::counted_cpus(facts, self.stored.policy.cpus.as_ref()));
        described.or(nodes_cpus.map(|cpus| cpus as f64))
    }

    /// The unscaled rating, if it is one of high confidence on this basis.
    pub(crate) fn held_on(&self, basis: Basis) -> Option<StoredRating> {
        if self.stored.confidence != Confidence::High
            || self.stored.policy.basis != basis
            || self.stored.basis == Basis::Override
        {
            return None;
        }
        Some(StoredRating { mhz_per_cpu: self.stored.unscaled_rating()?, entry: self.stored.sheet.clone() })
    }

    /// What the dmidecode shim tells Nomad, if the record asks for the shim.
    pub(crate) fn shimmed(&self) -> Option<Shimmed> {
        if !self.extras.per_core {
            return None;
        }
        Some(Shimmed { total: self.stored.total, mhz_per_core: self.stored.per_cpu? })
    }

    pub(super) fn to_meta(&self) -> serde_json::Map<String, serde_json::Value> {
        let Self { stored, extras, labels } = self;
        let own = [
            (Key::Format, Some(FORMAT.to_string())),
            (Key::Basis, Some(stored.basis.to_string())),
            (Key::Confidence, Some(stored.confidence.to_string())),
            (Key::MhzPerCpu, stored.per_cpu.map(|mhz| mhz.to_string())),
            (Key::NominalMhz, stored.nominal.map(|mhz| mhz.to_string())),
            (Key::Fingerprint, Some(stored.fingerprint.clone())),
            (Key::Policy, Some(policy::to_text(&stored.policy))),
            (Key::Scale, (stored.policy.scale != Scale::ONE).then(|| stored.policy.scale.to_string())),
            (Key::Sheet, stored.sheet.as_ref().map(Ratings::to_string)),
            (Key::WorkVersion, stored.work_version.map(|version| version.to_string())),
            (Key::Kind, labels.kind.clone()),
            (Key::FormerKind, labels.former_kind.clone()),
            (Key::Vote, labels.vote.map(|mhz| mhz.to_string()).or(stored.sheet.as_ref().map(|_| "none".into()))),
            (Key::Hardware, labels.hardware.clone()),
            (Key::DetectedMhz, labels.detected_mhz.map(|mhz| mhz.to_string())),
            (Key::OverridesMhz, labels.overrides_mhz.map(|mhz| mhz.to_string())),
            (Key::PerCore, extras.per_core.then(|| "true".into())),
        ];
        let own = own.into_iter().filter_map(|(key, value)| Some((key.in_full(), value?.into())));
        let gpus = extras.gpus.iter().map(|(key, value)| (meta::gpu_key_in_full(key), value.clone().into()));
        own.chain(gpus).collect()
    }
}
