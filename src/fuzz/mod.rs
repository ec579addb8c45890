//! Feeds arbitrary bytes to every parser written here, and on to what uses its result. A target panics if an invariant
//! fails. The seeded test below and `scripts/fuzz` both use it.

mod seeds;

use crate::host::smbios::Smbios;
use crate::host::{Root, brand, cgroup, cpuinfo, instance, windows};
use crate::machine::Machine;
use crate::machine::capture;
use crate::model::cpuset::CpuSet;
use crate::model::text;
use crate::nomad::fleet;
use crate::nomad::provision::{Found, unit_path};
use crate::nomad::quota::{Job, Spec};
use crate::nomad::scheduler::Allocations;
use crate::nomad::{self, stored_policy, variables};
use crate::nomad::{Version, hcl};
use crate::probe::{Flow, Request};
use crate::rating::{self, Basis, Policy};
use crate::render;
use crate::report::saved::Saved;
use crate::sheet::{Entry, Ratings, Sheet, toml};
use crate::sys::env_file;
use crate::sys::windows_facts::Facts;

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
    Target { name: "smbios", feed: smbios, seeds: seeds::smbios },
    Target { name: "values", feed: values, seeds: seeds::values },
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
    #[cfg(can_measure)]
    Target { name: "recording", feed: recording, seeds: seeds::recording },
];

/// Only truehz's own colours, which hold no text, may be escape sequences.
fn check_page(page: String) {
    let colours = ["\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[31m", "\x1b[32m", "\x1b[33m"];
    let plain = colours.iter().fold(page, |page, colour| page.replace(colour, ""));
    assert!(!plain.replace('\n', "").contains(text::is_unsafe), "{plain:?}");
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
    if let Some(policy) = stored_policy::parse(&content) {
        assert_eq!(stored_policy::parse(&stored_policy::to_text(&policy)), Some(policy));
    }
    instance::family(&content);
    nomad::api::types::time(&content);
    CpuSet::from_mask(&content);
    brand::clock(&content);
    content.parse::<Version>().ok();
    cgroup::mounts(&content).count();
    assert_eq!(
        instance::in_cloud_init(&instance::only_type(&content)).is_some(),
        instance::in_cloud_init(&content).is_some()
    );
}

fn windows_records(bytes: &[u8]) {
    let facts = Facts { processor_records: bytes.into(), ..Facts::default() };
    // Its size grows with the square of a package's.
    if facts.online().is_some_and(|cpus| cpus.len() <= 64) {
        windows::tree(&facts);
    }
}

fn settings(bytes: &[u8]) {
    for backslash in [env_file::Backslash::Escapes, env_file::Backslash::Plain] {
        env_file::parse(&text::decode(bytes), backslash).ok();
    }
    crate::cli::secrets::slip_in("TRUEHZ_SHEET", &text::decode(bytes));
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
    let ratings = Ratings::for_all(crate::model::units::Mhz::from_whole(2400).unwrap());
    sheet.basis.get_or_insert_default();
    sheet.entries.values_mut().take(1).for_each(|entry| entry.mhz_per_cpu = ratings.clone());
    sheet.faults.remove("new");
    sheet.entries.entry("new".into()).or_insert(Entry { mhz_per_cpu: ratings, ..Entry::default() });
    let ratings_of =
        |sheet: Sheet| sheet.entries.into_iter().map(|(kind, entry)| (kind, entry.mhz_per_cpu)).collect::<Vec<_>>();
    let written = sheet.written_over(&content).unwrap();
    assert!(toml::comments(&content).count() <= toml::comments(&written).count(), "{written}");
    assert_eq!(ratings_of(Sheet::parse(&written).unwrap()), ratings_of(sheet));
}

fn node(bytes: &[u8]) {
    if let Ok(node) = serde_json::from_slice(bytes) {
        let criteria = fleet::Criteria { sheet: Some(&Sheet::default()), ..fleet::Criteria::default() };
        let report =
            fleet::FleetReport::new(vec![fleet::Node::new(&node, &[].into()); 2], &Allocations::default(), &criteria);
        check_page(render::fleet::table(&report, true) + &render::fleet::prometheus(&report, std::time::UNIX_EPOCH));
    }
}

/// One JSON object serves as the node, the job, its allocation and the saved survey.
fn plan(bytes: &[u8]) {
    use fleet::plan::{Change, Cluster, Job, Jobs, Rerating};
    for change in [
        Change::Remove,
        Change::Apply(Rerating { scale: rating::Scale::new(0.5), per_core: true, ..Rerating::default() }),
    ] {
        let all = serde_json::from_slice::<Job>(bytes).into_iter().collect();
        let jobs = Jobs { all, scheduler: Version::CURRENT, unread: None };
        let mut nodes =
            Vec::from_iter(serde_json::from_slice(bytes).map(|node| fleet::Node::new(&node, &jobs.properties())));
        fleet::survey::SavedSurvey::parse(bytes).map(|survey| survey.give_to(&mut nodes)).ok();
        let mut allocations = Allocations::default();
        serde_json::from_slice(bytes).map(|allocation| allocations.add(&allocation, Version::CURRENT)).ok();
        let plan = Cluster { nodes, allocations, jobs }.plan(&change, &fleet::Selection::default());
        assert!(!plan.is_safe || plan.cluster.planned_usable_mhz >= Some(plan.cluster.allocated_mhz));
        check_page(render::plan::table(&plan, true));
    }
}

fn report(bytes: &[u8]) {
    if let Ok(saved) = Saved::parse(bytes) {
        saved.report.reading().and_then(|reading| reading.entry(Basis::Measured)).ok();
        fleet::Surveyed::from_output(bytes);
        saved.as_baseline(Basis::Work).ok();
        let comparison =
            crate::report::comparison::Comparison::of(&[("a".into(), &saved.report), ("b".into(), &saved.report)]);
        check_page(
            render::comparison::table(&comparison)
                + &render::comparison::svg(&comparison)
                + &render::claims::render(&saved.report, true),
        );
        if let Some(bench) = saved.bench {
            let whole = crate::report::bench::BenchReport { report: saved.report, bench };
            check_page(render::bench::table(&whole) + &render::bench::svg(&whole));
        }
    }
}

fn watch(bytes: &[u8]) {
    let parse = || crate::report::watch::WatchReport::parse_baseline(bytes, true);
    if let (Ok(now), Ok(earlier)) = (parse(), parse()) {
        let report = now.compared_with(earlier, None);
        check_page(render::watch::table(&report) + &render::watch::markdown(&report));
    }
}

fn proc_files(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    assert!(crate::sys::usage::parse_cpu_times(&text).values().all(|times| times.busy >= 0.0 && times.steal >= 0.0));
    crate::sys::usage::parse_task_stat(&text);
    crate::sys::usage::parse_run_times(&text);
}

fn rate(machine: &Machine) {
    // The work grows with the CPUs, and the ways through it do not.
    if machine.cpus.len() > 16 {
        return;
    }
    let measured = machine.measure(Request::default(), &mut |_| Flow::Continue).unwrap();
    let evidence = machine.with(&measured);
    let report = nomad::report(evidence, &rating::rate(evidence, &Policy::default()), Version::CURRENT, None);
    assert!(report.total_compute_mhz.is_none_or(|total| total.whole() > 0));
    assert!(report.machine.kind.as_deref().is_some_and(toml::is_key));
    let table = render::table::render(&report, &render::table::View { per_cpu: true, next: None });
    assert!(table.lines().all(|line| textwrap::core::display_width(line) <= render::layout::width()), "{table}");
    check_page(table + &render::claims::render(&report, false) + &render::prometheus::render(&report));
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
    let replay = capture::Replay {
        root: Root::of(&files),
        label: None,
        cpus: None,
        measurements: vec![Err(String::new())],
        smbios: None,
    };
    if let Ok(mut machine) = Machine::of_replay(replay, None, false) {
        if let Some(clock) = crate::model::units::Mhz::new(2500.0).filter(|_| *choice > 127) {
            machine.assume(clock);
        }
        rate(&machine);
    }
}

#[cfg(can_measure)]
fn recording(bytes: &[u8]) {
    crate::probe::recording::Recording::parse(bytes).map(|recording| recording.replay()).ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutated_inputs_break_no_invariant() {
        let pieces: [&[u8]; 13] = [
            b"\x1b[2J",
            b"\0",
            b"\n",
            b":",
            b"-",
            b"\"",
            b"\xff",
            b"4294967295",
            b"18446744073709551615",
            b"1e308",
            b"\xe2\x80\xae",
            b"${",
            b"7",
        ];
        let mut rng = fastrand::Rng::with_seed(11);
        for target in TARGETS {
            let seeds = (target.seeds)();
            for _ in 0..300 {
                let mut bytes = seeds[rng.usize(..seeds.len())].clone();
                for _ in 0..rng.u8(..3) {
                    let (from, piece) = (rng.usize(..=bytes.len()), pieces[rng.usize(..pieces.len())]);
                    let to = bytes.len().min(from + [0, piece.len(), piece.len(), 400][rng.usize(..4)]);
                    bytes.splice(from..to, piece.iter().copied());
                }
                (target.feed)(&bytes);
            }
        }
    }

    #[test]
    fn the_seeds_get_past_the_first_checks() {
        let first = |seeds: fn() -> Vec<Vec<u8>>| seeds().remove(0);
        let mut tar = first(seeds::capture);
        let at = tar.windows(4).position(|bytes| bytes == b"2400").unwrap();
        tar[at] = b'3';
        let measurements = capture::from_archive(&tar[..]).unwrap().measurements;
        assert_eq!(measurements[0].as_ref().unwrap().cpus[0].sustained.unwrap().whole(), 3400);
        assert!(
            Job::parse(&first(seeds::job)).unwrap().demand("eu", &[], Version::CURRENT).is_ok()
                && Spec::parse(&text::decode(&first(seeds::quota))).is_ok()
        );
        assert!(Saved::parse(&first(seeds::report)).unwrap().report.reading().unwrap().mean_on(Basis::Work).is_some());
        assert_eq!(Sheet::parse(&text::decode(&first(seeds::sheet))).unwrap().entries.len(), 2);
        assert!(Facts { processor_records: first(seeds::windows), ..Facts::default() }.online().is_some());
    }
}
