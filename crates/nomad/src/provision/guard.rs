//! The guard in `apply`: no run leaves a node with less CPU than its running jobs hold.

use std::io::ErrorKind;
use std::path::Path;

use truehz_core::warning::{Code, Warning};
use truehz_core::words::change_in_mhz;

use crate::api::{ApiError, Connection};
use crate::provision::agent;
use crate::provision::other_configs::OtherConfigs;
use crate::scheduler::Capacity;

/// How `apply` finds out what a node's jobs hold.
pub struct Guard {
    pub nomad: Connection,
    /// Whether to write a lower total whatever they hold.
    pub allows_over_allocation: bool,
    /// Whether the machine is this one, so that the agent which runs here may be the node's.
    pub is_local: bool,
}

/// The total that Nomad takes when it starts, with the files as they are and as a run would leave them. `None` is unknown.
#[derive(Clone, Copy, Debug)]
pub(super) struct Change {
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
    /// The node is in no cluster.
    NotJoined,
    /// Nomad could not be asked, for this cause.
    Unknown(String),
    Seen {
        capacity: Capacity,
        /// The total that Nomad detected there, unless truehz's shim hides that.
        detected_mhz: Option<u64>,
        allocated_mhz: u64,
        /// Why some allocations may be missing from that sum.
        hidden: Option<String>,
    },
}

/// What the guard makes of a change.
#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    /// Nothing speaks against it, and no job was counted.
    Passed,
    /// The running jobs hold this much, which fits.
    Fits { allocated_mhz: u64 },
    /// It must not be made. `why` also says what to do instead.
    Refused { after_mhz: Option<u64>, why: String },
}

impl Change {
    /// `None` if that is unknown.
    pub(super) fn lowers_total(self) -> Option<bool> {
        Some(self.after_mhz? < self.before_mhz?)
    }
}

fn by_jobs(after_mhz: Option<u64>, capacity: &Capacity, allocated_mhz: u64, hidden: Option<String>) -> Verdict {
    // Jobs that were placed on a total still fit a higher one, seen or not.
    if after_mhz.is_some_and(|after| after >= capacity.total_mhz) {
        return Verdict::Passed;
    }
    let needed_mhz = allocated_mhz.saturating_add(capacity.reserved_mhz);
    let reservation = match capacity.reserved_mhz {
        0 => String::new(),
        reserved => format!(", and the agent reserves {reserved} MHz"),
    };
    if needed_mhz > after_mhz.unwrap_or(0) {
        return Verdict::Refused {
            after_mhz,
            why: format!(
                "Running jobs hold {allocated_mhz} MHz{reservation}, so they could not be updated or rescheduled \
                 here. Keep a total of {needed_mhz} MHz or more, or make the jobs smaller. `truehz fleet plan` finds \
                 a --scale that fits"
            ),
        };
    }
    match hidden {
        Some(cause) => Verdict::Refused {
            after_mhz,
            why: format!(
                "Running jobs hold at least {allocated_mhz} MHz, and some may be hidden: {cause}. Run it again with a \
                 token that has the rights of node-policy.hcl"
            ),
        },
        None => Verdict::Fits { allocated_mhz },
    }
}

/// A pure function of the change and of the node's jobs. It calls `ask` only if the answer matters.
pub(super) fn judge(change: Change, ask: impl FnOnce() -> Occupancy) -> Verdict {
    let is_no_lower = change.lowers_total() == Some(false);
    if is_no_lower && !change.is_predicted && !change.returns_to_detection {
        return Verdict::Passed;
    }
    match ask() {
        Occupancy::NotJoined => Verdict::Passed,
        Occupancy::Unknown(_) if is_no_lower => Verdict::Passed,
        Occupancy::Unknown(cause) => Verdict::Refused {
            after_mhz: change.after_mhz,
            why: format!(
                "truehz cannot tell whether the running jobs would fit: {cause}. Run it again when a server answers; \
                 at boot, NOMAD_ADDR must name one"
            ),
        },
        Occupancy::Seen { capacity, detected_mhz, allocated_mhz, hidden } => {
            let detected_mhz = if change.returns_to_detection { detected_mhz } else { None };
            let after_mhz = change.after_mhz.into_iter().chain(detected_mhz).min();
            by_jobs(after_mhz, &capacity, allocated_mhz, hidden)
        }
    }
}

impl Verdict {
    pub(super) fn warning(&self, change: Change) -> Option<Warning> {
        let in_words = change_in_mhz(change.before_mhz, change.after_mhz);
        match self {
            Self::Refused { after_mhz, why } => Some(Code::WouldOverAllocate.warning(format!(
                "truehz refused this change of Nomad's total: {}. {why}. --allow-over-allocation makes the change \
                 regardless.",
                change_in_mhz(change.before_mhz, *after_mhz)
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

/// What a node's files say of whether it has joined a cluster.
#[derive(PartialEq)]
enum Membership {
    Never,
    /// They name no `data_dir`, and nothing else shows that Nomad has run. An agent may still know better.
    Unlikely,
    Likely,
}

fn membership(others: &OtherConfigs, has_drop_in: bool) -> Membership {
    match others.id_file() {
        Some(file) if file.metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) => Membership::Never,
        Some(_) => Membership::Likely,
        // The `data_dir` may be in a file that truehz cannot read, or on Nomad's command line.
        None if others.has_unread() || (has_drop_in && !others.names.is_empty()) => Membership::Likely,
        None => Membership::Unlikely,
    }
}

/// Whether Nomad says that it does not know the node, as after it has collected one that was down for a day.
fn is_forgotten(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(ApiError::Status { status: 404, body, .. }) if body.contains("node not found"))
}

impl Guard {
    /// Asks Nomad what runs on the node whose configuration is in `folder`.
    pub(super) fn ask(&self, folder: &Path, others: &OtherConfigs, has_drop_in: bool) -> Occupancy {
        let membership = membership(others, has_drop_in);
        if membership == Membership::Never || (!self.is_local && others.id_file().is_none()) {
            return Occupancy::NotJoined;
        }
        match self.nomad.with_client(|client| agent::ask(client, folder, others)).flatten() {
            Ok(agent) => Occupancy::Seen {
                capacity: agent.capacity,
                detected_mhz: agent.detected_mhz,
                allocated_mhz: agent.allocations.total_mhz(),
                hidden: agent.allocations.hidden,
            },
            Err(error) if membership == Membership::Unlikely || is_forgotten(&error) => Occupancy::NotJoined,
            Err(error) => Occupancy::Unknown(format!("{error:#}")),
        }
    }
}
