//! Format 1 of a sheet's entry. It had only the count and the range of its readings, and no mark on a chosen value.

use anyhow::Result;
use toml_edit::Item;
use truehz_probe::units::Mhz;

use super::{evidence, integer, unknown_key};
use crate::sheet::{Entry, MISTYPED_FACTOR, Ratings};

/// The keys that format 2 does not have.
pub(super) const RANGE_KEYS: [&str; 2] = ["lowest_mhz", "highest_mhz"];

/// What format 1 says of an entry's readings.
#[derive(Default)]
pub(super) struct Summary {
    lowest: Option<Mhz>,
    highest: Option<Mhz>,
    count: Option<u64>,
}

impl Summary {
    /// Reads one key that the two formats do not share. `place` is its whole name.
    pub(super) fn take(&mut self, name: &str, place: &str, item: &Item) -> Result<()> {
        const KNOWN: &str = "name, mhz_per_cpu, clock_mhz, work_mhz, lowest_mhz, highest_mhz and readings";
        match name {
            "lowest_mhz" => self.lowest = evidence(place, item)?,
            "highest_mhz" => self.highest = evidence(place, item)?,
            "readings" => self.count = Some(integer(place, Some(item))?.unsigned_abs()),
            _ => return Err(unknown_key(place, KNOWN)),
        }
        Ok(())
    }

    /// Whether the readings could have given these ratings. Their range is of means over the CPUs, so a hybrid's ratings
    /// need only span a part of it.
    fn explains(&self, ratings: &Ratings) -> bool {
        let (Some(lowest), Some(highest)) = (self.lowest, self.highest) else { return true };
        let ratings = || ratings.0.values();
        ratings().any(|mhz| *mhz <= highest)
            && ratings().any(|mhz| *mhz >= lowest)
            && ratings().all(|mhz| mhz.is_within_factor(MISTYPED_FACTOR, lowest) || (lowest..=highest).contains(mhz))
    }

    /// Gives the entry its readings and its mark. Its value and its authority stay.
    pub(super) fn migrate(&self, entry: &mut Entry) {
        entry.is_chosen = self.count.is_none() || !self.explains(&entry.mhz_per_cpu);
        entry.readings = self.lowest.into_iter().chain(self.highest).collect();
        entry.readings.sort_unstable();
        if self.count.unwrap_or(1) == 1 {
            entry.readings.dedup();
        }
        entry.unlisted_readings = self.count.unwrap_or(0).saturating_sub(entry.readings.len() as u64);
    }
}

#[cfg(test)]
mod tests {
    use crate::sheet::Sheet;

    #[test]
    fn every_entry_keeps_its_value_its_authority_and_its_count_through_a_rewrite() {
        for (lines, wanted) in [
            ("mhz_per_cpu = 2000\nreadings = 2", "2000 provisional 2"),
            ("mhz_per_cpu = 2100\nreadings = 3", "2100 established 3"),
            ("mhz_per_cpu = 2000", "2000 chosen 2"),
            ("mhz_per_cpu = 1900\nreadings = 12", "1900 chosen 12"),
            ("mhz_per_cpu = { big = 2250, little = 1800 }\nreadings = 3", "big=2250, little=1800 established 3"),
            ("mhz_per_cpu = { big = 2250, little = 180 }\nreadings = 3", "big=2250, little=180 chosen 3"),
        ] {
            let source = format!(
                "format = 1 # ours\nbasis = 'measured'\n[kinds.a]\nlowest_mhz = 2000 # at night\nhighest_mhz = \
                 2100\n{lines}\n"
            );
            let sheet = Sheet::parse(&source).unwrap();
            let entry = &sheet.entries["a"];
            assert_eq!(format!("{} {} {}", entry.mhz_per_cpu, entry.authority(), entry.reading_count()), wanted);
            let written = sheet.written_over(&source).unwrap();
            assert!(written.starts_with("format = 2 # ours") && written.contains("# at night"), "{written}");
            assert_eq!(Sheet::parse(&written).unwrap(), sheet);
        }
    }
}
