//! How the first nodes of a kind settle its entry. A pure function.

use truehz_probe::units::Mhz;

use super::Authority;
use super::entry::{Entry, MOST_READINGS, Ratings, agreed};
use crate::rating::Basis;

/// On the work basis, readings agree with an entry only within this part of the tolerance. Sound nodes there use up the
/// whole tolerance, so an entry that is even a little above the fastest of them would lose the slowest.
const WORK_AGREEMENT: f64 = 1.0 / 3.0;

/// How near a reading must be to an entry's value to agree with it, as a fraction of that.
pub(super) fn margin(basis: Basis, tolerance: f64) -> f64 {
    if basis == Basis::Work { tolerance * WORK_AGREEMENT } else { tolerance }
}

/// Some ratings, each multiplied by a factor.
fn scaled(ratings: &Ratings, factor: f64) -> Option<Ratings> {
    let scale = |(label, mhz): (&String, &Mhz)| Some((label.clone(), mhz.times(factor)?.rounded_to(1.0)?));
    ratings.0.iter().map(scale).collect::<Option<_>>().map(Ratings)
}

/// A majority can be found only among readings that are all listed.
fn takes_votes(entry: &Entry) -> bool {
    !entry.is_chosen && entry.unlisted_readings == 0 && entry.readings.len() < MOST_READINGS
}

/// The rating of the majority, if the entry is established and most of its readings disagree with `value`.
fn overruling(entry: &Entry, value: Mhz, margin: f64) -> Option<Mhz> {
    let disagreeing = entry.readings.iter().filter(|reading| !reading.is_within(margin, value)).count();
    let is_overruled = entry.authority() == Authority::Established && disagreeing * 2 > entry.readings.len();
    if is_overruled { agreed(entry.readings.iter().copied(), margin) } else { None }
}

/// Whether the readings cannot have given the entry's value, so that a person must have typed it.
fn is_edited(entry: &Entry, value: Mhz, margin: f64) -> bool {
    if entry.mhz_per_cpu.single().is_some() {
        return !entry.readings.contains(&value) || overruling(entry, value, margin).is_some_and(|most| most != value);
    }
    // A hybrid's readings are means over its types of core, so its value need only lie among them.
    let is_all = |is_beyond: fn(f64) -> bool| entry.readings.iter().all(|mhz| is_beyond(value.distance_from(*mhz)));
    is_all(|distance| distance > 0.01) || is_all(|distance| distance < -0.01)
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
    margin: f64,
) -> Option<Entry> {
    let Some(entry) = entry else { return Some(own.clone()) };
    if !takes_votes(entry) || earlier_vote.is_some_and(|vote| entry.readings.contains(&vote)) {
        return None;
    }
    // Nodes that lacked a type of core must not keep the entry from those that have it.
    let Some(value) = mean_of(&entry.mhz_per_cpu) else {
        let ratings = own.mhz_per_cpu.0.clone().into_iter().chain(entry.mhz_per_cpu.0.clone());
        return Some(Entry { mhz_per_cpu: Ratings(ratings.collect()), ..own.clone() });
    };

    if is_edited(entry, value, margin) {
        return None;
    }

    let reading = *own.readings.first()?;
    let mut entry = entry.clone();
    entry.readings.push(reading);
    entry.readings.sort_unstable();
    if let Some(majority) = overruling(&entry, value, margin) {
        entry.mhz_per_cpu = scaled(&own.mhz_per_cpu, majority.get() / reading.get())?;
        entry.clock_mhz = own.clock_mhz;
        entry.work_mhz = own.work_mhz;
    }
    Some(entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(readings: &[u64]) -> Entry {
        let mut entry = None;
        for reading in readings.iter().map(|mhz| Mhz::from_whole(*mhz).unwrap()) {
            let own = Entry { mhz_per_cpu: Ratings::for_all(reading), readings: vec![reading], ..Entry::default() };
            entry = with_vote(entry.as_ref(), &own, None, Ratings::single, 0.15).or(entry);
        }
        entry.unwrap()
    }

    #[test]
    fn the_entry_follows_the_majority_of_the_first_nine() {
        for (readings, wanted) in [
            (&[1650, 2400][..], "1650 provisional"),
            (&[1650, 2400, 2450], "2400 established"),
            (&[3000, 2450, 2400], "2400 established"),
            (&[2500, 1200, 2400], "2500 established"),
            (&[1700, 1750, 2900, 2900], "1700 established"),
            (&[1700, 1750, 2900, 2950, 2900], "2900 established"),
            (&[2450, 1700, 3500], "2450 established"),
            (&[2500, 2500, 2500, 2500, 2500, 1200, 1200, 1200, 1200, 1200, 1200, 1200], "2500 established"),
        ] {
            let entry = after(readings);
            assert_eq!(format!("{} {}", entry.mhz_per_cpu, entry.authority()), wanted, "{readings:?}");
        }
    }

    #[test]
    fn a_value_that_the_readings_did_not_give_takes_no_vote() {
        let own = after(&[2900]);
        for (readings, typed) in [(&[2900][..], 2300), (&[2900; 3], 2300), (&[1700, 2900, 2900], 1700)] {
            let entry = Entry { mhz_per_cpu: Ratings::for_all(Mhz::from_whole(typed).unwrap()), ..after(readings) };
            assert_eq!(with_vote(Some(&entry), &own, None, Ratings::single, 0.15), None, "{readings:?}");
        }
    }

    #[test]
    fn five_sound_nodes_among_the_first_nine_win_in_any_order() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let sound = rng.usize(5..=9);
            let wrong = |rng: &mut fastrand::Rng| if rng.bool() { rng.u64(800..2400) } else { rng.u64(3700..5000) };
            let mut readings: Vec<u64> =
                (0..9).map(|index| if index < sound { rng.u64(2900..=3100) } else { wrong(&mut rng) }).collect();
            rng.shuffle(&mut readings);
            let entry = after(&readings);
            assert!((2900..=3100).contains(&entry.mhz_per_cpu.single().unwrap().whole()), "{readings:?}: {entry:?}");
            readings.extend([800; 20]);
            assert_eq!(after(&readings), entry, "a tenth node changes nothing");
        }
    }
}
