//! Asks Nomad about this node: its total, its allocations, and the files that its agent has loaded.

use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use truehz_core::sys::files;
use truehz_core::sys::files::MIB;
use truehz_core::text;
use truehz_core::text::printable;

use crate::api::types::{Node, NullAsEmpty};
use crate::api::{ApiError, Client, encoded, types};
use crate::provision::other_configs::OtherConfigs;
use crate::scheduler::{Allocations, Capacity};
use crate::stored::record::Record;
use crate::{DetectedFrom, fleet};

/// The answer to `/v1/agent/self`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Itself {
    config: Config,
    stats: Stats,
}

/// An agent's configuration. Relative paths are as they were given.
#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Config {
    /// The files that it loaded, in order.
    pub files: Vec<PathBuf>,
    /// Its `-config` arguments. Older versions do not report them.
    pub config_paths: Vec<PathBuf>,
    data_dir: Option<PathBuf>,
    pub client: ClientConfig,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct ClientConfig {
    /// The `cpu_total_compute` that the agent has loaded, or 0.
    #[serde(rename = "CpuCompute")]
    pub total_mhz: u64,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stats {
    client: ClientStats,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClientStats {
    node_id: Option<String>,
}

/// The error for an agent that cannot say which node this is.
fn other_agent(what: &str) -> anyhow::Error {
    anyhow!(
        "the agent at NOMAD_ADDR is {what}, and this node's id cannot be read from client-id in Nomad's data_dir. Run \
         as root, or give this node's own address"
    )
}

/// The context of an error for which Nomad answered 403.
#[derive(Debug, thiserror::Error)]
#[error("truehz lacks the right {0}")]
pub(super) struct MissingRight(&'static str);

fn read<T: DeserializeOwned>(client: &Client, path: &str, right: &'static str) -> Result<T> {
    client.get(path, &[]).map_err(|error| match error {
        ApiError::Forbidden { .. } => anyhow::Error::from(error).context(MissingRight(right)),
        _ => error.into(),
    })
}

/// This node, as Nomad has it.
#[derive(Debug)]
pub(super) struct Agent {
    /// As Nomad names it: `ready`, `down` and so on.
    pub status: String,
    pub is_eligible: bool,
    pub capacity: Capacity,
    /// The total that it detected, unless truehz's shim hides that.
    pub detected_mhz: Option<u64>,
    /// What dmidecode told it. `None` for a Nomad that has no such speed.
    pub guessed_mhz: Option<u64>,
    /// The record that it has loaded.
    pub record: Option<Record>,
    /// When the agent started that registered it last.
    pub started_at: Option<SystemTime>,
    /// Empty unless the node's own agent is the one that was asked.
    pub config: Config,
    pub allocations: Allocations,
}

/// Whether the agent that answered runs on this machine, with this configuration folder. It is asked only where the
/// node's id cannot be read.
fn is_this_nodes(node: &Node, config: &Config, folder: &Path, local: &OtherConfigs) -> bool {
    let is_other_host = node.attributes.get("unique.hostname").is_some_and(|name| **name != gethostname::gethostname());
    let is_absent = |path: &Path| path.metadata().is_err_and(|error| error.kind() == NotFound);
    let loads_folder = config.files.iter().any(|file| file.parent() == Some(folder));
    let has_other_data_dir = match (&config.data_dir, &local.data_dir) {
        (Some(its), Some(own)) if its == own => local.id_file().is_some_and(|file| is_absent(&file)),
        (Some(its), own) => is_absent(its) || (own.is_some() && !loads_folder),
        (None, _) => local.id_file().is_some_and(|file| is_absent(&file)),
    };
    !is_other_host && !has_other_data_dir
}

/// If the node's id can be read, any agent of the cluster can answer, such as the server that keeps the sheet.
pub(super) fn ask(client: &Client, folder: &Path, local: &OtherConfigs) -> Result<Agent> {
    let own_id = local.id_file().and_then(|file| text::name(&text::decode(&files::read_named(&file, MIB).ok()?)));
    let itself: Itself = match read(client, "/v1/agent/self", "agent:read") {
        Err(error) if own_id.is_some() && error.is::<MissingRight>() => Itself::default(),
        answer => answer?,
    };
    let answering = itself.stats.client.node_id;
    let id = own_id.clone().or(answering.clone()).ok_or_else(|| other_agent("no client"))?;
    let node: Node = read(client, &format!("/v1/node/{}", encoded(&id)), "node:read")?;
    if own_id.is_none() && !is_this_nodes(&node, &itself.config, folder, local) {
        return Err(other_agent(&format!("that of another node, {}", printable(&node.name))));
    }

    let seen = fleet::Node::new(&node);
    let resources = node.node_resources.unwrap_or_default();
    Ok(Agent {
        is_eligible: seen.eligible,
        status: node.status,
        detected_mhz: if seen.detected_source == Some(DetectedFrom::Truehz) { None } else { seen.detected_mhz },
        capacity: seen.capacity().unwrap_or_default(),
        guessed_mhz: resources.processors.topology.cores.first().map(|core| core.guess_speed.into()),
        record: seen.record,
        started_at: node.drivers.values().filter_map(|driver| types::time(&driver.update_time)).min(),
        allocations: Allocations::of_node(client, &id).unwrap_or_else(Allocations::unread),
        config: if answering == Some(id) { itself.config } else { Config::default() },
    })
}
