//! The rating rules, on measurements that no live machine can be made to give.

use truehz_probe::measurement::{CpuClock, Doubt, Measurement, Shares};

use super::*;
use crate::assess::assess;
use crate::host::Root;
use crate::judge::Thresholds;
use crate::machine::Machine;
use crate::warning::Code;

fn mhz(value: impl Into<f64>) -> truehz_probe::units::Mhz {
    truehz_probe::units::Mhz::new(value.into()).unwrap()
}

struct Guest {
    machine: Machine,
    measurement: Result<Measurement, String>,
}

fn rate(Guest { machine, measurement }: &Guest, policy: &Policy) -> Rating {
    super::rate(machine.with(&measurement.clone().into()), policy)
}

/// A guest that claims 2000 MHz, with one CPU for each clock.
fn evidence(clocks: &[u32]) -> Guest {
    let entry = |id| format!("processor : {id}\nmodel name : Example @ 2.00GHz\nflags : hypervisor\n\n");
    let cpuinfo: String = (0..clocks.len()).map(entry).collect();
    let machine = Machine::of_files(Root::of(&[("proc/cpuinfo", cpuinfo)])).unwrap();
    let reading = |(id, clock): (_, &u32)| CpuClock::at(id, Mhz::from_whole((*clock).into()));
    Guest { measurement: Ok(Measurement::of_cpus((0..).zip(clocks).map(reading).collect())), machine }
}

fn total(evidence: &Guest, basis: Basis) -> Option<u64> {
    rate(evidence, &Policy { basis, ..Policy::default() }).total.map(Mhz::whole)
}

fn codes(guest: &Guest) -> Vec<Code> {
    let Guest { machine, measurement } = guest;
    assess(machine.with(&measurement.clone().into()), &Policy::default(), &Thresholds::DEFAULT, None)
        .assessment
        .warnings
        .iter()
        .map(|warning| warning.code)
        .filter(|code| *code != Code::NoSysfs)
        .collect()
}

#[test]
fn a_claim_within_one_percent_is_the_rating_and_otherwise_the_nearest_fifty() {
    let totals = [1981, 2019, 2026, 1974, 2974, 2976].map(|clock| total(&evidence(&[clock]), Basis::Measured).unwrap());
    assert_eq!(totals, [2000, 2000, 2050, 1950, 2950, 3000]);
}

#[test]
fn a_claim_more_than_three_percent_above_is_not_nominal() {
    assert_eq!([1945, 1930].map(|clock| total(&evidence(&[clock]), Basis::Nominal).unwrap()), [2000, 1950]);
}

#[test]
fn noise_and_favoured_cores_make_no_new_kind_but_a_slow_cluster_does() {
    let kinds = |clocks: &[u32]| {
        rate(&evidence(clocks), &Policy::default()).groups.iter().map(|kind| kind.cpus.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(kinds(&[5000, 5200, 4950, 5200]), ["0-3"]);
    assert_eq!(kinds(&[3200, 2060, 3190, 2064]), ["0,2", "1,3"]);
    assert_eq!(total(&evidence(&[3200, 2060, 3190, 2064]), Basis::Measured), Some(2 * 3200 + 2 * 2050));
}

#[test]
fn a_core_that_reached_the_others_peak_is_of_their_kind() {
    let mut evidence = evidence(&[2400, 1800, 2400]);
    evidence.measurement.as_mut().unwrap().cpus[1].peak = Some(mhz(2400));
    assert_eq!(total(&evidence, Basis::Measured), Some(7200));
}

#[test]
fn only_steal_lowers_delivered_and_nothing_lowers_measured() {
    let mut evidence = evidence(&[3000, 3000]);
    let shares = Shares { delivered: 0.3.into(), other_processes: 0.5.into(), quota: 0.0.into(), steal: 0.2.into() };
    evidence.measurement.as_mut().unwrap().cpus.iter_mut().for_each(|cpu| cpu.shares = Some(shares));
    assert_eq!([Basis::Measured, Basis::Delivered].map(|basis| total(&evidence, basis)), [Some(6000), Some(4800)]);
    assert_eq!(codes(&evidence), [Code::Contended, Code::Steal, Code::Turbo]);
}

#[test]
fn doubted_cpus_are_outvoted_or_lower_the_confidence() {
    for (clocks, confidence) in [(&[700, 2000, 2000][..], Confidence::High), (&[700, 2000], Confidence::Low)] {
        let mut evidence = evidence(clocks);
        evidence.measurement.as_mut().unwrap().cpus[0].doubts.push(Doubt::UnevenRatio);
        let rating = rate(&evidence, &Policy::default());
        assert_eq!(
            (rating.confidence, rating.mean_of(|group| group.rated), codes(&evidence)),
            (confidence, Some(mhz(2000)), vec![Code::Unsure])
        );
    }
}

#[test]
fn with_no_reading_the_basis_is_nominal_and_the_confidence_low() {
    let rating = rate(&evidence(&[0, 0]), &Policy::default());
    assert_eq!((rating.total, rating.basis, rating.confidence), (Some(mhz(4000)), Basis::Nominal, Confidence::Low));
    assert_eq!(rate(&evidence(&[0]), &Policy { sources: vec![Source::Cpuinfo], ..Policy::default() }).total, None);
}

#[test]
fn a_quota_scales_every_total_but_the_operators() {
    let mut evidence = evidence(&[3000; 4]);
    evidence.machine.host.cgroup.quota = Some(0.5);
    let fixed = |fixed| rate(&evidence, &Policy { fixed, ..Policy::default() }).total.unwrap().whole();
    assert_eq!([None, Some(Override::PerCpu(mhz(1000))), Some(Override::Total(mhz(777)))].map(fixed), [1500, 500, 777]);
}
