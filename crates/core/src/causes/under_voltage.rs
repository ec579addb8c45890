//! A Raspberry Pi whose firmware lowers the clock for a weak power supply.

use super::alarms::{AlarmFile, Sensor, hwmon_devices};
use super::{Cause, Inquiry, Limit, Suspect};
use crate::host::Root;

pub(super) struct UnderVoltage;

pub(super) fn alarm_files(root: &Root) -> impl Iterator<Item = AlarmFile> {
    let devices = hwmon_devices(root).filter(|(name, _)| name == "rpi_volt");
    devices.map(|(_, folder)| AlarmFile {
        sensor: Sensor::UnderVoltage,
        path: format!("{folder}/in0_lcrit_alarm"),
        cpus: None,
    })
}

impl Suspect for UnderVoltage {
    fn limits(&self, inquiry: &Inquiry) -> Vec<Limit> {
        let evidence = |_| "the under-voltage alarm is on".into();
        let remedy = "use a stronger power supply, and a short, thick cable";
        Vec::from_iter(inquiry.by_alarm(Sensor::UnderVoltage, Cause::UnderVoltage, evidence, remedy))
    }

    fn would_show(&self, inquiry: &Inquiry) -> Option<Cause> {
        inquiry.has_sensor(Sensor::UnderVoltage).then_some(Cause::UnderVoltage)
    }
}
