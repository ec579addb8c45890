//! Which CPUs there are, which of them this process may use, and how they share cores and sockets.

use std::collections::BTreeMap;

use anyhow::Result;
use truehz_probe::cpuset::{CpuId, CpuListError, CpuSet, parse_id, parse_ranges};

use super::cpuinfo::CpuInfo;
use super::root::Root;
use super::too_many_cpus;

pub(crate) const CPU_FOLDER: &str = "sys/devices/system/cpu";
const NODE_FOLDER: &str = "sys/devices/system/node";

#[derive(Debug)]
pub struct Topology {
    /// The online CPUs, by the ids that the machine's files show. lxcfs renumbers those from 0.
    pub online: CpuSet,
    /// Whether `online` came from the file `cpu/online`.
    pub online_is_listed: bool,
    pub has_sysfs: bool,
    /// The CPUs that the cpuset allows, and those of them in the affinity mask, by their real ids.
    pub allowed: CpuSet,
    pub affinity: CpuSet,
    /// Maps a CPU's real id to the id that the files show, where they differ.
    shown_ids: BTreeMap<CpuId, CpuId>,
    pub physical_cores: Option<usize>,
    pub sockets: Option<usize>,
    pub places: BTreeMap<CpuId, Place>,
    /// How many threads each CPU's core has.
    pub threads: BTreeMap<CpuId, usize>,
    /// The CPUs of the online NUMA nodes; `None` if the kernel lists no nodes.
    pub in_numa_nodes: Option<CpuSet>,
    /// CPUs on which the kernel places no task that is not pinned there.
    pub isolated: Option<CpuSet>,
    /// CPUs that the machine has, and that are switched off.
    pub offline: Option<CpuSet>,
}

/// A CPU's socket and physical core. Each is numbered from 0 over the whole machine, in the order of the first CPUs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub socket: Option<usize>,
    pub core: Option<usize>,
}

/// Parses a CPU list. A garbled list gives `None`. One that is too large is an error, since any count would be wrong.
fn checked(path: &str, list: Option<&str>) -> Result<Option<CpuSet>> {
    match list.map(str::parse) {
        Some(Err(CpuListError::TooLarge)) => Err(too_many_cpus(path)),
        parsed => Ok(parsed.and_then(Result::ok)),
    }
}

/// Finds the online CPUs from the `cpuN` folders, for kernels and copied trees without `cpu/online`.
fn online_by_folders(root: &Root) -> Result<Option<CpuSet>> {
    let id_of = |name: &str| name.strip_prefix("cpu").map_or(Err(CpuListError::Malformed), parse_id);
    let names = root.list(CPU_FOLDER, |name| id_of(name) != Err(CpuListError::Malformed));
    let ids: Vec<CpuId> =
        names.iter().map(|name| id_of(name)).collect::<Result<_, _>>().map_err(|_| too_many_cpus(CPU_FOLDER))?;
    let is_online = |id: &CpuId| root.parsed(&format!("{CPU_FOLDER}/cpu{id}/online")) != Some(0u8);
    Ok(ids.into_iter().filter(is_online).collect::<CpuSet>().non_empty())
}

fn affinity(root: &Root, online: Option<&CpuSet>) -> Result<Option<CpuSet>> {
    const STATUS: &str = "proc/self/status";
    if root.live.affinity.is_some() {
        return Ok(root.live.affinity.clone());
    }
    let status = root.value(STATUS).unwrap_or_default();
    let Some(mask) = checked(STATUS, status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")))? else {
        return Ok(None);
    };
    // Unlike the system call, this file also lists offline CPUs, so drop those. But keep a mask that has the size of
    // the online set, or no CPU in common with it: it holds the real ids of CPUs that lxcfs renumbered.
    let shared = online.filter(|online| online.len() != mask.len()).and_then(|online| mask.within(online));
    Ok(shared.or(Some(mask)))
}

/// The lowest CPU that shares `unit` with this one, and how many do.
fn siblings(root: &Root, cpu: CpuId, unit: &str) -> Option<(CpuId, usize)> {
    let path = format!("{CPU_FOLDER}/cpu{cpu}/topology/{unit}_siblings");
    if let Some(ranges) = root.value(&format!("{path}_list")).ok().and_then(|list| parse_ranges(&list).ok()) {
        return Some((*ranges[0].start(), ranges.iter().map(ExactSizeIterator::len).sum()));
    }
    let mask = CpuSet::from_mask(&root.value(&path).ok()?)?;
    Some((mask.iter().next()?, mask.len()))
}

/// Numbers the different values in the order in which they first appear. `None` if any is unknown.
fn numbered<T: Ord>(values: impl Iterator<Item = Option<T>>) -> Option<Vec<usize>> {
    let mut numbers = BTreeMap::new();
    let number_of = |value: Option<T>| {
        let next = numbers.len();
        Some(*numbers.entry(value?).or_insert(next))
    };
    values.map(number_of).collect()
}

fn count_of(numbers: Option<&Vec<usize>>) -> Option<usize> {
    Some(numbers?.iter().max()? + 1)
}

/// `offline` also lists a guest's empty sockets, and the sibling threads where SMT is off on purpose.
fn offline(root: &Root) -> Option<CpuSet> {
    let list = |name: &str| root.parsed::<CpuSet>(&format!("{CPU_FOLDER}/{name}"));
    let offline = list("offline")?.within(&list("present")?)?;
    let smt = root.name(&format!("{CPU_FOLDER}/smt/control"));
    matches!(smt.as_deref(), None | Some("on" | "notsupported" | "notimplemented")).then_some(offline)
}

fn in_numa_nodes(root: &Root) -> Option<CpuSet> {
    let nodes: CpuSet = root.parsed(&format!("{NODE_FOLDER}/online"))?;
    let lists = nodes.iter().filter_map(|node| root.value(&format!("{NODE_FOLDER}/node{node}/cpulist")).ok());
    let lists: Vec<String> = lists.filter(|list| parse_ranges(list).is_ok()).collect();
    Some(lists.join(",").parse().unwrap_or_default())
}

/// The CPUs that this process may use, by their real ids.
struct UsableCpus {
    allowed: CpuSet,
    affinity: CpuSet,
    /// Maps a CPU's real id to the id that the files show, if lxcfs renumbered them.
    shown_ids: BTreeMap<CpuId, CpuId>,
}

/// The allowed CPUs under lxcfs. Its files number CPUs from 0, so only the mask and the cpuset have the real ids.
fn allowed_when_renumbered(online: &CpuSet, mask: &CpuSet, cpuset: Option<&CpuSet>) -> CpuSet {
    match cpuset {
        Some(cpuset) if cpuset.len() == online.len() && mask.outside(cpuset).is_none() => cpuset.clone(),
        _ => mask.clone(),
    }
}

impl UsableCpus {
    /// `is_exact` means that the mask came from the system call. A copied file may be stale, or another process's.
    fn of(online: &CpuSet, cpuset: Option<&CpuSet>, mask: Option<CpuSet>, is_exact: bool) -> Self {
        let mut allowed = cpuset.and_then(|set| set.within(online)).unwrap_or_else(|| online.clone());
        let mut shown_ids = BTreeMap::new();
        let Some(mask) = mask else { return Self { affinity: allowed.clone(), allowed, shown_ids } };
        if mask.outside(online).is_some() {
            allowed = allowed_when_renumbered(online, &mask, cpuset);
            shown_ids = allowed.iter().zip(online.iter()).collect();
        }
        if is_exact {
            return Self { allowed: allowed.iter().chain(mask.iter()).collect(), affinity: mask, shown_ids };
        }
        Self { affinity: mask.within(&allowed).unwrap_or_else(|| allowed.clone()), allowed, shown_ids }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Package {
    WithFirstCpu(CpuId),
    WithId(u64),
}

fn package(root: &Root, cpu: CpuId) -> Option<Package> {
    if let Some((first, _)) = siblings(root, cpu, "core") {
        return Some(Package::WithFirstCpu(first));
    }
    root.parsed(&format!("{CPU_FOLDER}/cpu{cpu}/topology/physical_package_id")).map(Package::WithId)
}

fn cores_in_cpuinfo(cpuinfo: &CpuInfo, online: &CpuSet) -> Option<Vec<usize>> {
    numbered(online.iter().map(|cpu| cpuinfo.entries.get(&cpu).and_then(|entry| entry.package.zip(entry.core))))
}

fn sockets_in_cpuinfo(cpuinfo: &CpuInfo, online: &CpuSet) -> Option<Vec<usize>> {
    numbered(online.iter().map(|cpu| cpuinfo.entries.get(&cpu)?.package))
}

impl Topology {
    /// Reads the topology. `None` if no source lists any CPU.
    pub(super) fn read(root: &Root, cpuinfo: &CpuInfo, cpuset: Option<&CpuSet>) -> Result<Option<Self>> {
        let path = format!("{CPU_FOLDER}/online");
        let listed = checked(&path, root.value(&path).ok().as_deref())?;
        let online_is_listed = listed.is_some();
        let in_sysfs = if online_is_listed { listed } else { online_by_folders(root)? };
        let has_sysfs = in_sysfs.is_some();
        let online = in_sysfs.or_else(|| cpuinfo.entries.keys().copied().collect::<CpuSet>().non_empty());
        let mask = affinity(root, online.as_ref())?;
        let Some(online) = online.or_else(|| mask.clone()) else { return Ok(None) };

        let UsableCpus { allowed, affinity, shown_ids } =
            UsableCpus::of(&online, cpuset, mask, root.live.affinity.is_some());
        let real: CpuSet = if shown_ids.is_empty() { online.clone() } else { shown_ids.keys().copied().collect() };
        let mut first_threads = Vec::new();
        let mut threads = BTreeMap::new();
        for cpu in real.iter() {
            let core = siblings(root, cpu, "thread");
            first_threads.push(core.map(|(first, _)| first));
            threads.extend(core.map(|(_, count)| (cpu, count)));
        }
        let cores = numbered(first_threads.into_iter()).or_else(|| cores_in_cpuinfo(cpuinfo, &online));
        let sockets =
            numbered(real.iter().map(|cpu| package(root, cpu))).or_else(|| sockets_in_cpuinfo(cpuinfo, &online));
        let at = |numbers: &Option<Vec<usize>>, index| numbers.as_ref()?.get(index).copied();
        let place = |(index, cpu)| (cpu, Place { socket: at(&sockets, index), core: at(&cores, index) });
        Ok(Some(Self {
            physical_cores: count_of(cores.as_ref()),
            sockets: count_of(sockets.as_ref()),
            places: real.iter().enumerate().map(place).collect(),
            threads,
            in_numa_nodes: in_numa_nodes(root),
            isolated: root.parsed(&format!("{CPU_FOLDER}/isolated")),
            offline: offline(root),
            online,
            online_is_listed,
            has_sysfs,
            allowed,
            affinity,
            shown_ids,
        }))
    }

    /// The real ids of all CPUs that can be seen. Under lxcfs those are only the container's.
    pub(super) fn visible(&self) -> CpuSet {
        if self.shown_ids.is_empty() {
            self.online.iter().chain(self.allowed.iter()).collect()
        } else {
            self.allowed.clone()
        }
    }

    /// Under lxcfs the counts cover only the container's CPUs, which may hold one thread of a core or both.
    pub(crate) fn threads_per_core(&self) -> Option<usize> {
        let listed = if self.shown_ids.is_empty() { None } else { self.threads.values().max().copied() };
        listed.or_else(|| Some(self.online.len().div_ceil(self.physical_cores?.max(1))))
    }

    pub(crate) fn place_of(&self, cpu: CpuId) -> Place {
        self.places.get(&cpu).copied().unwrap_or_default()
    }

    /// The number under which `/proc/cpuinfo` lists a CPU.
    pub(crate) fn shown_id(&self, cpu: CpuId) -> CpuId {
        self.shown_ids.get(&cpu).copied().unwrap_or(cpu)
    }
}
