//! Measures as often as it takes to decide whether the stored figure stays. `apply` and `status` share this.

use super::decide::{Decision, Fresh, Reason, Rules, WithSheet, decide};
use super::drop_in::{Found, HeldFigure};
use super::hardware::{Fit, Hardware};
use super::{ApplyError, Shape};
use crate::consult::{Consulted, SheetOptions, consult};
use crate::machine::Machine;
use crate::model::measurement::Measured;
use crate::model::warning::Code;
use crate::nomad::Version;
use crate::probe::{ProbeError, Request, Span, Watch};
use crate::rating::Basis;
use crate::report::Report;

pub(super) struct Inquiry<'a> {
    pub shape: &'a Shape,
    pub span: Span,
    pub with_work: bool,
    pub version: Version,
    pub is_strict: bool,
    pub sheet: Option<&'a SheetOptions>,
    pub rules: Rules,
}

pub(super) struct Assessment {
    pub hardware: Hardware,
    pub fit: Fit,
    pub decision: Decision,
    /// `None` if the probe failed.
    pub report: Option<Report>,
    /// Why there is no figure of this run's.
    pub failure: Option<ApplyError>,
    pub sheet_fault: Option<ApplyError>,
}

fn with_sheet(report: &Report) -> WithSheet {
    match &report.sheet {
        Some(standing) if standing.adopted => WithSheet::Adopted,
        Some(standing) if standing.mhz_per_cpu.is_some() && report.basis != Basis::Override => WithSheet::Slower,
        _ if report.warns(Code::SheetUnreachable) => WithSheet::Unreachable,
        _ => WithSheet::NoEntry,
    }
}

impl Inquiry<'_> {
    fn measure(&self, machine: &Machine, watch: Watch) -> Result<Measured, ProbeError> {
        let request =
            Request { span: self.span, load: self.shape.load, ..self.shape.policy.basis.request(self.with_work) };
        self.shape.policy.excuse(machine.measure(request, watch))
    }

    fn fresh(&self, report: &Report, hardware: &Hardware) -> Result<Fresh, ApplyError> {
        Ok(Fresh {
            figure: HeldFigure::of(
                report,
                report.accepted(self.is_strict)?,
                hardware.fingerprint.clone(),
                self.shape.key(),
            ),
            is_sure: report.is_sure_on(self.shape.policy.basis),
            sheet: with_sheet(report),
        })
    }

    /// Fails only if it is cancelled.
    pub(super) fn assess(&self, machine: &Machine, found: &Found, watch: Watch) -> Result<Assessment, ApplyError> {
        let (policy, hardware) = (&self.shape.policy, Hardware::of(&machine.host));
        let fit = found
            .whole()
            .map_or(Fit::Same, |old| hardware.fit(&old.figure.fingerprint, old.labels.hardware.as_deref()));
        let measured = match self.measure(machine, watch) {
            Ok(measured) => measured,
            Err(ProbeError::Cancelled) => return Err(ProbeError::Cancelled.into()),
            Err(error) => {
                let decision = decide(found, &fit, None, None, self.rules);
                return Ok(Assessment {
                    hardware,
                    fit,
                    decision,
                    report: None,
                    failure: Some(error.into()),
                    sheet_fault: None,
                });
            }
        };
        let Consulted { report, lookup, fault } = consult(machine.with(&measured), policy, self.version, self.sheet);
        let first = self.fresh(&report, &hardware);
        let mut decision = decide(found, &fit, first.as_ref().ok(), None, self.rules);
        if decision.reason == Reason::Unconfirmed {
            let again = match self.measure(machine, watch) {
                Err(ProbeError::Cancelled) => return Err(ProbeError::Cancelled.into()),
                again => again.unwrap_or_else(|error| Err(error.to_string())),
            };
            let second =
                self.fresh(&Report::new(machine.with(&again), policy, self.version, lookup.as_ref()), &hardware);
            decision = decide(found, &fit, first.as_ref().ok(), second.as_ref().ok(), self.rules);
        }
        Ok(Assessment {
            hardware,
            fit,
            decision,
            report: Some(report),
            failure: first.err(),
            sheet_fault: fault.map(ApplyError::from),
        })
    }
}
