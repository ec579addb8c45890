//! What the operator should know before trusting a figure.

use std::collections::BTreeMap;

use super::{Basis, Rating};
use crate::machine::Evidence;
use crate::model::cpuset::CpuId;
use crate::model::cpuset::CpuSet;
use crate::model::measurement::{Doubt, Measurement, Shares};
use crate::model::units::{Share, signed_percent};
use crate::model::warning::{Code, Warning};

const TURBO: f64 = 0.03;
const CONTENDED: f64 = 0.10;
const STEAL: f64 = 0.05;

fn about_measurement(measurement: &Measurement) -> Vec<Warning> {
    let mut doubted: BTreeMap<Doubt, Vec<CpuId>> = BTreeMap::new();
    for cpu in &measurement.cpus {
        cpu.doubts.iter().for_each(|doubt| doubted.entry(*doubt).or_default().push(cpu.id));
    }
    let unsure = |(doubt, cpus): (Doubt, Vec<CpuId>)| {
        Code::Unsure.says(format!("On CPU {}, {}.", CpuSet::from_iter(cpus), doubt.explanation()))
    };
    let lost = |part: fn(Shares) -> Share, from: f64| {
        Share::mean(measurement.cpus.iter().filter_map(|cpu| cpu.shares.map(part))).filter(|share| share.get() >= from)
    };
    let others = [
        measurement.assumed.then(|| Code::Assumed.says("The clock was given by --assume-mhz, not measured. Run truehz on that machine to check it.")),
        lost(|shares| shares.other_processes, CONTENDED).map(|share| {
            Code::Contended.says(format!("Other processes took {share} of the CPUs' time. That does not lower the figure, so nothing need be done."))
        }),
        lost(|shares| shares.steal, STEAL).map(|share| {
            Code::Steal.says(format!("The hypervisor took {share} of the CPUs' time. --basis delivered counts only what is left."))
        }),
    ];
    doubted.into_iter().map(unsure).chain(others.into_iter().flatten()).collect()
}

fn about_machine(evidence: Evidence, rating: &Rating) -> Vec<Warning> {
    let Evidence { host, cpus, .. } = evidence;
    let (counted, online) = (cpus.len(), host.topology.online.len());
    let above_nominal = rating
        .totals
        .measured_mhz
        .zip(rating.totals.nominal_mhz)
        .map(|(measured, nominal)| measured.distance_from(nominal));
    let rests_on_measurement =
        matches!(rating.basis, Basis::Measured | Basis::Delivered) && host.platform.emulator.is_none();
    [
        host.platform.emulator.as_ref().map(|name| {
            Code::Emulated.says(format!("This runs under {name}, where timings say nothing of a real clock. Run a native build, or set --mhz-per-cpu."))
        }),
        evidence.binding_quota().map(|quota| {
            let quota = crate::model::units::tidy(quota);
            Code::CpuQuota.says(format!("A cgroup quota allows {quota} of {counted} CPUs, and the total is scaled to it. Run truehz under the same limits as Nomad's jobs."))
        }),
        (counted < online).then(|| {
            let remedy = if counted < host.topology.allowed.len() { "--cpus all counts every CPU of the cpuset" } else { "The cpuset allows no more" };
            Code::PartialMachine.says(format!("Only {counted} of {online} online CPUs are counted ({cpus}). {remedy}."))
        }),
        above_nominal.filter(|above| *above > TURBO && rests_on_measurement).map(|above| {
            Code::Turbo.says(format!(
                "The measured total is {} from the nominal one, so it rests on turbo, which heat and neighbours can take away. --basis nominal leaves it out.",
                signed_percent(above)
            ))
        }),
        host.platform.burstable.as_ref().map(|name| {
            Code::Burstable.says(format!("{name} is a burstable type: it holds this clock only while it has CPU credits. For steady load, set --total-mhz to its baseline share."))
        }),
        cpus.iter().any(|cpu| host.cpufreq.get(&cpu).is_some_and(|freq| freq.is_held_low())).then(|| {
            Code::Powersave.says("The powersave governor holds the clock at its lowest. Choose another governor, and run again.")
        }),
        (host.is_linux && !host.topology.has_sysfs).then(|| {
            Code::NoSysfs.says("/sys describes no CPU, so cpufreq, SMBIOS and cgroup limits may be missed. Mount /sys to have them checked.")
        }),
        host.smbios.as_ref().is_ok_and(|table| table.is_truncated).then(|| {
            Code::SmbiosTruncated.says("The SMBIOS table is truncated or damaged, and only the records before the break were read. If it is a copy, save it again.")
        }),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub(super) fn about(evidence: Evidence, rating: &Rating) -> Vec<Warning> {
    let mut warnings = match &evidence.measurement {
        Ok(measurement) => about_measurement(measurement),
        Err(reason) => vec![Code::NotMeasured.says(format!("Nothing was measured: {reason}."))],
    };
    warnings.extend(about_machine(evidence, rating));
    warnings
}
