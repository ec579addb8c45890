//! The JSON document of `fleet plan`, and the sums in it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::SCHEMA;
use truehz_core::rating::Scale;
use truehz_core::words::counted;
use truehz_probe::units::tidy;

use super::findings::{Cause, Effects, PlanFinding, PlanVerdict, Unplaceable};
use super::hard_limits::CutLimit;
use super::{Cluster, Origin, PlannedNode};
use crate::scheduler::GroupId;

#[derive(Serialize, JsonSchema)]
pub struct PlanReport {
    pub schema: u32,
    pub verdict: PlanVerdict,
    /// Whether the verdict is `safe`.
    pub is_safe: bool,
    /// All that keeps it from being so, harm first.
    pub findings: Vec<PlanFinding>,
    #[serde(flatten)]
    pub cluster: Sums,
    /// The `--scale` at which the nodes whose future is known keep the sum of their totals. Null if there is none.
    pub keep_total_scale: Option<Scale>,
    /// The smallest `--scale` at which no job is harmed by lost capacity. Null if there is none, or no scale applies.
    pub least_fitting_scale: Option<Scale>,
    /// The selected nodes that are not down, in a safe order.
    pub nodes: Vec<NodePlan>,
    /// The nodes outside the selection that the sheet would lower at their next boot. The verdict counts them, and no sum does.
    pub lowered_at_boot: Vec<NodePlan>,
    /// The names of the selected nodes that are down. They are in no sum.
    pub left_out: Vec<String>,
    pub pools: Vec<PoolPlan>,
    pub kinds: Vec<KindPlan>,
    pub unplaceable: Vec<Unplaceable>,
    pub hard_limits: Vec<CutLimit>,
    /// What could not be checked. Then no plan is safe.
    pub unchecked: Vec<String>,
    /// What the plan takes for granted.
    pub assumptions: Vec<String>,
}

/// The CPU of one node or of several.
#[derive(Serialize, JsonSchema)]
pub struct Sums {
    /// The CPU total today, and after the change. Null where a node's future is unknown.
    pub total_mhz: u64,
    pub planned_mhz: Option<u64>,
    /// The planned total, less what the agents reserve.
    pub planned_usable_mhz: Option<u64>,
    /// What the running jobs that the token may see hold.
    pub allocated_mhz: u64,
}

/// What to do with a node. The order of the variants is the safe order of the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// Its future is unknown. Find it out, and plan again.
    Investigate,
    /// Its total rises, which makes room for the jobs of the others.
    RestartFirst,
    /// Its jobs still fit.
    Restart,
    /// Its jobs will not fit, so `apply` refuses. Change the plan or the jobs first.
    Wait,
    Nothing,
}

#[derive(Serialize, JsonSchema)]
pub struct NodePlan {
    pub id: String,
    pub name: String,
    pub node_pool: String,
    #[serde(flatten)]
    pub sums: Sums,
    pub origin: Option<Origin>,
    /// Why its future is unknown.
    pub unknown: Option<String>,
    /// Whether its jobs hold more than its planned usable total.
    pub over_allocated: Option<bool>,
    pub step: Step,
    /// The task groups that run on an over-allocated node, largest first.
    pub jobs: Vec<HeldBy>,
}

#[derive(Serialize, JsonSchema)]
pub struct HeldBy {
    #[serde(flatten)]
    pub id: GroupId,
    pub allocated_mhz: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct PoolPlan {
    pub name: String,
    #[serde(flatten)]
    pub sums: Sums,
}

#[derive(Serialize, JsonSchema)]
pub struct KindPlan {
    /// The kind's key, or else its processor's name.
    pub kind: Option<String>,
    pub nodes: usize,
    /// The cores that a task with `cpu = 1000` gets on a full node, today and after the change.
    pub cores_per_1000_mhz: Option<f64>,
    pub planned_cores_per_1000_mhz: Option<f64>,
}

fn sum(nodes: &[&PlannedNode], value: impl Fn(&PlannedNode) -> Option<u64>) -> Option<u64> {
    nodes.iter().try_fold(0u64, |sum, node| Some(sum.saturating_add(value(node)?)))
}

impl Sums {
    fn of(nodes: &[&PlannedNode]) -> Self {
        Self {
            total_mhz: sum(nodes, |node| Some(node.now.total_mhz)).unwrap_or(0),
            planned_mhz: sum(nodes, |node| Some(node.known_after()?.total_mhz)),
            planned_usable_mhz: sum(nodes, |node| Some(node.known_after()?.usable_mhz())),
            allocated_mhz: sum(nodes, |node| Some(node.held.cpu_mhz)).unwrap_or(0),
        }
    }
}

fn step(node: &PlannedNode) -> Step {
    match node.known_after() {
        None => Step::Investigate,
        Some(_) if node.is_over_allocated() => Step::Wait,
        Some(after) if after.total_mhz > node.now.total_mhz => Step::RestartFirst,
        Some(after) if *after != node.now => Step::Restart,
        Some(_) => Step::Nothing,
    }
}

impl NodePlan {
    fn new(planned: &PlannedNode, cluster: &Cluster) -> Self {
        let node = planned.node;
        let step = step(planned);
        let mut jobs = Vec::new();
        if step == Step::Wait {
            jobs.extend(
                cluster
                    .allocations
                    .on(&node.id)
                    .map(|(id, held)| HeldBy { id: id.clone(), allocated_mhz: held.cpu_mhz }),
            );
        }
        jobs.sort_by_key(|held| std::cmp::Reverse(held.allocated_mhz));
        Self {
            id: node.id.clone(),
            name: node.name.clone(),
            node_pool: node.pool().into(),
            sums: Sums::of(&[planned]),
            origin: planned.forecast.as_ref().ok().map(|forecast| forecast.origin),
            unknown: planned.forecast.as_ref().err().map(ToString::to_string),
            over_allocated: planned.known_after().map(|_| step == Step::Wait),
            step,
            jobs,
        }
    }
}

impl KindPlan {
    fn new(kind: Option<&String>, nodes: &[&PlannedNode]) -> Self {
        let sums = Sums::of(nodes);
        let cpus = sum(nodes, |node| node.now.cpus);
        let cores = |total: Option<u64>| Some(tidy(1000.0 * cpus? as f64 / total.filter(|total| *total > 0)? as f64));
        Self {
            kind: kind.cloned(),
            nodes: nodes.len(),
            cores_per_1000_mhz: cores(Some(sums.total_mhz)),
            planned_cores_per_1000_mhz: cores(sums.planned_mhz),
        }
    }
}

fn keep_total_scale(nodes: &[&PlannedNode]) -> Option<Scale> {
    let mut today = 0.0;
    let mut unscaled = 0.0;
    for node in nodes {
        if let Some(mhz) = node.forecast.as_ref().ok().and_then(|forecast| forecast.unscaled_mhz) {
            today += node.now.total_mhz as f64;
            unscaled += mhz;
        }
    }
    Scale::new((today / unscaled * 1000.0).round() / 1000.0)
}

fn assumptions(nodes: &[&PlannedNode]) -> Vec<String> {
    let measures_again = |node: &&&PlannedNode| {
        node.forecast.as_ref().is_ok_and(|forecast| {
            let is_on_entry = node.node.stored().is_some_and(|stored| stored.sheet.is_some());
            forecast.origin == Origin::Survey
                || (forecast.origin == Origin::Stored && !is_on_entry && forecast.capacity != node.now)
        })
    };
    match nodes.iter().filter(measures_again).count() {
        0 => Vec::new(),
        count => vec![format!(
            "For {} without an entry in a sheet, the plan uses the last reading. `apply` measures again, and can \
             differ by a few percent.",
            counted(count, "node")
        )],
    }
}

fn grouped<'a, K: Ord>(
    nodes: &[&'a PlannedNode<'a>],
    key: impl Fn(&'a PlannedNode) -> K,
) -> BTreeMap<K, Vec<&'a PlannedNode<'a>>> {
    let mut groups: BTreeMap<K, Vec<_>> = BTreeMap::new();
    nodes.iter().for_each(|node| groups.entry(key(node)).or_default().push(*node));
    groups
}

impl PlanReport {
    pub(super) fn new(
        all: &[PlannedNode],
        effects: Effects,
        least_fitting_scale: Option<Scale>,
        left_out: Vec<String>,
        cluster: &Cluster,
    ) -> Self {
        let verdict = effects.verdict();
        let Effects { mut findings, unplaceable, hard_limits } = effects;
        findings.sort_by_key(|finding| (std::cmp::Reverse(finding.verdict), finding.cause));
        let selected: Vec<&PlannedNode> = all.iter().filter(|node| node.is_selected).collect();
        let mut nodes: Vec<NodePlan> = selected.iter().map(|node| NodePlan::new(node, cluster)).collect();
        nodes.sort_by_key(|node| node.step);

        let lowered = all.iter().filter(|node| !node.is_selected && node.after().total_mhz < node.now.total_mhz);
        let unchecked = findings
            .iter()
            .filter(|finding| finding.cause == Cause::Unseen)
            .map(|finding| finding.reason.clone())
            .collect();
        let pools = grouped(&selected, |planned| planned.node.pool());
        let kinds = grouped(&selected, |planned| planned.node.kind_key.as_ref().or(planned.node.kind.as_ref()));
        Self {
            schema: SCHEMA,
            verdict,
            is_safe: verdict == PlanVerdict::Safe,
            findings,
            least_fitting_scale,
            lowered_at_boot: lowered.map(|node| NodePlan::new(node, cluster)).collect(),
            cluster: Sums::of(&selected),
            keep_total_scale: keep_total_scale(&selected),
            nodes,
            left_out,
            pools: pools.iter().map(|(name, nodes)| PoolPlan { name: (*name).into(), sums: Sums::of(nodes) }).collect(),
            kinds: kinds.iter().map(|(kind, nodes)| KindPlan::new(*kind, nodes)).collect(),
            unplaceable,
            hard_limits,
            unchecked,
            assumptions: assumptions(&selected),
        }
    }
}
