//! Makes or updates a sheet from many machines' readings.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Authority, Entry, Ratings, Reading, Sheet, Store};
use crate::rating::Basis;

/// What a command did to an entry.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Added,
    /// Its value stays.
    Kept,
    Replaced,
    Removed,
}

/// Why an entry stays although the new readings are beyond the tolerance.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Safeguard {
    #[strum(to_string = "a person chose the entry")]
    Chosen,
    #[strum(to_string = "the entry is established")]
    Established,
    #[strum(to_string = "the entry cannot be read")]
    Unreadable,
}

/// One entry before and after a command.
#[derive(Clone, Debug)]
pub struct EntryChange {
    pub action: Action,
    pub previous: Option<Ratings>,
    /// What the new readings give, whether or not the entry took it.
    pub proposed: Option<Ratings>,
    pub safeguard: Option<Safeguard>,
}

/// A sheet after a command, with what the command did to it.
pub struct Edited {
    pub sheet: Sheet,
    /// By the entries' keys.
    pub changes: BTreeMap<String, EntryChange>,
    /// The names of the inputs that were not used, by the reason.
    pub skipped: BTreeMap<String, Vec<String>>,
}

impl From<Sheet> for Edited {
    fn from(sheet: Sheet) -> Self {
        Self { sheet, changes: BTreeMap::new(), skipped: BTreeMap::new() }
    }
}

/// The readings so far, and the rules by which they change a sheet.
pub struct Rebuild {
    basis: Basis,
    tolerance: f64,
    /// Whether to replace established and chosen entries too.
    force: bool,
    /// The entry that each machine would make alone, by the machine's keys.
    readings: BTreeMap<Vec<String>, Vec<Entry>>,
    skipped: BTreeMap<String, Vec<String>>,
}

impl Rebuild {
    pub fn new(basis: Basis, tolerance: f64, force: bool) -> Self {
        Self { basis, tolerance, force, readings: BTreeMap::new(), skipped: BTreeMap::new() }
    }

    /// Takes one input: a machine's reading, or the reason that it has none.
    pub fn add(&mut self, name: String, reading: Result<Reading, String>) {
        let entry = |reading: Reading| Ok((reading.entry(self.basis).map_err(|why| why.to_string())?, reading.keys));
        match reading.and_then(entry) {
            Ok((entry, keys)) => self.readings.entry(keys).or_default().push(entry),
            Err(reason) => self.skipped.entry(reason).or_default().push(name),
        }
    }

    fn bears_out(&self, new: &Entry, old: &Entry) -> bool {
        let mut ratings = new.mhz_per_cpu.0.iter();
        ratings.all(|(label, mhz)| old.mhz_per_cpu.of(label).is_some_and(|old| mhz.is_within(self.tolerance, old)))
    }

    /// Changes one kind's entry. Returns the key of the entry that then serves the kind.
    fn merge(&self, keys: &[String], sheet: &mut Sheet) -> (String, EntryChange) {
        let new = Entry::combined(&self.readings[keys], self.tolerance);
        let found = sheet.find(keys).map(|(key, entry)| (key, entry.clone()));
        let previous = found.as_ref().map(|(_, old)| old.mhz_per_cpu.clone());
        let proposed = Some(new.mhz_per_cpu.clone());
        let change = |action, safeguard| EntryChange { action, previous, proposed, safeguard };
        let own_key = keys[0].clone();
        if sheet.fault(keys).is_some() && !self.force {
            return (own_key, change(Action::Kept, Some(Safeguard::Unreadable)));
        }
        let Some((key, old)) = found else {
            sheet.put(&own_key, Some(new));
            return (own_key, change(Action::Added, None));
        };
        let safeguard = match old.authority() {
            Authority::Established => Some(Safeguard::Established),
            Authority::Chosen => Some(Safeguard::Chosen),
            Authority::Provisional => None,
        };
        if safeguard.is_some() && !self.force {
            return (key.clone(), change(Action::Kept, if self.bears_out(&new, &old) { None } else { safeguard }));
        }
        let action = if new.mhz_per_cpu == old.mhz_per_cpu { Action::Kept } else { Action::Replaced };
        let kept_name = if *key == own_key { old.name } else { None };
        sheet.put(&own_key, Some(Entry { name: kept_name.or(new.name.clone()), ..new }));
        (own_key, change(action, None))
    }

    pub fn save(self, store: &dyn Store) -> Result<Edited> {
        if self.readings.is_empty() {
            let causes = self.skipped.iter().take(5).map(|(reason, inputs)| format!(". {}: {reason}", inputs[0]));
            bail!("no input can be used, so the sheet was not touched{}", causes.collect::<String>());
        }
        let kinds: Vec<&[String]> = self.readings.keys().map(Vec::as_slice).collect();
        let mut changes = BTreeMap::new();
        store.update(self.basis, &kinds, &mut |keys, sheet| changes.extend([self.merge(keys, sheet)]))?;
        Ok(Edited { sheet: store.read(None, false)?, changes, skipped: self.skipped })
    }
}
