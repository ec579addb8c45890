//! One node, as far as the API tells.

use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::rating::{Basis, Policy, Totals};
use truehz_core::sheet::{Entry, Sheet, StoredRating};
use truehz_core::{sheet, text};
use truehz_probe::units::{Mhz, nearest};
use wildmatch::WildMatch;

use super::{Flag, Surveyed};
use crate::api::types;
use crate::api::types::{Core, Device};
use crate::detect::OLD_FALLBACK_MHZ;
use crate::scheduler::Capacity;
use crate::stored::meta::Meta;
use crate::stored::record::{Record, StoredTotal};
use crate::{DetectedFrom, Version};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Node {
    pub id: String,
    pub name: String,
    pub datacenter: String,
    pub node_pool: Option<String>,
    pub node_class: Option<String>,
    pub status: String,
    pub eligible: bool,
    pub version: Option<String>,
    /// The processor's model and the cloud's instance type. Null if the node names neither.
    pub kind: Option<String>,
    /// As a sheet knows it: from the node's meta, from the survey, or else from the other nodes of that name.
    pub kind_key: Option<String>,
    /// The key that release 0.2 gave its kind, if that was another.
    pub former_kind_key: Option<String>,
    pub instance_type: Option<String>,
    pub cpus: Option<u64>,
    /// What Nomad schedules by. It can be 0.
    pub total_compute_mhz: Option<u64>,
    /// What its running jobs hold. Null if the token may not see them.
    pub allocated_mhz: Option<u64>,
    pub memory_mb: Option<u64>,
    /// What Nomad found by itself.
    pub detected_mhz: Option<u64>,
    pub detected_source: Option<DetectedFrom>,
    /// The node's meta below `truehz.`.
    pub truehz: Meta,
    pub gpus: Vec<GpuGroup>,
    pub flags: Vec<Flag>,
    /// Only from `fleet survey`.
    pub survey: Option<Surveyed>,
    /// Why the node's details could not be read. The rest is then from the list of nodes.
    pub error: Option<String>,
    /// What `truehz` holds. `None` if truehz has not rated the node.
    #[serde(skip)]
    pub record: Option<Record>,
    /// What Nomad charges for each reserved core, fastest first. Empty before 1.7, which divides the total.
    #[serde(skip)]
    pub(crate) core_speeds: Vec<u32>,
    #[serde(skip)]
    pub(crate) reserved_mhz: u64,
    #[serde(skip)]
    pub(crate) reserved_memory_mb: u64,
    #[serde(skip)]
    pub(super) healthy_drivers: Vec<String>,
    /// The processor's name alone.
    #[serde(skip)]
    pub(super) model: Option<String>,
    /// Nodes that the scheduler takes as alike have the same one.
    #[serde(skip)]
    pub(super) computed_class: Option<String>,
    #[serde(skip)]
    pub(super) reservable_cpus: u64,
    /// The most allocations that it takes, if its agent sets `node_max_allocs`.
    #[serde(skip)]
    pub(super) most_allocations: Option<u64>,
    /// What the surveyed nodes of its kind agree on, per CPU.
    #[serde(skip)]
    pub(super) kinds_reading: Totals,
    /// Nomad's `cpu.usablecompute`.
    #[serde(skip)]
    pub(super) usable_compute_mhz: Option<u64>,
}

/// A node's devices of one model. A MIG instance counts as a device.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GpuGroup {
    /// As jobs and quotas name it: `vendor/gpu/model`.
    pub device: String,
    pub count: u64,
    pub healthy: u64,
    /// Of one device.
    pub memory_mib: Option<u64>,
    /// Of one device, from the meta that `truehz apply --gpus` writes.
    pub cuda_cores: Option<u64>,
}

pub(crate) fn device_name(device: &Device) -> String {
    format!("{}/{}/{}", device.vendor, device.kind, device.name)
}

fn memory_mib(device: &Device) -> Option<u64> {
    let memory = device.attributes.get("memory")?;
    let units = [
        ("B", 1.0),
        ("KiB", 1024.0),
        ("MiB", 1_048_576.0),
        ("GiB", 1_073_741_824.0),
        ("kB", 1e3),
        ("MB", 1e6),
        ("GB", 1e9),
    ];
    let (_, bytes) = units.into_iter().find(|(unit, _)| *unit == memory.unit)?;
    Some(nearest(memory.int.or(memory.float)? * bytes / 1_048_576.0)).filter(|mib| *mib > 0)
}

fn source_of(core: &Core) -> Option<(u32, DetectedFrom)> {
    Some(match (core.base_speed, core.max_speed, core.guess_speed) {
        (0, 0, 0) => return None,
        (0, 0, guess) => (guess, DetectedFrom::SmbiosCurrent),
        (0, max, _) => (max, DetectedFrom::CpufreqMax),
        // Only the generic fallback fills in a base speed with no maximum.
        (base, 0, _) => (base, DetectedFrom::Cpuinfo),
        (base, ..) => (base, DetectedFrom::CpufreqBase),
    })
}

fn attribute<'a>(node: &'a types::Node, key: &str) -> Option<&'a str> {
    node.attributes.get(key).map(String::as_str).filter(|value| !value.is_empty())
}

fn number(node: &types::Node, key: &str) -> Option<u64> {
    attribute(node, key)?.parse::<u32>().ok().map(u64::from).filter(|number| *number > 0)
}

fn detected_before_topology(node: &types::Node, cpus: Option<u64>, total: Option<u64>) -> Option<(u64, DetectedFrom)> {
    match number(node, "cpu.frequency").zip(cpus) {
        Some((mhz, cpus)) => Some((mhz * cpus, DetectedFrom::CpufreqOrCpuinfo)),
        None => (total == Some(OLD_FALLBACK_MHZ)).then_some((OLD_FALLBACK_MHZ, DetectedFrom::Fallback)),
    }
}

fn source_of_first(cores: &[Core], record: Option<&Record>) -> DetectedFrom {
    let shimmed = record.and_then(Record::shimmed).map(|shimmed| shimmed.mhz_per_core.whole());
    match cores.iter().find_map(source_of) {
        Some((mhz, DetectedFrom::SmbiosCurrent)) if shimmed == Some(mhz.into()) => DetectedFrom::Truehz,
        Some((_, source)) => source,
        None => DetectedFrom::Nothing,
    }
}

impl GpuGroup {
    fn new(device: &Device, meta: &Meta) -> Self {
        Self {
            device: device_name(device),
            count: device.instances.len() as u64,
            healthy: device.instances.iter().filter(|instance| instance.healthy).count() as u64,
            memory_mib: memory_mib(device),
            cuda_cores: meta.cuda_cores(&device.name),
        }
    }
}

impl Node {
    pub fn new(node: &types::Node) -> Self {
        let version = attribute(node, "nomad.version").or(Some(&node.version)).filter(|version| !version.is_empty());
        let resources = node.node_resources.as_ref();
        let cores = resources.map_or(&[][..], |resources| &resources.processors.topology.cores[..]);
        let total = resources.map(|resources| resources.cpu.cpu_shares);
        let counts = [
            number(node, "cpu.numcores"),
            Some(cores.len() as u64),
            resources.map(|resources| resources.cpu.total_cpu_cores.into()),
        ];
        let cpus = counts.into_iter().flatten().find(|count| *count > 0);
        let truehz = Meta::among(node.meta.iter().map(|(key, value)| (key.as_str(), value.as_str())));

        let record = Record::of_node(&truehz, total, cpus);
        let labels = record.as_ref().map(|record| &record.labels);
        // A newer server makes up a topology for an older client, which must not be read as dmidecode's.
        let is_old = version
            .and_then(|version| version.parse::<Version>().ok())
            .is_some_and(|version| version < Version::TOPOLOGY);
        let cores = if is_old { &[] } else { cores };
        let mut core_speeds: Vec<u32> = cores.iter().map(|core| source_of(core).map_or(0, |(mhz, _)| mhz)).collect();
        core_speeds.sort_unstable_by(|a, b| b.cmp(a));
        let detected = match cores {
            [] => detected_before_topology(node, cpus, total),
            _ => Some((core_speeds.iter().copied().map(u64::from).sum(), source_of_first(cores, record.as_ref()))),
        };

        let devices = resources.iter().flat_map(|resources| resources.devices.iter());
        let gpus = devices.filter(|device| device.kind == "gpu").map(|device| GpuGroup::new(device, &truehz)).collect();
        let instance_type = ["platform.aws.instance-type", "platform.gce.machine-type", "platform.azure.vm-size"]
            .into_iter()
            .find_map(|key| attribute(node, key));
        // Arm nodes often name no model, and then two of them need not be alike.
        let model = attribute(node, "cpu.modelname").or(attribute(node, "cpu.model"));
        let kind: Vec<&str> = model.into_iter().chain(instance_type).collect();
        Self {
            id: node.id.clone(),
            name: node.name.clone(),
            datacenter: node.datacenter.clone(),
            node_pool: text::name(&node.node_pool),
            node_class: text::name(&node.node_class),
            status: node.status.clone(),
            eligible: node.scheduling_eligibility != "ineligible",
            version: version.map(str::to_owned),
            kind: text::name(&kind.join(", ")),
            kind_key: labels.and_then(|labels| text::name(labels.kind.as_ref()?)),
            former_kind_key: labels.and_then(|labels| text::name(labels.former_kind.as_ref()?)),
            instance_type: instance_type.and_then(text::name),
            cpus,
            total_compute_mhz: total,
            allocated_mhz: None,
            model: model.and_then(text::name),
            computed_class: text::name(&node.computed_class),
            reservable_cpus: number(node, "cpu.reservablecores").or(cpus).unwrap_or(0),
            most_allocations: Some(node.node_max_allocs).filter(|most| *most > 0),
            kinds_reading: Totals::default(),
            usable_compute_mhz: number(node, "cpu.usablecompute"),
            memory_mb: resources.map(|resources| resources.memory.megabytes),
            detected_mhz: detected.map(|(mhz, _)| mhz),
            detected_source: detected.map(|(_, source)| source),
            gpus,
            truehz,
            record,
            flags: Vec::new(),
            survey: None,
            error: None,
            core_speeds,
            reserved_mhz: node.reserved_resources.cpu.cpu_shares,
            reserved_memory_mb: node.reserved_resources.memory.megabytes,
            healthy_drivers: node
                .drivers
                .iter()
                .filter(|(_, driver)| driver.healthy)
                .map(|(name, _)| name.clone())
                .collect(),
        }
    }

    /// What `truehz apply` rated it on.
    pub fn basis(&self) -> Option<Basis> {
        Some(self.stored()?.basis)
    }

    pub fn stored(&self) -> Option<&StoredTotal> {
        Some(&self.record.as_ref()?.stored)
    }

    /// Whether Nomad schedules by a total that truehz stored.
    pub(crate) fn is_in_force(&self) -> bool {
        self.record.as_ref().zip(self.total_compute_mhz).is_some_and(|(record, total)| record.is_in_force(total))
    }

    /// Its stored rating, if that is one of high confidence on this basis.
    pub(crate) fn held_on(&self, basis: Basis) -> Option<StoredRating> {
        self.record.as_ref()?.held_on(basis)
    }

    /// Whether its stored total was taken from this entry.
    pub(crate) fn holds(&self, entry: &Entry) -> bool {
        self.stored().is_some_and(|stored| stored.sheet.as_ref() == Some(&entry.mhz_per_cpu))
    }

    /// The options that its total was made with. The default ones, if truehz has not rated it.
    pub fn policy(&self) -> Policy {
        self.stored().map(|stored| stored.policy.clone()).unwrap_or_default()
    }

    /// The per-CPU rating that `truehz apply` stored, without any `--scale`.
    pub(crate) fn stored_rating(&self) -> Option<Mhz> {
        self.stored()?.unscaled_rating()
    }

    /// The keys under which `truehz apply` would look for its entry.
    pub(super) fn entry_keys(&self) -> Vec<String> {
        let keys_of = |kind: &String| sheet::entry_keys(kind, self.former_kind_key.as_deref(), self.policy().load);
        self.kind_key.as_ref().map(keys_of).unwrap_or_default()
    }

    pub(crate) fn entry_in<'a>(&self, sheet: &'a Sheet) -> Option<&'a Entry> {
        sheet.find(&self.entry_keys()).map(|(_, entry)| entry)
    }

    pub fn pool(&self) -> &str {
        self.node_pool.as_deref().unwrap_or("default")
    }

    /// Whether new work can be placed on it.
    pub(crate) fn is_schedulable(&self) -> bool {
        self.is_ready() && self.eligible
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.status == "ready"
    }

    /// Whether `apply --per-core` could change what Nomad charges for a core here. Nomad prefers cpufreq to dmidecode.
    pub fn can_use_shim(&self) -> bool {
        let has_cpufreq = matches!(self.detected_source, Some(DetectedFrom::CpufreqBase | DetectedFrom::CpufreqMax));
        !self.core_speeds.is_empty() && !has_cpufreq
    }

    /// Its own confident reading per CPU: the survey's, or else a stored rating that is not from a sheet.
    pub(super) fn own_reading(&self, basis: Basis) -> Option<Mhz> {
        let own = self.held_on(basis).filter(|held| held.entry.is_none());
        let surveyed = self.survey.as_ref().and_then(|survey| survey.confident.on(basis));
        surveyed.or(own.map(|held| held.mhz_per_cpu))
    }

    /// Whether a job of these datacenters and this pool may be placed on it now.
    pub(crate) fn is_open_to(&self, datacenters: &[String], pool: &str) -> bool {
        self.is_schedulable() && self.is_in(datacenters, pool)
    }

    /// Whether it is in one of a job's datacenters, and in its pool. Empty ones are Nomad's defaults.
    pub(crate) fn is_in(&self, datacenters: &[String], pool: &str) -> bool {
        let pool = if pool.is_empty() { "default" } else { pool };
        (pool == "all" || self.pool() == pool)
            && (datacenters.is_empty()
                || datacenters.iter().any(|pattern| WildMatch::new(pattern).matches(&self.datacenter)))
    }

    pub fn capacity(&self) -> Option<Capacity> {
        let Self { reserved_mhz, cpus, reservable_cpus, .. } = *self;
        let total_mhz = self.total_compute_mhz?;
        Some(Capacity {
            total_mhz,
            reserved_mhz,
            cpus,
            reservable_cpus,
            limit_divisor_mhz: self.usable_compute_mhz.unwrap_or(total_mhz),
            core_speeds: self.core_speeds.clone(),
        })
    }

    /// What Nomad schedules each CPU at, without any `--scale`, so that it can be compared with a reading.
    pub(crate) fn scheduled_per_cpu(&self) -> Option<Mhz> {
        Mhz::new(self.total_compute_mhz? as f64 / self.cpus? as f64 / self.policy().scale.get())
    }
}
