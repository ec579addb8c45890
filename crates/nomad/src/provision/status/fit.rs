//! Whether a node's running jobs fit its CPU total, now and after a restart. Pure functions.

use truehz_core::warning::{Code, Warning};

use crate::provision::agent::Agent;
use crate::scheduler::Capacity;

/// The MHz that a node's allocations hold, beside the MHz that it has for them.
pub(super) struct JobFit {
    pub allocated: u64,
    /// Whether the token may see every allocation. If not, `allocated` may be too low.
    pub is_complete: bool,
    now: Capacity,
    after_restart: Option<Capacity>,
}

impl JobFit {
    pub(super) fn new(agent: &Agent, total_after_restart: Option<u64>) -> Self {
        Self {
            allocated: agent.allocations.total_mhz(),
            // Nomad marks the allocations of a node that is down as lost, although they will come back.
            is_complete: agent.allocations.hidden.is_none() && agent.status == "ready",
            now: agent.capacity.clone(),
            after_restart: total_after_restart.map(|total| agent.capacity.with_total(total)),
        }
    }

    /// How the node is over-allocated now, if it is.
    pub(super) fn excess_now(&self) -> Option<String> {
        (!self.now.fits(self.allocated)).then(|| {
            format!("running jobs hold {} MHz, and the node has {} MHz for them", self.allocated, self.now.usable_mhz())
        })
    }

    /// `None` if that cannot be told. Jobs that were placed on a total still fit a higher one, seen or not.
    pub(super) fn fits_after_restart(&self) -> Option<bool> {
        let after = self.after_restart.as_ref()?;
        if !after.fits(self.allocated) {
            return Some(false);
        }
        (self.is_complete || after.total_mhz >= self.now.total_mhz).then_some(true)
    }

    pub(super) fn warning(&self) -> Option<Warning> {
        let allocated = self.allocated;
        let after = self.after_restart.as_ref().unwrap_or(&self.now);
        let problem = if !after.fits(allocated) && *after != self.now {
            format!(
                "Running jobs hold {allocated} MHz, and after a restart of Nomad the node will have {} MHz for them",
                after.usable_mhz()
            )
        } else if !self.now.fits(allocated) {
            format!("Running jobs hold {allocated} MHz, and the node has {} MHz for them", self.now.usable_mhz())
        } else {
            return None;
        };
        Some(Code::OverAllocated.warning(format!(
            "{problem}. They go on running, but an update or a reschedule cannot be placed here. Raise the total with \
             --scale, or make the jobs smaller. `truehz fleet plan` finds a scale that fits."
        )))
    }
}
