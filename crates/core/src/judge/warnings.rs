//! What the operator should know before trusting a CPU total.

use std::collections::BTreeMap;

use truehz_probe::cpuset::{CpuId, CpuSet};
use truehz_probe::measurement::{Doubt, Measurement};
use truehz_probe::units::{Share, tidy};

use super::Case;
use super::slow::Shortfall;
use crate::advice::Advice;
use crate::host::{Host, brand, instance};
use crate::machine::Evidence;
use crate::rating::{Basis, Confidence, Rating};
use crate::warning::{Code, Warning};
use crate::words::above_or_below;

const TURBO: f64 = 0.03;
const CONTENDED: f64 = 0.10;
const STEAL: f64 = 0.05;
const FLOATING: f64 = 0.01;
const OVERRIDE_FAR: f64 = 0.15;
/// An undisturbed core's work for each cycle moves by a few percent. A busy sibling takes a fifth or more.
const SHARED_CORE: f64 = 0.10;
/// With less of a CPU's time than this, too few slices are not the run's fault.
const STARVED: f64 = 0.25;

/// Where the time went that the probe did not get, if it got hardly any.
fn starvation(measurement: &Measurement) -> Option<String> {
    let delivered = measurement.mean_share(|shares| shares.delivered)?;
    if measurement.cpus.iter().any(|cpu| cpu.shares.is_none()) || delivered.get() >= STARVED {
        return None;
    }
    let takers = [
        (measurement.mean_share(|shares| shares.other_processes)?, "other processes"),
        (measurement.mean_share(|shares| shares.quota)?, "a cgroup quota"),
        (measurement.mean_share(|shares| shares.steal)?, "the hypervisor"),
    ];
    let (_, taker) = takers.into_iter().max_by(|a, b| a.0.get().total_cmp(&b.0.get()))?;
    Some(format!("truehz got only {delivered} of the CPU time, and {taker} took the rest. Run it when more is free"))
}

fn low_confidence(code: Code, doubt: Doubt, cpus: &CpuSet, measurement: &Measurement) -> Warning {
    let warning = |why: String| code.warning(format!("The reading of {} has low confidence: {why}.", cpus.named()));
    if doubt.is_for_lack_of_time()
        && let Some(cause) = starvation(&measurement.only(cpus))
    {
        return warning(cause).advising(Advice::MeasureLonger);
    }
    let advice = match doubt {
        Doubt::FaultyCounter | Doubt::CoarseCounter => return warning(format!("{doubt}. Check the clock source")),
        Doubt::Disturbed => return warning(format!("{doubt}. Run again when the machine is quieter")),
        Doubt::Unsteady => Advice::RateByClaim,
        Doubt::Implausible | Doubt::UnverifiedCore => Advice::RateByHandAndReport,
        _ => Advice::MeasureLonger,
    };
    warning(doubt.to_string()).advising(advice)
}

fn about_doubts(measurement: &Measurement, rating: &Rating, warnings: &mut Vec<Warning>) {
    let mut by_doubt: BTreeMap<Doubt, Vec<CpuId>> = BTreeMap::new();
    for cpu in &measurement.cpus {
        cpu.doubts.iter().for_each(|doubt| by_doubt.entry(*doubt).or_default().push(cpu.id));
    }
    for (doubt, ids) in by_doubt {
        let code = match doubt {
            Doubt::Unsteady => Code::Unsteady,
            Doubt::Implausible => Code::Implausible,
            _ => Code::Unsure,
        };
        let ids = CpuSet::from_iter(ids);
        warnings.push(if rating.confidence != Confidence::Low {
            code.note(format!(
                "The reading of {} has low confidence ({}), and the CPU total does not depend on it.",
                ids.named(),
                crate::text::label(&doubt)
            ))
        } else {
            low_confidence(code, doubt, &ids, measurement)
        });
    }
}

/// Whether the CPU total would move with the clock.
fn follows_clock(rating: &Rating) -> bool {
    matches!(rating.basis, Basis::Measured | Basis::Delivered | Basis::Work) && !rating.is_from_sheet
}

fn shared_core(spread: Share) -> Option<Warning> {
    (spread.get() > SHARED_CORE).then(|| {
        Code::SharedCore
            .note(format!("The work score varies by {spread} at the same clock. Another VM probably shares this core."))
    })
}

fn about_measurement(case: Case, measurement: &Measurement, warnings: &mut Vec<Warning>) {
    let Case { evidence, rating, thresholds, .. } = case;
    if rating.basis == Basis::Nominal && rating.policy.basis != Basis::Nominal && rating.total.is_some() {
        warnings.push(
            Code::Unsure
                .note("The CPU total uses the clock that the machine reports, since the measurement cannot be used."),
        );
    }
    let lacks_claim = rating.groups.iter().any(|group| group.nominal_source.is_none());
    if rating.policy.basis == Basis::Nominal && rating.policy.fixed.is_none() && rating.total.is_some() && lacks_claim {
        warnings.push(
            Code::NotNominal
                .warning("The machine states no clock that its CPUs sustain, so the CPU total rests on a measurement.")
                .advising(Advice::RateByHand),
        );
    }
    if measurement.assumed {
        warnings.push(Code::Assumed.note("The clock was assumed, not measured."));
    }
    if rating.basis == Basis::Work && rating.total.is_none() {
        warnings.push(Code::NotMeasured.warning(
            "The work basis needs a measurement of work, and there is none that this release can use. Run truehz on \
             the machine itself, for half a second or more.",
        ));
    }
    let others = measurement.mean_share(|shares| shares.other_processes).unwrap_or_default();
    let delivered = measurement.mean_share(|shares| shares.delivered);
    if let Some(share) = delivered.filter(|share| evidence.is_long_run && share.get() < 1.0 - CONTENDED) {
        warnings.push(Code::Contended.warning(format!(
            "truehz got only {share} of the CPU time, and a workload would get as little. Look for other processes, a \
             cgroup quota, steal, or a pause of the whole machine."
        )));
    } else if others.get() >= CONTENDED {
        warnings.push(Code::Contended.note(format!(
            "Other processes and interrupts used {others} of the CPU time. That does not affect the measured clock or \
             the CPU total."
        )));
    }
    let steal = measurement.mean_share(|shares| shares.steal).unwrap_or_default();
    if steal.get() >= STEAL || steal.get() > thresholds.max_steal {
        let message = format!(
            "The hypervisor took {steal} of the CPU time (steal), so programs run slower than the clock suggests."
        );
        warnings.push(Code::Steal.warning(message).advising(Advice::SubtractSteal));
    }
    let spread = Share::mean(measurement.cpus.iter().filter(|cpu| cpu.is_confident()).filter_map(|cpu| cpu.spread))
        .unwrap_or_default();
    if spread.get() > FLOATING && follows_clock(rating) {
        warnings.push(Code::Floating.note(format!(
            "The clock varies by {spread:.1} over time, as is usual with turbo or on a shared host, so another run \
             can give a different total."
        )));
    }
    if evidence.host.platform.hypervisor.is_some() {
        warnings.extend(Share::mean(measurement.cpus.iter().filter_map(|cpu| cpu.work_spread)).and_then(shared_core));
    }
}

fn about_cpus(evidence: Evidence, warnings: &mut Vec<Warning>) {
    let Evidence { host, cpus, .. } = evidence;
    let counted = cpus.len();
    let online = host.topology.online.len();
    if let Some(quota) = evidence.binding_quota().map(tidy) {
        warnings.push(Code::CpuQuota.warning(format!(
            "A cgroup quota allows {quota} of {counted} CPUs, and the CPU total is lowered to match. If your jobs do \
             not have that quota, run truehz outside it."
        )));
    }
    if counted < online {
        let message = format!(
            "Only {counted} of {online} online CPUs are measured ({cpus}), so the CPU total is for only a part of the \
             machine."
        );
        warnings.push(if counted < host.topology.allowed.len() {
            Code::PartialMachine.warning(message).advising(Advice::CountAllCpus)
        } else {
            Code::PartialMachine.warning(message + " This process's cpuset allows no more.")
        });
    }
    if let Some(isolated) = host.topology.isolated.as_ref().and_then(|isolated| isolated.within(cpus)) {
        let warning = Code::Isolated.warning(format!(
            "The CPU total includes the isolated {}, where the kernel runs only pinned tasks. Count them only if jobs \
             reserve cores.",
            isolated.named()
        ));
        warnings.push(warning.advising(cpus.outside(&isolated).map(Advice::CountOnly)));
    }
}

fn about_total(rating: &Rating, warnings: &mut Vec<Warning>) {
    let totals = rating.totals();
    if let (Some(measured), Some(nominal)) = (totals.measured_mhz, totals.nominal_mhz)
        && measured.distance_from(nominal) > TURBO
        && follows_clock(rating)
        && rating.basis != Basis::Work
    {
        warnings.push(Code::Turbo.note(format!(
            "The clock is {} the base clock. That is turbo, which heat or a busy host can take away.",
            above_or_below(measured.distance_from(nominal))
        )));
    }
    let compared = if rating.policy.basis == Basis::Work { totals.work_mhz } else { totals.measured_mhz };
    if let (Basis::Override, Some(given), Some(measured)) = (rating.basis, rating.total, compared)
        && rating.is_confident()
        && !given.is_within(OVERRIDE_FAR, measured)
    {
        warnings.push(Code::OverrideFar.warning(format!(
            "Your total of {given} MHz is {} the measured {measured} MHz. truehz uses yours, so check that it was \
             meant for this machine.",
            above_or_below(given.distance_from(measured))
        )));
    }
}

fn about_credits(instance_type: &str) -> Warning {
    let when = if instance::is_unlimited_by_default(instance_type) {
        "In unlimited mode, which is its default, it keeps its speed, and steady load costs extra. In standard mode it \
         is slowed when its CPU credits run out"
    } else {
        "It is slowed when its CPU credits run out"
    };
    Code::Burstable.warning(format!("{instance_type} is a burstable type. {when}.")).advising(Advice::RateByBaseline)
}

/// The processor in a table that was given, if that is not the machine's.
fn other_processor(host: &Host) -> Option<&str> {
    let named = host.smbios.as_ref().ok()?.running().next()?.version.as_deref()?;
    (host.has_given_smbios && brand::are_different(named, host.brand(0)?)).then_some(named)
}

fn about_machine(host: &Host, warnings: &mut Vec<Warning>) {
    if let Some(name) = &host.platform.emulator {
        let remedy = if host.platform.is_tcg {
            "In a VM that means that KVM is not in use, and all programs are many times slower: enable virtualisation in \
             the host's firmware, and start QEMU with KVM. Otherwise run a native build"
        } else {
            "Run a native build"
        };
        let message = format!("truehz is running under {name}, so its timings do not show a real clock. {remedy}.");
        warnings.push(Code::Emulated.warning(message).advising(Advice::RateByHand));
    }
    if let Some(offline) = &host.topology.offline {
        warnings.push(Code::OfflineCpus.warning(format!(
            "The machine has {} offline ({offline}), which the CPU total leaves out. Unless that is on purpose, run \
             `sudo chcpu -e {offline}`, and look for maxcpus on the kernel's command line.",
            crate::words::counted(offline.len(), "CPU")
        )));
    }
    if let Some(name) = &host.platform.burstable {
        warnings.push(about_credits(name));
    }

    if let Some(other) = other_processor(host) {
        warnings.push(Code::OtherProcessor.warning(format!(
            "dmidecode's output names another processor, {other}, so it may be from another machine. If so, its clocks \
             say nothing of this one."
        )));
    }
    if host.is_linux && !host.topology.has_sysfs && host.pasted.is_none() {
        warnings.push(Code::NoSysfs.warning(
            "/sys describes no CPU, so cpufreq, SMBIOS and cgroup limits may be missed. To have them checked, run \
             truehz on the machine itself, with /sys mounted.",
        ));
    }
    if host.smbios.as_ref().is_ok_and(|table| table.is_truncated) {
        warnings.push(Code::SmbiosTruncated.warning(
            "The SMBIOS table is truncated or damaged, and only the records before the break were read. If it is a \
             copy, save it again.",
        ));
    }
}

pub(super) fn about(case: Case, shortfalls: &[Shortfall]) -> Vec<Warning> {
    let Case { evidence, rating, .. } = case;
    let mut warnings = Vec::new();
    if let Some(measurement) = &rating.measurement {
        about_doubts(measurement, rating, &mut warnings);
        warnings.extend(shortfalls.iter().filter_map(Shortfall::warning));
        about_measurement(case, measurement, &mut warnings);
    }
    if evidence.host.pasted.is_some() && evidence.measurement.is_err() {
        warnings.push(Code::NotMeasured.note("Nothing was measured. For the real clock, run truehz on that machine."));
    } else if let Err(reason) = evidence.measurement {
        warnings.push(Code::NotMeasured.warning(format!("Nothing was measured: {reason}.")));
    }
    about_cpus(evidence, &mut warnings);
    if evidence.host.platform.emulator.is_none() {
        about_total(rating, &mut warnings);
    }
    about_machine(evidence.host, &mut warnings);
    warnings
}
