//! A cluster's nodes, which of them are wrong, and what each kind should say.

mod capacity;
mod flags;
mod judge;
mod node;
mod select;
pub(crate) mod survey;

use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use capacity::Capacity;
pub(crate) use flags::Flag;
pub(crate) use judge::{Ground, NodeKind};
pub(crate) use node::{GpuGroup, Node, device_name};
pub(crate) use select::Selection;
pub(crate) use survey::Surveyed;

use crate::model::SCHEMA;
use crate::nomad::api::{ApiError, Client, encoded, types};
use crate::rating::Tolerance;
use crate::sheet::Sheet;

#[derive(Serialize, JsonSchema)]
pub(crate) struct FleetReport {
    pub schema: u32,
    /// Of the nodes that are ready.
    pub total_compute_mhz: u64,
    /// Some nodes are rated by work and others by a clock, so that one MHz buys different amounts on them.
    pub mixes_bases: bool,
    pub nodes: Vec<Node>,
    pub kinds: Vec<NodeKind>,
}

impl FleetReport {
    pub(crate) fn new(mut nodes: Vec<Node>, sheet: Option<&Sheet>, tolerance: Tolerance) -> Self {
        let kinds = judge::judge(&mut nodes, sheet, tolerance);
        let ready = nodes.iter().filter(|node| node.status == "ready").filter_map(|node| node.total_compute_mhz);
        Self {
            schema: SCHEMA,
            total_compute_mhz: ready.fold(0, u64::saturating_add),
            mixes_bases: judge::mixes_bases(&nodes),
            nodes,
            kinds,
        }
    }

    pub(crate) fn flagged(&self) -> usize {
        self.nodes.iter().filter(|node| !node.flags.is_empty()).count()
    }

    /// Why no node could be read, if none could.
    pub(crate) fn why_all_unread(&self) -> Option<&str> {
        self.nodes.first()?.error.as_deref().filter(|_| self.nodes.iter().all(|node| node.error.is_some()))
    }
}

/// Only what the list of nodes has: no meta, and no attributes.
pub(crate) fn list(client: &Client) -> Result<Vec<Node>, ApiError> {
    let mut nodes = Vec::new();
    client.each("/v1/nodes", &[("resources", "true")], |node: types::Node| nodes.push(Node::new(&node)))?;
    nodes.sort_by(|a, b| (&a.name, &a.id).cmp(&(&b.name, &b.id)));
    Ok(nodes)
}

/// Reads each node in full. One that fails keeps what the list said, and the reason.
pub(crate) fn detail(client: &Client, nodes: Vec<Node>) -> Vec<Node> {
    let details = client.for_all(&nodes, |node| {
        client.get(&format!("/v1/node/{}", encoded(&node.id)), &[]).map(|node| Node::new(&node))
    });
    let merge = |(listed, detail): (Node, Result<Node, ApiError>)| {
        detail.unwrap_or_else(|error| Node { error: Some(error.to_string()), ..listed })
    };
    nodes.into_iter().zip(details).map(merge).collect()
}
