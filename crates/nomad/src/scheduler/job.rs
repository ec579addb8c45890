//! A job, as far as it decides what its allocations hold and where they fit.
//!
//! The API and `nomad job run -output` give the same JSON. Go matches its keys in any case, so they are read in lower case.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::cost::{self, Phase};
use super::{Demand, DeviceLabel, GroupId};
use crate::Version;
use crate::api::types::{Lifecycle, NullAsEmpty};
use crate::scheduler::Capacity;

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Job {
    pub id: String,
    pub namespace: String,
    pub region: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub datacenters: Vec<String>,
    #[serde(rename = "nodepool")]
    pub node_pool: String,
    pub multiregion: Multiregion,
    constraints: Vec<Constraint>,
    #[serde(rename = "taskgroups")]
    pub groups: Vec<Group>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Multiregion {
    pub regions: Vec<Region>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Region {
    pub name: String,
    pub count: Option<u64>,
    pub datacenters: Vec<String>,
    #[serde(rename = "nodepool")]
    pub node_pool: String,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Group {
    name: String,
    pub count: Option<u64>,
    pub scaling: Scaling,
    constraints: Vec<Constraint>,
    pub tasks: Vec<Task>,
    services: Vec<Service>,
    update: Update,
    volumes: BTreeMap<String, Volume>,
    networks: Vec<Network>,
    #[serde(rename = "ephemeraldisk")]
    disk: Disk,
}

/// truehz evaluates no constraint. It only looks at which properties of a node one reads.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Constraint {
    #[serde(rename = "ltarget")]
    pub left: String,
    #[serde(rename = "operand")]
    pub operator: String,
    #[serde(rename = "rtarget")]
    pub right: String,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Update {
    canary: u64,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Volume {
    #[serde(rename = "accessmode")]
    access_mode: String,
    #[serde(rename = "peralloc")]
    is_per_allocation: bool,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Network {
    #[serde(rename = "reservedports")]
    static_ports: Vec<IgnoredAny>,
    #[serde(rename = "dynamicports")]
    dynamic_ports: Vec<Port>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Port {
    #[serde(rename = "hostnetwork")]
    host_network: String,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Disk {
    #[serde(rename = "sizemb")]
    megabytes: u64,
}

/// What Nomad gives a group that asks for no disk.
const DEFAULT_DISK_MB: u64 = 300;

/// What one running allocation of a group proves about where more of them could go, if CPU and memory suffice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reach {
    /// Only its own place: it holds something that a second one would need too, such as a port or a device.
    Place,
    /// Its node: it needs something that Nomad checks for each node, such as a host volume.
    Node,
    /// Every node of the same computed class, which Nomad itself takes as alike.
    Class,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Scaling {
    pub min: Option<u64>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Service {
    connect: Connect,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Connect {
    #[serde(rename = "sidecarservice")]
    sidecar_service: Option<IgnoredAny>,
    gateway: Option<IgnoredAny>,
    #[serde(rename = "sidecartask")]
    sidecar_task: Task,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Task {
    pub name: String,
    pub driver: String,
    config: DriverConfig,
    constraints: Vec<Constraint>,
    pub lifecycle: Lifecycle,
    pub resources: Resources,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct DriverConfig {
    /// A boolean, or a string that the driver reads as one.
    cpu_hard_limit: Value,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    #[serde(rename = "cpu")]
    cpu_mhz: u64,
    pub cores: u64,
    #[serde(rename = "memorymb")]
    memory_mb: u64,
    #[serde(rename = "memorymaxmb")]
    memory_max_mb: i64,
    #[serde(rename = "secretsmb")]
    secrets_mb: u64,
    pub devices: Vec<Device>,
    /// An old form of the group's own.
    networks: Vec<Network>,
    /// The keys that truehz does not count.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub others: BTreeMap<String, IgnoredAny>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Device {
    pub name: String,
    count: Option<u64>,
}

/// What Nomad gives a task that does not ask for CPU or memory.
struct Defaults {
    cpu_mhz: u64,
    memory_mb: u64,
}

const TASK_DEFAULTS: Defaults = Defaults { cpu_mhz: 100, memory_mb: 300 };
const PROXY_DEFAULTS: Defaults = Defaults { cpu_mhz: 250, memory_mb: 128 };

fn in_lower_case(value: Value) -> Value {
    match value {
        Value::Object(entries) => {
            entries.into_iter().map(|(key, value)| (key.to_lowercase(), in_lower_case(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(in_lower_case).collect(),
        other => other,
    }
}

impl Job {
    /// Reads a job, alone or under the key `Job`.
    pub fn from_json(json: Value) -> serde_json::Result<Self> {
        let document = in_lower_case(json);
        Self::deserialize(document.get("job").unwrap_or(&document))
    }

    /// Completes a job file as Nomad does when it is submitted: with default resources, and a task for each Connect proxy.
    pub(crate) fn complete(&mut self) {
        for group in &mut self.groups {
            for task in &mut group.tasks {
                task.resources.fill_in(&TASK_DEFAULTS);
            }
            group.tasks.extend(group.services.iter().filter_map(|service| service.connect.proxy()));
        }
    }

    pub(crate) fn runs_on_every_node(&self) -> bool {
        matches!(self.kind.as_str(), "system" | "sysbatch")
    }

    pub(crate) fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.groups.iter().flat_map(|group| &group.tasks)
    }

    pub(crate) fn id_of(&self, group: &Group) -> GroupId {
        GroupId { namespace: self.namespace.clone(), job: self.id.clone(), group: group.name.clone() }
    }

    /// The constraints that bind a group: the job's, its own and its tasks'.
    pub(crate) fn constraints_on<'a>(&'a self, group: &'a Group) -> impl Iterator<Item = &'a Constraint> {
        let of_tasks = group.tasks.iter().flat_map(|task| task.constraints.iter());
        self.constraints.iter().chain(group.constraints.iter()).chain(of_tasks)
    }

    pub(crate) fn reach_of(&self, group: &Group) -> Reach {
        let networks = || group.networks.iter().chain(group.tasks.iter().flat_map(|task| &task.resources.networks));
        let excludes_others = self.constraints_on(group).any(|constraint| constraint.operator.starts_with("distinct_"))
            || networks().any(|network| !network.static_ports.is_empty())
            || group.tasks.iter().any(|task| !task.resources.devices.is_empty())
            || group.volumes.values().any(|volume| volume.is_per_allocation || !volume.access_mode.is_empty())
            || group.disk.megabytes > DEFAULT_DISK_MB;
        if excludes_others {
            return Reach::Place;
        }

        let names_its_node =
            self.constraints_on(group).flat_map(Constraint::properties).any(|name| name.contains("unique."));
        let mut ports = networks().flat_map(|network| &network.dynamic_ports);
        if names_its_node
            || !group.volumes.is_empty()
            || ports.any(|port| !matches!(port.host_network.as_str(), "" | "default"))
        {
            Reach::Node
        } else {
            Reach::Class
        }
    }

    pub(crate) fn reserves_cores(&self) -> bool {
        self.tasks().any(|task| task.resources.cores > 0)
    }
}

impl Connect {
    /// A service's proxy is a prestart sidecar, and a gateway is a main task.
    fn proxy(&self) -> Option<Task> {
        let lifecycle = match (self.sidecar_service, self.gateway) {
            (Some(_), _) => Lifecycle { hook: "prestart".into(), sidecar: true },
            (None, Some(_)) => Lifecycle::default(),
            (None, None) => return None,
        };
        let mut task = Task { lifecycle, ..self.sidecar_task.clone() };
        task.resources.fill_in(&PROXY_DEFAULTS);
        Some(task)
    }
}

impl Resources {
    fn fill_in(&mut self, defaults: &Defaults) {
        if self.cpu_mhz == 0 {
            self.cpu_mhz = defaults.cpu_mhz;
        }
        if self.memory_mb == 0 {
            self.memory_mb = defaults.memory_mb;
        }
    }

    fn demand(&self, cpu_mhz: u64) -> Demand {
        let memory_max_mb = self.memory_mb.max(self.memory_max_mb.try_into().unwrap_or(0));
        let mut demand = Demand {
            cpu_mhz,
            cores: self.cores,
            memory_mb: self.memory_mb.saturating_add(self.secrets_mb),
            memory_max_mb: memory_max_mb.saturating_add(self.secrets_mb),
            devices: BTreeMap::new(),
        };
        for device in &self.devices {
            let count = demand.devices.entry(DeviceLabel::of(device.name.trim().into())).or_default();
            *count = count.saturating_add(device.count.unwrap_or(1));
        }
        demand
    }
}

impl Task {
    /// The MHz at which a hard limit caps the task on a node.
    pub(crate) fn hard_limit_mhz(&self, capacity: &Capacity) -> Option<u64> {
        if self.resources.cores > 0 {
            capacity.cost_of_cores(self.resources.cores)
        } else {
            Some(self.resources.cpu_mhz)
        }
    }

    pub(crate) fn has_hard_limit(&self) -> bool {
        self.config.cpu_hard_limit == true || self.config.cpu_hard_limit == "true"
    }
}

impl Constraint {
    /// The names of the node properties that it reads, such as `meta.rack`.
    pub(crate) fn properties(&self) -> impl Iterator<Item = &str> {
        [&self.left, &self.right].into_iter().filter_map(|target| target.strip_prefix("${")?.strip_suffix('}'))
    }
}

impl Group {
    /// How many allocations an update starts beside the old ones.
    pub(crate) fn canaries(&self) -> u64 {
        self.update.canary
    }

    /// What one allocation holds. `None` if `cost_of_cores` has no MHz for the cores that a task reserves.
    pub(crate) fn demand(&self, cost_of_cores: impl Fn(u64) -> Option<u64>, scheduler: Version) -> Option<Demand> {
        let mut tasks = Vec::new();
        for Task { resources, lifecycle, .. } in &self.tasks {
            let cpu_mhz = if resources.cores == 0 { resources.cpu_mhz } else { cost_of_cores(resources.cores)? };
            tasks.push((lifecycle.phase().unwrap_or(Phase::Main), resources.demand(cpu_mhz)));
        }
        Some(cost::of_allocation(tasks, scheduler))
    }
}
