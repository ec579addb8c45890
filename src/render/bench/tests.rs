use std::time::Duration;

use truehz_core::bench::{Earlier, Runs};
use truehz_core::causes::Events;
use truehz_core::host::Root;
use truehz_core::judge::Thresholds;
use truehz_core::machine::Machine;
use truehz_core::rating::{Basis, Policy};
use truehz_core::series::Gate;
use truehz_core::stored::report::Saved;
use truehz_core::warning::Code;
use truehz_nomad::{Report, Version};
use truehz_probe::measurement::{History, Measurement, Run, Shares, WORK_VERSION};

use super::*;

fn mhz(value: impl Into<f64>) -> truehz_probe::units::Mhz {
    truehz_probe::units::Mhz::new(value.into()).unwrap()
}

/// A machine whose clock falls from 3400 to 2400 MHz after 8 of 30 seconds.
fn drooping(cpus: u16, counted_clock: Option<Mhz>, saved: Option<&Earlier>) -> BenchReport {
    running_for(1.0, cpus, counted_clock, saved)
}

/// The same, with this share of the time.
fn running_for(share: f64, cpus: u16, counted_clock: Option<Mhz>, saved: Option<&Earlier>) -> BenchReport {
    changed(share, cpus, counted_clock, saved, |_| ())
}

fn changed(
    share: f64,
    cpus: u16,
    counted_clock: Option<Mhz>,
    saved: Option<&Earlier>,
    change: fn(&mut Run),
) -> BenchReport {
    let entry =
        |id| format!("processor : {id}\nmodel name : <script>&\"x\" @ 2.00GHz\ncpu MHz : 2001\nflags : hypervisor\n");
    let machine = Machine::of_files(Root::of(&[("proc/cpuinfo", (0..cpus).map(entry).collect::<String>())])).unwrap();
    let mut measurement = Measurement::assumed(mhz(2400), 0..cpus);
    measurement.assumed = false;
    measurement.seconds = Some(30.0);
    let shares =
        Shares { delivered: share.into(), other_processes: (1.0 - share).into(), quota: 0.0.into(), steal: 0.0.into() };
    measurement.cpus.iter_mut().for_each(|cpu| (cpu.shares, cpu.work) = (Some(shares), Some(mhz(3000))));
    measurement.work_version = Some(WORK_VERSION);
    let mut rng = fastrand::Rng::with_seed(3);
    let mut history = |cpu: u16| {
        let clock =
            |index| Mhz::new(if index < 100 { 3400.0 } else { 2400.0 } + f64::from(cpu % 7) * 9.0 - rng.f64() * 12.0);
        History {
            clocks: (0..375).map(clock).collect(),
            work: vec![Some(mhz(3000)); 375],
            delivered: vec![Some(share.into()); 375],
            hidden_steal: vec![Some(0.0.into()); 375],
            counted_clock,
            ..History::default()
        }
    };
    let mut run = Run {
        measurement,
        interrupted: false,
        kernel: None,
        interval: Duration::from_millis(80),
        histories: (0..cpus).map(&mut history).collect(),
        steal: Vec::new(),
        clock_percentiles: None,
        stalls: 0,
        stall_percentiles: None,
    };
    change(&mut run);
    let runs = Runs { first: None, alone: None, whole: run, events: Events::default() };
    let bench = Bench::new(&runs, saved);
    let assessment = runs.assess(&machine, &Policy::default(), &Thresholds::DEFAULT, &bench);
    BenchReport { report: Report::new(assessment, &machine.host, Version::CURRENT, None), bench }
}

fn earlier(json: &[u8]) -> Earlier {
    let saved = Saved::parse(json).unwrap();
    Earlier::of(&saved.assessment, saved.bench.as_ref(), Basis::Measured).unwrap()
}

fn warns(whole: &BenchReport, code: Code) -> bool {
    whole.report.assessment.warnings.iter().any(|warning| warning.code == code)
}

#[test]
fn a_droop_is_timed_and_warned_of() {
    let whole = drooping(2, None, None);
    assert_eq!(whole.bench.droop_began_seconds, Some(8.0));
    assert!(warns(&whole, Code::Droop));
    let plain = anstream::adapter::strip_str(&table(&whole)).to_string();
    assert!(plain.contains("8.0 s") && plain.lines().all(|line| line.chars().count() <= 80), "{plain}");
}

#[test]
fn a_run_that_was_mostly_frozen_shows_what_a_workload_got() {
    let whole = running_for(0.2, 2, None, None);
    assert_eq!((whole.bench.work_mhz, whole.bench.delivered_work_mhz), (Some(mhz(3000)), Some(mhz(600))));
    assert!(table(&whole).contains("only 20%") && !table(&drooping(2, None, None)).contains("contended"));
}

#[test]
fn only_a_witness_that_disagrees_is_warned_of() {
    let disagrees = |counted_clock| warns(&drooping(2, counted_clock, None), Code::WitnessDisagrees);
    assert_eq!([None, Some(mhz(2410)), Some(mhz(3200))].map(disagrees), [false, false, true]);
}

#[test]
fn a_saved_run_is_a_baseline() {
    let saved = earlier(crate::render::json(&drooping(2, None, None)).as_bytes());
    let same = drooping(2, None, Some(&saved)).bench.baseline.unwrap().difference;
    assert_eq!((same.difference, same.exceeds_noise), (0.0, false));

    let short =
        earlier(include_str!("../../../tests/fixtures/stored/report-1.json").replace("2393.3", "3000").as_bytes());
    assert!(drooping(2, None, Some(&short)).bench.baseline.unwrap().difference.exceeds_noise);
    assert!(Saved::parse(br#"{"schema": 2}"#).err().unwrap().to_string().contains("Upgrade"));
}

#[test]
fn lost_time_fails_the_gate_on_every_basis_and_an_interrupted_or_doubted_run_never_passes() {
    let saved = earlier(crate::render::json(&drooping(2, None, None)).as_bytes());
    for basis in [Basis::Measured, Basis::Nominal, Basis::Delivered, Basis::Work] {
        let gate = |share, change| {
            let whole = changed(share, 2, None, Some(&saved), change);
            whole.bench.gate(&whole.report.assessment, basis, 0.1)
        };
        let doubt = |run: &mut Run| {
            run.measurement.cpus.iter_mut().for_each(|cpu| cpu.doubts.push(truehz_probe::measurement::Doubt::Disturbed))
        };
        assert_eq!(gate(0.95, doubt), Gate::Undecided("this run has low confidence"));
        assert_eq!(gate(0.95, |_| ()), Gate::Passed);
        assert!(matches!(gate(0.23, |_| ()), Gate::Slower(_)), "{basis}");
        assert!(matches!(gate(1.0, |run| run.interrupted = true), Gate::Undecided(_)));
    }
}

#[test]
fn a_collapse_of_cpu_time_is_named_with_its_time() {
    let run_out = |run: &mut Run| run.histories.iter_mut().for_each(|cpu| cpu.delivered[200..].fill(Some(0.2.into())));
    let whole = changed(1.0, 2, None, None, run_out);
    assert!(
        whole
            .report
            .assessment
            .warnings
            .iter()
            .any(|warning| warning.message.contains("from 100% to 20% after 16.0 s"))
    );
    assert!(drooping(2, None, None).bench.cpu_time_collapse.is_none());
}

#[test]
fn the_plot_escapes_names_and_does_not_grow_with_the_cpus() {
    let [few, many] = [2, 192].map(|cpus| svg(&drooping(cpus, None, None)));
    assert!(few.contains("&lt;script&gt;") && !few.contains("<script>"));
    assert!(many.contains("brand, cpuinfo") && many.len() < 2 * few.len());
    if let Some(folder) = std::env::var_os("TRUEHZ_TEST_PLOTS") {
        std::fs::write(std::path::Path::new(&folder).join("192.svg"), many).unwrap();
    }
}

#[test]
fn the_csv_has_a_row_for_each_interval_and_a_column_for_each_cpu() {
    let text = crate::render::csv::render(&drooping(3, None, None).bench.timeline.series());
    assert_eq!(
        text.lines().next(),
        Some("seconds,mean_mhz,cpu0_mhz,cpu1_mhz,cpu2_mhz,work_mhz,cpu_time_share,steal_share")
    );
    assert_eq!(
        text.lines().skip(1).filter(|line| line.split(',').all(|cell| cell.parse::<f64>().is_ok())).count(),
        375
    );
}

#[test]
fn a_limit_that_began_during_the_run_is_dated_and_marked() {
    let whole = changed(1.0, 2, None, None, |run| {
        run.histories.iter_mut().for_each(|cpu| cpu.delivered[200..].fill(Some(0.2.into())));
        run.measurement.cpus.iter_mut().flat_map(|cpu| &mut cpu.shares).for_each(|shares| shares.steal = 0.4.into());
    });
    assert_eq!(whole.report.assessment.limits[0].began_seconds, Some(16.0));
    assert!(table(&whole).contains("since 16 s") && svg(&whole).contains("16 s: steal is 40%"));
}

#[test]
fn cpus_that_share_cores_are_said_to_do_the_work_of_fewer() {
    let mut whole = drooping(8, None, None);
    for (effective, is_said) in [(5.1, true), (7.5, false)] {
        whole.bench.single_core = Some(SingleCore {
            cpu: 0,
            alone_mhz: mhz(3400),
            with_all_mhz: None,
            alone_work_mhz: None,
            with_all_work_mhz: None,
            effective_cpus: Some(effective),
        });
        assert_eq!(table(&whole).replace('\n', " ").contains(&format!("8 vCPUs do the work of {effective}")), is_said);
    }
}
