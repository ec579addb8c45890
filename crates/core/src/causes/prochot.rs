//! The PROCHOT signal, by which another part of the board slows an Intel processor.

use super::alarms::Sensor;
use super::{Cause, Inquiry, Limit, Suspect};

/// The bit of the thermal status register that is set while the signal is asserted.
pub(super) const STATUS_BIT: u64 = 1 << 2;

pub(super) struct Prochot;

impl Suspect for Prochot {
    fn limits(&self, inquiry: &Inquiry) -> Vec<Limit> {
        let remedy = "check the power supplies, the battery and the firmware's event log";
        Vec::from_iter(inquiry.by_alarm(
            Sensor::Prochot,
            Cause::Prochot,
            |_| "the board asserts PROCHOT".into(),
            remedy,
        ))
    }

    fn would_show(&self, inquiry: &Inquiry) -> Option<Cause> {
        inquiry.has_sensor(Sensor::Prochot).then_some(Cause::Prochot)
    }
}
