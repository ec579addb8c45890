//! What is left to suspect for slow CPUs that no confirmed limit explains: the firmware, or a VM's host.

use std::collections::BTreeSet;

use truehz_probe::cpuset::CpuSet;

use super::alarms::Sensor;
use super::{Cause, Inquiry, Limit, Remedy};

/// The causes that this machine would have shown, and did not.
fn ruled_out(inquiry: &Inquiry, limits: &[Limit]) -> Vec<&'static str> {
    let shown: BTreeSet<Cause> =
        inquiry.controls.suspects().iter().filter_map(|suspect| suspect.would_show(inquiry)).collect();
    shown.into_iter().filter(|cause| limits.iter().all(|limit| limit.cause != *cause)).map(Cause::in_words).collect()
}

pub(super) fn limit(inquiry: &Inquiry, cpus: CpuSet, limits: &[Limit]) -> Limit {
    if inquiry.host.platform.hypervisor.is_some() {
        let remedy = Remedy::Action("send the provider the plot of a run of `truehz bench`, or replace the instance");
        return Limit::possible(Cause::Host, cpus, "a VM cannot see its host's settings, power or heat".into(), remedy);
    }
    let evidence = match ruled_out(inquiry, limits).join(", ") {
        none if none.is_empty() => "no setting explains this".into(),
        causes => format!("no setting explains this. These are ruled out: {causes}"),
    };
    let remedy = if inquiry.has_sensor(Sensor::ThrottleCount) && !inquiry.has_sensor(Sensor::Prochot) {
        "check the power supplies, the cooling, and the firmware's power profile and event log. PROCHOT was not tested. \
         That needs a root shell, and not the timer's unit: sudo modprobe msr && sudo truehz"
    } else {
        "check the power supplies, the cooling, and the firmware's power profile and event log"
    };
    Limit::possible(Cause::Firmware, cpus, evidence, Remedy::Action(remedy))
}
