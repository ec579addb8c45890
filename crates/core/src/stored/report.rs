//! Schema 1 of the JSON documents: reads a saved report back into an assessment.

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::assessment::Assessment;
use crate::bench::Bench;
use crate::warning::Code;
use crate::{SCHEMA, json, text};

fn not_report(cause: impl ToString) -> anyhow::Error {
    anyhow!("it is not a report in JSON from truehz: {}", text::printable(&cause.to_string()))
}

/// Parses any document that has a schema number.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u64,
    }
    let content = text::decode(bytes);
    let Versioned { schema } = json::parse(&content).map_err(not_report)?;
    ensure!(schema <= SCHEMA.into(), "it has schema {schema}, and this truehz reads up to {SCHEMA}. Upgrade truehz");
    json::parse(&content).map_err(not_report)
}

/// Parses some keys of a report on a machine. In the output of `apply`, `status` and `check` it is under `report`.
pub fn parse_report<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Wrapped<T> {
        report: T,
    }
    parse(bytes).or_else(|error| parse(bytes).map(|Wrapped { report }| report).map_err(|_| error))
}

/// An assessment, and the long run behind it if there was one.
pub struct Saved {
    pub assessment: Assessment,
    pub bench: Option<Bench>,
}

impl Saved {
    /// Reads the output of any command that measures.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct LongRun {
            bench: Option<Bench>,
        }
        let assessment = parse_report(bytes)?;
        // That has checked the schema number.
        let LongRun { bench } = json::parse(&text::decode(bytes)).map_err(not_report)?;
        let mut saved = Self { assessment, bench };
        saved.check()?;
        saved.migrate();
        Ok(saved)
    }

    fn check(&self) -> Result<()> {
        let Assessment { groups, cpus, claims, .. } = &self.assessment;
        if cpus.iter().any(|cpu| cpu.group >= groups.len()) || claims.iter().any(|claim| claim.kind >= groups.len()) {
            return Err(not_report("it names a group of cores that it does not list"));
        }
        if let Some(Bench { timeline, .. }) = &self.bench {
            let is_whole = timeline.cpus.iter().all(|cpu| cpu.mhz.len() == timeline.mean_mhz.len());
            if !is_whole || timeline.interval_seconds <= 0.0 {
                return Err(not_report("its timeline is damaged"));
            }
        }
        Ok(())
    }

    /// Fills in what earlier releases did not write.
    fn migrate(&mut self) {
        let assessment = &mut self.assessment;
        assessment.claims.sort_by_key(|claim| claim.kind);
        // Before 0.5, a hybrid's groups had only a name, which ends with their type of core.
        for group in assessment.groups.iter_mut().filter(|group| group.model.is_empty()) {
            let parts = group.name.rsplit_once(", ").filter(|(_, class)| class.ends_with(" cores"));
            group.model = parts.map_or(&*group.name, |(model, _)| model).to_owned();
        }
        // Before 0.4, a warning was the only record of throttling.
        assessment.is_throttled |=
            assessment.warnings.iter().any(|warning| matches!(warning.code, Code::BelowBase | Code::Powersave));
        let Some(Bench { date, timeline, .. }) = &mut self.bench else { return };
        // Release 0.2 dated only its long runs, and followed only the clock in them.
        assessment.date = assessment.date.take().or(date.clone());
        let intervals = timeline.mean_mhz.len();
        timeline.work_mhz.resize(intervals, None);
        timeline.cpu_time_share.resize(intervals, None);
        timeline.steal_share.resize(intervals, None);
    }
}
