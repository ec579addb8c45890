//! The one clock that a CPU is said to have, by sources that need neither root nor a measurement.

use truehz_probe::cpuset::CpuId;
use truehz_probe::units::Mhz;

use crate::host::{Arch, Host, brand};
use crate::rating::raw_claims;

/// Real clocks lie on or near multiples of this many MHz, so the jitter of a calibrated one stays within one step.
const CLOCK_STEP: f64 = 50.0;

/// Gives each CPU's stated clock. A copied tree gives the same one as a capture.
pub(crate) fn stated_clocks(host: &Host) -> impl Fn(CpuId) -> Option<Mhz> {
    let in_cpuinfo = raw_claims::fixed_cpuinfo(host, &host.topology.allowed);
    move |cpu| stated_clock(host, cpu, in_cpuinfo)
}

fn stated_clock(host: &Host, cpu: CpuId, in_cpuinfo: Option<Mhz>) -> Option<Mhz> {
    let named = host.brand(cpu).and_then(brand::clock);
    let stated = if host.arch == Some(Arch::X86) {
        let counter = || Mhz::new(host.cpuinfo.bogomips? / 2.0);
        host.core_types.get(&cpu).and_then(|core| core.base).or(in_cpuinfo).or_else(counter).or(named)
    } else {
        host.maximum(cpu).or(in_cpuinfo).or(named)
    }?;
    match named {
        Some(named) if stated.is_within(0.01, named) => Some(named),
        _ => stated.rounded_to(CLOCK_STEP),
    }
}
