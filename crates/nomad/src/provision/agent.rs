//! Asks Nomad about this node: its total, its allocations, and the files that its agent has loaded.

use std::io;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use truehz_core::sys::files;
use truehz_core::sys::files::MIB;
use truehz_core::text;

use crate::api::types::{Node, NullAsEmpty};
use crate::api::{ApiError, Client, encoded, types};
use crate::provision::other_configs::{OtherConfigs, id_file};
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
    #[serde(rename = "StateDir")]
    state_dir: Option<PathBuf>,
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

/// Which node this is.
pub(super) struct Identity {
    id: String,
    /// Empty unless the node's own agent is the one that answers.
    config: Config,
}

fn id_in(file: &Path) -> io::Result<Option<String>> {
    Ok(text::name(&text::decode(&files::read_named(file, MIB)?)))
}

/// Fails if the answer is not about that node, as from a server that is not Nomad.
fn read_node(client: &Client, id: &str) -> Result<Node> {
    let node: Node = read(client, &format!("/v1/node/{}", encoded(id)), "node:read")?;
    ensure!(node.id == id && node.node_resources.is_some(), "the answer from NOMAD_ADDR does not describe this node");
    Ok(node)
}

/// Whether the client agent with this id and configuration runs on this machine. Its `client-id` tells, or else its host name.
fn runs_here(client: &Client, id: &str, config: &Config) -> Result<bool> {
    match id_file(config.data_dir.as_deref(), config.client.state_dir.as_deref()).map(|file| id_in(&file)) {
        Some(Ok(found)) => Ok(found.as_deref() == Some(id)),
        Some(Err(error)) if error.kind() == NotFound => Ok(false),
        _ => {
            let node = read_node(client, id)?;
            Ok(node.attributes.get("unique.hostname").is_none_or(|name| **name == gethostname::gethostname()))
        }
    }
}

/// Finds this node's id. Nomad's command line can override the folder's `data_dir`, so an agent on this machine is believed
/// before that. With a `client-id`, any agent of the cluster can answer, such as the server that keeps the sheet.
pub(super) fn identify(client: &Client, folder: &Path, local: &OtherConfigs) -> Result<Identity> {
    let folders_id = local.id_file().and_then(|file| id_in(&file).ok()?);
    let Itself { config, stats } = match read(client, "/v1/agent/self", "agent:read") {
        Err(error) if folders_id.is_some() && error.is::<MissingRight>() => Itself::default(),
        answer => answer?,
    };
    let has_client = stats.client.node_id.is_some();
    if let Some(id) = stats.client.node_id {
        let is_folder = |path: &Path| path.canonicalize().is_ok_and(|path| folder.canonicalize().ok() == Some(path));
        let loads_folder = config.files.iter().filter_map(|file| file.parent()).any(is_folder);
        let may_be_own = folders_id.is_none() || loads_folder;
        if folders_id.as_ref() == Some(&id) || (may_be_own && runs_here(client, &id, &config)?) {
            return Ok(Identity { id, config });
        }
    }
    let id = folders_id.ok_or_else(|| other_agent(if has_client { "that of another node" } else { "no client" }))?;
    Ok(Identity { id, config: Config::default() })
}

pub(super) fn ask(client: &Client, Identity { id, config }: Identity) -> Result<Agent> {
    let node = read_node(client, &id)?;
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
        config,
    })
}
