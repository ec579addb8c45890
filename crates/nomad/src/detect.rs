//! What Nomad would make of a machine by itself, run as root with dmidecode installed.

use truehz_core::assessment::Assessment;
use truehz_core::host::Host;
use truehz_core::host::smbios::SmbiosError;
use truehz_core::warning::{Code, Warning};
use truehz_probe::cpuset::CpuId;
use truehz_probe::units::Mhz;

use super::Version;
use crate::{DetectedFrom, Detection};

/// Before 1.7, a node whose total came to 0 was given this.
pub(crate) const OLD_FALLBACK_MHZ: u64 = 1000;
/// The kernel's ceiling on `cpu.shares`, to which Nomad passes a task's MHz.
const SHARES_LIMIT_MHZ: u64 = 262_144;
/// A per-core speed below the rating only undercharges jobs, which matters from this far.
const UNDERCHARGED: f64 = 0.9;

/// A total that Nomad would arrive at.
struct Detected {
    total: u64,
    cpus: usize,
    source: DetectedFrom,
}

/// What a node tells Nomad through its drop-in and the dmidecode shim.
#[derive(Clone, Copy)]
pub struct Shimmed {
    pub total: Mhz,
    pub mhz_per_core: Mhz,
}

/// A CPU's clock in `/proc/cpuinfo`, if it is under one of the spellings that gopsutil knows.
fn cpuinfo_clock(host: &Host, cpu: CpuId) -> Option<Mhz> {
    let mut lines = host.cpuinfo.entries.get(&cpu)?.clock_lines.iter();
    lines.find(|(key, _)| matches!(key.as_str(), "cpu MHz" | "clock" | "cpu MHz dynamic")).map(|(_, mhz)| *mhz)
}

/// gopsutil's rule, which is all of detection before 1.7 and the fallback after.
fn generic(host: &Host, takes_fastest: bool) -> Detected {
    let speed = |cpu: CpuId| match host.cpufreq.get(&cpu).and_then(|freq| freq.max.clone().ok()) {
        // It takes a value above 9999 for one in the wrong unit.
        Some(max) => (if max.whole() > 9999 { max.whole() / 1000 } else { max.whole() }, DetectedFrom::CpufreqMax),
        None => (cpuinfo_clock(host, cpu).map_or(0, Mhz::whole), DetectedFrom::Cpuinfo),
    };
    let mut speeds = host.cpuinfo.entries.keys().map(|cpu| speed(*cpu));
    let chosen = if takes_fastest { speeds.max_by_key(|(mhz, _)| *mhz) } else { speeds.next() };
    let count = Some(host.cpuinfo.numbered_processors).filter(|count| *count > 0).unwrap_or(host.topology.online.len());
    match chosen {
        Some((mhz, source)) if mhz > 0 => Detected { total: mhz.saturating_mul(count as u64), cpus: count, source },
        _ => Detected { total: 0, cpus: count, source: DetectedFrom::Nothing },
    }
}

/// For each slot of Nomad's array of cores, the speed that sysfs gives it; `None` if Nomad has no such array.
fn sysfs_speeds(host: &Host, version: Version) -> Option<Vec<Option<(Mhz, DetectedFrom)>>> {
    let topology = &host.topology;
    let listed = topology.in_numa_nodes.as_ref().or((version < Version::FALLBACK).then_some(&topology.online))?;
    let speed = |cpu: CpuId| {
        if !listed.contains(cpu) {
            return None;
        }
        let freq = host.cpufreq.get(&cpu)?;
        let uses_cppc = version >= Version::CPPC && freq.driver.as_deref() == Some("acpi-cpufreq");
        let base = if uses_cppc {
            (&freq.cppc_nominal, DetectedFrom::CppcNominal)
        } else {
            (&freq.base, DetectedFrom::CpufreqBase)
        };
        [base, (&freq.max, DetectedFrom::CpufreqMax)]
            .into_iter()
            .find_map(|(reading, source)| Some((reading.as_ref().ok()?.truncated()?, source)))
    };
    // The array is as long as the online count but indexed by id, so CPUs past a gap are lost.
    topology.online_is_listed.then(|| (0..).take(topology.online.len()).map(speed).collect())
}

/// Whether some core's speed would come from dmidecode.
pub(crate) fn asks_dmidecode(host: &Host, version: Version) -> bool {
    host.is_linux
        && version >= Version::TOPOLOGY
        && sysfs_speeds(host, version).is_some_and(|speeds| speeds.iter().all(Option::is_none))
}

fn linux(host: &Host, version: Version, may_ask_dmidecode: bool) -> Result<Detected, String> {
    if version < Version::TOPOLOGY {
        let detected = generic(host, version >= Version::FASTEST_CPU);
        if detected.total == 0 {
            return Ok(Detected { total: OLD_FALLBACK_MHZ, source: DetectedFrom::Fallback, ..detected });
        }
        return Ok(detected);
    }
    let speeds = sysfs_speeds(host, version).unwrap_or_default();
    // It takes the first speed that dmidecode prints, be that socket empty or not.
    let guess = match &host.smbios {
        _ if !may_ask_dmidecode => None,
        Ok(table) => table.processors.iter().find_map(|record| record.current),
        Err(error @ SmbiosError::NeedsRoot) if speeds.contains(&None) => {
            return Err(format!("it would ask dmidecode, and SMBIOS {error}"));
        }
        Err(_) => None,
    };
    let known = speeds.iter().filter_map(|speed| speed.or(guess.map(|guess| (guess, DetectedFrom::SmbiosCurrent))));
    Ok(match known.clone().next() {
        Some((_, source)) => Detected { total: known.map(|(mhz, _)| mhz.whole()).sum(), cpus: speeds.len(), source },
        None if version >= Version::FALLBACK => generic(host, false),
        None => Detected { total: 0, cpus: speeds.len(), source: DetectedFrom::Nothing },
    })
}

/// The total that Nomad would detect, where its configuration may forbid it to ask dmidecode.
pub fn total(host: &Host, version: Version, may_ask_dmidecode: bool) -> Option<u64> {
    if host.is_linux {
        return Some(linux(host, version, may_ask_dmidecode).ok()?.total);
    }
    predict(host, version).detected_mhz
}

pub(crate) fn predict(host: &Host, version: Version) -> Detection {
    let online = host.topology.online.len();
    let found = match host.sysctl.clock {
        _ if host.is_linux => linux(host, version, true),
        Some(clock) => {
            let source = if host.is_windows { DetectedFrom::Wmi } else { DetectedFrom::Sysctl };
            Ok(Detected { total: clock.whole().saturating_mul(online as u64), cpus: online, source })
        }
        None if host.sysctl.brand.is_some() => {
            Err("on Apple silicon it reads voltage tables from IOKit, in a unit that it mistakes from the M4 on".into())
        }
        None => Err("truehz knows Nomad's rules only for Linux, Windows and macOS".into()),
    };
    let is_ec2 = host.platform.vendor.as_deref() == Some("Amazon EC2");
    let is_slow_to_ask =
        host.is_windows.then(|| "0 instead if WMI takes over 10 s to answer, as it can at boot".into());
    let caveat = (is_ec2 && version < Version::TOPOLOGY)
        .then(|| "on EC2 this version then takes the total from its own table, if it knows the instance type".into());
    let speeds =
        if version >= Version::TOPOLOGY { sysfs_speeds(host, version).unwrap_or_default() } else { Vec::new() };
    let (total, cpus, source, note) = match found {
        Ok(Detected { total, cpus, source }) => (Some(total), cpus, Some(source), caveat.or(is_slow_to_ask)),
        Err(reason) => (None, online, None, Some(reason)),
    };
    Detection {
        version: version.to_string(),
        detected_mhz: total,
        source,
        cpus,
        mhz_per_cpu: total.and_then(|total| total.checked_div(cpus as u64)),
        note,
        is_uniform: speeds.windows(2).all(|pair| pair[0] == pair[1]),
        differences: Vec::new(),
    }
}

/// Warns where Nomad would charge jobs that reserve cores another speed than the total rests on.
pub(crate) fn cores_jobs(
    detection: &Detection,
    host: &Host,
    version: Version,
    assessment: &Assessment,
) -> Option<Warning> {
    let detected = detection.detected_mhz?;
    let nomads = detection.mhz_per_cpu?;
    let total = assessment.total_compute_mhz?;
    let rated = assessment.mhz_per_cpu()?;
    // Nomad's test has no slack: one MHz too many, and the job does not fit.
    if detected > total.whole() {
        let remedy = if asks_dmidecode(host, version) && nomads > rated.whole() {
            "`truehz apply --per-core` corrects that"
        } else {
            "Ask for `cpu` rather than `cores` on this node"
        };
        return Some(Code::CoresJobs.warning(format!(
            "Nomad counts {nomads} MHz for each core that a job reserves with `cores`. All cores would cost \
             {detected} MHz, which is more than the CPU total of {total} MHz, so a job that reserves all cores cannot \
             be placed. {remedy}."
        )));
    }
    ((nomads as f64) < rated.get() * UNDERCHARGED).then(|| {
        Code::CoresJobs.note(format!(
            "Only for Nomad jobs that set `cores`: Nomad charges them {nomads} MHz for each core, not {rated}, so it \
             overstates the MHz that are left for other jobs."
        ))
    })
}

pub(crate) fn shares_limit(host: &Host, version: Version, assessment: &Assessment) -> Option<Warning> {
    if !host.is_linux || assessment.total_compute_mhz?.whole() <= SHARES_LIMIT_MHZ {
        return None;
    }
    if version < Version::SHARES_SCALED {
        return Some(Code::CpuSharesLimit.warning(format!(
            "The total is above {SHARES_LIMIT_MHZ} MHz, the kernel's limit on CPU shares. On Nomad {version} some \
             tasks can then fail to start. Upgrade to 1.10.3 or later."
        )));
    }
    (version == Version::CURRENT).then(|| {
        Code::CpuSharesLimit.note(format!(
            "Before Nomad 1.10.3, a task that asks for over {SHARES_LIMIT_MHZ} MHz can fail to start on this node."
        ))
    })
}
