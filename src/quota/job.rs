//! What a job would hold, from the output of `nomad job run -output`. Where that is open, the larger amount counts.

use serde::Deserialize;

use super::{Demand, DeviceLabel};
use crate::fleet::Node;
use crate::model::text::{self, printable};
use crate::nomad::api::types::OrEmpty;

/// Nomad's defaults, in MHz and MB.
const TASK_DEFAULTS: (u64, u64) = (100, 300);
const SIDECAR_DEFAULTS: (u64, u64) = (250, 128);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Job {
    #[serde(rename = "ID")]
    pub id: OrEmpty<String>,
    pub namespace: Option<String>,
    pub region: Option<String>,
    #[serde(rename = "Type")]
    kind: OrEmpty<String>,
    datacenters: OrEmpty<Vec<String>>,
    node_pool: OrEmpty<String>,
    task_groups: OrEmpty<Vec<Group>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Group {
    count: Option<u64>,
    scaling: OrEmpty<Scaling>,
    tasks: OrEmpty<Vec<Task>>,
    services: OrEmpty<Vec<Service>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Scaling {
    min: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Service {
    connect: OrEmpty<Connect>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Connect {
    sidecar_service: Option<serde::de::IgnoredAny>,
    gateway: Option<serde::de::IgnoredAny>,
    sidecar_task: OrEmpty<Task>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Task {
    resources: OrEmpty<Resources>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Resources {
    #[serde(rename = "CPU")]
    cpu: OrEmpty<u64>,
    cores: OrEmpty<u64>,
    #[serde(rename = "MemoryMB")]
    memory: OrEmpty<u64>,
    #[serde(rename = "MemoryMaxMB")]
    memory_max: OrEmpty<i64>,
    devices: OrEmpty<Vec<Device>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Device {
    name: String,
    count: Option<u64>,
}

impl Resources {
    fn demand(&self, (default_mhz, default_mb): (u64, u64), mhz_per_core: u64) -> Demand {
        let or = |amount: u64, default| if amount == 0 { default } else { amount };
        let memory_mb = or(*self.memory, default_mb);
        let mut demand = Demand {
            cpu_mhz: if *self.cores > 0 { self.cores.saturating_mul(mhz_per_core) } else { or(*self.cpu, default_mhz) },
            cores: *self.cores,
            memory_mb,
            memory_max_mb: memory_mb.max((*self.memory_max).try_into().unwrap_or(0)),
            ..Demand::default()
        };
        for device in self.devices.iter() {
            demand.add(
                &Demand { devices: [(DeviceLabel::of(device.name.clone()), 1)].into(), ..Demand::default() },
                device.count.unwrap_or(1),
            );
        }
        demand
    }
}

/// Datacenters may hold `*`.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |inner, part| Some(inner.split_once(part)?.1))).is_some()
}

impl Job {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let wrong =
            |why: &str| format!("it is not a job in JSON ({}). Make it with `nomad job run -output`", printable(why));
        let document: serde_json::Value =
            serde_json::from_str(&text::decode(bytes)).map_err(|error| wrong(&error.to_string()))?;
        let job =
            Self::deserialize(document.get("Job").unwrap_or(&document)).map_err(|error| wrong(&error.to_string()))?;
        if job.id.is_empty() || job.task_groups.is_empty() {
            Err(wrong("it has no ID or no TaskGroups"))
        } else {
            Ok(job)
        }
    }

    fn runs_on_every_node(&self) -> bool {
        matches!(self.kind.as_str(), "system" | "sysbatch")
    }

    /// Whether its demand depends on the cluster's nodes.
    pub(crate) fn needs_nodes(&self) -> bool {
        self.runs_on_every_node()
            || self.task_groups.iter().flat_map(|group| group.tasks.iter()).any(|task| *task.resources.cores > 0)
    }

    /// Constraints are not evaluated: it may use any open node of its datacenters and pool.
    pub(crate) fn demand(&self, nodes: &[Node]) -> Demand {
        let pool = if self.node_pool.is_empty() { "default" } else { &self.node_pool };
        let may_use = |node: &&Node| {
            node.is_open()
                && (self.datacenters.is_empty()
                    || self.datacenters.iter().any(|pattern| matches(pattern, &node.datacenter)))
                && (pool == "all" || node.node_pool.as_deref().unwrap_or("default") == pool)
        };
        // Reserved cores are charged at the detected speed, whatever the node's total.
        let mhz_per_core = nodes
            .iter()
            .filter(may_use)
            .filter_map(|node| Some(node.detected_mhz.or(node.total_compute_mhz)?.div_ceil(node.cpus?)))
            .max()
            .unwrap_or(0);
        let places = if self.runs_on_every_node() { nodes.iter().filter(may_use).count() as u64 } else { 1 };

        let mut demand = Demand::default();
        for group in self.task_groups.iter() {
            let sidecars = group
                .services
                .iter()
                .map(|service| &service.connect)
                .filter(|connect| connect.sidecar_service.is_some() || connect.gateway.is_some());
            let tasks = group
                .tasks
                .iter()
                .map(|task| (task, TASK_DEFAULTS))
                .chain(sidecars.map(|connect| (&*connect.sidecar_task, SIDECAR_DEFAULTS)));
            let count = group.count.or(group.scaling.min).unwrap_or(1).saturating_mul(places);
            tasks.for_each(|(task, defaults)| demand.add(&task.resources.demand(defaults, mhz_per_core), count));
        }
        demand
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_counts_and_sidecars_are_as_nomad_fills_them_in() {
        let job = br#"{"Job": {"ID": "a", "TaskGroups": [
            {"Count": 3, "Tasks": [{"Resources": {"CPU": 500, "MemoryMB": null, "Devices": [{"Name": "gpu", "Count": null}]}}]},
            {"Count": null, "Tasks": [{"Resources": null}], "Services": [{"Connect": {"SidecarService": {}}}, {"Connect": null}]},
            {"Count": 0, "Tasks": [{"Resources": {"CPU": 9000}}]}]}}"#;
        let demand = Job::parse(job).unwrap().demand(&[]);
        assert_eq!((demand.cpu_mhz, demand.memory_mb), (1500 + 100 + 250, 900 + 300 + 128));
        assert_eq!(demand.devices, [("gpu".parse().unwrap(), 3)].into());
    }

    #[test]
    fn datacenter_patterns_match() {
        assert!(
            matches("*", "a") && matches("eu-*", "eu-1") && matches("*-w*-1", "eu-west-1") && matches("dc1", "dc1")
        );
        assert!(!matches("eu-*", "us-1") && !matches("dc1", "dc10") && !matches("a*a", "a"));
    }
}
