//! A cgroup's quota on CPU time.

use truehz_probe::units::tidy;

use super::{Cause, Inquiry, Limit, Remedy, Suspect};

/// The time that a quota must have withheld. Its counter is exact.
const LEAST_THROTTLED: f64 = 0.01;

pub(super) struct Quota;

impl Suspect for Quota {
    fn limits(&self, inquiry: &Inquiry) -> Vec<Limit> {
        let Some((cpus, share)) = inquiry.losers(LEAST_THROTTLED, |shares| shares.quota) else { return Vec::new() };
        let size = inquiry.host.cgroup.quota.map(|cpus| format!(" of {} CPUs", tidy(cpus))).unwrap_or_default();
        let remedy = Remedy::Action("raise the container's CPU limit, or the unit's CPUQuota");
        vec![Limit::confirmed(Cause::CpuQuota, cpus, format!("a quota{size} took {share} of the time"), remedy)]
    }
}
