//! The sheet: a table of one agreed per-CPU rating for each kind of machine, on one basis.

pub mod consult;
pub mod edit;
mod entry;
mod reading;
pub mod rebuild;
mod standing;
mod store;
mod vote;

use std::collections::BTreeMap;

pub use entry::{Entry, Ratings, agreed};
pub(crate) use entry::{MISTYPED_FACTOR, SANE_MHZ};
pub use reading::{Reading, entry_keys};
pub use standing::{Comparison, Lag, Outcome, Publication, Standing, StoredRating};
pub use store::{SheetError, Store};
use truehz_probe::units::Mhz;

use crate::advice::{Advice, Problem};
pub use crate::assessment::Authority;
use crate::rating::Basis;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sheet {
    /// `None` while it is empty.
    pub basis: Option<Basis>,
    /// By the key of each kind.
    pub entries: BTreeMap<String, Entry>,
    /// Why each entry that cannot be read is wrong, by its key. Such entries do not affect the others.
    pub faults: BTreeMap<String, String>,
}

impl Sheet {
    /// The entry that serves a machine, with its key: the first of the machine's keys that has one.
    pub fn find<'a>(&self, keys: &'a [String]) -> Option<(&'a String, &Entry)> {
        keys.iter().find_map(|key| Some((key, self.entries.get(key)?)))
    }

    /// What is wrong with the entry that would serve a machine, if that cannot be read.
    pub fn fault(&self, keys: &[String]) -> Option<&String> {
        keys.iter().take_while(|key| !self.entries.contains_key(*key)).find_map(|key| self.faults.get(key))
    }

    /// Whether it has no entry at all, not even one that cannot be read.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.faults.is_empty()
    }

    /// Whether it holds the change of one entry from `old` to `new`, even if other nodes have voted since.
    pub fn has_change(&self, key: &str, old: &Self, new: &Self) -> bool {
        let readings = |sheet: &Self| sheet.entries.get(key).map(|entry| entry.readings.clone()).unwrap_or_default();
        let has_all = |sheet: &Self| {
            let count = |all: &[Mhz], wanted: &Mhz| all.iter().filter(|reading| *reading == wanted).count();
            let wanted = readings(new);
            wanted.iter().all(|reading| count(&readings(sheet), reading) >= count(&wanted, reading))
        };
        self.entries.get(key) == new.entries.get(key) || (has_all(self) && !has_all(old))
    }

    pub fn check_basis(&self, wanted: Basis) -> Result<(), Problem> {
        match self.basis {
            Some(found) if found != wanted => {
                Err(Advice::UseBasis(found.to_string())
                    .for_cause(format!("basis is {found}, and this run's is {wanted}")))
            }
            _ => Ok(()),
        }
    }

    /// Adds, replaces or, with `None`, removes an entry, whether or not the old one could be read.
    pub(crate) fn put(&mut self, key: &str, entry: Option<Entry>) {
        self.faults.remove(key);
        match entry {
            Some(entry) => self.entries.insert(key.into(), entry),
            None => self.entries.remove(key),
        };
    }
}
