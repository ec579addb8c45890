//! One core alone, and a promised clock.

use super::*;

#[test]
fn one_core_is_judged_at_each_limit() {
    for (alone, line) in [
        (1890, "slow: CPUs 0-1 at 1890 of 2000 MHz with only one busy"),
        (1910, "healthy: 2 CPUs at 2000 MHz; no boost: one core at 1910 of 3200 MHz"),
        (2299, "healthy: 2 CPUs at 2000 MHz; no boost: one core at 2299 of 3200 MHz"),
        (2300, "healthy: 2 CPUs at 2000 MHz, 100% of the base clock"),
    ] {
        assert_eq!(Scene::metal(&[2000; 2]).alone_at(alone).line(), line);
    }
    let laptop = |alone| Scene::metal_with(&[1000; 2], |_| vec![("base_frequency", "1000000")]).alone_at(alone);
    laptop(1279).is("slow: CPUs 0-1 at 1279 of 3200 MHz");
    laptop(1280).is("healthy");
}

#[test]
fn one_core_is_judged_only_on_bare_metal_with_a_credible_boost() {
    let with_maximum = |khz| Scene::metal_with(&[1800; 2], move |_| vec![("cpuinfo_max_freq", khz)]).alone_at(1800);
    with_maximum("2120000").is("slow");
    with_maximum("2080000").is("healthy");
    with_maximum("7000000").is("healthy");
    with_maximum("3200000").with(|scene| scene.machine.host.platform.hypervisor = Some("KVM".into())).is("healthy");
}

#[test]
fn the_fastest_type_of_core_is_held_against_its_own_base_clock() {
    let small = vec![("base_frequency", "1000000"), ("cpuinfo_max_freq", "2000000")];
    let hybrid = Scene::metal_with(&[1800, 1800, 1500, 1500], |id| if id < 2 { Vec::new() } else { small.clone() });
    hybrid.alone_at(1800).is("slow: CPUs 0-1 at 1800 of 2000 MHz");
}

#[test]
fn only_a_confirmed_setting_on_that_core_excuses_it() {
    let capped = |cpu, khz| {
        let cap = move |id| Vec::from_iter((id == cpu).then_some(("scaling_max_freq", khz)));
        Scene::metal_with(&[1800; 2], cap).alone_at(1800)
    };
    capped(0, "1800000").is("healthy");
    capped(1, "1800000").is("slow");
    Scene::metal(&[1800; 2]).alone_at(1800).losing(0.0, 0.5, |_| 0.0).is("slow");
}

#[test]
fn a_promise_is_kept_within_five_percent_by_the_middle_cpu() {
    Scene::guest(&[2860; 2]).expecting(3000).is("healthy: 2 CPUs at 2860 MHz, 95% of the expected clock");
    let missed = Scene::guest(&[2840; 2]).expecting(3000);
    missed.is("slow: CPUs 0-1 at 2840 of the expected 3000 MHz");
    missed.says(Code::BelowExpected, "The CPUs run at 2840 MHz, 5% below the expected 3000 MHz");
    Scene::guest(&[2600, 2600, 3000, 3000]).expecting(3000).is("healthy");
    Scene::guest(&[2600, 2600, 2600, 3000, 3000]).expecting(3000).is("slow");
    Scene::guest(&[2600, 3000, 3000]).expecting(3000).is("healthy");
}

#[test]
fn the_peak_of_a_clock_that_jumps_can_break_a_promise_and_cannot_keep_one() {
    let jumping = |cpus, doubt, peak| {
        Scene::guest(&[2400; 4]).doubting(cpus, doubt).each_cpu(|cpu| cpu.peak = Some(mhz(peak))).expecting(3000)
    };
    jumping(0..4, Doubt::Unsteady, 2500).is("slow: CPUs 0-3 at 2500 of the expected 3000 MHz");
    jumping(0..3, Doubt::Unsteady, 2500).is("slow");
    jumping(0..4, Doubt::Unsteady, 3000).is("unknown");
    jumping(0..4, Doubt::Disturbed, 2500).is("unknown");
    jumping(0..1, Doubt::Unsteady, 2500).doubting(1..4, Doubt::Disturbed).is("unknown");
    let of_eight = Scene::guest(&[2400; 8]).each_cpu(|cpu| cpu.peak = Some(mhz(2500))).expecting(3000);
    of_eight.doubting(0..4, Doubt::Unsteady).doubting(4..8, Doubt::Disturbed).is("slow");
    assert!(jumping(0..4, Doubt::Unsteady, 3000).judged().assessment.expected.unwrap().distance.is_none());
}

#[test]
fn only_a_promise_near_the_maximum_is_left_to_one_core() {
    let boosting = |all_cores, promised| Scene::metal(&[all_cores; 2]).alone_at(3200).expecting(promised);
    boosting(2300, 3200).is("healthy: 2 CPUs at 2300 MHz, one core at 100% of the expected clock");
    boosting(2280, 3200).is("slow");
    boosting(2600, 3000).is("slow");
    boosting(3100, 3200).is("healthy: 2 CPUs at 3100 MHz, 97% of the expected clock");
    boosting(2600, 3200).alone_at(2900).says(Code::BelowExpected, "One core alone runs at 2900 MHz");
}
