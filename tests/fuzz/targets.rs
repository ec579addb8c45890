//! Feeds arbitrary bytes to every parser written here, and on to what uses its result. A target panics if an invariant
//! fails. The seeded test in `main.rs` and `scripts/fuzz` both use it.

use truehz::render;
use truehz_core::assess::assess;
use truehz_core::bench::Earlier;
use truehz_core::host::paste::Paste;
use truehz_core::host::smbios::Smbios;
use truehz_core::host::windows::Facts;
use truehz_core::host::{Root, brand, cpuinfo, instance, windows};
use truehz_core::judge::Thresholds;
use truehz_core::machine::{Machine, Replay};
use truehz_core::rating::is_key;
use truehz_core::rating::{Basis, Policy, Scale};
use truehz_core::sheet::{Entry, Ratings, Reading, Sheet};
use truehz_core::stored::capture;
use truehz_core::stored::report::Saved;
use truehz_core::stored::sheet::comments;
use truehz_core::sys::env_file;
use truehz_core::{rating, text};
use truehz_nomad::provision::unit_path;
use truehz_nomad::quota::Spec;
use truehz_nomad::scheduler::Allocations;
use truehz_nomad::scheduler::job::Job;
use truehz_nomad::stored::drop_in::Found;
use truehz_nomad::stored::policy;
use truehz_nomad::variables::SheetPath;
use truehz_nomad::{Report, Version, fleet, hcl, variables};
use truehz_probe::cpuset::CpuSet;
use truehz_probe::sys::processor_records;
use truehz_probe::{DURATIONS, Flow, Request};

use super::seeds;

// These parsers are private to the command.
#[path = "../../src/cli/values.rs"]
#[allow(dead_code, reason = "the command uses the rest")]
mod flag_values;

/// One parser.
pub struct Target {
    /// As `scripts/fuzz` takes it.
    pub name: &'static str,
    /// Takes any bytes.
    pub feed: fn(&[u8]),
    /// Inputs that reach its depths.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// All of them.
pub const TARGETS: &[Target] = &[
    Target {
        name: "cpuinfo",
        feed: |bytes| drop(cpuinfo::CpuInfo::parse(&text::decode(bytes))),
        seeds: seeds::cpuinfo,
    },
    Target { name: "paste", feed: paste, seeds: seeds::paste },
    Target { name: "smbios", feed: smbios, seeds: seeds::smbios },
    Target { name: "values", feed: values, seeds: seeds::values },
    Target { name: "flags", feed: flags, seeds: seeds::flags },
    Target { name: "windows", feed: windows_records, seeds: seeds::windows },
    Target { name: "settings", feed: settings, seeds: seeds::settings },
    Target { name: "config", feed: config, seeds: seeds::config },
    Target { name: "quota", feed: quota, seeds: seeds::quota },
    Target {
        name: "job",
        feed: |bytes| drop(Job::parse(bytes).map(|job| job.demand("eu", &[], Version::CURRENT))),
        seeds: seeds::job,
    },
    Target { name: "sheet", feed: sheet, seeds: seeds::sheet },
    Target { name: "node", feed: node, seeds: seeds::node },
    Target { name: "plan", feed: plan, seeds: seeds::plan },
    Target { name: "report", feed: report, seeds: seeds::report },
    Target { name: "watch", feed: watch, seeds: seeds::watch },
    Target { name: "proc", feed: proc_files, seeds: seeds::proc_files },
    Target { name: "capture", feed: archive, seeds: seeds::capture },
    Target { name: "machine", feed: machine, seeds: seeds::machine },
    Target { name: "recording", feed: recording, seeds: seeds::recording },
];

/// Only truehz's own colours, which hold no text, may be escape sequences.
fn check_page(page: String) {
    let colours = ["\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[31m", "\x1b[32m", "\x1b[33m"];
    let plain = colours.iter().fold(page, |page, colour| page.replace(colour, ""));
    assert!(!plain.replace('\n', "").contains(text::is_unsafe), "{plain:?}");
}

fn paste(bytes: &[u8]) {
    let Ok(Paste { root, smbios }) = Paste::split(&text::decode(bytes)) else { return };
    let Ok(machine) = Machine::of_replay(Replay::of_claims(root), smbios, false) else { return };
    let measured = machine.measure(Request::default(), &mut |_| Flow::Continue).unwrap();
    let assessment = assess(machine.with(&measured), &Policy::default(), &Thresholds::DEFAULT, None).assessment;
    assert!(assessment.counts_cpus() || assessment.total_compute_mhz.is_none());
    check_page(render::claims::render(&Report::new(assessment, &machine.host, Version::CURRENT, None), &VIEW));
}

fn smbios(bytes: &[u8]) {
    if let Ok(table) = Smbios::parse(bytes) {
        let again = Smbios::parse(&table.to_table()).map(|again| again.processors.len());
        assert!(table.processors.is_empty() || again == Ok(table.processors.len()), "{again:?}");
    }
}

fn values(bytes: &[u8]) {
    let content = text::decode(bytes);
    if let Ok(cpus) = content.parse::<CpuSet>() {
        assert_eq!(cpus.to_string().parse(), Ok(cpus));
    }
    if let Ok(ratings) = content.parse::<Ratings>() {
        assert_eq!(ratings.to_string().parse(), Ok(ratings));
    }
    if let Some(policy) = policy::parse(&content) {
        assert_eq!(policy::parse(&policy::to_text(&policy)), Some(policy));
    }
    instance::family(&content);
    truehz_nomad::api::types::time(&content);
    CpuSet::from_mask(&content);
    brand::clock(&content);
    content.parse::<Version>().ok();
    truehz_probe::sys::cgroup::mounts(&content).count();
    truehz_probe::sys::cgroup::parse_throttled(&content);
    assert_eq!(
        instance::in_cloud_init(&instance::only_type(&content)).is_some(),
        instance::in_cloud_init(&content).is_some()
    );
}

fn flags(bytes: &[u8]) {
    let content = text::decode(bytes);
    if let Ok(fraction) = flag_values::percent(&content) {
        assert!((0.0..=1.0).contains(&fraction), "{fraction}");
    }
    for parse in [flag_values::duration, flag_values::interval] {
        if let Ok(duration) = parse(&content) {
            assert!(DURATIONS.contains(&duration), "{duration:?}");
        }
    }
    for parse in [flag_values::clock, flag_values::clock_with_unit, flag_values::mhz_per_cpu, flag_values::total_mhz] {
        if let Ok(mhz) = parse(&content) {
            assert_eq!(parse(&mhz.get().to_string()), Ok(mhz));
        }
    }
    if let Ok((label, count)) = flag_values::device_count(&content) {
        assert_eq!(flag_values::device_count(&format!("{label}={count}")), Ok((label, count)));
    }
    if let Ok(scale) = content.parse::<Scale>() {
        assert_eq!(scale.to_string().parse(), Ok(scale));
    }
    if let Ok(path) = content.parse::<SheetPath>() {
        assert_eq!(path.to_string().strip_prefix("nomad:").unwrap().parse().ok(), Some(path));
    }
}

fn windows_records(bytes: &[u8]) {
    let facts = Facts { processor_records: bytes.into(), ..Facts::default() };
    // Its size grows with the square of a package's.
    if processor_records::online(bytes).is_some_and(|cpus| cpus.len() <= 64) {
        windows::tree(&facts);
    }
}

fn settings(bytes: &[u8]) {
    for dialect in [env_file::Dialect::Systemd, env_file::Dialect::Settings, env_file::Dialect::WindowsSettings] {
        env_file::parse(&text::decode(bytes), dialect).ok();
    }

    unit_path::directives(&text::decode(bytes));
}

fn config(bytes: &[u8]) {
    hcl::Value::parse_config(&text::decode(bytes)).ok();
    Found::parse(bytes).ok();
}

fn quota(bytes: &[u8]) {
    let content = text::decode(bytes);
    if let Ok(spec) = Spec::parse(&content) {
        assert!(Spec::parse(&spec.to_hcl()).is_ok(), "{spec:?}");
    }
    assert_eq!(
        hcl::Value::parse(&format!("a = {}", hcl::quote(&content))).unwrap().all("a").next().unwrap().text(),
        Some(&*content)
    );
}

/// Whatever can be read can take a new kind and a new rating, and loses nothing by it.
fn sheet(bytes: &[u8]) {
    let content = text::decode(bytes);
    let Ok(mut sheet) = Sheet::parse(&content) else {
        let items =
            content.lines().filter_map(|line| line.split_once(" = ")).map(|(key, item)| (key.into(), item.into()));
        return drop(variables::sheet_of("kind", &items.collect()));
    };
    let ratings = Ratings::for_all(truehz_probe::units::Mhz::from_whole(2400).unwrap());
    sheet.basis.get_or_insert_default();
    sheet.entries.values_mut().take(1).for_each(|entry| entry.mhz_per_cpu = ratings.clone());
    sheet.faults.remove("new");
    sheet.entries.entry("new".into()).or_insert(Entry { mhz_per_cpu: ratings, ..Entry::default() });
    let ratings_of =
        |sheet: Sheet| sheet.entries.into_iter().map(|(kind, entry)| (kind, entry.mhz_per_cpu)).collect::<Vec<_>>();
    let written = sheet.written_over(&content).unwrap();
    assert!(comments(&content).count() <= comments(&written).count(), "{written}");
    assert_eq!(ratings_of(Sheet::parse(&written).unwrap()), ratings_of(sheet));
}

fn node(bytes: &[u8]) {
    if let Ok(node) = serde_json::from_slice(bytes) {
        let criteria = fleet::Criteria { sheet: Some(&Sheet::default()), ..fleet::Criteria::default() };
        let report = fleet::FleetReport::new(vec![fleet::Node::new(&node); 2], &Allocations::default(), &criteria);
        check_page(render::fleet::table(&report, true) + &render::fleet::prometheus(&report, std::time::UNIX_EPOCH));
    }
}

/// One JSON object serves as the node, the job, its allocation and the saved survey.
fn plan(bytes: &[u8]) {
    use fleet::plan::{Cluster, Jobs, PlannedChange, Rerating};
    for change in [
        PlannedChange::Remove,
        PlannedChange::Apply(Rerating { scale: rating::Scale::new(0.5), per_core: true, ..Rerating::default() }),
    ] {
        let all = serde_json::from_slice(bytes).and_then(Job::from_json).into_iter().collect();
        let jobs = Jobs { all, scheduler: Version::CURRENT, unread: None };
        let mut nodes = Vec::from_iter(serde_json::from_slice(bytes).map(|node| fleet::Node::new(&node)));
        truehz_nomad::stored::survey::SavedSurvey::parse(bytes)
            .map(|survey| fleet::survey::restore(survey, &mut nodes).ok())
            .ok();
        let mut allocations = Allocations::default();
        serde_json::from_slice(bytes).map(|allocation| allocations.add(&allocation, Version::CURRENT)).ok();
        let plan = Cluster { nodes, allocations, jobs }.plan(&change, &fleet::Selection::default());
        assert!(!plan.is_safe || plan.cluster.planned_usable_mhz >= Some(plan.cluster.allocated_mhz));
        check_page(render::plan::table(&plan, true));
    }
}

fn report(bytes: &[u8]) {
    let Ok(saved) = Saved::parse(bytes) else { return };
    Reading::of(&saved.assessment).and_then(|reading| reading.entry(Basis::Measured)).ok();
    fleet::Surveyed::from_output(bytes);
    Earlier::of(&saved.assessment, saved.bench.as_ref(), Basis::Work).ok();
    let comparison = truehz::report::comparison::Comparison::of(&["a", "b", "c"].map(|file| {
        truehz::report::comparison::Contender {
            file: file.as_ref(),
            assessment: &saved.assessment,
            bench: saved.bench.as_ref(),
        }
    }));
    check_page(render::comparison::table(&comparison) + &render::comparison::svg(&comparison));
    let Ok(report) = Report::of_saved(saved.assessment, bytes) else { return };
    check_page(render::claims::render(&report, &VIEW));
    if let Some(bench) = saved.bench {
        let whole = truehz::report::bench::BenchReport { report, bench };
        check_page(render::bench::table(&whole) + &render::bench::svg(&whole));
    }
}

const VIEW: render::table::View = render::table::View { per_cpu: true, is_for_nomad: true, next: None };

fn watch(bytes: &[u8]) {
    let parse = || truehz_core::watch::WatchReport::parse_baseline(bytes, true);
    if let (Ok(now), Ok(earlier)) = (parse(), parse()) {
        let report = now.compared_with(&earlier, None);
        check_page(render::watch::svg(&report) + &render::watch::table(&report) + &render::watch::markdown(&report));
    }
}

fn proc_files(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    assert!(truehz_probe::sys::parse_cpu_times(&text).values().all(|times| times.busy >= 0.0 && times.steal >= 0.0));
}

fn rate(machine: &Machine) {
    // The work grows with the CPUs, and the ways through it do not.
    if machine.cpus.len() > 16 {
        return;
    }
    let measured = machine.measure(Request::default(), &mut |_| Flow::Continue).unwrap();
    let assessment = assess(machine.with(&measured), &Policy::default(), &Thresholds::DEFAULT, None).assessment;
    assert!(assessment.total_compute_mhz.is_none_or(|total| total.whole() > 0));
    assert!(assessment.machine.kind.as_deref().is_some_and(is_key));
    let report = Report::new(assessment, &machine.host, Version::CURRENT, None);
    let table = render::table::render(&report, &VIEW);
    assert!(table.lines().all(|line| render::layout::display_width(line) <= render::layout::width()), "{table}");
    check_page(
        table
            + &render::claims::render(&report, &render::table::View::default())
            + &render::prometheus::render(&report),
    );
}

/// A plain tar, so that no checksum stands between a changed byte and the manifest.
fn archive(bytes: &[u8]) {
    if let Ok(Ok(machine)) = capture::from_archive(bytes).map(|replay| Machine::of_replay(replay, None, false)) {
        rate(&machine);
    }
}

/// The first byte chooses the file of a small machine that the rest stands in for.
fn machine(input: &[u8]) {
    let Some((choice, bytes)) = input.split_first() else { return };
    let mut files = seeds::MACHINE.map(|(path, content)| (path, content.as_bytes()));
    files[usize::from(*choice) % seeds::MACHINE.len()].1 = bytes;
    // Thousands of CPUs are the benchmarks' business.
    if text::decode(bytes).parse::<CpuSet>().is_ok_and(|cpus| cpus.len() > 64) {
        return;
    }
    let replay = truehz_core::machine::Replay {
        events: None,
        root: Root::of(&files),
        label: None,
        cpus: None,
        measurements: vec![Err(String::new())],
        smbios: None,
    };
    if let Ok(mut machine) = Machine::of_replay(replay, None, false) {
        if let Some(clock) = truehz_probe::units::Mhz::new(2500.0).filter(|_| *choice > 127) {
            machine.assume(clock);
        }
        rate(&machine);
    }
}

fn recording(bytes: &[u8]) {
    truehz_core::stored::samples::parse(bytes).map(|recording| recording.replay()).ok();
}
