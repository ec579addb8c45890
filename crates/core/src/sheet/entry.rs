//! One kind's entry in a sheet, and how much weight it carries.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_probe::stats::lower_median;
use truehz_probe::units::Mhz;

use crate::rating::ALL_CORES;

/// An entry is established once it has this many readings.
pub(super) const ENOUGH_READINGS: u64 = 3;
/// A value that is this many times too small or too large has lost or gained a digit.
pub(super) const MISTYPED_FACTOR: f64 = 6.0;
/// The ratings that a sheet accepts. Work in reference MHz can be twice the clock.
pub(crate) const SANE_MHZ: std::ops::RangeInclusive<u64> = 100..=20_000;

/// MHz per CPU, by the label of each group of cores. A machine that is no hybrid has the one label `all`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Figures")]
pub struct Ratings(pub BTreeMap<String, Mhz>);

impl Ratings {
    pub fn for_all(mhz: Mhz) -> Self {
        Self([(ALL_CORES.into(), mhz)].into())
    }

    pub fn of(&self, label: &str) -> Option<Mhz> {
        self.0.get(label).or(self.0.get(ALL_CORES)).copied()
    }

    /// The one rating of a kind that is no hybrid.
    pub fn single(&self) -> Option<Mhz> {
        if self.0.len() == 1 { self.0.get(ALL_CORES).copied() } else { None }
    }
}

/// `2400`, or `efficiency=3000, performance=4000`. Drop-ins store this.
impl fmt::Display for Ratings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.single() {
            Some(mhz) => mhz.fmt(f),
            None => {
                f.write_str(&self.0.iter().map(|(label, mhz)| format!("{label}={mhz}")).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl FromStr for Ratings {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rating = |part: &str| {
            let (label, mhz) = part.split_once('=').unwrap_or((ALL_CORES, part));
            let mhz = mhz
                .trim()
                .parse()
                .ok()
                .filter(|mhz| SANE_MHZ.contains(mhz) && crate::stored::sheet::is_key(label.trim()))?;
            Some((label.trim().to_owned(), Mhz::from_whole(mhz)?))
        };
        let ratings = text.split(',').map(rating).collect::<Option<_>>();
        ratings.map(Self).ok_or("give the whole MHz of one CPU, from 100 to 20000, or LABEL=MHZ,LABEL=MHZ for a hybrid")
    }
}

/// One kind. Nodes take `mhz_per_cpu`. The rest is its evidence, as means over the CPUs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Entry {
    pub name: Option<String>,
    pub mhz_per_cpu: Ratings,
    pub clock_mhz: Option<Mhz>,
    pub work_mhz: Option<Mhz>,
    pub lowest_mhz: Option<Mhz>,
    pub highest_mhz: Option<Mhz>,
    pub readings: Option<u64>,
}

/// How much weight an entry carries.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Authority {
    /// It rests on one or two readings.
    Provisional,
    /// It rests on three readings or more.
    Established,
    /// A person set it: it has no readings, or its value lies outside their range.
    Chosen,
}

/// A rating that most nodes reach: the lower quartile. Nodes that are beyond the tolerance below the median keep their
/// own rating anyway, so they are left out first.
pub fn agreed(ratings: impl IntoIterator<Item = Mhz>, tolerance: f64) -> Option<Mhz> {
    let mut ratings: Vec<Mhz> = ratings.into_iter().collect();
    ratings.sort_unstable();
    let median = *ratings.get(ratings.len() / 2)?;
    ratings.retain(|rating| rating.distance_from(median) >= -tolerance);
    Some(ratings[(ratings.len() - 1) / 4])
}

impl Entry {
    /// Combines the entries that several nodes of one kind would each make alone.
    pub(super) fn combined(all: &[Self], tolerance: f64) -> Self {
        let mut by_label: BTreeMap<&String, Vec<Mhz>> = BTreeMap::new();
        for (label, mhz) in all.iter().flat_map(|one| &one.mhz_per_cpu.0) {
            by_label.entry(label).or_default().push(*mhz);
        }
        let ratings = by_label.into_iter().filter_map(|(label, all)| Some((label.clone(), agreed(all, tolerance)?)));
        Self {
            name: all.iter().find_map(|one| one.name.clone()),
            mhz_per_cpu: Ratings(ratings.collect()),
            clock_mhz: lower_median(all.iter().filter_map(|one| one.clock_mhz)),
            work_mhz: lower_median(all.iter().filter_map(|one| one.work_mhz)),
            lowest_mhz: all.iter().filter_map(|one| one.lowest_mhz).min(),
            highest_mhz: all.iter().filter_map(|one| one.highest_mhz).max(),
            readings: Some(all.len() as u64),
        }
    }

    /// Whether the readings could have given this value. Their range is of means over the CPUs, and a sheet does not say
    /// how many CPUs of each type a hybrid has, so its ratings need only span a part of the range.
    fn fits_its_readings(&self) -> bool {
        let (Some(lowest), Some(highest)) = (self.lowest_mhz, self.highest_mhz) else { return true };
        let ratings = || self.mhz_per_cpu.0.values();
        ratings().any(|mhz| *mhz <= highest)
            && ratings().any(|mhz| *mhz >= lowest)
            && ratings().all(|mhz| mhz.is_within_factor(MISTYPED_FACTOR, lowest) || (lowest..=highest).contains(mhz))
    }

    pub fn authority(&self) -> Authority {
        match self.readings {
            _ if !self.fits_its_readings() => Authority::Chosen,
            None => Authority::Chosen,
            Some(ENOUGH_READINGS..) => Authority::Established,
            Some(_) => Authority::Provisional,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mhz(value: impl Into<f64>) -> truehz_probe::units::Mhz {
        truehz_probe::units::Mhz::new(value.into()).unwrap()
    }

    #[test]
    fn the_agreed_rating_is_the_lower_quartile_of_the_sound_nodes() {
        let agreed_of = |ratings: &[u32]| agreed(ratings.iter().copied().map(mhz), 0.15).map(Mhz::whole);
        assert_eq!(agreed_of(&[3450, 3650, 3600, 3600, 3500, 3600, 3600, 3550, 3750, 3500]), Some(3500));
        assert_eq!(agreed_of(&[1500, 3000, 3050]), Some(3000));
        assert_eq!(agreed_of(&[3000, 3050, 9000]), Some(3000));
        assert_eq!(agreed_of(&[]), None);
    }

    #[test]
    fn authority_follows_the_evidence() {
        use Authority::*;
        for (value, readings, wanted) in [
            ("2000", Some(2), Provisional),
            ("2100", Some(3), Established),
            ("2000", None, Chosen),
            ("1900", Some(12), Chosen),
            ("big=2250,little=1800", Some(3), Established),
            ("big=2250,little=180", Some(3), Chosen),
        ] {
            let lowest_mhz = Some(mhz(2000));
            let highest_mhz = Some(mhz(2100));
            let entry =
                Entry { mhz_per_cpu: value.parse().unwrap(), lowest_mhz, highest_mhz, readings, ..Entry::default() };
            assert_eq!(entry.authority(), wanted, "{value}");
        }
    }
}
