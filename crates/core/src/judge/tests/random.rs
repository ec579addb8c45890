//! The verdict and the warnings, on random machines.

use fastrand::Rng;
use truehz_probe::measurement::{Doubt, Load, Measurement, Shares};
use truehz_probe::units::{Mhz, Share};

use crate::assess::{Judged, assess};
use crate::host::{Host, Root};
use crate::judge::{Health, Thresholds};
use crate::machine::Machine;
use crate::rating::Policy;
use crate::stored::report::Saved;
use crate::warning::Code;

fn random_host(rng: &mut Rng) -> Machine {
    let name = rng.choice(["Example @ 3.00GHz", "Example @ 2.00GHz", "Example"]).unwrap();
    let flags = rng.choice(["fpu", "fpu hypervisor"]).unwrap();
    let entry = |id| format!("processor : {id}\nmodel name : {name}\nflags : {flags}\n\n");
    let cpuinfo: String = (0..rng.usize(1..=16)).map(entry).collect();
    Machine::of_files(Root::of(&[("proc/cpuinfo", cpuinfo)])).unwrap()
}

/// Most CPUs are near one clock. Any of them may be slower, robbed by the hypervisor, or in doubt.
fn random_measurement(rng: &mut Rng, host: &Host) -> Measurement {
    let usual = Mhz::from_whole(rng.u64(1400..3800)).unwrap();
    let mut measurement = Measurement::assumed(usual, host.topology.online.iter());
    measurement.assumed = false;
    measurement.load = rng.choice([Load::Light, Load::Heavy]).unwrap();
    let fault_rate = rng.choice([0.0, 0.1, 0.4]).unwrap();
    for cpu in &mut measurement.cpus {
        let factor = if rng.f64() < fault_rate { 0.25 + rng.f64() * 0.7 } else { 0.98 + rng.f64() * 0.04 };
        cpu.sustained = usual.times(factor);
        cpu.peak = if rng.bool() { Some(usual) } else { cpu.sustained };
        let steal = if rng.f64() < fault_rate / 2.0 { rng.f64() } else { 0.0 };
        cpu.shares = Some(Shares {
            delivered: (1.0 - steal).into(),
            other_processes: 0.0.into(),
            quota: 0.0.into(),
            steal: steal.into(),
        });
        if rng.f64() < fault_rate {
            cpu.doubts.push(Doubt::Disturbed);
        }
    }
    measurement
}

fn random_machine(seed: u64) -> Judged {
    let rng = &mut Rng::with_seed(seed);
    let machine = random_host(rng);
    let expected = if rng.bool() { Mhz::from_whole(rng.u64(2000..3600)) } else { None };
    let measured = Ok(random_measurement(rng, &machine.host)).into();
    assess(machine.with(&measured), &Policy::default(), &Thresholds { expected, ..Thresholds::DEFAULT }, None)
}

#[test]
fn a_saved_report_reads_back_as_the_assessment_that_it_was_made_from() {
    for seed in 0..300 {
        let mut document = serde_json::json!(random_machine(seed).assessment);
        let made = document.clone();
        document["schema"] = 1.into();
        let saved = Saved::parse(document.to_string().as_bytes()).unwrap();
        assert_eq!(serde_json::json!(saved.assessment), made, "seed {seed}");
    }
}

#[test]
fn a_machine_is_slow_exactly_when_its_report_warns_of_that() {
    let mut verdicts = Vec::new();
    for seed in 0..3000 {
        let Judged { assessment, finding, .. } = random_machine(seed);
        let is_about_speed = |code| matches!(code, Code::BelowBase | Code::BelowExpected | Code::SlowCpu);
        let steal = Share::mean(assessment.cpus.iter().filter_map(|cpu| cpu.steal_share)).unwrap();
        let warns = assessment
            .warnings
            .iter()
            .any(|warning| is_about_speed(warning.code) || (warning.code == Code::Steal && steal.get() > 0.25));
        assert!(
            !warns || !assessment.limits.is_empty(),
            "seed {seed}: a slow machine is always given a cause to look at"
        );
        assert!(warns || assessment.limits.iter().all(|limit| limit.is_confirmed), "seed {seed}");
        assert_eq!(finding.health == Health::Slow, warns, "seed {seed}: {finding:?}");
        assert_eq!(!finding.slow_cpus.is_empty(), warns, "seed {seed}");
        assert!(finding.health != Health::Healthy || assessment.is_confident(), "seed {seed}");
        verdicts.push(finding.health);
    }
    for health in [Health::Healthy, Health::Slow, Health::Unknown] {
        assert!(verdicts.iter().filter(|verdict| **verdict == health).count() > 100, "too few are {health}");
    }
}
