//! The guard in `apply`: a node's total goes down only on evidence that its jobs fit. A pure function.

use truehz_core::warning::{Code, Warning};
use truehz_core::words::change_in_mhz;

use crate::scheduler::Capacity;

/// The total that Nomad takes when it starts, with the files as they are and as a run would leave them. `None` is unknown.
#[derive(Clone, Copy, Debug)]
pub(super) struct TotalChange {
    pub before_mhz: Option<u64>,
    pub after_mhz: Option<u64>,
    /// Whether `before_mhz` is only a prediction, as it is without a drop-in. Nomad may have other files, or detect another clock.
    pub is_predicted: bool,
    /// Whether Nomad will go by its own detection afterwards. It then knows `after_mhz` better than truehz does.
    pub returns_to_detection: bool,
}

/// What is known of the jobs on a node.
#[derive(Clone, Debug)]
pub(super) enum Occupancy {
    /// The old total would keep no job: the node is new, has lost CPUs, or has a drop-in that Nomad cannot load.
    NothingToKeep,
    /// Nomad gave no answer about this node, for this cause.
    Unknown(String),
    Seen(SeenNode),
}

/// A node as Nomad describes it.
#[derive(Clone, Debug)]
pub(super) struct SeenNode {
    /// `ready`, `down` and so on. Nomad marks the allocations of a node that is down as lost, although they will come back.
    pub status: String,
    pub capacity: Capacity,
    /// The total that Nomad detected there, unless truehz's shim hides that.
    pub detected_mhz: Option<u64>,
    pub allocated_mhz: u64,
    /// Why some allocations may be missing from that sum.
    pub hidden: Option<String>,
}

/// What the guard makes of a change.
#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    /// No job needed to be counted.
    Passed,
    /// The running jobs hold this much, which fits.
    Fits {
        allocated_mhz: u64,
    },
    Refused {
        after_mhz: Option<u64>,
        why: Refusal,
    },
}

/// The evidence that is missing, or that speaks against a lower total.
#[derive(Debug, PartialEq)]
pub(super) enum Refusal {
    NoAnswer { cause: String },
    NotReady { status: String },
    JobsHidden { allocated_mhz: u64, cause: String },
    JobsTooLarge { allocated_mhz: u64, reserved_mhz: u64 },
}

impl TotalChange {
    /// `None` if that is unknown.
    pub(super) fn lowers_total(self) -> Option<bool> {
        Some(self.after_mhz? < self.before_mhz?)
    }
}

fn by_jobs(change: TotalChange, node: SeenNode) -> Verdict {
    let SeenNode { status, capacity, detected_mhz, allocated_mhz, hidden } = node;
    let detected_mhz = if change.returns_to_detection { detected_mhz } else { None };
    let after_mhz = change.after_mhz.into_iter().chain(detected_mhz).min();
    let is_ready = status == "ready";
    // Jobs that were placed on a total still fit a higher one, seen or not.
    let keeps_nomads_total = after_mhz.is_some_and(|after| after >= capacity.total_mhz);
    if keeps_nomads_total && (is_ready || change.lowers_total() != Some(true)) {
        return Verdict::Passed;
    }
    let reserved_mhz = capacity.reserved_mhz;
    let why = if !is_ready {
        Refusal::NotReady { status }
    } else if allocated_mhz.saturating_add(reserved_mhz) > after_mhz.unwrap_or(0) {
        Refusal::JobsTooLarge { allocated_mhz, reserved_mhz }
    } else if let Some(cause) = hidden {
        Refusal::JobsHidden { allocated_mhz, cause }
    } else {
        return Verdict::Fits { allocated_mhz };
    };
    Verdict::Refused { after_mhz, why }
}

/// Judges a change by the node's jobs. It calls `ask` only if the answer matters.
pub(super) fn judge(change: TotalChange, ask: impl FnOnce() -> Occupancy) -> Verdict {
    let is_no_lower = change.lowers_total() == Some(false);
    if is_no_lower && !change.is_predicted && !change.returns_to_detection {
        return Verdict::Passed;
    }
    match ask() {
        Occupancy::NothingToKeep => Verdict::Passed,
        Occupancy::Unknown(_) if is_no_lower => Verdict::Passed,
        Occupancy::Unknown(cause) => Verdict::Refused { after_mhz: change.after_mhz, why: Refusal::NoAnswer { cause } },
        Occupancy::Seen(node) => by_jobs(change, node),
    }
}

impl Refusal {
    /// What was found, and what to do.
    fn in_words(&self, is_boot: bool) -> String {
        const WHEN_READY: &str = "Run `sudo truehz apply` when Nomad is up and this node is ready";
        match self {
            Self::NoAnswer { .. } if is_boot => {
                format!("Nomad cannot say at boot whether this node's jobs would fit. {WHEN_READY}")
            }
            Self::NoAnswer { cause } => {
                format!("truehz cannot tell whether this node's jobs would fit: {cause}. {WHEN_READY}")
            }
            Self::NotReady { status } => format!(
                "Nomad has this node as {}, so it does not show the jobs that will come back. {WHEN_READY}",
                truehz_core::text::printable(status)
            ),
            Self::JobsHidden { allocated_mhz, cause } => format!(
                "Running jobs hold at least {allocated_mhz} MHz, and some may be hidden: {cause}. Run it again with a \
                 token that has the rights of node-policy.hcl"
            ),
            Self::JobsTooLarge { allocated_mhz, reserved_mhz } => {
                let reservation = match reserved_mhz {
                    0 => String::new(),
                    reserved => format!(", and the agent reserves {reserved} MHz"),
                };
                format!(
                    "Running jobs hold {allocated_mhz} MHz{reservation}, so they could not be updated or rescheduled \
                     here. Keep a total of {} MHz or more, or make the jobs smaller. `truehz fleet plan` finds a \
                     --scale that fits",
                    allocated_mhz.saturating_add(*reserved_mhz)
                )
            }
        }
    }
}

impl Verdict {
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused { .. })
    }

    pub(super) fn warning(&self, change: TotalChange, is_boot: bool) -> Option<Warning> {
        let in_words = change_in_mhz(change.before_mhz, change.after_mhz);
        match self {
            Self::Refused { after_mhz, why } => Some(Code::WouldOverAllocate.warning(format!(
                "truehz refused this change of Nomad's total: {}. {}.{}",
                change_in_mhz(change.before_mhz, *after_mhz),
                why.in_words(is_boot),
                if is_boot { "" } else { " --allow-over-allocation makes the change even if it strands a job." }
            ))),
            _ if change.lowers_total() != Some(true) => None,
            Self::Fits { allocated_mhz } => Some(Code::LowersTotal.warning(format!(
                "This lowers Nomad's total: {in_words}. Running jobs hold {allocated_mhz} MHz, which fits. Restart \
                 Nomad soon, since it places jobs by the old total until then."
            ))),
            Self::Passed => Some(Code::LowersTotal.warning(format!(
                "This lowers Nomad's total: {in_words}. truehz has not counted any jobs on this node. If it runs \
                 some, `truehz status` says whether they fit."
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(before: u64, after: u64) -> TotalChange {
        TotalChange {
            before_mhz: Some(before),
            after_mhz: Some(after),
            is_predicted: false,
            returns_to_detection: false,
        }
    }

    /// Nomad has a total of 6000 MHz there. The jobs and the agent's reservation hold 4000.
    fn node(status: &str) -> Occupancy {
        let capacity = Capacity { total_mhz: 6000, reserved_mhz: 500, ..Capacity::default() };
        Occupancy::Seen(SeenNode {
            status: status.into(),
            capacity,
            detected_mhz: Some(3000),
            allocated_mhz: 3500,
            hidden: None,
        })
    }

    #[test]
    fn a_total_goes_down_only_to_what_the_jobs_of_a_ready_node_hold() {
        let is_refused = |change, status| judge(change, || node(status)).is_refusal();
        assert_eq!(judge(change(6000, 4000), || node("ready")), Verdict::Fits { allocated_mhz: 3500 });
        assert!(is_refused(change(6000, 3999), "ready") && is_refused(change(6000, 4000), "down"));
        assert!(is_refused(TotalChange { returns_to_detection: true, ..change(6000, 7000) }, "ready"));
        assert!(is_refused(TotalChange { is_predicted: true, ..change(2000, 3000) }, "ready"));

        // Nomad has not taken the stored 8000 yet.
        assert_eq!(judge(change(8000, 6000), || node("ready")), Verdict::Passed);
        assert!(is_refused(change(8000, 6000), "down"));
        assert!(!is_refused(TotalChange { is_predicted: true, ..change(2000, 6000) }, "down"));
    }

    #[test]
    fn no_answer_stops_only_a_change_that_may_be_lower() {
        assert_eq!(judge(change(4000, 4000), || unreachable!()), Verdict::Passed);
        let is_refused = |change| judge(change, || Occupancy::Unknown(String::new())).is_refusal();
        assert!(is_refused(change(4000, 3999)) && is_refused(TotalChange { before_mhz: None, ..change(0, 9000) }));
        assert!(!is_refused(TotalChange { is_predicted: true, ..change(4000, 4000) }));
    }

    #[test]
    fn only_a_lower_total_is_warned_of_and_a_boot_gets_no_flag() {
        assert!(Verdict::Passed.warning(change(4000, 5000), false).is_none());
        assert_eq!(Verdict::Passed.warning(change(5000, 4000), false).unwrap().code, Code::LowersTotal);
        let refused = judge(change(5000, 4000), || Occupancy::Unknown("no route".into()));
        let [by_hand, at_boot] =
            [false, true].map(|is_boot| refused.warning(change(5000, 4000), is_boot).unwrap().message);
        assert!(by_hand.contains("no route") && by_hand.contains("--allow-over-allocation"));
        assert!(at_boot.contains("at boot") && !at_boot.contains("--"));
    }
}
