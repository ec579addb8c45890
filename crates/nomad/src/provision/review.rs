//! Measures as often as it takes to decide whether the stored total stays. `apply` and `status` share this.

use anyhow::Result;
use truehz_core::assess::{Judged, assess};
use truehz_core::assessment::Assessment;
use truehz_core::judge::Thresholds;
use truehz_core::machine::{Evidence, Machine};
use truehz_core::rating::{Basis, Policy, Tolerance};
use truehz_core::sheet::Store;
use truehz_core::sheet::consult::Lookup;
use truehz_core::words::in_mhz;
use truehz_probe::measurement::WORK_VERSION;
use truehz_probe::units::Mhz;
use truehz_probe::{OnProgress, ProbeError, Span};

use crate::decide::{Candidate, Decision, Reason, Rules, decide};
use crate::stored::drop_in::Found;
use crate::stored::hardware::{Fit, Hardware};
use crate::stored::record::{Labels, Record, StoredTotal};
use crate::{Report, Version};

pub struct SheetOptions {
    pub store: Box<dyn Store>,
    /// Whether to add this node's reading to its entry.
    pub publish: bool,
}

/// How to measure, rate and decide.
pub struct Reviewer {
    pub policy: Policy,
    pub thresholds: Thresholds,
    pub span: Span,
    pub with_work: bool,
    pub version: Version,
    pub is_strict: bool,
    pub sheet: Option<SheetOptions>,
    pub tolerance: Tolerance,
    pub force: bool,
    /// Whether Nomad's agent has yet to start, as for the boot unit.
    pub is_boot: bool,
    /// Go on as if a reading had been published, and write nothing.
    pub is_dry_run: bool,
}

/// What a run concludes about the stored total.
pub(super) struct Review<'a> {
    pub hardware: Hardware,
    pub fit: Fit,
    pub decision: Decision,
    /// Of the first measurement. `None` if the probe failed.
    pub assessment: Option<Assessment>,
    /// What the last measurement gave for one CPU, on the policy's basis.
    pub last_reading: Option<Mhz>,
    pub lookup: Option<Lookup<'a>>,
    /// Why this run has no total of its own, or what is wrong with its sheet.
    pub failure: Option<anyhow::Error>,
}

impl Review<'_> {
    /// What the drop-in should say of the machine. `stored` is the present one, if it is for this hardware.
    pub(super) fn labels(&self, stored: Option<&Record>) -> Labels {
        let machine = self.assessment.as_ref().map(|assessment| &assessment.machine);
        Labels {
            kind: machine.and_then(|machine| machine.kind.clone()),
            former_kind: machine.and_then(|machine| machine.former_kind.clone()),
            hardware: Some(self.hardware.description()),
            vote: self.lookup.as_ref().and_then(Lookup::published).or(stored.and_then(|stored| stored.labels.vote)),
            ..Labels::default()
        }
    }

    /// The report on the first measurement, for a node that has this drop-in.
    pub(super) fn report(&self, machine: &Machine, version: Version, drop_in: Option<&Record>) -> Option<Report> {
        Some(Report::new(self.assessment.clone()?, &machine.host, version, drop_in.and_then(Record::shimmed)))
    }
}

impl Reviewer {
    /// Reads this machine's entry, and publishes to it if that is asked for and the run will be able to record it.
    fn look_up(
        &self,
        evidence: Evidence,
        stored: Option<&Record>,
        may_publish: &dyn Fn() -> bool,
    ) -> Option<Lookup<'_>> {
        let sheet = self.sheet.as_ref()?;
        let held = stored.and_then(|stored| stored.held_on(self.policy.basis));
        let is_on_entry = stored.is_some_and(|record| record.stored.sheet.is_some());
        let mut lookup = Lookup::new(&*sheet.store, evidence, &self.policy, self.tolerance, sheet.publish).for_stored(
            held,
            is_on_entry,
            self.force,
        );
        if sheet.publish && self.policy.fixed.is_none() && may_publish() {
            let own = assess(evidence, &self.policy, &self.thresholds, None).assessment;
            lookup.publish(&own, stored.and_then(|stored| stored.labels.vote), self.is_dry_run);
        }
        Some(lookup)
    }

    fn candidate(&self, judged: &Judged, hardware: &Hardware) -> Result<Candidate> {
        let Judged { assessment, standing, .. } = judged;
        let adopted = standing.as_ref().filter(|standing| standing.outcome.is_adopted());
        let entry = adopted.and_then(|standing| standing.entry.as_ref());
        let stored = StoredTotal {
            total: assessment.usable_total(self.is_strict)?,
            per_cpu: assessment.mhz_per_cpu(),
            nominal: assessment.totals.nominal_mhz,
            basis: assessment.basis,
            confidence: assessment.confidence,
            fingerprint: hardware.fingerprint.clone(),
            policy: self.policy.clone(),
            sheet: entry.map(|entry| entry.mhz_per_cpu.clone()),
            work_version: (assessment.basis == Basis::Work).then_some(WORK_VERSION),
        };
        Ok(Candidate { stored, sheet: standing.as_ref().map(|standing| standing.outcome.clone()) })
    }

    /// Fails only if it is cancelled. `fallback_mhz` is the total that Nomad has without a drop-in. `may_publish` is asked
    /// just before a reading would go into the sheet.
    pub(super) fn review(
        &self,
        machine: &Machine,
        found: &Found,
        fallback_mhz: Option<u64>,
        may_publish: &dyn Fn() -> bool,
        on_progress: OnProgress,
    ) -> Result<Review<'_>> {
        let rules = Rules {
            tolerance: self.tolerance.on(self.policy.basis),
            force: self.force,
            fallback_mhz,
            is_boot: self.is_boot,
            base_mhz: None,
        };
        let hardware = Hardware::of(&machine.host);
        let fit = found.whole().map_or(Fit::Same, |old| old.fit(&hardware));
        let stored = if matches!(fit, Fit::OtherHardware(_)) { None } else { found.whole() };
        log::debug!("stored total: {}; hardware: {fit:?}", in_mhz(found.whole().map(|old| old.stored.total)));
        let request = self.policy.request(self.span, self.with_work);
        let measured = match machine.measure(request, on_progress) {
            Ok(measured) => measured,
            Err(ProbeError::Cancelled) => return Err(ProbeError::Cancelled.into()),
            Err(error) => {
                let decision = decide(found, &fit, None, None, rules);
                return Ok(Review {
                    hardware,
                    fit,
                    decision,
                    assessment: None,
                    last_reading: None,
                    lookup: None,
                    failure: Some(error.into()),
                });
            }
        };
        let will_write = self.force || !matches!(fit, Fit::OtherLimits(_));
        let lookup = self.look_up(machine.with(&measured), stored, &|| will_write && may_publish());
        let judged = assess(machine.with(&measured), &self.policy, &self.thresholds, lookup.as_ref());
        let rules = Rules { base_mhz: judged.assessment.base_mhz(), ..rules };
        let first = self.candidate(&judged, &hardware);
        let mut decision = decide(found, &fit, first.as_ref().ok(), None, rules);

        let mut last_reading = judged.assessment.reading_per_cpu(self.policy.basis);
        if decision.reason == Reason::Unconfirmed {
            log::debug!("this reading would change the stored total, so a second one is taken");
            let again = match machine.measure(request, on_progress) {
                Err(ProbeError::Cancelled) => {
                    lookup.inspect(|lookup| drop(lookup.retract()));
                    return Err(ProbeError::Cancelled.into());
                }
                again => again.unwrap_or_else(|error| Err(error.to_string()).into()),
            };
            let judged_again = assess(machine.with(&again), &self.policy, &self.thresholds, lookup.as_ref());
            last_reading = judged_again.assessment.reading_per_cpu(self.policy.basis).or(last_reading);
            let second = self.candidate(&judged_again, &hardware);
            decision = decide(found, &fit, first.as_ref().ok(), second.as_ref().ok(), rules);
        }
        log::debug!("decision: {}, because {}", in_mhz(decision.stored.as_ref().map(|new| new.total)), decision.reason);
        let failure = first.err().or(lookup.as_ref().and_then(Lookup::fault).map(anyhow::Error::from));
        Ok(Review { hardware, fit, decision, assessment: Some(judged.assessment), last_reading, lookup, failure })
    }
}
