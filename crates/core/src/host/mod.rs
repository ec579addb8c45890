//! Reads what a machine reports about itself. Nothing here checks whether it is true.

mod arch;
pub mod brand;
pub mod cgroup;
mod core_type;
mod cpufreq;
mod cpuid;
pub mod cpuinfo;
pub mod instance;
mod line_prefix;
mod live;
#[cfg(any(target_os = "macos", all(windows, target_arch = "x86_64")))]
#[cfg_attr(windows, path = "native/windows.rs")]
#[cfg_attr(target_os = "macos", path = "native/macos.rs")]
mod native;
pub mod paste;
mod platform;
mod root;
pub mod smbios;
mod sysctl;
mod topology;
pub mod windows;

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
pub(crate) use arch::Arch;
pub(crate) use core_type::CoreType;
pub(crate) use cpufreq::{CpuFreq, cpufreq_clock, cpufreq_file};
use cpuinfo::CpuInfo;
pub use live::Live;
pub use root::Root;
pub(crate) use root::{ReadError, Tree};
use smbios::{Smbios, SmbiosError};
pub(crate) use topology::CPU_FOLDER;
use truehz_probe::cpuset::{CpuId, CpuSet, MAX_CPUS};
use truehz_probe::units::Mhz;

/// A clock that the machine states, or why it states none.
pub type StatedClock = Result<Mhz, String>;

/// The error for a file that lists too many CPUs.
fn too_many_cpus(path: &str) -> anyhow::Error {
    anyhow!("{path} names a CPU beyond the limit of {MAX_CPUS} CPUs")
}

fn not_whole(flaw: &cpuinfo::Flaw) -> anyhow::Error {
    anyhow!("proc/cpuinfo is no whole copy of one machine's: {flaw}")
}

#[derive(Debug)]
pub struct Host {
    pub is_linux: bool,
    pub is_windows: bool,
    pub arch: Option<Arch>,
    pub topology: topology::Topology,
    pub cgroup: cgroup::Cgroup,
    pub cpuinfo: CpuInfo,
    pub cpuinfo_error: Option<ReadError>,
    pub cpufreq: BTreeMap<CpuId, CpuFreq>,
    /// Whether cpufreq gives a maximum clock for any CPU.
    pub has_cpufreq: bool,
    pub cpuid: Option<cpuid::Cpuid>,
    pub smbios: Result<Smbios, SmbiosError>,
    /// Whether that table came from a file of its own, which could be another machine's.
    pub has_given_smbios: bool,
    /// What was read, if the machine is known only from pasted text.
    pub pasted: Option<paste::Pasted>,
    pub sysctl: sysctl::Sysctl,
    pub platform: platform::Platform,
    /// For each CPU that this process can see, inside its cpuset or not.
    pub core_types: BTreeMap<CpuId, CoreType>,
}

impl Host {
    /// Reads the machine under `root`. `smbios`, if given, replaces the machine's own table.
    pub fn read(root: &Root, smbios: Option<Result<Smbios, SmbiosError>>) -> Result<Self> {
        const CPUINFO: &str = "proc/cpuinfo";
        let content = root.text(CPUINFO);
        let cpuinfo = CpuInfo::parse(content.as_deref().unwrap_or_default()).map_err(|_| too_many_cpus(CPUINFO))?;
        let cpuinfo_error = content.err();
        let cgroup = cgroup::Cgroup::read(root);
        let Some(mut topology) = topology::Topology::read(root, &cpuinfo, cgroup.cpuset.as_ref())? else {
            if let Some(flaw) = &cpuinfo.flaw {
                return Err(not_whole(flaw));
            }
            let cause = cpuinfo_error.map_or("it lists no processor".into(), |error| error.to_string());
            bail!("no CPU is described in sys/devices/system/cpu or in proc/cpuinfo ({cause})");
        };
        // A flawed cpuinfo is an error only if there is no other source to count CPUs from.
        if let Some(flaw) = &cpuinfo.flaw
            && !topology.has_sysfs
            && root.live.affinity.is_none()
        {
            return Err(not_whole(flaw));
        }
        let sysctl = sysctl::Sysctl::read(&root.live);
        topology.physical_cores = topology.physical_cores.or(sysctl.physical_cores);
        topology.sockets = topology.sockets.or(sysctl.sockets);

        // Programs that index CPUs by position read every id below the online count, even an offline one.
        let of_interest: CpuSet =
            topology.allowed.iter().chain(topology.online.iter()).chain((0..).take(topology.online.len())).collect();
        let mut host = Self {
            is_linux: root.live.is_linux(),
            is_windows: root.live.os.as_deref() == Some("windows"),
            arch: cpuinfo.arch.or_else(|| Arch::from_name(root.live.arch.as_deref()?)),
            cpufreq: of_interest.iter().map(|cpu| (cpu, CpuFreq::read(root, cpu))).collect(),
            has_cpufreq: false,
            cpuid: root.live.cpuid.as_ref().map(cpuid::Cpuid::decode),
            has_given_smbios: smbios.is_some(),
            pasted: root.live.pasted.clone(),
            smbios: smbios.unwrap_or_else(|| Smbios::read(root)),
            platform: platform::Platform::default(),
            core_types: BTreeMap::new(),
            topology,
            cgroup,
            cpuinfo,
            cpuinfo_error,
            sysctl,
        };
        host.has_cpufreq = host.cpufreq.values().any(|freq| freq.max.is_ok());
        host.platform = platform::Platform::read(root, &host);
        host.core_types = core_type::read(root, &host);
        // On a chip with several types of Arm core, what the kernel calls packages may be its clusters.
        if host.arch == Some(Arch::Arm)
            && host.cpuinfo.entries.values().any(|entry| entry.part.is_some() && entry.part != host.cpuinfo.common.part)
        {
            host.topology.sockets = host.topology.sockets.filter(|sockets| *sockets == 1);
            host.topology.places.values_mut().for_each(|place| place.socket = host.topology.sockets.and(place.socket));
        }
        Ok(host)
    }

    /// The highest clock that cpufreq states for a CPU.
    pub fn maximum(&self, cpu: CpuId) -> Option<Mhz> {
        self.cpufreq.get(&cpu)?.max.as_ref().ok().copied()
    }

    /// Each CPU that has cpufreq, with its maximum.
    pub(crate) fn maximums(&self) -> impl Iterator<Item = (CpuId, Mhz)> {
        self.cpufreq.keys().filter_map(|cpu| Some((*cpu, self.maximum(*cpu)?)))
    }

    pub(crate) fn driver(&self, cpu: CpuId) -> Option<&str> {
        self.cpufreq.get(&cpu)?.driver.as_deref()
    }

    pub(crate) fn cpuinfo_entry(&self, cpu: CpuId) -> &cpuinfo::Entry {
        self.cpuinfo.entries.get(&self.topology.shown_id(cpu)).unwrap_or(&self.cpuinfo.common)
    }

    /// The processor's name. `/proc/cpuinfo` comes first, because cpuid describes only one CPU. gVisor hides it there.
    pub fn brand(&self, cpu: CpuId) -> Option<&str> {
        let listed = self.cpuinfo_entry(cpu).model.as_deref().or(self.cpuinfo.common.model.as_deref());
        listed.filter(|name| *name != "unknown").or(self.cpuid_brand()).or(self.sysctl.brand.as_deref())
    }

    fn cpuid_brand(&self) -> Option<&str> {
        self.cpuid.as_ref()?.brand.as_deref()
    }
}
