//! Which CPUs there are, which of them this process may use, and how they share cores and sockets.

use std::collections::{BTreeMap, BTreeSet};

use super::HostError;
use super::cpuinfo::CpuInfo;
use super::root::Root;
use crate::cpuset::{CpuId, CpuListError, CpuSet, parse_id, parse_ranges};

pub(super) const CPU_FOLDER: &str = "sys/devices/system/cpu";
const NODE_FOLDER: &str = "sys/devices/system/node";

#[derive(Debug)]
pub(crate) struct Topology {
    /// As the machine shows them, which lxcfs renumbers from 0.
    pub online: CpuSet,
    /// Whether `cpu/online` said so.
    pub online_is_listed: bool,
    pub has_sysfs: bool,
    /// Real ids: the CPUs that the cpuset allows, and those of them in the affinity mask.
    pub allowed: CpuSet,
    pub affinity: CpuSet,
    /// From a real id to the one shown, where they differ.
    shown_ids: BTreeMap<CpuId, CpuId>,
    pub physical_cores: Option<usize>,
    pub sockets: Option<usize>,
    /// Whether each CPU shares its core.
    pub has_sibling: BTreeMap<CpuId, bool>,
    /// The CPUs of the online NUMA nodes; `None` if the kernel lists no nodes.
    pub in_numa_nodes: Option<CpuSet>,
}

/// A list that is garbled is unknown. One that is too large ends the run, since any count would be wrong.
fn checked(path: &str, list: Option<&str>) -> Result<Option<CpuSet>, HostError> {
    match list.map(str::parse) {
        Some(Err(CpuListError::TooLarge)) => Err(HostError::TooManyCpus(path.to_owned())),
        parsed => Ok(parsed.and_then(Result::ok)),
    }
}

/// For kernels and copies without `cpu/online`.
fn online_by_folders(root: &Root) -> Result<Option<CpuSet>, HostError> {
    let id_of = |name: &str| name.strip_prefix("cpu").map_or(Err(CpuListError::Malformed), parse_id);
    let names = root.list(CPU_FOLDER, |name| id_of(name) != Err(CpuListError::Malformed));
    let ids: Vec<CpuId> = names
        .iter()
        .map(|name| id_of(name))
        .collect::<Result<_, _>>()
        .map_err(|_| HostError::TooManyCpus(CPU_FOLDER.into()))?;
    let is_online = |id: &CpuId| root.parsed(&format!("{CPU_FOLDER}/cpu{id}/online")) != Some(0u8);
    Ok(ids.into_iter().filter(is_online).collect::<CpuSet>().non_empty())
}

fn affinity(root: &Root, online: Option<&CpuSet>) -> Result<Option<CpuSet>, HostError> {
    const STATUS: &str = "proc/self/status";
    if root.live.affinity.is_some() {
        return Ok(root.live.affinity.clone());
    }
    let status = root.value(STATUS).unwrap_or_default();
    let Some(mask) = checked(STATUS, status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")))? else {
        return Ok(None);
    };
    // Unlike the system call, this file lists offline CPUs too. A mask that is as large as the online set but
    // different from it, or that shares nothing with it, has the real ids of a renumbered machine.
    let shared = online.filter(|online| online.len() != mask.len()).and_then(|online| mask.within(online));
    Ok(shared.or(Some(mask)))
}

/// The lowest CPU that shares `unit` with this one, and whether any other does.
fn sharers(root: &Root, cpu: CpuId, unit: &str) -> Option<(CpuId, bool)> {
    let path = format!("{CPU_FOLDER}/cpu{cpu}/topology/{unit}_siblings");
    if let Some(ranges) = root.value(&format!("{path}_list")).ok().and_then(|list| parse_ranges(&list).ok()) {
        return Some((*ranges[0].start(), ranges.len() > 1 || ranges[0].len() > 1));
    }
    let mask = CpuSet::from_mask(&root.value(&path).ok()?)?;
    Some((mask.iter().next()?, mask.len() > 1))
}

/// How many different values there are; `None` if any is unknown.
fn distinct<T: Ord>(values: impl Iterator<Item = Option<T>>) -> Option<usize> {
    values.collect::<Option<BTreeSet<T>>>().map(|set| set.len())
}

fn in_numa_nodes(root: &Root) -> Option<CpuSet> {
    let nodes: CpuSet = root.parsed(&format!("{NODE_FOLDER}/online"))?;
    let lists = nodes.iter().filter_map(|node| root.value(&format!("{NODE_FOLDER}/node{node}/cpulist")).ok());
    let lists: Vec<String> = lists.filter(|list| parse_ranges(list).is_ok()).collect();
    Some(lists.join(",").parse().unwrap_or_default())
}

impl Topology {
    /// `None` if nothing names a single CPU.
    pub(super) fn read(root: &Root, cpuinfo: &CpuInfo, cpuset: Option<&CpuSet>) -> Result<Option<Self>, HostError> {
        let path = format!("{CPU_FOLDER}/online");
        let listed = checked(&path, root.value(&path).ok().as_deref())?;
        let online_is_listed = listed.is_some();
        let in_sysfs = if online_is_listed { listed } else { online_by_folders(root)? };
        let has_sysfs = in_sysfs.is_some();
        let online = in_sysfs.or_else(|| cpuinfo.entries.keys().copied().collect::<CpuSet>().non_empty());
        let affinity = affinity(root, online.as_ref())?;
        let Some(online) = online.or_else(|| affinity.clone()) else { return Ok(None) };

        let renumbered = affinity.as_ref().filter(|mask| mask.outside(&online).is_some());
        let allowed = match renumbered {
            Some(mask) => {
                cpuset.filter(|set| set.len() == online.len() && mask.outside(set).is_none()).unwrap_or(mask).clone()
            }
            None => cpuset.and_then(|set| set.within(&online)).unwrap_or_else(|| online.clone()),
        };
        let shown_ids =
            if renumbered.is_some() { allowed.iter().zip(online.iter()).collect() } else { BTreeMap::new() };
        let real = if renumbered.is_some() { allowed.iter().take(online.len()).collect() } else { online.clone() };
        // The system call is exact. A copied cpuset or status file may be another process's, or stale.
        let (allowed, affinity) = match affinity {
            Some(mask) if root.live.affinity.is_some() => (allowed.iter().chain(mask.iter()).collect(), mask),
            mask => (allowed.clone(), mask.and_then(|mask| mask.within(&allowed)).unwrap_or(allowed)),
        };

        let cores: BTreeMap<CpuId, _> = real.iter().map(|cpu| (cpu, sharers(root, cpu, "thread"))).collect();
        let package = |cpu: CpuId| {
            let id = || root.parsed::<i64>(&format!("{CPU_FOLDER}/cpu{cpu}/topology/physical_package_id"));
            sharers(root, cpu, "core")
                .map(|(first, _)| (true, i64::from(first)))
                .or_else(|| id().filter(|id| *id >= 0).map(|id| (false, id)))
        };
        let entries = || online.iter().map(|cpu| cpuinfo.entries.get(&cpu));
        Ok(Some(Self {
            physical_cores: distinct(cores.values().map(|core| core.map(|(first, _)| first)))
                .or_else(|| distinct(entries().map(|entry| entry?.package.zip(entry?.core)))),
            sockets: distinct(real.iter().map(package)).or_else(|| distinct(entries().map(|entry| entry?.package))),
            has_sibling: cores.iter().filter_map(|(cpu, core)| Some((*cpu, core.as_ref()?.1))).collect(),
            in_numa_nodes: in_numa_nodes(root),
            online,
            online_is_listed,
            has_sysfs,
            allowed,
            affinity,
            shown_ids,
        }))
    }

    /// The number under which `/proc/cpuinfo` lists a CPU.
    pub(crate) fn shown_id(&self, cpu: CpuId) -> CpuId {
        self.shown_ids.get(&cpu).copied().unwrap_or(cpu)
    }
}
