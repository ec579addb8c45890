//! What the running agent goes by.

use serde::Deserialize;

use crate::nomad::api::types::{Node, OrEmpty};
use crate::nomad::api::{ApiError, Client, encoded};
use crate::nomad::meta::Meta;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Itself {
    config: Config,
    stats: Stats,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Config {
    files: OrEmpty<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stats {
    client: OrEmpty<ClientStats>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClientStats {
    node_id: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum AgentError {
    #[error("{0}")]
    Api(#[from] ApiError),
    #[error(
        "the agent at NOMAD_ADDR is no client, and this node's id is not in Nomad's data_dir. Give this node's own address"
    )]
    NoClient,
    #[error("Nomad has this node as {0}")]
    NotRunning(String),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Agent {
    pub total: u64,
    /// What dmidecode told it. `None` for a Nomad that has no such speed.
    pub guessed_mhz: Option<u64>,
    pub meta: Meta,
    /// The files that it loaded, in order, if it is the agent that was asked.
    pub files: Vec<String>,
}

/// With `node_id`, any agent of the cluster can answer, such as the server that keeps the sheet.
pub(super) fn ask(client: &Client, node_id: Option<String>) -> Result<Agent, AgentError> {
    let itself: Itself = match client.get("/v1/agent/self", &[]) {
        Err(ApiError::Forbidden { .. }) if node_id.is_some() => Itself::default(),
        answer => answer?,
    };
    let answering = itself.stats.client.0.node_id;
    let id = node_id.or(answering.clone()).ok_or(AgentError::NoClient)?;
    let node: Node = client.get(&format!("/v1/node/{}", encoded(&id)), &[])?;
    if matches!(node.status.as_str(), "down" | "disconnected") {
        return Err(AgentError::NotRunning(node.status));
    }
    let resources = node.node_resources.unwrap_or_default();
    Ok(Agent {
        total: resources.cpu.cpu_shares,
        guessed_mhz: resources.processors.topology.cores.first().map(|core| core.guess_speed.into()),
        meta: Meta::among(node.meta.iter().map(|(key, value)| (key.as_str(), value.as_str()))),
        files: if answering == Some(id) { itself.config.files.0 } else { Vec::new() },
    })
}
