//! Rates a machine with the help of a sheet, which may be absent, slow or wrong.

use std::time::Duration;

use crate::machine::Evidence;
use crate::model::warning::{Code, Warning};
use crate::nomad::Version;
use crate::nomad::api::Settings;
use crate::rating::{Kind, Policy};
use crate::report::Report;
use crate::sheet::{Entry, Lookup, Place, SheetError, Store};

/// For all that is asked of Nomad, so that a boot is never held up for long.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct SheetOptions {
    pub place: Place,
    pub nomad: Settings,
    pub tolerance: f64,
    pub publish: Publish,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Publish {
    No,
    Yes,
    /// Go on as if it had been done.
    Pretend,
}

pub(crate) struct Consulted {
    pub report: Report,
    /// For a second reading, which need not ask again.
    pub lookup: Option<Lookup>,
    /// The sheet itself is wrong. The report then goes without it, and the run counts as failed.
    pub fault: Option<SheetError>,
}

/// Why this machine may not set its kind's figure, or the entry that then stands.
fn publish(store: &Store, report: &Report, policy: &Policy, how: Publish) -> Result<Entry, Warning> {
    let not_added = |why: &dyn std::fmt::Display| {
        Code::NotOnSheet.says(format!(
            "This machine's kind is not on the sheet, and it cannot add it: {why}. It goes by its own figure."
        ))
    };
    let reading = report.reading(policy.basis).map_err(|why| not_added(&why))?;
    // Were a throttled node the first of its kind, it would hold all the others down.
    if report.warns(Code::BelowBase) {
        return Err(not_added(&"its cores run far below their base clock"));
    }
    if how == Publish::Pretend {
        return Ok(Entry::of(&[&reading], 0.0));
    }
    store
        .publish(policy.basis, &reading)
        .map_err(|error| Code::SheetUnreachable.says(format!("This machine's kind could not be added: {error}.")))
}

pub(crate) fn consult(
    evidence: Evidence,
    policy: &Policy,
    version: Version,
    sheet: Option<&SheetOptions>,
) -> Consulted {
    let rate = |lookup| Report::new(evidence, policy, version, lookup);
    let Some(options) = sheet else { return Consulted { report: rate(None), lookup: None, fault: None } };
    let lookup_of = |found| Lookup { source: options.place.to_string(), found, tolerance: options.tolerance };
    let may_publish = options.publish != Publish::No;

    let opened = Store::open(&options.place, &options.nomad, Some(PATIENCE));
    let (store, entry) = match opened
        .and_then(|store| Ok((store.entry(&Kind::of(evidence.host).key, policy.basis, may_publish)?, store)))
    {
        Ok((entry, store)) => (store, entry),
        Err(error) => {
            let lookup = lookup_of(Err(error.to_string()));
            return Consulted {
                report: rate(Some(&lookup)),
                lookup: Some(lookup),
                fault: error.is_bad_content().then_some(error),
            };
        }
    };
    let (mut lookup, mut refusal) = (lookup_of(Ok(entry.clone())), None);
    if entry.is_none() && may_publish && policy.fixed.is_none() {
        match publish(&store, &rate(None), policy, options.publish) {
            Ok(entry) => lookup.found = Ok(Some(entry)),
            Err(warning) => refusal = Some(warning),
        }
    }
    let mut report = rate(Some(&lookup));
    if let Some(refusal) = refusal {
        report.warnings.retain(|warning| warning.code != refusal.code);
        report.warnings.push(refusal);
    }
    Consulted { report, lookup: Some(lookup), fault: None }
}
