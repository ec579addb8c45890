//! Measures nodes by running truehz there, a batch at a time.

pub mod conclusion;
mod job;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use job::Batch;
use truehz_probe::measurement::Load;

use super::{Node, select};
use crate::api::{ApiError, Client};
pub use crate::stored::survey::Surveyed;
use crate::stored::survey::{HOW_TO_MAKE, SavedSurvey};

/// For removing the job after an interruption.
const PURGE_TIME_LIMIT: Duration = Duration::from_millis(1500);

/// Where the nodes get truehz from.
pub enum Program {
    Path(String),
    Artifact(String),
}

pub struct Survey {
    pub namespace: String,
    pub program: Program,
    pub driver: String,
    pub duration: Duration,
    pub load: Load,
    pub task_mhz: u64,
    /// How long to wait for a batch, beyond the duration.
    pub wait: Duration,
    pub batch: usize,
    /// How many nodes of each kind.
    pub sample: Option<usize>,
}

/// How a survey ended. The results so far are kept whatever went wrong.
#[derive(Default)]
pub struct Ending {
    pub failure: Option<ApiError>,
    /// If the job could not be removed: why, and how to remove it.
    pub left_behind: Option<String>,
    pub is_interrupted: bool,
}

impl Survey {
    fn obstacle(&self, node: &Node) -> Option<String> {
        let total = node.total_compute_mhz.filter(|total| total.saturating_sub(node.reserved_mhz) < self.task_mhz);
        if !node.is_ready() {
            Some(format!("the node is {}", node.status))
        } else if !node.eligible {
            Some("the node is draining or ineligible".into())
        } else if !node.healthy_drivers.contains(&self.driver) {
            Some(format!("the node has no healthy {} driver", self.driver))
        } else {
            total.map(|total| {
                format!("the node has {total} MHz, too few for the task. Lower --task-mhz, or run `truehz apply` there")
            })
        }
    }

    /// The nodes to measure, by their indices. Nodes of one size go together, since a job asks the same memory of all.
    pub fn batches(&self, nodes: &[Node]) -> Vec<Vec<usize>> {
        let able: Vec<usize> = (0..nodes.len()).filter(|index| self.obstacle(&nodes[*index]).is_none()).collect();
        let mut chosen = select::sample(nodes, able, self.sample.unwrap_or(usize::MAX));
        chosen.sort_by_key(|index| nodes[*index].cpus);
        chosen.chunks(self.batch).map(<[usize]>::to_vec).collect()
    }

    fn job<'a>(&'a self, nodes: &'a [Node], batch: &[usize]) -> Batch<'a> {
        Batch::new(self, batch.iter().map(|index| &nodes[*index]).collect())
    }

    pub fn job_json(&self, nodes: &[Node], batch: &[usize]) -> serde_json::Value {
        self.job(nodes, batch).to_json()
    }

    fn run_job(
        &self,
        job: &Batch,
        client: &Client,
        stop: &Arc<AtomicBool>,
        results: &mut BTreeMap<String, Surveyed>,
        on_progress: &mut dyn FnMut(usize),
    ) -> Ending {
        // This is not given up halfway, or the job could arrive after its removal.
        let registered = job.register(client);
        // After a time-out or a server's error, the job may exist all the same.
        if matches!(registered, Err(ApiError::Forbidden { .. } | ApiError::Status { status: ..500, .. })) {
            return Ending { failure: registered.err(), ..Ending::default() };
        }
        let patient = client.cancelled_by(Arc::clone(stop));
        let failure = registered.and_then(|()| job.gather(&patient, results, on_progress)).err();
        let purged = job
            .purge(&patient)
            .or_else(|_| job.purge(&if stop.load(SeqCst) { client.within(PURGE_TIME_LIMIT) } else { client.clone() }));
        let left_behind = purged.err().map(|error| {
            format!(
                "the job may still be there ({error}). Remove it with `nomad job stop -purge -namespace {} {}`",
                self.namespace, job.id
            )
        });
        Ending { failure, left_behind, ..Ending::default() }
    }

    /// Fills in each node's `survey`, until `stop` is set. `on_progress` is told how many nodes have reported.
    pub fn run(
        &self,
        client: &Client,
        nodes: &mut [Node],
        stop: &Arc<AtomicBool>,
        on_progress: &mut dyn FnMut(usize),
    ) -> Ending {
        let batches = self.batches(nodes);
        let mut results = BTreeMap::new();
        let mut ending = Ending::default();
        for batch in &batches {
            if stop.load(SeqCst) || ending.failure.is_some() || ending.left_behind.is_some() {
                break;
            }
            ending = self.run_job(&self.job(nodes, batch), client, stop, &mut results, on_progress);
        }
        for node in nodes.iter_mut() {
            node.survey = results.remove(&node.id).or_else(|| self.obstacle(node).map(Surveyed::failed));
        }
        for index in batches.into_iter().flatten() {
            nodes[index].survey.get_or_insert_with(|| Surveyed::failed("the survey ended before it reported"));
        }
        Ending { is_interrupted: stop.load(SeqCst), ..ending }
    }
}

/// Gives each node its result from a saved survey.
pub fn restore(mut saved: SavedSurvey, nodes: &mut [Node]) -> anyhow::Result<()> {
    for node in nodes.iter_mut() {
        node.survey = saved.take(&node.id, node.cpus);
    }
    anyhow::ensure!(
        nodes.iter().any(|node| node.survey.is_some()),
        "the survey has none of this cluster's nodes. It may be from another cluster or region. {HOW_TO_MAKE}"
    );
    Ok(())
}
