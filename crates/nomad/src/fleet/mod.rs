//! A cluster's nodes, which of them are wrong, and what each kind should say.

mod flags;
mod judge;
mod kinds;
mod node;
pub mod plan;
mod select;
pub mod survey;

pub use flags::Flag;
pub use judge::{Ground, NodeKind};
pub use node::Node;
pub(crate) use node::{GpuGroup, device_name};
use schemars::JsonSchema;
pub use select::Selection;
use serde::Serialize;
pub use survey::Surveyed;
use truehz_core::SCHEMA;
use truehz_core::rating::Tolerance;
use truehz_core::sheet::Sheet;

use crate::api::{ApiError, Client, encoded, types};
use crate::scheduler::Allocations;
use crate::scheduler::job::Job;

#[derive(Serialize, JsonSchema)]
pub struct FleetReport {
    pub schema: u32,
    /// Of the nodes that are ready.
    pub total_compute_mhz: u64,
    /// Some nodes are rated by work and others by a clock, so that one MHz buys different amounts on them.
    pub mixes_bases: bool,
    /// The nodes have different values of `--scale`.
    pub mixes_scales: bool,
    /// The flags of the cluster as a whole.
    pub flags: Vec<Flag>,
    /// What the token's rights kept from being checked.
    pub unchecked: Vec<String>,
    pub nodes: Vec<Node>,
    pub kinds: Vec<NodeKind>,
}

/// What the nodes are judged by.
#[derive(Default)]
pub struct Criteria<'a> {
    pub sheet: Option<&'a Sheet>,
    pub tolerance: Tolerance,
    /// The flags that the operator accepts.
    pub ignored: &'a [Flag],
    /// The jobs that reserve cores, as far as they could be read.
    pub cores_jobs: &'a [Job],
}

impl FleetReport {
    pub fn new(mut nodes: Vec<Node>, allocations: &Allocations, criteria: &Criteria) -> Self {
        kinds::fill_in(&mut nodes);
        criteria.sheet.inspect(|sheet| kinds::fill_in_from(sheet, &mut nodes));
        nodes.iter_mut().for_each(|node| node.allocated_mhz = allocations.known_mhz_on(&node.id));
        let kinds = judge::judge(&mut nodes, criteria.sheet, criteria.tolerance);
        for node in &mut nodes {
            let may_get_cores_job = criteria.cores_jobs.iter().any(|job| node.is_in(&job.datacenters, &job.node_pool));
            if !may_get_cores_job && allocations.held_on(&node.id).cores == 0 {
                node.flags.retain(|flag| *flag != Flag::PerCore);
            }
        }
        let mixes_bases = judge::mixes_bases(&nodes);
        let mixes_scales = judge::mixes_scales(&nodes);
        let mut flags: Vec<Flag> = [mixes_bases.then_some(Flag::MixedBases), mixes_scales.then_some(Flag::MixedScales)]
            .into_iter()
            .flatten()
            .collect();
        for flags in nodes.iter_mut().map(|node| &mut node.flags).chain([&mut flags]) {
            flags.retain(|flag| !criteria.ignored.contains(flag));
        }
        let ready = nodes.iter().filter(|node| node.is_ready()).filter_map(|node| node.total_compute_mhz);
        Self {
            schema: SCHEMA,
            total_compute_mhz: ready.fold(0, u64::saturating_add),
            mixes_bases,
            mixes_scales,
            flags,
            unchecked: allocations.unchecked().into_iter().collect(),
            nodes,
            kinds,
        }
    }

    pub fn flagged(&self) -> usize {
        self.nodes.iter().filter(|node| !node.flags.is_empty()).count()
    }

    pub fn passes_check(&self) -> bool {
        self.flagged() == 0 && self.flags.is_empty()
    }

    /// Why the run counts as failed, if most of the nodes could not be read.
    pub fn failure(&self) -> Option<String> {
        let causes: Vec<&String> = self.nodes.iter().filter_map(|node| node.error.as_ref()).collect();
        let unread = causes.len();
        let all = self.nodes.len();
        if unread * 2 <= all {
            return None;
        }
        let what = if unread == all { "no node could".into() } else { format!("{unread} of {all} nodes could not") };
        Some(format!("{what} be read: {}", causes[0]))
    }
}

/// Only what the list of nodes has: no meta, and no attributes.
pub fn list(client: &Client) -> Result<Vec<Node>, ApiError> {
    let mut nodes = Vec::new();
    client.each("/v1/nodes", &[("resources", "true")], |node: types::Node| nodes.push(Node::new(&node)))?;
    nodes.sort_by(|a, b| (&a.name, &a.id).cmp(&(&b.name, &b.id)));
    Ok(nodes)
}

/// Reads each node in full. One that fails keeps what the list said, and the reason.
pub fn detail(client: &Client, nodes: Vec<Node>) -> Vec<Node> {
    let details = client.for_all(&nodes, |node| {
        client.get(&format!("/v1/node/{}", encoded(&node.id)), &[]).map(|node| Node::new(&node))
    });
    let merge = |(listed, detail): (Node, Result<Node, ApiError>)| {
        detail.unwrap_or_else(|error| Node { error: Some(error.to_string()), ..listed })
    };
    nodes.into_iter().zip(details).map(merge).collect()
}
