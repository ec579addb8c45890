//! How the first nodes of a kind settle its entry. A pure function.
//!
//! An entry that is still provisional has at most two readings, so its `lowest_mhz` and `highest_mhz` hold them all.

use truehz_probe::units::Mhz;

use super::entry::ENOUGH_READINGS;
use super::{Authority, Entry, Ratings, agreed};
use crate::rating::Basis;

/// On the work basis, readings confirm an entry only within this part of the tolerance. Sound nodes there use up the whole
/// tolerance, so an entry that is even a little above the fastest of them would lose the slowest.
const WORK_AGREEMENT: f64 = 1.0 / 3.0;

/// How near each other readings must be.
#[derive(Clone, Copy)]
pub(super) struct Margins {
    /// To confirm the entry's value.
    confirming: f64,
    /// To count as readings of sound nodes.
    tolerance: f64,
}

impl Margins {
    pub(super) fn new(basis: Basis, tolerance: f64) -> Self {
        Self { confirming: if basis == Basis::Work { tolerance * WORK_AGREEMENT } else { tolerance }, tolerance }
    }
}

/// The node's own ratings, scaled so that their mean over its CPUs becomes `mean`.
fn scaled_to(own: &Entry, mean: Mhz) -> Option<Ratings> {
    let factor = mean.get() / own.lowest_mhz?.get();
    let scaled = |(label, mhz): (&String, &Mhz)| Some((label.clone(), mhz.times(factor)?.rounded_to(1.0)?));
    own.mhz_per_cpu.0.iter().map(scaled).collect::<Option<_>>().map(Ratings)
}

/// The entry after the third reading. `value` is its rating so far, as a mean over the CPUs.
fn settled(entry: Entry, value: Mhz, readings: [Mhz; 3], own: &Entry, margins: Margins) -> Option<Entry> {
    if readings.iter().filter(|reading| reading.is_within(margins.confirming, value)).count() >= 2 {
        return Some(entry);
    }
    let winner = agreed(readings, margins.confirming)?;
    let replaced =
        Entry { mhz_per_cpu: scaled_to(own, winner)?, clock_mhz: own.clock_mhz, work_mhz: own.work_mhz, ..entry };
    if readings.iter().filter(|reading| reading.is_within(margins.tolerance, winner)).count() >= 2 {
        return Some(replaced);
    }
    // No two agree, so the vote stays open. The slowest reading is dropped, since most faults make a node slower.
    Some(Entry { lowest_mhz: Some(winner), readings: Some(ENOUGH_READINGS - 1), ..replaced })
}

/// The entry with this node's reading added, or `None` if the node has nothing to add.
///
/// `own` is the entry that the node would make alone, and `earlier_vote` the reading that it added at an earlier boot.
/// `mean_of` gives the mean of some ratings over the node's CPUs.
pub(super) fn with_vote(
    entry: Option<&Entry>,
    own: &Entry,
    earlier_vote: Option<Mhz>,
    mean_of: impl Fn(&Ratings) -> Option<Mhz>,
    margins: Margins,
) -> Option<Entry> {
    let Some(entry) = entry else { return Some(own.clone()) };
    if entry.authority() == Authority::Chosen {
        return None;
    }
    // Nodes that lacked a type of core must not keep the entry from those that have it.
    let Some(value) = mean_of(&entry.mhz_per_cpu) else {
        let ratings = own.mhz_per_cpu.0.clone().into_iter().chain(entry.mhz_per_cpu.0.clone());
        return Some(Entry { mhz_per_cpu: Ratings(ratings.collect()), ..own.clone() });
    };
    let lowest = entry.lowest_mhz.unwrap_or(value);
    let highest = entry.highest_mhz.unwrap_or(value);
    let has_voted = earlier_vote.is_some_and(|vote| vote == lowest || vote == highest);
    if has_voted || entry.authority() == Authority::Established {
        return None;
    }
    let reading = own.lowest_mhz?;
    let count = entry.readings? + 1;
    let counted = Entry {
        lowest_mhz: Some(lowest.min(reading)),
        highest_mhz: Some(highest.max(reading)),
        readings: Some(count),
        ..entry.clone()
    };
    if count < ENOUGH_READINGS {
        return Some(counted);
    }
    settled(counted, value, [lowest, highest, reading], own, margins).filter(|settled| settled != entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mhz(value: impl Into<f64>) -> truehz_probe::units::Mhz {
        truehz_probe::units::Mhz::new(value.into()).unwrap()
    }

    fn after(readings: &[u32]) -> Entry {
        let mut entry = None;
        for reading in readings.iter().copied().map(mhz) {
            let lowest_mhz = Some(reading);
            let highest_mhz = Some(reading);
            let own = Entry {
                mhz_per_cpu: Ratings::for_all(reading),
                lowest_mhz,
                highest_mhz,
                readings: Some(1),
                ..Entry::default()
            };
            entry =
                with_vote(entry.as_ref(), &own, None, Ratings::single, Margins::new(Basis::Measured, 0.15)).or(entry);
        }
        entry.unwrap()
    }

    #[test]
    fn the_majority_of_three_settles_an_entry() {
        for (readings, wanted) in [
            (&[1650, 2400][..], "1650 provisional"),
            (&[1650, 2400, 2450], "2400 established"),
            (&[3000, 2450, 2400], "2400 established"),
            (&[2500, 1200, 2400], "2500 established"),
            (&[2500, 2450, 2400, 1200, 1200, 1200], "2500 established"),
            (&[2450, 1700, 3500], "2450 provisional"),
            (&[2450, 1700, 3500, 3600], "3500 established"),
        ] {
            let entry = after(readings);
            assert_eq!(format!("{} {}", entry.mhz_per_cpu, entry.authority()), wanted, "{readings:?}");
        }
    }

    #[test]
    fn an_established_entry_is_always_near_two_of_its_readings() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let readings: Vec<u32> = (0..5).map(|_| 50 * rng.u32(20..90)).collect();
            let entry = after(&readings);
            let value = entry.mhz_per_cpu.single().unwrap();
            let near = readings.iter().filter(|reading| mhz(**reading).is_within(0.15, value)).count();
            assert!(entry.authority() == Authority::Provisional || near >= 2, "{readings:?}: {entry:?}");
            assert_ne!(entry.authority(), Authority::Chosen, "{readings:?}");
        }
    }
}
