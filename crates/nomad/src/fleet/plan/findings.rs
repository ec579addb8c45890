//! All that keeps a change from being safe, and the verdict that follows. Pure functions.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::words::{counted, listed};

use super::hard_limits::{self, CutLimit};
use super::placement::{Layout, Loss, LossKind, Placed, losses};
use super::{Cluster, Origin, PlannedNode, attributes};
use crate::scheduler::GroupId;

const PLANNED_FROM_KIND: &str = "it has no reading of its own, so it is planned from its kind, and may be slower. \
                                 Give a --survey that has it, or run `truehz apply --check` on the node";

/// Each is worse than those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PlanVerdict {
    /// Nomad can still place all that it can place today.
    Safe,
    /// truehz can prove neither that nor harm.
    Review,
    Harm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    OverAllocated,
    /// A task group fits no node, or a system job does not fit one.
    Unplaceable,
    HardLimit,
    /// A task group loses a possible place, and its known ones are too few.
    LostPlace,
    /// A task group has a constraint on something that the change alters.
    Constraint,
    /// The node's total after the change cannot be told.
    UnknownNode,
    /// The token does not show every job.
    Unseen,
}

/// One thing that keeps a change from being safe.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PlanFinding {
    pub verdict: PlanVerdict,
    pub cause: Cause,
    /// The task group that it is about, if it is about one.
    pub group: Option<GroupId>,
    /// The name of the node. Where it holds for several, one of them.
    pub node: Option<String>,
    /// What happens, and what to look at.
    pub reason: String,
}

/// A task group that Nomad can place today, and could not place after the change.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Unplaceable {
    #[serde(flatten)]
    pub id: GroupId,
    /// Whether no node would take it even when empty. If not, it lacks room only beside the jobs that run now.
    pub fits_no_empty_node: bool,
}

/// What the change does to the jobs.
#[derive(Default)]
pub(super) struct Effects {
    pub findings: Vec<PlanFinding>,
    pub unplaceable: Vec<Unplaceable>,
    pub hard_limits: Vec<CutLimit>,
}

fn over_allocation(planned: &PlannedNode, cluster: &Cluster) -> String {
    let mut groups = Vec::from_iter(cluster.allocations.on(&planned.node.id));
    groups.sort_by_key(|(_, held)| std::cmp::Reverse(held.cpu_mhz));
    let names: Vec<String> = groups.iter().map(|(id, held)| format!("{id} ({} MHz)", held.cpu_mhz)).collect();
    let after = planned.after();
    if names.is_empty() {
        return format!(
            "its total of {} MHz would be below the {} MHz that its agent reserves",
            after.total_mhz, after.reserved_mhz
        );
    }
    format!(
        "its jobs hold {} MHz, and it would have {} MHz for them: {}",
        planned.held.cpu_mhz,
        after.usable_mhz(),
        listed(&names, 5)
    )
}

fn loss_in_words(placed: &Placed, kind: LossKind, planned: &PlannedNode) -> String {
    let change = format!("from {} to {} MHz", planned.now.usable_mhz(), planned.after().usable_mhz());
    let canaries = match placed.group.canaries() {
        0 => String::new(),
        _ if placed.holdings.is_empty() => String::new(),
        count => format!(" and {} beside it", counted(count.try_into().unwrap_or(usize::MAX), "canary allocation")),
    };
    match kind {
        LossKind::TooLarge => {
            "no node of its pool and datacenters would be large enough for it, even when empty".into()
        }
        LossKind::NoRoom => format!("the nodes would lack room for its next update{canaries}"),
        LossKind::System => format!("this system job would no longer fit the node, which goes {change}"),
        LossKind::Possible if placed.job.runs_on_every_node() => {
            format!(
                "this system job would no longer fit the node, which goes {change}. Check whether it is meant to run \
                 there"
            )
        }
        LossKind::Possible => format!(
            "it would lose room on the node, which goes {change}, and no other is known to take it{canaries}. Check \
             that its constraints, volumes, devices and ports allow another"
        ),
    }
}

impl Effects {
    fn add(&mut self, cause: Cause, group: Option<&GroupId>, node: Option<&str>, reason: String) {
        let is_harm = matches!(cause, Cause::OverAllocated | Cause::Unplaceable | Cause::HardLimit);
        let verdict = if is_harm { PlanVerdict::Harm } else { PlanVerdict::Review };
        self.findings.push(PlanFinding {
            verdict,
            cause,
            group: group.cloned(),
            node: node.map(str::to_owned),
            reason,
        });
    }

    fn add_of_group(&mut self, placed: &Placed, loss: Option<Loss>, nodes: &[PlannedNode]) {
        let id = &placed.id;
        if let Some(Loss { node, kind }) = loss {
            let cause = if kind == LossKind::Possible { Cause::LostPlace } else { Cause::Unplaceable };
            self.add(cause, Some(id), Some(&nodes[node].node.name), loss_in_words(placed, kind, &nodes[node]));
            if cause == Cause::Unplaceable {
                self.unplaceable.push(Unplaceable { id: id.clone(), fits_no_empty_node: kind == LossKind::TooLarge });
            }
        }
        if let Some((property, node)) = attributes::altered_constraint(placed, nodes) {
            let reason = format!(
                "it has a constraint on ${{{property}}}, which changes there. Check that the new value meets it"
            );
            self.add(Cause::Constraint, Some(id), Some(&nodes[node].node.name), reason);
        }
        for cut in hard_limits::cuts(placed, nodes) {
            let CutLimit { task, cores, planned_cores, .. } = &cut;
            let reason = format!(
                "cpu_hard_limit would cap task {task} at {planned_cores:.2} cores instead of {cores:.2} when it next \
                 starts. Raise its cpu to match"
            );
            self.add(Cause::HardLimit, Some(id), Some(&cut.node), reason);
            self.hard_limits.push(cut);
        }
    }

    /// Adds, for review, what would go wrong only if the totals that were set by hand are gone.
    pub(super) fn add_doubts(&mut self, without_hand_set: Self) {
        let key = |finding: &PlanFinding| (finding.cause, finding.group.clone(), finding.node.clone());
        let known: BTreeSet<_> = self.findings.iter().map(key).collect();
        for finding in without_hand_set.findings.into_iter().filter(|finding| !known.contains(&key(finding))) {
            let reason = format!(
                "a cpu_total_compute that was set by hand may have been deleted since Nomad started. If so, {}. \
                 `truehz apply --remove --check` on the node tells",
                finding.reason
            );
            self.findings.push(PlanFinding { verdict: PlanVerdict::Review, reason, ..finding });
        }
    }

    pub(super) fn verdict(&self) -> PlanVerdict {
        self.findings.iter().map(|finding| finding.verdict).max().unwrap_or(PlanVerdict::Safe)
    }
}

pub(super) fn effects(nodes: &[PlannedNode], layout: &Layout, cluster: &Cluster) -> Effects {
    let mut effects = Effects::default();
    for planned in nodes.iter().filter(|planned| planned.is_affected()) {
        let name = Some(planned.node.name.as_str());
        if let Err(why) = &planned.forecast {
            effects.add(Cause::UnknownNode, None, name, why.to_string());
        } else if planned.is_over_allocated() {
            effects.add(Cause::OverAllocated, None, name, over_allocation(planned, cluster));
        } else if planned.forecast.as_ref().is_ok_and(|forecast| forecast.origin == Origin::Kind) {
            effects.add(Cause::UnknownNode, None, name, PLANNED_FROM_KIND.into());
        }
    }
    for (placed, loss) in layout.groups.iter().zip(losses(nodes, layout)) {
        effects.add_of_group(placed, loss, nodes);
    }
    if let Some(why) = &cluster.allocations.hidden {
        effects.add(Cause::Unseen, None, None, format!("some allocations, so the allocated MHz may be too low: {why}"));
    }
    if let Some(why) = &cluster.jobs.unread {
        effects.add(
            Cause::Unseen,
            None,
            None,
            format!("some jobs, which takes list-jobs and read-job in every namespace: {why}"),
        );
    }
    effects
}

/// Whether the change harms a job by taking capacity from it.
pub(super) fn lacks_capacity(nodes: &[PlannedNode], layout: &Layout) -> bool {
    nodes.iter().any(|planned| planned.is_affected() && planned.is_over_allocated())
        || losses(nodes, layout).flatten().any(|loss| loss.kind != LossKind::Possible)
}
