//! What the operator should know before trusting a CPU total.

use std::collections::BTreeMap;

use super::{Basis, Confidence, Rating, caps};
use crate::machine::Evidence;
use crate::model::cpuset::{CpuId, CpuSet};
use crate::model::measurement::{CpuClock, Doubt, Measurement, Shares};
use crate::model::units::{Share, signed_percent, tidy};
use crate::model::warning::{Code, Warning};

const TURBO: f64 = 0.03;
const CONTENDED: f64 = 0.10;
const STEAL: f64 = 0.05;
const FLOATING: f64 = 0.01;
const OVERRIDE_FAR: f64 = 0.15;
/// An undisturbed core's work for each cycle moves by a few percent. A busy sibling takes a fifth or more.
const SHARED_CORE: f64 = 0.10;
/// With less of a CPU's time than this, too few slices are not the run's fault.
const STARVED: f64 = 0.25;

fn mean_share(cpus: &[CpuClock], part: fn(Shares) -> Share) -> Share {
    Share::mean(cpus.iter().filter_map(|cpu| cpu.shares.map(part))).unwrap_or_default()
}

/// Where the time went that the probe did not get, if it got hardly any.
fn starvation(cpus: &[CpuClock]) -> Option<String> {
    let delivered = mean_share(cpus, |shares| shares.delivered);
    if cpus.iter().any(|cpu| cpu.shares.is_none()) || delivered.get() >= STARVED {
        return None;
    }
    let takers = [
        (mean_share(cpus, |shares| shares.other_processes), "other processes"),
        (mean_share(cpus, |shares| shares.quota), "a cgroup quota"),
        (mean_share(cpus, |shares| shares.steal), "the hypervisor"),
    ];
    let (_, taker) = takers.into_iter().max_by(|a, b| a.0.get().total_cmp(&b.0.get()))?;
    Some(format!(
        "the probe got only {delivered} of the time, and {taker} the rest. Give it more, or a longer --duration"
    ))
}

/// The cause, then the remedy.
fn explanation(doubt: Doubt, cpus: &[CpuClock]) -> String {
    let usual = match doubt {
        Doubt::FaultyCounter => "the counter stalled, jumped or ran backwards. Check the clock source, and run again",
        Doubt::CoarseCounter => "the counter is too coarse to time short slices. Check the clock source",
        Doubt::TooShort => "too few slices were timed. Give a longer --duration",
        Doubt::Disturbed => "almost every slice was disturbed. Run again when the machine is quieter",
        Doubt::UnevenRatio => {
            "a multiply does not take a whole number of adds, as under an emulator or beside a very busy SMT sibling. Try a longer --duration"
        }
        Doubt::StillRising => "the clock was still rising at the end. Give a longer --duration",
        Doubt::Unsteady => {
            "the clock jumps between levels over 10% apart, and the reading is its mean over this run only. Look at `truehz bench`, and use a sheet or --basis nominal"
        }
        Doubt::Implausible => {
            "the reading is beyond what the processor can do, and is not used. Set --mhz-per-cpu, and report it with `truehz capture`"
        }
    };
    let is_for_lack_of_time = matches!(doubt, Doubt::TooShort | Doubt::Disturbed | Doubt::StillRising);
    starvation(cpus).filter(|_| is_for_lack_of_time).unwrap_or_else(|| usual.into())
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
            code.note(format!("A reading is {}; the CPU total does not rest on it.", crate::model::text::label(&doubt)))
        } else {
            code.warning(format!("On CPU {ids}, {}.", explanation(doubt, &measurement.only(&ids).cpus)))
        });
    }
}

/// Whether the CPU total would move with the clock.
fn follows_clock(rating: &Rating) -> bool {
    matches!(rating.basis, Basis::Measured | Basis::Delivered | Basis::Work) && !rating.is_from_sheet
}

pub(crate) fn shared_core(spread: Share) -> Option<Warning> {
    (spread.get() > SHARED_CORE)
        .then(|| Code::SharedCore.note(format!("Work a cycle moves by {spread}, as when a guest shares the core.")))
}

fn about_measurement(evidence: Evidence, measurement: &Measurement, rating: &Rating, warnings: &mut Vec<Warning>) {
    about_doubts(measurement, rating, warnings);
    warnings.extend(rating.groups.iter().filter_map(|group| caps::below_base(evidence.host, group)));
    if rating.basis == Basis::Nominal && rating.policy.basis != Basis::Nominal && rating.total.is_some() {
        warnings.push(
            Code::Unsure
                .note("The CPU total uses the clock that the machine reports, since the measurement cannot be used."),
        );
    }
    if measurement.assumed {
        warnings.push(Code::Assumed.note("The clock was given by --assume-mhz, not measured."));
    }
    if rating.basis == Basis::Work && rating.total.is_none() {
        warnings.push(Code::NotMeasured.warning(
            "There is no reading of this release's workload. Measure on the machine itself, for half a second or more.",
        ));
    }
    let others = mean_share(&measurement.cpus, |shares| shares.other_processes);
    let delivered = Share::mean(measurement.cpus.iter().filter_map(|cpu| Some(cpu.shares?.delivered)));
    if let Some(share) = delivered.filter(|share| rating.is_long_run && share.get() < 1.0 - CONTENDED) {
        warnings.push(Code::Contended.warning(format!(
"The CPUs ran this load for only {share} of the time, so a workload gets that part of the clock. Look for other processes, a quota, steal, or a pause of the whole machine."
)));
    } else if others.get() >= CONTENDED {
        warnings.push(
            Code::Contended.note(format!("Other processes took {others} of the time; the CPU total is not lowered.")),
        );
    }
    let steal = mean_share(&measurement.cpus, |shares| shares.steal);
    if steal.get() >= STEAL {
        warnings.push(Code::Steal.warning(format!(
            "The hypervisor took {steal} of the CPUs' time. --basis delivered counts only what is left."
        )));
    }
    let spread = Share::mean(measurement.cpus.iter().filter(|cpu| cpu.is_confident()).filter_map(|cpu| cpu.spread))
        .unwrap_or_default();
    if spread.get() > FLOATING && follows_clock(rating) {
        warnings.push(Code::Floating.warning(format!(
            "The clock wanders by {spread:.1}, so identical nodes will get different totals. Give them one with --sheet, or use --basis nominal."
        )));
    }
    if evidence.host.platform.hypervisor.is_some() {
        warnings.extend(Share::mean(measurement.cpus.iter().filter_map(|cpu| cpu.work_spread)).and_then(shared_core));
    }
}

fn about_cpus(evidence: Evidence, warnings: &mut Vec<Warning>) {
    let Evidence { host, cpus, .. } = evidence;
    let (counted, online) = (cpus.len(), host.topology.online.len());
    if let Some(quota) = evidence.binding_quota().map(tidy) {
        warnings.push(Code::CpuQuota.warning(format!("A cgroup quota allows {quota} of {counted} CPUs, and the total is scaled to it. Run truehz under the same limits as your jobs.")));
    }
    if counted < online {
        let remedy = if counted < host.topology.allowed.len() {
            "--cpus all counts every CPU of the cpuset"
        } else {
            "The cpuset allows no more"
        };
        warnings.push(
            Code::PartialMachine
                .warning(format!("Only {counted} of {online} online CPUs are counted ({cpus}). {remedy}.")),
        );
    }
    if let Some(isolated) = host.topology.isolated.as_ref().and_then(|isolated| isolated.within(cpus)) {
        let remedy = cpus
            .outside(&isolated)
            .map_or("Count them only if jobs reserve cores".into(), |rest| format!("--cpus {rest} leaves them out"));
        warnings.push(Code::Isolated.warning(format!("CPU {isolated} is isolated and still counted, though no task is placed there unless it is pinned. {remedy}.")));
    }
}

fn about_figure(rating: &Rating, warnings: &mut Vec<Warning>) {
    let totals = rating.totals();
    if let (Some(measured), Some(nominal)) = (totals.measured_mhz, totals.nominal_mhz)
        && measured.distance_from(nominal) > TURBO
        && follows_clock(rating)
        && rating.basis != Basis::Work
    {
        warnings.push(Code::Turbo.note(format!(
            "The CPU total is {} from the nominal one: it rests on turbo.",
            signed_percent(measured.distance_from(nominal))
        )));
    }
    let compared = if rating.policy.basis == Basis::Work { totals.work_mhz } else { totals.measured_mhz };
    if let (Basis::Override, Some(given), Some(measured)) = (rating.basis, rating.total, compared)
        && rating.is_confident()
        && !given.is_within(OVERRIDE_FAR, measured)
    {
        warnings.push(Code::OverrideFar.warning(format!(
            "Your total of {given} is {} from the measured {measured}. It still wins: check that it was meant for this machine.",
            signed_percent(given.distance_from(measured))
        )));
    }
}

fn about_machine(Evidence { host, cpus, .. }: Evidence, warnings: &mut Vec<Warning>) {
    if let Some(name) = &host.platform.emulator {
        warnings.push(Code::Emulated.warning(format!("This runs under {name}, where timings say nothing of a real clock. Run a native build, or set --mhz-per-cpu.")));
    }
    if let Some(name) = &host.platform.burstable {
        warnings.push(Code::Burstable.warning(format!("{name} is a burstable type: it holds this clock only while it has CPU credits. For steady load, set --total-mhz to its baseline share.")));
    }
    if caps::is_held_low(host, cpus) {
        warnings.push(
            Code::Powersave.warning(
                "The powersave governor holds the clock at its lowest. Choose another governor, and run again.",
            ),
        );
    }
    if host.is_linux && !host.topology.has_sysfs {
        warnings.push(Code::NoSysfs.warning("/sys describes no CPU, so cpufreq, SMBIOS and cgroup limits may be missed. Mount /sys to have them checked."));
    }
    if host.smbios.as_ref().is_ok_and(|table| table.is_truncated) {
        warnings.push(Code::SmbiosTruncated.warning("The SMBIOS table is truncated or damaged, and only the records before the break were read. If it is a copy, save it again."));
    }
}

pub(crate) fn about(evidence: Evidence, rating: &Rating) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if let Some(measurement) = &rating.measurement {
        about_measurement(evidence, measurement, rating, &mut warnings);
    }
    if let Err(reason) = evidence.measurement {
        warnings.push(Code::NotMeasured.warning(format!("Nothing was measured: {reason}.")));
    }
    about_cpus(evidence, &mut warnings);
    if evidence.host.platform.emulator.is_none() {
        about_figure(rating, &mut warnings);
    }
    about_machine(evidence, &mut warnings);
    warnings
}
