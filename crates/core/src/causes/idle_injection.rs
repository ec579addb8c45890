//! A cooling device that forces the CPUs to idle for a part of the time.

use super::alarms::{AlarmFile, Sensor, cooling_devices};
use super::{Cause, Inquiry, Limit, Suspect};
use crate::host::Root;

pub(super) struct IdleInjection;

pub(super) fn alarm_files(root: &Root) -> impl Iterator<Item = AlarmFile> {
    let injecting = cooling_devices(root).filter(|(name, _)| name == "intel_powerclamp" || name.starts_with("idle-"));
    injecting.map(|(_, path)| AlarmFile { sensor: Sensor::IdleInjection, path, cpus: None })
}

impl Suspect for IdleInjection {
    fn limits(&self, inquiry: &Inquiry) -> Vec<Limit> {
        let evidence = |percent| format!("the kernel injects {percent}% idle time");
        let remedy = "check the cooling, and the settings of thermald";
        Vec::from_iter(inquiry.by_alarm(Sensor::IdleInjection, Cause::IdleInjection, evidence, remedy))
    }
}
