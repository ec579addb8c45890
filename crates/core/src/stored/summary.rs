//! Sampler 1: the summary that `truehz watch` prints as JSON, and reads back as a baseline.

use anyhow::Result;

use super::report;
use crate::advice::Advice;
use crate::watch::WatchReport;

impl WatchReport {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Ok(report::parse(bytes).map_err(|error| Advice::SaveSummary.for_cause(error.to_string()))?)
    }

    pub fn parse_baseline(bytes: &[u8], has_command: bool) -> Result<Self> {
        let report = Self::parse(bytes)?;
        report.check_baseline_for(has_command)?;
        Ok(report)
    }
}
