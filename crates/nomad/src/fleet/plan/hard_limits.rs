//! Which tasks with `cpu_hard_limit` get less CPU. Pure functions.

use schemars::JsonSchema;
use serde::Serialize;
use truehz_probe::units::tidy;

use super::PlannedNode;
use super::placement::Placed;
use crate::scheduler::job::Task;
use crate::scheduler::{Capacity, GroupId};

/// A hard limit that falls by less than this part is not reported, since ratings are rounded by about as much.
const NOTABLE_CUT: f64 = 0.02;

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

/// Docker and Podman cap a task at its part of Nomad's divisor, times the node's CPUs.
fn cap_in_cores(task: &Task, capacity: &Capacity) -> Option<f64> {
    let cores = task.hard_limit_mhz(capacity)? as f64 * capacity.cpus? as f64 / capacity.limit_divisor_mhz as f64;
    cores.is_finite().then_some(cores)
}

struct Cap {
    node: usize,
    today: f64,
    after: f64,
}

/// A group that does not run, such as a periodic job's, may start on any possible node.
pub(super) fn cuts(placed: &Placed, nodes: &[PlannedNode]) -> Vec<CutLimit> {
    let mut all = Vec::new();
    for task in placed.group.tasks.iter().filter(|task| task.has_hard_limit()) {
        let places = if placed.holdings.is_empty() {
            placed.possible.to_vec()
        } else {
            placed.holdings.keys().copied().collect()
        };
        let cap_on = |node: usize| {
            Some(Cap {
                node,
                today: cap_in_cores(task, &nodes[node].now)?,
                after: cap_in_cores(task, nodes[node].after())?,
            })
        };
        let cuts = places.into_iter().filter_map(cap_on).filter(|cap| cap.after < cap.today * (1.0 - NOTABLE_CUT));
        if let Some(deepest) = cuts.min_by(|a, b| (a.after / a.today).total_cmp(&(b.after / b.today))) {
            all.push(CutLimit {
                id: placed.id.clone(),
                task: task.name.clone(),
                node: nodes[deepest.node].node.name.clone(),
                cores: tidy(deepest.today),
                planned_cores: tidy(deepest.after),
            });
        }
    }
    all
}
