//! The allocations that hold resources now, and how much CPU they hold on each node.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::cost;
use super::cost::{Demand, Phase};
use crate::Version;
use crate::api::types::{Allocation, Resources};
use crate::api::{ApiError, Client, encoded};
use crate::scheduler::rights;

/// What an allocation holds, apart from devices.
pub(crate) fn held_by(allocation: &Allocation, scheduler: Version) -> Demand {
    let allocated = &allocation.allocated_resources;
    let of_task = |(name, task): (&String, &Resources)| {
        let demand = Demand {
            cpu_mhz: task.cpu.cpu_shares,
            cores: task.cpu.reserved_cores.len() as u64,
            memory_mb: task.memory.megabytes,
            memory_max_mb: task.memory.megabytes.max(task.memory.max_megabytes.try_into().unwrap_or(0)),
            devices: BTreeMap::new(),
        };
        // A task with an unknown lifecycle hook, from a newer Nomad, counts as a main task.
        let phase = allocated.task_lifecycles.get(name).and_then(|lifecycle| lifecycle.phase());
        (phase.unwrap_or(Phase::Main), demand)
    };
    cost::of_allocation(allocated.tasks.iter().map(of_task), scheduler)
}

/// Calls `take` for each allocation of a namespace, or with `*` of all, that has not ended.
pub(crate) fn each_live(client: &Client, namespace: &str, mut take: impl FnMut(&Allocation)) -> Result<(), ApiError> {
    let query = [("namespace", namespace), ("resources", "true"), ("task_states", "false")];
    client.each("/v1/allocations", &query, |allocation: Allocation| {
        if !allocation.has_ended() && (namespace == "*" || allocation.namespace == namespace) {
            take(&allocation);
        }
    })
}

/// One task group of one job.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct GroupId {
    pub namespace: String,
    pub job: String,
    pub group: String,
}

/// What some allocations hold together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Holding {
    pub count: u64,
    pub cpu_mhz: u64,
    pub cores: u64,
    pub memory_mb: u64,
}

impl Holding {
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            cpu_mhz: self.cpu_mhz.saturating_add(other.cpu_mhz),
            cores: self.cores.saturating_add(other.cores),
            memory_mb: self.memory_mb.saturating_add(other.memory_mb),
        }
    }

    pub(crate) fn minus(self, part: Self) -> Self {
        Self {
            count: self.count.saturating_sub(part.count),
            cpu_mhz: self.cpu_mhz.saturating_sub(part.cpu_mhz),
            cores: self.cores.saturating_sub(part.cores),
            memory_mb: self.memory_mb.saturating_sub(part.memory_mb),
        }
    }
}

/// What allocations hold on each node.
#[derive(Debug, Default)]
pub struct Allocations {
    /// By the node's id and the task group.
    by_node: BTreeMap<String, BTreeMap<GroupId, Holding>>,
    /// Why some allocations may be missing, so that the sums are too low.
    pub hidden: Option<String>,
}

impl Allocations {
    pub fn add(&mut self, allocation: &Allocation, scheduler: Version) {
        let group = GroupId {
            namespace: allocation.namespace.clone(),
            job: allocation.job_id.clone(),
            group: allocation.task_group.clone(),
        };
        let held = self.by_node.entry(allocation.node_id.clone()).or_default().entry(group).or_default();
        let Demand { cpu_mhz, cores, memory_mb, .. } = held_by(allocation, scheduler);
        *held = held.plus(Holding { count: 1, cpu_mhz, cores, memory_mb });
    }

    pub fn of_cluster(client: &Client) -> Self {
        let mut all = Self::default();
        let scheduler = super::version(client);
        match each_live(client, "*", |allocation| all.add(allocation, scheduler)) {
            Ok(()) => Self { hidden: rights::ALLOCATIONS.hidden(client), ..all },
            Err(error) => Self::unread(error),
        }
    }

    pub(crate) fn of_node(client: &Client, id: &str) -> Result<Self, ApiError> {
        let listed: Option<Vec<Allocation>> = client.get(&format!("/v1/node/{}/allocations", encoded(id)), &[])?;
        let mut all = Self::default();
        let scheduler = super::version(client);
        for allocation in listed.iter().flatten().filter(|allocation| !allocation.has_ended()) {
            all.add(allocation, scheduler);
        }
        Ok(Self { hidden: rights::ALLOCATIONS.hidden(client), ..all })
    }

    /// For a command that goes on without the allocations if it cannot read them.
    pub fn unread(error: ApiError) -> Self {
        Self { hidden: Some(error.to_string()), ..Self::default() }
    }

    /// The task groups on a node, with what each holds there.
    pub fn on(&self, node_id: &str) -> impl Iterator<Item = (&GroupId, Holding)> {
        self.by_node.get(node_id).into_iter().flatten().map(|(group, held)| (group, *held))
    }

    /// What is known to be held on a node.
    pub(crate) fn held_on(&self, node_id: &str) -> Holding {
        self.on(node_id).fold(Holding::default(), |sum, (_, held)| sum.plus(held))
    }

    /// Each task group on each node.
    pub(crate) fn groups(&self) -> impl Iterator<Item = (&GroupId, &Holding)> {
        self.by_node.values().flatten()
    }

    /// The MHz held on a node. `None` where nothing was seen and something may be hidden.
    pub(crate) fn known_mhz_on(&self, node_id: &str) -> Option<u64> {
        Some(self.held_on(node_id).cpu_mhz).filter(|mhz| *mhz > 0 || self.hidden.is_none())
    }

    pub fn total_mhz(&self) -> u64 {
        self.by_node.keys().fold(0, |sum, node_id| sum.saturating_add(self.held_on(node_id).cpu_mhz))
    }

    /// What a report says that it could not check.
    pub fn unchecked(&self) -> Option<String> {
        self.hidden
            .as_ref()
            .map(|why| format!("whether all running jobs fit. The allocated MHz may be too low, since {why}"))
    }
}

/// `job.group`, as Nomad names an allocation, after the namespace if that is not the default one.
impl std::fmt::Display for GroupId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.namespace != "default" {
            write!(f, "{}/", self.namespace)?;
        }
        write!(f, "{}.{}", self.job, self.group)
    }
}
