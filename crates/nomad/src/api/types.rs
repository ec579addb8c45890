//! The parts of Nomad's answers that truehz reads. Go writes null for any empty list, map or pointer.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_with::{As, DefaultOnNull, Same};

/// An item of a paginated list.
pub trait Row {
    /// What tells it from every other item of the list.
    fn key(&self) -> String;
}

/// Reads null as a field's default.
pub(crate) type NullAsEmpty = As<DefaultOnNull>;
/// The same for a map and for each of its values.
type NullsAsEmpty = As<DefaultOnNull<BTreeMap<Same, DefaultOnNull>>>;

/// A row of `/v1/nodes?resources=true`, or all of `/v1/node/ID`, which adds the meta and the attributes.
#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Node {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    pub datacenter: String,
    pub node_pool: String,
    pub node_class: String,
    pub computed_class: String,
    pub status: String,
    pub scheduling_eligibility: String,
    pub version: String,
    #[serde_with(skip_apply)]
    #[serde(with = "NullsAsEmpty")]
    pub drivers: BTreeMap<String, Driver>,
    pub attributes: BTreeMap<String, String>,
    pub meta: BTreeMap<String, String>,
    pub node_resources: Option<Resources>,
    pub reserved_resources: Resources,
    /// 0 for no limit.
    pub node_max_allocs: u64,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Driver {
    pub healthy: bool,
    /// When the agent started, or the driver's health last changed.
    pub update_time: String,
}

/// The resources of a node, or of one task of an allocation.
#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Resources {
    pub cpu: Cpu,
    pub memory: Memory,
    pub processors: Processors,
    pub devices: Vec<Device>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Cpu {
    pub cpu_shares: u64,
    pub total_cpu_cores: u16,

    pub reserved_cores: Vec<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Memory {
    #[serde(rename = "MemoryMB")]
    pub megabytes: u64,
    /// -1 for no limit.
    #[serde(rename = "MemoryMaxMB")]
    pub max_megabytes: i64,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Processors {
    pub topology: Topology,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Topology {
    pub cores: Vec<Core>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Core {
    pub base_speed: u32,
    pub max_speed: u32,
    pub guess_speed: u32,
}

/// A group of devices. A node fills in `instances`, and an allocation fills in `ids`.
#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Device {
    pub vendor: String,
    #[serde(rename = "Type")]
    pub kind: String,
    pub name: String,
    pub instances: Vec<Instance>,
    #[serde_with(skip_apply)]
    #[serde(with = "NullsAsEmpty")]
    pub attributes: BTreeMap<String, Attribute>,
    #[serde(rename = "DeviceIDs")]
    pub ids: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Instance {
    pub healthy: bool,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Attribute {
    pub int: Option<f64>,
    pub float: Option<f64>,
    pub unit: String,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Allocation {
    #[serde(rename = "ID")]
    pub id: String,
    pub namespace: String,
    #[serde(rename = "JobID")]
    pub job_id: String,
    #[serde(rename = "NodeID")]
    pub node_id: String,
    pub task_group: String,
    pub client_status: String,
    pub client_description: String,
    pub allocated_resources: Allocated,
    #[serde_with(skip_apply)]
    #[serde(with = "NullsAsEmpty")]
    pub task_states: BTreeMap<String, TaskState>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Allocated {
    #[serde_with(skip_apply)]
    #[serde(with = "NullsAsEmpty")]
    pub tasks: BTreeMap<String, Resources>,
    #[serde_with(skip_apply)]
    #[serde(with = "NullsAsEmpty")]
    pub task_lifecycles: BTreeMap<String, Lifecycle>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Lifecycle {
    // A job is read in lower case.
    #[serde(alias = "hook")]
    pub hook: String,
    #[serde(alias = "sidecar")]
    pub sidecar: bool,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct TaskState {
    pub events: Vec<Event>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Event {
    #[serde(rename = "Type")]
    pub kind: String,
    pub display_message: String,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Evaluation {
    pub status: String,
    #[serde(rename = "FailedTGAllocs")]
    #[serde_with(skip_apply)]
    #[serde(with = "NullsAsEmpty")]
    pub failures: BTreeMap<String, PlacementFailure>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct PlacementFailure {
    pub dimension_exhausted: BTreeMap<String, u64>,
    pub constraint_filtered: BTreeMap<String, u64>,
}

/// Parses a time as Go writes it, such as `2026-01-02T15:04:05.5+01:00`.
pub fn time(text: &str) -> Option<SystemTime> {
    if text.ends_with('Z') {
        return humantime::parse_rfc3339(text).ok();
    }
    let (local, offset) = text.split_at_checked(text.len().checked_sub(6)?)?;
    let hours: u8 = offset.get(1..3)?.parse().ok()?;
    let minutes: u8 = offset.get(4..)?.parse().ok()?;
    let local = time(&format!("{local}Z"))?;
    let shift = Duration::from_mins(u64::from(hours) * 60 + u64::from(minutes));
    if offset.starts_with('-') { local.checked_add(shift) } else { local.checked_sub(shift) }
}

impl Row for Node {
    fn key(&self) -> String {
        self.id.clone()
    }
}

impl Row for Allocation {
    fn key(&self) -> String {
        self.id.clone()
    }
}

impl Allocation {
    /// Whether the allocation has finished. Nomad still lists those, but they hold no resources.
    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.client_status.as_str(), "complete" | "failed" | "lost")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_is_read_with_its_offset() {
        let utc = super::time("2026-01-02T14:04:05.5Z").unwrap();
        assert_eq!(["2026-01-02T15:34:05.5+01:30", "2026-01-02T09:04:05.5-05:00"].map(super::time), [Some(utc); 2]);
        assert_eq!(["0001-01-01T00:00:00Z", "", "ééé"].map(super::time), [None; 3]);
    }
}
