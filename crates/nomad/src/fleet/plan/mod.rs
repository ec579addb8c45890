//! `fleet plan`: what a change of the nodes' CPU totals would do to the cluster's jobs. It only reads.
//!
//! It reasons from where jobs run now, and evaluates no constraint. `docs/fleet.md` has the rules.

mod attributes;
mod findings;
mod forecast;
mod hard_limits;
mod jobs;
mod placement;
mod report;

use anyhow::Result;
pub use findings::{Cause, PlanFinding, PlanVerdict};
use forecast::Forecast;
pub use forecast::{Origin, PlannedChange, Rerating};
pub use jobs::Jobs;
use placement::Layout;
pub use report::{NodePlan, PlanReport, Step, Sums};
use truehz_core::rating::Scale;

use super::{Node, Selection, kinds};
use crate::api::Client;
use crate::scheduler::{Allocations, Capacity, Holding};
use crate::stored::survey::SavedSurvey;

/// All that a plan needs to know of a cluster.
pub struct Cluster {
    pub nodes: Vec<Node>,
    pub allocations: Allocations,
    pub jobs: Jobs,
}

/// A node before and after the change.
struct PlannedNode<'a> {
    node: &'a Node,
    now: Capacity,
    /// An error says why the total after the change cannot be told.
    forecast: Result<Forecast>,
    held: Holding,
    is_selected: bool,
}

impl PlannedNode<'_> {
    fn known_after(&self) -> Option<&Capacity> {
        self.forecast.as_ref().ok().map(|forecast| &forecast.capacity)
    }

    /// A node whose future is unknown counts as unchanged. Such a plan is never safe.
    fn after(&self) -> &Capacity {
        self.known_after().unwrap_or(&self.now)
    }

    /// The MHz that its jobs would leave free.
    fn free_mhz(&self) -> u64 {
        self.after().usable_mhz().saturating_sub(self.held.cpu_mhz)
    }

    /// Whether the plan is about it: it is selected, or the change reaches it all the same.
    fn is_affected(&self) -> bool {
        self.is_selected || self.known_after() != Some(&self.now)
    }

    /// Whether `apply` would refuse its new total, or its jobs do not fit the one that it keeps.
    fn is_over_allocated(&self) -> bool {
        let Some(after) = self.known_after() else { return false };
        !after.fits(self.held.cpu_mhz) || after.total_mhz < after.reserved_mhz.min(self.now.total_mhz)
    }
}

impl Cluster {
    /// Reads the details of the listed nodes, with the allocations and the jobs that the token may see.
    pub fn read(client: &Client, mut listed: Vec<Node>, survey: Option<SavedSurvey>) -> Result<Self> {
        listed = super::detail(client, listed);
        if let Some(survey) = survey {
            super::survey::restore(survey, &mut listed)?;
        }
        let allocations = Allocations::of_cluster(client);
        Ok(Self { nodes: listed, allocations, jobs: Jobs::read(client) })
    }

    /// Each node that is not down. One that is disconnected keeps its jobs, and comes back with them.
    fn forecast(&self, change: &PlannedChange, selection: &Selection) -> Vec<PlannedNode<'_>> {
        let mut planned = Vec::new();
        for node in self.nodes.iter().filter(|node| node.status != "down") {
            let Some(now) = node.capacity() else { continue };
            let held = self.allocations.held_on(&node.id);
            let is_selected = selection.takes(node);
            let forecast = if is_selected {
                change.forecast(node, &now, held)
            } else {
                change.outside_selection(node, &now, held)
            };
            planned.push(PlannedNode { node, now, forecast, held, is_selected });
        }
        planned
    }

    /// The smallest `--scale`, in hundredths, at which the change takes no capacity that a job needs.
    fn least_fitting_scale(&self, rerating: &Rerating, selection: &Selection, layout: &Layout) -> Option<Scale> {
        let scale_of = |hundredths: u32| Scale::new(f64::from(hundredths) / 100.0);
        let nodes_at = |scale| self.forecast(&PlannedChange::Apply(Rerating { scale, ..*rerating }), selection);
        if !nodes_at(Some(Scale::ONE))
            .iter()
            .any(|node| node.forecast.as_ref().is_ok_and(|found| found.unscaled_mhz.is_some()))
        {
            return None;
        }
        let all = Vec::from_iter(10..=1000);
        let least =
            all.partition_point(|hundredths| findings::lacks_capacity(&nodes_at(scale_of(*hundredths)), layout));
        scale_of(*all.get(least)?)
    }

    /// Works out the change for the selected nodes. The others can still take jobs.
    pub fn plan(mut self, change: &PlannedChange, selection: &Selection) -> PlanReport {
        kinds::fill_in(&mut self.nodes);
        kinds::share_readings(&mut self.nodes);
        let planned = self.forecast(change, selection);
        let layout = Layout::new(&planned, &self);
        let mut effects = findings::effects(&planned, &layout, &self);

        let least_fitting_scale = match change {
            PlannedChange::Apply(rerating) => self.least_fitting_scale(rerating, selection, &layout),
            PlannedChange::Remove => {
                let without_hand_set = self.forecast(&PlannedChange::RemoveAll, selection);
                effects.add_doubts(findings::effects(&without_hand_set, &layout, &self));
                None
            }
            PlannedChange::RemoveAll => None,
        };
        let is_left_out = |node: &&Node| selection.takes(node) && (node.status == "down" || node.capacity().is_none());
        let left_out = self.nodes.iter().filter(is_left_out).map(|node| node.name.clone()).collect();
        PlanReport::new(&planned, effects, least_fitting_scale, left_out, &self)
    }
}
