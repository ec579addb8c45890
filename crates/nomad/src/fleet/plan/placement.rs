//! Whether a task group can still be placed after a change. Pure functions.
//!
//! A change of totals alters only how many of a group's allocations each node has room for: its *slots*. Constraints,
//! volumes and ports can only lower that number, and do so alike before and after. So a group is sure to keep its place if
//! the nodes that are known to take it have enough slots, or if no node loses a slot that it could need.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Cluster, PlannedNode};
use crate::scheduler::job::{Group, Job, Reach};
use crate::scheduler::{Capacity, Demand, GroupId, Holding};

/// A task group, and the nodes that matter to it, by their indices. A change of totals alters none of this.
pub(super) struct Placed<'a> {
    pub id: GroupId,
    pub job: &'a Job,
    pub group: &'a Group,
    /// What one allocation holds, apart from the MHz of its reserved cores.
    demand: Demand,
    reach: Reach,
    /// What one canary holds, and how many there are, for each other group of its job.
    siblings_canaries: Vec<(Demand, u64)>,
    /// What it holds on each node where it runs.
    pub holdings: BTreeMap<usize, Holding>,
    /// The computed classes of those nodes.
    classes: BTreeSet<usize>,
    /// Every node of its pool and datacenters.
    pub possible: Rc<[usize]>,
}

/// A pool and datacenters. Jobs of one scope have the same possible nodes.
type Scope<'a> = (&'a str, &'a [String]);

fn scope_of(job: &Job) -> Scope<'_> {
    (&job.node_pool, &job.datacenters)
}

/// An update of a job starts the canaries of all its groups together.
fn canaries_beside(job: &Job, own: &Group, cluster: &Cluster) -> Vec<(Demand, u64)> {
    let others = job.groups.iter().filter(|group| job.id_of(group) != job.id_of(own) && group.canaries() > 0);
    others.filter_map(|group| Some((group.demand(|_| Some(0), cluster.jobs.scheduler)?, group.canaries()))).collect()
}

/// The cluster's task groups, and each node's computed class as a number.
pub(super) struct Layout<'a> {
    pub groups: Vec<Placed<'a>>,
    class_of: Vec<Option<usize>>,
    /// What system jobs hold on each node. They never make room.
    permanent: Vec<Holding>,
}

impl<'a> Layout<'a> {
    pub(super) fn new(nodes: &[PlannedNode], cluster: &'a Cluster) -> Self {
        let mut numbers: BTreeMap<&String, usize> = BTreeMap::new();
        let mut class_of = Vec::new();
        let mut by_group: BTreeMap<&GroupId, BTreeMap<usize, Holding>> = BTreeMap::new();
        for (index, planned) in nodes.iter().enumerate() {
            class_of.push(planned.node.computed_class.as_ref().map(|class| *numbers.entry(class).or_insert(index)));
            for (group, held) in cluster.allocations.on(&planned.node.id) {
                by_group.entry(group).or_default().insert(index, held);
            }
        }

        let mut scopes: BTreeMap<Scope, Rc<[usize]>> = BTreeMap::new();
        let mut groups = Vec::new();
        let mut permanent = vec![Holding::default(); nodes.len()];
        for (job, group) in cluster.jobs.groups() {
            let is_possible = |index: &usize| nodes[*index].node.is_in(&job.datacenters, &job.node_pool);
            let possible =
                scopes.entry(scope_of(job)).or_insert_with(|| (0..nodes.len()).filter(is_possible).collect());
            let id = job.id_of(group);
            let holdings = by_group.remove(&id).unwrap_or_default();
            if job.kind == "system" {
                holdings.iter().for_each(|(index, held)| permanent[*index] = permanent[*index].plus(*held));
            }
            groups.push(Placed {
                siblings_canaries: canaries_beside(job, group, cluster),
                demand: group.demand(|_| Some(0), cluster.jobs.scheduler).unwrap_or_default(),
                reach: job.reach_of(group),
                classes: holdings.keys().filter_map(|index| class_of[*index]).collect(),
                possible: Rc::clone(possible),
                id,
                job,
                group,
                holdings,
            });
        }
        Self { groups, class_of, permanent }
    }
}

/// How a group fares on one node that it loses.
pub(super) struct Loss {
    pub node: usize,
    pub kind: LossKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LossKind {
    /// No node is large enough for one allocation, even when it is empty.
    TooLarge,
    /// All nodes together lack the room.
    NoRoom,
    /// A system job no longer fits a node that is known to take it.
    System,
    /// It may have needed this node. Only its constraints, volumes or ports can tell.
    Possible,
}

/// What each of the layout's groups loses in this forecast of the nodes, in their order.
pub(super) fn losses<'a>(nodes: &'a [PlannedNode], layout: &'a Layout) -> impl Iterator<Item = Option<Loss>> {
    let mut by_scope: BTreeMap<Scope, Vec<usize>> = BTreeMap::new();
    layout.groups.iter().map(move |placed| {
        let roomiest = by_scope.entry(scope_of(placed.job)).or_insert_with(|| {
            let mut possible = placed.possible.to_vec();
            possible.sort_by_key(|index| Reverse(nodes[*index].free_mhz()));
            possible
        });
        Trial { placed, layout, nodes, roomiest }.loss()
    })
}

/// One group against one forecast of the nodes.
struct Trial<'a> {
    placed: &'a Placed<'a>,
    layout: &'a Layout<'a>,
    nodes: &'a [PlannedNode<'a>],
    /// The group's possible nodes, by falling free MHz.
    roomiest: &'a [usize],
}

/// How many of the needed slots are missing from these. It reads no further than it must.
fn missing(needed: u64, slots: impl Iterator<Item = u64>) -> u64 {
    let mut missing = needed;
    for more in slots {
        missing = missing.saturating_sub(more);
        if missing == 0 {
            break;
        }
    }
    missing
}

impl Trial<'_> {
    fn held_on(&self, index: usize) -> Holding {
        self.placed.holdings.get(&index).copied().unwrap_or_default()
    }

    /// What other groups hold on a node.
    fn others_on(&self, index: usize) -> Holding {
        self.nodes[index].held.minus(self.held_on(index))
    }

    /// What is in its way. A group that does not run can wait until only system jobs are left.
    fn obstacles_on(&self, index: usize) -> Holding {
        if self.placed.holdings.is_empty() { self.layout.permanent[index] } else { self.others_on(index) }
    }

    /// How many of its allocations fit beside `others`, where its cores cost `cores_mhz`.
    fn slots_at(&self, index: usize, capacity: &Capacity, others: Holding, cores_mhz: Option<u64>) -> u64 {
        let node = self.nodes[index].node;
        let demand = &self.placed.demand;
        let Some(cores_mhz) = (if demand.cores == 0 { Some(0) } else { cores_mhz }) else { return 0 };
        let times = |all: u64, taken: u64, each: u64| all.saturating_sub(taken).checked_div(each).unwrap_or(u64::MAX);
        let memory_mb = node.memory_mb.map_or(u64::MAX, |all| all.saturating_sub(node.reserved_memory_mb));
        times(capacity.usable_mhz(), others.cpu_mhz, demand.cpu_mhz.saturating_add(cores_mhz))
            .min(times(memory_mb, others.memory_mb, demand.memory_mb))
            .min(times(node.most_allocations.unwrap_or(u64::MAX), others.count, 1))
            .min(times(capacity.reservable_cpus, others.cores, demand.cores))
    }

    /// The slots that a node is sure to have after the change.
    fn slots_after(&self, index: usize, others: Holding) -> u64 {
        let capacity = self.nodes[index].after();
        self.slots_at(index, capacity, others, capacity.cost_of_cores(self.placed.demand.cores))
    }

    /// The slots that a node has today at best. One that gets no tighter counts as it will be, so that it shows no loss.
    fn slots_today(&self, index: usize, others: Holding) -> u64 {
        let planned = &self.nodes[index];
        if !planned.after().is_tighter_than(&planned.now) {
            return self.slots_after(index, others);
        }
        self.slots_at(index, &planned.now, others, planned.now.least_cost_of_cores(self.placed.demand.cores))
    }

    fn is_like_its_own_nodes(&self, index: usize) -> bool {
        self.placed.reach == Reach::Class
            && self.layout.class_of[index].is_some_and(|class| self.placed.classes.contains(&class))
    }

    /// How many of a node's slots after the change Nomad is known to grant.
    fn known_slots(&self, index: usize) -> u64 {
        let node = self.nodes[index].node;
        let running = self.held_on(index).count;
        let has_drivers = || self.placed.group.tasks.iter().all(|task| node.healthy_drivers.contains(&task.driver));
        let granted = match self.placed.reach {
            Reach::Place => running,
            _ if running > 0 || (self.is_like_its_own_nodes(index) && has_drivers()) => u64::MAX,
            _ => 0,
        };
        if granted == 0 || !node.is_schedulable() {
            0
        } else {
            granted.min(self.slots_after(index, self.others_on(index)))
        }
    }

    /// A running group needs room for its replacement, and for its canaries beside that.
    fn needed_slots(&self) -> u64 {
        let Placed { job, group, holdings, .. } = self.placed;
        let running: u64 = holdings.values().map(|held| held.count).sum();
        match job.kind.as_str() {
            "batch" => running.max(1),
            _ if running == 0 => group.count.unwrap_or(1),
            _ => group.count.unwrap_or(1).saturating_add(group.canaries()),
        }
    }

    /// The most slots that the canaries of the job's other groups can take from it.
    fn slots_of_siblings(&self) -> u64 {
        let own = &self.placed.demand;
        let slots = |(other, count): &(Demand, u64)| {
            let pairs = [(other.cpu_mhz, own.cpu_mhz), (other.memory_mb, own.memory_mb), (other.cores, own.cores)];
            let each = pairs.into_iter().filter(|(_, own)| *own > 0).map(|(other, own)| other.div_ceil(own)).max();
            each.unwrap_or(0).saturating_mul(*count)
        };
        self.placed.siblings_canaries.iter().map(slots).fold(0, u64::saturating_add)
    }

    /// The possible nodes that it runs on.
    fn own_nodes(&self) -> impl Iterator<Item = usize> {
        self.placed.holdings.keys().copied().filter(|index| self.placed.possible.binary_search(index).is_ok())
    }

    /// The other possible nodes that have the MHz for it after the change. Those that lack it are never visited, which
    /// keeps a plan quick when it leaves a large cluster without free MHz.
    fn others_with_room(&self) -> impl Iterator<Item = usize> {
        let Placed { holdings, demand, .. } = self.placed;
        // A group that does not run can wait for room.
        let least_mhz = if holdings.is_empty() { 0 } else { demand.cpu_mhz };
        let with_room = self.roomiest.iter().take_while(move |index| self.nodes[**index].free_mhz() >= least_mhz);
        with_room.copied().filter(|index| !holdings.contains_key(index))
    }

    /// How many of the needed slots no known place offers.
    fn shortfall(&self, needed: u64) -> u64 {
        let alike = self.others_with_room().filter(|index| self.is_like_its_own_nodes(*index));
        missing(needed, self.own_nodes().chain(alike).map(|index| self.known_slots(index)))
    }

    /// The loss of a group that needs some places, wherever they are.
    fn loss_of_places(&self, needed: u64) -> Option<Loss> {
        let shortfall = self.shortfall(needed);
        if shortfall == 0 {
            return None;
        }
        // A node that keeps enough slots for the whole shortfall has lost none that matters.
        let loses_slot = |index: &usize| {
            let obstacles = self.obstacles_on(*index);
            let after = self.slots_after(*index, obstacles);
            after < self.slots_today(*index, obstacles) && after < shortfall.saturating_add(self.known_slots(*index))
        };
        let node = self.placed.holdings.keys().chain(self.placed.possible.iter()).copied().find(loses_slot)?;

        let possible = || self.placed.possible.iter().copied();
        let with_room = self.own_nodes().chain(self.others_with_room());
        let after = with_room.map(|index| self.slots_after(index, self.obstacles_on(index)));
        let today = possible().map(|index| self.slots_today(index, self.obstacles_on(index)));
        let kind = if possible().all(|index| self.slots_after(index, Holding::default()) == 0) {
            LossKind::TooLarge
        } else if missing(needed, after) > 0 && missing(needed, today) == 0 {
            LossKind::NoRoom
        } else {
            LossKind::Possible
        };
        Some(Loss { node, kind })
    }

    /// What a system job loses on one node.
    fn system_loss_on(&self, index: usize) -> Option<LossKind> {
        let others = self.others_on(index);
        let stops_fitting = |others| self.slots_today(index, others) > 0 && self.slots_after(index, others) == 0;
        if !stops_fitting(others) && !stops_fitting(Holding::default()) {
            return None;
        }
        if self.held_on(index).count > 0 {
            return Some(LossKind::System);
        }
        // If it could run there today and does not, the node does not suit it.
        let planned = &self.nodes[index];
        let is_started_by_nomad = self.placed.job.kind == "system" && !self.placed.holdings.is_empty();
        if is_started_by_nomad && planned.node.is_schedulable() && self.slots_today(index, others) > 0 {
            return None;
        }
        Some(if self.is_like_its_own_nodes(index) { LossKind::System } else { LossKind::Possible })
    }

    /// The group's worst loss, on the first node that has it.
    fn loss(&self) -> Option<Loss> {
        if !self.placed.job.runs_on_every_node() {
            let needed = self.needed_slots();
            // Where the other groups' canaries go is not known, so what they may take is a matter for review.
            let beside_siblings = || {
                let more = Some(self.slots_of_siblings()).filter(|slots| *slots > 0)?;
                Some(Loss { kind: LossKind::Possible, ..self.loss_of_places(needed.saturating_add(more))? })
            };
            return self.loss_of_places(needed).or_else(beside_siblings);
        }
        let losses = self
            .placed
            .possible
            .iter()
            .filter_map(|index| Some(Loss { node: *index, kind: self.system_loss_on(*index)? }));
        losses.min_by_key(|loss| loss.kind != LossKind::System)
    }
}
