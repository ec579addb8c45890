//! Time that the hypervisor gave to other guests.

use super::{Cause, Inquiry, Limit, Remedy, Suspect};

/// The steal that is a limit. Operators alert on it from here up, and a short run cannot resolve much less.
const LEAST_STEAL: f64 = 0.10;

pub(super) struct Steal;

fn limit(inquiry: &Inquiry) -> Option<Limit> {
    let mean = inquiry.measurement.mean_share(|shares| shares.steal)?;
    if !inquiry.is_slow_by_steal && mean.get() < LEAST_STEAL {
        return None;
    }
    let (cpus, share) = inquiry.losers(LEAST_STEAL.min(inquiry.max_steal), |shares| shares.steal)?;
    let remedy = if inquiry.host.platform.burstable.is_some() {
        "the CPU credits have probably run out. Switch to unlimited mode, or to a type without credits"
    } else {
        "ask the provider to move this VM, or choose dedicated vCPUs"
    };
    Some(Limit::confirmed(Cause::Steal, cpus, format!("steal is {share}"), Remedy::Action(remedy)))
}

impl Suspect for Steal {
    fn limits(&self, inquiry: &Inquiry) -> Vec<Limit> {
        Vec::from_iter(limit(inquiry))
    }
}
