//! Whether a node's running jobs fit its CPU total, now and after a restart. Pure functions.

use truehz_core::warning::{Code, Warning};

use super::agent::Agent;

/// The MHz that a node's allocations hold, beside the MHz that it has for them.
pub(super) struct JobFit {
    pub allocated: u64,
    /// Whether the token may see every allocation. If not, `allocated` may be too low.
    pub is_complete: bool,
    usable_now: u64,
    usable_after_restart: Option<u64>,
}

impl JobFit {
    pub(super) fn new(agent: &Agent, total_after_restart: Option<u64>) -> Self {
        let usable = |total: u64| total.saturating_sub(agent.reserved_mhz);
        Self {
            allocated: agent.allocations.total_mhz(),
            is_complete: agent.allocations.hidden.is_none(),
            usable_now: usable(agent.total),
            usable_after_restart: total_after_restart.map(usable),
        }
    }

    /// How the node is over-allocated now, if it is.
    pub(super) fn excess_now(&self) -> Option<String> {
        let Self { allocated, usable_now, .. } = self;
        (allocated > usable_now)
            .then(|| format!("running jobs hold {allocated} MHz, and the node has {usable_now} MHz for them"))
    }

    /// `None` if that cannot be told. Jobs that were placed on a total still fit a higher one, seen or not.
    pub(super) fn fits_after_restart(&self) -> Option<bool> {
        let usable = self.usable_after_restart?;
        if self.allocated > usable {
            return Some(false);
        }
        (self.is_complete || usable >= self.usable_now).then_some(true)
    }

    pub(super) fn warning(&self) -> Option<Warning> {
        let (allocated, now) = (self.allocated, self.usable_now);
        let after = self.usable_after_restart.unwrap_or(now);
        let problem = if allocated > after && after != now {
            format!(
                "Running jobs hold {allocated} MHz, and after a restart of Nomad the node will have {after} MHz for them"
            )
        } else if allocated > now {
            format!("Running jobs hold {allocated} MHz, and the node has {now} MHz for them")
        } else {
            return None;
        };
        Some(Code::OverAllocated.warning(format!(
            "{problem}. They go on running, but an update or a reschedule cannot be placed here. Move some away with `nomad node drain`, or raise the total with --scale."
        )))
    }
}
