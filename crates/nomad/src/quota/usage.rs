//! Sums the resources that each namespace's allocations hold.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::SCHEMA;

use crate::api::types::Allocation;
use crate::api::{ApiError, Client};
use crate::fleet::{GpuGroup, device_name};
use crate::scheduler::allocations::{each_live, held_by};
use crate::scheduler::{Demand, DeviceLabel, rights};
use crate::{Version, fleet, scheduler};

/// A running total of allocations' resources. A device that several tasks use is counted once.
#[derive(Default)]
struct Tally {
    allocations: u64,
    demand: Demand,
    /// The devices counted so far, as (node id, device name, device id).
    devices: BTreeSet<(String, String, String)>,
}

impl Tally {
    fn note(&mut self, allocation: &Allocation, scheduler: Version) {
        self.allocations += 1;
        self.demand.add(&held_by(allocation, scheduler), 1);
        for device in allocation.allocated_resources.tasks.values().flat_map(|task| task.devices.iter()) {
            for id in device.ids.iter() {
                if self.devices.insert((allocation.node_id.clone(), device_name(device), id.clone())) {
                    *self.demand.devices.entry(DeviceLabel::of(device_name(device))).or_default() += 1;
                }
            }
        }
    }
}

/// A namespace's current usage on some nodes, and its usage there without the job `without_job`.
pub(super) fn demand_of(
    client: &Client,
    namespace: &str,
    without_job: Option<&str>,
    is_counted: impl Fn(&str) -> bool,
    scheduler: Version,
) -> Result<(Demand, Demand), ApiError> {
    let mut all = Tally::default();
    let mut others = Tally::default();
    each_live(client, namespace, |allocation| {
        if !is_counted(&allocation.node_id) {
            return;
        }
        all.note(allocation, scheduler);
        if without_job != Some(&allocation.job_id) {
            others.note(allocation, scheduler);
        }
    })?;
    Ok((all.demand, others.demand))
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct NamespaceUsage {
    pub namespace: String,
    pub allocations: u64,
    pub cpu_mhz: u64,
    pub reserved_cores: u64,
    pub memory_mb: u64,
    pub gpus: u64,
    /// Null if it is unknown for any of the GPUs.
    pub gpu_memory_mib: Option<u64>,
    /// Null unless `truehz apply --gpus` has run on the node of each GPU.
    pub cuda_cores: Option<u64>,
    /// Counts by `vendor/type/model`.
    pub devices: BTreeMap<String, u64>,
}

/// Each namespace's usage, and the error if nodes could not be read. That error leaves only GPU details unknown.
fn rows(client: &Client, namespace: &str) -> Result<(Vec<NamespaceUsage>, Option<String>), ApiError> {
    let scheduler = scheduler::version(client);
    let mut tallies: BTreeMap<String, Tally> =
        (namespace != "*").then(|| (namespace.to_owned(), Tally::default())).into_iter().collect();
    each_live(client, namespace, |allocation| {
        tallies.entry(allocation.namespace.clone()).or_default().note(allocation, scheduler)
    })?;

    let with_devices: BTreeSet<&String> =
        tallies.values().flat_map(|tally| &tally.devices).map(|(node, ..)| node).collect();
    let listed = if with_devices.is_empty() { Ok(Vec::new()) } else { fleet::list(client) };
    let problem = listed.as_ref().err().map(ToString::to_string);
    let nodes =
        fleet::detail(client, listed.into_iter().flatten().filter(|node| with_devices.contains(&node.id)).collect());
    let groups: BTreeMap<(&str, &str), &GpuGroup> = nodes
        .iter()
        .flat_map(|node| node.gpus.iter().map(|group| ((node.id.as_str(), group.device.as_str()), group)))
        .collect();

    let row = |(namespace, tally): (&String, &Tally)| {
        let gpus = || tally.devices.iter().filter(|(_, name, _)| DeviceLabel::of(name.clone()).is_gpu());
        let sum = |field: fn(&GpuGroup) -> Option<u64>| {
            gpus().try_fold(0u64, |sum, (node, name, _)| {
                sum.checked_add(field(groups.get(&(node.as_str(), name.as_str()))?)?)
            })
        };
        NamespaceUsage {
            namespace: namespace.clone(),
            allocations: tally.allocations,
            cpu_mhz: tally.demand.cpu_mhz,
            reserved_cores: tally.demand.cores,
            memory_mb: tally.demand.memory_mb,
            gpus: gpus().count() as u64,
            gpu_memory_mib: sum(|group| group.memory_mib),
            cuda_cores: sum(|group| group.cuda_cores),
            devices: tally.demand.devices.iter().map(|(label, count)| (label.to_string(), *count)).collect(),
        }
    };
    Ok((tallies.iter().map(row).collect(), problem.or_else(|| nodes.iter().find_map(|node| node.error.clone()))))
}

#[derive(Serialize, JsonSchema)]
pub struct UsageReport {
    pub schema: u32,
    pub namespaces: Vec<NamespaceUsage>,
    pub notes: Vec<String>,
}

/// Reports the usage of one namespace, or of all if `namespace` is `*`.
pub fn usage(client: &Client, namespace: &str) -> Result<UsageReport> {
    if namespace != "*" {
        super::require_namespace(client, namespace)?;
    }
    let (namespaces, problem) = rows(client, namespace)?;
    let mut notes = Vec::new();
    if namespace == "*"
        && let Some(hidden) = rights::ALLOCATIONS.hidden(client)
    {
        notes.push(format!("Some namespaces may be missing: {hidden}."));
    }
    if let Some(problem) = problem {
        notes.push(format!("Some GPUs' details are unknown: {problem}."));
    }
    if namespaces.iter().any(|row| row.cuda_cores.is_none()) {
        notes.push("CUDA cores are known only for whole cards on nodes where `truehz apply --gpus` has run.".into());
    }
    Ok(UsageReport { schema: SCHEMA, namespaces, notes })
}
