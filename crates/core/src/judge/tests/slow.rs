//! CPUs that are behind their base clock or their peers.

use truehz_probe::measurement::Load;

use super::*;

#[test]
fn a_cpu_is_slow_far_below_its_base_clock_or_its_name() {
    Scene::guest(&[1600; 2]).is("healthy: 2 CPUs at 1600 MHz, 80% of the base clock");
    let slow = Scene::guest(&[1590; 2]);
    slow.is("slow: CPUs 0-1 at 1590 of 2000 MHz");
    slow.says(Code::BelowBase, "1590 MHz, 20% below the base clock of 2000 MHz");
    assert!(slow.judged().assessment.is_throttled && !Scene::guest(&[1600; 2]).judged().assessment.is_throttled);

    let heavy = |clock| Scene::guest(&[clock; 2]).with(|scene| scene.measurement.load = Load::Heavy);
    heavy(1210).is("healthy");
    heavy(1190).is("slow");
    let lowered = |clock| Scene::metal_with(&[clock; 2], |_| vec![("base_frequency", "800000")]);
    lowered(810).is("healthy");
    lowered(790).is("slow: CPUs 0-1 at 790 of 2000 MHz");
}

#[test]
fn an_expected_clock_below_the_base_lowers_the_limit_in_proportion() {
    Scene::guest(&[1000, 1000, 810]).expecting(1000).is("healthy");
    Scene::guest(&[1000, 1000, 790]).expecting(1000).is("slow: CPU 2 at 790 of 2000 MHz");
    assert!(!Scene::guest(&[1000; 2]).expecting(3000).warns(Code::BelowBase));
}

#[test]
fn a_cpu_is_slow_far_behind_its_peers_unless_its_peak_keeps_up() {
    Scene::metal(&[3000, 3000, 2410]).is("healthy");
    Scene::metal(&[3000, 3000, 2390]).says(Code::SlowCpu, "CPU 2 is at 2390 MHz, 20% below the other CPUs' 3000 MHz");
    Scene::guest(&[3000, 3000, 2200]).is("healthy");
    let behind =
        |peak| Scene::guest(&[3000, 3000, 2000]).with(|scene| scene.measurement.cpus[2].peak = Some(mhz(peak)));
    behind(2180).is("slow: CPU 2 at 2000 of 3000 MHz");
    behind(2200).is("healthy");
}

#[test]
fn many_slower_cpus_may_be_small_cores_only_where_the_machine_would_not_say() {
    let clocks = |slow_count, slow| [vec![slow; slow_count], vec![4000; 8 - slow_count]].concat();
    Scene::guest(&clocks(2, 2500)).says(Code::SlowCpu, "CPUs 0-1 are at 2500 MHz");
    Scene::guest(&clocks(3, 2500)).is("healthy");
    Scene::guest(&clocks(3, 2000)).is("healthy");
    Scene::guest(&clocks(3, 1990)).is("slow");
    Scene::new(&clocks(3, 2500), |_| "flags : fpu".into(), |_| Vec::new()).is("healthy");
    let stated = || Scene::metal_with(&clocks(3, 2500), |_| vec![("cpuinfo_max_freq", "4000000")]);
    stated().is("slow");
    stated().with(|scene| scene.machine.host.platform.hypervisor = Some("KVM".into())).is("healthy");
    Scene::guest(&[3000; 8]).working(&clocks(3, 1000)).is("healthy");
}

#[test]
fn a_slow_socket_is_named() {
    let sockets =
        |clocks| Scene::new(clocks, |id| format!("flags : fpu hypervisor\nphysical id : {}", id / 2), |_| Vec::new());
    sockets(&[3000, 3000, 2000, 2000]).says(Code::SlowCpu, "Socket 1 (CPUs 2-3) is at 2000 MHz");
    sockets(&[3000, 2000, 3000, 2000]).is("healthy");
    sockets(&[3000, 3000, 2000]).says(Code::SlowCpu, "CPU 2 is at");
}

#[test]
fn a_cpu_is_slow_by_its_work_and_that_is_not_said_twice() {
    Scene::guest(&[3000; 3]).working(&[4000, 4000, 2210]).is("healthy");
    let idle = Scene::guest(&[3000; 3]).working(&[4000, 4000, 2160]);
    idle.is("slow: CPU 2 doing 54% of the other CPUs' work");
    idle.says(Code::SlowCpu, "doing 54% of the other CPUs' work");
    let warnings = Scene::guest(&[3600, 3600, 1800]).working(&[4000, 4000, 2000]).judged().assessment.warnings;
    assert_eq!(warnings.iter().filter(|warning| warning.code == Code::SlowCpu).count(), 1);
}

#[test]
fn steal_is_slow_above_the_limit_or_far_above_the_peers() {
    let robbed = |steal: f64| Scene::guest(&[2000; 2]).losing(0.0, 0.0, |_| steal);
    robbed(0.25).is("healthy");
    assert_eq!(robbed(0.26).line(), "slow: CPUs 0-1 losing 26% of the time to steal");
    let some = |count, steal: f64| Scene::guest(&[2000; 8]).losing(0.0, 0.0, |id| if id < count { steal } else { 0.0 });
    some(1, 0.49).is("healthy");
    some(1, 0.51).says(Code::SlowCpu, "CPU 0 is losing 51% of the time to the hypervisor");
    some(3, 0.6).is("slow: CPUs 0-2 losing 60%");
    let uneven = Scene::guest(&[2000; 2]).losing(0.0, 0.0, |id| if id == 0 { 0.2 } else { 0.4 });
    uneven.is("slow: CPU 1 losing 40%");
}

#[test]
fn a_doubted_reading_is_never_slow_and_keeps_the_machine_from_being_healthy() {
    let doubted = Scene::guest(&[3000, 3000, 2000]).doubting(2..3, Doubt::Disturbed);
    doubted.is("unknown: the measurement has low confidence (disturbed)");
    Scene::guest(&[3000; 3]).doubting(2..3, Doubt::Disturbed).is("healthy");
    let under_quota = |doubt| {
        Scene::guest(&[3000; 2]).doubting(0..2, doubt).with(|scene| scene.machine.host.cgroup.quota = Some(0.5))
    };
    under_quota(Doubt::TooShort).is("unknown: a quota of 0.5 CPUs");
    under_quota(Doubt::Unsteady).is("unknown: the measurement has low confidence");
}

#[test]
fn the_line_names_only_a_confirmed_cause_of_the_slow_cpus() {
    let capped = |cpu, khz, clocks| {
        Scene::metal_with(clocks, move |id| Vec::from_iter((id == cpu).then_some(("scaling_max_freq", khz)))).line()
    };
    let plain = "slow: CPU 0 at 800 of 2000 MHz";
    assert_eq!(capped(0, "800000", &[800, 2500]), format!("{plain}; scaling_max_freq is 800 MHz"));
    assert_eq!(capped(0, "1400000", &[800, 2500]), plain);
    assert_eq!(capped(1, "2500000", &[800, 2500]), plain);

    let losing = |quota, steal: f64| Scene::guest(&[800]).losing(0.0, quota, |_| steal).line();
    assert_eq!([losing(0.5, 0.0), losing(0.0, 0.2)], [plain; 2]);
    assert_eq!(losing(0.3, 0.3), format!("{plain}; steal is 30%"));
}

#[test]
fn only_a_governor_that_explains_the_clock_is_warned_of() {
    let pinned = |clock| {
        Scene::metal_with(&[clock; 2], |_| vec![("scaling_governor", "userspace"), ("scaling_setspeed", "1800000")])
    };
    assert!(pinned(1800).warns(Code::Powersave) && pinned(1800).judged().assessment.is_throttled);
    assert!(!pinned(800).warns(Code::Powersave));
    assert!(!Scene::metal_with(&[1800; 2], |_| vec![("scaling_max_freq", "1800000")]).warns(Code::Powersave));
}
