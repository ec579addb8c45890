//! Measures as often as it takes to decide whether the stored total stays. `apply` and `status` share this.

use anyhow::Result;
use truehz_core::machine::Machine;
use truehz_core::rating;
use truehz_core::rating::{Basis, Confidence, Policy, Rating, Tolerance};
use truehz_core::report::Report;
use truehz_core::sheet::consult::Lookup;
use truehz_core::sheet::{Held, Standing, Store};
use truehz_core::words::in_mhz;
use truehz_probe::measurement::{Measured, WORK_VERSION};
use truehz_probe::{OnProgress, ProbeError, Span};

use super::decide::{Candidate, Decision, Reason, Rules, decide};
use super::drop_in::{DropIn, Found, Labels, StoredTotal};
use super::hardware::{Fit, Hardware};
use crate::Version;

pub struct SheetOptions {
    pub store: Box<dyn Store>,
    /// Whether to add this node's reading to its entry.
    pub publish: bool,
}

/// How to measure, rate and decide.
pub struct Assessor {
    pub policy: Policy,
    pub span: Span,
    pub with_work: bool,
    pub version: Version,
    pub is_strict: bool,
    pub sheet: Option<SheetOptions>,
    pub tolerance: Tolerance,
    pub force: bool,
    /// Go on as if a reading had been published, and write nothing.
    pub is_dry_run: bool,
}

/// A run's first measurement, rated.
pub(super) struct Rated {
    measured: Measured,
    pub rating: Rating,
    pub standing: Option<Standing>,
}

pub(super) struct Assessment<'a> {
    pub hardware: Hardware,
    pub fit: Fit,
    pub decision: Decision,
    /// `None` if the probe failed.
    pub rated: Option<Rated>,
    pub lookup: Option<Lookup<'a>>,
    /// Why this run has no total of its own, or what is wrong with its sheet.
    pub failure: Option<anyhow::Error>,
}

impl Assessment<'_> {
    /// What the drop-in should say of the machine. `stored` is the present one, if it is for this hardware.
    pub(super) fn labels(&self, stored: Option<&DropIn>) -> Labels {
        let kind = self.rated.as_ref().map(|rated| &rated.rating.kind);
        Labels {
            kind: kind.map(|kind| kind.key.clone()),
            former_kind: kind.and_then(|kind| kind.former_key()).map(str::to_owned),
            hardware: Some(self.hardware.description()),
            vote: self.lookup.as_ref().and_then(Lookup::published).or(stored.and_then(|stored| stored.labels.vote)),
            ..Labels::default()
        }
    }

    /// The report on the first measurement, for a node that has this drop-in.
    pub(super) fn report(&self, machine: &Machine, version: Version, drop_in: Option<&DropIn>) -> Option<Report> {
        let Rated { measured, rating, standing } = self.rated.as_ref()?;
        let report = crate::report(machine.with(measured), rating, version, drop_in.and_then(DropIn::shimmed));
        Some(report.with_sheet(standing.as_ref()))
    }
}

impl Assessor {
    fn rules(&self) -> Rules {
        Rules { tolerance: self.tolerance.on(self.policy.basis), force: self.force }
    }

    /// The stored per-CPU rating without its scale, if it is a confident one that can be compared with this run's.
    fn held(&self, stored: Option<&DropIn>) -> Option<Held> {
        let stored = &stored?.stored;
        if stored.confidence != Confidence::High || stored.basis != self.policy.basis {
            return None;
        }
        Some(Held { mhz_per_cpu: stored.policy.scale.undo(stored.per_cpu?)?, entry: stored.sheet.clone() })
    }

    /// Reads this machine's entry, and publishes to it if that is asked for and the run will be able to record it.
    fn look_up(&self, rating: &Rating, stored: Option<&DropIn>, will_write: bool) -> Option<Lookup<'_>> {
        let sheet = self.sheet.as_ref()?;
        let mut lookup = Lookup::new(&*sheet.store, rating, self.rules().tolerance, sheet.publish);
        if sheet.publish && self.policy.fixed.is_none() && will_write {
            lookup.publish(rating, stored.and_then(|stored| stored.labels.vote), self.is_dry_run);
        }
        Some(lookup)
    }

    fn candidate(&self, rated: &Rated, hardware: &Hardware) -> Result<Candidate> {
        let Rated { rating, standing, .. } = rated;
        let entry = standing.as_ref().and_then(|standing| standing.entry.as_ref()).filter(|_| rating.is_from_sheet);
        let stored = StoredTotal {
            total: rating.usable_total(self.is_strict)?,
            per_cpu: rating.mean_per_cpu(),
            nominal: rating.totals().nominal_mhz,
            basis: rating.basis,
            confidence: rating.confidence,
            fingerprint: hardware.fingerprint.clone(),
            policy: self.policy.clone(),
            sheet: entry.map(|entry| entry.mhz_per_cpu.to_string()),
            work_version: (rating.basis == Basis::Work).then_some(WORK_VERSION),
        };
        Ok(Candidate { stored, sheet: standing.as_ref().map(|standing| standing.outcome.clone()) })
    }

    /// Fails only if it is cancelled. With `is_read_only`, the drop-in cannot be written, so nothing is published.
    pub(super) fn assess(
        &self,
        machine: &Machine,
        found: &Found,
        is_read_only: bool,
        on_progress: OnProgress,
    ) -> Result<Assessment<'_>> {
        let hardware = Hardware::of(&machine.host);
        let fit = found
            .whole()
            .map_or(Fit::Same, |old| hardware.fit(&old.stored.fingerprint, old.labels.hardware.as_deref()));
        let stored = found.whole().filter(|_| !matches!(fit, Fit::OtherHardware(_)));
        log::debug!("stored total: {}; hardware: {fit:?}", in_mhz(found.whole().map(|old| old.stored.total)));
        let request = self.policy.request(self.span, self.with_work);
        let measured = match machine.measure(request, on_progress) {
            Ok(measured) => measured,
            Err(ProbeError::Cancelled) => return Err(ProbeError::Cancelled.into()),
            Err(error) => {
                let decision = decide(found, &fit, None, None, self.rules());
                return Ok(Assessment {
                    hardware,
                    fit,
                    decision,
                    rated: None,
                    lookup: None,
                    failure: Some(error.into()),
                });
            }
        };
        let own = rating::rate(machine.with(&measured), &self.policy);
        let lookup = self.look_up(&own, stored, !is_read_only && (self.force || !matches!(fit, Fit::OtherLimits(_))));
        let with_sheet = |measured, mut rating| {
            let standing =
                lookup.as_ref().map(|lookup| lookup.apply_to(&mut rating, self.held(stored).as_ref(), self.force));
            Rated { measured, rating, standing }
        };
        let rated = with_sheet(measured, own);
        let first = self.candidate(&rated, &hardware);
        let mut decision = decide(found, &fit, first.as_ref().ok(), None, self.rules());

        if decision.reason == Reason::Unconfirmed {
            log::debug!("this reading would change the stored total, so a second one is taken");
            let again = match machine.measure(request, on_progress) {
                Err(ProbeError::Cancelled) => {
                    lookup.inspect(|lookup| drop(lookup.retract()));
                    return Err(ProbeError::Cancelled.into());
                }
                again => again.unwrap_or_else(|error| Err(error.to_string())),
            };
            let own = rating::rate(machine.with(&again), &self.policy);
            let second = self.candidate(&with_sheet(again, own), &hardware);
            decision = decide(found, &fit, first.as_ref().ok(), second.as_ref().ok(), self.rules());
        }
        log::debug!("decision: {}, because {}", in_mhz(decision.stored.as_ref().map(|new| new.total)), decision.reason);
        let failure = first.err().or(lookup.as_ref().and_then(Lookup::fault).map(anyhow::Error::from));
        Ok(Assessment { hardware, fit, decision, rated: Some(rated), lookup, failure })
    }
}
