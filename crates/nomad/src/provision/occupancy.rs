//! Gathers the guard's evidence: whether a node is new, and if not, what Nomad says of its jobs.

use std::io::ErrorKind;
use std::path::Path;

use truehz_core::sys::interruption::Interruption;

use super::agent::{self, MissingRight};
use super::guard::{Occupancy, SeenNode};
use super::other_configs::OtherConfigs;
use crate::api::{ApiError, Connection};

/// How `apply` finds out what a node's jobs hold.
pub struct Guard {
    pub nomad: Connection,
    /// Whether to write a lower total whatever they hold.
    pub allows_over_allocation: bool,
    /// Whether the machine is this one, so that the agent which runs here may be the node's.
    pub is_local: bool,
    /// Whether the agent has yet to start.
    pub is_boot: bool,
    pub interruption: Interruption,
}

/// What the node's drop-in shows of its past.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Past {
    NoDropIn,
    /// It may have come with an image.
    OtherHardware,
    OwnTotal,
}

impl Guard {
    /// Whether the node's files leave it possible that it has never joined a cluster.
    fn may_be_new(&self, others: &OtherConfigs, past: Past) -> bool {
        // At boot no agent can say otherwise, and the `data_dir` may be elsewhere or not yet mounted.
        if self.is_boot && past == Past::OwnTotal {
            return false;
        }
        match others.id_file() {
            Some(file) => {
                !others.has_unread() && file.metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
            }
            // Another machine's agent is not here to contradict its files.
            None if !self.is_local => true,
            // The `data_dir` may be in a file that truehz cannot read, or on Nomad's command line.
            None => !others.has_unread() && (past == Past::NoDropIn || others.names.is_empty()),
        }
    }

    /// Whether a failure to identify the node came from an agent on this machine, which may well be this node's.
    fn may_be_own_agent(&self, error: &anyhow::Error) -> bool {
        let has_answered = error.downcast_ref().is_some_and(|error| !matches!(error, ApiError::Unreachable { .. }));
        self.nomad.settings.is_loopback() && (error.is::<MissingRight>() || (self.is_local && has_answered))
    }

    /// Asks Nomad what runs on the node whose configuration is in `folder`.
    pub(super) fn ask(&self, folder: &Path, others: &OtherConfigs, past: Past) -> Occupancy {
        let may_be_new = self.may_be_new(others, past);
        if may_be_new && !self.is_local && others.id_file().is_none() {
            return Occupancy::NothingToKeep;
        }
        let nomad = self.nomad.cancelled_by(self.interruption.flag());
        let identity = match nomad.with_client(|client| agent::identify(client, folder, others)).flatten() {
            Ok(identity) => identity,
            Err(error) => {
                let is_new = may_be_new && !self.may_be_own_agent(&error);
                return if is_new { Occupancy::NothingToKeep } else { Occupancy::Unknown(format!("{error:#}")) };
            }
        };
        match nomad.with_client(|client| agent::ask(client, identity)).flatten() {
            Ok(agent) => Occupancy::Seen(SeenNode {
                status: agent.status,
                capacity: agent.capacity,
                detected_mhz: agent.detected_mhz,
                allocated_mhz: agent.allocations.total_mhz(),
                hidden: agent.allocations.hidden,
            }),
            Err(error) => Occupancy::Unknown(format!("{error:#}")),
        }
    }
}
