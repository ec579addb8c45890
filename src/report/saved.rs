//! Reports that someone saved.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Report;
use crate::model::SCHEMA;
use crate::model::text::{self, printable};
use crate::sys::files::MIB;

/// A report of 8192 CPUs takes about 80 MiB.
pub(crate) const SIZE_LIMIT: u64 = 128 * MIB;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SavedError {
    #[error("it is not a report in JSON from truehz: {}", printable(.0))]
    NotReport(String),
    #[error("it has schema {0}, and this truehz reads up to {SCHEMA}. Upgrade truehz")]
    Newer(u64),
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
