//! Doubts that the probe cannot have by itself, and that hold for captures of any age.

use truehz_probe::cpuset::CpuId;
use truehz_probe::measurement::{Doubt, Measurement};
use truehz_probe::units::Mhz;

use crate::host::{Arch, Host};
use crate::machine::Evidence;

/// No processor that runs Linux today is outside this, though firmware has said 48 and 24995.
pub(crate) const PLAUSIBLE_MHZ: std::ops::RangeInclusive<u64> = 100..=6500;
/// Overclocking, and boost that a driver does not list, stay below this.
const FAR_ABOVE: f64 = 1.35;
/// A floating clock moves by less than this between two readings.
const SLOWER_ALONE: f64 = 0.1;

/// On x86 only these drivers state the turbo clock. Under the others the maximum may be the base clock.
fn hardware_maximum(Evidence { host, controls, .. }: Evidence, cpu: CpuId) -> Option<Mhz> {
    let driver = host.driver(cpu).unwrap_or_default();
    let states_turbo = matches!(driver, "intel_pstate" | "intel_cpufreq") || driver.starts_with("amd-pstate");
    if host.platform.hypervisor.is_some() || controls.is_turbo_off() || (host.arch == Some(Arch::X86) && !states_turbo)
    {
        return None;
    }
    host.maximum(cpu).filter(|max| PLAUSIBLE_MHZ.contains(&max.whole()))
}

/// Whether a reading is far from the clock that the kernel states on POWER and s390x. That clock is real, while the
/// latency of the probe's add is known there only from compilers' models.
fn contradicts_kernel(host: &Host, cpu: CpuId, clock: Mhz) -> bool {
    let credible = match host.arch {
        // In a partition the kernel states the nominal clock, and the cores boost above it.
        Some(Arch::Power) => 0.9..=1.45,
        Some(Arch::S390) => 0.9..=1.1,
        _ => return false,
    };
    let stated = host.cpuinfo_entry(cpu).clock;
    // With cpufreq it is the clock of one instant, and the maximum serves instead.
    host.maximum(cpu).is_none() && stated.is_some_and(|stated| !credible.contains(&(clock.get() / stated.get())))
}

fn is_implausible(evidence: Evidence, cpu: CpuId, clock: Mhz) -> bool {
    clock.whole() > *PLAUSIBLE_MHZ.end()
        || contradicts_kernel(evidence.host, cpu, clock)
        || hardware_maximum(evidence, cpu).is_some_and(|max| clock.get() > max.get() * FAR_ABOVE)
}

fn is_unverified(host: &Host, cpu: CpuId) -> bool {
    let entry = host.cpuinfo_entry(cpu);
    let number = |field: &Option<String>| u64::from_str_radix(field.as_ref()?.strip_prefix("0x")?, 16).ok();
    number(&entry.implementer)
        .zip(number(&entry.part))
        .is_some_and(|(implementer, part)| truehz_probe::sys::is_unverified_arm_core(implementer, part))
}

pub(super) fn reviewed(evidence: Evidence, measurement: &Measurement) -> Measurement {
    let mut reviewed = measurement.clone();
    if measurement.assumed {
        return reviewed;
    }
    reviewed.one_core = measurement.one_core.filter(|alone| {
        let host = evidence.host;
        // No core is slower alone than with all others, so such a reading met a passing disturbance.
        let together = measurement.of(alone.cpu).and_then(|cpu| cpu.sustained);
        together.is_none_or(|together| alone.mhz.distance_from(together) > -SLOWER_ALONE)
            && host.platform.emulator.is_none()
            && !is_unverified(host, alone.cpu)
            && !is_implausible(evidence, alone.cpu, alone.mhz)
    });
    for cpu in &mut reviewed.cpus {
        cpu.doubt_if_unsteady();
        if cpu.sustained.is_some_and(|clock| is_implausible(evidence, cpu.id, clock)) {
            cpu.doubts.push(Doubt::Implausible);
        }
        if is_unverified(evidence.host, cpu.id) {
            cpu.doubts.push(Doubt::UnverifiedCore);
        }
        if measurement.work_version != Some(truehz_probe::measurement::WORK_VERSION) {
            (cpu.work, cpu.work_spread) = (None, None);
        }
    }
    reviewed
}
