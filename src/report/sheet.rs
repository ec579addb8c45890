//! What the `sheet` commands print, and a sheet's part in the report on a machine.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Report, SheetRow};
use crate::model::SCHEMA;
use crate::rating::Basis;
use crate::sheet::rebuild::{Action, Change, Edited};
use crate::sheet::{Authority, Entry, Publication, Ratings, Standing, Store};

#[derive(Serialize, JsonSchema)]
pub(crate) struct SheetReport {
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
pub(crate) struct KindEntry {
    pub kind: String,
    #[serde(flatten)]
    pub entry: Entry,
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
pub(crate) struct Unreadable {
    pub kind: String,
    pub error: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Removed {
    pub kind: String,
    pub previous_mhz_per_cpu: Option<Ratings>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Skipped {
    pub reason: String,
    pub inputs: Vec<String>,
}

impl KindEntry {
    fn new(kind: String, entry: Entry, change: Option<&Change>) -> Self {
        Self {
            kind,
            authority: entry.authority(),
            entry,
            change: change.map(|change| change.action),
            previous_mhz_per_cpu: change.and_then(|change| change.previous.clone()),
            proposed_mhz_per_cpu: change.and_then(|change| change.proposed.clone()),
            safeguard: change.and_then(|change| change.safeguard).map(|safeguard| safeguard.to_string()),
        }
    }
}

impl SheetReport {
    pub(crate) fn new(store: &dyn Store, edited: Edited) -> Self {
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
            unreadable: sheet
                .faults
                .into_iter()
                .map(|(kind, error)| Unreadable { kind, error: error.to_string() })
                .collect(),
            removed: removed
                .map(|(kind, change)| Removed { kind: kind.clone(), previous_mhz_per_cpu: change.previous.clone() })
                .collect(),
            skipped: skipped.into_iter().map(|(reason, inputs)| Skipped { reason, inputs }).collect(),
        }
    }
}

impl Report {
    pub(crate) fn with_sheet(mut self, standing: Option<&Standing>) -> Self {
        let Some(standing) = standing else { return self };
        self.warnings.extend(standing.warnings());
        self.sheet = Some(SheetRow {
            source: standing.source.clone(),
            mhz_per_cpu: standing.mhz_per_cpu,
            authority: standing.entry.as_ref().map(|entry| entry.authority().to_string()),
            deviation: standing.deviation,
            adopted: standing.outcome.is_adopted(),
            published: matches!(standing.publication, Publication::Added(_)),
        });
        self
    }

    pub(crate) fn is_on_sheet(&self) -> bool {
        self.sheet.as_ref().is_some_and(|sheet| sheet.adopted)
    }
}
