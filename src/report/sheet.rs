//! What the `sheet` commands print, and a sheet's part in the report on a machine.

use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::SCHEMA;
use truehz_core::rating::Basis;
use truehz_core::sheet::rebuild::{Action, Edited, EntryChange};
use truehz_core::sheet::{Authority, Entry, Ratings, Store};
use truehz_probe::units::Mhz;

#[derive(Serialize, JsonSchema)]
pub struct SheetReport {
    pub schema: u32,
    pub source: String,
    /// The Nomad namespace that holds it. Null for a file.
    pub namespace: Option<String>,
    /// Null for an empty sheet.
    pub basis: Option<Basis>,
    pub kinds: Vec<KindEntry>,
    /// The entries that cannot be read.
    pub unreadable: Vec<Unreadable>,
    /// After `sheet remove`: the entry that is gone.
    pub removed: Vec<Removed>,
    /// After a build: the inputs that were not used.
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize, JsonSchema)]
pub struct KindEntry {
    pub kind: String,
    pub name: Option<String>,
    /// What nodes take. The next six are its evidence, as means over the CPUs.
    pub mhz_per_cpu: Ratings,
    pub clock_mhz: Option<Mhz>,
    pub work_mhz: Option<Mhz>,
    pub lowest_mhz: Option<Mhz>,
    pub highest_mhz: Option<Mhz>,
    /// How many readings there were.
    pub readings: Option<u64>,
    /// Those that the entry lists, lowest first.
    pub readings_mhz: Vec<Mhz>,
    pub authority: Authority,
    /// What the command did to it. This and the next three are null for an entry that it had nothing for.
    pub change: Option<Action>,
    /// Its value before the command, and the value that the new readings give.
    pub previous_mhz_per_cpu: Option<Ratings>,
    pub proposed_mhz_per_cpu: Option<Ratings>,
    /// Why it was kept although the new readings are beyond the tolerance.
    pub safeguard: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Unreadable {
    pub kind: String,
    pub error: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Removed {
    pub kind: String,
    pub previous_mhz_per_cpu: Option<Ratings>,
}

#[derive(Serialize, JsonSchema)]
pub struct Skipped {
    pub reason: String,
    pub inputs: Vec<String>,
}

impl KindEntry {
    fn new(kind: String, entry: Entry, change: Option<&EntryChange>) -> Self {
        Self {
            kind,
            authority: entry.authority(),
            lowest_mhz: entry.readings.first().copied(),
            highest_mhz: entry.readings.last().copied(),
            readings: Some(entry.reading_count()).filter(|count| *count > 0),
            name: entry.name,
            mhz_per_cpu: entry.mhz_per_cpu,
            clock_mhz: entry.clock_mhz,
            work_mhz: entry.work_mhz,
            readings_mhz: entry.readings,
            change: change.map(|change| change.action),
            previous_mhz_per_cpu: change.and_then(|change| change.previous.clone()),
            proposed_mhz_per_cpu: change.and_then(|change| change.proposed.clone()),
            safeguard: change.and_then(|change| change.safeguard).map(|safeguard| safeguard.to_string()),
        }
    }
}

impl SheetReport {
    pub fn new(store: &dyn Store, edited: Edited) -> Self {
        let Edited { sheet, changes, skipped } = edited;
        let removed = changes.iter().filter(|(_, change)| change.action == Action::Removed);
        Self {
            schema: SCHEMA,
            source: store.to_string(),
            namespace: store.namespace().map(str::to_owned),
            basis: sheet.basis,
            kinds: sheet
                .entries
                .into_iter()
                .map(|(kind, entry)| KindEntry::new(kind.clone(), entry, changes.get(&kind)))
                .collect(),
            unreadable: sheet.faults.into_iter().map(|(kind, error)| Unreadable { kind, error }).collect(),
            removed: removed
                .map(|(kind, change)| Removed { kind: kind.clone(), previous_mhz_per_cpu: change.previous.clone() })
                .collect(),
            skipped: skipped.into_iter().map(|(reason, inputs)| Skipped { reason, inputs }).collect(),
        }
    }
}
