//! `fleet plan`: what a change of the nodes' CPU totals would do to the cluster's jobs. It only reads.

mod forecast;
mod jobs;
mod placement;
mod report;

use forecast::Forecast;
pub use forecast::{Change, Origin, Rerating};
pub use jobs::Jobs;
pub use report::{NodePlan, PlanReport, Step, Sums};

use super::survey::SavedSurvey;
use super::{Node, Selection, kinds};
use crate::api::Client;
use crate::scheduler;
use crate::scheduler::{Allocations, Capacity};

/// All that a plan needs to know of a cluster.
pub struct Cluster {
    pub nodes: Vec<Node>,
    pub allocations: Allocations,
    pub jobs: Jobs,
}

impl Cluster {
    /// Reads the details of the listed nodes, with the allocations and the jobs that the token may see.
    pub fn read(client: &Client, listed: Vec<Node>, survey: Option<SavedSurvey>) -> Self {
        let jobs = Jobs::read(client, scheduler::version(client));
        let mut nodes = super::detail_with(client, listed, &jobs.properties());
        if let Some(survey) = survey {
            survey.give_to(&mut nodes);
        }
        Self { nodes, allocations: Allocations::of_cluster(client).unwrap_or_else(Allocations::unread), jobs }
    }

    /// Works out the change for the selected nodes. The others stay as they are, and can still take jobs.
    pub fn plan(mut self, change: &Change, selection: &Selection) -> PlanReport {
        kinds::fill_in(&mut self.nodes);
        if let Change::Apply(Rerating { sheet: Some(sheet), .. }) = change {
            kinds::fill_in_from(sheet, &mut self.nodes);
        }
        let mut planned = Vec::new();
        let mut left_out = Vec::new();
        for node in &self.nodes {
            let is_selected = selection.takes(node);
            match node.capacity() {
                Some(now) if node.is_ready() => planned.push(PlannedNode {
                    node,
                    forecast: if is_selected {
                        change.forecast(node, &now)
                    } else {
                        Ok(Forecast::unchanged(node, &now))
                    },
                    now,
                    allocated_mhz: self.allocations.mhz_on(&node.id),
                    is_selected,
                }),
                _ if is_selected => left_out.push(node.name.clone()),
                _ => {}
            }
        }
        PlanReport::new(&planned, left_out, &self)
    }
}

/// A ready node before and after the change.
struct PlannedNode<'a> {
    node: &'a Node,
    now: Capacity,
    /// An error says why the total after the change cannot be told.
    forecast: anyhow::Result<Forecast>,
    allocated_mhz: u64,
    is_selected: bool,
}

impl PlannedNode<'_> {
    fn known_after(&self) -> Option<&Capacity> {
        self.forecast.as_ref().ok().map(|forecast| &forecast.capacity)
    }
}
