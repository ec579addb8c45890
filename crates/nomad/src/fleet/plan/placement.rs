//! Which task groups lose their place, and which hard limits are cut. Pure functions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use truehz_probe::units::tidy;

use super::{Cluster, PlannedNode};
use crate::Version;
use crate::scheduler::constraint::{Constraint, Matcher};
use crate::scheduler::job::{Group, Job, Task};
use crate::scheduler::{Capacity, GroupId};

/// A hard limit that falls by less than this part is not reported, since ratings are rounded by about as much.
const NOTABLE_CUT: f64 = 0.02;

/// A task group that Nomad can place today, and could not place after the change.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Unplaceable {
    #[serde(flatten)]
    pub id: GroupId,
    /// Whether no node would take it even when empty. If not, it lacks room only beside the jobs that run now.
    pub fits_no_empty_node: bool,
}

/// A task with `cpu_hard_limit` whose cap falls when it next starts, on the node where it falls most.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CutLimit {
    #[serde(flatten)]
    pub id: GroupId,
    pub task: String,
    pub node: String,
    /// Its cap in cores, today and after the change.
    pub cores: f64,
    pub planned_cores: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum When {
    Today,
    After,
}

impl PlannedNode<'_> {
    /// A node whose future is unknown counts as unchanged here. Such a plan is never safe.
    fn capacity(&self, when: When) -> &Capacity {
        match (when, self.known_after()) {
            (When::After, Some(after)) => after,
            _ => &self.now,
        }
    }

    /// The value that a constraint finds. The change itself sets two of them.
    fn property(&self, name: &str, when: When) -> Option<String> {
        match (name, when, &self.forecast) {
            ("meta.truehz.mhz_per_cpu", When::After, Ok(forecast)) => forecast.mhz_per_cpu.map(|mhz| mhz.to_string()),
            ("attr.cpu.totalcompute", When::After, Ok(forecast)) => Some(forecast.capacity.total_mhz.to_string()),
            _ => self.node.properties.get(name).cloned(),
        }
    }
}

/// The MHz that one task group holds, by the index of each node on which it runs.
type Holdings = BTreeMap<usize, u64>;

/// One task group, ready to be tried on the nodes.
struct Candidate<'a> {
    job: &'a Job,
    group: &'a Group,
    constraints: Vec<Matcher<'a>>,
    holdings: &'a Holdings,
    scheduler: Version,
}

impl Candidate<'_> {
    /// The MHz of one allocation on a node, if the node could take it when empty.
    fn cost_on(&self, index: usize, planned: &PlannedNode, when: When) -> Option<u64> {
        let node = planned.node;
        let has_drivers = || {
            self.holdings.contains_key(&index)
                || self.group.tasks.iter().all(|task| node.healthy_drivers.contains(&task.driver))
        };
        if !node.is_open_to(&self.job.datacenters, &self.job.node_pool)
            || !has_drivers()
            || !self.constraints.iter().all(|matcher| matcher.admits(|name| planned.property(name, when)))
        {
            return None;
        }
        let demand = self.group.demand_on(planned.capacity(when), self.scheduler)?;
        let has_memory =
            node.memory_mb.is_none_or(|all| demand.memory_mb <= all.saturating_sub(node.reserved_memory_mb));
        Some(demand.cpu_mhz).filter(|mhz| has_memory && *mhz <= planned.capacity(when).usable_mhz())
    }

    fn fits_empty_node(&self, nodes: &[PlannedNode], when: When) -> bool {
        nodes.iter().enumerate().any(|(index, node)| self.cost_on(index, node, when).is_some())
    }

    /// Whether one allocation could be replaced, as in an update or a reschedule, which first frees the old one.
    fn has_room(&self, nodes: &[PlannedNode], when: When) -> bool {
        nodes.iter().enumerate().any(|(index, node)| {
            let held = self.holdings.get(&index).copied().unwrap_or(0);
            let usable = node.capacity(when).usable_mhz();
            // Most full nodes are ruled out by this cheap test.
            if node.allocated_mhz.saturating_sub(held) >= usable {
                return false;
            }
            let Some(cost) = self.cost_on(index, node, when) else { return false };
            let today = self.group.demand_on(&node.now, self.scheduler).map_or(0, |demand| demand.cpu_mhz);
            node.allocated_mhz.saturating_sub(held.min(today)).saturating_add(cost) <= usable
        })
    }

    fn loss(&self, nodes: &[PlannedNode]) -> Option<Unplaceable> {
        if self.has_room(nodes, When::After) {
            return None;
        }
        let fits_no_empty_node = !self.fits_empty_node(nodes, When::After);
        let could_be_placed = if fits_no_empty_node {
            self.fits_empty_node(nodes, When::Today)
        } else {
            self.has_room(nodes, When::Today)
        };
        could_be_placed.then(|| Unplaceable { id: self.job.id_of(self.group), fits_no_empty_node })
    }

    /// Docker and Podman cap a task at its part of the node's usable MHz, times the node's CPUs.
    fn cut(&self, task: &Task, nodes: &[PlannedNode]) -> Option<CutLimit> {
        let mhz = task.hard_limit_mhz()? as f64;
        let cores_on = |capacity: &Capacity| {
            Some(mhz * capacity.cpus? as f64 / capacity.usable_mhz() as f64).filter(|cores| cores.is_finite())
        };
        let on_node = |index: &usize| {
            let node = &nodes[*index];
            Some((node, cores_on(&node.now)?, cores_on(node.known_after()?)?))
        };
        let cuts =
            self.holdings.keys().filter_map(on_node).filter(|(_, today, after)| *after < today * (1.0 - NOTABLE_CUT));
        let (node, today, after) =
            cuts.min_by(|(_, a, planned_a), (_, b, planned_b)| (planned_a / a).total_cmp(&(planned_b / b)))?;
        Some(CutLimit {
            id: self.job.id_of(self.group),
            task: task.name.clone(),
            node: node.node.name.clone(),
            cores: tidy(today),
            planned_cores: tidy(after),
        })
    }
}

/// What the change does to the jobs.
#[derive(Default)]
pub(super) struct Effects {
    pub unplaceable: Vec<Unplaceable>,
    pub hard_limits: Vec<CutLimit>,
}

pub(super) fn effects(nodes: &[PlannedNode], cluster: &Cluster) -> Effects {
    let mut by_group: BTreeMap<&GroupId, Holdings> = BTreeMap::new();
    for (index, planned) in nodes.iter().enumerate() {
        for (group, mhz) in cluster.allocations.on(&planned.node.id) {
            by_group.entry(group).or_default().insert(index, mhz);
        }
    }
    let mut effects = Effects::default();
    let nowhere = Holdings::new();
    for (job, group) in cluster.jobs.groups() {
        let candidate = Candidate {
            job,
            group,
            constraints: job.constraints_on(group).map(Constraint::matcher).collect(),
            holdings: by_group.get(&job.id_of(group)).unwrap_or(&nowhere),
            scheduler: cluster.jobs.scheduler,
        };
        effects.unplaceable.extend(candidate.loss(nodes));
        effects.hard_limits.extend(group.tasks.iter().filter_map(|task| candidate.cut(task, nodes)));
    }
    effects
}
