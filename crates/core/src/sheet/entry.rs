//! One kind's entry in a sheet, and how much weight it carries.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;
use truehz_probe::stats::lower_median;
use truehz_probe::units::Mhz;

use crate::assessment::Authority;
use crate::rating::ALL_CORES;

/// An entry is established once it has this many readings.
pub(super) const ENOUGH_READINGS: u64 = 3;
/// An entry lists at most this many readings, and then takes no more votes.
pub(super) const MOST_READINGS: usize = 9;
/// A value that is this many times too small or too large has lost or gained a digit.
pub(crate) const MISTYPED_FACTOR: f64 = 6.0;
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
            let mhz =
                mhz.trim().parse().ok().filter(|mhz| SANE_MHZ.contains(mhz) && crate::rating::is_key(label.trim()))?;
            Some((label.trim().to_owned(), Mhz::from_whole(mhz)?))
        };
        let ratings = text.split(',').map(rating).collect::<Option<_>>();
        ratings.map(Self).ok_or("give the whole MHz of one CPU, from 100 to 20000, or LABEL=MHZ,LABEL=MHZ for a hybrid")
    }
}

/// One kind. Nodes take `mhz_per_cpu`. The rest is its evidence, as means over the CPUs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub name: Option<String>,
    pub mhz_per_cpu: Ratings,
    /// Whether a person set `mhz_per_cpu`.
    pub is_chosen: bool,
    pub clock_mhz: Option<Mhz>,
    pub work_mhz: Option<Mhz>,
    /// Each node's own rating, lowest first.
    pub readings: Vec<Mhz>,
    /// How many more there were: in a rebuild from many nodes, or in format 1, which kept only the lowest and the highest.
    pub unlisted_readings: u64,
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

/// At most [`MOST_READINGS`] of some sorted readings, from the lowest to the highest.
fn evenly_spaced(sorted: &[Mhz]) -> Vec<Mhz> {
    if sorted.len() <= MOST_READINGS {
        return sorted.to_vec();
    }
    (0..MOST_READINGS).map(|step| sorted[step * (sorted.len() - 1) / (MOST_READINGS - 1)]).collect()
}

impl Entry {
    /// Combines the entries that several nodes of one kind would each make alone.
    pub(super) fn combined(all: &[Self], tolerance: f64) -> Self {
        let mut by_label: BTreeMap<&String, Vec<Mhz>> = BTreeMap::new();
        for (label, mhz) in all.iter().flat_map(|one| &one.mhz_per_cpu.0) {
            by_label.entry(label).or_default().push(*mhz);
        }
        let ratings = by_label.into_iter().filter_map(|(label, all)| Some((label.clone(), agreed(all, tolerance)?)));
        let mut readings: Vec<Mhz> = all.iter().flat_map(|one| &one.readings).copied().collect();
        readings.sort_unstable();
        let listed = evenly_spaced(&readings);
        Self {
            name: all.iter().find_map(|one| one.name.clone()),
            mhz_per_cpu: Ratings(ratings.collect()),
            clock_mhz: lower_median(all.iter().filter_map(|one| one.clock_mhz)),
            work_mhz: lower_median(all.iter().filter_map(|one| one.work_mhz)),
            unlisted_readings: (readings.len() - listed.len()) as u64,
            readings: listed,
            is_chosen: false,
        }
    }

    pub fn reading_count(&self) -> u64 {
        self.unlisted_readings.saturating_add(self.readings.len() as u64)
    }

    pub fn authority(&self) -> Authority {
        match self.reading_count() {
            _ if self.is_chosen => Authority::Chosen,
            ENOUGH_READINGS.. => Authority::Established,
            _ => Authority::Provisional,
        }
    }

    /// What a sound machine of this kind reads, if there are enough readings to say. Health is judged against this.
    ///
    /// `value` is the entry's rating as a mean over the machine's CPUs. It stands for readings that gave it and are not listed.
    pub fn usual_reading(&self, value: Option<Mhz>, tolerance: f64) -> Option<Mhz> {
        if self.readings.len() as u64 >= ENOUGH_READINGS {
            agreed(self.readings.iter().copied(), tolerance)
        } else if self.authority() == Authority::Established {
            value
        } else {
            None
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
    fn a_long_list_keeps_its_count_its_ends_and_its_lower_quartile() {
        let alone = |reading: u32| Entry {
            mhz_per_cpu: Ratings::for_all(mhz(reading)),
            readings: vec![mhz(reading)],
            ..Entry::default()
        };
        let entry = Entry::combined(&(3000..=3400).map(alone).collect::<Vec<_>>(), 0.15);
        assert_eq!((entry.reading_count(), entry.readings[0], entry.readings[8]), (401, mhz(3000), mhz(3400)));
        assert_eq!([entry.mhz_per_cpu.single(), entry.usual_reading(None, 0.15)], [Some(mhz(3100)); 2]);
    }
}
