//! Makes a sheet from many nodes' reports, and shows one.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::Node;
use crate::model::SCHEMA;
use crate::rating::Basis;
use crate::report::NotReading;
use crate::report::saved::{self, LoadError};
use crate::sheet::{Change, Entry, Reading, Sheet, SheetError, Store};

#[derive(Serialize, JsonSchema)]
pub(crate) struct SheetReport {
    pub schema: u32,
    pub source: String,
    /// Null for an empty sheet.
    pub basis: Option<Basis>,
    pub kinds: Vec<KindEntry>,
    /// After a build: the inputs that were no readings.
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct KindEntry {
    pub kind: String,
    #[serde(flatten)]
    pub entry: Entry,
    /// After a build, for the kinds that it had readings of.
    pub change: Option<Change>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Skipped {
    pub reason: String,
    pub inputs: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BuildError {
    #[error("{0}")]
    Input(#[from] LoadError),
    #[error("{0}")]
    Sheet(#[from] SheetError),
    #[error("no input is a sure reading, so the sheet was not touched{0}")]
    NoReading(String),
}

impl SheetReport {
    pub(crate) fn new(source: String, sheet: Sheet) -> Self {
        let kinds = sheet.entries.into_iter().map(|(kind, entry)| KindEntry { kind, entry, change: None }).collect();
        Self { schema: SCHEMA, source, basis: sheet.basis, kinds, skipped: Vec::new() }
    }
}

/// Readings, and the names of the inputs that were none.
#[derive(Default)]
pub(crate) struct Readings {
    sure: Vec<Reading>,
    skipped: BTreeMap<NotReading, Vec<String>>,
}

impl Readings {
    fn add(&mut self, name: String, reading: Result<Reading, NotReading>) {
        match reading {
            Ok(reading) => self.sure.push(reading),
            Err(reason) => self.skipped.entry(reason).or_default().push(name),
        }
    }

    /// One at a time, so that thousands take little memory.
    pub(crate) fn of_files(paths: &[PathBuf], basis: Basis) -> Result<Self, LoadError> {
        let mut readings = Self::default();
        for path in saved::expanded(paths) {
            readings.add(path.display().to_string(), saved::load(&path)?.reading(basis));
        }
        Ok(readings)
    }

    pub(crate) fn of_survey(nodes: &[Node]) -> Self {
        let mut readings = Self::default();
        for node in nodes {
            if let Some(reading) = node.survey.as_ref().and_then(|survey| survey.reading.clone()) {
                readings.add(node.name.clone(), reading);
            }
        }
        readings
    }

    pub(crate) fn save(self, store: &Store, basis: Basis, tolerance: f64) -> Result<SheetReport, BuildError> {
        if self.sure.is_empty() {
            let causes = self.skipped.iter().map(|(reason, inputs)| format!(". {}: {reason}", inputs[0]));
            return Err(BuildError::NoReading(causes.collect()));
        }
        let changes = store.absorb(basis, &self.sure, tolerance)?;
        let mut report = SheetReport::new(store.place.to_string(), store.load(false)?);
        report.kinds.iter_mut().for_each(|kind| kind.change = changes.get(&kind.kind).copied());
        report.skipped =
            self.skipped.into_iter().map(|(reason, inputs)| Skipped { reason: reason.to_string(), inputs }).collect();
        Ok(report)
    }
}
