//! The resources that a job would hold, from `nomad job run -output`. Where an amount is uncertain, the larger counts.

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use truehz_core::text;
use truehz_core::text::printable;

use crate::Version;
use crate::api::types::NullAsEmpty;
use crate::fleet::Node;
use crate::scheduler::cost::Phase;
use crate::scheduler::{Demand, DeviceLabel, cost};

/// Nomad's defaults, in MHz and MB.
const TASK_DEFAULTS: (u64, u64) = (100, 300);
const SIDECAR_DEFAULTS: (u64, u64) = (250, 128);

/// The error for a file that holds no job.
fn not_job(cause: impl ToString) -> anyhow::Error {
    anyhow!("it is not a job in JSON ({}). Make it with `nomad job run -output`", printable(&cause.to_string()))
}

fn uncountable(what: &str, name: &str) -> anyhow::Error {
    anyhow!("the job has the {what} \"{}\", which truehz cannot count", printable(name))
}

/// A job's JSON. `parse` lower-cases the keys first, because Go matches them in any case.
#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Job {
    pub id: String,
    pub namespace: Option<String>,
    pub region: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    datacenters: Vec<String>,
    nodepool: String,
    multiregion: Multiregion,
    taskgroups: Vec<Group>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Multiregion {
    regions: Vec<Region>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Region {
    name: String,
    count: Option<u64>,
    datacenters: Vec<String>,
    nodepool: String,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    count: Option<u64>,
    scaling: Scaling,
    tasks: Vec<Task>,
    services: Vec<Service>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scaling {
    min: Option<u64>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Service {
    connect: Connect,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Connect {
    sidecarservice: Option<IgnoredAny>,
    gateway: Option<IgnoredAny>,
    sidecartask: Task,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Task {
    resources: Resources,
    lifecycle: Lifecycle,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Lifecycle {
    hook: String,
    sidecar: bool,
}

/// A task's resources. An unknown key is an error, because it may be a resource that truehz would fail to count.
#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Resources {
    cpu: u64,
    cores: u64,
    memorymb: u64,
    memorymaxmb: i64,
    secretsmb: u64,
    devices: Vec<Device>,
    diskmb: IgnoredAny,
    iops: IgnoredAny,
    networks: IgnoredAny,
    numa: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Device {
    name: String,
    count: Option<u64>,
}

fn in_lower_case(value: Value) -> Value {
    match value {
        Value::Object(entries) => {
            entries.into_iter().map(|(key, value)| (key.to_lowercase(), in_lower_case(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(in_lower_case).collect(),
        other => other,
    }
}

impl Resources {
    fn demand(&self, (default_mhz, default_mb): (u64, u64), nodes: &[&Node]) -> Result<Demand> {
        let or = |amount: u64, default| if amount == 0 { default } else { amount };
        let cpu_mhz = match self.cores {
            0 => or(self.cpu, default_mhz),
            cores => {
                nodes.iter().filter_map(|node| node.capacity()?.cost_of_cores(cores)).max().with_context(|| {
                    format!(
                        "no open node of the job's datacenters and pool has {cores} cores, so their cost is unknown"
                    )
                })?
            }
        };
        let memory = or(self.memorymb, default_mb);
        let mut demand = Demand {
            cpu_mhz,
            cores: self.cores,
            memory_mb: memory.saturating_add(self.secretsmb),
            memory_max_mb: memory.max((self.memorymaxmb).try_into().unwrap_or(0)).saturating_add(self.secretsmb),
            ..Demand::default()
        };
        for device in self.devices.iter() {
            let label: DeviceLabel = device.name.parse().map_err(|_| uncountable("device", &device.name))?;
            demand.add(&Demand { devices: [(label, 1)].into(), ..Demand::default() }, device.count.unwrap_or(1));
        }
        Ok(demand)
    }
}

impl Group {
    fn one_allocation(&self, nodes: &[&Node], scheduler: Version) -> Result<Demand> {
        let mut tasks = Vec::new();
        for Task { resources, lifecycle } in self.tasks.iter() {
            let unknown = || uncountable("lifecycle hook", &lifecycle.hook);
            tasks.push((
                Phase::of(&lifecycle.hook, lifecycle.sidecar).ok_or_else(unknown)?,
                resources.demand(TASK_DEFAULTS, nodes)?,
            ));
        }
        // Nomad adds a task for each Connect proxy: a prestart sidecar for a service, and a main task for a gateway.
        for Service { connect } in self.services.iter() {
            let phase = match (connect.sidecarservice, connect.gateway) {
                (Some(_), _) => Phase::PrestartAndMain,
                (None, Some(_)) => Phase::Main,
                (None, None) => continue,
            };
            tasks.push((phase, connect.sidecartask.resources.demand(SIDECAR_DEFAULTS, nodes)?));
        }
        Ok(cost::of_allocation(tasks, scheduler))
    }

    /// The group's count. The region's count applies only if the group has none of its own.
    fn count_in(&self, region: Option<&Region>) -> u64 {
        let regional = region.and_then(|region| region.count).filter(|_| self.count.unwrap_or(0) == 0);
        regional.or(self.count).or(self.scaling.min).unwrap_or(1)
    }
}

impl Job {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let document = in_lower_case(serde_json::from_str(&text::decode(bytes)).map_err(not_job)?);
        let job = Self::deserialize(document.get("job").unwrap_or(&document)).map_err(not_job)?;
        if job.id.is_empty() || job.taskgroups.is_empty() {
            return Err(not_job("it has no ID or no TaskGroups"));
        }
        if job.taskgroups.iter().any(|group| group.tasks.is_empty() && group.services.is_empty()) {
            return Err(not_job("a group has no Tasks"));
        }
        if !["", "service", "batch", "system", "sysbatch"].contains(&job.kind.as_str()) {
            return Err(uncountable("type", &job.kind));
        }
        Ok(job)
    }

    fn runs_on_every_node(&self) -> bool {
        matches!(self.kind.as_str(), "system" | "sysbatch")
    }

    /// The names of the job's regions. Empty unless it is a multiregion job.
    pub(super) fn regions(&self) -> Vec<&str> {
        self.multiregion.regions.iter().map(|region| region.name.as_str()).collect()
    }

    /// Whether its demand depends on the cluster's nodes.
    pub(super) fn needs_nodes(&self) -> bool {
        let proxies =
            self.taskgroups.iter().flat_map(|group| group.services.iter()).map(|service| &service.connect.sidecartask);
        let mut tasks = self.taskgroups.iter().flat_map(|group| group.tasks.iter()).chain(proxies);
        self.runs_on_every_node() || tasks.any(|task| task.resources.cores > 0)
    }

    /// Whether the job may run on a node: any ready, eligible one in its datacenters and pool. Ignores constraints.
    fn may_use(&self, region: Option<&Region>, node: &Node) -> bool {
        let datacenters =
            region.map(|region| &region.datacenters).filter(|own| !own.is_empty()).unwrap_or(&self.datacenters);
        let pool = region.map(|region| &region.nodepool).filter(|own| !own.is_empty()).unwrap_or(&self.nodepool);
        node.is_open_to(datacenters, pool)
    }

    /// The resources that the job would hold in one region. `nodes` are that region's nodes.
    pub fn demand(&self, region: &str, nodes: &[Node], scheduler: Version) -> Result<Demand> {
        let own = self.multiregion.regions.iter().find(|own| own.name == region);
        if own.is_none() && !self.multiregion.regions.is_empty() {
            bail!("the job is for several regions, and {} is not one of them", printable(region));
        }
        let nodes: Vec<&Node> = nodes.iter().filter(|node| self.may_use(own, node)).collect();
        let places = if self.runs_on_every_node() { nodes.len() as u64 } else { 1 };
        let mut demand = Demand::default();
        for group in self.taskgroups.iter() {
            demand.add(&group.one_allocation(&nodes, scheduler)?, group.count_in(own).saturating_mul(places));
        }
        Ok(demand)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demand_on(version: &str, job: &str) -> Result<Demand> {
        Job::parse(format!(r#"{{"Job": {{"ID": "a", {job}}}}}"#).as_bytes())?.demand(
            "eu",
            &[],
            version.parse().unwrap(),
        )
    }

    fn demand(job: &str) -> Result<Demand> {
        demand_on("current", job)
    }

    #[test]
    fn older_schedulers_keep_sidecars_to_the_end_and_the_oldest_miss_poststart_tasks() {
        let job = r#""TaskGroups": [{"Tasks": [
            {"Resources": {"CPU": 100, "MemoryMB": 10}},
            {"Resources": {"CPU": 20, "MemoryMB": 20}, "Lifecycle": {"Hook": "prestart", "Sidecar": true}},
            {"Resources": {"CPU": 3, "MemoryMB": 10}, "Lifecycle": {"Hook": "poststart"}},
            {"Resources": {"CPU": 1, "MemoryMB": 300}, "Lifecycle": {"Hook": "poststop"}}]}]"#;
        let on = |version| demand_on(version, job).map(|found| (found.cpu_mhz, found.memory_mb)).unwrap();
        assert_eq!(["1.9.1", "1.9.3", "1.9.4"].map(on), [(120, 320), (123, 320), (123, 300)]);
    }

    #[test]
    fn defaults_counts_and_sidecars_are_as_nomad_fills_them_in() {
        let found = demand(
            r#""TaskGroups": [
            {"Count": 3, "Tasks": [{"Resources": {"Cpu": 500, "MemoryMB": null, "Devices": [{"Name": "gpu", "Count": null}]}}]},
            {"Count": null, "Tasks": [{"Resources": null}], "Services": [{"Connect": {"SidecarService": {}}}, {"Connect": null}]},
            {"Count": 0, "Tasks": [{"Resources": {"CPU": 9000}}]}]"#,
        )
        .unwrap();
        assert_eq!((found.cpu_mhz, found.memory_mb), (1500 + 100 + 250, 900 + 300 + 128));
        assert_eq!(found.devices, [("gpu".parse().unwrap(), 3)].into());
    }

    #[test]
    fn each_amount_is_that_of_its_largest_phase_with_the_secrets_folder() {
        let found = demand(
            r#""TaskGroups": [{"Tasks": [
            {"Resources": {"CPU": 900, "MemoryMB": 10}, "Lifecycle": {"Hook": "prestart"}},
            {"Resources": {"CPU": 50, "MemoryMB": 20}, "Lifecycle": {"Hook": "prestart", "Sidecar": true}},
            {"Resources": {"CPU": 200, "MemoryMB": 100, "SecretsMB": 7}},
            {"Resources": {"CPU": 200, "MemoryMB": 30}, "Lifecycle": {"Hook": "poststart"}},
            {"Resources": {"CPU": 100, "MemoryMB": 40, "MemoryMaxMB": 999}, "Lifecycle": {"Hook": "poststop"}}]}]"#,
        )
        .unwrap();
        assert_eq!((found.cpu_mhz, found.memory_mb, found.memory_max_mb), (950, 157, 999));
    }

    #[test]
    fn a_region_gives_its_count_to_groups_that_have_none() {
        let job = r#""Multiregion": {"Regions": [{"Name": "us", "Count": 1}, {"Name": "eu", "Count": 10}]},
            "TaskGroups": [{"Count": 0, "Tasks": [{}]}, {"Count": 2, "Tasks": [{}]}]"#;
        assert_eq!(demand(job).unwrap().cpu_mhz, 1200);
        assert!(demand(&job.replace("eu", "asia")).unwrap_err().to_string().contains("eu is not one of them"));
    }

    #[test]
    fn what_is_not_understood_is_not_free() {
        for (job, fault) in [
            (r#""TaskGroups": [{"Tasks": [{"Resources": {"Memory": 9000}}]}]"#, "memory"),
            (r#""TaskGroups": [{"Tasks": [{"Resources": {"CPU": "9000"}}]}]"#, "9000"),
            (r#""TaskGroups": [{"Tasks": [{"Resources": {"Cores": 2}}]}]"#, "2 cores"),
            (r#""TaskGroups": [{"Tasks": [{"Lifecycle": {"Hook": "later"}}]}]"#, "later"),
            (r#""TaskGroups": [{"Task": [{}]}]"#, "no Tasks"),
            (r#""TaskGroups": [{"Count": -1, "Tasks": [{}]}]"#, "-1"),
            (r#""Type": "daemon", "TaskGroups": [{"Tasks": [{}]}]"#, "daemon"),
        ] {
            assert!(demand(job).unwrap_err().to_string().contains(fault), "{job}");
        }
    }
}
