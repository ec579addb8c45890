//! Reports that someone saved.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Report;
use crate::machine::capture;
use crate::machine::{Machine, OpenError};
use crate::model::SCHEMA;
use crate::model::text::{self, printable};
use crate::nomad::Version;
use crate::probe::{Flow, Request};
use crate::rating::Policy;
use crate::sys::files::{self, MIB};

/// A report of 8192 CPUs takes about 80 MiB.
const SIZE_LIMIT: u64 = 128 * MIB;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SavedError {
    #[error("it is not a report in JSON from truehz: {}", printable(.0))]
    NotReport(String),
    #[error("it has schema {0}, and this truehz reads up to {SCHEMA}. Upgrade truehz")]
    Newer(u64),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum LoadError {
    #[error("cannot read {}: {}", .0.display(), files::cause(.1))]
    Io(PathBuf, std::io::Error),
    #[error("cannot use {}: {}", .0.display(), .1)]
    Report(PathBuf, SavedError),
    #[error("{0}")]
    Machine(#[from] OpenError),
}

/// Any document that has a schema number.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, SavedError> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u64,
    }
    let content = text::decode(bytes);
    let not_report = |error: serde_json::Error| SavedError::NotReport(error.to_string());
    let Versioned { schema } = serde_json::from_str(&content).map_err(not_report)?;
    if schema > SCHEMA.into() {
        return Err(SavedError::Newer(schema));
    }
    serde_json::from_str(&content).map_err(not_report)
}

impl Report {
    /// From `truehz`, `compare`, `capture` or `bench`, or from within the output of `apply` or `status`.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, SavedError> {
        #[derive(Deserialize)]
        struct Wrapped {
            report: Report,
        }
        parse(bytes).or_else(|error| parse(bytes).map(|Wrapped { report }| report).map_err(|_| error))
    }
}

/// What a file or a folder holds.
pub(crate) enum Saved {
    Json(Vec<u8>),
    Machine(Box<Report>),
}

fn rated(machine: Machine) -> Saved {
    let measured =
        machine.measure(Request::default(), &mut |_| Flow::Continue).unwrap_or_else(|error| Err(error.to_string()));
    Saved::Machine(Box::new(Report::new(machine.with(&measured), &Policy::default(), Version::CURRENT, None)))
}

/// A capture or a copied tree is rated by the default policy. `-` is standard input.
pub(crate) fn open(path: &Path) -> Result<Saved, LoadError> {
    if path.is_dir() {
        return Ok(rated(Machine::replay(path, None, false)?));
    }
    let bytes = files::read_named(path, SIZE_LIMIT).map_err(|error| LoadError::Io(path.into(), error))?;
    if !capture::is_archive(&bytes) {
        return Ok(Saved::Json(bytes));
    }
    let replay = capture::from_archive(&bytes[..]).map_err(|cause| OpenError::Capture { path: path.into(), cause })?;
    Ok(rated(Machine::of_replay(replay, None, false).map_err(|cause| OpenError::Tree { path: path.into(), cause })?))
}

pub(crate) fn load(path: &Path) -> Result<Report, LoadError> {
    match open(path)? {
        Saved::Json(bytes) => Report::parse(&bytes).map_err(|error| LoadError::Report(path.into(), error)),
        Saved::Machine(report) => Ok(*report),
    }
}

/// A folder that is no machine's tree stands for the reports and captures in it.
pub(crate) fn expanded(paths: &[PathBuf]) -> Vec<PathBuf> {
    let is_tree = |folder: &Path| ["proc", "sys", capture::MANIFEST].iter().any(|name| folder.join(name).exists());
    let is_input = |path: &PathBuf| {
        is_tree(path)
            || path.extension().is_some_and(|end| ["json", "gz", "tgz", "tar"].iter().any(|known| end == *known))
    };
    let mut all = Vec::new();
    for path in paths {
        let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
        let mut inside: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(is_input).collect();
        inside.sort();
        all.extend(if inside.is_empty() || is_tree(path) { vec![path.clone()] } else { inside });
    }
    all
}
