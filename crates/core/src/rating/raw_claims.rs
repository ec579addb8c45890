//! Reads the clock that each source states for a set of CPUs, and detects placeholders and momentary readings.

use truehz_probe::cpuset::CpuSet;
use truehz_probe::measurement::Measurement;
use truehz_probe::stats::lower_median;
use truehz_probe::units::Mhz;

use super::Source;
use crate::host::smbios::{Processor, Smbios, SmbiosError};
use crate::host::{Arch, CpuFreq, Host, StatedClock, brand};

/// Words found only in SMBIOS tables that QEMU's code wrote. None of these vendors sells hardware.
const QEMU_RELATIVES: [&str; 9] =
    ["qemu", "bochs", "red hat", "virtuozzo", "proxmox", "pc-i440fx", "pc-q35", "openstack", "ovirt"];
/// The upper bound on an idle clock: no processor of this century idles above it.
const IDLE_BELOW_MHZ: u64 = 1000;
pub const QEMU_MHZ: u64 = 2000;
const VMWARE_MAX_MHZ: u64 = 30_000;

#[derive(Debug, PartialEq)]
pub(super) enum Reliability {
    Stated,
    Placeholder(String),
    Momentary(&'static str),
}

pub(super) type RawClaim = Result<(Mhz, Reliability), String>;

fn stated(reading: StatedClock) -> RawClaim {
    reading.map(|mhz| (mhz, Reliability::Stated))
}

/// The middle reading of the CPUs that have one; else the first one's reason.
fn across(readings: impl Iterator<Item = StatedClock>) -> StatedClock {
    let readings: Vec<StatedClock> = readings.collect();
    let known = lower_median(readings.iter().filter_map(|reading| reading.as_ref().ok().copied()));
    known.ok_or_else(|| readings.into_iter().find_map(Result::err).unwrap_or_else(|| "not read".into()))
}

fn x86_only(host: &Host, what: &str) -> String {
    match (host.arch, &host.cpuid) {
        (Some(Arch::X86), None) => "a copied tree has no cpuid; use `truehz capture`".into(),
        (Some(Arch::X86), Some(_)) => format!("cpuid states no {what}"),
        _ => "only x86 has this".into(),
    }
}

/// The time-stamp counter ticks at the base clock. Other architectures' counters have nothing to do with the core.
fn counter(host: &Host, measurement: Option<&Measurement>) -> StatedClock {
    let by_cpuid = host.cpuid.as_ref().and_then(|cpuid| cpuid.counter);
    let calibrated = if host.arch == Some(Arch::X86) && host.cpuid.is_some() {
        measurement.and_then(|measurement| measurement.counter)
    } else {
        None
    };
    // Prefer the stated rate, which has no jitter, unless it differs from the calibrated rate by over 0.1%.
    let borne_out = by_cpuid.filter(|stated| calibrated.is_none_or(|calibrated| stated.is_within(0.001, calibrated)));
    borne_out.or(calibrated).ok_or_else(|| x86_only(host, "counter rate"))
}

fn cpuinfo(host: &Host, cpus: &CpuSet) -> RawClaim {
    if let Some(clock) = host.sysctl.clock {
        return Ok((clock, Reliability::Stated));
    }
    let clocks: Vec<Mhz> = cpus.iter().filter_map(|cpu| host.cpuinfo_entry(cpu).clock).collect();
    let Some(clock) = lower_median(clocks.iter().copied()) else {
        return Err(host
            .cpuinfo_error
            .as_ref()
            .map_or("/proc/cpuinfo states no clock".into(), |error| format!("/proc/cpuinfo: {error}")));
    };
    let is_scaled = host.has_cpufreq;
    // An x86 kernel that cannot read the current clock prints the counter's rate, which is half the BogoMIPS.
    let is_counter_rate = host
        .cpuinfo
        .bogomips
        .and_then(|bogomips| Mhz::new(bogomips / 2.0))
        .is_some_and(|rate| clock.is_within(0.005, rate));
    let is_fixed = match host.arch {
        Some(Arch::X86) if host.platform.hypervisor.is_some() => {
            !(host.cpuinfo.has_aperfmperf || is_scaled) || is_counter_rate
        }
        Some(Arch::X86) => !host.cpuinfo.has_aperfmperf && !is_scaled && is_counter_rate,
        // Without its flags, a pasted clock may be an idle one that happens to be alike on all CPUs.
        None if host.pasted.is_some() => host.platform.hypervisor.is_some(),
        _ => !is_scaled,
    };
    let reliability = if clocks.iter().any(|other| !other.is_within(0.001, clock)) {
        Reliability::Momentary("each CPU's clock at the instant it was read")
    } else if is_fixed {
        Reliability::Stated
    } else {
        Reliability::Momentary("the clock at the instant it was read")
    };
    Ok((clock, reliability))
}

/// The clock in `/proc/cpuinfo`, if it is a fixed value and not a momentary reading.
pub(super) fn fixed_cpuinfo(host: &Host, cpus: &CpuSet) -> Option<Mhz> {
    match cpuinfo(host, cpus) {
        Ok((clock, Reliability::Stated)) => Some(clock),
        _ => None,
    }
}

/// Whether this is a Google Compute Engine VM. Google also makes Chromeboxes, and names its bare metal like its VMs.
fn is_googles_guest(host: &Host, table: &Smbios) -> bool {
    let is_known_metal = host.arch == Some(Arch::X86) && host.platform.hypervisor.is_none();
    !is_known_metal && table.product.as_deref().is_none_or(|product| product == "Google Compute Engine")
}

fn writes_like_qemu(host: &Host, table: &Smbios, name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    if name.starts_with("google") {
        return is_googles_guest(host, table);
    }
    QEMU_RELATIVES.iter().any(|relative| name.contains(relative))
        || name.starts_with("virt-")
        || name == "kvm"
        || name.starts_with("kvm virtual")
}

/// If this speed is a hypervisor's placeholder, a message that says whose. A real 2000 MHz processor gives `None`.
fn placeholder(host: &Host, table: &Smbios, record: &Processor, mhz: Mhz) -> Option<String> {
    if mhz.whole() == VMWARE_MAX_MHZ {
        return Some("VMware writes 30000 whatever the host".into());
    }
    if mhz.whole() != QEMU_MHZ {
        return None;
    }
    let mut names: Vec<&String> =
        [&record.manufacturer, &record.version, &table.vendor, &table.product].into_iter().flatten().collect();
    // Pasted speed lines name no vendor, so use the machine's own vendor and hypervisor.
    if names.is_empty() && host.platform.hypervisor.as_deref() == Some("unknown") {
        return Some("QEMU and its relatives write 2000 whatever the host, and this is a VM".into());
    }
    if names.is_empty() {
        names.extend(host.platform.vendor.iter().chain(&host.platform.hypervisor));
    }
    Some(match names.into_iter().find(|name| writes_like_qemu(host, table, name))?.as_str() {
        "QEMU" => "QEMU writes 2000 whatever the host".into(),
        writer => format!("like QEMU, {writer} writes 2000 whatever the host"),
    })
}

/// Whether an SMBIOS speed is an idle clock. Some firmware records whatever clock the boot CPU had at that moment.
fn is_idle_clock(host: &Host, record: &Processor, mhz: Mhz, measured: Option<Mhz>) -> bool {
    let in_sysfs = host.cpufreq.values().flat_map(|freq| [&freq.base, &freq.cppc_nominal]).flatten().copied();
    if in_sysfs.chain(host.cpuid.as_ref().and_then(|cpuid| cpuid.base)).any(|base| mhz.is_within(0.01, base)) {
        return false;
    }
    let named = record.version.as_deref().and_then(brand::clock).or_else(|| brand::clock(host.brand(0)?));
    if let Some(named) = named {
        return mhz.get() < named.get() * 0.6;
    }
    let is_far_below = |other: Option<Mhz>| other.is_some_and(|other| mhz.get() < other.get() * 0.45);
    is_far_below(measured) || (mhz.whole() < IDLE_BELOW_MHZ && is_far_below(record.max))
}

fn smbios(host: &Host, field: &str, speed: fn(&Processor) -> Option<Mhz>, measured: Option<Mhz>) -> RawClaim {
    let table = host.smbios.as_ref().map_err(SmbiosError::to_string)?;
    let mhz = lower_median(table.running().filter_map(speed));
    let Some((mhz, record)) = mhz.zip(table.running().find(|record| speed(record) == mhz)) else {
        return Err(if table.processors.is_empty() {
            "SMBIOS has no processor record".into()
        } else {
            format!("SMBIOS gives {field} as Unknown")
        });
    };
    let reliability = match placeholder(host, table, record, mhz) {
        Some(reason) => Reliability::Placeholder(reason),
        None if is_idle_clock(host, record, mhz, measured) => {
            Reliability::Momentary("an idle clock, read by the firmware at boot")
        }
        None => Reliability::Stated,
    };
    Ok((mhz, reliability))
}

pub(super) fn of(
    source: Source,
    host: &Host,
    measurement: Option<&Measurement>,
    cpus: &CpuSet,
    clock: Option<Mhz>,
) -> RawClaim {
    let sysfs = |field: fn(&CpuFreq) -> StatedClock| {
        stated(across(cpus.iter().filter_map(|cpu| host.cpufreq.get(&cpu)).map(field)))
    };
    match source {
        Source::CpufreqBase => sysfs(|freq| freq.nominal.map_or(freq.base.clone(), Ok)),
        Source::CppcNominal => sysfs(|freq| freq.cppc_nominal.clone()),
        Source::CpufreqMax => sysfs(|freq| freq.max.clone()),
        Source::Brand => {
            let name = cpus.iter().next().and_then(|cpu| host.brand(cpu)).ok_or("the processor has no brand string")?;
            stated(brand::clock(name).ok_or("the brand string names no clock".into()))
        }
        Source::CpuidBase => {
            stated(host.cpuid.as_ref().and_then(|cpuid| cpuid.base).ok_or_else(|| x86_only(host, "base clock")))
        }
        Source::Counter => stated(counter(host, measurement)),
        Source::Cpuinfo => cpuinfo(host, cpus),
        Source::SmbiosCurrent => smbios(host, "Current Speed", |record| record.current, clock),
        Source::SmbiosMax => smbios(host, "Max Speed", |record| record.max, None),
    }
}
