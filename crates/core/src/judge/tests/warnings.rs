//! The warnings that are not about slowness.

use super::*;
use crate::rating::{Basis, Override};

fn on_basis(basis: Basis, scene: Scene) -> Scene {
    scene.with(|scene| scene.policy.basis = basis)
}

#[test]
fn lost_time_is_told_from_its_limits() {
    let losing = |others, steal: f64| Scene::guest(&[2000; 2]).losing(others, 0.0, |_| steal);
    assert_eq!([0.09, 0.1].map(|others| losing(others, 0.0).warns(Code::Contended)), [false, true]);
    assert_eq!([0.04, 0.05].map(|steal| losing(0.0, steal).warns(Code::Steal)), [false, true]);
    let strict = |steal| losing(0.0, steal).with(|scene| scene.thresholds.max_steal = 0.02).warns(Code::Steal);
    assert_eq!([0.02, 0.03].map(strict), [false, true]);

    let long = |steal| losing(0.0, steal).with(|scene| scene.is_long_run = true);
    long(0.11).says(Code::Contended, "only 89% of the CPU time");
    assert!(!long(0.1).warns(Code::Contended) && !losing(0.0, 0.11).warns(Code::Contended));
}

#[test]
fn a_doubt_has_its_code_and_its_remedy() {
    for (doubt, code, words) in [
        (Doubt::Unsteady, Code::Unsteady, "low confidence:"),
        (Doubt::Implausible, Code::Implausible, "low confidence:"),
        (Doubt::CoarseCounter, Code::Unsure, "Check the clock source"),
        (Doubt::Disturbed, Code::Unsure, "Run again when the machine is quieter"),
    ] {
        Scene::guest(&[2000; 2]).doubting(0..2, doubt).says(code, words);
    }
    Scene::guest(&[2000; 3]).doubting(0..1, Doubt::Disturbed).says(Code::Unsure, "does not depend on it");

    let advice = |doubt| Scene::guest(&[2000]).doubting(0..1, doubt).judged().assessment.warnings.remove(0).advice;
    assert!(matches!(advice(Doubt::Unsteady), Some(crate::advice::Advice::RateByClaim)));
    assert!(matches!(advice(Doubt::UnverifiedCore), Some(crate::advice::Advice::RateByHandAndReport)));
}

#[test]
fn a_starved_probe_names_what_took_its_time() {
    let starved =
        |others, quota| Scene::guest(&[2000; 2]).doubting(0..2, Doubt::TooShort).losing(others, quota, |_| 0.0);
    starved(0.7, 0.1).says(Code::Unsure, "only 20% of the CPU time, and other processes took");
    starved(0.1, 0.7).says(Code::Unsure, "a cgroup quota took");
    assert!(!starved(0.75, 0.0).warning(Code::Unsure).unwrap().contains("took the rest"));
}

#[test]
fn turbo_and_a_floating_clock_matter_only_to_a_total_that_follows_the_clock() {
    let floating = |clock, spread: f64| Scene::guest(&[clock; 2]).each_cpu(|cpu| cpu.spread = Some(spread.into()));
    assert_eq!([0.01, 0.02].map(|spread| floating(2000, spread).warns(Code::Floating)), [false, true]);
    assert_eq!([2050, 2100].map(|clock| floating(clock, 0.0).warns(Code::Turbo)), [false, true]);
    let warned = |basis| {
        let scene = on_basis(basis, floating(2500, 0.05).working(&[3000; 2]));
        [Code::Floating, Code::Turbo].map(|code| scene.warns(code))
    };
    assert_eq!([Basis::Nominal, Basis::Work].map(warned), [[false, false], [true, false]]);
}

#[test]
fn a_basis_that_could_not_be_used_is_told_of() {
    let unstated = || {
        let machine = Machine::of_files(Root::of(&[("proc/cpuinfo", "processor : 0\n")])).unwrap();
        Scene { machine, ..Scene::guest(&[2000]) }
    };
    assert!(on_basis(Basis::Nominal, unstated()).warns(Code::NotNominal));
    let fixed = |scene: &mut Scene| scene.policy.fixed = Some(Override::Total(mhz(2000)));
    assert!(
        !unstated().warns(Code::NotNominal)
            && !on_basis(Basis::Nominal, unstated()).with(fixed).warns(Code::NotNominal)
    );

    let nominal = on_basis(Basis::Nominal, Scene::guest(&[2000]));
    assert!(
        !nominal.warns(Code::NotNominal) && !nominal.warns(Code::Unsure) && !Scene::guest(&[2000]).warns(Code::Unsure)
    );
    Scene::guest(&[2000])
        .doubting(0..1, Doubt::Implausible)
        .says(Code::Unsure, "uses the clock that the machine reports");

    let by_work = || on_basis(Basis::Work, Scene::guest(&[2000]));
    assert!(by_work().warns(Code::NotMeasured) && !by_work().working(&[3000]).warns(Code::NotMeasured));
}

#[test]
fn an_operators_total_is_held_against_a_confident_reading_on_its_basis() {
    let given = |total| {
        Scene::guest(&[2000]).working(&[4000]).with(|scene| scene.policy.fixed = Some(Override::Total(mhz(total))))
    };
    assert_eq!([2280, 2320].map(|total| given(total).warns(Code::OverrideFar)), [false, true]);
    assert!(!on_basis(Basis::Work, given(4000)).warns(Code::OverrideFar));
    assert!(!given(4000).doubting(0..1, Doubt::Disturbed).warns(Code::OverrideFar));
}

#[test]
fn a_part_of_the_machine_says_whether_more_could_be_counted() {
    let part = || Scene::guest(&[2000; 2]).with(|scene| scene.machine.cpus = [0].into_iter().collect());
    assert!(!Scene::guest(&[2000; 2]).warns(Code::PartialMachine));
    assert!(!part().warning(Code::PartialMachine).unwrap().contains("allows no more"));
    let confined = part().with(|scene| scene.machine.host.topology.allowed = scene.machine.cpus.clone());
    confined.says(Code::PartialMachine, "cpuset allows no more");
}

#[test]
fn only_a_guest_shares_its_core_with_another_vm() {
    let is_shared = |scene: Scene, spread: f64| {
        scene.working(&[3000]).each_cpu(|cpu| cpu.work_spread = Some(spread.into())).warns(Code::SharedCore)
    };
    assert_eq!([0.1, 0.11].map(|spread| is_shared(Scene::guest(&[2000]), spread)), [false, true]);
    assert!(!is_shared(Scene::metal(&[2000]), 0.3));
}

#[test]
fn a_measurement_that_failed_is_a_warning_with_its_reason() {
    let Scene { machine, policy, thresholds, .. } = Scene::guest(&[2000]);
    let failed = Err("the timer stalled".to_owned()).into();
    let warnings = assess(machine.with(&failed), &policy, &thresholds, None).assessment.warnings;
    assert!(
        warnings
            .iter()
            .any(|warning| warning.code == Code::NotMeasured && warning.message.contains("the timer stalled"))
    );
}

#[test]
fn only_linux_misses_sysfs() {
    assert!(Scene::guest(&[2000]).warns(Code::NoSysfs));
    assert!(!Scene::guest(&[2000]).with(|scene| scene.machine.host.is_linux = false).warns(Code::NoSysfs));
    assert!(!Scene::guest(&[2000]).with(|scene| scene.machine.host.topology.has_sysfs = true).warns(Code::NoSysfs));
}
